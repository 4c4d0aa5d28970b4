#!/usr/bin/env python3
"""Times training steps of halograph beside DGL and PyG, on the same graphs and cores.

The programs take turns, so that a machine's changing load falls on all alike. A time is the median
over the rounds of each round's median step. A peer is timed with an allocator that keeps freed
memory in huge pages, which makes it faster, and its peak memory is taken without, which makes it
smaller. Peers that are missing are installed with micromamba under build/peers.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from workloads import WORKLOADS, Workload

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent.parent / "build"

PEER_PACKAGES = {
    "dgl": "dgl=2.2.1 pytorch=*=cpu_mkl* numpy<2 torchdata<0.9 pandas pydantic pyyaml h5py",
    "pyg": "python=3.11 pytorch=*=cpu_mkl* pytorch_geometric h5py",
}
TUNED_ALLOCATOR = {
    "THP_MEM_ALLOC_ENABLE": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": "16000000000",
}
# The peak is reached in the second step, the first with the optimiser's state.
MEMORY_EPOCHS = 2

ROW = "{:<13} {:<10} {:>9} {:>17} {:>8} {:>8} {:>13}  {}"
HEADER = ROW.format(
    "workload", "program", "s/epoch", "range", "speed-up", "peak MB", "memory share", "preparation"
)
LEGEND = "speed-up: the peer's time over halograph's; memory share: halograph's over the peer's"


class BenchError(Exception):
    pass


@dataclass
class Measurement:
    """One program on one workload."""

    version: str = ""
    round_seconds: list[float] = field(default_factory=list)
    peak_rss_mb: float = 0

    @property
    def epoch_seconds(self) -> float:
        return statistics.median(self.round_seconds)


@dataclass
class Comparison:
    name: str
    peers: dict[str, Measurement]
    halograph: Measurement = field(default_factory=Measurement)
    threads: int = 0
    partition_seconds: float = 0  # once per graph
    preparation_seconds: float = 0  # once per run

    def speedup(self, peer: str) -> float:
        return self.peers[peer].epoch_seconds / self.halograph.epoch_seconds

    def memory_share(self, peer: str) -> float:
        return self.halograph.peak_rss_mb / self.peers[peer].peak_rss_mb


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run(*words: object, env: dict[str, str] | None = None) -> str:
    """Returns the command's stdout. Inherited settings that would favour one side are dropped."""
    command = [str(word) for word in words]
    dropped = {*TUNED_ALLOCATOR, "OPENBLAS_CORETYPE"}
    inherited = {name: value for name, value in os.environ.items() if name not in dropped}
    try:
        done = subprocess.run(
            command, env=inherited | (env or {}), capture_output=True, text=True, check=False
        )
    except OSError as error:
        raise BenchError(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode != 0:
        ending = (
            f"signal {-done.returncode}" if done.returncode < 0 else f"status {done.returncode}"
        )
        raise BenchError(f"{shlex.join(command)} ended with {ending}\n{done.stderr.rstrip()}")
    return done.stdout


def install_peer(peer: str) -> Path:
    """Returns the peer's interpreter. The stamp tells a whole installation from a broken one."""
    prefix, packages = BUILD / "peers" / peer, PEER_PACKAGES[peer]
    stamp = prefix / "installed-packages"
    if not stamp.exists() or stamp.read_text() != packages:
        if not shutil.which("micromamba"):
            raise BenchError(
                f"micromamba is needed to install {peer}; install it, or give --{peer}-python"
            )
        say(f"installing {peer} in {prefix}, which takes a few minutes and gigabytes")
        shutil.rmtree(prefix, ignore_errors=True)
        run("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *packages.split())
        stamp.write_text(packages)
    return prefix / "bin" / "python"


@dataclass
class Bench:
    halograph: Path
    interpreters: dict[str, Path]
    rounds: int
    epochs: int
    scale: float
    threads: int | None

    def train_halograph(self, workload: Workload, parts: Path, result: Comparison) -> None:
        folder = parts.with_name("run")
        options = [*workload.model_options(), f"--epochs={self.epochs}"]
        options += [f"--threads={self.threads}"] if self.threads else []
        run(self.halograph, "train", parts, *options, "-o", folder, "--force")
        summary = json.loads((folder / "summary.json").read_text())
        own = result.halograph
        own.version = summary["version"]
        own.round_seconds.append(summary["epoch_seconds"])
        own.peak_rss_mb = max(own.peak_rss_mb, sum(summary["peak_rss_mb"]))
        result.threads = summary["threads"]
        result.preparation_seconds = summary["preparation_seconds"]

    def train_peer(
        self, peer: str, workload: Workload, data: Path, threads: int, tuned: bool
    ) -> dict[str, Any]:
        epochs = self.epochs if tuned else MEMORY_EPOCHS
        options = [*workload.model_options(), f"--epochs={epochs}", f"--threads={threads}"]
        env = {"DGLBACKEND": "pytorch", "OMP_NUM_THREADS": str(threads)}
        env |= TUNED_ALLOCATOR if tuned else {}
        output = run(self.interpreters[peer], HERE / "peer.py", peer, data, *options, env=env)
        return dict(json.loads(output.splitlines()[-1]))

    def compare(self, name: str, folder: Path) -> Comparison:
        workload, data, parts = WORKLOADS[name], folder / "data.h5", folder / "parts"
        result = Comparison(name, {peer: Measurement() for peer in self.interpreters})
        scale = workload.scale * self.scale
        run(self.halograph, "synth", "--like", workload.like, "--scale", scale, "-o", data)
        start = time.perf_counter()
        run(self.halograph, "partition", data, "--parts", 1, "-o", parts)
        result.partition_seconds = time.perf_counter() - start

        for turn in range(self.rounds):
            say(f"{name}: round {turn + 1} of {self.rounds}")
            self.train_halograph(workload, parts, result)
            for peer, measurement in result.peers.items():
                report = self.train_peer(peer, workload, data, result.threads, tuned=True)
                measurement.version = report["version"]
                measurement.round_seconds.append(report["epoch_seconds"])
        for peer, measurement in result.peers.items():
            say(f"{name}: memory of {peer}")
            report = self.train_peer(peer, workload, data, result.threads, tuned=False)
            measurement.peak_rss_mb = report["peak_rss_mb"]
        return result


def table_rows(result: Comparison) -> list[str]:
    def row(program: str, measured: Measurement, speedup: str, share: str, note: str) -> str:
        spread = f"{min(measured.round_seconds):.3g}-{max(measured.round_seconds):.3g}"
        seconds, memory = f"{measured.epoch_seconds:.3g}", f"{measured.peak_rss_mb:,.0f}"
        cells = (result.name, program, seconds, spread, speedup, memory, share, note)
        return ROW.format(*cells).rstrip()

    once = (
        f"{result.partition_seconds:.2f} s to partition, {result.preparation_seconds:.2f} s a run"
    )
    return [row("halograph", result.halograph, "", "", once)] + [
        row(peer, measured, f"{result.speedup(peer):.2f}", f"{result.memory_share(peer):.2f}", "")
        for peer, measured in result.peers.items()
    ]


def as_json(result: Comparison) -> dict[str, Any]:
    record = asdict(result)
    record["halograph"]["epoch_seconds"] = result.halograph.epoch_seconds
    for peer, measured in result.peers.items():
        record["peers"][peer] |= {
            "epoch_seconds": measured.epoch_seconds,
            "speedup": result.speedup(peer),
            "memory_share": result.memory_share(peer),
        }
    return record


def processor_name() -> str:
    found = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else os.uname().machine


def supported_workloads(halograph: Path) -> list[str]:
    """Those whose model this build offers."""
    words = set(re.findall(r"\w+", run(halograph, "train", "--help")))
    names = [name for name, workload in WORKLOADS.items() if workload.model in words]
    if left_out := [name for name in WORKLOADS if name not in names]:
        say(f"leaving out {', '.join(left_out)}: {halograph} lacks their models")
    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )

    def add_names(option: str, known: list[str], default: list[str] | None, note: str) -> None:
        def names(text: str) -> list[str]:
            chosen = [] if text == "none" and default else list(dict.fromkeys(text.split(",")))
            if unknown := [name for name in chosen if name not in known]:
                raise argparse.ArgumentTypeError(f"'{unknown[0]}' is none of {', '.join(known)}")
            return chosen

        text = f"of {', '.join(known)}; {note}"
        parser.add_argument(option, type=names, default=default, metavar="A,B", help=text)

    add_names("--workloads", list(WORKLOADS), None, "default: all that halograph can train")
    add_names("--peers", list(PEER_PACKAGES), list(PEER_PACKAGES), "or none; default: both")
    add = parser.add_argument
    add("--rounds", type=int, default=3, metavar="N", help="turns of each program; default: 3")
    add("--epochs", type=int, default=5, metavar="N", help="timed steps in a turn; default: 5")
    add("--threads", type=int, metavar="N", help="of every program; default: halograph's choice")
    add("--scale", type=float, default=1, metavar="S", help="multiplies each graph's size")
    add("--json", type=Path, metavar="FILE", help="also write the measurements there")
    add("--halograph", type=Path, default=BUILD / "halograph", metavar="PROGRAM")
    for peer in PEER_PACKAGES:
        add(f"--{peer}-python", type=Path, metavar="PROGRAM", help=f"has {peer} and h5py")
    options = parser.parse_args()
    for name in ("rounds", "epochs", "threads", "scale"):
        if (value := getattr(options, name)) is not None and not value > 0:
            parser.error(f"--{name} must be above 0, not {value}")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no folder {options.json.parent}")
    return options


def measure(options: argparse.Namespace) -> None:
    halograph = options.halograph.absolute()
    if not halograph.is_file():
        raise BenchError(f"{halograph} does not exist; run make, or give --halograph")
    names = options.workloads or supported_workloads(halograph)
    interpreters = {
        peer: getattr(options, f"{peer}_python") or install_peer(peer) for peer in options.peers
    }
    bench = Bench(
        halograph, interpreters, options.rounds, options.epochs, options.scale, options.threads
    )
    record = {"processor": processor_name(), "scale": bench.scale, "epochs": bench.epochs}
    results: list[Comparison] = []
    try:
        for name in names:
            with tempfile.TemporaryDirectory(prefix="halograph-bench-") as folder:
                results.append(bench.compare(name, Path(folder)))
    finally:  # what was measured before a failure or an interrupt is still worth having
        if results:
            print(f"{record['processor']}; threads: {results[0].threads}; scale: {bench.scale:g}")
            print(HEADER, *(row for each in results for row in table_rows(each)), LEGEND, sep="\n")
        if results and options.json:
            workloads = [as_json(result) for result in results]
            options.json.write_text(json.dumps(record | {"workloads": workloads}, indent=2) + "\n")


def main() -> None:
    try:
        measure(parse_arguments())
    except BenchError as error:
        sys.exit(f"bench.py: error: {error}")


if __name__ == "__main__":
    main()
