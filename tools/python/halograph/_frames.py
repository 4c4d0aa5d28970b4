"""Graphs from pandas frames, with their nodes numbered as import numbers those of tables."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from halograph._columns import (
    Table,
    key_column,
    number_column,
    split_columns,
    table_features,
    table_labels,
    table_masks,
)
from halograph._edges import Edges, as_weights
from halograph._files import Array
from halograph._graph import (
    UNTYPED,
    Graph,
    Nodes,
    Triple,
    check_typed,
    choose_label_type,
    typed_graph,
)
from halograph._messages import Error, listing, notice, require
from halograph._values import as_text, number_keys, sorted_order

USUAL_ENDS = (
    ("source", "target"),
    ("src", "dst"),
    ("from", "to"),
    ("head", "tail"),
    ("subject", "object"),
)
LIKE_IDS = re.compile(r"[ _](id|ID)$|[a-z](Id|ID)$|^(index|Unnamed: 0)$")
Columns = Hashable | Sequence[Hashable]


@dataclass
class End:
    """A column of sources or of targets. Edge i names the node keys[codes[i]]."""

    what: str
    codes: Array
    keys: Array


def as_list(columns: Any) -> list[Hashable]:
    if columns is None:
        return []
    return [columns] if isinstance(columns, str | int) else list(columns)


def chosen(option: Any, key: str | Triple) -> Any:
    return option.get(key) if isinstance(option, Mapping) else option


def find_ends(table: Table, key: Triple, given: Any, others: Sequence[Any]) -> list[End]:
    pairs = [(table.find(source), table.find(target)) for source, target in USUAL_ENDS]
    if key[0] != key[2]:
        source, target = (table.find(end.lower(), f"{end.lower()}_id") for end in key[::2])
        pairs.insert(0, (source, target))
    first_two = [name for name in table.frame.columns if name not in others][:2]
    names = next((pair for pair in pairs if None not in pair), first_two)
    names = names if given is None else given
    if isinstance(names, str) or len(names) != 2:
        raise Error(f"{table.what} needs two columns of nodes; name them with edge_columns")
    if given is None and names is first_two and len(set(table.names()) - set(others)) > 2:
        notice(f"{table.what}: took {listing(names)} as the ends; edge_columns chooses others")
    return [End(table.place(name), *key_column(table[name], table.place(name))) for name in names]


def comparable(keys: Sequence[Array]) -> list[Array]:
    """Beside text, a number counts as its digits."""
    has_text = any(own.dtype == object and len(own) for own in keys)
    return [as_text(own) if has_text and own.dtype != object else own for own in keys]


def listed_ids(table: Table, column: Hashable | None) -> tuple[Array, Array]:
    """The nodes' ids, and their rows. The ids 0..N-1 are put in order."""
    pandas = require("pandas", "from_frames")
    if column is None and table.frame.index.nlevels > 1:
        raise Error(f"{table.what} has an index of several levels; choose one with id_column")
    what = f"the index of {table.what}" if column is None else table.place(column)
    codes, keys = key_column(table.frame.index if column is None else table[column], what)
    ids = keys[codes]
    if repeated := ids[pandas.Index(ids).duplicated()].tolist():
        raise Error(f"{what} repeats {listing(repeated)}; give each node one row")
    if ids.dtype == object:
        is_range = set(ids) == set(map(str, range(len(ids))))
    else:
        is_range = len(ids) > 0 and ids.min() == 0 and ids.max() == len(ids) - 1
    rows = sorted_order(ids) if is_range else np.arange(len(ids))
    return ids[rows], rows


def met_ids(ends: Sequence[End]) -> Array:
    pandas = require("pandas", "from_frames")
    ids = np.asarray(pandas.unique(np.concatenate(comparable([end.keys for end in ends]))))
    return np.asarray(ids[sorted_order(ids)])


def find_nodes(end: End, ids: Array, listed: Table | None, drops: bool) -> Array:
    ids, keys = comparable([ids, end.keys])
    nodes = np.asarray(require("pandas", "from_frames").Index(ids).get_indexer(keys))[end.codes]
    if listed and not drops and (nodes < 0).any():
        row = int(nodes.argmin())
        raise Error(
            f"{end.what} has {keys.tolist()[end.codes[row]]!r} in row {row}, which is not among "
            f"the ids of {listed.what} ({listing(ids[:3].tolist())}, ...); check id_column, or "
            "give unknown_nodes='drop'"
        )
    return np.asarray(nodes)


def label_columns(table: Table, given: Any) -> list[Hashable]:
    return as_list(table.find("label", "class") if given is None else given)


def check_index_is_meant(table: Table, columns: Sequence[Hashable]) -> None:
    """Ids in a column that is taken for a feature could fit the rows' numbers by chance."""
    if table.frame.index.name is not None or table.frame.index.dtype.kind not in "iu":
        return
    for name in columns:
        if LIKE_IDS.search(str(name)) and table[name].is_unique:
            raise Error(
                f"{table.place(name)} looks like ids, beside an index without a name; give it as "
                "id_column, or name the index if that has the ids"
            )


def table_nodes(
    table: Table, id_column: Any, features: Any, dropped: Any, labels: Any, split: Any, target: bool
) -> Nodes:
    """Only the `target` type keeps its labels and split, but no type has them as features."""
    id_column = table.find("id", "node", "node_id") if id_column is None else id_column
    ids, rows = listed_ids(table, id_column)
    labels, split = label_columns(table, labels), as_list(split) or split_columns(table)
    reserved = [id_column, *labels, *split]
    if leaking := [name for name in as_list(features) if name in reserved]:
        raise Error(f"feature_columns has {listing(leaking)}, which is the id, label or split")
    columns = list(table.frame.columns) if features is None else as_list(features)
    columns = [name for name in columns if name not in reserved and name not in dropped]
    if id_column is None and features is None:
        check_index_is_meant(table, columns)
    nodes = Nodes(len(ids), ids, table_features(table, columns, rows))
    if target:
        nodes.masks = {code: mask[rows] for code, mask in table_masks(table, split).items()}
    if target and labels:
        nodes.labels = table_labels(table, labels)
        nodes.labels.y = nodes.labels.y[rows]
    return nodes


def as_tables(edges: Any, nodes: Any) -> tuple[dict[Triple, Table], dict[str, Table]]:
    if nodes is not None and isinstance(edges, Mapping) != isinstance(nodes, Mapping):
        raise Error("give edges and nodes both as frames, or for a typed graph both as dicts")
    if not isinstance(edges, Mapping):
        listed = {} if nodes is None else {UNTYPED: Table(nodes, "nodes")}
        return {(UNTYPED, "", UNTYPED): Table(edges, "edges")}, listed
    check_typed(nodes or {}, edges)
    return (
        {key: Table(frame, f"edges[{key!r}]") for key, frame in edges.items()},
        {name: Table(frame, f"nodes[{name!r}]") for name, frame in (nodes or {}).items()},
    )


def check_used(tables: Mapping[Any, Table], **options: Any) -> None:
    """An option that holds for all frames must name columns that some frame has."""
    present = list({name: 0 for table in tables.values() for name in table.names()})
    for option, value in options.items():
        if isinstance(value, Mapping) and option in (
            "id_column",
            "feature_columns",
            "edge_columns",
        ):
            if odd := [key for key in value if key not in tables]:
                raise Error(f"{option} has the keys {listing(odd)}, for which there is no frame")
        elif odd := [name for name in as_list(value) if name not in present]:
            raise Error(f"{option} names {listing(odd)}, but the columns are {listing(present)}")


def from_frames(
    edges: Any,
    nodes: Any = None,
    *,
    edge_columns: Sequence[Hashable] | Mapping[Triple, Sequence[Hashable]] | None = None,
    weight_column: Hashable | None = None,
    type_column: Hashable | None = None,
    id_column: Hashable | Mapping[str, Hashable] | None = None,
    feature_columns: Columns | Mapping[str, Columns] | None = None,
    drop_columns: Columns | None = None,
    label_column: Columns | None = None,
    split_column: Hashable | None = None,
    label_type: str | None = None,
    unknown_nodes: Literal["error", "drop"] = "error",
) -> Graph:
    """A graph from a frame of edges and one of nodes, with the column options of import.

    For a typed graph, `edges` is a dict by (source type, relation, target type) and `nodes` one
    by type; edge_columns, id_column and feature_columns may then be such dicts too.

    edge_columns: by default source and target, src and dst, or from and to; else the first two.
    id_column: by default id, node or node_id; else the index.
    feature_columns: by default all others. Numbers, lists of numbers, or categorical.
    label_column: by default label or class. Classes, lists of labels, or several columns of 0/1.
    split_column: by default split, of 'train', 'val' and 'test'; else masks of those names.
    label_type: the node type to classify, where several have labels.
    """
    if unknown_nodes not in ("error", "drop"):
        raise Error(f"unknown_nodes is {unknown_nodes!r}; give 'error' or 'drop'")
    relations, listed = as_tables(edges, nodes)
    if isinstance(edges, Mapping) and type_column is not None:
        raise Error("type_column is for one frame of edges; the keys of a dict name the relations")
    check_used(relations, edge_columns=edge_columns, weight_column=weight_column)
    check_used(listed, id_column=id_column, feature_columns=feature_columns)
    check_used(listed, drop_columns=drop_columns)
    check_used(listed, label_column=label_column, split_column=split_column)
    labelled = [
        name
        for name, table in listed.items()
        if set(label_columns(table, label_column)) & set(table.names())
    ]
    target = choose_label_type(labelled, listed, label_type)
    ends = {
        key: find_ends(table, key, chosen(edge_columns, key), [weight_column, type_column])
        for key, table in relations.items()
    }

    types = {}
    for name, table in listed.items():
        own = chosen(id_column, name), chosen(feature_columns, name), as_list(drop_columns)
        types[name] = table_nodes(table, *own, label_column, split_column, name == target)
    for name in {end for key in relations for end in key[::2]} - set(listed):
        met = [ends[key][side] for key in ends for side in (0, 1) if key[2 * side] == name]
        ids = met_ids(met)
        types[name] = Nodes(len(ids), ids)

    pieces, names = {}, None
    for key, table in relations.items():
        sources, targets = (
            find_nodes(end, np.asarray(types[name].ids), listed.get(name), unknown_nodes == "drop")
            for end, name in zip(ends[key], key[::2], strict=True)
        )
        piece = Edges(sources.astype(np.int32), targets.astype(np.int32))
        if weight_column is not None and weight_column in table.names():
            what = table.place(weight_column)
            piece.weights = as_weights(number_column(table[weight_column], what), what)
        kept = (sources >= 0) & (targets >= 0)
        if not kept.all():
            notice(f"{table.what}: left out {np.sum(~kept):,} edges with an unknown node")
        pieces[key] = piece = piece[kept]
        if type_column is not None:
            codes, keys = key_column(table[type_column], table.place(type_column))
            used, codes = np.unique(codes[kept], return_inverse=True)
            numbers, names = number_keys(keys[used])
            piece.types = numbers[codes]
    if isinstance(edges, Mapping):
        return typed_graph(types, pieces)
    return Graph(types, pieces[UNTYPED, "", UNTYPED], names)
