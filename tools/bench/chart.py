"""A bar chart of the speed-ups over the fastest peer, as SVG."""

import math
from html import escape
from statistics import geometric_mean

from results import Record
from suites import BF16, PLAIN
from workloads import MAIN

# The chart brings its own background: an image cannot know the colour of the page around it.
STYLE = """
text { font: 13px system-ui, Helvetica, Arial, sans-serif; fill: #1f2328 }
.strong { font-weight: 600 } .title { font-size: 16px } .faint { font-size: 12px; fill: #59636e }
.page { fill: #fff } .grid { stroke: #d8dee4 } .peer { stroke: #1f2328; stroke-dasharray: 4 3 }
.fp32 { fill: #2f7bd9 } .bf16 { fill: #e0862b }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .faint { fill: #9198a1 }
  .page { fill: #0d1117 } .grid { stroke: #30363d } .peer { stroke: #e6edf3 }
}
"""
WIDTH, LEFT, RIGHT, TOP, BOTTOM, MARGIN = 720, 136, 60, 68, 36, 16
BAR, GAP = 18, 12
MEAN = "geometric mean"


def speedups(record: Record) -> dict[str, dict[str, float]]:
    """By precision and workload."""
    series: dict[str, dict[str, float]] = {}
    for precision, variant, suites in [
        ("fp32", PLAIN, ["precision", "main"]),
        ("bf16", BF16, ["precision"]),
    ]:
        for result in (result for suite in suites for result in record.of_suite(suite)):
            if speedup := result.speedup(variant.name):
                series.setdefault(precision, {})[result.workload] = speedup[0]
    for values in series.values():
        if len(values) > 1:
            values[MEAN] = geometric_mean(values.values())
    return series


def text(x: float, y: float, words: str, style: str = "", anchor: str = "start") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} class="{style}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, style: str) -> str:
    size = f'width="{width:.1f}" height="{height:.1f}"'
    return f'<rect x="{x:.1f}" y="{y:.1f}" {size} rx="2" class="{style}"/>'


def rule(x: float, end: float, style: str) -> str:
    return f'<path d="M{x:.1f} {TOP - 4}V{end:.1f}" class="{style}"/>'


def chart(record: Record) -> str | None:
    """None where no peer was timed on a main workload."""
    series = speedups(record)
    if not series:
        return None
    names = [name for name in [*MAIN, MEAN] if any(name in values for values in series.values())]
    largest = max(1, *(value for values in series.values() for value in values.values()))
    unit, group = (WIDTH - LEFT - RIGHT) / largest, BAR * len(series) + GAP
    end = TOP + group * len(names) - GAP / 2
    height = end + BOTTOM

    title = "Training steps: speed-up over the fastest peer"
    shapes = [box(0, 0, WIDTH, height, "page"), text(MARGIN, 26, title, "strong title")]
    shapes.append(text(MARGIN, 46, record.conditions, "faint"))
    for index, precision in enumerate(reversed(series)):
        left = WIDTH - 70 * (index + 1)
        shapes += [box(left, 15, 12, 12, precision), text(left + 17, 26, precision)]
    step = next(s for s in (1, 2, 5, 10, 20, 50, math.ceil(largest)) if largest / s <= 8)
    for tick in range(step, int(largest) + 1, step):
        if tick * unit > unit + 40:  # clear of the peer's label
            x = LEFT + tick * unit
            shapes += [rule(x, end, "grid"), text(x, end + 17, f"{tick}×", "faint", "middle")]

    for row, name in enumerate(names):
        y, style = TOP + row * group, "strong" if name == MEAN else ""
        shapes.append(text(LEFT - 10, y + (group - GAP) / 2 + 4, name, style, "end"))
        for precision, values in series.items():
            if value := values.get(name):
                shapes.append(box(LEFT, y, value * unit, BAR - 2, precision))
                shapes.append(text(LEFT + value * unit + 6, y + 13, f"{value:.1f}×", style))
            y += BAR
    shapes += [
        rule(LEFT + unit, end, "peer"),
        text(LEFT + unit, end + 17, "peer", "faint", "middle"),
    ]

    size = f'width="{WIDTH}" height="{height:.0f}" viewBox="0 0 {WIDTH} {height:.0f}"'
    head = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img">',
        f"<title>{title}</title>",
    ]
    return "\n".join([*head, f"<style>{STYLE}</style>", *shapes, "</svg>\n"])
