"""Graphs whose nodes are the rows of arrays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from halograph._edges import Edges, as_weights
from halograph._features import matrix_features
from halograph._files import Array
from halograph._graph import MAX_NODES, UNTYPED, Content, Graph, Nodes, Triple
from halograph._labels import array_labels
from halograph._messages import Error, listing
from halograph._reading import Reading, as_list, record
from halograph._relations import MAX_TYPES, Links
from halograph._split import as_masks
from halograph._values import as_array, as_indices, as_keys, as_names, as_numbers, as_vector

Names = Iterable[Any] | None

MAX_UNSEEN_NODES = 1 << 24


def of(name: str | Triple) -> str:
    return f"{name!r}'s " if any(name) else ""


def as_id_array(ids: Any) -> Array:
    """Of a list, NumPy would make all text if one is."""
    return as_array(ids if hasattr(ids, "shape") else np.array(list(ids), object), "ids")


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
        ids = as_id_array(ids)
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
        as_indices(ends[row], count, f"{owner}edge_index[{row}]")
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


def type_numbers(values: Any, count: int, names: Sequence[str], what: str) -> tuple[Array, int]:
    """The types of so many nodes or edges, and how many types there are."""
    numbers = as_vector(as_numbers(values, what), count, what)
    numbers = as_indices(numbers, len(names) or MAX_TYPES, what, "the types are 0 to {}")
    return numbers, len(names) or int(numbers.max(initial=0)) + 1


def untyped_content(nodes: Nodes, edges: Edges, edge_type: Any, relation_names: Names) -> Content:
    links = Links(edges, names=as_names(relation_names, None, "relation_names") or [])
    if edge_type is not None:
        edges.types, links.count = type_numbers(edge_type, len(edges), links.names, "edge_type")
    elif links.names:
        raise Error("relation_names are given, but the edges have no types")
    return Content({UNTYPED: nodes}, links)


def by_type(values: Any, types: Iterable[str], what: str) -> Mapping[str, Any]:
    if values is None:
        return {}
    if not isinstance(values, Mapping) or not set(values) <= set(types):
        raise Error(f"{what} must be a dict by node type; the types are {listing(types)}")
    return values


def without_columns(content: Content, given: Any, reading: Reading) -> Content:
    """`given` is a dict by type, or is for the type with labels. Records count from 1."""
    nodes, form, dropped = dict(content.nodes), content.form | {"source": 1}, {}
    if given is not None and not isinstance(given, Mapping):
        given = {next((name for name in nodes if nodes[name].labels), next(iter(nodes))): given}
    given = by_type(given, nodes, "drop_columns")
    for name, own in content.nodes.items():
        width, names = (own.features.width, own.features.names) if own.features else (0, None)
        places: dict[Any, int] = {key: at for at, key in enumerate([] if names is None else names)}
        columns = as_list(given.get(name))
        trained = reading.trained.columns(name) if reading.trained else None
        # Where both have names, the model takes its features by those.
        if trained and not columns and width != trained.width and not (names and trained.names):
            texts = reading.recall("drop-columns", name)
            recalled = [int(text) - 1 if text.isdigit() else text for text in texts]
            columns = [key for key in recalled if key in places or key in range(width)]
        if odd := [key for key in columns if key not in places and key not in range(width)]:
            raise Error(f"drop_columns has {listing(odd)}; give names, or numbers below {width}")
        if own.features and columns:
            gone = {places.get(key, key) for key in columns}
            left = np.array([at for at in range(width) if at not in gone], np.int64)
            features = own.features.chosen(left, names and [names[at] for at in left])
            nodes[name] = replace(own, features=features)
            dropped[name] = [at + 1 for at in sorted(gone)]
    record(form, "drop-columns", dropped)
    return replace(content, nodes=nodes, form=form)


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
    drop_columns: Any = None,
) -> Graph:
    """A graph from arrays, lists, sparse matrices or tensors of any device, named as in PyG.

    edge_index: [2, edges], the sources and then the targets.
    y: [nodes] or [nodes, 1] of classes, or [nodes, labels] of 0 and 1. NaN is unknown, and so
        is -1 below three or more classes.
    split: for 'train', 'val' and 'test', a mask [nodes] or [nodes, splits], or a list of nodes.
    ids: your own integer or string for each node, by which predictions name it.
    drop_columns: the features to leave out, by name or by number from 0.
    """
    ends = as_ends(edge_index, "edge_index")
    if all(given is None for given in (num_nodes, x, y, ids)):
        num_nodes = count_by_edges(ends)
    nodes = array_nodes("", num_nodes, x, y, split, ids, feature_names, class_names)
    edges = array_edges("", ends, (nodes.count, nodes.count), edge_weight)
    content = untyped_content(nodes, edges, edge_type, relation_names)
    return Graph(lambda reading: without_columns(content, drop_columns, reading), len(edges))
