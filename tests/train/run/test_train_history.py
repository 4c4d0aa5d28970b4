"""A run's history: checkpoints do not grow with it, and a loss that ends far too high is told."""

import json
import shutil

import pytest

from resuming import GRAPH, SMALL, STOPPED, read_checkpoint
from training import read_metrics, read_summary, read_tensors

# Once the warm-up has brought the rate times the decay past 2, each step multiplies the weights.
LATE_BLOW_UP = ("--optimizer", "adamw", "--lr", 1, "--weight-decay", 10, "--warmup", 100)


def train(halograph, run, epochs, *options, **how):
    words = (GRAPH, *SMALL, "--epochs", epochs, "--eval-every", 1, *options, "--resume")
    return halograph("train", *words, "-o", run, **how)


def test_a_checkpoint_does_not_grow_with_the_epochs(halograph, tmp_path):
    sizes = []
    for epochs in (100, 400):
        train(halograph, tmp_path / "run", epochs)
        sizes.append((tmp_path / "run" / "checkpoint.h5").stat().st_size)
    assert sizes[0] == sizes[1] and len(read_metrics(tmp_path / "run")) == 400


def test_lost_lines_cost_only_themselves(halograph, tmp_path):
    train(halograph, tmp_path / "whole", 8)
    train(halograph, tmp_path / "half", 5)
    lines = (tmp_path / "half" / "metrics.jsonl").read_text().splitlines(keepends=True)
    for name, text, kept in [
        ("gone", None, []),
        ("torn", lines[0] + lines[1][:40] + "\0\0\n" + lines[2] * 2 + lines[3][:-1], [1, 3]),
    ]:
        run = shutil.copytree(tmp_path / "half", tmp_path / name)
        (run / "metrics.jsonl").unlink()
        if text:
            (run / "metrics.jsonl").write_text(text)
        assert f"has lost {4 - len(kept)} of its lines" in train(halograph, run, 8).stderr
        assert [line["epoch"] for line in read_metrics(run)] == [*kept, 5, 6, 7, 8]
        assert read_summary(run)["epochs"] == 8
        for field in ("weights", "first_loss"):
            assert (read_checkpoint(run)[field] == read_checkpoint(tmp_path / "whole")[field]).all()


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_diverged_model_is_not_saved(halograph, tmp_path, ranks):
    run = tmp_path / "run"
    train(halograph, run, 3, "--lr", 100, "--time-limit", 1e-3, ranks=ranks, status=STOPPED)
    for _ in range(2):
        said = train(halograph, run, 3, "--lr", 100, ranks=ranks, status=1).stderr
        assert said.count("error: training has diverged") == 1 and "--lr" in said
        assert not (run / "model.h5").exists() and not (run / "summary.json").exists()


def test_a_model_from_before_the_divergence_is_kept(halograph, tmp_path):
    run, sound = tmp_path / "run", tmp_path / "sound"
    assert "diverged" not in train(halograph, sound, 15, *LATE_BLOW_UP).stdout
    assert read_summary(sound)["diverged"] is False
    shutil.copytree(sound, run)
    assert "training diverged after that epoch" in train(halograph, run, 32, *LATE_BLOW_UP).stdout
    assert read_summary(run)["diverged"] is True
    for name, weights in read_tensors(sound / "model.h5").items():
        assert (read_tensors(run / "model.h5")[name] == weights).all()
    assert "Training diverged" in (run / "report.html").read_text()
    assert "diverged" in halograph("info", run).stdout

    train(halograph, tmp_path / "seeds", 32, *LATE_BLOW_UP, "--runs", 2)
    assert json.loads(halograph("info", tmp_path / "seeds", "--json").stdout)["diverged"] is True


@pytest.mark.parametrize("ranks", [None, 2])
def test_so_is_one_from_before_an_overflow(halograph, tmp_path, ranks):
    run, sound = tmp_path / "run", tmp_path / "sound"
    train(halograph, sound, 15, *LATE_BLOW_UP, ranks=ranks)
    said = train(halograph, run, 200, *LATE_BLOW_UP, ranks=ranks, status=1).stderr
    assert f"keeps the selected model, of epoch {read_summary(sound)['best_epoch']}" in said
    assert not (run / "summary.json").exists()
    assert (run / "classes.csv").read_text() == (sound / "classes.csv").read_text()
    for name, weights in read_tensors(sound / "model.h5").items():
        assert (read_tensors(run / "model.h5")[name] == weights).all()
