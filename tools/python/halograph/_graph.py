"""What every source becomes, and how that is written as a dataset."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from halograph._edges import Edges, concatenate
from halograph._features import Features
from halograph._files import (
    Array,
    PathLike,
    check_target,
    create_file,
    declare,
    open_file,
    write,
    write_strings,
)
from halograph._inputs import Columns, Trained, read_trained
from halograph._labels import UNKNOWN, Labels
from halograph._messages import Error, listing, notice
from halograph._runs import model_path
from halograph._split import Masks, settle_split
from halograph._values import as_names

MAX_NODES = 2**31 - 1
MAX_TYPES = 2**16 - 1
UNTYPED = ""  # stands for the type of nodes that have none

Triple = tuple[str, str, str]


@dataclass
class Nodes:
    """Those of one type."""

    count: int
    ids: Array | None = None  # distinct: int64, or strings
    features: Features | None = None
    labels: Labels | None = None
    masks: Masks = field(default_factory=dict)


def check_typed(types: Iterable[Any], relations: Iterable[Any]) -> None:
    names = list(types)
    for key in relations:
        if not (isinstance(key, tuple) and len(key) == 3 and isinstance(key[1], str)):
            raise Error(f"{key!r} names no relation; use (source type, relation, target type)")
        names += [key[0], key[2]]
    for name in names:
        if not isinstance(name, str) or name in ("", ".", "..") or "/" in name:
            raise Error(f"{name!r} cannot name a node type; use a word without a slash")


def choose_label_type(candidates: Sequence[str], types: Iterable[str], chosen: str | None) -> str:
    """The type whose labels and split count. `candidates` are those that have labels."""
    if chosen is not None and chosen not in types:
        raise Error(f"label_type is {chosen!r}, but the types are {listing(filter(None, types))}")
    if chosen is not None and candidates and chosen not in candidates:
        raise Error(f"label_type is {chosen!r}, but the labels are those of {listing(candidates)}")
    if chosen is None and len(candidates) > 1:
        raise Error(f"the types {listing(candidates)} have labels; choose one with label_type")
    return chosen or (candidates[0] if candidates else UNTYPED)


class Graph:
    """A graph that is ready to be saved. Get one from a `from_` function.

    It refers to the features that it was given, which `save` reads.
    """

    __module__ = "halograph"

    def __init__(
        self,
        nodes: dict[str, Nodes],
        edges: Edges,
        relation_names: list[str] | None = None,
        crosses: Sequence[bool] = (),
    ) -> None:
        self._nodes = nodes
        self._edges = edges
        self._relation_names = relation_names
        self._crosses = crosses  # by relation: it joins two node types
        self._count = sum(own.count for own in nodes.values())
        if not 1 <= self._count <= MAX_NODES:
            raise Error(f"the graph has {self._count:,} nodes, but needs 1 to 2^31 - 1")
        if max(len(nodes), len(relation_names or ())) > MAX_TYPES:
            raise Error("a graph has at most 65,535 node types, and as many relations")

    def __repr__(self) -> str:
        return f"<halograph.Graph of {self._count:,} nodes and {len(self._edges):,} edges>"

    def save(
        self,
        path: PathLike,
        *,
        undirected: bool = False,
        reverse_relations: bool = True,
        missing: Literal["error", "zero", "mean"] = "error",
        split_index: int | None = None,
        split_fractions: Sequence[float] | None = None,
        split_seed: int | None = None,
        like: PathLike | None = None,
        overwrite: bool = False,
    ) -> None:
        """Writes the dataset that `halograph import` would, with the options of the same names.

        undirected: add each missing reverse edge, and record that in the dataset.
        reverse_relations: give each named relation that is not mirrored a relation rev_NAME.
        missing: what a feature that is NaN or NA becomes.
        split_index: the column to take of masks that have several.
        split_fractions, split_seed: draw train, val and test from the labelled nodes. Labels
            without a split get (0.6, 0.2, 0.2).
        like: a run that is to predict this graph. Edges are mirrored and reversed, and missing
            features filled, as in its training data.
        overwrite: replace an earlier dataset. A failure leaves it as it was.
        """
        if missing not in ("error", "zero", "mean"):
            raise Error(f"missing is {missing!r}; give 'error', 'zero' or 'mean'")
        check_target(Path(path), "dataset", overwrite)
        trained = None
        if like is not None:
            with open_file(model_path(like), "model") as file:
                trained = read_trained(file)
            undirected = undirected or trained.mirrored
            reverse_relations &= trained.reversed or not trained.relation_names
        with create_file(Path(path), "dataset", overwrite) as file:
            write_targets(file, self._nodes, split_index, split_fractions, split_seed)
            write_ids(file, self._nodes)
            self._write_edges(file, bool(undirected), bool(reverse_relations))
            write_features(file, self._nodes, missing, trained)

    def _write_edges(self, file: Any, mirror: bool, reverse: bool) -> None:
        edges = self._edges.merged()
        if merged := len(self._edges) - len(edges):
            file.attrs["merged_edges"] = merged
            notice(f"merged {merged:,} repeated edges")
        file.attrs["mirrored"] = int(mirror)
        if edges.types is not None:
            reverse_of = self._write_relations(file, mirror, reverse)
            edges = edges.with_reverses(reverse_of) if reverse_of.max() >= 0 else edges
        elif mirror:
            edges = edges.with_reverses(np.zeros(1))
        ends = declare(file, "edge_index", (2, len(edges)), np.int32)
        ends[0], ends[1] = edges.sources, edges.targets
        if edges.weights is not None:
            write(file, "edge_weight", edges.weights, np.float32)
        if edges.types is not None:
            write(file, "edge_type", edges.types, np.uint16)

    def _write_relations(self, file: Any, mirror: bool, reverse: bool) -> Array:
        """Returns the type of each relation's reverse edges, or -1."""
        names, types = self._relation_names or [], self._edges.types
        given = len(names) or (1 if types is None else int(types.max(initial=0)) + 1)
        reverse = reverse and bool(names)
        within = ~np.array(self._crosses or [False] * given)
        reverse_of = np.where(within & mirror, np.arange(given), -1)
        lacking = np.flatnonzero((reverse_of < 0) & reverse)
        reverse_of[lacking] = given + np.arange(len(lacking))
        added = [f"rev_{names[relation]}" for relation in lacking]
        if there := sorted(set(names) & set(added)):
            raise Error(f"the graph has {listing(there)} already; give reverse_relations=False")
        if given + len(added) > MAX_TYPES:
            raise Error("with their reverses there are over 65,535 relations; leave those out")
        if added:
            notice(f"added {listing(added)}; reverse_relations=False leaves them out")
        file.attrs.update(edge_types=given + len(added), reversed=int(reverse))
        write_strings(file, "edge_type_names", names + added or None)
        return reverse_of


def typed_graph(nodes: dict[str, Nodes], relations: dict[Triple, Edges]) -> Graph:
    """Numbers and names types and relations as import does. Ends count within their type."""
    if not relations:
        raise Error("a typed graph needs a relation, even one without edges")
    order = [*(end for source, _, target in relations for end in (source, target)), *nodes]
    nodes = {name: nodes[name] for name in order}
    starts = {name: rows.start for name, (_, rows) in zip(nodes, placed(nodes), strict=True)}
    uses = Counter(name for _, name, _ in relations)
    names = [key[1] if uses[key[1]] == 1 else ":".join(key) for key in relations]
    pieces = [
        Edges(e.sources + starts[s], e.targets + starts[t], e.weights, np.full(len(e), number))
        for number, ((s, _, t), e) in enumerate(relations.items())
    ]
    crosses = [source != target for source, _, target in relations]
    return Graph(nodes, concatenate(pieces), as_names(names, None, "the relations"), crosses)


def placed(nodes: dict[str, Nodes]) -> list[tuple[Nodes, slice]]:
    """Each type with its rows in the dataset."""
    ends = np.cumsum([own.count for own in nodes.values()]).tolist()
    pairs = zip(nodes.values(), ends, strict=True)
    return [(own, slice(end - own.count, end)) for own, end in pairs]


def write_targets(
    file: Any,
    nodes: dict[str, Nodes],
    index: int | None,
    fractions: Sequence[float] | None,
    seed: int | None,
) -> None:
    types = placed(nodes)
    own, rows = next((pair for pair in types if pair[0].labels or pair[0].masks), types[0])
    known = own.labels.known() if own.labels else np.zeros(own.count, bool)
    split = np.zeros(types[-1][1].stop, np.uint8)
    split[rows] = settle_split(own.masks, known, index, fractions, seed)
    write(file, "split", split, np.uint8)
    if not own.labels or not known.any():
        notice("no node has a label, so the dataset serves for predictions only")
        file.attrs.update(labels=np.bytes_("none"), classes=0)
        return
    y = np.full((len(split), *own.labels.y.shape[1:]), UNKNOWN, own.labels.y.dtype)
    y[rows] = own.labels.y
    if y.ndim == 1 and y[rows][known].min() == y.max():
        notice("all labelled nodes have the same class; note that -1 means unknown")
    write(file, "y", y, y.dtype)
    write_strings(file, "class_names", own.labels.names)
    kind = "single" if y.ndim == 1 else "multi"
    file.attrs.update(labels=np.bytes_(kind), classes=own.labels.classes)


def write_ids(file: Any, nodes: dict[str, Nodes]) -> None:
    ids = [np.arange(own.count) if own.ids is None else own.ids for own in nodes.values()]
    if any(own.dtype == object for own in ids):
        write_strings(file, "node_id", [str(key) for own in ids for key in own])
    elif UNTYPED not in nodes or not np.array_equal(ids[0], np.arange(len(ids[0]))):
        write(file, "node_id", np.concatenate(ids), np.int64)
    if UNTYPED in nodes:
        return
    counts = np.array([own.count for own in nodes.values()])
    widths = np.array([own.features.width if own.features else 0 for own in nodes.values()])
    file.attrs["node_types"] = len(nodes)
    write(file, "node_type", np.repeat(np.arange(len(nodes)), counts), np.uint16)
    write(file, "type_nodes", counts, np.int64)
    write(file, "type_features", widths, np.int32)
    write_strings(file, "node_type_names", list(nodes))


def choose_fills(features: Features, missing: str, trained: Columns | None) -> Array | None:
    """What stands for a missing value in each column, or None where that is an error."""
    if missing == "error" and (trained is None or trained.fills is None):
        return None
    fills = features.means() if missing == "mean" else np.zeros(features.width, np.float32)
    if trained is None or trained.fills is None or missing == "zero":
        return fills
    if features.names and trained.names:
        known = dict(zip(trained.names, trained.fills, strict=True))
        pairs = zip(features.names, fills, strict=True)
        return np.array([known.get(name, own) for name, own in pairs], np.float32)
    return trained.fills if trained.width == features.width else fills


def write_features(
    file: Any, nodes: dict[str, Nodes], missing: str, trained: Trained | None
) -> None:
    """Types share one array, and so their first weights, only if all have the same columns."""
    types = placed(nodes)
    columns = [own.features and (own.features.width, own.features.names) for own, _ in types]
    shared = columns[0] if all(other == columns[0] for other in columns) else None
    file.attrs["features"] = shared[0] if shared else 0
    if shared:
        x = declare(file, "x", (types[-1][1].stop, shared[0]), np.float32)
        write_strings(file, "feature_names", shared[1])
    all_fills = []
    for name, (own, rows) in zip(nodes, types, strict=True):
        if not own.features:
            continue
        before = trained.types.get(name, trained.shared) if trained else None
        fills = choose_fills(own.features, missing, before)
        all_fills.append((fills, own.features.width))
        if not shared:
            x = declare(file, f"x_by_type/{name}", (own.count, own.features.width), np.float32)
            write_strings(file, f"feature_names_by_type/{name}", own.features.names)
        for first, block in own.features.blocks(fills):
            first += rows.start if shared else 0
            x[first : first + len(block)] = block
    if any(fills is not None for fills, _ in all_fills):
        joined = [np.zeros(width) if fills is None else fills for fills, width in all_fills]
        write(file, "feature_fills", np.concatenate(joined), np.float32)
