"""Refuses data that is likely not meant, as data/import/steps/plausible.c and leakage.c do."""

import math
import re
from collections.abc import Hashable

import numpy as np

from halograph._edges import Edges
from halograph._features import Features
from halograph._files import Array
from halograph._labels import Labels
from halograph._messages import Error

LIKE_IDS = re.compile(r"(?i:(^|[_ .-])(id|ids|idx|index|key|nodes|vertex))$|I[dD]$|^Unnamed: 0$")
LIKE_TOTAL = re.compile(
    r"totals?|total:|total .*|.+ total|subtotal|sum|all|avg|average|mean|gesamt|summe"
    r"|gesamtergebnis|totaal|totale|somme|suma",
    re.IGNORECASE,
)
NO_VALUE = -0.1234567  # stands for NaN, which would equal no other
TELLING_ROWS, TELLING_IDS = 6, 10
MOST_ROWS, FEWEST_ROWS, SAMPLE_VALUES = 512, 64, 1 << 21
# Chance gives a pattern that counts once in 2^SURE_BITS datasets. One row in ROWS_PER_ERROR may be
# against it.
SURE_BITS, ROWS_PER_ERROR, ROWS_PER_VALUE, POSITIVES_PER_GAP = 14, 50, 4, 5


def find_linked(edges: Edges, nodes: int) -> Array:
    """Whether each node has an edge to or from another."""
    linked, joins = np.zeros(nodes, bool), edges.sources != edges.targets
    linked[edges.sources[joins]] = linked[edges.targets[joins]] = True
    return linked


def lack_edges(known: Array, linked: Array) -> bool:
    """Ids of two kinds match in a few nodes by chance, and leave many others without a label."""
    joined, isolated = np.sum(known & linked), np.sum(known & ~linked)
    are_many = isolated >= TELLING_IDS and joined < isolated <= 2 * np.sum(linked & ~known)
    return bool(joined == 0 or are_many)


def ends_in_sums(features: Features) -> bool:
    sums, sizes, largest = np.zeros((3, features.width))
    for first, block in features.raw_blocks():
        others = block.rows_at(np.arange(min(len(block), features.rows - 1 - first)))
        values = np.nan_to_num(others.values).astype(np.float64)
        others.reduce(np.add, values, sums)
        others.reduce(np.add, abs(values), sizes)
        others.reduce(np.maximum, abs(values), largest)
    last = np.nan_to_num(block.rows_at(np.array([len(block) - 1])).dense()[0])
    telling = abs(sums) > 2 * largest
    equal = np.sum(telling & (abs(last - sums) <= 0.005 * sizes))
    return bool(equal > 0 and 2 * equal >= telling.sum())


def check_no_total_row(ids: Array, features: Features | None, linked: Array) -> None:
    """Of one type's nodes."""
    remedy = "remove that row, or give save allow='total-row' if it is a node"
    for key in ids[~linked] if ids.dtype == object else []:
        if LIKE_TOTAL.fullmatch(key.strip()):
            raise Error(f"the node {key!r} has no edge, and is likely a row of totals; {remedy}")
    if features and len(ids) > TELLING_ROWS and not linked[-1] and ends_in_sums(features):
        raise Error(
            f"{features.what}: the node {ids[-1:].tolist()[0]!r} holds the sums of the other rows, "
            f"and has no edge; {remedy}"
        )


def choose_rows(labels: Labels, train: Array, width: int) -> Array:
    """As many train nodes of each class, evenly spaced, so that a rare class counts too."""
    classes = labels.y[train] if labels.y.ndim == 1 else np.zeros(len(train), int)
    sizes = np.unique(classes, return_counts=True)[1]
    most = max(FEWEST_ROWS, min(MOST_ROWS, SAMPLE_VALUES // width))
    quota = max(2 * ROWS_PER_VALUE, most // len(sizes))
    groups = np.split(train[np.argsort(classes, kind="stable")], sizes.cumsum()[:-1])
    spaced = [own[np.unique(np.arange(quota) * len(own) // quota)] for own in groups]
    return np.asarray(np.sort(np.concatenate(spaced[: most // quota])))


def read_rows(features: Features, rows: Array) -> tuple[Array, Array]:
    """The columns that are not zero in all these rows, and their values there."""
    pieces = []
    for first, block in features.raw_blocks():
        own = rows[(rows >= first) & (rows < first + len(block))] - first
        pieces.append(block.rows_at(own).sparse())
        if first + len(block) > rows[-1]:
            break
    is_used = np.zeros(features.width, bool)
    for piece in pieces:
        is_used[piece.columns] = True
    used = np.flatnonzero(is_used)
    x = np.concatenate([piece.columns_at(used).dense() for piece in pieces])
    return used, np.asarray(np.nan_to_num(x, nan=NO_VALUE))


def decides_classes(values: Array, classes: Array, width: int) -> bool:
    """One value may stand for a missing one, and so have any class."""
    count = classes.max() + 1
    distinct, places = np.unique(values, return_inverse=True)
    table = np.bincount(places * count + classes, minlength=len(distinct) * count)
    table = table.reshape(len(distinct), count)
    rest = np.delete(table, np.argmax(table.sum(axis=1) - table.max(axis=1)), axis=0)
    has_rest = len(rest) > 1 and 2 * rest.sum() >= len(values)
    return is_rule(table, width) or (has_rest and is_rule(rest[:, rest.any(axis=0)], width))


def is_rule(table: Array, width: int) -> bool:
    """Whether each value (row) belongs to one class, or each class has a range of values to itself.

    That counts where the rule and its errors are much shorter to write down than the classes.
    """
    rows, sizes = table.sum(), table.sum(axis=0)
    errors = rows - table.max(axis=1).sum()
    class_bits = math.log2(len(sizes))
    bits = class_bits + math.log2(rows)
    if len(table) * ROWS_PER_VALUE <= rows:
        rule = len(table) * class_bits
    elif np.count_nonzero(np.diff(table.argmax(axis=1))) + 1 == len(sizes):
        rule = len(sizes) * bits
    else:
        return False
    needed = rule + errors * bits + math.log2(width) + SURE_BITS
    return bool(errors * ROWS_PER_ERROR <= rows and needed < sizes @ np.log2(rows / sizes))


def equal_labels(high: Array, flags: Array, choices: int) -> Array:
    """Whether each column of `high` says who has some label: nobody else is in it, and nearly all
    of them are. `flags` has 1, 0 and -1."""
    ones, zeros = (flags == 1).astype(np.float32), (flags == 0).astype(np.float32)
    positives, known = ones.sum(axis=0), (flags >= 0).sum(axis=0)
    marked, wrong = high.T.astype(np.float32) @ ones, high.T.astype(np.float32) @ zeros
    found = np.zeros(len(marked), bool)
    fits = (wrong == 0) & ((positives - marked) * POSITIVES_PER_GAP <= positives)
    for column, label in np.argwhere(fits):
        count = int(marked[column, label])
        by_chance = math.comb(int(positives[label]), count) * choices << SURE_BITS
        found[column] |= math.comb(int(known[label]), count) > by_chance
    return found


def numbering_columns(features: Features, columns: Array) -> Array:
    """Those in which no two nodes share a value, all being whole and at most their number."""
    if not len(columns):
        return columns
    pieces = [block.columns_at(columns).dense() for _, block in features.raw_blocks()]
    x = np.sort(np.concatenate(pieces), axis=0)
    fits = (x >= 0) & (x <= features.rows) & (x == np.floor(x))
    return np.asarray(columns[fits.all(axis=0) & (x[1:] != x[:-1]).all(axis=0)])


def find_ids(features: Features, used: Array, x: Array, distinct: Array, ids: Array) -> list[int]:
    """`used` and `x` are the sample, and `ids` are those of its rows."""
    whole = np.flatnonzero((distinct == len(x)) & (x == np.floor(x)).all(axis=0))
    found = [
        int(used[at])
        for at in whole.tolist()
        if (features.names and LIKE_IDS.search(features.names[used[at]]))
        or (ids.dtype != object and np.array_equal(x[:, at], ids.astype(np.float32)))
    ]
    near = whole[(x[:, whole].min(axis=0) >= 0) & (x[:, whole].max(axis=0) <= features.rows)]
    return sorted({*found, *numbering_columns(features, used[near]).tolist()})


def find_deciding(x: Array, distinct: Array, y: Array, count: int, width: int) -> list[int]:
    flags, found = y, []
    if y.ndim == 1:
        _, classes, sizes = np.unique(y, return_inverse=True, return_counts=True)
        flags = (classes[:, None] == np.arange(len(sizes))).astype(np.int8)
        fewest = max(2, np.count_nonzero(sizes * ROWS_PER_ERROR > len(y)))
        able = np.flatnonzero(distinct >= fewest).tolist()
        found = [at for at in able if decides_classes(x[:, at], classes, width)]
    pairs = np.flatnonzero(distinct == 2)
    high = x[:, pairs] == x[:, pairs].max(axis=0)
    return sorted({*found, *pairs[equal_labels(high, flags, width * count)].tolist()})


def check_features(
    features: Features, labels: Labels, train: Array, ids: Array, kept: list[Hashable]
) -> None:
    """Refuses features that hold ids or decide the labels. `train` lists labelled nodes."""
    if len(train) < TELLING_IDS:
        return
    rows = choose_rows(labels, train, features.width)
    used, x = read_rows(features, rows)
    distinct = 1 + np.count_nonzero(np.diff(np.sort(x, axis=0), axis=0), axis=0)

    def refuse(found: list[int], fault: str, reason: str) -> None:
        columns = [features.column(at) for at in found if not features.is_among(at, kept)]
        if columns := list(dict.fromkeys(columns))[:50]:
            raise Error(
                f"{features.what}: the column {columns[0]!r} {fault}; give save keep_columns="
                f"{[*kept, *columns]!r} if {reason}, or else give drop_columns={columns!r}"
            )

    if len(rows) >= TELLING_IDS:
        fault = "has another whole number for each node, as ids do"
        refuse(find_ids(features, used, x, distinct, ids[rows]), fault, "it is a feature")
    fault = "alone decides a label of the train nodes, so it was likely made from the labels"
    found = find_deciding(x, distinct, labels.y[rows], labels.classes, features.width)
    refuse(used[found].tolist(), fault, "new nodes will have it too")
