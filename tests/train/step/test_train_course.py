"""The course of training: schedules, early stopping, inductive steps and several seeds."""

import json
import shutil
import statistics
from itertools import product

import numpy as np
import pytest

from training import (
    MODELS,
    SMALL_MODEL,
    SPLITS,
    graph_path,
    load_graph,
    predict_logits,
    read_metrics,
    read_summary,
    read_tensors,
    result_bits,
    save_graph,
    snapshot,
)

GRAPH = graph_path("directed")
COMBINED = {"mean": statistics.mean, "deviation": statistics.stdev}


@pytest.mark.parametrize(
    ("options", "shares"),
    [
        ("", [1, 1, 1, 1, 1, 1]),
        ("--warmup 4", [0.25, 0.5, 0.75, 1, 1, 1]),
        ("--schedule cosine", [1, 0.9330127, 0.75, 0.5, 0.25, 0.0669873]),
        ("--schedule cosine --warmup 3", [1 / 3, 2 / 3, 1, 1, 0.75, 0.25]),
    ],
)
def test_each_epoch_records_its_learning_rate(halograph, tmp_path, options, shares):
    run = tmp_path / "run"
    halograph("train", GRAPH, *SMALL_MODEL, *options.split(), "--lr", 0.2, "--epochs", 6, "-o", run)
    assert [line["lr"] / 0.2 for line in read_metrics(run)] == pytest.approx(shares, rel=1e-5)


@pytest.mark.parametrize(
    ("patience", "every", "metric", "ranks"),
    [(6, 1, "micro_f1", None), (6, 3, "loss", None), (7, 3, "loss", 3), (1, 5, "loss", None)],
)
def test_patience_ends_the_run(halograph, tmp_path, patience, every, metric, ranks):
    full, short = tmp_path / "full", tmp_path / "short"
    options = (*SMALL_MODEL, "--residual", "--lr", 0.03, "--select", metric, "--eval-every", every)
    halograph("train", GRAPH, *options, "-o", full, ranks=ranks)
    halograph("train", GRAPH, *options, "--patience", patience, "-o", short, ranks=ranks)

    def merit(line):
        return (0 if metric == "loss" else line["val"][metric]), -line["val"]["loss"]

    evaluations = [line for line in read_metrics(full) if "val" in line]
    for count, last in enumerate(evaluations, start=1):
        best = max(evaluations[:count], key=merit)
        if last["epoch"] - best["epoch"] >= patience:
            break
    summary = read_summary(short)
    assert summary["best_epoch"] == best["epoch"] and summary["val"] == best["val"]
    assert summary["epochs"] == last["epoch"] < 200
    assert result_bits(short)[0] == result_bits(full)[0][: last["epoch"]]
    median = statistics.median(line["seconds"] for line in read_metrics(short))
    assert summary["epoch_seconds"] == pytest.approx(median, rel=1e-3)


def with_other_held_out_nodes(graph):
    """Validation and test nodes get other features, labels and edges."""
    rng, held_out = np.random.default_rng(0), graph["val_mask"] | graph["test_mask"]
    adjacency = np.zeros((100, 100), dtype=bool)
    adjacency[tuple(graph["edge_index"])] = True
    adjacency = np.where(held_out[:, None] | held_out, rng.random((100, 100)) < 0.1, adjacency)
    return graph | {
        "edge_index": np.argwhere(adjacency).T,
        "x": np.where(held_out[:, None], graph["x"] * -3 + 5, graph["x"]),
        "y": np.where(held_out, 0, graph["y"]),
    }


@pytest.mark.parametrize(("model", "ranks"), [*((model, None) for model in MODELS), ("gat", 3)])
def test_inductive_steps_see_no_validation_or_test_node(halograph, tmp_path, model, ranks):
    other = save_graph(tmp_path / "other.npz", with_other_held_out_nodes(load_graph("directed")))
    recipe = f"--model {model} --norm batch --normalize-features standard --class-weight balanced"

    def train(source, *options, **how):
        run = tmp_path / "run"
        brief = ("--epochs", 10, "--force", "-o", run)
        halograph("train", source, *SMALL_MODEL, *recipe.split(), *options, *brief, **how)
        return [line["loss"] for line in read_metrics(run)], read_tensors(run / "model.h5")

    losses, weights = train(GRAPH, "--inductive")
    other_losses, other_weights = train(other, "--inductive", ranks=ranks)
    tolerance = 1e-4 if ranks else 1e-5  # the order of the nodes, and so of sums, follows the edges
    np.testing.assert_allclose(other_losses, losses, rtol=0, atol=tolerance)
    for name, tensor in weights.items():
        np.testing.assert_allclose(other_weights[name], tensor, rtol=0, atol=tolerance)
    assert train(other)[0] != pytest.approx(train(GRAPH)[0], abs=1e-3)


# Whatever one run could leave behind for the next.
STATEFUL = (
    *SMALL_MODEL,
    *"--model gat --attn-dropout 0.2 --norm batch --stale 2 --lr 0.1 --schedule cosine".split(),
    *"--epochs 40 --eval-every 2 --patience 4 --tune-threshold --metrics roc_auc".split(),
    "--save-gradients",
)


@pytest.fixture(scope="module", params=[None, 2])
def series(request, halograph, tmp_path_factory):
    run = tmp_path_factory.mktemp("series") / "run"
    options = (*STATEFUL, "--runs", 3, "--seed", 9)
    process = halograph("train", graph_path("multilabel"), *options, "-o", run, ranks=request.param)
    return run, request.param, process


def test_each_of_several_runs_is_the_single_run_of_its_seed(halograph, tmp_path, series):
    run, ranks, _ = series
    for seed in (9, 11):
        single, member = tmp_path / f"single-{seed}", run / f"seed-{seed}"
        options = (*STATEFUL, "--seed", seed, "-o", single)
        halograph("train", graph_path("multilabel"), *options, ranks=ranks)
        assert result_bits(member) == result_bits(single)
        assert (member / "classes.csv").read_text() == (single / "classes.csv").read_text()
        np.testing.assert_equal(*(read_tensors(r / "gradients.h5") for r in (member, single)))
        ours, theirs = read_summary(member), read_summary(single)
        for key in ("best_epoch", "epochs", "fingerprint", *SPLITS):
            assert ours[key] == theirs[key]
        assert ours["options"]["seed"] == seed
        for phase, timing in theirs["phases"].items():
            assert ours["phases"][phase]["count"] == timing["count"], phase


def test_several_runs_report_mean_and_deviation(series):
    run, ranks, process = series
    summary = read_summary(run)
    assert (summary["runs"], summary["seeds"]) == (3, [9, 10, 11])
    members = [read_summary(run / f"seed-{seed}") for seed in summary["seeds"]]
    for split, (key, combine) in product(SPLITS, COMBINED.items()):
        scores = [member[split] for member in members]
        expected = {name: combine(score[name] for score in scores) for name in scores[0]}
        assert summary[key][split] == pytest.approx(expected)
    assert summary["deviation"]["test"]["micro_f1"] > 0
    assert f"{100 * summary['mean']['test']['micro_f1']:.2f}" in process.stdout
    assert len(list(run.glob("rank-*.log"))) == len(list(run.rglob("rank-*.log"))) == (ranks or 1)


def test_a_seeds_folder_is_a_run(halograph, tmp_path, series):
    run, source = series[0], graph_path("multilabel")
    member, again = shutil.copytree(run / "seed-10", tmp_path / "member"), tmp_path / "again"
    assert "gat" in halograph("info", run / "seed-10").stdout
    assert json.loads(halograph("info", run, "--json").stdout)
    model = (*SMALL_MODEL, "--model", "gat", "--norm", "batch")
    halograph("train", source, *model, "--init", run / "seed-10", "--epochs", 0, "-o", again)
    np.testing.assert_equal(*(predict_logits(halograph, source, r) for r in (member, again)))


def test_one_run_has_no_deviation_and_an_empty_split_no_mean(halograph, tmp_path):
    options = (*SMALL_MODEL, "--epochs", 2, "--runs", 1)
    halograph("train", graph_path("all-train"), *options, "-o", tmp_path / "run")
    summary, member = read_summary(tmp_path / "run"), read_summary(tmp_path / "run" / "seed-0")
    assert summary["mean"] == {"train": member["train"], "val": None, "test": None}
    assert summary["deviation"]["train"] == dict.fromkeys(member["train"])


def test_several_runs_are_replaced_whole_and_only_with_force(halograph, tmp_path):
    run = tmp_path / "run"
    train = ("train", GRAPH, *SMALL_MODEL, "--epochs", 2, "-o", run)
    halograph(*train, "--runs", 3)
    before = snapshot(tmp_path)
    assert "--force" in halograph.error(*train, "--runs", 2)
    halograph.error(*train, "--init", run / "seed-1", "--force")
    assert snapshot(tmp_path) == before
    halograph(*train, "--runs", 2, "--force")
    assert sorted(path.name for path in run.glob("seed-*")) == ["seed-0", "seed-1"]
