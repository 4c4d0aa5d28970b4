"""Finds relations that state the labels, as data/import/steps/label_leaks.c.

An edge between a labelled node and one outside the split, its end, is a tie. The ties of each
relation and direction are judged by the ends' names, and by how well the ends predict.
"""

import re
from collections.abc import Callable
from enum import IntEnum

import numpy as np

from halograph._edges import Edges
from halograph._files import Array
from halograph._labels import Labels
from halograph._split import CODES, random_at

MOST_EXAMINED, FEWEST_NODES, MOST_ENDS_PER_CLASS = 20000, 4, 10
CONVINCING_BITS = 20  # rarer than one in a million by chance
CLEAR_GAIN, LIKELY_GAIN = 0.98, 0.9  # of what guessing gets wrong, the share that a tie gets right
PURE = 0.95  # the share of an end's nodes that have one class, for it to tell that class
TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


class Leak(IntEnum):
    NONE = 0
    LIKELY = 1
    CLEAR = 2


def plain_name(term: str, is_whole: bool) -> str:
    """One spelling for <IRI>, "Text"@en, true and 1.0."""
    quoted = re.match(r'<(.*)>|"(.*)"', term)
    name = (quoted[1] or quoted[2] or "" if quoted else term).lower()
    name = name if is_whole else re.sub(r".*[/#:](?=.)", "", name)
    return TRUTHS.get(name, name.removesuffix(".0"))


def judge_names(y: Array, shares: Array, examined: int, nodes: Array, named: Array) -> Leak:
    """Tie i joins nodes[i] to an end that is named like the class named[i], or like none."""
    tied, nodes, named = len(np.unique(nodes)), nodes[named >= 0], named[named >= 0]
    places = np.unique(nodes, return_inverse=True)[1]
    if y.ndim == 1:
        right = np.bincount(places, y[nodes] == named) > 0
        chance = np.minimum(1, np.bincount(places, shares[named]))
    else:
        right = np.bincount(places, y[nodes, named] != 1) == 0
        chance = np.exp(np.bincount(places, np.log(np.maximum(shares[named], 1e-300))))
    told, stated, bits = right.sum(), len(right), -np.log2(chance[right] + 1e-300).sum()
    is_common = 2 * told >= examined and bits >= FEWEST_NODES - 1
    does_little_else = stated >= LIKELY_GAIN * tied
    if told < FEWEST_NODES or (bits < CONVINCING_BITS and not is_common):
        return Leak.NONE
    # One that has another job, and names the class of only some nodes, is part of the graph.
    if not does_little_else and 3 * told < 2 * examined:
        return Leak.NONE
    gain = (told - chance.sum()) / (stated - chance.sum())
    if gain >= CLEAR_GAIN and does_little_else:
        return Leak.CLEAR
    return Leak.LIKELY if gain >= LIKELY_GAIN else Leak.NONE


def judge_ends(y: Array, sizes: Array, nodes: Array, ends: Array) -> Leak:
    """`sizes` counts the examined nodes of each class."""
    _, end_of, end_sizes = np.unique(ends, return_inverse=True, return_counts=True)
    pairs = end_of * len(sizes) + y[nodes]
    _, pair_of, pair_sizes = np.unique(pairs, return_inverse=True, return_counts=True)
    count = end_sizes[end_of]
    tells = (count >= FEWEST_NODES) & (pair_sizes[pair_of] >= PURE * count)
    told = np.unique(nodes[tells])
    if len(np.unique(ends[tells])) > MOST_ENDS_PER_CLASS * len(sizes):
        return Leak.NONE  # those are communities, which are what a graph is for
    bits = -np.log2(sizes[y[told]] / sizes.sum()).sum()
    among = np.bincount(y[np.unique(nodes)], minlength=len(sizes))
    without, right = sizes - among, len(told)
    if without.sum() >= FEWEST_NODES and without.max() >= PURE * without.sum():
        among, right = sizes, right + without.max()  # not having the relation tells a class too
    guessed_wrong = among.sum() - among.max()
    is_likely = (
        2 * tells.sum() <= 3 * len(told)
        and bits >= CONVINCING_BITS
        and 4 * right >= sizes.sum()
        and guessed_wrong >= FEWEST_NODES
        and right - among.max() >= LIKELY_GAIN * guessed_wrong
    )
    return Leak.LIKELY if is_likely else Leak.NONE


def find_leaks(
    edges: Edges, labels: Labels, split: Array, ids_of: Callable[[Array], list[str]]
) -> dict[int, Leak]:
    """By relation. `labels` and `split` have a row for every node."""
    assert edges.types is not None
    y, is_examined = labels.y, labels.known() & np.isin(split, [CODES["train"], CODES["val"]])
    readable = np.flatnonzero(is_examined)
    is_examined[readable] = random_at(0, readable) / 2.0**64 * len(readable) < MOST_EXAMINED
    examined = int(is_examined.sum())
    sizes = Labels("", y[is_examined], labels.classes, None).sizes()
    inward = is_examined[edges.targets]
    nodes = np.where(inward, edges.targets, edges.sources)
    ends = np.where(inward, edges.sources, edges.targets)
    ties = np.flatnonzero(is_examined[nodes] & (split[ends] == 0))
    ways = 2 * edges.types[ties].astype(np.int64) + inward[ties]

    whole, last = (
        {plain_name(name, is_whole): at for at, name in enumerate(labels.texts())}
        for is_whole in (True, False)
    )
    named, distinct = np.full(len(split), -1), np.unique(ends[ties])
    for end, key in zip(distinct, ids_of(distinct), strict=True):
        name = plain_name(key, True)
        named[end] = whole.get(name, whole.get(plain_name(key, False), last.get(name, -1)))

    leaks: dict[int, Leak] = {}
    order = np.argsort(ways, kind="stable")
    for way, first, count in zip(*np.unique(ways[order], True, False, True), strict=True):
        own = ties[order[first : first + count]]
        leak = judge_names(y, sizes / examined, examined, nodes[own], named[ends[own]])
        if not leak and y.ndim == 1:
            leak = judge_ends(y, sizes, nodes[own], ends[own])
        leaks[int(way) // 2] = max(leak, leaks.get(int(way) // 2, leak))
    return leaks
