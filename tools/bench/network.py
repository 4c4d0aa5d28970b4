"""Trains on four hosts with slow links, in each mode of halo exchange. Needs root and iproute2.

The hosts are network namespaces of this machine, and MPI runs over TCP between them. The score is
that of a whole run at 1 Gbit/s. "counted" is what the hosts' interfaces sent in a longer run less
a shorter one, over what halograph reported for the epochs between.
"""

import argparse
import json
import statistics
import tempfile
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from commands import DATA, ROOT, run, say, table_head, table_row
from hosts import Hosts, make_hosts

RANKS = 4
MODES = [
    "--plain-halo",
    "",
    "--halo-bits 16",
    "--halo-bits 8",
    "--halo-bits 4",
    "--stale 4",
    "--stale 4 --stale-gradients",
    "--stale 4 --stale-gradients --halo-bits 8",
]
# Their difference is a whole number of periods of staleness.
SHORT_EPOCHS, LONG_EPOCHS = 4, 12

Lines = list[dict[str, Any]]


@dataclass(frozen=True)
class Graph:
    title: str
    making: tuple[object, ...]
    options: tuple[object, ...]
    epochs: int
    metric: str


def graphs(data: Path) -> dict[str, Graph]:
    return {
        "tolokers": Graph(
            "Tolokers, recipes/tolokers-gcn.conf",
            ("import", data / "tolokers" / "tolokers.npz"),
            ("--config", ROOT / "recipes" / "tolokers-gcn.conf"),
            300,
            "roc_auc",
        ),
        "generated": Graph(
            "synth --like arxiv --scale 0.1, GCN 3 x 128, 60 epochs",
            ("synth", "--like", "arxiv", "--scale", 0.1),
            ("--hidden", 128, "--normalize-features", "none"),
            60,
            "accuracy",
        ),
    }


@dataclass(frozen=True)
class Trials:
    program: Path
    hosts: Hosts
    folder: Path
    graph: Graph

    def train(self, megabits: int, *options: object) -> tuple[Lines, int]:
        """Returns the epochs' metrics, and the bytes that the interfaces counted."""
        self.hosts.set_speed(megabits)
        before = self.hosts.bytes_sent()
        given = (self.folder / "parts", *self.graph.options, *options, "--threads", 1)
        self.hosts.launch(self.program, "train", *given, "--force", "-o", self.folder / "run")
        lines = (self.folder / "run" / "metrics.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines], self.hosts.bytes_sent() - before

    def summary(self) -> Any:
        return json.loads((self.folder / "run" / "summary.json").read_text())

    def row(self, mode: str) -> str:
        say(f"{self.graph.title}: {mode or 'exact'}")
        brief = (*mode.split(), "--eval-every", LONG_EPOCHS, "--epochs")
        _, short_bytes = self.train(100, *brief, SHORT_EPOCHS)
        slow, long_bytes = self.train(100, *brief, LONG_EPOCHS)
        slow = slow[SHORT_EPOCHS:]
        reported = sum(line["halo_bytes"] + line["reduce_bytes"] for line in slow)
        fast, _ = self.train(1000, *mode.split(), "--epochs", self.graph.epochs)
        return table_row(
            f"`{mode}`" if mode else "exact",
            f"{mean(fast, 'halo_bytes') / 1e6:.2f}",
            f"{mean(fast, 'reduce_bytes') / 1e6:.2f}",
            f"{(long_bytes - short_bytes) / reported:.2f}",
            f"{1000 * mean(slow, 'seconds'):.0f}",
            f"{1000 * mean(fast[SHORT_EPOCHS:], 'seconds'):.0f}",
            f"{100 * self.summary()['test'][self.graph.metric]:.1f}",
        )

    def broadcast_bytes(self) -> int:
        """All rows to all other ranks, there and back, at the narrower side of every layer."""
        data = json.loads(run(self.program, "info", self.folder / "data.h5", "--json").stdout)
        options = self.summary()["options"]
        widths = [data["features"], *[options["hidden"]] * (options["layers"] - 1), data["classes"]]
        return int(2 * 4 * data["nodes"] * (RANKS - 1) * sum(map(min, pairwise(widths))))


def mean(lines: Lines, name: str) -> float:
    return statistics.fmean(line[name] for line in lines)


def measure(trials: Trials, modes: list[str]) -> None:
    data, parts = trials.folder / "data.h5", trials.folder / "parts"
    run(trials.program, *trials.graph.making, "--force", "-o", data)
    run(trials.program, "partition", data, "--parts", RANKS, "--force", "-o", parts)
    rows = [trials.row(mode) for mode in modes]
    print(f"\n{trials.graph.title}\n")
    titles = "mode | halo, MB | gradients, MB | counted | ms at 100 Mbit/s | ms at 1 Gbit/s"
    print(table_head(f"{titles} | test {trials.graph.metric}"))
    print(f"| broadcast | {trials.broadcast_bytes() / 1e6:.2f} | | | | | |")
    print(*rows, sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--graph", choices=[*graphs(ROOT)], help="only this one")
    parser.add_argument("--mode", action="append", help="only these options; may be repeated")
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="has halograph")
    options = parser.parse_args()
    program = options.build.absolute() / "halograph"
    with tempfile.TemporaryDirectory() as folder, make_hosts(RANKS, Path(folder)) as hosts:
        for name, graph in graphs(options.data).items():
            if options.graph in (None, name):
                measure(Trials(program, hosts, Path(folder), graph), options.mode or MODES)


if __name__ == "__main__":
    main()
