#!/usr/bin/env python3
"""Times training steps of halograph beside DGL, PyG and this machine's floor.

The programs take turns, round by round, so that a changing load falls on all alike. A peer is timed
with an allocator that keeps freed memory in huge pages, which makes it faster, and its peak memory
is taken without, which makes it smaller. Peers that are missing are installed under BUILD/peers.
On a GPU there is no floor, and only a peer whose interpreter is named takes part.
Leaves results.json, results.md and speedup.svg in the output folder, in place of earlier ones.
The suite named jobs times whole commands once, on the processor, and leaves jobs.md.
With --partitioning it compares the two methods of `partition` instead, and leaves partitioning.md.
"""

import argparse
import math
import os
import re
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from chart import chart
from commands import DATA, ROOT, BenchError, run, say
from graphs import Graphs
from install import PEER_PACKAGES, install_peer
from jobs import Jobs
from measure import Bench
from partitioning import table_lines
from results import Record, load_records
from suites import SUITES, suite_on
from tables import report
from workloads import WORKLOADS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )

    def add_names(option: str, known: list[str], default: str, note: str) -> None:
        def names(text: str) -> list[str]:
            chosen = {"all": known, "none": []}.get(text, list(dict.fromkeys(text.split(","))))
            if unknown := [name for name in chosen if name not in known]:
                raise argparse.ArgumentTypeError(f"'{unknown[0]}' is none of {', '.join(known)}")
            return chosen

        text = f"{note}: of {', '.join(known)}; or all, or none; default: {default}"
        parser.add_argument(option, type=names, default=default, metavar="A,B", help=text)

    def paths(text: str) -> list[Path]:
        return [Path(name) for name in text.split(",")]

    usual = "main,wide,sampled,typed,jobs"
    add_names("--suite", [*SUITES, "jobs"], usual, "comparisons, which share runs where they can")
    add_names("--workloads", [*WORKLOADS], "all", "only these of the suites' workloads")
    add_names("--peers", [*PEER_PACKAGES], "all", "only these of the suites' peers")
    add_names("--memory", [*PEER_PACKAGES], "dgl", "peers whose memory is taken")
    add = parser.add_argument
    add("--device", choices=["cpu", "cuda"], default="cpu", help="of every program; default: cpu")
    add("--rounds", type=int, default=3, metavar="N", help="turns of each program; default: 3")
    add("--epochs", type=int, default=5, metavar="N", help="timed steps in a turn; default: 5")
    add("--threads", type=int, metavar="N", help="of every program; default: halograph's choice")
    add("--scale", type=float, default=1, metavar="S", help="multiplies each graph's size")
    add("-o", "--output", type=Path, metavar="DIR", help="default: BUILD/bench")
    add("--partitioning", action="store_true", help="compare partition's methods, and no training")
    add("--from-json", type=paths, metavar="A,B", help="render these results, and measure nothing")
    add("--data", type=Path, default=DATA, metavar="DIR", help="has a folder for each real graph")
    add(
        "--build",
        type=Path,
        default=ROOT / "build",
        metavar="BUILD",
        help="has halograph, arrays and floor",
    )
    for peer in PEER_PACKAGES:
        add(f"--{peer}-python", type=Path, metavar="PROGRAM", help=f"has {peer}")
    options = parser.parse_args()
    if options.partitioning:
        for name, usual in vars(parser.parse_args(["--partitioning"])).items():
            if name not in ("scale", "output", "data", "build") and getattr(options, name) != usual:
                parser.error(f"--{name.replace('_', '-')} is not for --partitioning")
    for name in ("rounds", "epochs", "threads", "scale"):
        if (value := getattr(options, name)) is not None and not 0 < value < math.inf:
            parser.error(f"--{name} must be above 0, not {value}")
    is_narrowed = options.workloads != [*WORKLOADS] or options.device != "cpu"
    options.jobs = "jobs" in options.suite and not is_narrowed
    if options.suite == ["jobs"] and is_narrowed:
        parser.error("the suite jobs is not for --workloads or --device cuda")
    options.suite = [name for name in options.suite if name != "jobs"]
    suites = [name for name in options.suite if SUITES[name].device in (None, options.device)]
    if suites != options.suite and options.suite != [*SUITES]:
        idle = next(name for name in options.suite if name not in suites)
        parser.error(f"the suite {idle} is not for --device {options.device}")
    options.suite = suites
    if options.device == "cuda":  # what would be installed is built for the processor alone
        named = [peer for peer in options.peers if getattr(options, f"{peer}_python")]
        if options.peers and not named:
            parser.error(
                "with --device cuda, name a Python whose peer can use the GPU, as with "
                f"--{options.peers[-1]}-python, or give --peers none"
            )
        options.peers = named
    options.build = options.build.absolute()
    options.output = options.output or options.build / "bench"
    return options


def processor_name() -> str:
    """With its family and model, since a virtual machine's name for it says little."""
    facts = dict(re.findall(r"^(.+?)\t*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if {"model name", "cpu family", "model"} <= facts.keys():
        return f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']})"
    return os.uname().machine


def gpu_name() -> str:
    """Of all kinds on this host, since nvidia-smi does not number them as CUDA does."""
    try:
        lines = run("nvidia-smi", "--query-gpu=name", "--format=csv,noheader").stdout.splitlines()
    except BenchError:
        lines = []
    return " or ".join(sorted(set(lines))) or "a GPU that nvidia-smi does not name"


def choose_workloads(options: argparse.Namespace, graphs: Graphs) -> dict[str, list[str]]:
    """The suites of each workload. Those of one graph come together, so that it is made once."""
    chosen = {
        name: suites
        for name in options.workloads
        if (suites := [suite for suite in options.suite if name in SUITES[suite].workloads])
    }
    if not chosen:
        raise BenchError("no workload is in both --workloads and --suite; change one of them")
    order = [workload.graph for workload in WORKLOADS.values()]
    names = sorted(chosen, key=lambda name: order.index(WORKLOADS[name].graph))
    return {name: chosen[name] for name in names if graphs.has_source(name)}


def built(options: argparse.Namespace, name: str) -> Path:
    program: Path = options.build / name
    if not program.is_file():
        raise BenchError(f"{program} does not exist; run make bench, or give --build")
    return program


def render(record: Record, folder: Path) -> None:
    (folder / "results.md").write_text(report(record), encoding="utf-8")
    if picture := chart(record):
        (folder / "speedup.svg").write_text(picture, encoding="utf-8")
    else:
        (folder / "speedup.svg").unlink(missing_ok=True)


def interpreter(options: argparse.Namespace, peer: str) -> Path:
    return getattr(options, f"{peer}_python") or install_peer(peer, options.build / "peers")


def measure(options: argparse.Namespace, scratch: Path, record: Record) -> None:
    halograph = built(options, "halograph")
    graphs = Graphs(halograph, options.data, options.scale, scratch / "graph")
    chosen = choose_workloads(options, graphs)
    suites = [suite_on(options.device, suite) for names in chosen.values() for suite in names]
    floor = built(options, "floor") if any(suite.floor for suite in suites) else Path()
    interpreters = {
        peer: interpreter(options, peer)
        for peer in options.peers
        if any(peer in suite.peers for suite in suites)
    }
    if interpreters:
        built(options, "arrays")
    how = (options.rounds, options.epochs, options.threads or 0, options.device)
    bench = Bench(halograph, floor, interpreters, options.memory, graphs, scratch, *how)
    for name, suite_names in chosen.items():
        record.results += bench.compare(name, suite_names)
        record.threads = bench.threads or 2  # the ranks suite alone, which sets its own
        record.save(options.output / "results.json")
        render(record, options.output)
    if bench.failures:
        raise BenchError(f"{bench.failures} of halograph's runs failed; see their notes")


def print_and_save(lines: Iterable[str], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for line in lines:
            print(line, flush=True)
            print(line, file=file, flush=True)


def measure_partitioning(options: argparse.Namespace, scratch: Path) -> None:
    lines = table_lines(built(options, "halograph"), options.data, options.scale, scratch)
    print_and_save(lines, options.output / "partitioning.md")


def measure_jobs(options: argparse.Namespace, scratch: Path) -> None:
    built(options, "arrays")
    graphs = Graphs(built(options, "halograph"), options.data, options.scale, scratch / "graph")
    interpreters = {peer: interpreter(options, peer) for peer in options.peers}
    lines = Jobs(graphs, scratch, options.threads or 0).table_lines(interpreters)
    print_and_save(lines, options.output / "jobs.md")


def main() -> None:
    options = parse_arguments()
    machine = processor_name()
    if options.device == "cuda":
        machine = f"{gpu_name()} beside {machine}"
    record = Record(machine, options.scale)
    try:
        options.output.mkdir(parents=True, exist_ok=True)
        if options.from_json:
            record = load_records(options.from_json)
            render(record, options.output)
        else:  # not in /tmp, which may be held in memory
            with tempfile.TemporaryDirectory(prefix="scratch-", dir=options.output) as scratch:
                if options.partitioning:
                    measure_partitioning(options, Path(scratch).absolute())
                    return
                if options.suite or not options.jobs:
                    measure(options, Path(scratch).absolute(), record)
                if options.jobs:
                    measure_jobs(options, Path(scratch).absolute())
    except (BenchError, OSError) as error:
        sys.exit(f"bench.py: error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:  # what was measured before a failure or an interrupt is still worth having
        if record.results:
            print(report(record), end="", flush=True)
            say(f"\nthe results are in {options.output}")


if __name__ == "__main__":
    main()
