"""`info` on datasets and runs. The tests of `partition` cover it on partition sets."""

import json

import h5py
import numpy as np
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


def spread(values):
    median, p99 = np.percentile(values, [50, 99], method="inverted_cdf")
    mean = pytest.approx(values.mean())
    return {"min": values.min(), "median": median, "mean": mean, "p99": p99, "max": values.max()}


@pytest.mark.parametrize("multilabel", [False, True])
def test_the_report_agrees_with_numpy(halograph, tmp_path, multilabel):
    nodes = 300
    graph = random_graph(1, nodes, 700, multilabel=multilabel)
    edges = graph["edge_index"]
    pairs = set(zip(*edges.tolist(), strict=True))
    if multilabel:
        edges = np.array(sorted(pairs | {pair[::-1] for pair in pairs})).T
        graph["y"][graph["train_mask"], 1] = 0
    else:
        graph["y"][np.flatnonzero(graph["test_mask"])[:4]] = 3
    graph["y"][-20:] = -1
    graph["edge_index"] = np.hstack([edges, edges[:, :7]])
    options = ["--undirected"] * multilabel
    text = halograph("import", save(tmp_path / "g.npz", graph), *options, "-o", tmp_path / "g.h5")
    assert halograph("info", tmp_path / "g.h5").stdout == text.stdout

    flags = (graph["y"] == 1) if multilabel else (graph["y"][:, None] == np.arange(4))
    one_way = 0 if multilabel else sum(pair[::-1] not in pairs for pair in pairs)
    masks = {name: graph[f"{name}_mask"] for name in ("train", "val", "test")}
    expected = {
        "merged_edges": 7,
        "one_way_share": one_way / edges.shape[1],
        "self_loops": (edges[0] == edges[1]).sum(),
        "isolated_nodes": nodes - len(np.unique(edges[:, edges[0] != edges[1]])),
        "out_degree": spread(np.bincount(edges[0], minlength=nodes)),
        "in_degree": spread(np.bincount(edges[1], minlength=nodes)),
        "labels_per_node": spread(flags[:-20].sum(1)) if multilabel else None,
        "class_balance": [
            {"name": str(c), "nodes": flag.sum(), **{k: flag[m].sum() for k, m in masks.items()}}
            for c, flag in enumerate(flags.T)
        ],
    }
    report = info(halograph, tmp_path / "g.h5")
    assert {key: report.get(key) for key in expected} == expected
    rare = "label 1" if multilabel else "class 3"
    fewest = flags.sum(0).min()
    assert f"from {fewest} nodes ({fewest / 280:.1%}) for {rare} to " in text.stdout
    assert f"not in train {rare}\n" in text.stdout and "repeats      7 merged" in text.stdout


def test_names_break_neither_the_terminal_nor_the_json(halograph, source, tmp_path):
    names = ['\x1b[2J\x9b2J\x7f\n"\\%s', "b", "x" + "é" * 9000]
    halograph("import", source, "-o", tmp_path / "g.h5")
    with h5py.File(tmp_path / "g.h5", "r+") as file:
        file.pop("class_names", None)
        file["class_names"] = np.array(names, h5py.string_dtype())
        file["y"][:] = np.where(np.arange(40) < 20, 2, np.arange(40) % 5 > 0)
    text = halograph("info", tmp_path / "g.h5").stdout
    printed = halograph("info", tmp_path / "g.h5", "--json").stdout
    assert (text + printed).replace("\n", "").isprintable()
    assert "\\x1b[2J" in text and "éé...'" in text
    assert [entry["name"] for entry in json.loads(printed)["class_balance"]] == names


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
    assert info(halograph, tmp_path) == {**expected, "checkpoint_epoch": None, "options": OPTIONS}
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
