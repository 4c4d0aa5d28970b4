"""The columns of a pandas frame as ids, features, labels and a split."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from halograph._blocks import Block, Dense, Sparse, side_by_side
from halograph._checks.marks import as_value
from halograph._features import VALUES_PER_ENTRY, Features
from halograph._files import Array
from halograph._labels import UNKNOWN, Labels, flag_labels, named_classes
from halograph._messages import Error, listing, notice
from halograph._split import CODES, Masks
from halograph._trained import Columns
from halograph._values import as_keys, as_names, as_numbers, number_keys

SPLIT_WORDS = CODES | {"training": 1, "dev": 2, "eval": 2, "testing": 3}
# What the name of a column of the split is made of, beside digits and punctuation.
NAME_PART = re.compile(
    "training|train|validation|valid|val|dev|eval|testing|test|masks?|is|in|set|flag|splits?|fold"
)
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
        self.frame = self.frame.copy(deep=False)  # the caller may add or drop columns before `save`

    def names(self) -> list[Hashable]:
        """Named levels of the index count as columns."""
        levels = [name for name in self.frame.index.names if name is not None]
        return [*self.frame.columns, *(name for name in levels if name not in self.frame.columns)]

    def find(self, *usual: str) -> Hashable | None:
        present = {str(name).lower(): name for name in reversed(self.names())}
        return next((present[name] for name in usual if name in present), None)

    def resolve(self, texts: Sequence[str]) -> list[Hashable] | None:
        """The columns that a record names, as import would find them, if all are here."""
        exact = {str(at): name for at, name in enumerate(self.frame.columns, 1)}
        exact |= {str(name): name for name in self.names()}
        names = [exact.get(text, self.find(text.lower())) for text in texts]
        return names if names and None not in names else None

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


@dataclass
class ColumnFeatures:
    """Those that one column gives."""

    names: list[str]
    read: Callable[[Array], Block]  # their values in some rows
    row_entries: float  # the mean number of values that `read` gives for a row


def list_reader(column: Any, what: str) -> tuple[int, Callable[[Array], Block]]:
    cells, present = column.to_numpy(), np.asarray(column.notna())
    width = len(first_value(column))
    for row in np.flatnonzero(present):
        if not isinstance(cells[row], list | tuple | np.ndarray) or len(cells[row]) != width:
            raise Error(f"{what} must have a list of {width} numbers in row {row}, as in its first")

    def read(rows: Array) -> Block:
        block = np.full((len(rows), width), np.nan)
        if present[rows].any():
            lists = as_numbers(list(cells[rows[present[rows]]]), what)
            if lists.ndim != 2:
                raise Error(f"{what} has lists within lists; flatten them")
            block[present[rows]] = lists
        return Dense(block)

    return width, read


def one_hot(name: Hashable, categories: list[str], numbers: Array, gaps: Array) -> ColumnFeatures:
    """`numbers` has each row's category, or -1. A row among the gaps is NaN in all of them."""
    width = len(categories)

    def read(rows: Array) -> Block:
        own, is_gap = numbers[rows], gaps[rows]
        lengths = np.where(is_gap, width, own >= 0)
        at = np.repeat(np.arange(len(rows)), lengths)
        within = np.arange(len(at)) - (lengths.cumsum() - lengths)[at]
        values, columns = np.where(is_gap[at], np.nan, 1), np.where(is_gap[at], within, own[at])
        return Sparse(values, at, columns, len(rows), width)

    row_entries = 1 + width * int(gaps.sum()) / max(1, len(gaps))
    return ColumnFeatures([f"{name}={c}" for c in categories], read, row_entries)


def known_categories(column: Any, name: Hashable, names: list[str], what: str) -> ColumnFeatures:
    """`names` are the values that have a feature. Any other gives zeros."""
    codes, values = factorize(column, what)
    places = {as_value(text): at for at, text in enumerate(names)}
    places |= {text: at for at, text in enumerate(names)}
    found = [places.get(str(value), places.get(as_value(value), -1)) for value in values.tolist()]
    return one_hot(name, names, np.array([*found, -1])[codes], codes < 0)


def column_features(table: Table, name: Hashable, categories: list[str] | None) -> ColumnFeatures:
    column, what = table[name], table.place(name)
    if categories is None and column.dtype.name == "category":
        categories = [str(category) for category in column.cat.categories]
        notice(f"{what} is categorical, and became {len(categories):,} features of 0 and 1")
        codes = np.asarray(column.cat.codes)
        return one_hot(name, categories, codes, codes < 0)
    if categories:
        return known_categories(column, name, categories, what)
    sample = first_value(column)
    if isinstance(sample, LISTS):
        width, read = list_reader(column, what)
        return ColumnFeatures([f"{name}[{at}]" for at in range(width)], read, width)
    try:
        values = number_column(column, what)
    except Error:
        raise Error(
            f"{what} is no column of numbers: it has the type {column.dtype}, and begins with "
            f"{sample!r}. Name it in drop_columns or as label_column, or make it categorical"
        ) from None
    return ColumnFeatures([str(name)], lambda rows: Dense(values[rows, None]), 1)


def trained_columns(table: Table, trained: Columns) -> dict[Hashable, list[str]]:
    """The columns that give a model's features, each with the model's categories of it."""
    features, stems = trained.names or [], tuple(set(trained.stems()) - {""})
    plain = {*features, *(name.removesuffix("[0]") for name in features)}
    found: dict[Hashable, list[str]] = {}
    for name in table.names():
        if str(name) in plain:
            found[name] = []
        elif own := [
            text.removeprefix(f"{name}=") for text in features if text.startswith(f"{name}=")
        ]:
            found[name] = own
        elif str(name).startswith(stems) and holds_flags(
            table[name]
        ):  # a new one of a one-hot group
            found[name] = []
    return found


def table_features(
    table: Table, columns: Sequence[Hashable], order: Array, categories: dict[Hashable, list[str]]
) -> Features | None:
    """Node i is the row order[i]. As in import, lists come last, and alone they have no names."""
    lists = [name for name in columns if isinstance(first_value(table[name]), LISTS)]
    columns = [*(name for name in columns if name not in lists), *lists]
    readers = [column_features(table, name, categories.get(name)) for name in columns]
    names = as_names([name for own in readers for name in own.names], None, table.what)
    if not names:
        return None

    row_entries = sum(own.row_entries for own in readers)
    is_sparse = row_entries * VALUES_PER_ENTRY <= len(names)

    def read(first: int, end: int) -> Block:
        blocks = [own.read(order[first:end]) for own in readers]
        if is_sparse:
            return side_by_side([block.sparse() for block in blocks])
        return Dense(np.concatenate([block.dense() for block in blocks], axis=1))

    is_one_list = len(columns) == len(lists) == 1
    sources = [name for name, own in zip(columns, readers, strict=True) for _ in own.names]
    shown = None if is_one_list else names
    return Features(
        table.what, len(order), len(names), shown, read, sources, row_entries if is_sparse else None
    )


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
    return Labels(what, y, len(names), None, [*map(as_value, names)])


def table_labels(table: Table, columns: Sequence[Hashable]) -> Labels:
    if len(columns) > 1:
        flags = np.stack([number_column(table[name], table.place(name)) for name in columns], 1)
        return flag_labels(flags, columns, f"{table.what}[{list(columns)}]")
    column, what = table[columns[0]], table.place(columns[0])
    if isinstance(first_value(column), LISTS):
        return list_labels(column, what)
    return named_classes(*factorize(column, what), what)


def holds_flags(column: Any) -> bool:
    if isinstance(first_value(column), LISTS):
        return False
    return all(value in (0, 1) for value in column.dropna().unique().tolist())


def holds_split_words(column: Any) -> bool:
    if not isinstance(first_value(column), str):
        return False
    words = {str(value).strip().lower() for value in column.dropna().unique().tolist()}
    return "train" in words and words <= {"", "none", *SPLIT_WORDS}


def name_parts(name: Hashable) -> tuple[int, set[str]]:
    """The split that a name such as is_train or val_mask_2 tells, or 0, and its other words."""
    text = str(name).lower()
    if NAME_PART.sub("", text).strip("0123456789_-.[] "):
        return 0, set()
    words = NAME_PART.findall(text)
    code = max((SPLIT_WORDS.get(word, 0) for word in words), default=0)
    return code, {word.removesuffix("s") if word != "is" else word for word in words} - {
        *SPLIT_WORDS
    }


def split_columns(table: Table, kept: Sequence[Hashable]) -> tuple[list[Hashable], list[Hashable]]:
    """The columns whose names say that they hold splits, and those that are masks."""
    parts = {name: name_parts(name) for name in table.names() if name not in kept}
    splits = [
        name
        for name, (code, words) in parts.items()
        if (not code and "split" in words) or holds_split_words(table[name])
    ]
    masks = {
        name: (code, words)
        for name, (code, words) in parts.items()
        if code and ("mask" in words or holds_flags(table[name]))
    }
    # Alone, valid or is_valid says many things.
    are_masks = any(code != CODES["val"] or "mask" in words for code, words in masks.values())
    return splits, list(masks) if are_masks else []


def are_surely_masks(table: Table, masks: Sequence[Hashable]) -> bool:
    """A lone in_training may be a feature, and so may rare words train and test of a vocabulary."""
    codes, words = zip(*map(name_parts, masks), strict=True)
    says = set().union(*words)
    is_common = 2 * sum(table[name].sum() for name in masks) > len(table.frame)
    if says - {"is", "in", "set", "flag"}:
        return True
    return bool(says or is_common) if len(set(codes)) > 1 else not says


def table_masks(table: Table, columns: Sequence[Hashable]) -> Masks:
    """Several columns of one kind are as many splits."""
    found: dict[int, list[Array]] = {}
    for name in columns:
        rows, values = factorize(table[name], table.place(name))
        code = name_parts(name)[0]
        words = dict.fromkeys(["", "none"], 0) | SPLIT_WORDS
        meanings: dict[Any, int] = {0: 0, 1: code} if code else words
        keys = [value.strip().lower() if isinstance(value, str) else value for value in values]
        if odd := [key for key in keys if key not in meanings]:
            remedy = "a mask has 0 and 1" if code else "use 'train', 'val', 'test' or nothing"
            raise Error(
                f"{table.place(name)} has {listing(map(str, odd))}; {remedy}. Masks have names "
                "such as train_mask or train_0, of which split_index chooses; give save "
                f"keep_columns=[{name!r}] if it is a feature"
            )
        codes = np.array([*(meanings[key] for key in keys), 0])[rows]
        for own in [code] if code else set(CODES.values()):
            found.setdefault(own, []).append(codes == own)
    return {code: np.stack(masks, axis=1) for code, masks in found.items()}
