"""--tune-threshold finds the best thresholds that there are, and reports what they give."""

from itertools import product

import h5py
import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score, precision_recall_fscore_support

from training import (
    SMALL_MODEL,
    SPLITS,
    graph_path,
    load_graph,
    predict_logits,
    read_rows,
    read_summary,
    result_bits,
    run_with_logits,
    save_graph,
    scored_graph,
)

SPLIT = np.arange(60) % 3 + 1
VAL = SPLIT == 2


def read_thresholds(run):
    with h5py.File(run / "model.h5") as model:
        return model["thresholds"][()]


def tune(halograph, folder, logits, y, *options, **how):
    graph = scored_graph(logits, np.int8(y), SPLIT)
    source = save_graph(folder / "graph.npz", graph)
    how["reading"] = ["--keep-columns=1,2,3,4"]
    run_with_logits(halograph, folder, source, "--tune-threshold", *options, **how)
    assert_tuned_scores_match(folder / "run", graph, graph["x"])
    return read_summary(folder / "run")["val"], read_thresholds(folder / "run")


def assert_tuned_scores_match(run, graph, logits):
    """An unknown entry becomes a true negative, which changes neither F1 nor an exact match."""
    y, thresholds = graph["y"], read_thresholds(run)
    assert thresholds.shape == y.shape[1:] and np.isfinite(thresholds).all()
    summary, table = read_summary(run), read_rows(run / "classes.csv")
    for split in SPLITS:
        nodes = graph[f"{split}_mask"] & (y >= 0).any(axis=1)
        truth, known = y[nodes] == 1, y[nodes] >= 0
        for prefix, limits in (("", 0), ("tuned_", thresholds)):
            pair = truth, (logits[nodes] > limits) & known
            expected = {
                "accuracy": accuracy_score(*pair),
                "micro_f1": f1_score(*pair, average="micro", zero_division=0),
                "macro_f1": f1_score(*pair, average="macro", zero_division=0),
            }
            assert {key: summary[split][prefix + key] for key in expected} == pytest.approx(
                expected
            )

            rows = [row for row in table if row["split"] == split]
            by_label = precision_recall_fscore_support(*pair, zero_division=0)
            for key, values in zip(("precision", "recall", "f1"), by_label[:3], strict=True):
                assert [float(row[prefix + key]) for row in rows] == pytest.approx(values, abs=1e-5)
        assert [float(row["threshold"]) for row in rows] == pytest.approx(thresholds, rel=1e-5)


def outcomes(scores, y):
    """All pairs of true positives and predictions that a threshold can give for one label."""
    scores, truth = scores[y >= 0], y[y >= 0] == 1
    limits = [-np.inf, *np.unique(scores)] if truth.any() else [0]
    return [((truth & (scores > limit)).sum(), (scores > limit).sum()) for limit in limits]


def noisy_labels(seed):
    """Rounded, for ties. Labels that are hard and rare are best left out of a micro-F1."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=(60, 4)).round(1).astype(np.float32)
    y = np.int8(logits * [3, 1, 0, 0] + rng.normal(size=logits.shape) > [0, 0.5, 1, 9])
    y[rng.random(y.shape) < 0.1] = -1
    choices = [outcomes(logits[VAL, k], y[VAL, k]) for k in range(4)]
    return logits, y, choices, (y[VAL] == 1).sum(axis=0)


@pytest.mark.parametrize(("seed", "ranks"), [(0, None), (1, None), (2, None), (3, 3)])
def test_no_thresholds_give_a_higher_micro_f1(halograph, tmp_path, seed, ranks):
    logits, y, choices, positives = noisy_labels(seed)
    hits, predictions = np.array(list(product(*choices))).sum(axis=1).T
    best = (2 * hits / (predictions + positives.sum())).max()
    scores, thresholds = tune(halograph, tmp_path, logits, y, ranks=ranks)
    assert scores["micro_f1"] < scores["tuned_micro_f1"] == pytest.approx(best)
    assert thresholds[3] == positives[3] == 0


def test_with_macro_f1_each_label_gets_its_own_best(halograph, tmp_path):
    logits, y, choices, positives = noisy_labels(0)
    best = [
        max(2 * hits / max(predictions + count, 1) for hits, predictions in choice)
        for choice, count in zip(choices, positives, strict=True)
    ]
    scores, thresholds = tune(halograph, tmp_path, logits, y, "--select", "macro_f1")
    assert scores["tuned_macro_f1"] == pytest.approx(np.mean(best))
    assert thresholds[3] == 0

    (tmp_path / "micro").mkdir()
    assert tune(halograph, tmp_path / "micro", logits, y)[0]["tuned_macro_f1"] < np.mean(best)


def test_a_threshold_fits_between_neighbouring_floats_and_below_all(halograph, tmp_path):
    """The middle of two neighbours rounds to the lower or the upper, by their last bits."""
    y = np.stack([np.arange(60) % 2] * 3 + [np.ones(60, int)], axis=1)
    lower = np.float32([3, np.nextafter(np.float32(3), np.float32(4)), -1e20, -1e20])
    logits = np.where(y == 1, np.nextafter(lower, np.float32(4)), lower)
    assert tune(halograph, tmp_path, logits, y)[0]["tuned_micro_f1"] == 1


def test_a_threshold_below_all_logits_leaves_room_for_rounding(halograph, tmp_path):
    y = np.stack([np.arange(60) % 2, np.ones(60, int)], axis=1)
    _, thresholds = tune(halograph, tmp_path, np.float32(np.where(y == 1, -2, -4)), y)
    assert thresholds == pytest.approx([-3, -2.002])


def test_tuning_follows_training_and_leaves_it_alone(halograph, tmp_path):
    source, tuned, plain = graph_path("rare-labels"), tmp_path / "tuned", tmp_path / "plain"
    options = (*SMALL_MODEL, "--residual", "--lr", 0.03, "--select", "loss", "--epochs", 150)
    halograph("train", source, *options, "--tune-threshold", "-o", tuned)
    halograph("train", source, *options, "-o", plain)
    assert read_summary(tuned)["best_epoch"] < 150
    assert result_bits(tuned) == result_bits(plain)
    logits = predict_logits(halograph, source, tuned)
    assert_tuned_scores_match(tuned, load_graph("rare-labels"), logits)

    tuned_columns = ["threshold", "tuned_precision", "tuned_recall", "tuned_f1"]
    plain_columns = list(read_rows(plain / "classes.csv")[0])
    assert list(read_rows(tuned / "classes.csv")[0]) == plain_columns + tuned_columns
    assert "tuned_micro_f1" not in read_summary(plain)["val"]


def test_a_run_does_not_inherit_the_thresholds_of_its_start(halograph, tmp_path):
    train = ("train", graph_path("multilabel"), *SMALL_MODEL, "--epochs", 5)
    halograph(*train, "--tune-threshold", "-o", tmp_path / "start")
    halograph(*train, "--init", tmp_path / "start", "-o", tmp_path / "run")
    with h5py.File(tmp_path / "run" / "model.h5") as model:
        assert "thresholds" not in model


@pytest.mark.parametrize(("positives", "ranks"), [(0, None), (0, 2), (1, 2)])
def test_a_model_that_predicts_no_positive_gets_a_notice(halograph, tmp_path, positives, ranks):
    logits, y = np.full((60, 3), -1.0), np.eye(3, dtype=np.int8)[np.arange(60) // 20]
    logits[59, :positives] = 1
    source = save_graph(tmp_path / "graph.npz", scored_graph(logits, y, SPLIT))
    stderr = run_with_logits(
        halograph, tmp_path, source, reading=["--task=multilabel"], ranks=ranks
    ).stderr
    assert stderr.count("no positive") == 1 - positives
