"""Reported metrics equal scikit-learn's, and the validation nodes select the model."""

import h5py
import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import accuracy_score, f1_score, log_loss

from training import (
    SMALL_MODEL,
    SPLITS,
    Case,
    cluster_parts,
    graph_path,
    load_graph,
    predict_logits,
    read_metrics,
    read_summary,
    read_tensors,
    read_thresholds,
    run_with_logits,
    save_graph,
    scored_graph,
)

LEARNER = (*SMALL_MODEL, "--residual", "--lr", 0.03)


def class_metrics(logits, y):
    predicted = logits.argmax(axis=1)
    return {
        "loss": log_loss(y, softmax(logits, axis=1), labels=range(logits.shape[1])),
        "accuracy": accuracy_score(y, predicted),
        "micro_f1": f1_score(y, predicted, average="micro"),
        "macro_f1": f1_score(y, predicted, average="macro"),
    }


def label_metrics(logits, y, thresholds):
    # An unknown entry becomes a true negative, which changes neither F1 nor an exact match.
    known = y >= 0
    truth, predicted = y == 1, (logits > thresholds) & known
    return {
        "loss": log_loss(y[known], expit(logits[known]), labels=[0, 1]),
        "accuracy": accuracy_score(truth, predicted),
        "micro_f1": f1_score(truth, predicted, average="micro", zero_division=0),
        "macro_f1": f1_score(truth, predicted, average="macro", zero_division=0),
    }


def assert_metrics_match(halograph, source, graph, run):
    logits, y = predict_logits(halograph, source, run).astype(np.float64), graph["y"]
    labelled = (y >= 0).reshape(len(y), -1).any(axis=1)
    summary = read_summary(run)
    for split in SPLITS:
        nodes = graph[f"{split}_mask"] & labelled
        if nodes.any():
            pair = logits[nodes], y[nodes]
            expected = (
                class_metrics(*pair) if y.ndim == 1 else label_metrics(*pair, read_thresholds(run))
            )
            assert summary[split] == pytest.approx(expected, abs=1e-5), split
        else:
            assert summary[split] is None


@pytest.mark.parametrize(
    ("name", "ranks"),
    [
        ("directed", None),
        ("multilabel", None),
        ("unknown-classes", None),
        ("unknown-labels", None),
        ("all-train", None),
        ("sparse", None),
        ("wide", 3),
        ("unknown-labels", 3),
    ],
)
def test_metrics_equal_scikit_learn(halograph, tmp_path, name, ranks):
    run = tmp_path / "run"
    halograph("train", graph_path(name), *LEARNER, "--epochs", 25, "-o", run, ranks=ranks)
    assert_metrics_match(halograph, graph_path(name), load_graph(name), run)


@pytest.mark.parametrize(
    "model",
    [
        "--model sage --norm layer --pre-layers 1 --post-layers 1 --activation elu",
        "--model gat --heads 2 --out-heads 3 --norm batch --inductive --class-weight 1,2,3,4,5",
    ],
)
def test_the_saved_model_is_the_one_that_was_scored(halograph, tmp_path, model):
    """With the running statistics of its own epoch, and an unweighted loss."""
    source, run = graph_path("directed"), tmp_path / "run"
    options = (*LEARNER, *model.split(), "--select", "loss", "--eval-every", 2, "--epochs", 80)
    halograph("train", source, *options, "-o", run)
    assert read_summary(run)["best_epoch"] < 80
    assert_metrics_match(halograph, source, load_graph("directed"), run)


def test_ranks_pool_their_counts(halograph, tmp_path):
    """One rank gets 1 of 1 right, another 0 of 9, and the third has no validation node."""
    y, split = np.arange(99) % 2, np.ones(99)
    split[0] = split[1:27:3] = 2
    logits = np.eye(2)[np.where(np.arange(99) == 0, y, 1 - y)]
    graph = scored_graph(logits, y, split, load_graph("clusters")["edge_index"])
    source = save_graph(tmp_path / "graph.npz", graph)
    halograph("import", source, "--keep-columns=1,2", "-o", tmp_path / "graph.h5")
    parts = cluster_parts(halograph, tmp_path / "graph.h5", tmp_path / "parts")
    run_with_logits(halograph, tmp_path, parts, ranks=3)
    assert read_summary(tmp_path / "run")["val"]["accuracy"] == pytest.approx(0.1)
    assert_metrics_match(halograph, parts, graph, tmp_path / "run")


def test_many_labels_of_which_one_is_never_positive(halograph, tmp_path):
    """More labels than a machine word has bits, and an odd number."""
    graph = load_graph("directed")
    graph["y"] = (graph["x"] @ np.random.default_rng(0).normal(size=(12, 71)) > 1).astype(np.int8)
    graph["y"][:, 64] = 0
    source = save_graph(tmp_path / "graph.npz", graph)
    halograph("train", source, *LEARNER, "--epochs", 25, "-o", tmp_path / "run", ranks=2)
    assert_metrics_match(halograph, source, graph, tmp_path / "run")


def test_a_split_without_known_labels_counts_as_empty(halograph, tmp_path):
    graph = load_graph("directed")
    graph["y"][graph["test_mask"]] = -1
    source = save_graph(tmp_path / "graph.npz", graph)
    halograph("train", source, *LEARNER, "--epochs", 5, "-o", tmp_path / "run")
    assert_metrics_match(halograph, source, graph, tmp_path / "run")


@pytest.mark.parametrize("name", ["directed", "multilabel"])
def test_tied_logits_predict_the_first_class_or_no_label(halograph, tmp_path, name):
    """From zero weights, one step without biases leaves every logit at zero."""
    start, run, model = tmp_path / "start", tmp_path / "run", (*SMALL_MODEL, "--no-bias")
    model += ("--threshold", 0.5)
    halograph("train", graph_path(name), *model, "--epochs", 0, "-o", start)
    names = list(read_tensors(start / "model.h5"))
    with h5py.File(start / "model.h5", "r+") as file:
        for tensor in names:
            file[tensor][...] = 0
    halograph("train", graph_path(name), *model, "--epochs", 1, "--init", start, "-o", run)
    assert not predict_logits(halograph, graph_path(name), run).any()
    assert_metrics_match(halograph, graph_path(name), load_graph(name), run)


@pytest.mark.parametrize(
    "metric", [None, "accuracy", "macro_f1", "loss", "roc_auc", "average_precision"]
)
def test_the_best_validation_score_selects_the_model(halograph, tmp_path, metric):
    case, start, run = Case("no-bias-residual"), tmp_path / "start", tmp_path / "run"
    case.write_start(halograph, start)
    source, options = case.graph, (*case.options, "--init", start, "--lr", 0.1)
    select = ("--select", metric) if metric else ()
    halograph("train", source, *options, *select, "--eval-every", 1, "--epochs", 150, "-o", run)

    def merit(line):
        scores = line["val"]
        return (0 if metric == "loss" else scores[metric or "micro_f1"]), -scores["loss"]

    best, summary = max(read_metrics(run), key=merit), read_summary(run)
    assert summary["best_epoch"] == best["epoch"] < 150
    assert [summary[split] for split in SPLITS] == [best[split] for split in SPLITS]

    short, stop = tmp_path / "short", best["epoch"]
    halograph("train", source, *options, "--epochs", stop, "--eval-every", stop, "-o", short)
    np.testing.assert_equal(read_tensors(run / "model.h5"), read_tensors(short / "model.h5"))


def test_a_tie_goes_to_the_lower_validation_loss(halograph, tmp_path):
    case, start, run = Case("cached-one-rank"), tmp_path / "start", tmp_path / "run"
    case.write_start(halograph, start)
    options = (*case.options, "--init", start, "--eval-every", 1, "--epochs", 60)
    halograph("train", case.graph, *options, "-o", run)
    scores = {line["epoch"]: line["val"] for line in read_metrics(run)}
    top = max(score["micro_f1"] for score in scores.values())
    tied = [epoch for epoch, score in scores.items() if score["micro_f1"] == top]
    best = min(tied, key=lambda epoch: scores[epoch]["loss"])
    assert tied[0] < best < tied[-1]
    assert read_summary(run)["best_epoch"] == best


def test_without_validation_nodes_the_last_epoch_is_selected(halograph, tmp_path):
    halograph("train", graph_path("all-train"), *LEARNER, "--epochs", 23, "-o", tmp_path / "run")
    summary = read_summary(tmp_path / "run")
    assert (summary["best_epoch"], summary["val"], summary["test"]) == (23, None, None)
