"""--threshold: what tuning chooses, and that every file has the scores at those thresholds."""

import json

import h5py
import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.metrics import accuracy_score, f1_score, precision_recall_fscore_support

from training import (
    SMALL_MODEL,
    SPLITS,
    graph_path,
    load_graph,
    read_metrics,
    read_rows,
    read_summary,
    read_thresholds,
    run_with_logits,
    save_graph,
    scored_graph,
)

NODES = 1800
SPLIT = np.arange(NODES) % 3 + 1
VAL = SPLIT == 2


def score(halograph, folder, logits, y, *options, split=SPLIT, **how):
    """Runs a model with these logits, checks its scores, and returns its thresholds."""
    folder.mkdir(exist_ok=True)
    graph = scored_graph(logits, y, split)
    source = save_graph(folder / "graph.npz", graph)
    reading = ["--keep-columns=" + ",".join(str(k + 1) for k in range(logits.shape[1]))]
    reading += ["--task=multilabel"] if y.ndim == 2 else ["--unlabelled=-1"]
    run_with_logits(halograph, folder, source, *options, reading=reading, **how)
    assert_scores_match(halograph, source, folder / "run", graph)
    return read_thresholds(folder / "run")


def assert_scores_match(halograph, source, run, graph, in_history=True):
    """An unknown entry becomes a true negative, which changes neither F1 nor an exact match."""
    y, thresholds = graph["y"], read_thresholds(run)
    halograph("predict", source, "--from", run, "-o", run.with_suffix(".h5"))
    with h5py.File(run.with_suffix(".h5")) as file:
        logits, predicted = file["logits"][()], file["prediction"][()]
    multilabel = y.ndim == 2
    said = logits > thresholds if multilabel else (logits - thresholds).argmax(axis=1)
    np.testing.assert_array_equal(predicted, said)

    summary, table = read_summary(run), read_rows(run / "classes.csv")
    confusion = json.loads((run / "confusion.json").read_text())
    [line] = (line for line in read_metrics(run) if line["epoch"] == summary["best_epoch"])
    for split in (name for name in SPLITS if graph[f"{name}_mask"].any()):
        nodes = graph[f"{split}_mask"] & (y >= 0).reshape(len(y), -1).any(axis=1)
        pair = y[nodes] == 1, (said[nodes] == 1) & (y[nodes] >= 0)
        assert summary[split] == pytest.approx(
            summary[split]
            | {
                "accuracy": accuracy_score(*pair),
                "micro_f1": f1_score(*pair, average="micro", zero_division=0),
                "macro_f1": f1_score(*pair, average="macro", zero_division=0),
            }
        )
        assert (line[split] == summary[split]) == in_history
        assert not any("tuned" in key for key in (*summary[split], *confusion[split], *table[0]))

        rows = [row for row in table if row["split"] == split]
        *by_class, support = precision_recall_fscore_support(*pair, zero_division=0)
        for key, values in zip(("precision", "recall", "f1"), by_class, strict=True):
            assert [float(row[key]) for row in rows] == pytest.approx(values, abs=1e-5)
        assert confusion[split]["hits"] == pytest.approx(by_class[1] * support)
        odds = thresholds if multilabel else thresholds - thresholds[::-1]
        assert [float(row["threshold"]) for row in rows] == pytest.approx(odds)
        assert [float(row["threshold_probability"]) for row in rows] == pytest.approx(expit(odds))


def calibrated(means, seed=0):
    """Logits that tell the truth about the labels, of which some are unknown."""
    rng = np.random.default_rng(seed)
    logits = np.float32(1.5 * rng.normal(size=(NODES, len(means))) + means)
    y = np.int8(rng.random(logits.shape) < expit(logits))
    y[rng.random(y.shape) < 0.05] = -1
    return logits, y


def f1_at(logits, y, thresholds, average="micro", nodes=VAL):
    said = (logits[nodes] > thresholds) & (y[nodes] >= 0)
    return f1_score(y[nodes] == 1, said, average=average, zero_division=0)


def best_common_f1(logits, y, **how):
    return max(f1_at(logits, y, limit, **how) for limit in np.arange(-4, 1, 0.125))


def test_calibrated_labels_stay_near_one_threshold(halograph, tmp_path):
    """For them, the best threshold is a probability of half the F1."""
    logits, y = calibrated([-1, -2, -2, -3, -3, -6, -30])
    thresholds = score(halograph, tmp_path, logits, y)
    f1 = f1_at(logits, y, thresholds)
    assert [np.median(thresholds), *thresholds[5:]] == pytest.approx([logit(f1 / 2)] * 3, abs=0.2)
    held_out, ideal = (f1_at(logits, y, at, nodes=~VAL) for at in (thresholds, logit(f1 / 2)))
    assert held_out > ideal - 0.01
    assert f1 >= best_common_f1(logits, y) > f1_at(logits, y, 0)


def test_a_label_moves_as_far_as_its_positives_justify(halograph, tmp_path):
    """Two labels' logits are equally far too low, and one of them has a single positive."""
    logits, y = calibrated([-1, -1, -1, -1, -2, -1, -30])
    logits[:, 5] -= 3
    y[1, 6], logits[1, 6] = 1, -4
    logits[4:20:3, 6] = -3.9
    thresholds = score(halograph, tmp_path, logits, y)
    common = np.median(thresholds)
    assert thresholds[5] == pytest.approx(common - 3, abs=0.8)
    assert thresholds[6] == pytest.approx(common, abs=0.5)


def test_macro_f1_gets_thresholds_of_its_own(halograph, tmp_path):
    logits, y = calibrated([1, 0, -4, -4.5, -5])
    micro = score(halograph, tmp_path / "micro", logits, y)
    macro = score(halograph, tmp_path / "macro", logits, y, "--select", "macro_f1")
    assert f1_at(logits, y, macro, "macro") > f1_at(logits, y, micro, "macro") + 0.02
    assert f1_at(logits, y, macro, "macro") >= best_common_f1(logits, y, average="macro")
    assert f1_at(logits, y, micro) > f1_at(logits, y, macro)


def test_ranks_find_the_same_thresholds(halograph, tmp_path):
    logits, y = calibrated(np.linspace(-4, 0, 40))
    logits += np.float32(np.arange(40) % 3)
    one = score(halograph, tmp_path / "one", logits, y)
    assert len(set(one)) > 2
    np.testing.assert_array_equal(score(halograph, tmp_path / "three", logits, y, ranks=3), one)


@pytest.mark.parametrize(("low", "high"), [(-4, -2), (-0.01, -0.002), (300, 400), (-1e20, 1e20)])
def test_a_threshold_parts_logits_of_any_size(halograph, tmp_path, low, high):
    y = np.int8([np.arange(NODES) % 2, np.arange(NODES) % 5 == 0]).T
    thresholds = score(halograph, tmp_path, np.float32(np.where(y, high, low)), y)
    assert thresholds == pytest.approx((low + high) / 2, abs=(high - low) / 3)


def test_without_validation_nodes_the_train_nodes_choose(halograph, tmp_path):
    logits, y = calibrated([-2, -3, -3])
    usual = score(halograph, tmp_path / "usual", logits, y)
    split = np.where(VAL, 1, 3)
    assert usual.any()
    np.testing.assert_array_equal(score(halograph, tmp_path, logits, y, split=split), usual)


@pytest.mark.parametrize("chance", [0.5, 0.2])
def test_a_given_probability_holds_for_all_labels(halograph, tmp_path, chance):
    thresholds = score(halograph, tmp_path, *calibrated([-1, -2, -3]), "--threshold", chance)
    assert thresholds == pytest.approx(logit(chance))


def two_classes():
    logits, y = calibrated([-2])
    noise = np.random.default_rng(1).normal(size=(NODES, 1))
    return np.float32(np.hstack([noise, noise + logits - 2])), np.int64(y[:, 0])


@pytest.mark.parametrize(
    ("options", "expected"), [((), 0), (("--threshold", 0.1), logit(0.1))], ids=["plain", "given"]
)
def test_two_classes_are_not_tuned_unasked(halograph, tmp_path, options, expected):
    assert score(halograph, tmp_path, *two_classes(), *options) == pytest.approx([0, expected])


@pytest.mark.parametrize(
    ("select", "average", "ranks"),
    [("micro_f1", "micro", None), ("macro_f1", "macro", 2), ("roc_auc", "macro", None)],
)
def test_two_classes_are_tuned_for_the_selecting_score(halograph, tmp_path, select, average, ranks):
    logits, y = two_classes()
    options = ("--threshold", "tuned", "--select", select)
    _, threshold = score(halograph, tmp_path, logits, y, *options, ranks=ranks)
    nodes = VAL & (y >= 0)
    odds = logits[nodes, 1] - logits[nodes, 0]
    limits = (threshold, 0, *np.arange(-4, 0, 0.125))
    tuned, plain, *others = (f1_score(y[nodes], odds > at, average=average) for at in limits)
    assert tuned > max(others) - 0.005 > plain


LEARNER = (*SMALL_MODEL, "--residual", "--lr", 0.03, "--epochs", 60, "--eval-every", 2)


def history(run, *keys):
    return [[line.get(key) for key in keys] for line in read_metrics(run)]


@pytest.mark.parametrize("options", [(), ("--fanouts", "3,3", "--precision", "bf16")])
def test_test_labels_choose_neither_thresholds_nor_the_model(halograph, tmp_path, options):
    graph, runs = dict(load_graph("rare-labels")), (tmp_path / "true", tmp_path / "scrambled")
    for run in runs:
        source = save_graph(run.with_suffix(".npz"), graph)
        halograph("train", source, *LEARNER, *options, "-o", run)
        graph["y"] = graph["y"].copy()
        graph["y"][graph["test_mask"]] = graph["y"][graph["test_mask"]][::-1, ::-1]
    true, scrambled = map(read_summary, runs)
    assert true["test"] != scrambled["test"] and true["best_epoch"] == scrambled["best_epoch"]
    assert history(runs[0], "loss", "train", "val") == history(runs[1], "loss", "train", "val")
    assert read_thresholds(runs[0]).any()
    np.testing.assert_array_equal(*map(read_thresholds, runs))


def test_selection_sees_the_thresholds_in_force(halograph, tmp_path):
    source, graph = graph_path("rare-labels"), load_graph("rare-labels")
    tuned, flag, plain, late = (tmp_path / name for name in ("tuned", "flag", "plain", "late"))
    halograph("train", source, *LEARNER, "-o", tuned)
    halograph("train", source, *LEARNER, "--tune-threshold", "-o", flag)
    halograph("train", source, *LEARNER, "--threshold", 0.5, "-o", plain)
    halograph("train", source, *LEARNER, "--threshold", 0.5, "--tune-threshold", "-o", late)
    for run in (tuned, plain):
        assert_scores_match(halograph, source, run, graph)
        scores = [val["micro_f1"] for [val] in history(run, "val") if val]
        assert read_summary(run)["val"]["micro_f1"] == max(scores)
    assert history(tuned, "loss") == history(plain, "loss")
    assert history(flag, "val") == history(tuned, "val") != history(plain, "val")

    assert_scores_match(halograph, source, late, graph, in_history=False)
    assert history(late, "val") == history(plain, "val") and read_thresholds(late).any()
    assert read_summary(late)["best_epoch"] == read_summary(plain)["best_epoch"]


def test_a_run_does_not_inherit_the_thresholds_of_its_start(halograph, tmp_path):
    train = ("train", graph_path("multilabel"), *SMALL_MODEL, "--epochs", 5)
    halograph(*train, "-o", tmp_path / "start")
    halograph(*train, "--threshold", 0.5, "--init", tmp_path / "start", "-o", tmp_path / "run")
    assert read_thresholds(tmp_path / "start").any()
    assert not read_thresholds(tmp_path / "run").any()


@pytest.mark.parametrize(
    ("threshold", "positives", "ranks", "notices"),
    [(0.5, 0, None, 1), (0.5, 0, 2, 1), (0.5, 1, 2, 0), ("tuned", 0, None, 0)],
)
def test_a_model_that_predicts_no_positive_gets_a_notice(
    halograph, tmp_path, threshold, positives, ranks, notices
):
    logits, y = np.full((60, 3), -1.0), np.eye(3, dtype=np.int8)[np.arange(60) // 20]
    logits[59, :positives] = 1
    source = save_graph(tmp_path / "graph.npz", scored_graph(logits, y, SPLIT[:60]))
    options, reading = ("--threshold", threshold), ["--task=multilabel"]
    process = run_with_logits(halograph, tmp_path, source, *options, reading=reading, ranks=ranks)
    assert process.stderr.count("no positive") == notices
    assert process.stderr.count("--threshold tuned") == notices


def test_the_notice_does_not_advise_tuning_that_was_done(halograph, tmp_path):
    logits, y = np.full((60, 3), -1.0), np.eye(3, dtype=np.int8)[np.arange(60) // 20]
    y[VAL[:60]] = 0
    source = save_graph(tmp_path / "graph.npz", scored_graph(logits, y, SPLIT[:60]))
    stderr = run_with_logits(halograph, tmp_path, source, reading=["--task=multilabel"]).stderr
    assert "no positive" in stderr and "threshold" not in stderr


@pytest.mark.parametrize(
    ("graph", "value", "words"),
    [
        *(("multilabel", value, "above 0 and below 1") for value in ("0", "1", "nan", "0.5x")),
        ("directed", "tuned", "a label matrix or two classes"),
        ("directed", "0.3", "a label matrix or two classes"),
    ],
)
def test_a_threshold_without_meaning_is_refused(halograph, tmp_path, graph, value, words):
    arguments = (graph_path(graph), *SMALL_MODEL, "--threshold", value, "-o", tmp_path / "run")
    assert words in halograph("train", *arguments, status=2).stderr
    assert not (tmp_path / "run").exists()
