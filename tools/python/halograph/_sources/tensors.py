"""Graphs from PyG and DGL."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from halograph._graph import Graph
from halograph._messages import Error
from halograph._sources.arrays import Names
from halograph._sources.inputs import as_array
from halograph._sources.stored import (
    DGL_TYPE,
    UNTYPED,
    UNTYPED_EDGES,
    Choice,
    Default,
    Stored,
    Triple,
    from_stored,
)


def pyg_edges(store: dict[str, Any], key: Triple) -> Any:
    """The ends. Of an adjacency matrix, values that are not all 1 become the store's weights."""
    if "edge_index" in store:
        return store["edge_index"]
    if "adj_t" not in store:
        raise Error(f"{key if any(key) else 'the graph'} has neither edge_index nor adj_t")
    matrix = store["adj_t"]
    if hasattr(matrix, "to_torch_sparse_coo_tensor"):
        matrix = matrix.to_torch_sparse_coo_tensor()
    matrix = matrix.detach().cpu().to_sparse_coo().coalesce()
    if (matrix.values() != 1).any():
        store.setdefault("edge_weight", matrix.values())
    return matrix.indices().numpy()[::-1]


def pyg_count(store: Any) -> int | None:
    """None where PyG would guess, with a warning. The library then goes by labels and edges."""
    if any(key in store for key in ("num_nodes", "x", "adj_t")):
        return int(store.num_nodes)
    return next((len(store[key]) for key in ("node_id", "n_id", "pos") if key in store), None)


def from_pyg(
    data: Any,
    *,
    features: str | None = Default("x"),
    labels: str | None = Default("y"),
    weight: str | None = Default("edge_weight"),
    relation: str | None = Default("edge_type"),
    edge_features: str | None = Default("edge_attr"),
    split: Mapping[str, Any] | None = None,
    ids: Any = None,
    feature_names: Any = None,
    edge_feature_names: Any = None,
    class_names: Names = None,
    relation_names: Names = None,
    **options: Any,
) -> Graph:
    """A graph from a Data or HeteroData, whose arrays may be all that `from_arrays` takes.

    features, labels, weight, relation, edge_features: the names of attributes. None leaves one
        out. A run keeps them, and reads a new graph by them unless that has others named.
    split: as for `from_arrays`, or as OGB gives it. The default is train_mask or train_idx, and
        the same for val and test.
    ids, feature_names: for a HeteroData, dicts by node type.
    edge_feature_names: for a HeteroData, one list for all relations, or a dict by their triples.
    options: as for `from_arrays`. label_type is the node type to classify, where several have
        labels, and drop_columns may be a dict by type.

    What to_homogeneous made gets its types back, unless relation is None.
    """
    if not hasattr(data, "node_stores"):
        raise Error(
            f"from_pyg takes a Data or HeteroData, such as dataset[0], not a {type(data).__name__}"
        )
    if hasattr(data, "metadata") and hasattr(data, "node_items"):
        stores = dict(data.node_items())
        edges = {key: store.to_dict() for key, store in data.edge_items()}
        stores |= {end: {} for key in edges for end in key[::2] if end not in stores}
    else:
        stores = {UNTYPED: data.node_stores[0]}
        edges = {UNTYPED_EDGES: data.to_dict()}
    ends = {key: pyg_edges(store, key) for key, store in edges.items()}
    for key, store in edges.items():  # a Data has one store for its nodes and its edges
        rows = tuple(np.shape(ends[key]))[1:]
        edges[key] = {
            name: values
            for name, values in store.items()
            if name in (weight, relation, edge_features)
            or tuple(getattr(values, "shape", ()))[:1] == rows
        }
    counts = {name: pyg_count(store) for name, store in stores.items()}
    stored = Stored(counts, {name: dict(store) for name, store in stores.items()}, ends, edges)
    if hasattr(data, "_node_type_names") and "node_type" in data and data.num_edges:
        stored.node_types, stored.type_names = data.node_type, data._node_type_names
        stored.relation_names = [name for _, name, _ in data._edge_type_names]
        if "edge_type" not in data and len(stored.relation_names) > 1:
            stored.relation_names = ["to"]
    naming = ids, feature_names, class_names, relation_names, edge_feature_names
    return from_stored(
        stored, Choice(features, labels, weight, relation, edge_features, split, *naming), options
    )


def from_dgl(
    graph: Any,
    *,
    features: str | None = Default("feat"),
    labels: str | None = Default("label"),
    weight: str | None = Default("weight"),
    relation: str | None = Default("etype"),
    edge_features: str | None = Default("feat"),
    split: Mapping[str, Any] | None = None,
    ids: Any = None,
    feature_names: Any = None,
    edge_feature_names: Any = None,
    class_names: Names = None,
    relation_names: Names = None,
    **options: Any,
) -> Graph:
    """A graph from DGL's, with the arguments of `from_pyg`. The names are keys of ndata and edata.

    A graph with one type of nodes and one of edges has no types, unless to_homogeneous made it.
    Those types are named 0, 1 and so on.
    """
    if not hasattr(graph, "canonical_etypes"):
        raise Error(f"from_dgl takes a DGLGraph, such as dataset[0], not a {type(graph).__name__}")
    if graph.is_block:
        raise Error("from_dgl takes a whole graph, and this is a sampled block")
    names = {name: UNTYPED if graph.is_homogeneous else name for name in graph.ntypes}
    keys = {UNTYPED_EDGES if graph.is_homogeneous else key: key for key in graph.canonical_etypes}
    stored = Stored(
        {names[name]: graph.num_nodes(name) for name in names},
        {names[name]: dict(graph.nodes[name].data) for name in names},
        {k: np.stack([as_array(end, "edges") for end in graph.edges(etype=keys[k])]) for k in keys},
        {k: dict(graph.edges[keys[k]].data) for k in keys},
    )
    if graph.is_homogeneous and DGL_TYPE in graph.ndata and graph.num_edges():
        kinds = [store[DGL_TYPE] for store in (graph.ndata, graph.edata) if DGL_TYPE in store]
        if any(own.any() for own in kinds):
            stored.node_types = graph.ndata[DGL_TYPE]
        else:
            stored.edges = {UNTYPED_EDGES: {k: v for k, v in graph.edata.items() if k != DGL_TYPE}}
    naming = ids, feature_names, class_names, relation_names, edge_feature_names
    return from_stored(
        stored, Choice(features, labels, weight, relation, edge_features, split, *naming), options
    )
