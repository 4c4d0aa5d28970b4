"""The benchmark's whole jobs, with scripts in the place of the peers' interpreters."""

import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

BENCH = Path(__file__).resolve().parents[2] / "tools" / "bench" / "bench.py"
PEER = """#!/bin/sh
echo "$@" > "$0.call"
cp "$3/edge_index.npy" "$3/x.npy" "$3/y.npy" "$3/split.npy" "$4/data.h5" . || exit 9
echo '{"import": 900, "partition": "no peer", "train": 700, "csv": 800, "hdf5": 600}'
"""


def test_jobs_get_the_peers_graph_and_are_held_against_those_that_did_them(halograph, tmp_path):
    for name, text in {"pyg": PEER, "dgl": "#!/bin/sh\necho MemoryError >&2\nexit 1\n"}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    options = "--suite jobs --scale 0.002 --threads 1 -o out --dgl-python ./dgl --pyg-python ./pyg"
    options = options.replace("./", f"{tmp_path}/").split()
    process = subprocess.run(
        [sys.executable, BENCH, "--build", halograph.path.parent, *options],
        env=halograph.environment,
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout == (tmp_path / "out" / "jobs.md").read_text()
    head, _, *rows = (
        line[2:-2].split(" | ") for line in process.stdout.splitlines() if line.startswith("|")
    )
    assert head == ["job", "halograph", "DGL", "PyG", "speed-up"]
    assert [row[2] for row in rows] == ["out of memory"] * 5
    assert rows.pop(1)[3:] == ["no peer", ""]
    for (_, own, _, peer, speedup), seconds in zip(rows, (900, 700, 800, 600), strict=True):
        assert peer == f"{seconds}.00 s"
        assert seconds / float(speedup) == pytest.approx(float(own[:-2]), abs=0.01, rel=0.01)
    assert "--epochs=10 --parts=4 --threads=1 --model=gcn" in (tmp_path / "pyg.call").read_text()
    with h5py.File(tmp_path / "data.h5") as imported:
        for name in ("edge_index", "x", "split"):
            assert np.allclose(imported[name], np.load(tmp_path / f"{name}.npy"), atol=1e-4)
        classes = np.unique(np.load(tmp_path / "y.npy"), return_inverse=True)[1]
        assert np.array_equal(imported["y"], classes)  # import numbers those that occur
