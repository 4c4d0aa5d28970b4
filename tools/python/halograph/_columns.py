"""The columns of a pandas frame as ids, features, labels and a split."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from halograph._features import Features
from halograph._files import Array
from halograph._labels import UNKNOWN, Labels, flag_labels, named_classes, unless_range
from halograph._messages import Error, listing, notice
from halograph._split import CODES, Masks
from halograph._values import as_keys, as_names, as_numbers, number_keys

LISTS = (list, tuple, set, frozenset, np.ndarray)


@dataclass
class Table:
    frame: Any
    what: str

    def __post_init__(self) -> None:
        if not hasattr(self.frame, "iloc") or self.frame.ndim != 2:
            kind = type(self.frame)
            raise Error(f"{self.what} must be a pandas DataFrame, not a {kind.__name__}")
        if repeated := list(self.frame.columns[self.frame.columns.duplicated()]):
            raise Error(f"{self.what} has more than one column {listing(repeated)}")

    def names(self) -> list[Hashable]:
        """Named levels of the index count as columns."""
        levels = [name for name in self.frame.index.names if name is not None]
        return [*self.frame.columns, *(name for name in levels if name not in self.frame.columns)]

    def find(self, *usual: str) -> Hashable | None:
        present = {str(name).lower(): name for name in reversed(self.names())}
        return next((present[name] for name in usual if name in present), None)

    def __getitem__(self, name: Hashable) -> Any:
        if name not in self.names():
            raise Error(f"{self.what} has no column {name!r}; it has {listing(self.names())}")
        if name in self.frame.columns:
            return self.frame[name]
        return self.frame.index.get_level_values(name).to_series()

    def place(self, name: Hashable) -> str:
        return f"{self.what}[{name!r}]"


def factorize(column: Any, what: str) -> tuple[Array, Array]:
    """Each row's place among the distinct values, or -1 where it is missing; and those values."""
    try:
        codes, values = column.factorize()
    except (TypeError, NotImplementedError) as error:
        raise Error(f"{what} must hold one number or string in each row") from error
    dtype = getattr(values.dtype, "numpy_dtype", None)
    is_numeric = dtype is not None and dtype.kind in "biuf"
    return np.asarray(codes), np.asarray(values, dtype if is_numeric else None)


def key_column(column: Any, what: str) -> tuple[Array, Array]:
    """Row i has the id or name keys[codes[i]]. Returns the codes and the keys."""
    codes, values = factorize(column, what)
    if (codes < 0).any():
        raise Error(
            f"{what} is missing in row {codes.argmin()}; note that read_csv takes the text NA "
            "for a missing value, unless keep_default_na=False"
        )
    return codes, as_keys(values, what)


def number_column(column: Any, what: str) -> Array:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return np.asarray(column)
    if column.dtype.kind in "biuf":
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    values = np.array(column.astype(object), dtype=object)
    values[np.asarray(column.isna())] = np.nan
    return as_numbers(values, what)


def first_value(column: Any) -> Any:
    present = np.asarray(column.notna())
    return column.iloc[int(present.argmax())] if present.any() else None


def list_reader(column: Any, what: str) -> tuple[int, Callable[[Array], Array]]:
    cells, present = column.to_numpy(), np.asarray(column.notna())
    width = len(first_value(column))
    for row in np.flatnonzero(present):
        if not isinstance(cells[row], list | tuple | np.ndarray) or len(cells[row]) != width:
            raise Error(f"{what} must have a list of {width} numbers in row {row}, as in its first")

    def read(rows: Array) -> Array:
        block = np.full((len(rows), width), np.nan)
        if present[rows].any():
            lists = as_numbers(list(cells[rows[present[rows]]]), what)
            if lists.ndim != 2:
                raise Error(f"{what} has lists within lists; flatten them")
            block[present[rows]] = lists
        return block

    return width, read


def feature_reader(table: Table, name: Hashable) -> tuple[list[str], Callable[[Array], Array]]:
    """The names of a column's features, and what gives their values in some rows."""
    column, what = table[name], table.place(name)
    if column.dtype.name == "category":
        codes, names = np.asarray(column.cat.codes), [f"{name}={c}" for c in column.cat.categories]
        notice(f"{what} is categorical, and became {len(names):,} features of 0 and 1")
        each = np.arange(len(names))
        return names, lambda rows: np.where(
            codes[rows, None] < 0, np.nan, codes[rows, None] == each
        )
    sample = first_value(column)
    if isinstance(sample, LISTS):
        width, read = list_reader(column, what)
        return [f"{name}[{at}]" for at in range(width)], read
    try:
        values = number_column(column, what)
    except Error:
        raise Error(
            f"{what} is no column of numbers: it has the type {column.dtype}, and begins with "
            f"{sample!r}. Name it in drop_columns or as label_column, or make it categorical"
        ) from None
    return [str(name)], lambda rows: values[rows, None]


def table_features(table: Table, columns: Sequence[Hashable], order: Array) -> Features | None:
    """Node i is the row order[i]. As in import, lists come last, and alone they have no names."""
    lists = [name for name in columns if isinstance(first_value(table[name]), LISTS)]
    columns = [*(name for name in columns if name not in lists), *lists]
    readers = [feature_reader(table, name) for name in columns]
    names = as_names([name for own, _ in readers for name in own], None, table.what)
    if not names:
        return None

    def read(first: int, end: int) -> Array:
        return np.concatenate([read(order[first:end]) for _, read in readers], axis=1)

    is_one_list = len(columns) == len(lists) == 1
    return Features(table.what, len(order), len(names), None if is_one_list else names, read)


def list_labels(column: Any, what: str) -> Labels:
    """Lists of one length that hold only flags are those; others name each node's labels."""
    present = np.flatnonzero(column.notna())
    cells = column.to_numpy()[present]
    if not all(isinstance(cell, LISTS) for cell in cells):
        raise Error(f"{what} has both lists and single labels; make all of them lists")
    items = np.fromiter((item for cell in cells for item in cell), object)
    lengths = [len(cell) for cell in cells]
    has_flags = all(item in (0, 1, UNKNOWN, None) or item != item for item in items)
    if min(lengths) == max(lengths) > 1 and has_flags:
        flags = np.full((len(column), lengths[0]), np.nan)
        flags[present] = items.astype(np.float64).reshape(len(cells), -1)
        return flag_labels(flags, None, what)
    numbers, names = number_keys(as_keys(items, what))
    y = np.full((len(column), len(names)), UNKNOWN, np.int8)
    y[present] = 0
    y[np.repeat(present, lengths), numbers] = 1
    return Labels(y, len(names), unless_range(names))


def table_labels(table: Table, columns: Sequence[Hashable]) -> Labels:
    if len(columns) > 1:
        flags = np.stack([number_column(table[name], table.place(name)) for name in columns], 1)
        return flag_labels(flags, columns, f"{table.what}[{list(columns)}]")
    column, what = table[columns[0]], table.place(columns[0])
    if isinstance(first_value(column), LISTS):
        return list_labels(column, what)
    return named_classes(*factorize(column, what), what)


def split_columns(table: Table) -> list[Hashable]:
    """The column `split`, or else those of masks."""
    masks = [table.find(name, f"{name}_mask") for name in CODES]
    found = masks if table.find("split") is None else [table.find("split")]
    return [name for name in found if name is not None]


def table_masks(table: Table, columns: Sequence[Hashable]) -> Masks:
    masks: Masks = {}
    for name in columns:
        rows, values = factorize(table[name], table.place(name))
        code = CODES.get(str(name).lower().removesuffix("_mask"))
        words = dict.fromkeys(["", "none"], 0) | CODES
        meanings: dict[Any, int] = {0: 0, 1: code} if code else words
        keys = [value.strip().lower() if isinstance(value, str) else value for value in values]
        if odd := [key for key in keys if key not in meanings]:
            remedy = "a mask has 0 and 1" if code else "use 'train', 'val', 'test' or nothing"
            raise Error(f"{table.place(name)} has {listing(map(str, odd))}; {remedy}")
        codes = np.array([*(meanings[key] for key in keys), 0])[rows]
        for own in set(codes[codes > 0].tolist()):
            masks[own] = masks.get(own, False) | (codes == own)[:, None]
    return masks or ({1: np.zeros((len(table.frame), 1), bool)} if columns else {})
