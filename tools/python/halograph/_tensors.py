"""Graphs whose nodes are the rows of arrays: those of NumPy, PyG and DGL."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from halograph._edges import Edges, as_weights
from halograph._features import matrix_features
from halograph._files import Array
from halograph._graph import (
    MAX_NODES,
    MAX_TYPES,
    UNTYPED,
    Graph,
    Nodes,
    Triple,
    check_typed,
    choose_label_type,
    typed_graph,
)
from halograph._labels import array_labels
from halograph._messages import Error, listing, notice
from halograph._split import CODES, as_masks
from halograph._values import (
    as_array,
    as_indices,
    as_keys,
    as_names,
    as_numbers,
    as_vector,
    sparse_entries,
)

Names = Iterable[Any] | None
Store = Mapping[str, Any]

SPLIT_SUFFIXES = ("_mask", "_idx", "_index")
# An attribute of any other name that the user asks for has to be there.
USUAL_NAMES = {"x", "y", "edge_weight", "edge_type", "feat", "label", "weight", "etype"}
MAX_UNSEEN_NODES = 1 << 24


def of(name: str | Triple) -> str:
    return f"{name!r}'s " if name else ""


def array_nodes(
    owner: str,
    count: int | None,
    x: Any,
    y: Any,
    split: Any,
    ids: Any,
    feature_names: Names,
    class_names: Names,
) -> Nodes:
    features = matrix_features(x, feature_names, f"{owner}x")
    labels = array_labels(y, class_names, f"{owner}y")
    rows = {
        "num_nodes": count,
        "x": features.rows if features else None,
        "y": len(labels.y) if labels else None,
    }
    if ids is not None:
        ids = as_array(ids if hasattr(ids, "shape") else np.array(list(ids), object), "ids")
        ids = as_keys(as_vector(ids, len(ids), f"{owner}ids"), f"{owner}ids")
        distinct, times = np.unique(ids, return_counts=True)
        if len(distinct) < len(ids):
            raise Error(f"{owner}ids repeat {listing(distinct[times > 1].tolist())}")
        rows["ids"] = len(ids)
    counts = {name: int(length) for name, length in rows.items() if length is not None}
    if len(set(counts.values())) != 1:
        found = ", ".join(f"{length:,} in {name}" for name, length in counts.items())
        raise Error(f"{owner}nodes number {found}; each array needs a row for every node")
    count = max(counts.values())
    return Nodes(count, ids, features, labels, {} if split is None else as_masks(split, count))


def as_ends(edge_index: Any, what: str) -> Array:
    ends = as_numbers(edge_index, what)
    if ends.size > 0 and (ends.ndim != 2 or len(ends) != 2 or ends.dtype == bool):
        raise Error(
            f"{what} has the shape {list(ends.shape)}, but needs [2, edges] of node numbers"
        )
    return ends.reshape(2, ends.size // 2)


def array_edges(owner: str, ends: Array, counts: tuple[int, int], weights: Any) -> Edges:
    sources, targets = (
        as_indices(ends[row], count, f"{owner}edge_index[{row}]", f"the nodes are 0 to {count - 1}")
        for row, count in enumerate(counts)
    )
    if weights is not None:
        what = f"{owner}edge_weight"
        weights = as_weights(as_vector(as_numbers(weights, what), len(sources), what), what)
    return Edges(sources.astype(np.int32), targets.astype(np.int32), weights)


def count_by_edges(ends: Array) -> int:
    end = min(MAX_NODES, ends.size + MAX_UNSEEN_NODES)
    rule = "nodes are numbered from 0; for many nodes without edges, give num_nodes"
    return int(as_indices(ends, end, "edge_index", rule).max(initial=-1)) + 1


def from_arrays(
    edge_index: Any,
    x: Any = None,
    y: Any = None,
    *,
    split: Mapping[str, Any] | None = None,
    edge_weight: Any = None,
    edge_type: Any = None,
    num_nodes: int | None = None,
    ids: Any = None,
    feature_names: Names = None,
    class_names: Names = None,
    relation_names: Names = None,
) -> Graph:
    """A graph from arrays, lists, sparse matrices or tensors of any device, named as in PyG.

    edge_index: [2, edges], the sources and then the targets.
    y: [nodes] or [nodes, 1] of classes, or [nodes, labels] of 0 and 1. -1 and NaN are unknown.
    split: for 'train', 'val' and 'test', a mask [nodes] or [nodes, splits], or a list of nodes.
    ids: your own integer or string for each node, by which predictions name it.
    """
    ends = as_ends(edge_index, "edge_index")
    if all(given is None for given in (num_nodes, x, y, ids)):
        num_nodes = count_by_edges(ends)
    nodes = array_nodes("", num_nodes, x, y, split, ids, feature_names, class_names)
    edges = array_edges("", ends, (nodes.count, nodes.count), edge_weight)
    names = as_names(relation_names, None, "relation_names")
    if edge_type is not None:
        types = as_vector(as_numbers(edge_type, "edge_type"), len(edges), "edge_type")
        end = len(names) if names else MAX_TYPES
        edges.types = as_indices(types, end, "edge_type", f"the relations are 0 to {end - 1}")
    elif names:
        raise Error("relation_names are given, but the edges have no types")
    return Graph({UNTYPED: nodes}, edges, names)


@dataclass
class Stored:
    """A graph of PyG or DGL. Without types, its one store of each kind goes by UNTYPED."""

    counts: dict[str, int | None]
    nodes: dict[str, Store]
    ends: dict[Triple, Any]
    edges: dict[Triple, Store]


def check_present(name: str | None, stores: Iterable[Store], what: str) -> None:
    present = sorted({key for store in stores for key in store})
    if name is None or name in present:
        return
    if name not in USUAL_NAMES:
        raise Error(f"{what} is {name!r}, but the graph has only {listing(present)} there")
    if what == "features":
        notice(f"the nodes have no {name!r}, and so no features; they have {listing(present)}")
    if what == "weight" and (unused := [key for key in ("edge_attr", "w") if key in present]):
        notice(f"the edges' {listing(unused)} is left out; `weight` names one number per edge")


def stored_split(store: Store) -> dict[str, Any] | None:
    split: dict[str, Any] = {}
    for name, code in CODES.items():
        for key in (name + suffix for suffix in SPLIT_SUFFIXES):
            if key in store and code not in map(CODES.get, split):
                split[name] = store[key]
    return split or None


def stored_labels(store: Store, name: str | None, count: int | None) -> Any:
    """PyG's knowledge graphs have `train_y` beside `train_idx`, and no `y`."""
    parts = [part for part in CODES if f"{part}_y" in store and f"{part}_idx" in store]
    if name != "y" or name in store or not parts or count is None:
        return store.get(name or "")
    y = np.full(count, np.nan)
    for part in parts:
        rule = f"the nodes are 0 to {count - 1}"
        nodes = as_indices(as_numbers(store[f"{part}_idx"], part), count, f"{part}_idx", rule)
        y[nodes] = as_vector(as_numbers(store[f"{part}_y"], part), len(nodes), f"{part}_y")
    return y


def by_type(values: Any, types: Iterable[str], what: str) -> Mapping[str, Any]:
    if values is None:
        return {}
    if not isinstance(values, Mapping) or not set(values) <= set(types):
        raise Error(f"{what} must be a dict by node type; the types are {listing(types)}")
    return values


def split_of_type(split: Any, name: str) -> Any:
    """OGB's splits of typed graphs have a dict by type under each key."""
    if not isinstance(split, Mapping):
        return split
    return {
        key: nodes.get(name, []) if isinstance(nodes, Mapping) else nodes
        for key, nodes in split.items()
    }


def from_stored(
    graph: Stored,
    *,
    features: str | None,
    labels: str | None,
    weight: str | None,
    relation: str | None,
    split: Mapping[str, Any] | None,
    label_type: str | None,
    ids: Any,
    feature_names: Any,
    class_names: Names,
    relation_names: Names,
) -> Graph:
    check_present(features, graph.nodes.values(), "features")
    check_present(labels, graph.nodes.values(), "labels")
    check_present(weight, graph.edges.values(), "weight")
    check_present(relation, graph.edges.values(), "relation")
    ys = {name: stored_labels(own, labels, graph.counts[name]) for name, own in graph.nodes.items()}
    target = choose_label_type([name for name, y in ys.items() if y is not None], ys, label_type)
    if split is None and target in graph.nodes:
        split = stored_split(graph.nodes[target])
    if UNTYPED in graph.nodes:
        (key,) = graph.edges
        return from_arrays(
            graph.ends[key],
            graph.nodes[UNTYPED].get(features or ""),
            ys[UNTYPED],
            split=split,
            edge_weight=graph.edges[key].get(weight or ""),
            edge_type=graph.edges[key].get(relation or ""),
            num_nodes=graph.counts[UNTYPED],
            ids=ids,
            feature_names=feature_names,
            class_names=class_names,
            relation_names=relation_names,
        )

    check_typed(graph.nodes, graph.edges)
    if relation_names is not None:
        raise Error("the relations of a heterogeneous graph have names; leave relation_names out")
    if split is not None and target == UNTYPED:
        raise Error("no node type has labels; name the type of the split with label_type")
    ids, feature_names = by_type(ids, ys, "ids"), by_type(feature_names, ys, "feature_names")
    nodes = {}
    for name, store in graph.nodes.items():
        y, masks = (ys[name], split_of_type(split, name)) if name == target else (None, None)
        x, names = store.get(features or ""), feature_names.get(name)
        count = graph.counts[name]
        nodes[name] = array_nodes(of(name), count, x, y, masks, ids.get(name), names, class_names)
    relations = {}
    for key, store in graph.edges.items():
        ends = as_ends(graph.ends[key], f"{of(key)}edge_index")
        counts = nodes[key[0]].count, nodes[key[2]].count
        relations[key] = array_edges(of(key), ends, counts, store.get(weight or ""))
    return typed_graph(nodes, relations)


def pyg_edges(store: dict[str, Any], key: Triple | str) -> Any:
    """The ends. Of an adjacency matrix, values that are not all 1 become the store's weights."""
    if "edge_index" in store:
        return store["edge_index"]
    if "adj_t" not in store:
        raise Error(f"{of(key)}edges are missing: there is neither edge_index nor adj_t")
    matrix = store["adj_t"]
    if hasattr(matrix, "to_torch_sparse_coo_tensor"):
        matrix = matrix.to_torch_sparse_coo_tensor()
    ends, values = sparse_entries(matrix)
    if (values != 1).any():
        store.setdefault("edge_weight", values)
    return ends[::-1]


def pyg_count(store: Any, name: str, ends: dict[Triple, Any], has_rows: bool) -> int | None:
    """PyG would guess as much, but with a warning, and without looking at the labels."""
    if any(key in store for key in ("num_nodes", "x", "adj_t")):
        return int(store.num_nodes)
    for key in "node_id", "n_id", "pos":
        if key in store:
            return len(store[key])
    if has_rows:
        return None
    if "train_mask" in store and as_array(store["train_mask"], "train_mask").dtype == bool:
        return len(store["train_mask"])
    used = [
        as_ends(both, f"{of(key)}edge_index")[side]
        for key, both in ends.items()
        for side in (0, 1)
        if key[2 * side] == name
    ]
    return count_by_edges(np.concatenate([np.zeros(0, np.int64), *used]))


def from_pyg(
    data: Any,
    *,
    features: str | None = "x",
    labels: str | None = "y",
    weight: str | None = "edge_weight",
    relation: str | None = "edge_type",
    split: Mapping[str, Any] | None = None,
    label_type: str | None = None,
    ids: Any = None,
    feature_names: Any = None,
    class_names: Names = None,
    relation_names: Names = None,
) -> Graph:
    """A graph from a Data or HeteroData, whose arrays may be all that `from_arrays` takes.

    features, labels, weight, relation: the names of attributes. None leaves one out.
    split: as for `from_arrays`, or as OGB gives it. The default is train_mask or train_idx, and
        the same for val and test.
    label_type: the node type to classify, where several have labels.
    ids, feature_names: for a HeteroData, dicts by node type.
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
        edges = {(UNTYPED, "", UNTYPED): data.to_dict()}
    ends = {key: pyg_edges(store, key if key[1] else "") for key, store in edges.items()}
    counts = {}
    for name, store in stores.items():
        has_ids = name in ids if isinstance(ids, Mapping) else ids is not None and name == UNTYPED
        has_labels = labels in store and label_type in (None, name)
        counts[name] = pyg_count(store, name, ends, has_ids or has_labels or features in store)
    return from_stored(
        Stored(counts, {name: dict(store) for name, store in stores.items()}, ends, edges),
        features=features,
        labels=labels,
        weight=weight,
        relation=relation,
        split=split,
        label_type=label_type,
        ids=ids,
        feature_names=feature_names,
        class_names=class_names,
        relation_names=relation_names,
    )


def from_dgl(
    graph: Any,
    *,
    features: str | None = "feat",
    labels: str | None = "label",
    weight: str | None = "weight",
    relation: str | None = "etype",
    split: Mapping[str, Any] | None = None,
    label_type: str | None = None,
    ids: Any = None,
    feature_names: Any = None,
    class_names: Names = None,
    relation_names: Names = None,
) -> Graph:
    """A graph from DGL's, with the arguments of `from_pyg`. The names are keys of ndata and edata.

    A graph with one type of nodes and one of edges has no types.
    """
    if not hasattr(graph, "canonical_etypes"):
        raise Error(f"from_dgl takes a DGLGraph, such as dataset[0], not a {type(graph).__name__}")
    if graph.is_block:
        raise Error("from_dgl takes a whole graph, and this is a sampled block")
    names = {name: UNTYPED if graph.is_homogeneous else name for name in graph.ntypes}
    keys = graph.canonical_etypes
    stored = Stored(
        {names[name]: graph.num_nodes(name) for name in names},
        {names[name]: dict(graph.nodes[name].data) for name in names},
        {key: np.stack([as_array(end, "edges") for end in graph.edges(etype=key)]) for key in keys},
        {key: dict(graph.edges[key].data) for key in keys},
    )
    return from_stored(
        stored,
        features=features,
        labels=labels,
        weight=weight,
        relation=relation,
        split=split,
        label_type=label_type,
        ids=ids,
        feature_names=feature_names,
        class_names=class_names,
        relation_names=relation_names,
    )
