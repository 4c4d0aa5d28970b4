"""Compares `partition --method shrink` with METIS alone: time, peak memory and halos."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from commands import CommandError, run, say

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
HEADER = (
    "| graph | edges | seconds, metis | seconds, shrink | speed-up | peak GB, metis "
    "| peak GB, shrink | halo nodes, metis | halo nodes, shrink | halo ratio |\n"
    + "| --- " * 10
    + "|"
)
STAR_LEAVES = 2_000_000
# Gives `synth --like products` as many edges as that star has in both directions.
STAR_SCALE = 0.0325


@dataclass(frozen=True)
class Outcome:
    edges: int
    seconds: float
    gigabytes: float
    halo_nodes: int


def partition(halograph: Path, dataset: Path, method: str) -> Outcome:
    """The peak covers both processes: METIS's is forked, so its pages include its parent's."""
    folder = dataset.with_suffix(".parts")
    words = [halograph, "partition", dataset, "--parts", PARTS, "--method", method, "-o", folder]
    command = [str(word) for word in words]
    os.sync()  # so that this run does not wait for an earlier one's writes
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, encoding="utf-8"
    ) as process:
        stderr = process.stderr.read() if process.stderr else ""
        _, ending, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(ending)
    seconds = time.perf_counter() - start
    if process.returncode != 0:
        raise CommandError(subprocess.CompletedProcess(command, process.returncode, "", stderr))
    report = json.loads(run(halograph, "info", folder, "--json").stdout)
    shutil.rmtree(folder)
    gigabytes = usage.ru_maxrss * 1024 / 1e9
    return Outcome(sum(report["edges"]), seconds, gigabytes, sum(report["halo_nodes"]))


def compare(halograph: Path, name: str, dataset: Path, with_metis: bool = True) -> str:
    say(f"partitioning {name}")
    shrink = partition(halograph, dataset, "shrink")
    metis = partition(halograph, dataset, "metis") if with_metis else None
    dataset.unlink()
    cells = [
        name,
        f"{shrink.edges:,}",
        f"{metis.seconds:.1f}" if metis else "",
        f"{shrink.seconds:.1f}",
        f"{metis.seconds / shrink.seconds:.2f}" if metis else "",
        f"{metis.gigabytes:.2f}" if metis else "",
        f"{shrink.gigabytes:.2f}",
        f"{metis.halo_nodes:,}" if metis else "",
        f"{shrink.halo_nodes:,}",
        f"{shrink.halo_nodes / max(1, metis.halo_nodes):.3f}" if metis else "",
    ]
    return f"| {' | '.join(cells)} |"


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
