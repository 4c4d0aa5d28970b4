"""Edges in a dataset's order, with repeats merged and reverses added."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from halograph._files import Array
from halograph._messages import Error
from halograph._values import refuse_first


@dataclass
class Edges:
    sources: Array
    targets: Array
    weights: Array | None = None  # float32
    types: Array | None = None

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, chosen: Array) -> "Edges":
        weights = None if self.weights is None else self.weights[chosen]
        types = None if self.types is None else self.types[chosen]
        return Edges(self.sources[chosen], self.targets[chosen], weights, types)

    def runs(self) -> tuple[Array, Array]:
        """The stable order by target, source and type, and where each run of equals starts."""
        pairs = self.targets.astype(np.int64) << 32 | self.sources
        keys = [pairs] if self.types is None else [self.types, pairs]
        order = np.lexsort(keys)
        starts = np.zeros(len(order), bool)
        starts[:1] = True
        for key in keys:
            starts[1:] |= np.diff(key[order]) != 0
        return order, np.flatnonzero(starts)

    def merged(self) -> "Edges":
        """Sorted, and with the weights of repeats added."""
        order, starts = self.runs()
        edges = self[order[starts]]
        if self.weights is not None and len(edges) < len(self):
            sums = np.add.reduceat(self.weights[order], starts, dtype=np.float64)
            if sums.max() > np.finfo(np.float32).max:
                raise Error("the weights of a repeated edge add up to more than float32 holds")
            edges.weights = sums.astype(np.float32)
        return edges

    def mirrored(self) -> "Edges":
        """With each missing reverse. For edges without types."""
        both = concatenate([self, Edges(self.targets, self.sources, self.weights)])
        order, starts = both.runs()
        return both[order[starts]]


def concatenate(pieces: Sequence[Edges]) -> Edges:
    """Beside weighted edges, others have the weight 1."""
    edges = Edges(
        np.concatenate([piece.sources for piece in pieces], dtype=np.int32),
        np.concatenate([piece.targets for piece in pieces], dtype=np.int32),
    )
    if any(piece.weights is not None for piece in pieces):
        edges.weights = np.concatenate(
            [np.ones(len(p), np.float32) if p.weights is None else p.weights for p in pieces]
        )
    if types := [piece.types for piece in pieces if piece.types is not None]:
        edges.types = np.concatenate(types, dtype=np.int32)
    return edges


def as_weights(values: Array, what: str) -> Array:
    good = (values >= 0) & (values <= np.finfo(np.float32).max)
    refuse_first(~good, values, what, "weights must be finite and not negative")
    return values.astype(np.float32)
