"""A block of feature rows. The two kinds have the same methods, and a sparse one's cost goes with
its entries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from halograph._files import Array
from halograph._trained import take_columns


@dataclass
class Dense:
    values: Array  # [rows, width]

    def __len__(self) -> int:
        return len(self.values)

    def place(self, at: int) -> tuple[int, int]:
        """The row and the column of values.flat[at]."""
        return divmod(at, self.values.shape[1])

    def spread(self, by_column: Array) -> Array:
        """What each of `values` has in its column."""
        return by_column

    def reduce(self, ufunc: np.ufunc, values: Array, into: Array) -> None:
        """Combines each column of an array like `values` into its place of `into`."""
        ufunc(into, ufunc.reduce(values, axis=0, dtype=into.dtype, initial=0), out=into)

    def rows_at(self, places: Array) -> "Dense":
        """The places must rise."""
        return Dense(self.values[places])

    def columns_at(self, places: Array) -> "Dense":
        """The places are distinct, but for -1, which gives zeros."""
        return Dense(take_columns(self.values, places))

    def dense(self) -> Array:
        return self.values

    def sparse(self) -> "Sparse":
        """With an entry for -0.0, whose sign counts in the fingerprint of a dense array."""
        rows, columns = np.nonzero((self.values != 0) | np.signbit(self.values))
        return Sparse(self.values[rows, columns], rows, columns, len(self), self.values.shape[1])


@dataclass
class Sparse:
    """Distinct entries, by row and then by column. Some may be zero."""

    values: Array
    rows: Array
    columns: Array
    count: int
    width: int

    def __len__(self) -> int:
        return self.count

    def entries(self, chosen: Array) -> "Sparse":
        arrays = self.values[chosen], self.rows[chosen], self.columns[chosen]
        return Sparse(*arrays, self.count, self.width)

    def place(self, at: int) -> tuple[int, int]:
        return int(self.rows[at]), int(self.columns[at])

    def spread(self, by_column: Array) -> Array:
        return np.asarray(by_column[self.columns])

    def reduce(self, ufunc: np.ufunc, values: Array, into: Array) -> None:
        ufunc.at(into, self.columns, values)

    def rows_at(self, places: Array) -> "Sparse":
        kept = self.entries(np.isin(self.rows, places))
        return replace(kept, rows=np.searchsorted(places, kept.rows), count=len(places))

    def columns_at(self, places: Array) -> "Sparse":
        place_of = np.full(self.width, -1)
        place_of[places[places >= 0]] = np.flatnonzero(places >= 0)
        moved = replace(self, columns=place_of[self.columns], width=len(places))
        kept = moved.entries(moved.columns >= 0)
        return kept.entries(np.lexsort((kept.columns, kept.rows)))

    def dense(self) -> Array:
        values = np.zeros((self.count, self.width), self.values.dtype)
        values[self.rows, self.columns] = self.values
        return values

    def sparse(self) -> "Sparse":
        return self


Block = Dense | Sparse


def side_by_side(blocks: Sequence[Sparse]) -> Sparse:
    starts = np.cumsum([0, *(block.width for block in blocks)])
    joined = Sparse(
        np.concatenate([block.values for block in blocks]),
        np.concatenate([block.rows for block in blocks]),
        np.concatenate([block.columns + starts[at] for at, block in enumerate(blocks)]),
        len(blocks[0]),
        int(starts[-1]),
    )
    return joined.entries(np.argsort(joined.rows, kind="stable"))
