"""Graphs from frames."""

from collections.abc import Mapping
from typing import Any

from halograph._graph import Graph, Request, held
from halograph._keywords import is_list
from halograph._messages import Error


def place_nodes(options: dict[str, Any], nodes: Any) -> Request:
    """The frame of nodes has the features, unless there are to be others or none."""
    columns: Any = options.get("feature_columns")
    is_bare = "features" in options or (is_list(columns) and not len(columns))
    return Request({"nodes" if is_bare else "features": nodes} | options)


def from_frames(edges: Any, nodes: Any = None, **options: Any) -> Graph:
    """A graph from a frame of edges and one of nodes, of pandas, Polars, DuckDB or pyarrow.

    For a typed graph, `edges` is a dict by (source type, relation, target type) and `nodes` one
    by type; edge_columns, id_column and feature_columns may then be such dicts too.

    options: those of `halograph import --help`, with _ for -. Where one takes a file, a frame or
        an array serves too. The usual ones are:

    edge_columns: by default source and target, src and dst, or from and to; else the first two.
    weight_column: by default weight or edge_weight. 'none' leaves the weights out.
    edge_feature_columns: by default none. The columns that are features of the edges.
    id_column: by default id, node or node_id; else pandas' index, or the number of the row.
    feature_columns, drop_columns: by default all other columns are features.
    label_column: by default label or class. Classes, lists of labels, or several columns of 0/1.
    split_column: by default split, of 'train', 'val' and 'test'; else masks of those names.
    """
    if nodes is not None and isinstance(edges, Mapping) != isinstance(nodes, Mapping):
        raise Error("give edges and nodes both as frames, or for a typed graph both as dicts")
    listed = held("nodes", nodes, "nodes")
    return Graph({"edges": edges} | options, lambda own: place_nodes(own, listed))
