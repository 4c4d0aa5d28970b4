"""The ROC and precision-recall curves in confusion.json lie on scikit-learn's."""

import json

import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn.metrics import auc, roc_auc_score, roc_curve

from training import (
    SMALL_MODEL,
    graph_path,
    load_graph,
    predict_logits,
    read_summary,
    run_with_logits,
    save_graph,
    scored_graph,
)


def read_curves(run, split):
    return json.loads((run / "confusion.json").read_text())[split]["curves"]


def pooled(logits, y):
    logits = np.float64(logits)
    if y.ndim == 2:
        return y[y >= 0] == 1, logits[y >= 0]
    logits, y = logits[y >= 0], y[y >= 0]
    if logits.shape[1] == 2:
        return y == 1, logits[:, 1] - logits[:, 0]
    return np.eye(logits.shape[1], dtype=bool)[y].ravel(), log_softmax(logits, axis=1).ravel()


def assert_curves_match(run, graph, logits):
    for split in ("val", "test"):
        nodes, curves = graph[f"{split}_mask"], read_curves(run, split)
        truth, scores = pooled(logits[nodes], graph["y"][nodes])
        assert list(curves) == ["false_positive_rate", "true_positive_rate", "precision"]
        false, true, precision = np.array(list(curves.values()))
        assert len(false) <= 200 and (np.diff([false, true]) >= 0).all()
        assert (false[0], true[0], false[-1], true[-1]) == (0, 0, 1, 1)
        assert auc(false, true) == pytest.approx(roc_auc_score(truth, scores), abs=0.002)

        sizes = np.array([[(~truth).sum()], [truth.sum()]])
        counts = np.rint([false, true] * sizes)
        exact = np.rint(roc_curve(truth, scores, drop_intermediate=False)[:2] * sizes)
        assert set(map(tuple, counts.T)) <= set(map(tuple, exact.T))
        assert precision[1:] == pytest.approx(counts[1, 1:] / counts[:, 1:].sum(axis=0))


@pytest.mark.parametrize(
    ("classes", "multilabel", "scale", "ranks"),
    [(2, False, 0.001, None), (2, False, 30, 3), (5, False, 3, 2), (100, True, 1, None)],
)
def test_curves_of_chosen_logits(halograph, tmp_path, classes, multilabel, scale, ranks):
    """The test nodes' logits of a hundred labels come from the device in several pieces."""
    rng, nodes = np.random.default_rng(0), 4000
    logits = rng.normal(size=(nodes, classes))
    noisy = logits + rng.normal(size=logits.shape)
    y = np.int8(noisy > 1) if multilabel else noisy.argmax(axis=1)
    if multilabel:
        y[rng.random(y.shape) < 0.1] = -1
    graph = scored_graph(scale * logits, y, np.minimum(np.arange(nodes) % 8 + 1, 3))
    run_with_logits(halograph, tmp_path, save_graph(tmp_path / "graph.npz", graph), ranks=ranks)
    assert_curves_match(tmp_path / "run", graph, graph["x"])
    assert len(read_curves(tmp_path / "run", "test")["precision"]) > 150


@pytest.mark.parametrize("options", [(), ("--fanouts", "3,3")])
def test_curves_are_those_of_the_selected_model(halograph, tmp_path, options):
    source, run = graph_path("rare-labels"), tmp_path / "run"
    learner = (*SMALL_MODEL, "--residual", "--lr", 0.03, "--select", "loss", "--epochs", 150)
    halograph("train", source, *learner, *options, "-o", run)
    assert read_summary(run)["best_epoch"] < 150
    assert_curves_match(run, load_graph("rare-labels"), predict_logits(halograph, source, run))


def test_one_class_alone_has_no_curve(halograph, tmp_path):
    split = np.arange(60) % 3 + 1
    graph = scored_graph(np.zeros((60, 2)), np.where(split == 3, 0, np.arange(60) % 2), split)
    run_with_logits(halograph, tmp_path, save_graph(tmp_path / "graph.npz", graph))
    assert read_curves(tmp_path / "run", "test") is None
    assert list(read_curves(tmp_path / "run", "val").values()) == [[0, 1], [0, 1], [0.5, 0.5]]
