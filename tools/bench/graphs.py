"""Makes the workloads' datasets and partition sets."""

import gzip
import random
import shutil
import struct
import sys
import time
import zipfile
from array import array
from collections.abc import Iterable
from pathlib import Path

from commands import run, say
from workloads import IMPORTS, WEB, WORKLOADS, Workload

WEB_NODES, WEB_FEATURES, WEB_CLASSES = 325_557, 128, 40


def write_npy(
    archive: zipfile.ZipFile, name: str, kind: str, shape: tuple[int, ...], chunks: Iterable[bytes]
) -> None:
    order = "<" if sys.byteorder == "little" else ">"
    header = repr({"descr": order + kind, "fortran_order": False, "shape": shape}).ljust(117) + "\n"
    with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
        file.write(b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode())
        for chunk in chunks:
            file.write(chunk)


def write_web_graph(edges: Path, scale: float, path: Path) -> None:
    """The crawl's first nodes, with random labels and normal features."""
    nodes = max(WEB_CLASSES, round(WEB_NODES * min(scale, 1)))
    sources, targets = array("i"), array("i")
    with gzip.open(edges) as lines:
        for line in lines:
            source, target = map(int, line.split(b","))
            if source < nodes and target < nodes:
                sources.append(source)
                targets.append(target)
    draw = random.Random(0)
    labels = array("i", draw.choices(range(WEB_CLASSES), k=nodes))
    # Rows are windows on one pool, since Python draws numbers slowly.
    pool = array("f", (draw.gauss(0, 1) for _ in range(nodes + WEB_FEATURES)))
    rows = (pool[at : at + WEB_FEATURES].tobytes() for at in draw.sample(range(nodes), nodes))
    with zipfile.ZipFile(path, "w") as archive:
        ends = [sources.tobytes(), targets.tobytes()]
        write_npy(archive, "edge_index", "i4", (2, len(sources)), ends)
        write_npy(archive, "x", "f4", (nodes, WEB_FEATURES), rows)
        write_npy(archive, "y", "i4", (nodes,), [labels.tobytes()])


class Graphs:
    """Keeps the files of one graph at a time, in a folder that it may empty."""

    def __init__(self, halograph: Path, data: Path, scale: float, folder: Path) -> None:
        self.halograph, self.data, self.scale, self.folder = halograph, data, scale, folder
        self.held: tuple[str, float] | None = None
        self.partition_seconds: dict[Path, float] = {}

    def has_source(self, name: str) -> bool:
        """Of the workload's graph. Says so where it has none."""
        source = self.data / WORKLOADS[name].graph
        if is_absent := source.name in (*IMPORTS, WEB) and not source.is_dir():
            say(f"skipping {name}: there is no {source}; --data names the folder that has it")
        return not is_absent

    def dataset(self, workload: Workload, size: int = 1) -> Path:
        if self.held != (workload.graph, workload.scale):
            self.held = (workload.graph, workload.scale)
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir()
        path = self.folder / f"x{size}.h5"
        if not path.exists():
            say(f"making the graph {workload.graph}")
            self.write_dataset(workload.graph, workload.scale * self.scale * size, path)
        return path

    def write_dataset(self, graph: str, scale: float, path: Path) -> None:
        if graph in IMPORTS:
            folder = self.data / graph
            words = [
                folder / word if (folder / word).exists() else word
                for word in IMPORTS[graph].split()
            ]
            run(self.halograph, "import", *words, "-o", path)
        elif graph == WEB:
            source = path.with_suffix(".npz")
            write_web_graph(self.data / graph / "edge.csv.gz", scale, source)
            run(self.halograph, "import", source, "-o", path)
            source.unlink()
        else:
            run(self.halograph, "synth", "--like", graph, "--scale", scale, "-o", path)

    def arrays(self, workload: Workload) -> Path:
        """The dataset as the peers read it."""
        dataset, path = self.dataset(workload), self.folder / "arrays"
        if not path.exists():
            run(self.halograph.with_name("arrays"), dataset, path)
        return path

    def partition_set(self, workload: Workload, size: int = 1, parts: int = 1) -> Path:
        dataset, path = self.dataset(workload, size), self.folder / f"x{size}-in-{parts}"
        if not path.exists():
            start = time.perf_counter()
            run(self.halograph, "partition", dataset, "--parts", parts, "-o", path)
            self.partition_seconds[path] = time.perf_counter() - start
        return path
