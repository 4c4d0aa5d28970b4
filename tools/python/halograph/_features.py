"""Features, which are converted a block of rows at a time and so never copied whole."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from halograph._blocks import Block, Dense, Sparse
from halograph._files import SPARSE_DATASET_VERSION, Array, declare, read, write
from halograph._messages import Error, notice
from halograph._values import (
    as_indices,
    as_names,
    as_numbers,
    is_sparse_tensor,
    refuse_first,
    sparse_entries,
)

MAX_FEATURES = 1 << 24
BLOCK_VALUES = 1 << 22
# The rule for sparse storage, which must be that of data/dataset/dataset_features.c.
MOST_SMALL_VALUES, VALUES_PER_ENTRY = 16_000_000, 4


@dataclass
class Features:
    what: str
    rows: int
    width: int
    names: list[str] | None
    read: Callable[[int, int], Block]  # the rows from the first to below the second
    columns: list[Hashable] | None = None  # what the user calls the column of each
    row_entries: float | None = None  # their mean number, where the blocks are sparse

    def __post_init__(self) -> None:
        if self.width > MAX_FEATURES:
            raise Error(f"{self.what} has {self.width:,} features, above the limit of 2^24")

    def column(self, at: int) -> Hashable:
        return self.columns[at] if self.columns else self.names[at] if self.names else at

    def is_among(self, at: int, columns: Collection[Hashable]) -> bool:
        return self.column(at) in columns or bool(self.names and self.names[at] in columns)

    def chosen(self, places: Array, names: list[str] | None) -> "Features | None":
        """The features at these places, where -1 gives zeros."""

        def read(first: int, end: int) -> Block:
            return self.read(first, end).columns_at(places)

        columns = [self.column(at) for at in places.tolist()]
        chosen = replace(self, width=len(places), names=names, read=read, columns=columns)
        return chosen if columns else None

    def raw_blocks(self) -> Iterator[tuple[int, Block]]:
        # An entry also has a row and a column, and so takes as much room as five values.
        row_values = self.width if self.row_entries is None else 5 * self.row_entries + 1
        step = max(1, int(BLOCK_VALUES / row_values))
        for first in range(0, self.rows, step):
            given = self.read(first, min(first + step, self.rows))
            with np.errstate(over="ignore"):
                block = replace(given, values=given.values.astype(np.float32, copy=False))
            self.refuse(np.isinf(block.values), first, given, "features must be finite in float32")
            yield first, block

    def refuse(self, bad: Array, first: int, block: Block, rule: str) -> None:
        if bad.any():
            at = int(bad.argmax())
            row, column = block.place(at)
            name = repr(self.names[column]) if self.names else self.column(column)
            value = block.values.flat[at]
            raise Error(f"{self.what} has {value} in row {first + row}, column {name}; {rule}")

    def means(self) -> Array:
        sums, missing = np.zeros((2, self.width))
        for _, block in self.raw_blocks():
            gaps = np.isnan(block.values)
            block.reduce(np.add, np.where(gaps, 0, block.values), sums)
            block.reduce(np.add, gaps, missing)
        return np.asarray(sums / np.maximum(self.rows - missing, 1), np.float32)

    def blocks(self, fills: Array | None, quietly: bool = False) -> Iterator[Block]:
        """Finite float32 rows."""
        filled = 0
        for first, block in self.raw_blocks():
            gaps = np.isnan(block.values)
            if fills is None:
                self.refuse(gaps, first, block, "fill it, or give missing='zero' or 'mean'")
            elif gaps.any():
                filled += int(gaps.sum())
                block = replace(block, values=np.where(gaps, block.spread(fills), block.values))
            yield block
        if filled and not quietly:
            notice(f"{self.what}: filled {filled:,} missing values")


def tensor_reader(tensor: Any) -> tuple[Callable[[int, int], Block], int]:
    """With the number of entries."""
    (rows, columns), values = sparse_entries(tensor)

    def read(first: int, end: int) -> Block:
        own = slice(*np.searchsorted(rows, [first, end]))
        return Sparse(values[own], rows[own] - first, columns[own], end - first, tensor.shape[1])

    return read, len(values)


def scipy_reader(matrix: Any, what: str) -> tuple[Callable[[int, int], Block], int]:
    def read(first: int, end: int) -> Block:
        own = matrix[first:end].copy()
        own.sum_duplicates()
        own.eliminate_zeros()
        rows = np.repeat(np.arange(end - first), np.diff(own.indptr))
        return Sparse(as_numbers(own.data, what), rows, own.indices, *own.shape)

    return read, matrix.nnz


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

    def read(first: int, end: int) -> Block:
        return Dense(as_numbers(x[first:end], what).reshape(end - first, width))

    features = Features(what, rows, width, as_names(names, width, "feature_names"), read)
    if is_sparse_tensor(x) or (hasattr(x, "tocsr") and len(x.shape) == 2):
        features.read, entries = tensor_reader(x) if is_sparse_tensor(x) else scipy_reader(x, what)
        features.row_entries = entries / max(1, rows)
    return features if width > 0 else None


# In a dataset


def array_names(node_type: str | None) -> tuple[str, str]:
    """The dense one and the sparse one. None is for the features of all nodes."""
    if node_type is None:
        return "x", "x_sparse"
    return f"x_by_type/{node_type}", f"x_sparse_by_type/{node_type}"


def count_few_entries(blocks: Iterable[Block], values: int) -> int | None:
    """The nonzero ones among so many values, or None where those are to be stored dense."""
    if values <= MOST_SMALL_VALUES:
        return None
    entries = 0
    for block in blocks:
        entries += int(np.count_nonzero(block.values))
        if entries * VALUES_PER_ENTRY > values:
            return None
    return entries


def write_sparse(file: Any, name: str, blocks: Iterable[Block], entries: int) -> None:
    file.attrs["format_version"] = SPARSE_DATASET_VERSION
    indices = declare(file, f"{name}/indices", (entries,), np.int32)
    data = declare(file, f"{name}/data", (entries,), np.float32)
    lengths: list[Array] = [np.zeros(1, np.int64)]
    first = 0
    for block in blocks:
        own = block.sparse()
        own = own.entries(own.values != 0)
        places = slice(first, first := first + len(own.values))
        indices[places], data[places] = own.columns, own.values
        lengths.append(np.bincount(own.rows, minlength=len(own)))
    write(file, f"{name}/indptr", np.concatenate(lengths).cumsum(), np.int64)


def write_array(
    file: Any, node_type: str | None, pieces: Sequence[tuple[Features, Array | None]]
) -> None:
    """The rows of some features with their fills, one's after another's."""

    def blocks(quietly: bool = False) -> Iterator[Block]:
        return (block for own, fills in pieces for block in own.blocks(fills, quietly))

    dense_name, sparse_name = array_names(node_type)
    rows, width = sum(own.rows for own, _ in pieces), pieces[0][0].width
    if (entries := count_few_entries(blocks(quietly=True), rows * width)) is not None:
        write_sparse(file, sparse_name, blocks(), entries)
        return
    x, first = declare(file, dense_name, (rows, width), np.float32), 0
    for block in blocks():
        step = max(1, BLOCK_VALUES // width)
        # A sparse block may have far more rows than fit in memory as a dense one.
        for start in range(0, len(block), step):
            end = min(start + step, len(block))
            own = block if len(block) <= step else block.rows_at(np.arange(start, end))
            x[first + start : first + end] = own.dense()
        first += len(block)


def read_sparse(file: Any, name: str, count: int, width: int) -> Sparse:
    what = f"{file.filename}: {name}"
    indptr, indices, data = (read(file, f"{name}/{key}") for key in ("indptr", "indices", "data"))
    if indptr.shape != (count + 1,) or indices.shape != data.shape or data.ndim != 1:
        raise Error(
            f"{what} needs {count + 1:,} values in indptr, and as many in indices as in data; "
            "write the matrix again"
        )
    rule = "indptr must rise from 0 to {}"
    indptr = as_indices(indptr, len(data) + 1, f"{what}/indptr", rule)
    bad = np.diff(indptr, prepend=0) < 0
    bad[0], bad[-1] = indptr[0] != 0, indptr[-1] != len(data)
    refuse_first(bad, indptr, f"{what}/indptr", rule.format(len(data)))
    rows = np.repeat(np.arange(count), np.diff(indptr))
    columns = as_indices(indices, width, f"{what}/indices", "the columns are 0 to {}")
    bad = np.diff(rows * width + columns, prepend=-1) <= 0
    refuse_first(bad, columns, f"{what}/indices", "the indices of a row must rise")
    refuse_first(~np.isfinite(data), data, f"{what}/data", "features must be finite")
    return Sparse(data, rows, columns, count, width)


def read_array(file: Any, node_type: str | None, count: int, width: int) -> Block | None:
    """A sparse array does not tell its own width."""
    dense_name, sparse_name = array_names(node_type)
    if sparse_name in file:
        return read_sparse(file, sparse_name, count, width)
    return Dense(read(file, dense_name)) if dense_name in file else None
