"""A resumed run is the run that never stopped, and nothing else can be resumed."""

import json
import os
import shutil
import statistics

import numpy as np
import pytest

from emulation import CUDA
from resuming import GRAPH, SMALL, STOPPED, outcome, read_checkpoint
from tables import CLEAN, write_tables
from training import (
    TOLERANCE,
    assert_refused,
    graph_path,
    partition,
    read_metrics,
    read_summary,
    snapshot,
)

STALE = ("--stale", 4, "--stale-gradients", "--input-dropout", 0.1)


def train(halograph, run, epochs, *options, source=GRAPH, **how):
    words = (source, *SMALL, "--epochs", epochs, *options, "--resume", "-o", run)
    return halograph("train", *words, **how)


def assert_two_jobs_equal_one(halograph, folder, *options, **how):
    train(halograph, folder / "whole", 10, *options, **how)
    train(halograph, folder / "run", 5, *options, **how)
    said = train(halograph, folder / "run", 10, *options, **how).stderr
    assert "after epoch 5 of 10" in said and "exchanges" not in said
    assert outcome(folder / "run") == outcome(folder / "whole")


def losses(run):
    return [line["loss"] for line in read_metrics(run)]


@pytest.fixture(scope="module")
def half(halograph, tmp_path_factory):
    """Five epochs, and beside them ten."""
    folder = tmp_path_factory.mktemp("half")
    train(halograph, folder / "whole", 10)
    train(halograph, folder / "run", 5)
    return folder


@pytest.fixture
def run(half, tmp_path):
    return shutil.copytree(half / "run", tmp_path / "run")


def test_five_epochs_and_five_are_ten(halograph, half, run):
    with (run / "metrics.jsonl").open("a") as metrics:
        metrics.write('{"epoch":6,"loss":9}\n{"epoch":7,"lo')
    (run / "checkpoint.h5.123.unfinished").write_text("left by a kill")
    with (run / ".halograph-files").open("a") as record:
        record.write("checkpoint.h5.123.unfinished\nnotes.txt")  # cut short by a full disk
    (run / "notes.txt").write_text("mine")
    log, first = (run / "rank-0.log").read_text(), read_summary(run)
    stages = [run / "dataset.h5", run / "parts" / "manifest.h5"]
    inodes = [path.stat().st_ino for path in stages]
    assert "one-way" not in train(halograph, run, 10).stderr  # which an import would say

    assert outcome(run) == outcome(half / "whole")
    assert [path.stat().st_ino for path in stages] == inodes
    assert (run / "rank-0.log").read_text().startswith(log) and log
    names = {path.name for path in (half / "whole").iterdir()}
    assert {path.name for path in run.iterdir()} == names | {"notes.txt"}
    summary = read_summary(run)
    assert summary["epoch_seconds"] == statistics.median(x["seconds"] for x in read_metrics(run))
    assert summary["preparation_seconds"] > first["preparation_seconds"]

    before = snapshot(run.parent)
    assert "finished already" in train(halograph, run, 10, "--time-limit", 60).stderr
    assert snapshot(run.parent) == before


def test_a_stopped_run_can_end_at_its_checkpoint(halograph, half, run):
    """Or its model would be out of reach, as after a divergence that every resume repeats."""
    train(halograph, run, 1000, "--time-limit", 1e-3, status=STOPPED)
    assert "as far as --epochs 6" in train(halograph, run, 5, status=2).stderr
    train(halograph, run, 6)
    assert len(losses(run)) == 6 and read_summary(run)["best_epoch"] == 6
    train(halograph, run, 10)
    assert outcome(run) == outcome(half / "whole")


def test_the_best_epoch_may_come_before_the_stop(halograph, tmp_path):
    """Epoch 5, which only the shorter run evaluates, is better still, and must be forgotten."""
    options = ("--eval-every", 4, "--select", "loss", "--lr", 0.2, "--norm", "batch")
    options += ("--optimizer", "adamw", "--weight-decay", 0.1, "--warmup", 7, "--seed", 5)
    train(halograph, tmp_path / "whole", 10, *options)
    train(halograph, tmp_path / "run", 5, *options)
    assert read_summary(tmp_path / "run")["best_epoch"] == 5
    train(halograph, tmp_path / "run", 10, *options)
    assert read_summary(tmp_path / "run")["best_epoch"] == 4
    assert outcome(tmp_path / "run") == outcome(tmp_path / "whole")


def test_stale_rows_and_the_loss_scale_are_kept(halograph, tmp_path):
    options = (*STALE, "--precision", "fp16")
    assert_two_jobs_equal_one(halograph, tmp_path, *options, ranks=2)
    assert read_metrics(tmp_path / "run")[5]["halo_bytes"] == 0


@pytest.mark.scores
def test_other_ranks_start_with_an_exchange(halograph, tmp_path):
    parts, _ = partition(halograph, GRAPH, tmp_path / "parts", 3)
    options = (*STALE, "--model", "gat", "--halo-bits", 8)
    assert_two_jobs_equal_one(halograph, tmp_path, *options, source=parts, ranks=3)
    said = train(halograph, tmp_path / "run", 14, *options, source=parts, ranks=2).stderr
    assert said.count("epoch 11 exchanges") == 1
    sent = [line["halo_bytes"] > 0 for line in read_metrics(tmp_path / "run")]
    assert sent[8:] == [False, False, True, True, False, False]


def test_more_ranks_than_parts_agree(halograph, half, run):
    assert "partitioning anew" in train(halograph, run, 10, ranks=2).stderr
    np.testing.assert_allclose(losses(run), losses(half / "whole"), rtol=0, atol=TOLERANCE)
    assert len(list((run / "parts").glob("part-*"))) == len(read_summary(run)["peak_rss_mb"]) == 2


@pytest.mark.scores
def test_gpus_resume_and_hand_over_to_a_cpu(halograph, gpus, half, run, tmp_path):
    options = (*CUDA, *STALE, "--precision", "bf16", "--norm", "batch")
    (tmp_path / "gpus").mkdir()
    assert_two_jobs_equal_one(halograph, tmp_path / "gpus", *options, **gpus("nccl"))
    train(halograph, run, 8, *CUDA, **gpus())
    train(halograph, run, 10)
    np.testing.assert_allclose(losses(run), losses(half / "whole"), rtol=0, atol=TOLERANCE)


@pytest.mark.scores
def test_arrays_of_many_pieces(halograph, tmp_path):
    graph = tmp_path / "graph.h5"
    halograph("synth", "--like", "arxiv", "--scale", 0.02, "-o", graph)
    options = (graph, "--layers", 3, "--hidden", 600, "--threads", 1, *STALE, "--resume")
    for name, epochs in [("whole", 2), ("run", 1), ("run", 2)]:
        halograph("train", *options, "--epochs", epochs, "-o", tmp_path / name, ranks=2)
    saved = read_checkpoint(tmp_path / "run")
    assert min(len(saved["weights"]), 600 * np.diff(saved["stale_rows_1_starts"]).min()) > 2**18
    assert outcome(tmp_path / "run") == outcome(tmp_path / "whole")


@pytest.mark.scores
def test_a_chain_of_one_epoch_jobs(halograph, half, tmp_path):
    """With seeds, patience, a cosine, and weights to start from."""
    options = ("--runs", 2, "--eval-every", 1, "--patience", 2, "--select", "loss", "--lr", 0.5)
    options += ("--schedule", "cosine", "--init", half / "run", "--metrics", "roc_auc")
    whole, run = tmp_path / "whole", tmp_path / "run"
    train(halograph, whole, 30, *options)
    first, second = (read_summary(whole / f"seed-{seed}")["epochs"] for seed in range(2))
    assert max(first, second) < 30
    for job in range(first + second - 1):
        train(halograph, run, 30, *options, "--time-limit", 1e-3, status=STOPPED)
        if job == first:
            done = snapshot(run / "seed-0")
            told = json.loads(halograph("info", run, "--json").stdout)
            assert (told["seeds_done"], told["checkpoint_epoch"]) == (1, 1)
    train(halograph, run, 30, *options, "--time-limit", 1e-3)
    assert snapshot(run / "seed-0") == done
    for key in ("mean", "deviation", "fingerprint"):
        assert read_summary(run)[key] == read_summary(whole)[key]
    for seed in ("seed-0", "seed-1"):
        assert outcome(run / seed) == outcome(whole / seed)


@pytest.mark.scores
def test_all_seeds_grow_and_init_may_go(halograph, run, tmp_path):
    assert_two_jobs_equal_one(halograph, tmp_path / "run", "--init", run / "model.h5", "--seed", 1)
    (run / "model.h5").unlink()
    train(halograph, run / "run", 11, "--init", run / "model.h5", "--seed", 1)
    for name, epochs in [("whole", 10), ("seeds", 5), ("seeds", 10)]:
        train(halograph, tmp_path / name, epochs, "--runs", 2)
    assert read_summary(tmp_path / "seeds")["mean"] == read_summary(tmp_path / "whole")["mean"]
    assert outcome(tmp_path / "seeds" / "seed-1") == outcome(tmp_path / "whole" / "seed-1")


def test_other_options_and_data_are_refused(halograph, run):
    for words, pattern in [
        (("--lr", 0.02), "with --lr 0.01, but this command has --lr 0.02"),
        (("--residual",), "with no --residual, but this command has --residual"),
        (("--precision", "bf16"), "--precision fp32"),
        (("--undirected",), "no --undirected"),
        (("--runs", 1), "without --runs"),
        (("--epochs", 4), "--epochs 5.*--epochs 4"),
        (("--force",), "keep one"),
    ]:
        assert_refused(halograph, run.parent, (GRAPH, *SMALL, *words, "--resume"), pattern)
    assert_refused(halograph, run.parent, (GRAPH, *SMALL), "--force.*--resume")
    other = graph_path("directed")
    parts, _ = partition(halograph, other, run.parent / "parts", 1)
    for source in (other, parts):
        assert_refused(halograph, run.parent, (source, *SMALL, "--resume"), "other data")


def test_tables_count_by_their_content(halograph, tmp_path):
    tables = write_tables(tmp_path, CLEAN)
    words = (*tables, *SMALL, "--schedule", "cosine", "--resume", "--time-limit", 1e-3)
    edges = tmp_path / "edges.csv"

    def one_more_epoch():
        said = halograph("train", *words, "-o", "run", cwd=tmp_path, status=STOPPED).stderr
        return read_checkpoint(tmp_path / "run")["epoch"], "is gone" in said

    assert one_more_epoch() == (1, False)
    assert_refused(halograph, tmp_path, (*words, "--epochs", 201), "cosine", cwd=tmp_path)
    times = edges.stat()
    edges.write_text(CLEAN["edges"].replace("40,10", "40,20"))
    os.utime(edges, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert_refused(halograph, tmp_path, words, "other data", cwd=tmp_path)
    edges.write_text(CLEAN["edges"])
    assert one_more_epoch() == (2, False)
    for name in tables[1::2]:
        (tmp_path / name).unlink()
    assert one_more_epoch() == (3, True)


def test_a_damaged_checkpoint_gets_one_error(halograph, half, run):
    path = run / "checkpoint.h5"
    good, flipped = path.read_bytes(), bytearray(path.read_bytes())
    flipped[good.index(read_checkpoint(run)["adam_squares"].tobytes()) + 9] ^= 1
    for content, fault in [
        (flipped, "'adam_squares' fails its checksum"),
        (good[:-9], "truncated"),
    ]:
        path.write_bytes(content)
        before = snapshot(run)
        said = halograph.error("train", GRAPH, *SMALL, "--epochs", 10, "--resume", "-o", run)
        assert str(path) in said and fault in said and "remove it" in said
        assert snapshot(run) | {run / "rank-0.log": ""} == before | {run / "rank-0.log": ""}
    path.unlink()
    assert "no checkpoint" in train(halograph, run, 10).stderr
    assert outcome(run) == outcome(half / "whole")


@pytest.mark.scores
def test_a_diverged_model_never_replaces_a_checkpoint(halograph, tmp_path):
    options = ("--lr", 1e30, "--optimizer", "adamw", "--weight-decay", 1e30)
    train(halograph, tmp_path / "run", 0, *options)
    said = train(halograph, tmp_path / "run", 5, *options, "--checkpoint-every", 1, status=1).stderr
    assert "diverged" in said and read_checkpoint(tmp_path / "run")["epoch"] == 0
