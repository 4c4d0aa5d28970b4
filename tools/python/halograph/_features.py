"""Features, which are converted a block of rows at a time and so never copied whole."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from halograph._files import Array
from halograph._messages import Error, notice
from halograph._trained import take_columns
from halograph._values import as_names, as_numbers, is_sparse_tensor, sparse_entries

MAX_FEATURES = 1 << 24
BLOCK_VALUES = 1 << 22


@dataclass
class Features:
    what: str
    rows: int
    width: int
    names: list[str] | None
    read: Callable[[int, int], Array]  # the rows from the first to below the second
    columns: list[Hashable] | None = None  # what the user calls the column of each

    def __post_init__(self) -> None:
        if self.width > MAX_FEATURES:
            raise Error(f"{self.what} has {self.width:,} features, above the limit of 2^24")

    def column(self, at: int) -> Hashable:
        return self.columns[at] if self.columns else self.names[at] if self.names else at

    def is_among(self, at: int, columns: Collection[Hashable]) -> bool:
        return self.column(at) in columns or bool(self.names and self.names[at] in columns)

    def chosen(self, places: Array, names: list[str] | None) -> "Features | None":
        """The features at these places, where -1 gives zeros."""

        def read(first: int, end: int) -> Array:
            return take_columns(self.read(first, end), places)

        columns = [self.column(at) for at in places.tolist()]
        return (
            Features(self.what, self.rows, len(places), names, read, columns) if columns else None
        )

    def raw_blocks(self) -> Iterator[tuple[int, Array]]:
        step = max(1, BLOCK_VALUES // self.width)
        for first in range(0, self.rows, step):
            given = self.read(first, min(first + step, self.rows))
            with np.errstate(over="ignore"):
                block = given.astype(np.float32, copy=False)
            self.refuse(np.isinf(block), first, given, "features must be finite in float32")
            yield first, block

    def refuse(self, bad: Array, first: int, block: Array, rule: str) -> None:
        if bad.any():
            row, column = divmod(int(bad.argmax()), self.width)
            name = repr(self.names[column]) if self.names else self.column(column)
            value = block[row, column]
            raise Error(f"{self.what} has {value} in row {first + row}, column {name}; {rule}")

    def means(self) -> Array:
        sums, counts = np.zeros(self.width), np.zeros(self.width)
        for _, block in self.raw_blocks():
            sums += np.nansum(block, axis=0, dtype=np.float64)
            counts += (~np.isnan(block)).sum(axis=0)
        return np.asarray(sums / np.maximum(counts, 1), np.float32)

    def blocks(self, fills: Array | None) -> Iterator[tuple[int, Array]]:
        """Finite float32 rows, with the number of the first."""
        filled = 0
        for first, block in self.raw_blocks():
            gaps = np.isnan(block)
            if fills is None:
                self.refuse(gaps, first, block, "fill it, or give missing='zero' or 'mean'")
            elif gaps.any():
                filled += int(gaps.sum())
                block = np.where(gaps, fills, block)
            yield first, block
        if filled:
            notice(f"{self.what}: filled {filled:,} missing values")


def sparse_reader(tensor: Any) -> Callable[[int, int], Array]:
    (rows, columns), values = sparse_entries(tensor)

    def read(first: int, end: int) -> Array:
        entries = slice(*np.searchsorted(rows, [first, end]))
        block = np.zeros((end - first, tensor.shape[1]), values.dtype)
        block[rows[entries] - first, columns[entries]] = values[entries]
        return block

    return read


def matrix_features(x: Any, names: Iterable[Any] | None, what: str) -> Features | None:
    if x is None:
        as_names(names, 0, "feature_names")
        return None
    if hasattr(x, "to_torch_sparse_coo_tensor"):
        x = x.to_torch_sparse_coo_tensor()
    elif hasattr(x, "tocsr"):
        x = x.tocsr()
    elif hasattr(x, "iloc") or not hasattr(x, "shape"):
        x = as_numbers(x, what)
    if len(x.shape) not in (1, 2):
        raise Error(f"{what} has the shape {list(x.shape)}, but needs [nodes, features]")
    rows, width = x.shape[0], x.shape[1] if len(x.shape) == 2 else 1
    if is_sparse_tensor(x) and (len(x.shape) == 1 or x.dense_dim() > 0):
        x = x.to_dense()

    def read(first: int, end: int) -> Array:
        return as_numbers(x[first:end], what).reshape(end - first, width)

    texts = as_names(names, width, "feature_names")
    reader = sparse_reader(x) if is_sparse_tensor(x) else read
    return Features(what, rows, width, texts, reader) if width > 0 else None
