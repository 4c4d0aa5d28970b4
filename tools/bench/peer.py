"""Times whole training steps of DGL or PyG on a dataset, and prints one JSON object.

bench.py runs this with the peer's own interpreter. The dataset is a folder that arrays.c wrote, and
has no self loops and no weights.
"""

import argparse
import contextlib
import functools
import json
import resource
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

TRAIN_SPLIT = 1
BATCH_SIZE = 1024
ATTENTION = ("gat", "gatv2")
NORMS: dict[str, Any] = {
    "none": torch.nn.Identity,
    "layer": torch.nn.LayerNorm,
    "batch": torch.nn.BatchNorm1d,
}


@dataclass
class Library:
    """A peer, with the graph in the form in which it is fastest."""

    version: str
    make_layer: Callable[[int, int, int], Any]  # inputs, outputs of all heads, heads
    apply_layer: Callable[[Any, Tensor], Tensor]


def read(dataset: Path, name: str) -> Tensor:
    return torch.from_numpy(np.load(dataset / f"{name}.npy"))


def dgl_version() -> str:
    import dgl

    return f"{dgl.__version__} ({'with' if dgl.is_libxsmm_enabled() else 'no'} LIBXSMM)"


def descend(loss: Tensor, optimizer: torch.optim.Optimizer) -> float:
    torch.autograd.backward(loss)
    optimizer.step()
    optimizer.zero_grad()
    return float(loss.item())  # which waits for a GPU


def gin_mlp(inputs: int, hidden: int, outputs: int) -> torch.nn.Module:
    first, second = torch.nn.Linear(inputs, hidden), torch.nn.Linear(hidden, outputs)
    return torch.nn.Sequential(first, torch.nn.ReLU(), second)


class DglSage(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """DGL's SAGEConv has no plain sum or max. As it does, this narrows rows before it sums them."""

    def __init__(self, inputs: int, outputs: int, aggregate: str) -> None:
        import dgl

        super().__init__()
        self.aggregate = getattr(dgl.ops, f"copy_u_{aggregate}")
        self.narrows = aggregate == "sum" and outputs < inputs
        self.neighbours = torch.nn.Linear(inputs, outputs, bias=False)
        self.own = torch.nn.Linear(inputs, outputs)

    def forward(self, graph: Any, h: Tensor) -> Any:
        if self.narrows:
            return self.own(h) + self.aggregate(graph, self.neighbours(h))
        return self.own(h) + self.neighbours(self.aggregate(graph, h))


def load_dgl(
    dataset: Path, nodes: int, model: str, device: str, aggregate: str = "mean", hidden: int = 0
) -> Library:
    import dgl
    from dgl.nn import GATConv, GATv2Conv, GINConv, GraphConv, SAGEConv

    graph = dgl.graph(tuple(read(dataset, "edge_index")), num_nodes=nodes)
    if model not in ("sage", "gin"):
        graph = dgl.add_self_loop(graph)
    graph = graph.to(device)
    graph.create_formats_()

    def make_layer(inputs: int, outputs: int, heads: int) -> Any:
        if model == "sage":
            return (SAGEConv if aggregate == "mean" else DglSage)(inputs, outputs, aggregate)
        if model == "gin":
            return GINConv(gin_mlp(inputs, hidden, outputs), "sum")
        # Every node has a loop, so the layers may skip their search for nodes without edges.
        if model in ATTENTION:
            layer = GATConv if model == "gat" else GATv2Conv
            return layer(inputs, outputs // heads, heads, allow_zero_in_degree=True)
        return GraphConv(inputs, outputs, allow_zero_in_degree=True)

    return Library(dgl_version(), make_layer, lambda layer, h: layer(graph, h).flatten(1))


def pyg_matrix(edges: Tensor, nodes: int, model: str) -> Any:
    """A CSR matrix with a row per target avoids a message per edge."""
    from torch_geometric.nn.conv.gcn_conv import gcn_norm
    from torch_geometric.utils import to_torch_csr_tensor

    edges, weights = gcn_norm(edges, None, nodes) if model == "gcn" else (edges, None)
    return to_torch_csr_tensor(edges.flip(0), weights, nodes)


def pyg_library(model: str, graph: Any, aggregate: str = "mean", hidden: int = 0) -> Library:
    import torch_geometric
    from torch_geometric.nn import GATConv, GATv2Conv, GCNConv, GINConv, SAGEConv

    def make_layer(inputs: int, outputs: int, heads: int) -> Any:
        if model == "sage":
            return SAGEConv(inputs, outputs, aggregate)
        if model == "gin":
            return GINConv(gin_mlp(inputs, hidden, outputs))
        if model in ATTENTION:
            layer = GATConv if model == "gat" else GATv2Conv
            return layer(inputs, outputs // heads, heads, add_self_loops=False)
        return GCNConv(inputs, outputs, normalize=False)

    return Library(torch_geometric.__version__, make_layer, lambda layer, h: layer(h, graph))


def load_pyg(
    dataset: Path, nodes: int, model: str, device: str, aggregate: str = "mean", hidden: int = 0
) -> Library:
    from torch_geometric.utils import add_self_loops

    edges = read(dataset, "edge_index").long().to(device)
    if model in ATTENTION:
        return pyg_library(model, add_self_loops(edges, num_nodes=nodes)[0])
    if aggregate == "max" and device == "cuda":  # where a sparse product has no max
        return pyg_library(model, edges, aggregate)
    return pyg_library(model, pyg_matrix(edges, nodes, model), aggregate, hidden)


LOADERS = {"dgl": load_dgl, "pyg": load_pyg}


def full_batch_step(
    options: argparse.Namespace,
    library: Library,
    array: Callable[[str], Tensor],
    autocast: Callable[[], Any] = contextlib.nullcontext,
) -> Callable[[], float]:
    """Returns a function that takes one step and returns its loss."""
    device, split = options.device, array("split")
    if options.embedding_dim:
        x = torch.empty(len(split), options.embedding_dim, device=device)
        x = torch.nn.init.xavier_uniform_(x).requires_grad_()
    else:
        x = array("x").to(device)
    y = array("y")
    multilabel = y.ndim == 2
    train = (split == TRAIN_SPLIT).nonzero().flatten()  # a mask would make each step wait for a GPU
    classes = y.shape[1] if multilabel else int(y.max()) + 1
    targets = y[train].to(device, torch.float32 if multilabel else torch.int64)
    train = train.to(device)
    criterion: Callable[[Tensor, Tensor], Tensor] = (
        functional.binary_cross_entropy_with_logits if multilabel else functional.cross_entropy
    )

    shapes = [*pairwise([x.shape[1], *[options.hidden] * (options.layers - 1), classes])]
    heads = [*[options.heads] * (options.layers - 1), 1]
    layers = [library.make_layer(*shape, count) for shape, count in zip(shapes, heads, strict=True)]
    residuals = [torch.nn.Linear(*shape) for shape in shapes if options.residual]
    norms = [NORMS[options.norm](options.hidden) for _ in shapes[1:]]
    modules = torch.nn.ModuleList([*layers, *residuals, *norms]).to(device)
    optimizer = torch.optim.Adam([*modules.parameters(), *[x] * x.requires_grad], lr=0.01)

    def convolve(k: int, h: Tensor) -> Tensor:
        z = library.apply_layer(layers[k], h)
        return z + residuals[k](h) if residuals else z

    def step() -> float:
        with autocast():
            h = functional.dropout(x, options.input_dropout) if options.input_dropout else x
            for k, norm in enumerate(norms):
                h = functional.dropout(norm(convolve(k, h)).relu(), options.dropout)
            loss = criterion(convolve(len(norms), h)[train], targets)
        del h
        return descend(loss, optimizer)

    return step


def prepare(options: argparse.Namespace) -> tuple[str, Callable[[], float]]:
    """Returns the peer's version, and its step."""
    array = functools.partial(read, options.dataset)
    # The graph comes first, so that its scratch memory is free before the features arrive.
    nodes = len(array("split"))
    load = LOADERS[options.peer]
    library = load(
        options.dataset, nodes, options.model, options.device, options.aggregate, options.hidden
    )
    return library.version, full_batch_step(options, library, array)


def prepare_sampled(options: argparse.Namespace) -> tuple[str, Callable[[], float]]:
    import dgl
    from dgl.nn import SAGEConv

    dataset, device = options.dataset, options.device
    train = (read(dataset, "split") == TRAIN_SPLIT).nonzero().flatten().to(device)
    x, y = read(dataset, "x").to(device), read(dataset, "y").long().to(device)
    graph = dgl.graph(tuple(read(dataset, "edge_index").long()), num_nodes=len(y))
    graph = graph.formats("csc").to(device)
    sampler = dgl.dataloading.NeighborSampler([int(n) for n in options.fanouts.split(",")][::-1])
    widths = [x.shape[1], *[options.hidden] * (options.layers - 1), int(y.max()) + 1]
    layers = torch.nn.ModuleList(SAGEConv(*shape, "mean") for shape in pairwise(widths)).to(device)
    optimizer = torch.optim.Adam(layers.parameters(), lr=0.01)

    def step() -> float:
        seeds = train[torch.randperm(len(train))[:BATCH_SIZE]]
        sources, _, blocks = sampler.sample_blocks(graph, seeds)
        h = x.index_select(0, sources)
        for k, block in enumerate(blocks):
            h = layers[k](block, functional.dropout(h.relu(), options.dropout) if k else h)
        return descend(functional.cross_entropy(h, y[seeds]), optimizer)

    return dgl_version(), step


def prepare_typed(options: argparse.Namespace) -> tuple[str, Callable[[], float]]:
    """A convolution for each relation. The last layer computes the labelled type alone."""
    import dgl
    from dgl.nn import GraphConv

    dataset, device, width = options.dataset, options.device, options.embedding_dim
    kinds, relations = read(dataset, "node_type"), read(dataset, "edge_type")
    counts = torch.bincount(kinds).tolist()
    local = torch.empty(len(kinds), dtype=torch.int32)
    for kind, count in enumerate(counts):
        local[kinds == kind] = torch.arange(count, dtype=torch.int32)
    edges, graphs = read(dataset, "edge_index"), []
    for relation in relations.unique():
        ends = edges[:, relations == relation]
        source, target = kinds[ends[:, 0]].tolist()
        sizes = {"from": counts[source], "to": counts[target]}
        graph = dgl.heterograph({("from", "edge", "to"): tuple(local[ends])}, sizes).to(device)
        graph.create_formats_()
        graphs.append((source, target, graph))
    del edges, relations
    train, y = (
        (read(dataset, "split") == TRAIN_SPLIT).nonzero().flatten(),
        read(dataset, "y").long(),
    )
    labelled, rows, targets = int(kinds[train[0]]), local[train].to(device), y[train].to(device)

    tables = [torch.nn.init.xavier_uniform_(torch.empty(n, width, device=device)) for n in counts]
    tables[labelled] = read(dataset, "x").to(device)
    learned = [table.requires_grad_() for kind, table in enumerate(tables) if kind != labelled]
    shapes = [*pairwise([width, *[options.hidden] * (options.layers - 1), int(y.max()) + 1])]
    roots = torch.nn.ModuleList(torch.nn.Linear(*shape) for shape in shapes).to(device)
    convs: Any = torch.nn.ModuleList(
        torch.nn.ModuleList(
            GraphConv(*shape, norm="right", bias=False, allow_zero_in_degree=True) for _ in graphs
        )
        for shape in shapes
    ).to(device)
    optimizer = torch.optim.Adam([*roots.parameters(), *convs.parameters(), *learned], lr=0.01)

    def step() -> float:
        h = dict(enumerate(tables))
        for k, root in enumerate(roots):
            last = k == len(roots) - 1
            z = {kind: root(h[kind]) for kind in ([labelled] if last else h)}
            for (source, target, graph), conv in zip(graphs, convs[k], strict=True):
                if target in z:
                    z[target] += conv(graph, (h[source], h[target]))
            h = z if last else {t: functional.dropout(z[t].relu(), options.dropout) for t in z}
        return descend(functional.cross_entropy(h[labelled][rows], targets), optimizer)

    return dgl_version(), step


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=LOADERS)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument(
        "--model", choices=["gcn", "sage", "gin", *ATTENTION, "rgcn"], required=True
    )
    parser.add_argument("--aggregate", choices=["mean", "sum", "max"], default="mean")
    for name in ("--layers", "--hidden", "--epochs", "--threads"):
        parser.add_argument(name, type=int, required=True)
    parser.add_argument("--dropout", type=float, required=True)
    parser.add_argument("--input-dropout", type=float, default=0)
    parser.add_argument("--seconds", type=float, required=True, help="ends the steps early")
    parser.add_argument("--heads", type=int, default=1)
    parser.add_argument("--norm", choices=NORMS, default="none")
    parser.add_argument("--residual", action="store_true")
    parser.add_argument("--embedding-dim", type=int, help="for nodes without features")
    parser.add_argument("--fanouts", help="samples sage, for DGL only")
    options = parser.parse_args(words)
    if options.device == "cuda" and not torch.cuda.is_available():
        sys.exit(f"PyTorch {torch.__version__} finds no GPU")
    return options


def be_first_to_end() -> None:
    """Should memory run out, the kernel then ends this process and no other."""
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def time_steps(
    step: Callable[[], float], options: argparse.Namespace, least: int = 1
) -> tuple[list[float], float, float | None]:
    """Each step's seconds, the last loss, and on a GPU the peak in MB."""
    loss = step()  # untimed: it faults memory in, and lets the libraries choose their kernels
    if on_gpu := options.device == "cuda":
        # Neither preparation nor the allocator's reserve counts against the peer.
        torch.cuda.reset_peak_memory_stats()
    seconds: list[float] = []
    while len(seconds) < options.epochs and (
        sum(seconds) < options.seconds or len(seconds) < least
    ):
        start = time.perf_counter()
        loss = step()
        seconds.append(time.perf_counter() - start)
    return seconds, loss, torch.cuda.max_memory_allocated() / 1e6 if on_gpu else None


def main() -> None:
    options = parse_arguments(sys.argv[1:])
    be_first_to_end()
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)

    other = (
        prepare_sampled if options.fanouts else prepare_typed if options.model == "rgcn" else None
    )
    version, step = (other or prepare)(options)
    seconds, loss, device_mb = time_steps(step, options)
    result = {
        "version": version,
        "epoch_seconds": statistics.median_low(seconds),  # of two steps, the better
        "peak_rss_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6,
        "peak_device_mb": device_mb,
        "loss": loss,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
