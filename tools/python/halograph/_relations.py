"""Mirrors edges, and adds or leaves out relations, as data/import/steps/direction.c."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from enum import Enum, auto

import numpy as np

from halograph._checks.leaks import Leak
from halograph._edges import Edges, concatenate
from halograph._files import Array
from halograph._messages import Error, listing, notice
from halograph._split import random_at
from halograph._trained import Trained

MAX_TYPES = 2**16 - 1
REVERSE = "rev_"


class Change(Enum):
    KEEP = auto()
    DROP = auto()
    MIRROR = auto()  # add each missing reverse edge
    REVERSE = auto()  # add the relation rev_NAME
    FOLD = auto()  # rev_NAME joins the mirrored NAME


@dataclass
class Links:
    """Edges with their relations."""

    edges: Edges
    count: int = 0  # of relations
    names: list[str] = field(default_factory=list)  # or none at all
    # The node types that each relation joins, where nodes have types. Unknown ones are None.
    ends: dict[str, tuple[str, str] | None] = field(default_factory=dict)
    mirrored_edges: int = 0  # how many mirroring has added

    def crosses(self, name: str) -> bool:
        ends = self.ends.get(name, ("", ""))
        return ends is None or ends[0] != ends[1]

    def bases(self) -> dict[int, int]:
        """The number of NAME by that of rev_NAME."""
        numbers = {REVERSE + name: at for at, name in enumerate(self.names)}
        return {at: numbers[name] for at, name in enumerate(self.names) if name in numbers}


def have_reverses(links: Links) -> Array:
    """Whether some relation has just the reverse edges of each, going by sums of hashes."""
    edges, sums = links.edges, np.zeros((2, links.count), np.uint64)
    assert edges.types is not None
    for own, a, b in (
        (sums[0], edges.sources, edges.targets),
        (sums[1], edges.targets, edges.sources),
    ):
        np.add.at(own, edges.types, random_at(0, a.astype(np.int64) << 32 | b))
    return np.isin(sums[1], sums[0]) & (np.bincount(edges.types, minlength=links.count) > 0)


def plan(links: Links, mirror: bool, reverse: bool) -> list[Change]:
    is_there = have_reverses(links) if reverse else np.ones(links.count, bool)
    changes = [Change.KEEP if there else Change.REVERSE for there in is_there]
    for at in range(links.count):
        if mirror and not (links.names and links.crosses(links.names[at])):
            changes[at] = Change.MIRROR
    bases = links.bases()
    for at, base in bases.items():
        if changes[at] == changes[base] == Change.MIRROR and base not in bases:
            changes[at] = Change.FOLD
        for own in at, base:
            changes[own] = Change.KEEP if changes[own] == Change.REVERSE else changes[own]
    return changes


def as_trained(links: Links, changes: list[Change], known: set[str], reverse: bool) -> list[Change]:
    """The model's names decide, and not which reverses these edges happen to have."""
    changes, bases, present = [*changes], links.bases(), set(links.names)
    for at, name in enumerate(links.names):
        if name not in known:
            if at in bases and links.names[bases[at]] in known and changes[at] != Change.FOLD:
                changes[at] = Change.DROP
        elif changes[at] in (Change.MIRROR, Change.FOLD):
            changes[at] = Change.MIRROR
        else:
            adds = reverse and REVERSE + name in known and REVERSE + name not in present
            changes[at] = Change.REVERSE if adds else Change.KEEP
    return changes


def changed(links: Links, changes: list[Change]) -> Links:
    """The edges must be merged."""
    edges = links.edges
    if edges.types is None or all(change == Change.KEEP for change in changes):
        return links
    drops, mirrors, reverses, folds = (
        np.array([change == kind for change in changes])
        for kind in (Change.DROP, Change.MIRROR, Change.REVERSE, Change.FOLD)
    )
    stays = ~drops & ~folds
    forward, count = stays.cumsum() - 1, int(stays.sum() + reverses.sum())
    if count > MAX_TYPES:
        raise Error("with their reverses there are over 65,535 relations; leave those out")
    for at, base in links.bases().items():
        forward[at] = forward[base] if folds[at] else forward[at]
    backward = np.where(reverses, stays.sum() + reverses.cumsum() - 1, forward)
    there = Edges(edges.sources, edges.targets, edges.weights, forward[edges.types])
    back = Edges(edges.targets, edges.sources, edges.weights, backward[edges.types])
    # Of equal edges, that of the earlier piece stays.
    kinds = (there, stays), (back, reverses), (back, mirrors), (there, folds), (back, folds)
    pieces = [own[chosen[edges.types]] for own, chosen in kinds]
    both = concatenate(pieces)
    order, starts = both.runs()
    piece_of = np.searchsorted(np.cumsum([len(piece) for piece in pieces]), order[starts], "right")
    added = links.mirrored_edges + int(np.isin(piece_of, (2, 4)).sum())
    names = [name for at, name in enumerate(links.names) if stays[at]]
    names += [REVERSE + name for at, name in enumerate(links.names) if reverses[at]]
    return Links(both[order[starts]], count, names, links.ends, added)


def is_listed(name: str, names: Collection[str]) -> bool:
    """rev_NAME goes with NAME."""
    return name in names or (name.startswith(REVERSE) and is_listed(name[len(REVERSE) :], names))


def choose_leaks(links: Links, leaks: dict[int, Leak], decided: list[str]) -> list[str]:
    """The relations that clearly state the labels. Those that may are asked about."""
    found = {links.names[at]: leak for at, leak in leaks.items()}
    found = {name: leak for name, leak in found.items() if not is_listed(name, decided)}
    if likely := [name for name, leak in found.items() if leak == Leak.LIKELY]:
        raise Error(
            f"the relation {likely[0]!r} alone gives the label of most train and val nodes that "
            f"have it; give save keep_relations={likely!r} if it is known before the label is, or "
            f"drop_relations={likely!r} if it only restates the label"
        )
    clear = [name for name, leak in found.items() if leak == Leak.CLEAR]
    if clear:
        notice(f"left out {listing(clear)}, which joins nodes to their labels")
    return clear


def without(links: Links, dropped: list[str]) -> Links:
    changes = [Change.DROP if is_listed(name, dropped) else Change.KEEP for name in links.names]
    if changes and Change.KEEP not in changes:
        raise Error(
            f"the graph has no relation but {listing(links.names)}, which are left out; add "
            "others, or name one in keep_relations"
        )
    return changed(links, changes)


def renamed(links: Links, trained: Trained) -> Links:
    """A relation is SRC:REL:DST only while another shares its REL, which new data may lack."""
    new, ends = set(trained.relation_names or []) - set(links.names), {}
    for name, own in links.ends.items():
        long = f"{own[0]}:{name}:{own[1]}" if own else name
        ends[long if long in new else name] = own
    return replace(links, names=list(ends), ends=ends) if ends else links


def wants_mirror(links: Links, trained: Trained) -> bool:
    """Where the edges have lost their types, mirroring does what reverse relations did."""
    return trained.mirrored or (trained.reversed and links.edges.types is None)


def adds_reverses(links: Links, reverse: bool, trained: Trained | None) -> bool:
    """Whether a relation that no model knows gets its reverse."""
    did = trained is None or (trained.reversed if trained.relations else trained.mirrored)
    return reverse and did and bool(links.names)


def directed(links: Links, mirror: bool, reverse: bool, trained: Trained | None) -> Links:
    """With the reverse edges and relations that are wanted. The edges must be merged."""
    if links.edges.types is None:
        edges = links.edges.mirrored() if mirror else links.edges
        return Links(edges, mirrored_edges=len(edges) - len(links.edges))
    changes = plan(links, mirror, adds_reverses(links, reverse, trained))
    if trained is None:
        return changed(links, changes)
    known = set(trained.relation_names or [])
    links = changed(links, as_trained(links, changes, known, reverse))
    # A relation that was mirrored just now may have a rev_NAME in the model all the same.
    return changed(links, as_trained(links, [Change.KEEP] * links.count, known, reverse))


def check_absent(links: Links, trained: Trained, dropped: list[str], what: str) -> None:
    """Where nodes have types, relations are given by name, so an absent one may be forgotten."""
    known, present = trained.relation_names or [], set(links.names)
    absent = [name for name in known if name not in present and not is_listed(name, dropped)]
    if not absent or not links.names:
        return
    reverses = {REVERSE + name for name in known}
    if links.ends and (own := [name for name in absent if name not in reverses]):
        raise Error(
            f"{what} lacks the relations {listing(own)} of the training data; add their edges, or "
            f"give drop_relations={own!r} to go without"
        )
    notice(f"{what} lacks the relations {listing(absent)} of the training data")
