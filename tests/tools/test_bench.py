"""The benchmark's driver, with scripts in the place of the peers' interpreters."""

import gzip
import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest

FOLDER = Path(__file__).resolve().parents[2] / "tools" / "bench"
sys.path.insert(0, str(FOLDER))

from floor import floor_seconds, planned_products  # noqa: E402

# Like a real peer, it is faster and larger with the tuned allocator.
PEER = """#!/bin/sh
test -s "$3/x.npy" || exit 9
echo "$@" >> "$0.calls"
if [ -n "$THP_MEM_ALLOC_ENABLE" ]; then seconds=TUNED memory=900; else seconds=30 memory=500; fi
echo '{"version": "1", "epoch_seconds": '$seconds', "peak_rss_mb": '$memory',' \\
    '"peak_device_mb": '$(case "$*" in *=cuda*) echo 80 ;; *) echo null ;; esac)'}'
"""
SMALL = "--scale 0.002 --rounds 2 --epochs 2 --threads 1"


def script(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return path


def peer(folder, name, seconds):
    return script(folder / name, PEER.replace("TUNED", str(seconds)))


@pytest.fixture
def bench(halograph, tmp_path):
    for name in ("halograph", "arrays", "floor"):
        (tmp_path / name).symlink_to(halograph.path.with_name(name))

    def call(options, status=0, env=None):
        process = subprocess.run(
            [sys.executable, FOLDER / "bench.py", "--build", tmp_path, *options.split()],
            env=halograph.environment | {"THP_MEM_ALLOC_ENABLE": "1"} | (env or {}),
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
        )
        assert process.returncode == status and "Traceback" not in process.stderr, process.stderr
        return process

    return call


def results(folder):
    return json.loads((folder / "bench" / "results.json").read_text())["results"]


def rows(report):
    """By workload and program."""
    found = {}
    for line in report.splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if cells[:1] == ["workload"]:
            columns = cells
        elif cells:
            found[cells[0], cells[1]] = dict(zip(columns, cells, strict=True))
    return found


def test_speed_is_held_against_the_tuned_peer_and_memory_against_the_untuned(bench, tmp_path):
    peers = f"--dgl-python {peer(tmp_path, 'dgl', 2)} --pyg-python {peer(tmp_path, 'pyg', 5)}"
    report = bench(f"--workloads arxiv-gcn {SMALL} {peers}").stdout
    (result,) = results(tmp_path)
    own, dgl, pyg = result["variants"]["halograph"], *result["peers"].values()
    assert (dgl["round_seconds"], dgl["peak_rss_mb"]) == ([2, 2], 500)
    assert (pyg["round_seconds"], pyg["peak_rss_mb"]) == ([5], None)
    assert len(own["round_seconds"]) == len(result["floor"]["round_seconds"]) == 2
    assert list(result["floor"]["rates"][0]["sparse_seconds"]) == ["40", "256"]
    row = rows(report)["arxiv-gcn", "halograph"]
    assert float(row["speed-up"]) == pytest.approx(
        sum(1 / s for s in own["round_seconds"]), abs=0.01
    )
    assert row["of DGL"] == f"{own['peak_rss_mb'] / 500:.2f}"
    assert (tmp_path / "bench" / "results.md").read_text() == report
    for call in (tmp_path / "dgl.calls").read_text().splitlines():
        assert "--layers=3 --hidden=256 --dropout=0.5" in call and "--threads=1" in call


def test_a_failing_peer_is_reported_and_gives_no_figure(bench, tmp_path):
    dgl = script(tmp_path / "dgl", "#!/bin/sh\necho no such module >&2\nexit 3\n")
    pyg = script(tmp_path / "pyg", "#!/bin/sh\necho MemoryError >&2\nexit 1\n")
    process = bench(f"--workloads arxiv-gat {SMALL} --dgl-python {dgl} --pyg-python {pyg}")
    table = rows(process.stdout)
    assert table["arxiv-gat", "dgl"]["note"].startswith("failed with status 3: no such module")
    assert table["arxiv-gat", "pyg"]["note"] == "out of memory"
    assert "speed-up" not in process.stdout and not (tmp_path / "bench" / "speedup.svg").exists()


@pytest.mark.skipif("avx2" not in Path("/proc/cpuinfo").read_text(), reason="needs AVX2")
def test_suites_share_their_runs_and_skip_absent_data(bench, tmp_path):
    dgl = peer(tmp_path, "dgl", 2)
    process = bench(
        f"--suite all --workloads arxiv-gcn,cora-gcn --peers dgl --dgl-python {dgl} --data absent "
        "--scale 0.001 --rounds 1 --epochs 1 --threads 1"
    )
    assert "skipping cora-gcn: there is no absent/cora-planetoid" in process.stderr
    suites = {result["suite"]: result["variants"] for result in results(tmp_path)}
    assert list(suites) == ["main", "precision", "ranks", "avx2", "scaling", "fusion"]
    assert suites["main"]["halograph"] == suites["fusion"]["halograph"]
    assert suites["avx2"]["halograph avx2"]["version"].endswith("(avx2)")
    assert len((tmp_path / "dgl.calls").read_text().splitlines()) == 2  # time, and memory


# Trains on the processor, and reports as a GPU without bf16 would.
GPU = """#!/bin/bash
[[ $1 == train ]] || exec PROGRAM "$@"
[[ $* == *--device=cuda* ]] || exit 9
[[ $* != *bf16* ]] || { echo this GPU has no bf16 >&2; exit 2; }
words=("${@/=cuda/=cpu}")
PROGRAM "${words[@]/=tf32/=fp32}" || exit
sed -i 's/"peak_rss_mb"/"peak_device_mb": [20], &/' "${2%/*}/../run/summary.json"
"""


def test_on_a_gpu_its_memory_counts_and_a_failed_run_spares_the_others(bench, halograph, tmp_path):
    (tmp_path / "halograph").unlink()
    script(tmp_path / "halograph", GPU.replace("PROGRAM", str(halograph.path)))
    options = f"--device cuda --suite main,precision --workloads arxiv-gcn {SMALL} --rounds 1"
    assert "with --device cuda, name a Python" in bench(options, status=2).stderr
    assert "avx2 is not for --device cuda" in bench(f"{options} --suite avx2", status=2).stderr
    process = bench(f"{options} --pyg-python {peer(tmp_path, 'pyg', 5)}", status=1)
    table = {program: row for (_, program), row in rows(process.stdout).items()}
    assert [table[name]["device MB"] for name in ("halograph tf32", "pyg")] == ["20", "80"]
    assert table["halograph fp16"]["of PyG"] == "0.25" and "floor" not in table["halograph"]
    assert table["halograph bf16"]["note"] == "failed with status 2: this GPU has no bf16"
    assert table["halograph bf16"]["speed-up"] == ""


@pytest.mark.parametrize("shape", ["arxiv", "yelp"])
def test_the_peers_get_the_dataset_as_it_is(halograph, tmp_path, shape):
    halograph("synth", "--like", shape, "--scale", 0.005, "-o", tmp_path / "graph.h5")
    command = [halograph.path.with_name("arrays"), "graph.h5", "arrays"]
    subprocess.run(command, env=halograph.environment, cwd=tmp_path, check=True)
    with h5py.File(tmp_path / "graph.h5") as dataset:
        for name in ("edge_index", "x", "y", "split"):
            assert np.array_equal(np.load(tmp_path / "arrays" / f"{name}.npy"), dataset[name])


def test_a_directed_web_graph_gets_features_and_a_floor(bench, tmp_path):
    (tmp_path / "cnr-2000").mkdir()
    edges = "".join(f"{node},{node // 3}\n" for node in range(1000))
    (tmp_path / "cnr-2000" / "edge.csv.gz").write_bytes(gzip.compress(edges.encode()))
    bench(f"--suite shapes --workloads cnr-gcn-300 --data . {SMALL} --rounds 1")
    (rates,) = results(tmp_path)[0]["floor"]["rates"]
    assert rates["entries"] == 651 + 650  # a loop each, and an edge from all but the first
    assert rates["sparse_seconds"]["300"]["forward"] != rates["sparse_seconds"]["300"]["backward"]


def test_the_wide_suite_imports_real_data_and_tells_the_peer_its_model(
    bench, shared_data, tmp_path
):
    options = (
        f"--suite wide --data {shared_data} --peers dgl --dgl-python {peer(tmp_path, 'dgl', 2)}"
    )
    bench(f"{options} --workloads tolokers-sage --rounds 1 --epochs 1 --threads 1")
    (result,) = results(tmp_path)
    assert len(result["variants"]["halograph"]["round_seconds"]) == 1
    assert (
        "--hidden=32 --dropout=0.2 --norm=layer --residual" in (tmp_path / "dgl.calls").read_text()
    )


def test_a_peer_is_installed_once_by_whichever_installer_there_is(bench, tmp_path):
    options, path = f"--workloads arxiv-gcn --peers dgl {SMALL} --suite precision", tmp_path / "bin"
    path.mkdir()
    error = bench(options, status=1, env={"PATH": str(path)}).stderr
    assert "micromamba, mamba, conda, and none is on the PATH" in error
    copy = f'mkdir -p "$4/bin" && cp {peer(tmp_path, "dgl", 2)} "$4/bin/python"'
    script(path / "conda", f'#!/bin/sh\nPATH=/usr/bin:/bin\necho "$@" >> "$0.calls"\n{copy}\n')
    for _ in range(2):
        report = bench(f"{options} --rounds 1", env={"PATH": str(path)}).stdout
        assert rows(report)["arxiv-gcn", "dgl"]["step"] == "2.00 s"
    (call,) = (path / "conda.calls").read_text().splitlines()
    assert call.startswith(f"create -y -p {tmp_path}/peers/dgl --override-channels -c conda-forge")


def write_record(path, workload, own, dgl, pyg, floor, processor="A & B"):
    once = {"preparation_seconds": [1], "evaluation_seconds": [0.02]}
    result = {
        "suite": "main",
        "workload": workload,
        "variants": {"halograph": {"round_seconds": own, "peak_rss_mb": 100, **once}},
        "peers": {"dgl": {"round_seconds": dgl, "peak_rss_mb": 400}, "pyg": {"round_seconds": pyg}},
        "floor": {"round_seconds": floor},
    }
    record = {"processor": processor, "scale": 1, "threads": 2, "results": [result]}
    path.write_text(json.dumps(record))


def test_ratios_are_medians_over_the_rounds_and_against_the_fastest_peer(bench, tmp_path):
    # The ratios of the medians would be 4.5 and 2.
    write_record(tmp_path / "a", "arxiv-gcn", [1, 2, 3], [9, 4, 24], [20], [1, 1, 2])
    write_record(tmp_path / "b", "yelp-sage", [1, 1, 1], [3, 3, 3], [2, 2, 2], [1, 1, 1])
    table = rows(bench("--from-json a,b").stdout)
    figures = {
        workload: [row[column] for column in ("speed-up", "vs floor", "of DGL")]
        for (workload, program), row in table.items()
        if program == "halograph"
    }
    assert figures == {
        "arxiv-gcn": ["8.00", "1.50", "0.25"],
        "yelp-sage": ["2.00", "1.00", "0.25"],
        "geometric mean": ["4.00", "1.22", "0.25"],
    }
    chart = ElementTree.parse(tmp_path / "bench" / "speedup.svg").getroot()
    assert {"8.0×", "2.0×", "4.0×", "A & B, 2 threads"} <= set(chart.itertext())

    write_record(tmp_path / "c", "arxiv-gat", [1], [1], [1], [1], processor="C")
    assert "do not belong in one table" in bench("--from-json a,c", status=1).stderr
    (tmp_path / "d").write_text("[]")
    assert "d is no results.json" in bench("--from-json d", status=1).stderr


PLAN = """
training layer 0: 10 -> 20, {}, 1,000 of 1,000 rows, 8,000 entries, 0 halo rows
training layer 1: 20 -> 30, {}, 500 of 1,000 rows, 4,000 entries, 0 halo rows
evaluation layer 0: 10 -> 20, transform first, 1,000 of 1,000 rows, 8,000 entries, 0 halo rows
"""
CONSTANT, TRANSFORM, AGGREGATE = "constant aggregation", "transform first", "aggregate first"


@pytest.mark.parametrize(
    ("model", "orders", "flops", "sparse"),
    [
        ("gcn", (CONSTANT, TRANSFORM), 800_000 + 3_600_000, 30),
        ("gcn", (AGGREGATE, AGGREGATE), 800_000 + 1_800_000, 10 + 20),
        ("sage", (CONSTANT, TRANSFORM), 1_600_000 + 5_400_000, 30),
        ("gat", (TRANSFORM, TRANSFORM), 800_000 + 3_600_000, 60 + 45),
    ],
)
def test_the_floor_follows_the_plan_at_the_best_rates(model, orders, flops, sparse):
    def both_ways(width):
        return {way: {"rows": 2 * width, "panels": width} for way in ("forward", "backward")}

    rates = {
        "entries": 8000,
        "dense_flops": {"slow": 1e5, "fast": 1e6},
        "sparse_seconds": {str(width): both_ways(width) for width in (10, 20, 30)},
    }
    products = planned_products(model, 2, PLAN.format(*orders))
    assert floor_seconds(products, rates) == pytest.approx(flops / 1e6 + sparse)
