"""A model's edge features, matched, filled and scaled as train/input/edge_input.c does."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from halograph._files import Array, read, read_names
from halograph._messages import Error
from halograph._trained import Columns, match_given, take_columns

MISSING_ENDING = " is missing"


def indicator_bases(names: list[str]) -> list[int]:
    """For each of the indicators, which come last, the feature whose gaps it marks."""
    bases: list[int] = []
    for at in reversed(range(len(names))):
        base = names[at].removesuffix(MISSING_ENDING)
        if base == names[at] or base not in names[:at]:
            break
        bases.insert(0, names.index(base))
    return bases


def given_columns(names: list[str]) -> Columns:
    """Those before the indicators. The numbered ones of a bare edge_attr have no names."""
    given = names[: len(names) - len(indicator_bases(names))]
    return Columns(len(given), None if given[:1] == ["edge_attr[0]"] else given)


@dataclass
class EdgeFeatures:
    names: list[str]
    in_attention: bool  # and else each node gets their means
    fills: Array
    moments: list[Array]  # the means and the deviations, or empty
    quantiles: list[Array]  # the values and their scores, or empty

    def stored(self, file: Any) -> Array:
        """The raw columns for a dataset's edges, before any are merged."""
        if not file["edge_index"].shape[1]:
            return np.zeros((0, len(self.names)), np.float32)
        if "edge_attr" not in file:
            raise Error(
                f"{file.filename} has no edge features, but the model was trained with "
                f"{self.names[0]!r}; give its edges the same columns"
            )
        values, names = read(file, "edge_attr"), read_names(file, "edge_feature_names") or []
        if names == self.names:
            return values
        what = f"{file.filename}'s edge_attr"
        given = take_columns(
            values, match_given(given_columns(names), given_columns(self.names), what)
        )
        return np.hstack([given, np.isnan(given[:, indicator_bases(self.names)])], dtype=np.float32)


def read_edge_features(file: Any) -> EdgeFeatures | None:
    """Of a model."""
    if not (names := read_names(file, "edge_feature_names")):
        return None

    def arrays(*endings: str) -> list[Array]:
        return [read(file, key) for end in endings if (key := f"edge_feature_{end}") in file]

    return EdgeFeatures(
        names,
        "convs.0.lin_edge.weight" in file,
        read(file, "edge_feature_fills"),
        arrays("mean", "deviation"),
        arrays("quantiles", "scores"),
    )


def averaged(values: Array, starts: Array) -> Array:
    """The mean of the known values in each run of rows."""
    if len(starts) == len(values):
        return values
    sums = np.add.reduceat(np.nan_to_num(values), starts, dtype=np.float64)
    known = np.add.reduceat(~np.isnan(values), starts, dtype=np.int64)
    return np.where(known > 0, sums / np.maximum(known, 1), np.nan).astype(np.float32)
