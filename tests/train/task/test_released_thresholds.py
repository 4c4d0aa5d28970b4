"""Multilabel runs of 0.1.0, which selected at 0.5 and could tune thresholds only afterwards.

fixtures/record_multilabel_runs.sh made them.
"""

import shutil

import h5py
import numpy as np
import pytest

from training import FIXTURES, read_metrics, read_summary, read_thresholds

pytestmark = pytest.mark.parametrize("name", ["plain", "tuned"])


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FIXTURES / "multilabel-0.1.0", tmp_path / "released")


def resume(halograph, folder, name, *more, **how):
    words = (folder / f"{name}.txt").read_text().split()
    return halograph("train", *words, *more, cwd=folder, **how)


def assert_selects_as_it_did(run, expected):
    for line, earlier in zip(read_metrics(run), read_metrics(expected), strict=True):
        assert line["loss"] == pytest.approx(earlier["loss"], rel=1e-4)
        assert line.get("val", {}) == pytest.approx(earlier.get("val", {}), rel=1e-4)
    summary, earlier = read_summary(run), read_summary(expected)
    assert summary["best_epoch"] == earlier["best_epoch"]
    is_tuned = "tuned_micro_f1" in earlier["val"]
    assert read_thresholds(run).any() == is_tuned
    assert (summary["val"]["micro_f1"] > earlier["val"]["micro_f1"]) == is_tuned


@pytest.mark.parametrize("more", [(), ("--threshold", 0.5)])
def test_it_resumes_to_the_same_losses_and_selection(halograph, folder, name, more):
    assert "finished already" in resume(halograph, folder, name, "--epochs", 10, *more).stderr
    resume(halograph, folder, name, "--epochs", 20, *more)
    resume(halograph, folder, name, "--epochs", 40, *more)
    assert_selects_as_it_did(folder / name, folder / f"{name}-40")


def test_its_selection_cannot_change_midway(halograph, folder, name):
    process = resume(halograph, folder, name, "--epochs", 40, "--threshold", "tuned", status=2)
    assert "started with --threshold 0.5, but" in process.stderr


def test_config_repeats_it(halograph, folder, name):
    halograph("train", "parts", "--config", name, "--epochs", 40, "-o", "again", cwd=folder)
    assert_selects_as_it_did(folder / "again", folder / f"{name}-40")


def test_predict_and_the_report_show_the_scores_in_force(halograph, folder, name):
    halograph("predict", "parts", "--from", name, "-o", "out.h5", cwd=folder)
    with h5py.File(folder / "out.h5") as file:
        said = file["logits"][()] > read_thresholds(folder / name)
        np.testing.assert_array_equal(file["prediction"][()], said)
    scores = read_summary(folder / name)["test"]
    halograph("report", name, "-o", "page.html", cwd=folder)
    in_force = scores.get("tuned_micro_f1", scores["micro_f1"])
    assert f"{100 * in_force:.2f}%" in (folder / "page.html").read_text()
    assert f"micro_f1 {in_force:.4f}" in halograph("info", folder / name).stdout
