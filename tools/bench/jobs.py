"""Times whole jobs, from tables to predictions, beside what a peer's users would run."""

import json
import struct
import time
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from commands import TUNED_ALLOCATOR, CommandError, run, say, table_head, table_row
from graphs import Graphs
from workloads import Workload

WORKLOAD = Workload("arxiv", 1, "gcn", 3, 128, 0.5)
EPOCHS, PARTS = 10, 4
SPLITS = ("none", "train", "val", "test")
# By the names that peer_jobs.py gives them.
JOBS = {
    "import": "import three CSV files",
    "partition": f"partition into {PARTS}",
    "train": f"train {EPOCHS} epochs, evaluating each",
    "csv": "predict to CSV",
    "hdf5": "predict to HDF5",
}
PEER_NAMES = {"dgl": "DGL", "pyg": "PyG"}


def read_npy(path: Path, kind: str) -> "array[float]":
    """The values of a file that arrays.c wrote, in one row."""
    content = path.read_bytes()
    (header,) = struct.unpack_from("<H", content, 8)
    return array(kind, content[10 + header :])


def write_tables(arrays: Path, folder: Path) -> None:
    ends, x = read_npy(arrays / "edge_index.npy", "i"), read_npy(arrays / "x.npy", "f")
    labels, split = read_npy(arrays / "y.npy", "i"), read_npy(arrays / "split.npy", "B")
    edges, width = len(ends) // 2, len(x) // len(labels)
    with (folder / "edges.csv").open("w") as file:
        file.write("source,target\n")
        file.writelines(map("{},{}\n".format, ends[:edges], ends[edges:]))
    with (folder / "features.csv").open("w") as file:
        file.write(",".join(["id", *(f"f{column}" for column in range(width))]) + "\n")
        row = "%d" + ",%.4f" * width + "\n"
        file.writelines(row % (i, *x[i * width : (i + 1) * width]) for i in range(len(labels)))
    with (folder / "labels.csv").open("w") as file:
        file.write("id,label,split\n")
        file.writelines(f"{i},{label},{SPLITS[int(split[i])]}\n" for i, label in enumerate(labels))


@dataclass
class Jobs:
    graphs: Graphs
    folder: Path  # for the tables and all outputs
    threads: int  # 0 until halograph has chosen

    def time_halograph(self) -> dict[str, float]:
        data, model = self.folder / "data.h5", self.folder / "run"
        tables = [f"--{name}={self.folder / name}.csv" for name in ("edges", "features", "labels")]
        machine = ["--device=cpu", *[f"--threads={self.threads}"] * (self.threads > 0)]
        training = [*WORKLOAD.train_options(), f"--epochs={EPOCHS}", "--eval-every=1", *machine]
        predict = ["predict", data, "--from", model, *machine, "-o"]
        commands = {
            "import": ["import", *tables, "-o", data],
            "partition": ["partition", data, "--parts", PARTS, "-o", self.folder / "parts"],
            "train": ["train", data, *training, "-o", model],
            "csv": [*predict, self.folder / "predictions.csv"],
            "hdf5": [*predict, self.folder / "predictions.h5"],
        }
        env = {"OMP_NUM_THREADS": str(self.threads)} if self.threads else {}
        seconds = {}
        for job, words in commands.items():
            start = time.perf_counter()
            run(self.graphs.halograph, *words, env=env)
            seconds[job] = time.perf_counter() - start
        self.threads = json.loads((model / "summary.json").read_text())["threads"]
        return seconds

    def time_peer(self, peer: str, interpreter: Path) -> dict[str, float | str]:
        """For each job its seconds, or why there are none."""
        script, arrays = Path(__file__).with_name("peer_jobs.py"), self.graphs.arrays(WORKLOAD)
        options = [f"--epochs={EPOCHS}", f"--parts={PARTS}", f"--threads={self.threads}"]
        options += WORKLOAD.model_options()
        env = {"DGLBACKEND": "pytorch", "OMP_NUM_THREADS": str(self.threads), **TUNED_ALLOCATOR}
        try:
            output = run(interpreter, script, peer, arrays, self.folder, *options, env=env).stdout
        except CommandError as error:
            say(f"{peer}: {error}")
            return dict.fromkeys(JOBS, error.brief)
        return dict(json.loads(output.splitlines()[-1]))

    def table_lines(self, interpreters: dict[str, Path]) -> Iterator[str]:
        write_tables(self.graphs.arrays(WORKLOAD), self.folder)
        say("whole jobs: halograph")
        own, peers = self.time_halograph(), []
        for peer, interpreter in interpreters.items():
            say(f"whole jobs: {peer}")
            peers.append(self.time_peer(peer, interpreter))
        threads = f"{self.threads} thread{'s' * (self.threads != 1)}"
        conditions = f"On {WORKLOAD.graph} scaled by {self.graphs.scale:g}, with {threads}."
        yield f"\n## Whole jobs\n\n{conditions}\n"
        names = [PEER_NAMES[peer] for peer in interpreters]
        yield table_head(" | ".join(["job", "halograph", *names, "speed-up"]))
        for job, title in JOBS.items():
            results = [own[job], *(peer[job] for peer in peers)]
            timed = [seconds for seconds in results[1:] if not isinstance(seconds, str)]
            cells = [each if isinstance(each, str) else f"{each:.2f} s" for each in results]
            yield table_row(title, *cells, f"{min(timed) / own[job]:.2f}" if timed else "")
