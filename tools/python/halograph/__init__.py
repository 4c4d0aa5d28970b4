"""Trains graph neural networks on frames, arrays and the graphs of PyG and DGL.

graph = halograph.from_frames(edges, nodes, label_column="kind")
run = halograph.train(graph)
run.summary["test"]["micro_f1"], run.metrics, run.predict(graph), halograph.load_model(run)
"""

from typing import TYPE_CHECKING

from halograph._files import PathLike
from halograph._graph import Graph
from halograph._graph import open as open
from halograph._messages import Error, Status, require
from halograph._predictions import read_predictions
from halograph._runs import read_classes, read_metrics, read_summary, read_targets, read_trials
from halograph._sources.arrays import from_arrays
from halograph._sources.frames import from_frames
from halograph._sources.tensors import from_dgl, from_pyg
from halograph._training import Run, partition, train

if TYPE_CHECKING:
    from halograph.nn import Model

__version__ = "0.1.0"
__all__ = [
    "Error",
    "Graph",
    "Run",
    "Status",
    "from_arrays",
    "from_dgl",
    "from_frames",
    "from_pyg",
    "load_model",
    # Not open, which `import *` would put in the place of Python's own.
    "partition",
    "read_classes",
    "read_metrics",
    "read_predictions",
    "read_summary",
    "read_targets",
    "read_trials",
    "train",
]


def load_model(run: PathLike) -> "Model":
    """The model of a run folder, or of a model.h5, as a torch module in evaluation mode."""
    require("torch_geometric", "load_model")
    from halograph.nn import Model

    return Model(run)
