"""The best constant answer, and the sentences that set a model beside it."""

import json
from itertools import product

import numpy as np
import pytest
from sklearn import metrics

from training import SMALL_MODEL, graph_path, load_graph, read_summary, save_graph

RANKING = ("--metrics", "roc_auc,average_precision")


def baseline_of(halograph, folder, graph, *options, **how):
    source = save_graph(folder / "graph.npz", graph)
    halograph("train", source, *SMALL_MODEL, "--epochs", 1, *options, "-o", folder / "run", **how)
    summary = read_summary(folder / "run")
    assert list(summary["baseline"]) == list(summary["test"])
    return summary["baseline"]


def drawn(y):
    """The test nodes are the last third."""
    split, rng = np.arange(len(y)) * 3 // len(y), np.random.default_rng(1)
    masks = {f"{name}_mask": split == k for k, name in enumerate(("train", "val", "test"))}
    edges = rng.integers(len(y), size=(2, 400))
    return {"edge_index": edges, "x": np.float32(rng.normal(size=(len(y), 3))), "y": y, **masks}


@pytest.mark.parametrize(("classes", "ranks"), [(2, None), (4, 3)])
def test_the_class_is_the_most_frequent_outside_the_test_nodes(halograph, tmp_path, classes, ranks):
    y = np.arange(300) % classes
    y[150:170], y[200:280] = 1, 0
    seen, test = y[:200], y[200:]
    chances = np.tile((np.bincount(seen) + 1) / (200 + classes), (100, 1))
    ranked = np.eye(classes)[test][:, classes == 2 :]
    assert baseline_of(halograph, tmp_path, drawn(y), *RANKING, ranks=ranks) == pytest.approx(
        {
            "loss": metrics.log_loss(test, chances),
            "accuracy": np.mean(test == 1),
            "micro_f1": np.mean(test == 1),
            "macro_f1": metrics.f1_score(test, np.ones(100), average="macro"),
            "roc_auc": 0.5,
            "average_precision": metrics.average_precision_score(ranked, np.zeros_like(ranked)),
        }
    )


def constant_scores(y, answer):
    pair = y == 1, np.array(answer, bool) & (y >= 0)
    return {
        "accuracy": metrics.accuracy_score(*pair),
        "micro_f1": metrics.f1_score(*pair, average="micro", zero_division=0),
        "macro_f1": metrics.f1_score(*pair, average="macro", zero_division=0),
    }


@pytest.mark.parametrize(
    ("select", "ranks"), [("micro_f1", None), ("loss", 3), ("macro_f1", None), ("accuracy", 2)]
)
def test_no_other_set_of_labels_does_better(halograph, tmp_path, select, ranks):
    rng, rates = np.random.default_rng(0), np.array([0.7, 0.05, 0.35, 0.4, 0.15])
    y = np.int8(rng.random((300, 5)) < [*[rates] * 200, *[rates[::-1]] * 100])
    y[:, 1:][rng.random((300, 4)) < 0.03] = -1
    seen, test = y[:200], y[200:]
    metric = "micro_f1" if select == "loss" else select
    best = max(product([0, 1], repeat=5), key=lambda answer: constant_scores(seen, answer)[metric])
    assert sum(best) == {"micro_f1": 3, "macro_f1": 5, "accuracy": 1}[metric]
    chances = np.tile(((seen == 1).sum(axis=0) + 1) / ((seen >= 0).sum(axis=0) + 2), (100, 1))
    loss = metrics.log_loss(test[test >= 0], chances[test >= 0])
    found = baseline_of(halograph, tmp_path, drawn(y), "--select", select, ranks=ranks)
    assert found == pytest.approx(constant_scores(test, best) | {"loss": loss})


def sentences(process):
    return [line for line in process.stdout.splitlines() if line.startswith("The ")]


def test_without_test_nodes_there_is_nothing_to_compare(halograph, tmp_path):
    graph = load_graph("directed")
    graph["test_mask"][:] = False
    source = save_graph(tmp_path / "graph.npz", graph)
    process = halograph("train", source, *SMALL_MODEL, "--epochs", 1, "-o", tmp_path / "run")
    assert read_summary(tmp_path / "run")["baseline"] is None and not sentences(process)


@pytest.mark.parametrize(
    ("options", "metric", "phrase"),
    [
        (("--select", "loss"), "micro_f1", "test micro-F1"),
        (("--select", "roc_auc", "--runs", 2), "roc_auc", "mean test ROC-AUC"),
    ],
)
def test_train_and_info_say_it_once(halograph, tmp_path, options, metric, phrase):
    run, source = tmp_path / "run", graph_path("multilabel")
    process = halograph("train", source, *SMALL_MODEL, "--residual", *options, "-o", run, ranks=2)
    summary = read_summary(run)
    own, constant = summary.get("mean", summary)["test"][metric], summary["baseline"][metric]
    said = f"The {phrase} is {own:.1%}, against {constant:.1%} for the best constant answer."
    assert sentences(process) == sentences(halograph("info", run)) == [said]


@pytest.mark.parametrize(
    ("own", "flat", "faults"),
    [
        (0.7, 0.6, []),
        (0.6, 0.6, ["graph"]),
        (0.5001, 0.4, ["constant"]),
        (0.3, 0.6, ["constant", "graph"]),
    ],
)
def test_a_model_that_is_no_better_is_called_so(halograph, tmp_path, own, flat, faults):
    run = tmp_path / "run"
    halograph("train", graph_path("directed"), *SMALL_MODEL, "--epochs", 0, "-o", run)
    scores = {"test": own, "baseline": 0.5, "without_graph": flat}
    summary = read_summary(run) | {key: {"micro_f1": value} for key, value in scores.items()}
    (run / "summary.json").write_text(json.dumps(summary))
    first, *others = sentences(halograph("info", run))
    assert first.endswith(f"answer and {flat:.1%} for the model without the graph.")
    assert all("no better" in sentence for sentence in others)
    assert ["graph" if "graph" in sentence else "constant" for sentence in others] == faults
