"""What the graphs of PyG and DGL share: stores of named arrays, by type."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from halograph._files import Array
from halograph._graph import (
    UNTYPED,
    UNTYPED_EDGES,
    Content,
    Graph,
    Triple,
    check_typed,
    choose_label_type,
    typed_content,
)
from halograph._messages import Error, listing, notice
from halograph._reading import Reading, record
from halograph._sources.arrays import (
    Names,
    array_edges,
    array_nodes,
    as_ends,
    as_id_array,
    by_type,
    of,
    type_numbers,
    untyped_content,
    without_columns,
)
from halograph._split import CODES, NAMES, as_masks
from halograph._values import as_array, as_indices, as_names, as_numbers, as_vector

Store = Mapping[str, Any]

SPLIT_SUFFIXES = ("_mask", "_idx", "_index", "_masks")
# An attribute of any other name that the user asks for has to be there.
USUAL_NAMES = {"x", "y", "edge_weight", "edge_type", "feat", "label", "weight", "etype"}
FEATURE_NAMES = ("x", "feat", "feats", "feature", "features")
WEIGHT_NAMES = ("edge_weight", "weight", "edge_weights", "weights")
DGL_TYPE = "_TYPE"  # where dgl.to_homogeneous puts the types of nodes and edges


@dataclass
class Stored:
    """A graph of PyG or DGL. Without types, its stores go by UNTYPED and UNTYPED_EDGES."""

    counts: dict[str, int | None]
    nodes: dict[str, Store]
    ends: dict[Triple, Any]
    edges: dict[Triple, Store]
    # Where to_homogeneous made it: each node's type, and the names of types and relations.
    node_types: Any = None
    type_names: Sequence[str] = ()
    relation_names: Sequence[str] = ()


@dataclass
class Request:
    """The arguments of `from_pyg` and `from_dgl`."""

    features: str | None
    labels: str | None
    weight: str | None
    relation: str | None
    split: Mapping[str, Any] | None
    label_type: str | None
    ids: Any
    feature_names: Any  # with node types, a dict by type, as are the ids
    class_names: Names
    relation_names: Names


def find_attribute(
    name: str | None, stores: Iterable[Store], what: str, usual: Sequence[str] = ()
) -> str | None:
    """A default name that is absent gives way to another usual one."""
    present = sorted({key for store in stores for key in store})
    if name is None or name in present:
        return name
    if name not in USUAL_NAMES:
        raise Error(f"{what} is {name!r}, but the graph has only {listing(present)} there")
    return next((key for key in usual if key in present), name)


def settle_attribute(
    name: str | None, stores: Sequence[Store], what: str, reading: Reading, skipped: Sequence[Any]
) -> str | None:
    """Asks where the features or the weights are absent, and another attribute could be them."""
    if name is None or any(name in store for store in stores):
        return name
    for key in reading.recall(what):
        return key
    for key, values in (item for store in stores for item in store.items()):
        shape = tuple(getattr(values, "shape", ()))
        if not shape or key in skipped or key.endswith((*SPLIT_SUFFIXES, "_y")):
            continue
        is_named = "weight" in key or key in ("edge_attr", "w", "wt")
        is_matrix = len(shape) == 2 and "float" in str(getattr(values, "dtype", ""))
        is_of_edges = is_named or key.startswith(("edge", "adj"))
        if what == "features" and is_matrix and not is_of_edges:
            reading.ask(
                f"the nodes have no {name!r}, but {key!r}; give features={key!r} if those are "
                "the features, or features=None"
            )
        elif what == "weight" and is_named and shape[1:] in ((), (1,)):
            reading.ask(
                f"the edges' {key!r} could be weights; give weight={key!r} if it is, or weight=None"
            )
        elif what == "weight" and is_named:
            notice(f"the edges' {key!r} is left out, since a weight is one number")
    if what == "features" and not reading.trained:
        notice(f"the nodes have no {name!r}, and so no features")
    return name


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
        nodes = as_indices(as_numbers(store[f"{part}_idx"], part), count, f"{part}_idx")
        y[nodes] = as_vector(as_numbers(store[f"{part}_y"], part), len(nodes), f"{part}_y")
    return y


def split_of_type(split: Any, name: str) -> Any:
    """OGB's splits of typed graphs have a dict by type under each key."""
    if name == UNTYPED or not isinstance(split, Mapping):
        return split
    return {
        key: nodes.get(name, []) if isinstance(nodes, Mapping) else nodes
        for key, nodes in split.items()
    }


def rows_of(values: Any, rows: Array) -> Any:
    """None where to_homogeneous has put NaN for a type that lacks the attribute."""
    if values is None or not len(rows):
        return None
    is_run = rows[-1] - rows[0] == len(rows) - 1  # which needs no copy
    own = values[rows[0] : rows[-1] + 1] if is_run else values[rows]
    return None if own.dtype.kind == "f" and np.isnan(own[0]).all() and np.isnan(own).all() else own


def separated(graph: Stored, request: Request) -> tuple[Stored, Request]:
    """The heterogeneous graph that to_homogeneous was given."""
    store, edges = graph.nodes[UNTYPED], graph.edges[UNTYPED_EDGES]
    count, ends = len(graph.node_types), as_ends(graph.ends[UNTYPED_EDGES], "edge_index")
    types, type_count = type_numbers(graph.node_types, count, graph.type_names, "the node types")
    names = graph.type_names or [*map(str, range(type_count))]
    ends = as_indices(ends, count, "edge_index")
    relations = as_names(request.relation_names, None, "relation_names") or graph.relation_names
    numbers = edges.get(request.relation or "", np.zeros(ends.shape[1]))
    numbers, _ = type_numbers(numbers, ends.shape[1], relations, "the relations")
    x, y, weights = (
        None if values is None else as_array(values, "an attribute")
        for values in (
            store.get(request.features or ""),
            stored_labels(store, request.labels, count),
            edges.get(request.weight or ""),
        )
    )
    ids = None if request.ids is None else as_id_array(request.ids)
    split = stored_split(store) if request.split is None else request.split
    masks = {} if split is None else as_masks(split, count)
    rows = {name: np.flatnonzero(types == at) for at, name in enumerate(names)}
    # A type without labels has -1 or NaN there, or else is in no split.
    is_target = np.ones(count, bool) if y is not None else np.zeros(count, bool)
    if y is not None and y.dtype.kind in "iuf":
        is_target &= (y >= 0).reshape(count, -1).any(axis=1)
    if masks:
        is_target &= np.any([mask.any(axis=1) for mask in masks.values()], axis=0)
    labelled = [name for name in names if is_target[rows[name]].any()]
    target = choose_label_type(labelled, names, request.label_type)

    apart, places = Stored({}, {}, {}, {}), np.zeros(count, np.int64)
    for name, own in rows.items():
        places[own], apart.counts[name] = np.arange(len(own)), len(own)
        apart.nodes[name] = {"x": rows_of(x, own), "y": rows_of(y, own) if name == target else None}
    kinds = (numbers * len(names) + types[ends[0]]) * len(names) + types[ends[1]]
    order = np.argsort(kinds, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1):
        source, to = (names[at] for at in types[ends[:, own[0]]])
        triple = source, relations[numbers[own[0]]] if relations else str(numbers[own[0]]), to
        apart.ends[triple], apart.edges[triple] = places[ends[:, own]], {"w": rows_of(weights, own)}
    split = {NAMES[code]: mask[rows[target]] for code, mask in masks.items() if target} or None
    columns = as_names(request.feature_names, None, "feature_names")
    columns_by_type = {name: columns for name, own in apart.nodes.items() if own["x"] is not None}
    ids_by_type = None if ids is None else {name: ids[own] for name, own in rows.items()}
    naming = ids_by_type, columns_by_type, request.class_names, None
    return apart, Request("x", "y", "w", None, split, target or None, *naming)


def stored_content(graph: Stored, request: Request) -> Content:
    if graph.node_types is not None and request.relation is not None:
        graph, request = separated(graph, request)
    features, weight, split = request.features or "", request.weight or "", request.split
    ys = {
        name: stored_labels(own, request.labels, graph.counts[name])
        for name, own in graph.nodes.items()
    }
    labelled = [name for name, y in ys.items() if y is not None]
    target = choose_label_type(labelled, ys, request.label_type)
    if split is None and target in graph.nodes:
        split = stored_split(graph.nodes[target])
    if UNTYPED in graph.nodes:
        ids: Mapping[str, Any] = {UNTYPED: request.ids}
        columns: Mapping[str, Any] = {UNTYPED: request.feature_names}
    else:
        check_typed(graph.nodes, graph.edges)
        if request.relation_names is not None:
            raise Error("a heterogeneous graph's relations have names; leave relation_names out")
        if split is not None and target == UNTYPED:
            raise Error("no node type has labels; name the type of the split with label_type")
        ids = by_type(request.ids, ys, "ids")
        columns = by_type(request.feature_names, ys, "feature_names")
    nodes = {}
    for name, store in graph.nodes.items():
        y, masks = (ys[name], split_of_type(split, name)) if name == target else (None, None)
        x, count = store.get(features), graph.counts[name]
        nodes[name] = array_nodes(
            of(name), count, x, y, masks, ids.get(name), columns.get(name), request.class_names
        )
    relations = {}
    for key, store in graph.edges.items():
        ends = as_ends(graph.ends[key], f"{of(key)}edge_index")
        counts = nodes[key[0]].count, nodes[key[2]].count
        relations[key] = array_edges(of(key), ends, counts, store.get(weight))
    if UNTYPED not in nodes:
        return typed_content(nodes, relations)
    types = graph.edges[UNTYPED_EDGES].get(request.relation or "")
    return untyped_content(nodes[UNTYPED], relations[UNTYPED_EDGES], types, request.relation_names)


def from_stored(graph: Stored, given: Request, drop_columns: Any) -> Graph:
    nodes, edges = list(graph.nodes.values()), list(graph.edges.values())
    request = replace(
        given,
        features=find_attribute(given.features, nodes, "features", FEATURE_NAMES),
        labels=find_attribute(given.labels, nodes, "labels"),
        weight=find_attribute(given.weight, edges, "weight", WEIGHT_NAMES),
        relation=find_attribute(given.relation, edges, "relation", [DGL_TYPE]),
    )
    content = stored_content(graph, request)

    def read(reading: Reading) -> Content:
        skipped = [request.labels, "y", "label", "labels"]
        names = {
            what: settle_attribute(getattr(request, what), stores, what, reading, skipped)
            for what, stores in (("features", nodes), ("weight", edges))
        }
        settled = replace(request, features=names["features"], weight=names["weight"])
        is_same = (settled.features, settled.weight) == (request.features, request.weight)
        own = content if is_same else stored_content(graph, settled)
        form: dict[str, Any] = {}
        for what, name in names.items():
            record(form, what, None if name in USUAL_NAMES else name, is_plain=False)
        return without_columns(replace(own, form=form), drop_columns, reading)

    return Graph(read, len(content.links.edges))
