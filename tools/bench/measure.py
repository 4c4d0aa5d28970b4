"""Runs halograph, the floor and the peers on a workload, in turns."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from commands import TUNED_ALLOCATOR, CommandError, run, say
from floor import floor_seconds, planned_products
from graphs import Graphs
from results import Measurement, Result
from suites import PLAIN, Variant, suite_on
from workloads import WORKLOADS, Workload

HERE = Path(__file__).resolve().parent

# The peak is reached in the second step, the first with the optimiser's state. One is untimed.
MEMORY_EPOCHS = 1
# A peer takes no further step in a round once its timed ones have taken this long.
PEER_SECONDS = 10
# A peer that takes more than this many times the fastest one's time runs in the first round only.
HOPELESS = 2

# The settings of mpi.env that are for containers, and slow large messages down.
SLOW_MPI_SETTINGS = ("single_copy", "smsc", "backing_directory")
REFUSED_COPY = "Read -1, expected"


def mpi_settings(cautious: bool) -> dict[str, str]:
    lines = (HERE.parent / "setup" / "mpi.env").read_text().splitlines()
    return dict(
        line.split("=", 1)
        for line in lines
        if line and line[0] != "#" and (cautious or not any(s in line for s in SLOW_MPI_SETTINGS))
    )


@dataclass
class Bench:
    halograph: Path
    floor_program: Path
    interpreters: dict[str, Path]
    memory_peers: list[str]
    graphs: Graphs
    scratch: Path
    rounds: int
    epochs: int
    threads: int  # 0 until halograph has chosen
    device: str
    cautious_mpi: bool = False
    failures: int = 0  # of halograph

    def launch(self, variant: Variant, *command: object) -> None:
        def attempt() -> subprocess.CompletedProcess[str]:
            env = mpi_settings(self.cautious_mpi) | variant.env
            return run("mpirun", "-n", variant.ranks, *command, env=env)

        if not self.cautious_mpi:
            try:
                if REFUSED_COPY not in attempt().stderr:
                    return
            except CommandError as error:
                say(str(error))
            say("Open MPI's default shared memory does not work here; using tools/setup/mpi.env")
            self.cautious_mpi = True
        attempt()

    def time_halograph(self, workload: Workload, variant: Variant, measured: Measurement) -> str:
        """Returns the first rank's log."""
        parts = self.graphs.partition_set(workload, variant.size, variant.ranks)
        folder, threads = self.scratch / "run", variant.threads or self.threads
        command = [self.halograph, "train", parts, *workload.train_options(), *variant.options]
        epochs = 1 if workload.fanouts else self.epochs * workload.steps
        command += [f"--epochs={epochs}", "-o", folder, "--force"]
        command += [f"--device={self.device}"]
        command += [f"--threads={threads}"] if threads else []
        if variant.ranks == 1:
            run(*command, env=variant.env)
        else:
            self.launch(variant, *command)
            measured.note = "without Open MPI's single copy" if self.cautious_mpi else ""

        summary = json.loads((folder / "summary.json").read_text())
        evaluation = summary["phases"]["evaluation"]  # its count is a sum over the ranks
        measured.version = f"{summary['version']} ({summary['kernels']})"
        measured.round_seconds.append(summary.get("step_seconds") or summary["epoch_seconds"])
        measured.peak_rss_mb = max(measured.peak_rss_mb or 0, sum(summary["peak_rss_mb"]))
        if self.device == "cuda":
            peak = sum(summary["peak_device_mb"])
            measured.peak_device_mb = max(measured.peak_device_mb or 0, peak)
        measured.partition_seconds = self.graphs.partition_seconds[parts]
        measured.preparation_seconds.append(summary["preparation_seconds"])
        measured.evaluation_seconds.append(evaluation["mean"] * variant.ranks / evaluation["count"])
        if not threads:
            self.threads = summary["threads"]
        return str(next(folder.rglob("rank-0.log")).read_text())

    def try_halograph(self, workload: Workload, variant: Variant, measured: Measurement) -> str:
        """A GPU may lack the memory or the precision for one run, and still do the others."""
        try:
            return self.time_halograph(workload, variant, measured)
        except CommandError as error:
            if self.device == "cpu":
                raise
            say(str(error))
            measured.note = error.brief
            self.failures += 1
            return ""

    def time_floor(self, workload: Workload, log: str, measured: Measurement) -> None:
        products = planned_products(workload.model, workload.layers, log)
        loops = "plain" if workload.model == "sage" else "loops"
        command = (self.floor_program, self.graphs.partition_set(workload), loops, *products.widths)
        rates = json.loads(run(*command, env={"OMP_NUM_THREADS": str(self.threads)}).stdout)
        measured.rates.append(rates)
        measured.round_seconds.append(floor_seconds(products, rates))

    def run_peer(self, peer: str, workload: Workload, tuned: bool) -> dict[str, Any]:
        epochs = self.epochs * workload.steps if tuned else MEMORY_EPOCHS
        threads = self.threads or len(os.sched_getaffinity(0))
        options = [f"--epochs={epochs}", f"--seconds={PEER_SECONDS}", f"--threads={threads}"]
        options += [f"--device={self.device}"]
        env = {"DGLBACKEND": "pytorch", "OMP_NUM_THREADS": str(threads)}
        env |= TUNED_ALLOCATOR if tuned else {}
        command = (self.interpreters[peer], HERE / "peer.py", peer, self.graphs.arrays(workload))
        output = run(*command, *workload.model_options(), *options, env=env).stdout
        return dict(json.loads(output.splitlines()[-1]))

    def time_peers(self, workload: Workload, peers: dict[str, Measurement]) -> None:
        """Those without a note, which says why a peer has left."""
        for peer, measured in peers.items():
            try:
                if not measured.note:
                    report = self.run_peer(peer, workload, tuned=True)
                    measured.version = report["version"]
                    measured.round_seconds.append(report["epoch_seconds"])
                    measured.peak_device_mb = report["peak_device_mb"]
            except CommandError as error:
                say(f"{peer}: {error}")
                measured.note = error.brief
        timed = [measured for measured in peers.values() if measured.round_seconds]
        fastest = min((measured.round_seconds[0] for measured in timed), default=0)
        for measured in timed:
            if self.rounds > 1 and measured.round_seconds[0] > HOPELESS * fastest:
                measured.note = "one round only"

    def weigh_peer(self, peer: str, workload: Workload, measured: Measurement) -> None:
        try:
            measured.peak_rss_mb = self.run_peer(peer, workload, tuned=False)["peak_rss_mb"]
        except CommandError as error:
            say(f"{peer}: {error}")
            measured.note = "; ".join(filter(None, [measured.note, f"untuned: {error.brief}"]))

    def compare(self, name: str, suite_names: list[str]) -> list[Result]:
        """A result for each of the suites, which share the runs that they have in common."""
        workload, suites = WORKLOADS[name], [suite_on(self.device, suite) for suite in suite_names]
        variants = {variant.name: variant for suite in suites for variant in suite.variants}
        own = {variant: Measurement() for variant in variants}
        wanted = {peer for suite in suites for peer in suite.peers}
        peers = {peer: Measurement() for peer in self.interpreters if peer in wanted}
        floor = Measurement() if any(suite.floor for suite in suites) else None

        for variant in variants.values():  # so that nothing comes between the turns of a round
            self.graphs.partition_set(workload, variant.size, variant.ranks)
        if peers:
            self.graphs.arrays(workload)
        for turn in range(self.rounds):
            say(f"{name}: round {turn + 1} of {self.rounds}")
            for variant in variants.values():
                log = self.try_halograph(workload, variant, own[variant.name])
                if floor and variant is PLAIN:
                    self.time_floor(workload, log, floor)
            self.time_peers(workload, peers)
        for peer, measured in peers.items():
            if peer in self.memory_peers and any(suite.peer_memory for suite in suites):
                say(f"{name}: memory of {peer}")
                self.weigh_peer(peer, workload, measured)

        return [
            Result(
                suite_name,
                name,
                {variant.name: own[variant.name] for variant in suite.variants},
                {peer: peers[peer] for peer in suite.peers if peer in peers},
                floor if suite.floor else None,
            )
            for suite_name, suite in zip(suite_names, suites, strict=True)
        ]
