"""Times the trials of a finished search in PyG, and prints one JSON object.

Run it with PyG's interpreter, on the dataset as arrays.c wrote it. Each trial takes as many epochs
and evaluations as it took in halograph, and the winner is not trained a second time. A spectral
embedding is computed once for each width, and one threshold serves all labels.
"""

import argparse
import functools
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import eigsh
from torch import Tensor
from torch.nn import functional

from peer import NORMS, TRAIN_SPLIT, Library, descend, load_pyg, read

VAL_SPLIT = 2
DEFAULTS: dict[str, Any] = {
    "model": "gcn",
    "layers": 3,
    "hidden": 256,
    "heads": 4,
    "post-layers": 0,
    "jk": "none",
    "norm": "none",
    "dropout": 0.5,
    "input-dropout": 0.0,
    "structure": "none",
    "structure-dim": 64,
    "label-input": 0.0,
    "lr": 0.01,
    "weight-decay": 0.0,
    "eval-every": 10,
}


def parse_trial(command: str) -> argparse.Namespace:
    """The other options, such as the scaling, change no step's work."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for name, default in DEFAULTS.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    for name in ("--pre-linear", "--residual"):
        parser.add_argument(name, action="store_true")
    return parser.parse_known_args(command.split())[0]


class Data:
    def __init__(self, folder: Path) -> None:
        self.folder, self.y, split = folder, read(folder, "y"), read(folder, "split")
        self.nodes = len(split)
        self.train, self.val = ((split == k).nonzero().flatten() for k in (TRAIN_SPLIT, VAL_SPLIT))
        self.flags = (self.y if self.y.ndim == 2 else functional.one_hot(self.y.long())).float()
        x = read(folder, "x") if (folder / "x.npy").exists() else torch.empty(self.nodes, 0)
        self.x = (x - x.mean(0)) / x.std(0).clamp(min=1e-6) if x.shape[1] else x
        self.library = functools.cache(
            lambda model, hidden: load_pyg(folder, self.nodes, model, "cpu", hidden=hidden)
        )
        self.features = functools.cache(self.make_features)

    def make_features(self, structure: str, width: int) -> Tensor:
        if structure == "none":
            return self.x
        sources, targets = read(self.folder, "edge_index").numpy()
        shape = (self.nodes, self.nodes)
        adjacency = sparse.csr_matrix((np.ones(len(sources), "f"), (targets, sources)), shape)
        degrees = np.asarray(adjacency.sum(axis=1))
        columns = [self.x, torch.from_numpy(np.log1p(degrees))]
        if structure == "spectral":
            scale = sparse.diags(np.maximum(degrees[:, 0], 1) ** -0.5)
            _, vectors = eigsh(scale @ adjacency @ scale, width, which="LA", tol=1e-3)
            columns.append(functional.normalize(torch.from_numpy(vectors)))
        return torch.cat(columns, dim=1).float()


class Model(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, trial: argparse.Namespace, data: Data, width: int) -> None:
        super().__init__()
        self.trial, self.layers, self.residuals = (
            trial,
            torch.nn.ModuleList(),
            torch.nn.ModuleDict(),
        )
        self.library: Library | None = (
            None if trial.model == "mlp" else data.library(trial.model, trial.hidden)
        )
        self.graph_layers = range(trial.pre_linear, trial.pre_linear + trial.layers)
        self.head = self.graph_layers.stop if trial.jk == "cat" else None  # reads all their outputs
        count = self.graph_layers.stop + (self.head is not None) + trial.post_layers
        for k in range(count):
            width *= trial.layers if k == self.head else 1
            out, heads = (data.flags.shape[1], 1) if k == count - 1 else (trial.hidden, trial.heads)
            if self.library is not None and k in self.graph_layers:
                self.layers.append(self.library.make_layer(width, out, heads))
            else:
                self.layers.append(torch.nn.Linear(width, out))
            if trial.residual and k in self.graph_layers:
                self.residuals[str(k)] = torch.nn.Linear(width, out)
            width = out
        self.norms = torch.nn.ModuleList(NORMS[trial.norm](trial.hidden) for _ in range(count - 1))

    def forward(self, h: Tensor) -> Tensor:
        if self.trial.input_dropout:
            h = functional.dropout(h, self.trial.input_dropout, self.training)
        outputs: list[Tensor] = []
        for k, layer in enumerate(self.layers):
            if k == self.head:
                h = torch.cat(outputs, dim=1)
            if self.library is not None and k in self.graph_layers:
                z = self.library.apply_layer(layer, h)
            else:
                z = layer(h)
            h = z + self.residuals[str(k)](h) if str(k) in self.residuals else z
            if self.trial.pre_linear <= k < len(self.norms):
                h = self.norms[k](h).relu()
            if k < len(self.norms):
                h = functional.dropout(h, self.trial.dropout, self.training)
            if self.head is not None and k in self.graph_layers:
                outputs.append(h)
        return h


def validation_score(logits: Tensor, y: Tensor) -> float:
    """Accuracy, or micro-F1 at the best threshold."""
    if y.ndim == 1:
        return float((logits.argmax(1) == y).float().mean())
    hits = y.flatten()[logits.flatten().argsort(descending=True)].cumsum(0)
    return float((2 * hits / (hits[-1] + torch.arange(1, len(hits) + 1))).max())


def run_trial(trial: argparse.Namespace, epochs: int, data: Data) -> float:
    x = data.features(trial.structure, trial.structure_dim)
    embedded = x.shape[1] == 0
    x = torch.randn(data.nodes, trial.hidden, requires_grad=True) if embedded else x
    model = Model(trial, data, x.shape[1] + (data.flags.shape[1] if trial.label_input else 0))
    parameters = [*model.parameters(), *([x] if embedded else [])]
    optimizer = torch.optim.Adam(parameters, lr=trial.lr, weight_decay=trial.weight_decay)

    def logits(shown: Tensor) -> Tensor:
        if not trial.label_input:
            return torch.as_tensor(model(x))
        labels = torch.zeros_like(data.flags).index_copy_(0, shown, data.flags[shown])
        return torch.as_tensor(model(torch.cat([x, labels], dim=1)))

    best = 0.0
    for epoch in range(1, epochs + 1):
        is_shown = torch.rand(len(data.train)) < trial.label_input
        rest = data.train[~is_shown]
        out = logits(data.train[is_shown])[rest]
        if data.y.ndim == 2:
            descend(functional.binary_cross_entropy_with_logits(out, data.flags[rest]), optimizer)
        else:
            descend(functional.cross_entropy(out, data.y[rest].long()), optimizer)
        if epoch % trial.eval_every == 0:
            model.eval()
            with torch.no_grad():
                best = max(best, validation_score(logits(data.train)[data.val], data.y[data.val]))
            model.train()
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    trials = json.loads((options.run / "search.json").read_text())["trials"]
    start = time.perf_counter()
    data = Data(options.dataset)
    scores = [run_trial(parse_trial(one["command"]), one["epochs"], data) for one in trials]
    seconds = time.perf_counter() - start
    print(json.dumps({"trials": len(trials), "seconds": seconds, "best_val": max(scores)}))


if __name__ == "__main__":
    main()
