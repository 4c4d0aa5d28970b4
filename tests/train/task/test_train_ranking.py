"""ROC-AUC, average precision and the table of classes equal scikit-learn's."""

import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn.metrics import average_precision_score, precision_recall_fscore_support, roc_auc_score

from training import (
    SMALL_MODEL,
    SPLITS,
    graph_path,
    load_graph,
    predict_logits,
    read_metrics,
    read_rows,
    read_summary,
    read_thresholds,
    run_with_logits,
    save_graph,
    scored_graph,
)

RANKING = ("roc_auc", "average_precision")
BOTH = ("--metrics", ",".join(RANKING))
COLUMNS = ["split", "class", "support", "precision", "recall", "f1"]
NODES = 300
SPLIT = np.arange(NODES) % 4


def columns_of(logits, y, thresholds=0):
    """For each class, the truth, scores and predictions of the nodes of which it is known."""
    if y.ndim == 1:
        scores, predicted = log_softmax(logits, axis=1), logits.argmax(axis=1)
        return [(y == k, scores[:, k], predicted == k) for k in range(logits.shape[1])]
    return [
        (truth[truth >= 0] == 1, scores[truth >= 0], scores[truth >= 0] > limit)
        for truth, scores, limit in zip(
            y.T, logits.T, thresholds + np.zeros(y.shape[1]), strict=True
        )
    ]


def class_row(truth, scores, predicted, is_label):
    """None stands for undefined. A label that is never positive has an average precision of 0."""
    no_precision = 0 if is_label and len(truth) else None
    row = {"support": truth.sum(), "precision": 0, "recall": 0, "f1": 0}
    if len(truth):
        found = precision_recall_fscore_support(truth, predicted, average="binary", zero_division=0)
        row |= dict(zip(("precision", "recall", "f1"), found[:3], strict=True))
    return row | {
        "roc_auc": roc_auc_score(truth, scores) if 0 < truth.sum() < len(truth) else None,
        "average_precision": average_precision_score(truth, scores)
        if truth.any()
        else no_precision,
    }


def mean_scores(logits, y):
    columns = columns_of(logits, y)
    if y.ndim == 1 and len(columns) == 2:
        columns = columns[1:]
    rows = [class_row(*column, y.ndim == 2) for column in columns]
    defined = {name: [row[name] for row in rows if row[name] is not None] for name in RANKING}
    return {name: np.mean(values) if values else None for name, values in defined.items()}


def assert_reports_match(run, graph, logits):
    y, logits = graph["y"], logits.astype(np.float64)
    labelled = (y >= 0).reshape(len(y), -1).any(axis=1)
    summary, table, expected_table = read_summary(run), read_rows(run / "classes.csv"), []
    for split in SPLITS:
        nodes = graph[f"{split}_mask"] & labelled
        if not nodes.any():
            assert summary[split] is None
            continue
        reported = {name: summary[split][name] for name in RANKING}
        assert reported == pytest.approx(mean_scores(logits[nodes], y[nodes]), abs=1e-6), split
        for k, column in enumerate(columns_of(logits[nodes], y[nodes], read_thresholds(run))):
            expected_table.append({"split": split, "class": k} | class_row(*column, y.ndim == 2))

    limits = ["threshold", "threshold_probability"] if y.ndim == 2 or logits.shape[1] == 2 else []
    assert list(table[0]) == [*COLUMNS, *RANKING, *limits]
    for whole, expected in zip(table, expected_table, strict=True):
        row = {name: whole[name] for name in (*COLUMNS, *RANKING)}
        numbers = {name: float(row[name]) if row[name] else None for name in list(row)[1:]}
        assert row | numbers == pytest.approx(expected, abs=1e-5)


def tied_classes(rng, classes):
    """Few distinct rows, so that most scores are tied."""
    kind = rng.integers(12, size=NODES)
    logits = rng.normal(size=(12, classes))[kind]
    y = (logits + rng.normal(size=logits.shape)).argmax(axis=1)
    y[:classes], y[rng.random(NODES) < 0.1] = range(classes), -1
    y[0] = classes - 1
    return scored_graph(logits, y, SPLIT)


def absent_class(rng):
    graph = tied_classes(rng, 5)
    graph["y"][graph["val_mask"] & (graph["y"] == 2)] = 0
    graph["y"][graph["test_mask"]] = 3
    return graph


def labels_for(rng, logits):
    y = (logits / logits.std() + rng.normal(size=logits.shape) > 0.5).astype(np.int8)
    y[rng.random(y.shape) < 0.1] = -1
    return scored_graph(logits, y, SPLIT)


def tied_labels(rng):
    """Zeros of either sign are one score. The last label has one score only."""
    logits = rng.normal(size=(NODES, 7)).round()
    logits[:, -1] = 2
    return labels_for(rng, logits)


def degenerate_labels(rng):
    """Among more labels than are gathered at once: never positive, always, and never known."""
    graph = labels_for(rng, rng.normal(size=(NODES, 71)))
    graph["y"][:, [3, 64, 70]] = [0, 1, -1]
    return graph


def one_validation_node(graph):
    graph["val_mask"] = np.arange(NODES) == np.flatnonzero(graph["val_mask"])[1]
    graph["y"][graph["val_mask"]] = np.maximum(graph["y"][graph["val_mask"]], 0)
    return graph


GRAPHS = {
    "two classes": lambda rng: tied_classes(rng, 2),
    "five classes": lambda rng: tied_classes(rng, 5),
    "absent class": absent_class,
    "tied labels": tied_labels,
    "saturated sigmoids": lambda rng: labels_for(rng, rng.normal(size=(NODES, 3)) * 200),
    "degenerate labels": degenerate_labels,
    "one node's class": lambda rng: one_validation_node(tied_classes(rng, 5)),
    "one node's labels": lambda rng: one_validation_node(tied_labels(rng)),
}


@pytest.mark.parametrize(
    ("name", "ranks"),
    [
        *((name, None) for name in GRAPHS),
        ("two classes", 3),
        ("degenerate labels", 3),
        ("one node's class", 4),
        ("one node's labels", 4),
    ],
)
def test_chosen_logits_score_as_in_scikit_learn(halograph, tmp_path, name, ranks):
    graph = GRAPHS[name](np.random.default_rng(0))
    source = save_graph(tmp_path / "graph.npz", graph)
    run_with_logits(halograph, tmp_path, source, *BOTH, reading=["--unlabelled=-1"], ranks=ranks)
    assert_reports_match(tmp_path / "run", graph, graph["x"])


def test_the_means_are_scikit_learns_own_macro_averages(halograph, tmp_path):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(NODES, 4))
    y = (logits + rng.normal(size=logits.shape) > 1).astype(np.int8)
    graph = scored_graph(logits, y, SPLIT)
    run_with_logits(halograph, tmp_path, save_graph(tmp_path / "graph.npz", graph), *BOTH)
    scores, test = read_summary(tmp_path / "run")["test"], (y[SPLIT == 3], logits[SPLIT == 3])
    assert scores["roc_auc"] == pytest.approx(roc_auc_score(*test))
    assert scores["average_precision"] == pytest.approx(average_precision_score(*test))


@pytest.mark.parametrize("name", ["unknown-classes", "rare-labels"])
def test_the_reports_describe_the_selected_model(halograph, tmp_path, name):
    source, run = graph_path(name), tmp_path / "run"
    options = (*SMALL_MODEL, "--residual", "--lr", 0.03, "--select", "loss", "--epochs", 150)
    halograph("train", source, *options, *BOTH, "-o", run)
    assert read_summary(run)["best_epoch"] < 150
    assert_reports_match(run, load_graph(name), predict_logits(halograph, source, run))


@pytest.mark.parametrize(
    ("options", "asked"),
    [
        ("", []),
        ("--metrics average_precision", ["average_precision"]),
        ("--select roc_auc", ["roc_auc"]),
        ("--select average_precision --metrics roc_auc", list(RANKING)),
    ],
)
def test_only_the_metrics_asked_for_are_reported(halograph, tmp_path, options, asked):
    run = tmp_path / "run"
    brief = (*SMALL_MODEL, "--epochs", 1, "-o", run)
    halograph("train", graph_path("directed"), *options.split(), *brief)
    for scores in (read_summary(run)["val"], read_metrics(run)[0]["test"]):
        assert scores.keys() == {"loss", "accuracy", "micro_f1", "macro_f1", *asked}
    assert list(read_rows(run / "classes.csv")[0]) == [*COLUMNS, *asked]


def test_an_empty_split_has_no_rows(halograph, tmp_path):
    halograph("train", graph_path("all-train"), *SMALL_MODEL, "--epochs", 1, "-o", tmp_path / "run")
    assert [row["split"] for row in read_rows(tmp_path / "run" / "classes.csv")] == ["train"] * 5
