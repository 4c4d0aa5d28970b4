"""Times whole jobs as a user of DGL or PyG would write them, and prints one JSON object.

jobs.py runs this with the peer's own interpreter. Each job starts from files and ends with its
output written. Neither the loading of libraries nor a sync to the disk counts against the peer.
"""

import argparse
import importlib
import json
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import h5py
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from peer import LOADERS, descend, read

SPLITS = {"train": 1, "val": 2, "test": 3}


def import_tables(options: argparse.Namespace) -> None:
    edges = pd.read_csv(options.folder / "edges.csv")
    features = pd.read_csv(options.folder / "features.csv", index_col="id")
    labels = pd.read_csv(options.folder / "labels.csv", index_col="id").reindex(features.index)
    ends = [torch.tensor(features.index.get_indexer(edges[end])) for end in ("source", "target")]
    columns = {"x": features.to_numpy("float32"), "y": labels["label"].to_numpy()}
    columns |= {f"{name}_mask": (labels["split"] == name).to_numpy() for name in SPLITS}
    values = {name: torch.tensor(column).contiguous() for name, column in columns.items()}
    if options.peer == "dgl":
        import dgl

        graph = dgl.graph(tuple(ends), num_nodes=len(features))
        graph.ndata.update(values)
        dgl.save_graphs(str(options.folder / "graph.dgl"), graph)
    else:
        from torch_geometric.data import Data

        torch.save(Data(edge_index=torch.stack(ends), **values), options.folder / "graph.pt")


class NoPeerError(Exception):
    """The library, as it is installed, cannot do the job."""


def partition(options: argparse.Namespace) -> None:
    if options.peer != "dgl":  # PyG leaves METIS to pyg-lib or torch-sparse
        raise NoPeerError
    import dgl

    (graph,), _ = dgl.load_graphs(str(options.folder / "graph.dgl"))
    folder = str(options.folder / "dgl-parts")
    try:
        dgl.distributed.partition_graph(graph, "graph", options.parts, folder, balance_edges=True)
    except dgl.DGLError as error:  # conda-forge links it to a METIS whose indices it refuses
        raise NoPeerError from error


def load_model(options: argparse.Namespace) -> tuple[Any, Callable[[], Tensor], Tensor]:
    """The layers, a function that gives all logits, and the labels."""
    x, y = read(options.dataset, "x"), read(options.dataset, "y").long()
    library = LOADERS[options.peer](options.dataset, len(y), options.model, "cpu")
    widths = [x.shape[1], *[options.hidden] * (options.layers - 1), int(y.max()) + 1]
    layers = torch.nn.ModuleList(library.make_layer(*shape, 1) for shape in pairwise(widths))

    def forward() -> Tensor:
        h = library.apply_layer(layers[0], x)
        for layer in [*layers][1:]:
            h = functional.dropout(h.relu(), options.dropout, layers.training)
            h = library.apply_layer(layer, h)
        return h

    return layers, forward, y


def train(options: argparse.Namespace) -> None:
    layers, forward, y = load_model(options)
    split = read(options.dataset, "split")
    rows = {name: (split == code).nonzero().flatten() for name, code in SPLITS.items()}
    optimizer = torch.optim.Adam(layers.parameters(), lr=0.01)
    best = -1.0
    for _ in range(options.epochs):
        layers.train()
        descend(functional.cross_entropy(forward()[rows["train"]], y[rows["train"]]), optimizer)
        layers.eval()
        with torch.no_grad():
            is_right = forward().argmax(1) == y
        scores = {name: float(is_right[nodes].float().mean()) for name, nodes in rows.items()}
        if scores["val"] > best:
            best = scores["val"]
            torch.save(layers.state_dict(), options.folder / f"{options.peer}-model.pt")


def predict(options: argparse.Namespace, as_csv: bool) -> None:
    layers, forward, y = load_model(options)
    layers.load_state_dict(torch.load(options.folder / f"{options.peer}-model.pt"))
    layers.eval()
    with torch.no_grad():
        logits = forward()
    columns = {"prediction": logits.argmax(1), "label": y, "split": read(options.dataset, "split")}
    arrays = {name: column.numpy() for name, column in columns.items()}
    if as_csv:
        frame = pd.DataFrame(logits.softmax(1).numpy()).add_prefix("p_").assign(**arrays)
        frame.to_csv(options.folder / f"{options.peer}.csv", index_label="node")
    else:
        with h5py.File(options.folder / f"{options.peer}.h5", "w") as file:
            file.update(arrays | {"logits": logits.numpy()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=LOADERS)
    parser.add_argument("dataset", type=Path, help="the arrays, as for peer.py")
    parser.add_argument("folder", type=Path, help="has the tables, and takes the outputs")
    parser.add_argument("--model", choices=["gcn", "sage"], required=True)
    for name in ("--layers", "--hidden", "--epochs", "--parts", "--threads"):
        parser.add_argument(name, type=int, required=True)
    parser.add_argument("--dropout", type=float, required=True)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    importlib.import_module({"dgl": "dgl.nn", "pyg": "torch_geometric.nn"}[options.peer])
    torch.optim.Adam([torch.zeros(1, requires_grad=True)])  # the first one loads more of PyTorch

    jobs: dict[str, Callable[[argparse.Namespace], None]] = {
        "import": import_tables,
        "partition": partition,
        "train": train,
        "csv": partial(predict, as_csv=True),
        "hdf5": partial(predict, as_csv=False),
    }
    results: dict[str, float | str] = {}
    for name, job in jobs.items():
        start = time.perf_counter()
        try:
            job(options)
            results[name] = time.perf_counter() - start
        except NoPeerError:
            results[name] = "no peer"
    print(json.dumps(results))


if __name__ == "__main__":
    main()
