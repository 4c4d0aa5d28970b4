"""`info` on datasets and runs. The tests of `partition` cover it on partition sets."""

import json

import pytest

from partition_sets import random_graph, save

OPTIONS = {"model": "gcn", "layers": 2, "hidden": 16, "epochs": 30, "residual": False}
MARKER = {"halograph_format": "run", "format_version": 1, "version": "0.1.0", "options": OPTIONS}


@pytest.fixture
def source(tmp_path):
    return save(tmp_path / "g.npz", random_graph(0, 40, 150))


def info(halograph, path):
    return json.loads(halograph("info", path, "--json").stdout)


def test_a_dataset_and_its_parts_share_a_fingerprint(halograph, source, tmp_path):
    imported = halograph("import", source, "-o", tmp_path / "g.h5")
    assert halograph("info", tmp_path / "g.h5").stdout == imported.stdout
    report = info(halograph, tmp_path / "g.h5")
    assert (report["kind"], report["nodes"], report["features"]) == ("dataset", 40, 5)
    halograph("partition", source, "--parts", 2, "-o", tmp_path / "set")
    assert info(halograph, tmp_path / "set")["fingerprint"] == report["fingerprint"]


def test_a_finished_run_gives_its_summary(halograph, source, tmp_path):
    run = tmp_path / "run"
    halograph("train", source, "--epochs", 3, "--hidden", 8, "-o", run)
    summary = json.loads((run / "summary.json").read_text())
    assert info(halograph, run) == {"kind": "run", "finished": True, **summary}
    text = halograph("info", run).stdout
    assert f"accuracy {summary['test']['accuracy']:.4f}" in text
    assert "gcn, 3 layers, width 8" in text and summary["fingerprint"] in text
    assert "unknown" not in text


def test_an_unfinished_run_counts_its_whole_lines(halograph, tmp_path):
    (tmp_path / "run.json").write_text(json.dumps(MARKER))
    assert info(halograph, tmp_path)["epochs"] == 0
    (tmp_path / "metrics.jsonl").write_text('{"epoch": 1}\n{"epoch": 2}\n{"epo')
    expected = {"kind": "run", "finished": False, "epochs": 2, "version": "0.1.0"}
    assert info(halograph, tmp_path) == {**expected, "options": OPTIONS}
    assert "unfinished   2 of 30 epochs" in halograph("info", tmp_path).stdout


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("run.json", "", "run.json is damaged"),
        ("run.json", "[]", "run.json is damaged"),
        ("run.json", '{"job": 1}', "run.json is damaged"),
        ("run.json", json.dumps({**MARKER, "format_version": 2}), "version 2"),
        ("summary.json", '{"best_epoch": 1, "tra', "summary.json is damaged"),
        ("summary.json", "{}", "best_epoch"),
        ("summary.json", '{"best_epoch": 1, "a":' + "[" * 200 + "]" * 200 + "}", "damaged"),
    ],
    ids=range(7),
)
def test_a_damaged_run_is_refused(halograph, tmp_path, name, text, words):
    (tmp_path / "run.json").write_text(json.dumps(MARKER))
    (tmp_path / name).write_text(text)
    assert words in halograph.error("info", ".", "--json", cwd=tmp_path)


def test_other_paths_are_refused(halograph, source, tmp_path):
    assert "no path" in halograph.error("info")
    assert "does not exist" in halograph.error("info", tmp_path / "absent")
    assert "neither a partition set nor a run" in halograph.error("info", tmp_path)
    assert "halograph import" in halograph.error("info", source)
