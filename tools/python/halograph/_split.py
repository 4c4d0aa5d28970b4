"""The split: from masks or lists of nodes, or drawn as import draws it."""

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from halograph._files import Array
from halograph._labels import Labels
from halograph._messages import Error, listing, notice
from halograph._values import as_indices, as_numbers

CODES = {"train": 1, "val": 2, "valid": 2, "validation": 2, "test": 3}
NAMES = ("none", "train", "val", "test")
DEFAULT_FRACTIONS = (0.6, 0.2, 0.2)

Masks = dict[int, Array]  # [nodes, stored splits] bool, by code


def as_mask(values: Any, nodes: int, what: str) -> Array:
    array = as_numbers(values, what)
    # No list of more than two distinct nodes has only zeros and ones.
    has_flags = len(array) == nodes > 2 and ((array == 0) | (array == 1)).all()
    if array.dtype == bool or has_flags:
        if len(array) != nodes or array.ndim > 2 or 0 in array.shape[1:]:
            shapes = f"[{nodes}] or [{nodes}, splits]"
            raise Error(f"{what} has the shape {list(array.shape)}, but a mask needs {shapes}")
        return (array[:, None] if array.ndim == 1 else array).astype(bool)
    if array.shape[1:] not in ((), (1,)):
        raise Error(
            f"{what} has the shape {list(array.shape)}; give a mask with a row for each of the "
            f"{nodes:,} nodes, or a list of nodes"
        )
    mask = np.zeros((nodes, 1), bool)
    mask[as_indices(array.ravel(), nodes, what)] = True
    return mask


def as_masks(split: Any, nodes: int) -> Masks:
    if not isinstance(split, Mapping):
        raise Error("split must be a dict, such as {'train': mask, 'val': indices}")
    masks: Masks = {}
    for name, values in split.items():
        if name not in CODES or CODES[name] in masks:
            raise Error(f"split has the keys {listing(split)}; use 'train', 'val' and 'test'")
        masks[CODES[name]] = as_mask(values, nodes, f"the split's {name}")
    return masks


@dataclass
class Splits:
    """Each of `rows` is a split of the nodes, and row `index` is in use."""

    rows: Array
    index: int = 0
    draw: tuple[Sequence[float], int] | None = None  # the fractions and the seed

    @property
    def used(self) -> Array:
        return np.asarray(self.rows[self.index])


def joined_masks(masks: Masks, nodes: int, index: int) -> Array:
    split = np.zeros(nodes, np.uint8)
    for code, mask in sorted(masks.items()):
        chosen = mask[:, index % mask.shape[1]]
        for node in np.flatnonzero(chosen & (split != 0))[:1]:
            both = f"{NAMES[split[node]]} and {NAMES[code]}"
            raise Error(f"the node in row {node} is in both {both}; splits must not overlap")
        split[chosen] = code
    return split


def stored_splits(masks: Masks, nodes: int, index: int | None, trained: int | None) -> Splits:
    counts = sorted({mask.shape[1] for mask in masks.values()} - {1}) or [1]
    if len(counts) > 1:
        raise Error(f"the masks hold {listing(counts)} splits; give each as many, or one")
    if index is None and trained is not None and trained < counts[0]:
        index = trained
    if index is None and counts[0] > 1:
        notice(
            f"took the first of {counts[0]} splits; split_index chooses another, or train "
            "--splits several"
        )
    if index is not None and not 0 <= index < counts[0]:
        raise Error(f"split_index is {index}, but the graph has the splits 0 to {counts[0] - 1}")
    splits = Splits(np.zeros((counts[0], nodes), np.uint8), index or 0)
    for at in range(counts[0]):
        try:
            splits.rows[at] = joined_masks(masks, nodes, at)
        except Error as fault:
            if at == splits.index:
                raise
            notice(f"split {at} is left empty: {fault}")
    return splits


def random_mix(bits: Array) -> Array:
    """As in base/random.h."""
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ bits >> np.uint64(31))


def random_at(key: int, positions: Array) -> Array:
    steps = (positions.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return random_mix(steps + np.uint64(key))


def find_strata(labels: Labels) -> Array:
    """Each node's class, or its rarest label. Those with no label come after all others."""
    if labels.y.ndim == 1:
        return labels.y
    order = np.argsort(labels.sizes(), kind="stable")
    has = (labels.y == 1)[:, order]
    return np.where(has.any(axis=1), order[has.argmax(axis=1)], labels.classes)


def apportion(sizes: Array, share: float, earlier: Array) -> Array:
    """A share of each stratum, and at least `earlier`, so that the sum is that share of all.

    The spare places go to strata that have none yet, and then by the largest remainder.
    """
    quotas, nodes = share * sizes, int(sizes.sum())
    ends = np.minimum(sizes, np.maximum(earlier, (quotas + 1e-9).astype(np.int64)))
    spare = min(nodes, max(1, math.floor(share * nodes + 0.5))) - ends.sum()
    order = np.argsort(np.floor((2 - (quotas - ends + (ends == 0))) * 1e6 + 0.5), kind="stable")
    ends[order[(ends < sizes)[order]][: max(0, spare)]] += 1
    return np.asarray(ends)


def drawn_split(labels: Labels, ids: Array, fractions: Sequence[float], seed: int) -> Array:
    """That of data/split_draw.c: each stratum is ordered by a hash of its ids, and cut."""
    shares = [] if isinstance(fractions, str) or np.ndim(fractions) != 1 else list(fractions)
    if len(shares) != 3 or not (shares[0] > 0 and min(shares) >= 0 and sum(shares) <= 1 + 1e-9):
        raise Error(
            f"split_fractions is {fractions!r}; give the shares of train, val and test, such as "
            f"{DEFAULT_FRACTIONS}, with a sum of at most 1"
        )
    if not isinstance(seed, int | np.integer) or not 0 <= int(seed) < 2**64:
        raise Error(f"split_seed is {seed!r}; give a whole number from 0 to 2^64 - 1")
    nodes = np.flatnonzero(labels.known())
    strata = find_strata(labels)[nodes]
    sums = [zlib.crc32(str(key).encode(errors="replace")) for key in ids[nodes].tolist()]
    key = int(random_mix(np.array([seed], np.uint64))[0])
    order = np.lexsort([random_at(key, np.array(sums, np.uint64)), strata])
    nodes, strata, sizes = nodes[order], strata[order], np.bincount(strata)
    places = np.arange(len(nodes)) - (sizes.cumsum() - sizes)[strata]
    split, ends = np.zeros(len(ids), np.uint8), np.zeros_like(sizes)
    for code, share in enumerate(np.cumsum(shares, dtype=np.float64), 1):
        ends = apportion(sizes, share, ends)
        split[nodes[(places < ends[strata]) & (split[nodes] == 0)]] = code
    return split


@dataclass
class SplitRequest:
    index: int | None
    fractions: Sequence[float] | None
    seed: int | None
    trained_index: int | None = None  # of the model that is to predict the graph

    def stored(self, masks: Masks, nodes: int) -> Splits:
        """The splits that were given, or zeros. Masks that a drawn one replaces may overlap."""
        if self.index is not None and (self.fractions is not None or not masks):
            reason = "split_fractions draws a new one" if masks else "the graph has none"
            raise Error(f"split_index chooses a stored split, but {reason}; leave it out")
        if self.fractions is None:
            return stored_splits(masks, nodes, self.index, self.trained_index)
        members = sum((mask[:, 0] for mask in masks.values()), np.zeros(nodes, np.uint8))
        return Splits(np.asarray(members)[None])

    def settle(
        self, stored: Splits | None, labels: Labels | None, ids: Array, for_training: bool
    ) -> Splits:
        fractions, seed = self.fractions, self.seed
        if labels is None:
            if for_training and (fractions is not None or seed is not None):
                raise Error("a split is drawn from the labelled nodes, but there are no labels")
            if stored is None or fractions is not None:
                return Splits(np.zeros((1, len(ids)), np.uint8))
            return stored
        if stored is not None and fractions is None:
            if seed is not None:
                raise Error(
                    "split_seed is for drawing a split; add split_fractions, or leave it out"
                )
            if for_training and not labels.known()[stored.used == CODES["train"]].any():
                raise Error(
                    "the split has no train node with a label; mark some, or give split_fractions"
                )
            return stored
        if fractions is None:
            notice("no split was given, so each class was split 0.6/0.2/0.2 at random")
        shares = DEFAULT_FRACTIONS if fractions is None else fractions
        return Splits(drawn_split(labels, ids, shares, seed or 0)[None], draw=(shares, seed or 0))
