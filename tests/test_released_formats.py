"""Files that a release wrote open, whole, in this one. Nothing in fixtures/format-* may change."""

import json
import re
import shutil

import h5py
import numpy as np
import pytest

from training import FIXTURES, predict_logits, read_metrics, read_summary

CASES = sorted(path.parent for path in FIXTURES.glob("format-*/*/dataset.h5"))
each_case = pytest.mark.parametrize(
    "case", CASES, ids=lambda case: f"{case.parent.name}-{case.name}"
)


def copy(case, folder):
    return shutil.copytree(case, folder / "old")


def resume(halograph, old, how=None, **launch):
    options = ("--config", old / "options.conf", "--epochs", 8, "--resume", "-o", old / "run")
    return (how or halograph)("train", old / "parts", *options, **launch)


def test_there_are_fixtures_of_the_first_format():
    assert {case.name for case in CASES if case.parent.name == "format-1"} == {"plain", "typed"}


@pytest.mark.parametrize(
    ("case", "group"), [("sparse", "x_sparse"), ("sparse-typed", "x_sparse_by_type/text")]
)
def test_there_are_fixtures_with_sparse_features(case, group):
    for name in "dataset.h5", "parts/part-00001.h5":
        with h5py.File(FIXTURES / "format-2" / case / name) as file:
            assert file.attrs["format_version"] == 2 and f"{group}/indptr" in file


@each_case
def test_a_dataset_and_its_parts_keep_their_description(halograph, case):
    for name, path in [("dataset", "dataset.h5"), ("parts", "parts"), ("run", "run")]:
        then = json.loads((case / "expected" / f"{name}.json").read_text())
        now = json.loads(halograph("info", path, "--json", cwd=case).stdout)
        assert {key: now.get(key) for key in then} == then


@each_case
@pytest.mark.parametrize(("source", "ranks"), [("dataset.h5", None), ("parts", 2)])
def test_a_model_gives_its_logits(halograph, tmp_path, case, source, ranks):
    old = copy(case, tmp_path)
    with h5py.File(case / "expected" / "logits.h5") as file:
        then = file["logits"][()]
    now = predict_logits(halograph, old / source, old / "run", ranks=ranks)
    np.testing.assert_allclose(now, then, atol=1e-5)


@each_case
def test_a_checkpoint_goes_on_as_it_did(halograph, tmp_path, case):
    old = copy(case, tmp_path)
    assert "after epoch 4 of 8" in resume(halograph, old, ranks=2).stderr
    then, now = read_metrics(case / "expected"), read_metrics(old / "run")
    np.testing.assert_allclose(*([line["loss"] for line in run] for run in (now, then)), atol=1e-4)
    then, now = read_summary(case / "expected"), read_summary(old / "run")
    assert now["best_epoch"] == then["best_epoch"]
    assert now["test"]["loss"] == pytest.approx(then["test"]["loss"], abs=1e-4)


def predict_from(source):
    return lambda halograph, old: halograph.error(
        "predict", old / source, "--from", old / "run", "-o", old / "out.h5"
    )


def resume_refused(halograph, old):
    return resume(halograph, old, how=halograph.error)


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("dataset.h5", predict_from("dataset.h5")),
        ("parts/manifest.h5", predict_from("parts")),
        ("parts/part-00001.h5", predict_from("parts")),
        ("run/model.h5", predict_from("parts")),
        ("run/checkpoint.h5", resume_refused),
        ("run/run.json", resume_refused),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_newer_version_is_refused_by_name(halograph, tmp_path, name, use):
    old = copy(CASES[0], tmp_path)
    path = old / name
    if path.suffix == ".json":
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    else:
        with h5py.File(path, "r+") as file:
            file.attrs["format_version"] = 99
    before = path.read_bytes()
    message = use(halograph, old)
    assert re.search(r"version 99\b.*newer halograph", message), message
    assert str(old / name.split("/")[0]) in message and path.read_bytes() == before
