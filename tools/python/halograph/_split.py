"""The split: from masks or lists of nodes, or drawn as import draws it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from halograph._files import Array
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
    mask[as_indices(array.ravel(), nodes, what, f"the nodes are 0 to {nodes - 1}")] = True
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


def stored_split(masks: Masks, nodes: int, index: int | None) -> Array:
    counts = sorted({mask.shape[1] for mask in masks.values()} - {1}) or [1]
    if len(counts) > 1:
        raise Error(f"the masks hold {listing(counts)} splits; give each as many, or one")
    if index is None and counts[0] > 1:
        notice(f"took the first of {counts[0]} splits; split_index chooses another")
    if index is not None and not 0 <= index < counts[0]:
        raise Error(f"split_index is {index}, but the graph has the splits 0 to {counts[0] - 1}")
    split = np.zeros(nodes, np.uint8)
    for code, mask in sorted(masks.items()):
        chosen = mask[:, (index or 0) % mask.shape[1]]
        for node in np.flatnonzero(chosen & (split != 0))[:1]:
            both = f"{NAMES[split[node]]} and {NAMES[code]}"
            raise Error(f"the node in row {node} is in both {both}; splits must not overlap")
        split[chosen] = code
    return split


def random_mix(bits: Array) -> Array:
    """As in base/random.h."""
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ bits >> np.uint64(31))


def drawn_split(known: Array, fractions: Sequence[float], seed: int) -> Array:
    """The shuffle of import, so that a seed means the same here and there."""
    shares = [] if isinstance(fractions, str) or np.ndim(fractions) != 1 else list(fractions)
    if len(shares) != 3 or not (shares[0] > 0 and min(shares) >= 0 and sum(shares) <= 1 + 1e-9):
        raise Error(
            f"split_fractions is {fractions!r}; give the shares of train, val and test, such as "
            f"{DEFAULT_FRACTIONS}, with a sum of at most 1"
        )
    if not isinstance(seed, int | np.integer) or not 0 <= int(seed) < 2**64:
        raise Error(f"split_seed is {seed!r}; give a whole number from 0 to 2^64 - 1")
    order = np.flatnonzero(known).tolist()
    bounds = np.arange(1, len(order) + 1, dtype=np.uint64)
    key = random_mix(np.array([seed], np.uint64))
    bits = random_mix(key + bounds * np.uint64(0x9E3779B97F4A7C15))
    half = np.uint64(32)
    places = ((bits >> half) * bounds + ((bits & np.uint64(2**32 - 1)) * bounds >> half)) >> half
    for at, place in enumerate(places.tolist()):
        order[at], order[place] = order[place], order[at]
    split, first = np.zeros(len(known), np.uint8), 0
    for code, share in enumerate(np.cumsum(shares, dtype=np.float64), 1):
        end = max(1, math.floor(share * len(order) + 0.5))
        split[order[first:end]], first = code, end
    return split


def settle_split(
    masks: Masks,
    known: Array,
    index: int | None,
    fractions: Sequence[float] | None,
    seed: int | None,
) -> Array:
    """`known` tells the nodes that have a label."""
    if index is not None and (fractions is not None or not masks):
        reason = "split_fractions draws a new one" if masks else "the graph has none"
        raise Error(f"split_index chooses a stored split, but {reason}; leave it out")
    if not known.any():
        if fractions is not None or seed is not None:
            raise Error("a split is drawn from the labelled nodes, but there are no labels")
        return stored_split(masks, len(known), index)
    if masks and fractions is None:
        if seed is not None:
            raise Error("split_seed is for drawing a split; add split_fractions, or leave it out")
        split = stored_split(masks, len(known), index)
        if not known[split == CODES["train"]].any():
            raise Error("the split has no train node with a label; mark some, or draw a split")
        return split
    if fractions is None:
        notice("no split was given, so the labelled nodes were split 0.6/0.2/0.2 at random")
    return drawn_split(known, DEFAULT_FRACTIONS if fractions is None else fractions, seed or 0)
