"""Labels: as they were given, and then as a class for each node or a matrix of flags."""

import os
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from halograph._checks.marks import Value, as_value, find_marks, stated_marks
from halograph._files import Array
from halograph._messages import Error, notice
from halograph._reading import Reading
from halograph._values import as_array, as_keys, as_names, as_numbers, number_keys, refuse_first

MAX_CLASSES = 1 << 20
UNKNOWN = -1
MINUS_ONE = -2  # a flag that was given as -1, which may mean no
NO_REGRESSION = "task='regression' is not supported yet"
TELLING_NODES, TELLING_VALUES = 10, 13  # fewer say nothing about what they are
FEW_NODES = 20  # where fewer than one in so many has a second label, those may be mistakes


@dataclass
class Labels:
    what: str
    y: Array  # [nodes] int32, or [nodes, classes] int8
    classes: int
    names: list[str] | None
    # What y numbers, as long as marks for an unknown label may be among them.
    values: list[Value] | None = None
    keeps_numbers: bool = False  # the value k is to be class k, whose name is names[k]

    def __post_init__(self) -> None:
        if self.classes > MAX_CLASSES:
            raise Error(f"there are {self.classes:,} classes, above the limit of 2^20")

    def known(self) -> Array:
        known = self.y != UNKNOWN
        return np.asarray(known if known.ndim == 1 else known.any(axis=1))

    def sizes(self) -> Array:
        if self.y.ndim == 2:
            return np.asarray((self.y == 1).sum(axis=0))
        return np.bincount(self.y[self.y >= 0], minlength=self.classes)

    def texts(self) -> list[str]:
        return self.names or [str(number) for number in range(self.classes)]


def named_classes(codes: Array, values: Array, what: str) -> Labels:
    """Node i has the class values[codes[i]], or none where its code is -1."""
    if values.dtype.kind == "f" and len(odd := values[values != np.floor(values)]):
        raise Error(f"{what} has {odd[0]}, but a class is a name or whole; {NO_REGRESSION}")
    known = np.array([value not in ("", b"") for value in values.tolist()], bool)
    numbers = np.full(len(values) + 1, UNKNOWN, np.int32)
    numbers[:-1][known], names = number_keys(as_keys(values[known], what))
    return Labels(what, numbers[codes], len(names), None, [*map(as_value, names)])


def flag_labels(y: Array, names: Iterable[Any] | None, what: str) -> Labels:
    rule = "several columns of labels must be 0 or 1, with -1 or NaN for unknown"
    refuse_first(~(np.isnan(y) | (y == -1) | (y == 0) | (y == 1)), y, what, rule)
    flags = (y == 1).astype(np.int8)
    flags[np.isnan(y)], flags[y == -1] = UNKNOWN, MINUS_ONE
    return Labels(what, flags, y.shape[1], as_names(names, y.shape[1], "class_names"))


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
    known = ~np.isnan(y)
    rule = f"a class is a whole number, and NaN is unknown; {NO_REGRESSION}"
    refuse_first(known & ((y != np.floor(y)) | (abs(y) > 2**53)), y, what, rule)
    codes = np.full(len(y), UNKNOWN, np.int32)
    numbers, codes[known] = np.unique(y[known].astype(np.int64), return_inverse=True)
    texts = as_names(names, None, "class_names")
    return Labels(what, codes, len(numbers), texts, numbers.tolist(), keeps_numbers=True)


def settle_flags(given: Labels, reading: Reading) -> Labels:
    """Beside 0 and 1, a flag of -1 is unknown. Beside 1 alone, it says no."""
    y, stated = given.y, stated_marks(reading)
    if stated == [] and (y == MINUS_ONE).any() and (y == 0).any():
        reading.ask(
            f"{given.what} has -1, 0 and 1, but a label is there or not; leave out "
            "unlabelled='none' if -1 means unknown, or else write 0 for it"
        )
    is_unknown = (y == 0).any() or -1 in (stated or []) or not (y == 1).any()
    return replace(given, y=np.where(y == MINUS_ONE, np.int8(UNKNOWN if is_unknown else 0), y))


def settle_marks(given: Labels, in_split: Array, reading: Reading) -> Labels:
    if given.values is None:
        return settle_flags(given, reading)
    y, values, names, what = given.y, given.values, given.names, given.what
    split_sizes = dict(zip(values, replace(given, y=y[in_split]).sizes(), strict=True))

    def is_left_out(value: Value) -> bool:
        if names and len(names) != len(values):  # then the names are those of 0, 1, ...
            return not 0 <= int(value) < len(names)
        return bool(in_split.any() and split_sizes[value] == 0)

    marks = find_marks(values, is_left_out, reading, what)
    is_class = np.array([value not in marks for value in values], bool)
    classes = [value for value in values if value not in marks]
    numbers = np.where(is_class, is_class.cumsum() - 1, UNKNOWN)
    count = len(classes)
    if given.keeps_numbers and classes and int(classes[0]) >= 0:
        end, count = len(names) if names else MAX_CLASSES, len(names or ()) or int(classes[-1]) + 1
        if int(classes[-1]) >= end:
            raise Error(f"{what} has {classes[-1]}, but a class is a number from 0 to {end - 1:,}")
        numbers[is_class] = classes
    elif names and classes:
        as_names(names, count, "class_names")
    elif classes != list(range(count)):
        names = [*map(str, classes)]
    if y.ndim == 1:
        return Labels(what, np.append(numbers, UNKNOWN).astype(np.int32)[y], count, names)
    flags = y[:, is_class]
    flags[(y[:, ~is_class] == 1).any(axis=1) & ~(flags == 1).any(axis=1)] = UNKNOWN
    return Labels(what, flags, count, names)


def check_classes(labels: Labels) -> None:
    sizes = labels.sizes()
    used = [as_value(name) for name, size in zip(labels.texts(), sizes, strict=True) if size]
    numbers = [value for value in used if isinstance(value, int)]
    if len(numbers) == len(used) >= TELLING_VALUES:
        low, high = min(numbers), max(numbers)
        if low not in (0, 1) or len(used) < 0.75 * (high - low + 1):
            raise Error(
                f"{labels.what} has {len(used):,} different numbers from {low} to {high}, which "
                "look like quantities or ids; give save task='classes' if each is a class. "
                f"Otherwise group them into classes or choose other labels, since {NO_REGRESSION}"
            )
    if (nodes := int(sizes.sum())) >= TELLING_NODES and len(used) > nodes - nodes // 4:
        raise Error(
            f"{labels.what}: {nodes:,} labelled nodes have {len(used):,} classes, so these are "
            "likely ids, names or quantities; give save task='classes' if they are meant so, or "
            "choose other labels"
        )


def check_flags(labels: Labels, task: str | None, node: Callable[[int], str]) -> bool:
    """Returns whether they are multilabel."""
    counts = (labels.y == 1).sum(axis=1)
    several, none = np.flatnonzero(counts > 1), np.flatnonzero((counts == 0) & labels.known())
    if len(several) and (task == "classes" or len(several) * FEW_NODES < np.sum(counts == 1)):
        one, other, *_ = (labels.texts()[at] for at in np.flatnonzero(labels.y[several[0]] == 1))
        raise Error(
            f"{labels.what}: {node(several[0])} has both {one!r} and {other!r}, and is one of "
            f"{len(several):,} with several labels; give save task='multilabel' if that is meant, "
            "or else give each node one class"
        )
    if not counts.any():
        raise Error(f"{labels.what}: no node has a label of 1; check that these are the labels")
    if len(none) and not len(several) and task is None:
        raise Error(
            f"{labels.what}: no node has two labels, and {len(none):,} have none, such as "
            f"{node(none[0])}; give save task='multilabel' if those truly have none, or "
            "task='classes' if each node has one class and theirs is unknown"
        )
    return len(several) > 0


def settle_task(labels: Labels, reading: Reading, node: Callable[[int], str]) -> Labels:
    y, task = labels.y, reading.task
    if reading.trained:
        is_multilabel = reading.trained.multilabel or (y.ndim == 2 and (y == 1).sum(1).max() > 1)
    elif y.ndim == 2:
        is_multilabel = task == "multilabel" or check_flags(labels, task, node)
    else:
        is_multilabel = task == "multilabel"
        if task is None:
            check_classes(labels)
    if y.ndim == 1 and is_multilabel:
        y = np.where(y[:, None] < 0, UNKNOWN, y[:, None] == np.arange(labels.classes))
    elif y.ndim == 2 and not is_multilabel:
        y = np.where((y == 1).any(axis=1), (y == 1).argmax(axis=1), UNKNOWN)
        if task is None and not reading.trained:
            notice(f"{labels.what}: each labelled node has exactly one label, which is its class")
    return replace(labels, y=y.astype(np.int8 if is_multilabel else np.int32, copy=False))


def is_typo(usual: str, lone: str) -> bool:
    """Whether one letter is changed, added or left out, or two neighbours are swapped."""
    same = len(os.path.commonprefix([usual, lone]))
    a, b = usual[same:], lone[same:]
    if len(usual) < 4 or a[:1].isdigit() or b[:1].isdigit():
        return False
    return a[1:] in (b, b[1:]) or a == b[1:] or a == b[1::-1] + b[2:]


def check_lookalikes(names: list[str], sizes: Array, what: str) -> None:
    """Names that differ only in case, accents or a stop, or by a slip in a single row."""
    first: dict[str, str] = {}
    pairs = []
    for name in names:
        letters = unicodedata.normalize("NFKD", name).strip().removesuffix(".").lower()
        plain = "".join(letter for letter in letters if not "\u0300" <= letter <= "\u036f")
        if first.setdefault(plain, name) != name:
            pairs.append((first[plain], name))
    if len(names) <= 1 << 10:
        usual, lone = ([names[at] for at in np.flatnonzero(own)] for own in (sizes > 4, sizes == 1))
        pairs += [(a, b) for a in usual for b in lone if is_typo(a, b)]
    for one, other in pairs:
        raise Error(
            f"{what}: {one!r} and {other!r} look alike; spell them alike if they are one, or give "
            "save allow='similar-names' if they are two"
        )


def settle_labels(
    given: Labels, in_split: Array, reading: Reading, node: Callable[[int], str]
) -> Labels | None:
    """None if no label is known. `node` names the node of a row."""
    labels = settle_marks(given, in_split, reading)
    if not labels.classes or not labels.known().any():
        return None
    labels = settle_task(labels, reading, node)
    if reading.trained:
        return labels
    if given.values and not given.keeps_numbers and "similar-names" not in reading.allow:
        check_lookalikes(labels.texts(), labels.sizes(), labels.what)
    if labels.y.ndim == 1 and np.count_nonzero(labels.sizes()) == 1:
        notice("all labelled nodes have the same class")
    return labels
