"""Labels: a class for each node, or a matrix of flags."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from halograph._files import Array
from halograph._messages import Error
from halograph._values import as_array, as_keys, as_names, as_numbers, number_keys, refuse_first

MAX_CLASSES = 1 << 20
UNKNOWN = -1


@dataclass
class Labels:
    y: Array  # [nodes] int32, or [nodes, classes] int8
    classes: int
    names: list[str] | None

    def __post_init__(self) -> None:
        if self.classes > MAX_CLASSES:
            raise Error(f"there are {self.classes:,} classes, above the limit of 2^20")

    def known(self) -> Array:
        known = self.y != UNKNOWN
        return np.asarray(known if known.ndim == 1 else known.any(axis=1))


def unless_range(names: list[str]) -> list[str] | None:
    return None if names == [str(number) for number in range(len(names))] else names


def named_classes(codes: Array, values: Array, what: str) -> Labels:
    """Node i has the class values[codes[i]], or none where its code is -1."""
    known = np.array([value not in ("", b"", UNKNOWN, "-1") for value in values.tolist()], bool)
    numbers = np.full(len(values) + 1, UNKNOWN, np.int32)
    numbers[:-1][known], names = number_keys(as_keys(values[known], what))
    if names == ["1"] and any(value in (UNKNOWN, "-1") for value in values.tolist()):
        raise Error(f"{what} has the labels -1 and 1, but -1 means unknown; use 0 and 1")
    return Labels(numbers[codes], len(names), unless_range(names))


def flag_labels(y: Array, names: Iterable[Any] | None, what: str) -> Labels:
    unknown = np.isnan(y) | (y == UNKNOWN)
    rule = "several columns of labels must be 0 or 1, with -1 or NaN for unknown"
    refuse_first(~(unknown | (y == 0) | (y == 1)), y, what, rule)
    flags = (y == 1).astype(np.int8)
    flags[unknown] = UNKNOWN
    return Labels(flags, y.shape[1], as_names(names, y.shape[1], "class_names"))


def array_labels(values: Any, names: Iterable[Any] | None, what: str) -> Labels | None:
    """Numbers are the classes themselves, so that logit k is that of y == k."""
    if values is None:
        return None
    y = as_array(values, what)
    y = y[:, 0] if y.shape[1:] == (1,) else y
    if y.ndim == 2 and y.shape[1] > 1:
        return flag_labels(as_numbers(y, what), names, what)
    if y.ndim > 1:
        raise Error(f"{what} has the shape {list(y.shape)}, but needs [nodes] or [nodes, labels]")
    if y.dtype.kind in "OSUT" and any(isinstance(value, str | bytes) for value in y):
        if names is not None:
            raise Error(f"{what} has names already; leave class_names out")
        known = np.array([value is not None and value == value for value in y])
        return named_classes(np.where(known, known.cumsum() - 1, UNKNOWN), y[known], what)
    y = as_numbers(y, what).astype(np.float64)
    y[np.isnan(y)] = UNKNOWN
    texts = as_names(names, None, "class_names")
    end = MAX_CLASSES if texts is None else len(texts)
    rule = f"a class is a whole number from 0 to {end - 1:,}, and -1 or NaN is unknown"
    refuse_first((y < UNKNOWN) | (y >= end) | (y != np.floor(y)), y, what, rule)
    return Labels(y.astype(np.int32), len(texts) if texts else int(y.max(initial=0)) + 1, texts)
