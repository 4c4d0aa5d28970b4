"""Graphs from pandas frames, with their nodes numbered as import numbers those of tables."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from halograph._checks.plausible import LIKE_IDS, TELLING_IDS
from halograph._edges import Edges, as_weights
from halograph._files import Array
from halograph._graph import (
    UNTYPED,
    UNTYPED_EDGES,
    Content,
    Graph,
    Nodes,
    Triple,
    check_typed,
    choose_label_type,
    typed_content,
)
from halograph._labels import check_lookalikes
from halograph._messages import Error, listing, notice, require
from halograph._reading import Reading, as_list, record
from halograph._relations import Links
from halograph._sources.columns import (
    Table,
    are_surely_masks,
    key_column,
    number_column,
    split_columns,
    table_features,
    table_labels,
    table_masks,
    trained_columns,
)
from halograph._values import as_text, number_keys, sorted_order, whole_number

SOURCE_NAMES = ("source", "src", "from", "source_id", "src_id", "from_id", "fromnodeid")
TARGET_NAMES = (
    *("target", "dst", "to", "dest", "destination"),
    *("target_id", "dst_id", "to_id", "tonodeid"),
)
WEIGHT_NAMES = ("weight", "weights", "edge_weight", "edge_weights", "edge weight", "edgeweight")
ID_NAMES = ("id", "node", "node_id", "node id", "nodeid")
LABEL_NAMES = ("label", "labels", "class")
NONE = "none"  # as weight_column, no weights; as id_column, the index
MATCHING = 0.9  # a column of ids has this share of the nodes that the edges name
Columns = Hashable | Sequence[Hashable]


@dataclass
class End:
    """A column of sources or of targets. Edge i names the node keys[codes[i]]."""

    what: str
    codes: Array
    keys: Array


@dataclass
class Choices:
    """The arguments that name columns. Each is for all frames, or a dict by type or relation."""

    given: dict[str, Any]  # by the name of import's option
    reading: Reading

    def get(self, option: str, table: Table, key: str | Triple) -> list[Hashable] | None:
        """The columns that were given, or else those of the training data if they are here."""
        value = self.given[option]
        value = value.get(key) if isinstance(value, Mapping) else value
        if value is not None:
            return as_list(value)
        texts = self.reading.recall(option, key)
        if option == "drop-columns":
            return [name for text in texts for name in table.resolve([text]) or []]
        return [NONE] if texts == [NONE] else table.resolve(texts)

    def form(self) -> dict[str, Any]:
        form: dict[str, Any] = {}
        for option, value in self.given.items():
            # To import a number is a column's place, and the ids none are the rows' places.
            names = [str(name) for name in as_list(value)]
            is_odd = any(map(str.isdigit, names)) or (option == "id-column" and NONE in names)
            record(form, option, value, not is_odd)
        return form


def default_ends(table: Table, others: Sequence[Any], reading: Reading) -> list[Hashable]:
    """The first two columns, unless something speaks against them."""
    rest = [name for name in table.frame.columns if name not in others]
    rest = rest[1:] if len(rest) > 2 and rest[0] in ("index", "Unnamed: 0") else rest
    if len(rest) < 2:
        return rest
    named = table.find(*SOURCE_NAMES), table.find(*TARGET_NAMES)
    counts_rows = table[rest[0]].dtype.kind in "iu" and (table[rest[0]].diff()[1:] == 1).all()
    sounds = [bool(LIKE_IDS.search(str(name))) for name in rest[:2]]
    numbers = [whole_number(name) if isinstance(name, str) else None for name in rest[:2]]
    if any(name not in (None, end) for name, end in zip(named, rest, strict=False)):
        reading.ask(f"{table.what} names only one end of an edge; give both as edge_columns")
    if len(rest) > 2 and counts_rows and sounds == [True, False]:
        reading.ask(
            f"{table.place(rest[0])} numbers the rows; give edge_columns={rest[1:3]!r} to pass "
            f"over it, or edge_columns={rest[:2]!r} if it has the sources"
        )
    if None not in numbers and numbers != [0, 1]:
        reading.ask(
            f"the columns {listing(rest[:2])} of {table.what} look like an edge; read the file "
            f"with header=None if they are one, or give edge_columns={rest[:2]!r}"
        )
    if len(rest) > 2:
        notice(f"{table.what}: took {listing(rest[:2])} as the ends")
    return rest[:2]


def find_ends(table: Table, key: Triple, choices: Choices) -> list[Hashable]:
    pairs = [[table.find(*SOURCE_NAMES), table.find(*TARGET_NAMES)]]
    pairs += [[table.find(a), table.find(b)] for a, b in (("head", "tail"), ("subject", "object"))]
    if key[0] != key[2]:
        pairs.insert(0, [table.find(end.lower(), f"{end.lower()}_id") for end in key[::2]])
    names = choices.get("edge-columns", table, key)
    names = next((pair for pair in pairs if None not in pair), None) if names is None else names
    if names is None:
        others = [
            choices.get(option, table, key) or [] for option in ("weight-column", "type-column")
        ]
        names = default_ends(
            table, [*others[0], *others[1], table.find(*WEIGHT_NAMES)], choices.reading
        )
    if len(names) != 2:
        raise Error(f"{table.what} needs two columns of nodes; name them with edge_columns")
    return names


def find_weights(table: Table, key: Triple, used: list[Hashable], choices: Choices) -> Array | None:
    trained, given = choices.reading.trained, choices.get("weight-column", table, key)
    name = given[0] if given else table.find(*WEIGHT_NAMES)
    if trained and not trained.weighted:
        return None
    if name in table.names() and (given or name not in used):
        return as_weights(number_column(table[name], table.place(name)), table.place(name))
    for name in [] if given else table.frame.columns:
        if name in used or table[name].dtype.kind not in "iuf":
            continue
        text, is_third = str(name).lower(), len(table.frame.columns) == len(used) + 1
        is_unnamed = text.isdigit() and is_third and (table[name] != 1).any()
        if is_unnamed or "weight" in text or text in ("w", "wt", "strength", "similarity"):
            choices.reading.ask(
                f"{table.place(name)} could be edge weights; give weight_column={name!r} if it "
                "is, or weight_column='none'"
            )
    return None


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
    return np.asarray(pandas.unique(np.concatenate(comparable([end.keys for end in ends]))))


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


def share_named(met: Array, values: Any) -> float:
    """The share of the edges' nodes that a column has."""
    try:
        met, keys = comparable([met, key_column(values, "")[1]])
    except Error:
        return 0
    return float(require("pandas", "from_frames").Index(met).isin(keys).mean()) if len(met) else 1


def check_no_other_ids(
    table: Table, id_column: Hashable, others: list[Hashable], features: list[Hashable], met: Array
) -> None:
    """Ids in another column could fit by chance, and give each node another's row."""
    index = table.frame.index
    taken = index if id_column is None else table[id_column]
    is_unnamed = id_column is None and index.name is None and index.dtype.kind in "iu"
    fits = share_named(met, taken) >= MATCHING
    for name in others if is_unnamed or not fits else []:
        column = table[name]
        if column.dtype.kind == "f" and (column % 1 != 0).any():
            continue
        if not share_named(met[:0], column) or not column.is_unique:
            continue
        counts = (
            column.dtype.kind in "iuf" and len(column) >= TELLING_IDS and column.min() in (0, 1)
        )
        looks_so = LIKE_IDS.search(str(name)) or (
            counts and column.max() - column.min() < len(column)
        )
        is_other = column.tolist() != taken.tolist() and share_named(met, column) >= MATCHING
        if (is_other and not fits) or (is_unnamed and looks_so and (is_other or name in features)):
            raise Error(
                f"{table.place(name)} looks like ids; give id_column={name!r} if the edges name "
                f"those, or id_column={NONE if id_column is None else id_column!r} for "
                f"{'the index' if id_column is None else 'that column'}"
            )


def kept_columns(table: Table, key: str, choices: Choices) -> dict[Hashable, list[str]]:
    """Those that are features whatever their names, with the categories that a model has."""
    trained = choices.reading.trained
    return trained_columns(table, trained.columns(key)) if trained else {}


def label_columns(table: Table, key: str, choices: Choices) -> list[Hashable]:
    kept = [*choices.reading.keep_columns, *kept_columns(table, key, choices)]
    usual = [name for name in map(table.find, LABEL_NAMES) if name not in (None, *kept)]
    given = choices.get("label-column", table, key)
    return usual[:1] if given is None else given


def find_id_column(table: Table, key: str, kept: list[Hashable], choices: Choices) -> Hashable:
    """None stands for the index."""
    if given := choices.get("id-column", table, key):
        return None if given[0] == NONE and NONE not in table.names() else given[0]
    found = [name for name in map(table.find, ID_NAMES) if name not in (None, *kept)]
    if len(found) > 1:
        choices.reading.ask(f"{table.what} could have its ids in {listing(found)}; give id_column")
    return found[0] if found else None


def table_nodes(table: Table, key: str, target: bool, met: Array, choices: Choices) -> Nodes:
    """Only the `target` type keeps its labels and split, but no type has them as features."""
    reading, known = choices.reading, kept_columns(table, key, choices)
    given = choices.get("feature-columns", table, key)
    kept = [*reading.keep_columns, *known]
    id_column = find_id_column(table, key, kept, choices)
    ids, rows = listed_ids(table, id_column)
    labels = label_columns(table, key, choices)
    splits, masks = split_columns(table, kept)
    split = choices.get("split-column", table, key) or splits
    if not split and masks and not are_surely_masks(table, masks):
        reading.ask(
            f"{table.place(masks[0])} could be a mask of the split; give split_column={masks!r} if "
            f"it is, or else give save keep_columns={masks!r}"
        )
    split = split or masks
    reserved = [id_column, *labels, *split]
    if leaking := [name for name in given or [] if name in reserved]:
        raise Error(f"feature_columns has {listing(leaking)}, which is the id, label or split")
    dropped = choices.get("drop-columns", table, key) or []
    columns = list(table.frame.columns) if given is None else given
    columns = [name for name in columns if name not in reserved and name not in dropped]
    named = [*splits, *masks, table.find("label"), table.find("labels")]
    trained = reading.trained.columns(key) if reading.trained else None
    if trained and (trained.names or not trained.width):
        columns = [name for name in known if name not in reserved]
    elif targets := [name for name in columns if name in named and name not in kept]:
        notice(f"{table.what}: {listing(targets)} holds labels or a split, and is no feature")
        columns = [name for name in columns if name not in targets]
    if not trained and not choices.get("id-column", table, key):
        others = [name for name in table.names() if name not in (*reserved, *named, *kept)]
        check_no_other_ids(table, id_column, others, columns, met)
    nodes = Nodes(len(ids), ids, table_features(table, columns, rows, known))
    if trained:  # new nodes may have neither
        split, labels = (own if set(own) <= set(table.names()) else [] for own in (split, labels))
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
        return {UNTYPED_EDGES: Table(edges, "edges")}, listed
    check_typed(nodes or {}, edges)
    return (
        {key: Table(frame, f"edges[{key!r}]") for key, frame in edges.items()},
        {name: Table(frame, f"nodes[{name!r}]") for name, frame in (nodes or {}).items()},
    )


def check_used(tables: Mapping[Any, Table], options: Mapping[str, Any], *names: str) -> None:
    """An option that holds for all frames must name columns that some frame has."""
    present = list({name: 0 for table in tables.values() for name in table.names()})
    for option in names:
        value, argument = options[option], option.replace("-", "_")
        known = [*present, NONE] if option in ("id-column", "weight-column") else present
        if isinstance(value, Mapping):
            if odd := [key for key in value if key not in tables]:
                raise Error(f"{argument} has the keys {listing(odd)}, for which there is no frame")
        elif odd := [name for name in as_list(value) if name not in known]:
            raise Error(f"{argument} names {listing(odd)}, but the columns are {listing(present)}")


def read_frames(
    relations: dict[Triple, Table],
    listed: dict[str, Table],
    choices: Choices,
    label_type: str | None,
    drops: bool,
) -> Content:
    reading = choices.reading
    if not reading.trained:
        check_used(relations, choices.given, "weight-column")
        check_used(listed, choices.given, "drop-columns", "label-column", "split-column")
    labelled = [
        name
        for name, table in listed.items()
        if set(label_columns(table, name, choices)) & set(table.names())
    ]
    recalled = [name for name in reading.recall("label-type") if name in labelled]
    target = choose_label_type(labelled, listed, label_type or next(iter(recalled), None))
    end_names = {key: find_ends(table, key, choices) for key, table in relations.items()}
    ends = {
        key: [End(t.place(name), *key_column(t[name], t.place(name))) for name in end_names[key]]
        for key, t in relations.items()
    }

    types = {}
    for name in dict.fromkeys([*listed, *(end for key in relations for end in key[::2])]):
        own = [ends[key][side] for key in ends for side in (0, 1) if key[2 * side] == name]
        met = met_ids(own) if own else np.zeros(0, np.int64)
        if name in listed:
            types[name] = table_nodes(listed[name], name, name == target, met, choices)
        else:
            types[name] = Nodes(len(met), met[sorted_order(met)])

    pieces = {}
    names: list[str] = []
    for key, table in relations.items():
        sources, targets = (
            find_nodes(end, np.asarray(types[name].ids), listed.get(name), drops)
            for end, name in zip(ends[key], key[::2], strict=True)
        )
        type_column = [] if key[0] else choices.get("type-column", table, key) or []
        weights = find_weights(table, key, [*end_names[key], *type_column], choices)
        kept = (sources >= 0) & (targets >= 0)
        if not kept.all():
            notice(f"{table.what}: left out {np.sum(~kept):,} edges with an unknown node")
        pieces[key] = Edges(sources.astype(np.int32), targets.astype(np.int32), weights)[kept]
        for column in type_column:
            codes, keys = key_column(table[column], table.place(column))
            used, codes = np.unique(codes[kept], return_inverse=True)
            numbers, names = number_keys(keys[used])
            pieces[key].types = numbers[codes]
            if not reading.trained and "similar-names" not in reading.allow:
                check_lookalikes(names, np.zeros(len(names)), table.place(column))
    form = choices.form()
    record(form, "unknown-nodes", "drop" if drops else None)
    record(form, "label-type", label_type, is_plain=False)
    if UNTYPED not in types:
        return replace(typed_content(types, pieces), form=form, may_have_totals=True)
    links = Links(pieces[UNTYPED_EDGES], max(1, len(names)) if type_column else 0, names)
    return Content(types, links, form, may_have_totals=True)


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
    weight_column: by default weight or edge_weight. 'none' leaves the weights out.
    id_column: by default id, node or node_id; else the index, which 'none' also chooses.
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
    given = {
        "edge-columns": edge_columns,
        "weight-column": weight_column,
        "type-column": type_column,
        "id-column": id_column,
        "feature-columns": feature_columns,
        "drop-columns": drop_columns,
        "label-column": label_column,
        "split-column": split_column,
    }
    check_used(relations, given, "edge-columns")
    check_used(listed, given, "id-column", "feature-columns")

    def read(reading: Reading) -> Content:
        drops = "drop" in (unknown_nodes, *reading.recall("unknown-nodes"))
        return read_frames(relations, listed, Choices(given, reading), label_type, drops)

    return Graph(read, sum(len(table.frame) for table in relations.values()))
