"""Compares `partition --method shrink` with METIS alone: time, peak memory and halos."""

import json
import math
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from commands import run, run_measured, say, table_head, table_row

PARTS = 8
# METIS alone takes about 6 GB for each unit of scale.
LARGEST_METIS_SCALE = 2
PUBLIC = {
    "tolokers": "tolokers/tolokers.npz",
    "blogcatalog": "blogcatalog/edges.csv",
    "facebook": "facebook/facebook_edges.csv",
    "cnr-2000": "cnr-2000/edge.csv.gz",
    "ogbl_ddi": "ogbl_ddi/raw/edge.csv.gz",
}
HEADER = table_head(
    "graph | edges | seconds, metis | seconds, shrink | speed-up | peak GB, metis "
    "| peak GB, shrink | halo nodes, metis | halo nodes, shrink | halo ratio"
)
STAR_LEAVES = 2_000_000
# Gives `synth --like products` as many edges as that star has in both directions.
STAR_SCALE = 0.0325


def partition(halograph: Path, dataset: Path, method: str) -> tuple[float, float, int, int]:
    """Seconds, peak GB, halo nodes and edges.

    The peak covers both processes: METIS's is forked, so its pages include its parent's.
    """
    folder = dataset.with_suffix(".parts")
    os.sync()  # so that this run does not wait for an earlier one's writes
    options = ("--parts", PARTS, "--method", method, "-o", folder)
    _, seconds, peak = run_measured(halograph, "partition", dataset, *options)
    report = json.loads(run(halograph, "info", folder, "--json").stdout)
    shutil.rmtree(folder)
    return seconds, peak, sum(report["halo_nodes"]), sum(report["edges"])


def compare(halograph: Path, name: str, dataset: Path, with_metis: bool = True) -> str:
    say(f"partitioning {name}")
    seconds, peak, halo, edges = partition(halograph, dataset, "shrink")
    metis = partition(halograph, dataset, "metis") if with_metis else (math.nan,) * 4
    metis_seconds, metis_peak, metis_halo, _ = metis
    dataset.unlink()
    times = f"{metis_seconds:.1f} | {seconds:.1f} | {metis_seconds / seconds:.2f}"
    peaks = f"{metis_peak:.2f} | {peak:.2f}"
    halos = f"{metis_halo:,} | {halo:,} | {halo / max(metis_halo, 1):.3f}"
    return table_row(name, f"{edges:,}", times, peaks, halos).replace("nan", "")


def star_lines(halograph: Path, scale: float, scratch: Path) -> Iterator[str]:
    """A star, and an ordinary graph of as many edges. Neither grows with a scale above 1."""
    dataset, edges, scale = scratch / "graph.h5", scratch / "star.csv", min(scale, 1)
    leaves = max(2, round(STAR_LEAVES * scale))
    edges.write_text("".join(f"0,{leaf}\n" for leaf in range(1, leaves + 1)))
    run(halograph, "import", "--edges", edges, "--undirected", "-o", dataset)
    edges.unlink()
    yield compare(halograph, "star", dataset)
    run(halograph, "synth", "--like", "products", "--scale", STAR_SCALE * scale, "-o", dataset)
    yield compare(halograph, "products, as many edges", dataset)


def table_lines(halograph: Path, data: Path, scale: float, scratch: Path) -> Iterator[str]:
    """A Markdown table, line by line as it is measured."""
    yield HEADER
    dataset = scratch / "graph.h5"
    for name, file in PUBLIC.items():
        source = data / file
        if not source.is_file():
            say(f"skipping {name}: there is no {source}; --data names the folder that has it")
            continue
        as_table = [] if source.suffix == ".npz" else ["--edges"]
        run(halograph, "import", *as_table, source, "--undirected", "-o", dataset)
        yield compare(halograph, name, dataset)
    yield from star_lines(halograph, scale, scratch)
    run(halograph, "synth", "--like", "products", "--scale", scale, "-o", dataset)
    yield compare(halograph, f"products x{scale:g}", dataset, scale <= LARGEST_METIS_SCALE)
