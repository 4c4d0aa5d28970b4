"""What a run writes and prints, and when it may replace what is there."""

import json
import os
import pty
import re
import select
import shutil
import statistics
import time
from contextlib import contextmanager

import pytest

from training import (
    SMALL_MODEL,
    SPLITS,
    graph_path,
    load_graph,
    partition,
    read_metrics,
    read_summary,
    read_tensors,
    save_graph,
    snapshot,
)

GRAPH = graph_path("directed")
BRIEF = (*SMALL_MODEL, "--epochs", 2)


@pytest.fixture(scope="module", params=[None, 2])
def finished(request, halograph, tmp_path_factory):
    run = tmp_path_factory.mktemp("finished") / "run"
    options = (*SMALL_MODEL, "--residual", "--weight-decay", "5e-4", "--epochs", 25)
    process = halograph("train", GRAPH, *options, "-o", run, ranks=request.param)
    return run, request.param or 1, process


def test_metrics_have_a_line_per_epoch(finished):
    run, ranks, _ = finished
    metrics = read_metrics(run)
    assert [line["epoch"] for line in metrics] == list(range(1, 26))
    for line in metrics:
        assert line["loss"] > 0 and line["seconds"] > 0
        assert (line["halo_bytes"] > 0) == (line["reduce_bytes"] > 0) == (ranks > 1)
        for split in SPLITS:
            assert (split in line) == (line["epoch"] in (10, 20, 25))
            if split in line:
                assert line[split].keys() == {"loss", "accuracy", "micro_f1", "macro_f1"}


def test_the_summary_describes_the_run(halograph, finished):
    run, ranks, _ = finished
    summary, metrics = read_summary(run), read_metrics(run)
    assert (summary["epochs"], summary["ranks"]) == (25, ranks)
    assert summary["threads"] >= 1 and summary["preparation_seconds"] > 0 and summary["phases"]
    median = statistics.median(line["seconds"] for line in metrics)
    assert summary["epoch_seconds"] == pytest.approx(median, rel=1e-3)
    assert len(summary["peak_rss_mb"]) == ranks
    assert all(1 < megabytes < 2000 for megabytes in summary["peak_rss_mb"])
    assert summary["version"] in halograph("--version").stdout.split()
    assert re.fullmatch("[0-9a-f]{32}", summary["fingerprint"])
    given = {"layers": 2, "hidden": 16, "residual": True, "weight_decay": 5e-4, "epochs": 25}
    defaults = {"model": "gcn", "dropout": 0.5, "input_dropout": 0, "lr": 0.01, "seed": 0}
    defaults |= {"eval_every": 10, "select": "micro_f1", "normalize_features": "auto", "stale": 1}
    assert summary["options"].items() >= (given | defaults).items()


def test_the_model_has_pytorch_names_and_shapes(finished):
    weights = read_tensors(finished[0] / "model.h5")
    assert {name: tensor.shape for name, tensor in weights.items()} == {
        "convs.0.lin.weight": (16, 12),
        "convs.0.bias": (16,),
        "convs.1.lin.weight": (5, 16),
        "convs.1.bias": (5,),
        "res.0.weight": (16, 12),
        "res.0.bias": (16,),
        "res.1.weight": (5, 16),
        "res.1.bias": (5,),
    }
    assert all(tensor.dtype == "float32" for tensor in weights.values())


def test_each_rank_has_a_log_and_nothing_else_is_left(finished):
    run, ranks, _ = finished
    logs = sorted(run.glob("rank-*.log"))
    assert [log.name for log in logs] == [f"rank-{rank}.log" for rank in range(ranks)]
    assert all(log.read_text() for log in logs)
    assert not (run / "gradients.h5").exists()
    assert list(run.parent.iterdir()) == [run]


def test_the_job_speaks_once_and_in_plain_lines(finished):
    _, ranks, process = finished
    assert len(re.findall(rf"\b{ranks} ranks?, \d+ threads?\b.*, cpu \(\w+\)", process.stderr)) == 1
    assert "\x1b" not in process.stdout + process.stderr
    for topic in ("test", "preparation", "epoch", "memory"):
        assert topic in process.stdout.lower()
    results = [line for line in process.stdout.splitlines() if re.search(r"\d", line)]
    assert len(results) == len(set(results))


def test_info_describes_a_run(halograph, finished):
    run = finished[0]
    assert "gcn" in halograph("info", run).stdout
    fingerprint = read_summary(run)["fingerprint"]
    assert fingerprint in json.dumps(json.loads(halograph("info", run, "--json").stdout))


def test_every_kind_of_input_gives_the_same_run(halograph, tmp_path):
    def result(source, run):
        halograph("train", source, *BRIEF, "-o", tmp_path / run)
        losses = [line["loss"] for line in read_metrics(tmp_path / run)]
        return read_summary(tmp_path / run)["fingerprint"], losses

    halograph("import", GRAPH, "-o", tmp_path / "data.h5")
    parts, _ = partition(halograph, tmp_path / "data.h5", tmp_path / "parts", 1)
    assert result(GRAPH, "a") == result(tmp_path / "data.h5", "b") == result(parts, "c")
    assert result(graph_path("weighted"), "d")[0] != result(GRAPH, "e")[0]


def test_a_run_is_replaced_only_with_force(halograph, tmp_path):
    run = tmp_path / "run"
    halograph("train", GRAPH, *SMALL_MODEL, "--epochs", 5, "--save-gradients", "-o", run)
    before = snapshot(tmp_path)
    assert "--force" in halograph.error("train", GRAPH, *BRIEF, "-o", run)
    assert snapshot(tmp_path) == before
    halograph("train", GRAPH, *BRIEF, "-o", run, "--force")
    assert len(read_metrics(run)) == 2 and not (run / "gradients.h5").exists()


def test_bad_input_leaves_the_old_run(halograph, tmp_path):
    graph = load_graph("directed")
    graph["train_mask"][:] = False
    untrainable = save_graph(tmp_path / "graph.npz", graph)
    halograph("train", GRAPH, *BRIEF, "-o", tmp_path / "run")
    before = snapshot(tmp_path)
    halograph.error("train", untrainable, *BRIEF, "-o", tmp_path / "run", "--force")
    assert snapshot(tmp_path) == before


def test_force_replaces_nothing_but_a_run_that_is_no_input(halograph, tmp_path):
    run, notes = tmp_path / "run", tmp_path / "notes"
    halograph("train", GRAPH, *BRIEF, "-o", run)
    parts, _ = partition(halograph, GRAPH, tmp_path / "parts", 1)
    inside = shutil.copy(GRAPH, run / "graph.npz")
    notes.mkdir()
    (notes / "summary.json").write_text("{}")
    before = snapshot(tmp_path)
    for arguments, output in [
        ([GRAPH], notes),
        ([GRAPH], notes / "summary.json"),
        ([GRAPH], parts),
        ([parts], parts),
        ([inside], run),
        ([GRAPH, "--init", run], run),
    ]:
        assert output.name in halograph.error("train", *arguments, *BRIEF, "-o", output, "--force")
        assert snapshot(tmp_path) == before


@contextmanager
def endless_run(halograph, run, **streams):
    """Yields once the first epoch is on record, and kills the job afterwards."""
    endless = ("--epochs", 1_000_000, "--threads", 1)
    with halograph.start("train", GRAPH, *endless, "-o", run, **streams) as job:
        try:
            metrics, deadline = run / "metrics.jsonl", time.monotonic() + 60
            while not (metrics.exists() and metrics.stat().st_size):
                assert job.poll() is None and time.monotonic() < deadline
                time.sleep(0.01)
            yield
        finally:
            job.kill()


def test_a_live_job_holds_its_folder_and_a_dead_one_does_not(halograph, tmp_path):
    run = tmp_path / "run"
    with endless_run(halograph, run):
        assert str(run) in halograph.error("train", GRAPH, *BRIEF, "-o", run, "--force")
    halograph("train", GRAPH, *BRIEF, "-o", run, "--force")
    assert len(read_metrics(run)) == 2
    assert list(tmp_path.iterdir()) == [run]


def test_a_terminal_shows_a_bar_with_the_time_left(halograph, tmp_path):
    screen, terminal = pty.openpty()
    shown, deadline = b"", time.monotonic() + 30
    with endless_run(halograph, tmp_path / "run", stderr=terminal, env={"TERM": "xterm"}):
        while not re.search(rb"\r[^\r\n]*\d[^\r\n]* left", shown):
            assert time.monotonic() < deadline, shown[-500:]
            if select.select([screen], [], [], 1)[0]:
                shown = shown[-500:] + os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
