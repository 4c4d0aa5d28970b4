"""Trains the GCN recipes on 4 ranks in each mode of halo exchange, and plots score against bytes.

Runs stay in the folder, so a second call trains only those that are missing.
"""

import argparse
import json
import math
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev

from chart import STYLE, box, text
from commands import DATA, ROOT, run, say, table_head, table_row
from measure import mpi_settings

RANKS = 4
PATIENT = {"OMP_WAIT_POLICY": "passive", "OMPI_MCA_mpi_yield_when_idle": "1"}
HUMLOC_TABLES = ("edges edge_list", "features features", "labels labels", "split split")
METRICS = {"Cora": "accuracy", "HumLoc": "micro_f1", "Tolokers": "roc_auc"}
# By the legend's entries. The points of each are joined by a line.
FAMILIES = {
    "exact": [""],
    "--halo-bits 8, 4": ["--halo-bits 8", "--halo-bits 4"],
    "--stale 4, 32 with gradients": ["--stale 4 --stale-gradients", "--stale 32 --stale-gradients"],
    "--stale auto, drift 0.1, 0.4, 0.8": [
        "--stale auto --stale-drift 0.1",
        "--stale auto",
        "--stale auto --stale-drift 0.8",
    ],
}
MODES = [mode for modes in FAMILIES.values() for mode in modes]
COLOURS = ["#8b949e", "#2da44e", "#e0862b", "#2f7bd9"]
PANEL_WIDTH, PANEL_HEIGHT, LEFT, TOP, BOTTOM = 225, 220, 50, 96, 52


@dataclass(frozen=True)
class Result:
    halo_bytes: float
    val: list[float]  # in percent, by seed
    test: list[float]


def sources(name: str, data: Path) -> list[object]:
    if name == "HumLoc":
        pairs = [table.split() for table in HUMLOC_TABLES]
        return [f"--{option}={data / 'humloc' / file}.csv" for option, file in pairs]
    return [data / "cora-planetoid" if name == "Cora" else data / "tolokers" / "tolokers.npz"]


def make_parts(arguments: argparse.Namespace, name: str) -> Path:
    folder: Path = arguments.folder / name
    if not (folder / "parts").exists():
        folder.mkdir(parents=True, exist_ok=True)
        dataset = folder / "data.h5"
        run(
            arguments.program,
            "import",
            *sources(name, arguments.data),
            "--undirected",
            "-o",
            dataset,
        )
        run(arguments.program, "partition", dataset, "--parts", RANKS, "-o", folder / "parts")
    return folder / "parts"


def train(arguments: argparse.Namespace, name: str, mode: str) -> Result:
    parts, summaries = make_parts(arguments, name), []
    for seed in range(arguments.seeds):
        folder = parts.parent / f"{''.join(mode.split()).lstrip('-') or 'exact'}-seed-{seed}"
        if not (folder / "summary.json").exists():
            say(f"{name}: {mode or 'exact'}, seed {seed}")
            recipe = ROOT / "recipes" / f"{name.lower()}-gcn.conf"
            run(
                *("mpirun", "-n", RANKS, arguments.program, "train", parts, "--config", recipe),
                *(*mode.split(), "--seed", seed, "--threads", 1, "--resume", "-o", folder),
                env=mpi_settings(cautious=True) | PATIENT,
            )
        summaries.append(json.loads((folder / "summary.json").read_text()))
    val, test = (
        [100 * summary[split][METRICS[name]] for summary in summaries] for split in ("val", "test")
    )
    return Result(mean(summary["halo_bytes"] for summary in summaries), val, test)


def spread(scores: list[float]) -> float:
    return stdev(scores) if len(scores) > 1 else 0


def table(results: dict[str, dict[str, Result]]) -> str:
    lines = [table_head("data | mode | seeds | halo, MB | fewer than exact | validation | test")]
    for name, by_mode in results.items():
        for mode, result in by_mode.items():
            saving = by_mode[""].halo_bytes / result.halo_bytes
            scores = [
                f"{mean(each):.2f} ± {spread(each):.2f}" for each in (result.val, result.test)
            ]
            sizes = f"{result.halo_bytes / 1e6:.2f}", f"{saving:.1f}"
            lines.append(
                table_row(name, f"`{mode}`" if mode else "exact", len(result.test), *sizes, *scores)
            )
    return "\n".join(lines)


def line(points: list[tuple[float, float]], style: str) -> str:
    return f'<path d="M{"L".join(f"{x:.1f} {y:.1f}" for x, y in points)}" fill="none" {style}/>'


def dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" fill="{colour}"/>'


def panel(left: float, name: str, results: dict[str, Result]) -> list[str]:
    exact, right, bottom = results[""], left + PANEL_WIDTH, TOP + PANEL_HEIGHT
    low = math.floor(min(mean(each.test) - spread(each.test) for each in results.values()))
    high = 1 + math.floor(max(mean(each.test) + spread(each.test) for each in results.values()))
    decades = math.log10(1.5 * exact.halo_bytes / min(each.halo_bytes for each in results.values()))

    def x_of(share: float) -> float:
        return right - 10 + (PANEL_WIDTH - 10) * math.log10(share) / max(decades, 1)

    def y_of(score: float) -> float:
        return bottom - PANEL_HEIGHT * (score - low) / (high - low)

    shapes = [text(left, TOP - 12, f"{name}, {METRICS[name]}", "strong")]
    for tick in range(low, high + 1, math.ceil((high - low) / 6)):
        shapes.append(line([(left, y_of(tick)), (right, y_of(tick))], 'class="grid"'))
        shapes.append(text(left - 6, y_of(tick) + 4, str(tick), "faint", "end"))
    for saving in (1, 10, 30, 100, 1000):
        if (x := x_of(1 / saving)) >= left:
            shapes.append(line([(x, TOP), (x, bottom)], 'class="grid"'))
            shapes.append(
                text(x, bottom + 17, f"1/{saving}" if saving > 1 else "1", "faint", "middle")
            )
    least = y_of(max(mean(exact.test) - 0.5, low))
    shapes.append(line([(left, least), (right, least)], 'class="peer"'))
    for modes, colour in zip(FAMILIES.values(), COLOURS, strict=True):
        points = []
        for result in (results[mode] for mode in modes if mode in results):
            x, score = x_of(result.halo_bytes / exact.halo_bytes), mean(result.test)
            ends = [(x, y_of(score + side * spread(result.test))) for side in (-1, 1)]
            shapes += [line(ends, f'stroke="{colour}"'), dot(x, y_of(score), colour)]
            points.append((x, y_of(score)))
        if len(points) > 1:
            shapes.append(line(points, f'stroke="{colour}" stroke-width="2"'))
    return shapes


def chart(results: dict[str, dict[str, Result]]) -> str:
    width, height = (LEFT + PANEL_WIDTH) * len(METRICS) + 16, TOP + PANEL_HEIGHT + BOTTOM
    title = f"Test score against halo bytes, on {RANKS} ranks: mean and deviation over seeds"
    shapes = [box(0, 0, width, height, "page"), text(16, 26, title, "strong title")]
    x = 20.0
    for family, colour in zip(FAMILIES, COLOURS, strict=True):
        shapes += [dot(x, 48, colour), text(x + 10, 52, family)]
        x += 40 + 6.5 * len(family)
    for index, (name, by_mode) in enumerate(results.items()):
        shapes += panel(LEFT + index * (LEFT + PANEL_WIDTH), name, by_mode)
    axis = (
        "Halo bytes, as a share of exact training's. The dashed line is half a point below exact."
    )
    shapes.append(text(width / 2, height - 12, axis, "faint", "middle"))
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img">'
    return "\n".join([head, f"<title>{title}</title><style>{STYLE}</style>", *shapes, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "halograph")
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--folder", type=Path, default=ROOT / "build" / "bench" / "halo-modes")
    parser.add_argument("--graph", action="append", choices=METRICS, help="all by default")
    parser.add_argument("--mode", action="append", help="its options; exact training is always run")
    parser.add_argument("--seeds", type=int, default=5, help="of each mode")
    arguments = parser.parse_args()
    modes = ["", *arguments.mode] if arguments.mode else MODES
    results = {
        name: {mode: train(arguments, name, mode) for mode in modes}
        for name in arguments.graph or METRICS
    }
    print(table(results))
    (arguments.folder / "halo-modes.svg").write_text(chart(results))
    say(f"wrote {arguments.folder / 'halo-modes.svg'}")


if __name__ == "__main__":
    main()
