"""What the graphs of PyG and DGL share: stores of named arrays, by type."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from halograph._files import Array
from halograph._graph import Graph, Request, check_key
from halograph._messages import Error, listing, notice
from halograph._notes import read_notes
from halograph._sources.arrays import PARTS, Members, Names
from halograph._sources.inputs import as_array

Store = Mapping[str, Any]
Triple = tuple[str, str, str]

UNTYPED = ""  # stands for the type of nodes that have none
UNTYPED_EDGES = (UNTYPED, "", UNTYPED)
SPLIT_SUFFIXES = ("_mask", "_idx", "_index", "_masks")
USUAL_NAMES = {"x", "y", "edge_weight", "edge_type", "feat", "label", "weight", "etype"}
FEATURE_NAMES = ("x", "feat", "feats", "feature", "features")
WEIGHT_NAMES = ("edge_weight", "weight", "edge_weights", "weights")
DGL_TYPE = "_TYPE"  # where dgl.to_homogeneous puts the types of nodes and edges
ATTRIBUTES = ("features", "labels", "weight", "relation", "edge_features")


class Default(str):
    """The name of an attribute that the caller did not choose."""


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
class Choice:
    """The arguments of `from_pyg` and `from_dgl`."""

    features: str | None
    labels: str | None
    weight: str | None
    relation: str | None
    edge_features: str | None
    split: Mapping[str, Any] | None
    ids: Any
    feature_names: Any  # with node types, a dict by type, as are the ids
    class_names: Names
    relation_names: Names
    edge_feature_names: Any  # a list, or a dict by relation


def is_usual(what: str, name: str) -> bool:
    """An attribute of any other name that the user asks for has to be there."""
    return name in USUAL_NAMES or (what, name) == ("edge_features", "edge_attr")


def find_attribute(
    name: str | None, stores: Iterable[Store], what: str, usual: Sequence[str] = ()
) -> str | None:
    """A default name that is absent gives way to another usual one."""
    present = sorted({key for store in stores for key in store})
    if name is None or name in present:
        return name
    if not is_usual(what, name):
        raise Error(f"{what} is {name!r}, but the graph has only {listing(present)} there")
    return next((key for key in usual if key in present), name)


def check_none_other(choice: Choice, what: str, stores: Sequence[Store]) -> None:
    """Asks where the features or the weights are absent, and another attribute could be them."""
    name = getattr(choice, what)
    if name is None or any(name in store for store in stores):
        return
    for key, values in (item for store in stores for item in store.items()):
        shape = tuple(getattr(values, "shape", ()))
        is_target = key in (choice.labels, "y", "label", "labels")
        is_feature = what == "weight" and key == choice.edge_features
        if is_feature and not (
            isinstance(choice.edge_features, Default) and shape[1:] in ((), (1,))
        ):
            continue
        if not shape or is_target or key.endswith((*SPLIT_SUFFIXES, "_y")):
            continue
        is_named = "weight" in key or key in ("edge_attr", "w", "wt")
        is_matrix = len(shape) == 2 and "float" in str(getattr(values, "dtype", ""))
        is_of_edges = is_named or key.startswith(("edge", "adj"))
        if what == "features" and is_matrix and not is_of_edges:
            raise Error(
                f"the nodes have no {name!r}, but {key!r}; give features={key!r} if those are "
                "the features, or features=None"
            )
        if what == "weight" and is_named and shape[1:] in ((), (1,)):
            raise Error(
                f"the edges' {key!r} could be weights; give weight={key!r} if it is, or weight=None"
                + (" if it is an edge feature" if is_feature else "")
            )
        if what == "weight" and is_named:
            notice(f"the edges' {key!r} is left out; edge_features={key!r} takes it as features")
    if what == "features":
        notice(f"the nodes have no {name!r}, and so no features")


def split_keys(store: Store) -> dict[str, str]:
    """The attribute that has each part of the split."""
    keys = [(part, name + suffix) for name, part in PARTS.items() for suffix in SPLIT_SUFFIXES]
    return {part: key for part, key in reversed(keys) if key in store}


def as_nodes(values: Any, count: int, what: str) -> Array:
    """Numbers that are fit to index with."""
    own = as_array(values, what)
    if own.dtype.kind not in "iu" or ((own < 0) | (own >= count)).any():
        raise Error(f"{what} must hold whole numbers from 0 to {count - 1}")
    return own


def stored_labels(store: Store, name: str | None, count: int | None) -> Any:
    """PyG's knowledge graphs have `train_y` beside `train_idx`, and no `y`."""
    parts = [part for part in PARTS if f"{part}_y" in store and f"{part}_idx" in store]
    if name != "y" or name in store or not parts or count is None:
        return store.get(name or "")
    y = np.full(count, np.nan)
    for part in parts:
        nodes = as_nodes(store[f"{part}_idx"], count, f"{part}_idx").ravel()
        if (labels := as_array(store[f"{part}_y"], f"{part}_y")).size != len(nodes):
            raise Error(f"{part}_y must have one label for each node of {part}_idx")
        y[nodes] = labels.ravel()
    return y


def rows_of(values: Any, rows: Array) -> Any:
    """None where to_homogeneous has put NaN for a type that lacks the attribute."""
    if values is None or not len(rows):
        return None
    is_run = rows[-1] - rows[0] == len(rows) - 1  # which needs no copy
    own = values[rows[0] : rows[-1] + 1] if is_run else values[rows]
    return None if own.dtype.kind == "f" and np.isnan(own[0]).all() and np.isnan(own).all() else own


def whole_masks(graph: Stored, choice: Choice, count: int) -> dict[str, Array]:
    store, members, masks = graph.nodes[UNTYPED], Members(), {}
    stored = {part: store[key] for part, key in split_keys(store).items()}
    members.add_split(stored if choice.split is None else choice.split)
    for key, values in members.arrays.items():
        if key.endswith("_idx"):
            values = np.isin(np.arange(count), as_nodes(values, count, members.shown[key]))
        masks[key.replace("_idx", "_mask")] = values
    return masks


def separated(graph: Stored, choice: Choice) -> tuple[Stored, Choice]:
    """The heterogeneous graph that to_homogeneous was given."""
    store, edges = graph.nodes[UNTYPED], graph.edges[UNTYPED_EDGES]
    count = len(graph.node_types)
    types = as_nodes(graph.node_types, len(graph.type_names) or count, "the node types")
    names = graph.type_names or [*map(str, range(types.max() + 1))]
    ends = as_nodes(graph.ends[UNTYPED_EDGES], count, "edge_index")
    relations = [*map(str, choice.relation_names or graph.relation_names)]
    numbers = edges.get(choice.relation or "", np.zeros(ends.shape[1], int))
    numbers = as_nodes(numbers, len(relations) or 2**16, "the relations").astype(np.int64)
    given = {"x": store.get(choice.features or ""), "ids": choice.ids}
    given["y"] = stored_labels(store, choice.labels, count)
    masks = whole_masks(graph, choice, count)
    arrays = {key: as_array(own, key) for key, own in (given | masks).items() if own is not None}
    for key in (key for key, own in arrays.items() if len(own) != count):
        raise Error(
            f"{key} has {len(arrays[key]):,} rows, but needs one for each of {count:,} nodes"
        )
    # A type without labels has -1 or NaN there, or else is in no split.
    is_target = np.ones(count, bool)
    if "y" in arrays and arrays["y"].dtype.kind in "iuf":
        is_value = (arrays["y"] >= 0) | (arrays["y"] > np.floor(arrays["y"]))
        is_target &= is_value.reshape(count, -1).any(axis=1)
    if masks:
        is_target &= np.any([own.reshape(count, -1).any(axis=1) for own in masks.values()], axis=0)

    apart, places, ids = Stored({}, {}, {}, {}), np.zeros(count, np.int64), {}
    for at, name in enumerate(names):
        rows = np.flatnonzero(types == at)
        places[rows], apart.counts[name] = np.arange(len(rows)), len(rows)
        keys = [key for key in arrays if key != "ids" and (key == "x" or is_target[rows].any())]
        pieces = {key: rows_of(arrays[key], rows) for key in keys}
        apart.nodes[name] = {key: own for key, own in pieces.items() if own is not None}
        ids[name] = rows_of(arrays.get("ids"), rows)
    per_edge = {"w": choice.weight or "", "e": choice.edge_features or ""}
    values = {key: as_array(edges[name], name) for key, name in per_edge.items() if name in edges}
    kinds = (numbers * len(names) + types[ends[0]]) * len(names) + types[ends[1]]
    order = np.argsort(kinds, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1):
        source, to = (names[at] for at in types[ends[:, own[0]]])
        triple = source, relations[numbers[own[0]]] if relations else str(numbers[own[0]]), to
        apart.ends[triple] = places[ends[:, own]]
        apart.edges[triple] = {key: rows_of(array, own) for key, array in values.items()}
    columns = {name: choice.feature_names for name, own in apart.nodes.items() if "x" in own}
    return apart, Choice(
        "x",
        "y",
        "w",
        None,
        "e",
        None,
        ids,
        columns,
        choice.class_names,
        None,
        choice.edge_feature_names,
    )


def by_type(values: Any, graph: Stored, what: str) -> Mapping[str, Any]:
    if UNTYPED in graph.nodes:
        return {UNTYPED: values}
    if not isinstance(values, Mapping | None) or not set(values or ()) <= set(graph.nodes):
        raise Error(f"{what} must be a dict by node type; the types are {listing(graph.nodes)}")
    return values or {}


def add_nodes(members: Members, graph: Stored, choice: Choice) -> None:
    ids = by_type(choice.ids, graph, "ids")
    columns = by_type(choice.feature_names, graph, "feature_names")
    for name, store in graph.nodes.items():
        prefix, owner, index = (f"{name}/", f"{name!r}'s ", f"[{name!r}]") if name else ("",) * 3
        labels = stored_labels(store, choice.labels, graph.counts[name])
        members.add(f"{prefix}num_nodes", graph.counts[name], f"{owner}num_nodes")
        members.add(f"{prefix}x", store.get(choice.features or ""), f"{owner}{choice.features}")
        members.add(f"{prefix}y", labels, f"{owner}{choice.labels}")
        members.add_ids(f"{prefix}node_id", ids.get(name), f"ids{index}")
        members.add_names(f"{prefix}feature_names", columns.get(name), f"feature_names{index}")
        for part, key in split_keys(store).items() if choice.split is None else ():
            members.add_part(prefix + part, store[key], owner + key)


def stored_members(graph: Stored, choice: Choice) -> Members:
    if graph.node_types is not None and choice.relation is not None:
        graph, choice = separated(graph, choice)
    members = Members()
    if UNTYPED in graph.nodes:
        types = graph.edges[UNTYPED_EDGES].get(choice.relation or "")
        members.add("edge_type", types, choice.relation)
        members.add_names("edge_type_names", choice.relation_names, "relation_names")
    elif choice.relation_names is not None:
        raise Error("a heterogeneous graph's relations have names; leave relation_names out")
    elif not graph.edges:
        raise Error("a typed graph needs a relation, even one without edges")
    for name in filter(None, graph.nodes):
        check_key(name, 1, "/")
    for key, store in graph.edges.items():
        prefix, owner = ("/".join(key) + "/", f"{key!r}'s ") if any(key) else ("", "")
        members.add_ends(f"{prefix}edge_index", graph.ends[key], f"{owner}edge_index")
        members.add(
            f"{prefix}edge_weight", store.get(choice.weight or ""), f"{owner}{choice.weight}"
        )
        if (values := store.get(choice.edge_features or "")) is not None:
            members.add(f"{prefix}edge_attr", values, f"{owner}{choice.edge_features}")
            names = choice.edge_feature_names
            names = names.get(key) if isinstance(names, Mapping) else names
            members.add_names(f"{prefix}edge_feature_names", names, "edge_feature_names")
    add_nodes(members, graph, choice)
    members.add_names("class_names", choice.class_names, "class_names")
    if choice.split is not None:
        members.add_split(choice.split)
    return members


def resolved(graph: Stored, given: Choice) -> Choice:
    nodes, edges = graph.nodes.values(), graph.edges.values()
    weight = find_attribute(given.weight, edges, "weight", WEIGHT_NAMES)
    edge_features = find_attribute(given.edge_features, edges, "edge_features", ["edge_attr"])
    is_weight = edge_features == weight and isinstance(given.edge_features, Default)
    return replace(
        given,
        features=find_attribute(given.features, nodes, "features", FEATURE_NAMES),
        labels=find_attribute(given.labels, nodes, "labels"),
        weight=weight,
        edge_features=None if is_weight else edge_features,
        relation=find_attribute(given.relation, edges, "relation", [DGL_TYPE]),
    )


def as_in_training(graph: Stored, given: Choice, trained: Mapping[str, Any]) -> Choice:
    """The attributes that the training data had named take the place of the defaults."""
    recalled: dict[str, Any] = {}
    for what in ATTRIBUTES:
        name = trained.get(what, getattr(given, what))
        if not isinstance(getattr(given, what), Default) or name == getattr(given, what):
            continue
        stores = graph.nodes if what in ("features", "labels") else graph.edges
        present = sorted({key for store in stores.values() for key in store})
        if name is None or name in present or is_usual(what, name):
            notice(f"the graph is read as in training, with {what}={name!r}")
        elif what in ("features", "relation", "edge_features"):
            raise Error(
                f"the model was trained with {what}={name!r}, but this graph has only "
                f"{listing(present)} there; name the attribute that holds the same with {what}="
            )
        else:  # a prediction needs no labels, and a model itself tells if it needs weights
            name = None
        recalled[what] = name
    return replace(given, **recalled)


def from_stored(graph: Stored, given: Choice, options: dict[str, Any]) -> Graph:
    first = resolved(graph, given)
    members = stored_members(graph, first)

    def prepare(own: dict[str, Any]) -> Request:
        chosen = given
        if "like" in own:  # a model itself tells what it lacks
            chosen = as_in_training(graph, given, read_notes(own["like"]).get("attributes", {}))
        else:
            check_none_other(first, "features", [*graph.nodes.values()])
            check_none_other(first, "weight", [*graph.edges.values()])
        is_same = all(getattr(chosen, what) is getattr(given, what) for what in ATTRIBUTES)
        read = members if is_same else stored_members(graph, resolved(graph, chosen))
        request = read.request(own)
        names = {what: getattr(chosen, what) for what in ATTRIBUTES}
        request.notes["attributes"] = {k: v for k, v in names.items() if not isinstance(v, Default)}
        return request

    return Graph(options, prepare)
