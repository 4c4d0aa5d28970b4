"""The floor: what a step's dense and sparse products alone take, at the best rates measured.

Everything else counts as free, and zeros count in full. A pruned layer's dense products count by
its rows, and its sparse ones by its entries. GAT's attention counts as three sparse products of
the layer's width: one forward and two backward.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from commands import BenchError

PLAN_LINE = re.compile(
    r"training layer \d+: (\d+) -> (\d+), (transform first|aggregate first|constant aggregation), "
    r"([\d,]+) of [\d,]+ rows, ([\d,]+) entries"
)


@dataclass(frozen=True)
class Products:
    """Those of one step."""

    dense_flops: int
    sparse_entries: dict[tuple[int, str], int]  # by width, and "forward" or "backward"

    @property
    def widths(self) -> list[int]:
        return sorted({width for width, _ in self.sparse_entries})


def planned_products(model: str, layers: int, log: str) -> Products:
    """Reads the plan from a rank's log."""
    plan = PLAN_LINE.findall(log)
    if len(plan) != layers:
        raise BenchError(f"the run's log gives the plan of {len(plan)} layers, not of {layers}")
    flops, previous_rows = 0, 0
    sparse: dict[tuple[int, str], int] = defaultdict(int)
    for index, (*widths, order, rows_text, entries_text) in enumerate(plan):
        inputs, outputs = map(int, widths)
        rows, entries = (int(text.replace(",", "")) for text in (rows_text, entries_text))
        first = index == 0  # which passes no gradient on
        # The log lacks the first layer's sources, which are at least its targets.
        sources, previous_rows = (rows if first else previous_rows), rows
        multiplied = sources if order == "transform first" else rows
        multiplied += rows if model == "sage" else 0
        flops += (2 if first else 3) * 2 * multiplied * inputs * outputs
        if order == "transform first":
            # The first of GAT's two backward passes goes by target, like the forward pass.
            sparse[outputs, "forward"] += entries * (2 if model == "gat" else 1)
            sparse[outputs, "backward"] += entries
        elif order == "aggregate first":
            sparse[inputs, "forward"] += entries
            sparse[inputs, "backward"] += 0 if first else entries
    return Products(flops, dict(sparse))


def floor_seconds(products: Products, rates: dict[str, Any]) -> float:
    """`rates` is what floor.c prints."""
    dense = products.dense_flops / max(rates["dense_flops"].values())
    sparse = sum(
        entries / rates["entries"] * min(rates["sparse_seconds"][str(width)][direction].values())
        for (width, direction), entries in products.sparse_entries.items()
    )
    return float(dense + sparse)
