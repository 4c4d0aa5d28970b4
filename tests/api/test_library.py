"""The shared library, through the calls that caller.c makes."""

import copy
import json
import re
import subprocess
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "tests" / "fixtures" / "inputs" / "undirected.npz"
OK, BAD_INPUT, OUTPUT_EXISTS, NO_MEMORY, STOPPED = 0, 2, 3, 5, 75
SMALL = "--hidden 16 --epochs 6"

Result = namedtuple("Result", "status messages epochs number message")


@pytest.fixture
def call(halograph, tmp_path):
    """Makes the calls in one job. Returns their results, by rank where there are ranks."""
    caller = copy.copy(halograph)
    caller.path = halograph.path.parent / "caller"
    assert caller.path.exists(), "run make units"

    def make_calls(*calls, ranks=None):
        words = " + ".join(calls).replace("SOURCE", "source.npz").split()
        # Open MPI loses memory as it starts and ends, which only the program knows how to hide.
        env = {"ASAN_OPTIONS": "exitcode=99:detect_leaks=0"} if ranks else {}
        done = caller(*["--halves"] * bool(ranks), *words, ranks=ranks, env=env, cwd=tmp_path)
        assert done.stderr == ""
        results = [[] for _ in range(ranks or 1)]
        for line in done.stdout.splitlines():
            rank, *counts, number, message = line.split(" ", 5)
            results[int(rank)].append(Result(*map(int, counts), float(number), message))
        assert all(len(lines) == len(calls) for lines in results)
        return results if ranks else results[0]

    (tmp_path / "source.npz").symlink_to(SOURCE)
    return make_calls


def losses(run):
    return [json.loads(line)["loss"] for line in (run / "metrics.jsonl").read_text().splitlines()]


def symbols(halograph, which):
    library = halograph.path.parent / "libhalograph.so"
    listed = subprocess.check_output(["nm", "--dynamic", which, library], text=True)
    return {line.split()[-1].split("@")[0] for line in listed.splitlines()}


def test_only_the_header_is_exported(halograph):
    header = (ROOT / "include" / "halograph.h").read_text()
    assert symbols(halograph, "--defined-only") == set(re.findall(r"(halograph_\w+)\(", header))


def test_it_cannot_print_or_start_mpi(halograph):
    banned = {"stdout", "stderr", "printf", "puts", "putchar", "perror", "exit", "setenv"}
    banned |= {"MPI_Init", "MPI_Init_thread", "MPI_Finalize", "ompi_mpi_comm_world"}
    assert symbols(halograph, "--undefined-only") & banned == set()


def test_one_process_calls_again_after_bad_input(halograph, call, tmp_path):
    (tmp_path / "bad.csv").write_text("source,target\n0,1\n1\n")
    (tmp_path / "damaged.h5").write_text("no HDF5")
    expected = {
        "import SOURCE -o graph.h5": OK,
        "partition graph.h5 --parts 2 -o parts": OK,
        f"train parts {SMALL} -o first": OK,
        "import --edges bad.csv -o bad.h5": BAD_INPUT,
        "partition damaged.h5 --parts 2 -o bad": BAD_INPUT,
        "train parts --config cora-gat --laeyrs 2 -o bad": BAD_INPUT,
        "train parts --config cora-gat --class-weight 1,2 -o bad": BAD_INPUT,
        "predict parts --from damaged.h5 -o bad.csv": BAD_INPUT,
        f"train parts {SMALL} -o ./first": OUTPUT_EXISTS,
        f"train SOURCE {SMALL} --model sage --fanouts 2,2,2 --threads 3 -o sampled": OK,
        f"@nested train parts {SMALL} -o second": OK,
        "predict parts --from second -o predictions.csv": OK,
        "number second test.nothing": BAD_INPUT,
        "number parts epochs": BAD_INPUT,
        "number second peak_rss_mb.1": BAD_INPUT,
        "number second peak_rss_mb.0": OK,
        "number second test.micro_f1": OK,
    }
    results = call(*expected)
    assert [result.status for result in results] == [*expected.values()]
    assert all(bool(result.message) == (result.status != OK) for result in results)
    assert results[2].epochs == 6 and results[2].messages > 0
    assert "did you mean --layers?" in results[5].message
    assert not [*tmp_path.glob("bad"), *tmp_path.glob(".*")]

    halograph("train", "parts", *SMALL.split(), "-o", "program", cwd=tmp_path)
    first, second, program = (tmp_path / name for name in ("first", "second", "program"))
    assert losses(first) == losses(second) == losses(program)
    assert {file.name for file in second.iterdir()} == {file.name for file in program.iterdir()}
    summary = json.loads((second / "summary.json").read_text())
    assert results[-1].number == pytest.approx(summary["test"]["micro_f1"])


def test_a_callback_stops_one_call_and_no_later_one(call, tmp_path):
    train = f"train SOURCE {SMALL}"
    stopped, unfinished, resumed, whole = call(
        f"@stop {train} -o run", "number run finished", f"{train} --resume -o run", f"{train} -o b"
    )
    assert stopped.status == STOPPED and "by the caller after epoch 3 of 6" in stopped.message
    assert (unfinished.status, unfinished.number) == (OK, 0)
    assert (resumed.status, resumed.epochs, whole.status) == (OK, 3, OK)
    assert losses(tmp_path / "run") == losses(tmp_path / "b")
    assert stopped.message in (tmp_path / "run" / "rank-0.log").read_text()


def test_two_halves_of_a_job_train_at_once(halograph, call, tmp_path):
    options = f"{SMALL} --threads 1"
    results = call(
        "partition SOURCE --parts 2 -o even|odd",
        f"train even|missing {options} -o once|never",
        f"train even|odd --model gcn|gat {options} -o gcn|gat",
        "predict even|odd --from gcn|gat -o gcn.csv|gat.csv",
        ranks=4,
    )
    for rank, own in enumerate(results):
        assert [result.status for result in own] == [OK, BAD_INPUT if rank % 2 else OK, OK, OK]
        assert (own[2].messages > 0, own[2].epochs) == ((True, 6) if rank < 2 else (False, 0))
    for model in ("gcn", "gat"):
        words = ["train", "even", "--model", model, *options.split(), "-o", f"{model}-alone"]
        halograph(*words, ranks=2, cwd=tmp_path)
        assert losses(tmp_path / model) == losses(tmp_path / f"{model}-alone")


def tables(name):
    return " ".join(f"--{role} {name}-{role}.npy" for role in ("edges", "features", "labels"))


@pytest.fixture(scope="module")
def large(halograph, tmp_path_factory):
    """Datasets and partition sets in which one array takes 48 MB or more, and the rest little."""
    if halograph.sanitized:
        pytest.skip("too slow under sanitizers")
    folder, random = tmp_path_factory.mktemp("large"), np.random.default_rng(0)
    sizes = {  # nodes, edges, features, labels
        "edges": (20_000, 12_000_000, 2, 2),
        "features": (6_000, 6_000, 2_000, 2),
        "labels": (24_000, 24_000, 2, 2_000),
        "nodes": (400_000, 400_000, 1, 2),
        "small": (6_000, 6_000, 2, 2),
    }
    for name, (nodes, edges, features, labels) in sizes.items():
        at = np.arange(edges, dtype=np.int32)
        arrays = {
            "edges": np.array([at % nodes, (at // nodes + at + 1) % nodes]),
            "features": random.random((nodes, features), np.float32),
            "labels": random.integers(0, 2, (nodes, labels), np.int8),
        }
        for role, array in arrays.items():
            np.save(folder / f"{name}-{role}.npy", array)
        halograph("import", *tables(name).split(), "-o", f"{name}.h5", cwd=folder)
        if name != "nodes":
            parts = 2 if name == "small" else 1
            halograph("partition", f"{name}.h5", "--parts", parts, "-o", name, cwd=folder)
    return folder


DEPTHS = (42, 22, 14, 11, 9)
WIDE = "--layers 2 --hidden 4096 --epochs 1 --threads 1"


@pytest.mark.optimised
def test_a_large_array_that_does_not_fit_is_a_status(call, large, tmp_path):
    (tmp_path / "large").symlink_to(large)
    narrow = "--hidden 2 --layers 2 --epochs 1 --threads 1"
    refused = [
        *(f"import {tables(f'large/{name}')} -o out.h5" for name in ("edges", "labels")),
        *(f"partition large/{name}.h5 --parts 2 -o out" for name in ("edges", "labels", "nodes")),
        *(f"train large/{name} {narrow} -o out" for name in ("edges", "features", "labels")),
        f"train large/features {narrow} --fanouts 2,2 -o out",
        f"train large/small {WIDE} -o out",
        # The weights, their gradients, Adam's moments and the best weights each come to fail.
        *(f"train large/small --layers {n} --hidden 500 --threads 1 -o out" for n in DEPTHS),
        "predict large/small --from wide --threads 1 -o out.csv",
    ]
    first, *results, last = call(
        f"train large/small {WIDE} -o wide",
        *(f"@limit 0 30 {words}" for words in refused),
        f"@limit 0 30 train large/small {narrow} -o narrow",
    )
    assert [result.status for result in results] == [NO_MEMORY] * len(refused)
    assert all(result.message.startswith("out of memory: ") for result in results)
    assert (first.status, last.status) == (OK, OK)
    assert not [*tmp_path.glob("out*"), *tmp_path.glob(".*")]


@pytest.mark.optimised
def test_a_batch_that_does_not_fit_is_a_status(call, large, tmp_path):
    (tmp_path / "large").symlink_to(large)
    dense = "train large/edges --hidden 2 --layers 2 --epochs 1 --threads 1"
    whole = "--fanouts 1000,1000 --batch-size 20000 --eval-fanouts 1,1 --force -o out"
    *batches, inductive, last = call(
        f"@limit 0 75 {dense} {whole}",  # its sampled edges
        f"@limit 0 250 {dense} {whole}",  # its blocks
        f"@limit 0 150 train large/small {WIDE} {whole}",  # its workspace
        f"@limit 0 75 {dense} --inductive -o inductive",
        f"@limit 0 250 {dense} --fanouts 2,2 --force -o out",
    )
    for result in batches:
        assert result.status == NO_MEMORY and "lower --batch-size" in result.message, result
    assert (inductive.status, last.status) == (NO_MEMORY, OK)


@pytest.mark.optimised
def test_all_ranks_learn_that_one_lacks_memory(call, large, tmp_path):
    (tmp_path / "large").symlink_to(large)
    train = f"train large/small {WIDE} -o even|odd"
    for rank, (first, second) in enumerate(call(f"@limit 2 30 {train}", train, ranks=4)):
        assert (first.status, second.status) == (
            (OK, OUTPUT_EXISTS) if rank % 2 else (NO_MEMORY, OK)
        )
        assert rank % 2 or re.match("rank 1 on .*: out of memory", first.message)


@pytest.mark.optimised
def test_all_ranks_learn_that_one_lacks_memory_for_a_batch(call, large, tmp_path):
    (tmp_path / "large").symlink_to(large)
    train = f"train large/small {WIDE} --fanouts 2,2 --batch-size 6000 -o even|odd"
    for rank, (result,) in enumerate(call(f"@limit 2 80 {train}", ranks=4)):
        assert result.status == (OK if rank % 2 else NO_MEMORY)
        assert rank % 2 or re.match("rank 1 on .*: out of memory.*--batch-size", result.message)
