"""All that differs between types of layer. It imports no torch, since `save` reads it too."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from halograph._files import attribute


def gat_arguments(file: Any, width: int, last: bool) -> tuple[Any, ...]:
    heads = attribute(file, "out_heads" if last else "heads")
    return width if last else width // heads, heads, not last


def sage_arguments(file: Any, width: int, last: bool) -> tuple[Any, ...]:
    return width, attribute(file, "aggregate", "mean")


def gin_arguments(file: Any, width: int, last: bool) -> tuple[Any, ...]:
    return attribute(file, "hidden"), width


def rgcn_arguments(file: Any, width: int, last: bool) -> tuple[Any, ...]:
    return width, max(1, attribute(file, "edge_types", 0)), attribute(file, "bases", 0) or None


@dataclass(frozen=True)
class LayerType:
    module: str  # the torch class, by its whole name
    # Its arguments after the input's width, given the model file and the output's width.
    arguments: Callable[[Any, int, bool], tuple[Any, ...]] = lambda file, width, last: (width,)
    takes_weights: bool = False
    tells_relations: bool = False


LAYER_TYPES = {
    "gcn": LayerType("torch_geometric.nn.GCNConv", takes_weights=True),
    "cachedgcn": LayerType("torch_geometric.nn.GCNConv", takes_weights=True),
    "sage": LayerType("torch_geometric.nn.SAGEConv", sage_arguments),
    "gin": LayerType("halograph.nn.PerceptronConv", gin_arguments),
    "gat": LayerType("torch_geometric.nn.GATConv", gat_arguments),
    "gatv2": LayerType("torch_geometric.nn.GATv2Conv", gat_arguments),
    "rgcn": LayerType("halograph.nn.RelationConv", rgcn_arguments, tells_relations=True),
    "mlp": LayerType("torch.nn.Linear"),
}
