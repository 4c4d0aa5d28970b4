"""Compares `train --dry-run` with real runs: peak memory, and bytes per epoch."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

from commands import DATA, ROOT, BenchError, run, table_head, table_row
from graphs import Graphs
from measure import mpi_settings
from workloads import MAIN, SMALL, WORKLOADS, Workload

MOST_OVER_ON_ONE_RANK = 1.15
TITLES = "workload | ranks | peak MB | dry run | least ratio | most ratio | sent MB | dry run"


def compare(graphs: Graphs, workload: Workload, ranks: int, threads: int) -> tuple[list[str], bool]:
    """A row's figures, and whether the dry run kept its promises. Ratios are by rank."""
    folder = graphs.folder / "run"
    parts = graphs.partition_set(workload, parts=ranks)
    options = [*workload.train_options(), "--epochs=2", f"--threads={threads}", "--device=cpu"]
    command = [graphs.halograph, "train", parts, *options]
    bound = json.loads(run(*command, "--dry-run", "--ranks", ranks, "--json").stdout)
    launcher = ["mpirun", "-n", ranks] if ranks > 1 else []
    patient = {"OMP_WAIT_POLICY": "passive", "OMPI_MCA_mpi_yield_when_idle": "1"}
    run(*launcher, *command, "-o", folder, env=mpi_settings(cautious=True) | patient)
    peaks = json.loads((folder / "summary.json").read_text())["peak_rss_mb"]
    epoch = json.loads((folder / "metrics.jsonl").read_text().splitlines()[-1])
    shutil.rmtree(folder)

    ratios = [most / 1e6 / peak for most, peak in zip(bound["peak_bytes"], peaks, strict=True)]
    kinds = ("halo_bytes", "reduce_bytes")
    # The manifest says too little of batches and of relations for a close bound.
    is_close = ranks == 1 and workload.fanouts is None and workload.model != "rgcn"
    holds = (
        min(ratios) >= 1
        and (not is_close or max(ratios) <= MOST_OVER_ON_ONE_RANK)
        and all(sum(bound[kind]) >= epoch[kind] for kind in kinds)
    )
    return [
        f"{max(peaks):,.1f}",
        f"{max(bound['peak_bytes']) / 1e6:,.1f}",
        f"{min(ratios):.3f}",
        f"{max(ratios):.3f}",
        f"{sum(epoch[kind] for kind in kinds) / 1e6:,.2f}",
        f"{sum(sum(bound[kind]) for kind in kinds) / 1e6:,.2f}",
    ], holds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--halograph", type=Path, default=ROOT / "build" / "halograph")
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=[*MAIN, *SMALL])
    parser.add_argument("--ranks", nargs="+", type=int, default=[1, 2, 4])
    parser.add_argument("--threads", type=int, default=1, help="of each rank")
    parser.add_argument("--scale", type=float, default=1, help="of the graphs")
    options = parser.parse_args()

    misses = []
    print(table_head(TITLES), flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        graphs = Graphs(options.halograph, options.data, options.scale, Path(scratch) / "graph")
        for name in filter(graphs.has_source, options.workloads):
            for ranks in options.ranks:
                cells, holds = compare(graphs, WORKLOADS[name], ranks, options.threads)
                print(table_row(name, ranks, *cells), flush=True)
                misses += [] if holds else [f"{name} on {ranks}"]
    if misses:
        raise BenchError(f"the dry run is under, or too far over, for {', '.join(misses)}")


if __name__ == "__main__":
    main()
