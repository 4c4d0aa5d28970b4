"""A regression learns standardised targets, and answers in the user's units."""

import json
import shutil

import h5py
import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error, mean_squared_error, r2_score

from emulation import CUDA
from node_columns import as_csv
from reports import Page
from training import (
    SPLITS,
    Case,
    assert_agree,
    graph_path,
    load_graph,
    read_metrics,
    read_rows,
    read_summary,
    result_bits,
    save_graph,
)

ONE, THREE = graph_path("one-target"), graph_path("three-targets")
SMALL = ("--model", "sage", "--layers", 2, "--hidden", 8, "--epochs", 10, "--eval-every", 2)


def predicted(halograph, source, run, *options, **how):
    output = run.parent / "predictions.h5"
    halograph("predict", source, "--from", run, *options, "-o", output, "--force", **how)
    with h5py.File(output) as file:
        assert "logits" not in file
        return file["prediction"][()]


def scores_of(y, predictions, mask):
    """[targets, 3]: RMSE, MAE and R2 on the known values."""
    rows = []
    for true, own in zip(
        *(np.float64(a[mask]).reshape(mask.sum(), -1).T for a in (y, predictions)), strict=True
    ):
        pair = true[~np.isnan(true)], own[~np.isnan(true)]
        rows.append([mean_squared_error(*pair) ** 0.5, mean_absolute_error(*pair), r2_score(*pair)])
    return np.array(rows)


def listed(scores):
    return [float(scores[name]) for name in ("rmse", "mae", "r2")]


@pytest.mark.parametrize(("loss", "ranks"), [("mse", 7), ("mae", 2), ("huber", 2)])
def test_ranks_agree_with_pyg(halograph, tmp_path, loss, ranks):
    case = Case(f"regression-{loss}")
    assert_agree(case.replay(halograph, tmp_path, logits=False, ranks=ranks), case.expected)


def test_an_emulated_gpu_agrees_with_pyg(halograph, tmp_path, gpus):
    case = Case("regression-huber")
    assert_agree(case.replay(halograph, tmp_path, *CUDA, **gpus()), case.expected)


@pytest.mark.parametrize(
    ("name", "options", "ranks", "select", "constant"),
    [
        ("one-target", (), None, "rmse", np.nanmean),
        ("one-target", ("--loss", "mae", "--label-input", 0.5), 3, "mae", np.nanmedian),
        ("three-targets", ("--label-input", 0.5, "--fanouts", "3,3"), None, "r2", np.nanmean),
        ("three-targets", ("--loss", "mae"), None, "loss", np.nanmedian),
    ],
)
def test_scores_are_scikit_learns(halograph, tmp_path, name, options, ranks, select, constant):
    graph, run = load_graph(name), tmp_path / "run"
    halograph("train", graph_path(name), *SMALL, *options, "-o", run, ranks=ranks)
    y, summary = graph["y"], read_summary(run)
    predictions = predicted(halograph, graph_path(name), run)
    assert predictions.shape == y.shape and summary["select"] == select
    rows = read_rows(run / "target_scores.csv")
    for split in SPLITS:
        expected = scores_of(y, predictions, graph[f"{split}_mask"])
        own = [listed(row) for row in rows if row["split"] == split]
        np.testing.assert_allclose(own, expected, rtol=1e-4)
        np.testing.assert_allclose(listed(summary[split]), expected.mean(axis=0), rtol=1e-4)

    answer = constant(np.float64(y[graph["train_mask"] | graph["val_mask"]]), axis=0)
    expected = scores_of(y, np.broadcast_to(answer, y.shape), graph["test_mask"])
    np.testing.assert_allclose(listed(summary["baseline"]), expected.mean(axis=0), rtol=1e-9)
    course = {line["epoch"]: line["val"][select] for line in read_metrics(run) if "val" in line}
    assert summary["best_epoch"] == (max if select == "r2" else min)(course, key=course.get)

    first = json.loads((run / "residuals.json").read_text())["targets"][0]
    true, own = (a.reshape(len(y), -1)[graph["test_mask"], 0] for a in (y, predictions))
    assert first["true"] == true[~np.isnan(true)].tolist()
    np.testing.assert_allclose(first["predicted"], own[~np.isnan(true)], rtol=1e-5)
    assert sum(first["histogram"]) == first["support"] == len(first["true"])


def test_units_and_test_values_change_nothing_that_is_learnt(halograph, tmp_path):
    """In fp16, whose range these targets would leave. The third is constant."""
    graph = load_graph("three-targets")
    y = graph["y"].round() * np.float32([1, 1, 0])
    y[:, 1] = y[::-1, 0]
    other = y * np.float32([4, 2.0**-80, 1]) + np.float32([2**20, 0, 1e30])
    other[np.flatnonzero(graph["test_mask"])[0], 1] = 3e38
    results = []
    for name, values in {"plain": y, "other": other}.items():
        data, run = save_graph(tmp_path / f"{name}.npz", graph | {"y": values}), tmp_path / name
        options = ("--task", "regression", "--precision", "fp16", "--label-input", 0.5)
        said = halograph("train", data, *SMALL, *options, "-o", run).stderr
        assert "on all train nodes, and so is its prediction" in said
        results.append(
            ([line["loss"] for line in read_metrics(run)], predicted(halograph, data, run))
        )
    (losses, plain), (other_losses, others) = results
    np.testing.assert_allclose(losses, other_losses, rtol=1e-3)
    np.testing.assert_allclose((others[:, 0] - 2**20) / 4, plain[:, 0], atol=0.5)
    np.testing.assert_allclose(others[:, 1] * 2.0**80, plain[:, 1], atol=0.5)
    assert (others[:, 2] == np.float32(1e30)).all()


def test_each_split_has_its_scale_and_their_models_are_averaged(halograph, tmp_path):
    graph, run = load_graph("one-target"), tmp_path / "run"
    options = ("--split-fractions", "0.3,0.3,0.3", "--splits", "0,1")
    halograph("train", ONE, *SMALL, *options, "-o", run)
    each = []
    for folder in run / "split-0", run / "split-1":
        each.append(predicted(halograph, run / "parts", folder))
        with h5py.File(run / "predictions.h5") as file, h5py.File(folder / "model.h5") as model:
            train = np.float64(graph["y"][file["split"][()] == 1])
            scale = [model["target_mean"][0], model["target_deviation"][0]]
        assert scale == pytest.approx([train.mean(), train.std()], rel=1e-12)
    mean, table = np.mean(each, axis=0), tmp_path / "top.csv"
    for _ in range(2):
        halograph("predict", ONE, "--from", run, "--sort", 0, "--limit", 30, "-o", table, "--force")
    rows = read_rows(table)
    assert [*rows[0]] == ["node", "prediction", "label", "split"]
    top = np.argsort(-mean)[:30]
    assert [int(row["node"]) for row in rows] == top.tolist()
    np.testing.assert_allclose([float(row["prediction"]) for row in rows], mean[top], rtol=1e-6)
    np.testing.assert_array_equal(
        np.float32([row["label"] or "nan" for row in rows]), graph["y"][top]
    )


def test_init_keeps_the_scale_of_its_model_through_a_resume(halograph, tmp_path):
    graph, first = load_graph("one-target"), tmp_path / "first"
    halograph("train", ONE, *SMALL, "-o", first)
    data = save_graph(tmp_path / "later.npz", graph | {"y": graph["y"] * 2})
    before = predicted(halograph, data, first)
    command = ("train", data, "--init", first, "--loss", "huber")
    halograph(*command, "--epochs", 4, "-o", tmp_path / "whole")
    halograph(*command, "--epochs", 0, "-o", tmp_path / "run")
    np.testing.assert_array_equal(predicted(halograph, data, tmp_path / "run"), before)

    far = save_graph(tmp_path / "far.npz", graph | {"y": graph["y"] * 1000})
    halograph(
        "train", far, "--init", first, "--epochs", 0, "--task=regression", "-o", tmp_path / "far"
    )
    np.testing.assert_allclose(
        predicted(halograph, far, tmp_path / "far"), 1000 * before, rtol=1e-4
    )
    classes = ("train", graph_path("directed"), "--init", first, "-o", tmp_path / "no")
    assert "predicts numbers" in halograph.error(*classes)

    shutil.rmtree(first)
    halograph(*command, "--epochs", 4, "--resume", "-o", tmp_path / "run")
    assert result_bits(tmp_path / "run") == result_bits(tmp_path / "whole")


def test_targets_are_matched_by_name_and_named_as_text(halograph, tmp_path):
    graph, names, run = load_graph("three-targets"), ["<b>", "a,b", "=1+1"], tmp_path / "run"
    (tmp_path / "edges.csv").write_text(
        as_csv(dict(zip(("source", "target"), graph["edge_index"], strict=True)))
    )
    np.save(tmp_path / "x.npy", graph["x"])
    columns = dict(zip(names, graph["y"].T, strict=True))
    tables = ("--edges", "edges.csv", "--features", "x.npy", "--labels", "y.csv")
    outputs = []
    for order in names, names[::-1]:
        (tmp_path / "y.csv").write_text(as_csv({"id": range(100)} | {k: columns[k] for k in order}))
        if not outputs:
            halograph("train", *tables, *SMALL, "--label-input", 0.5, "-o", run, cwd=tmp_path)
        halograph("predict", *tables, "--from", run, "-o", "out.csv", "--force", cwd=tmp_path)
        outputs.append(read_rows(tmp_path / "out.csv"))
    assert outputs[0] == outputs[1]
    assert [*outputs[0][0]] == [
        "node",
        *(f"{stem}_{k}" for stem in ("prediction", "label") for k in names),
    ]
    assert [row["target"] for row in read_rows(run / "target_scores.csv")[:3]] == [
        "<b>",
        "a,b",
        "'=1+1",
    ]

    page, scores = Page(run / "report.html"), read_rows(run / "target_scores.csv")[6:]
    assert [row[:2] for row in page.rows("targets")[-3:]] == [
        [k, own["support"]] for k, own in zip(names, scores, strict=True)
    ]
    assert 'id="classes"' not in (run / "report.html").read_text()
    for damage in '{"targets": [{"true": [1, 2], "histogram": 3}, 4]}', "{":
        (run / "residuals.json").write_text(damage)
        halograph("report", run, "-o", tmp_path / "again.html", "--force")


def test_fewer_unnamed_targets_are_not_shown_as_the_first(halograph, tmp_path):
    halograph("train", THREE, *SMALL, "--label-input", 0.5, "-o", tmp_path / "run")
    done = halograph("predict", ONE, "--from", tmp_path / "run", "-o", tmp_path / "out.csv")
    assert "has none to show" in done.stderr


def test_a_search_keeps_the_lowest_error_and_idle_options_are_told(halograph, tmp_path):
    idle = ("--class-weight", "balanced", "--threshold", 0.3, "--select", "roc_auc")
    search = ("--search", "lr=0,0.03,0.001")
    done = halograph("train", ONE, *SMALL, *search, *idle, "-o", tmp_path / "run")
    assert all(f"{option} has no effect" in done.stderr for option in idle[::2])
    trials = sorted(
        read_rows(tmp_path / "run" / "trials.csv"), key=lambda row: float(row["val_rmse"])
    )
    assert trials[0]["status"] == "winner" and trials[0]["lr"] != "0"
    summary = read_summary(tmp_path / "run")
    is_worse = summary["test"]["rmse"] >= summary["baseline"]["rmse"]
    assert "The test RMSE is" in done.stdout and ("no better" in done.stdout) == is_worse
    done = halograph(
        "train",
        graph_path("directed"),
        *SMALL,
        "--loss",
        "mae",
        "--select",
        "r2",
        "-o",
        tmp_path / "b",
    )
    assert "--loss has no effect" in done.stderr
    assert read_summary(tmp_path / "b")["select"] == "micro_f1"


def test_the_score_in_force_is_recorded_repeated_and_resumed(halograph, tmp_path):
    run, again = tmp_path / "run", tmp_path / "again"
    command = ("train", THREE, *SMALL[:6], "--loss", "mae", "--eval-every", 2, "-o", run)
    halograph(*command, "--epochs", 2)
    assert json.loads((run / "run.json").read_text())["options"]["select"] == "loss"
    assert "--select loss" in halograph.error(*command, "--resume", "--select", "r2")
    shutil.rmtree(run / "parts")
    halograph(*command, "--epochs", 4, "--resume")
    halograph("train", THREE, "--config", run, "-o", again)
    assert read_summary(again)["options"]["select"] == "loss"
    assert result_bits(run) == result_bits(again)


def test_trials_of_different_losses_are_ranked_by_one_score(halograph, tmp_path):
    command = ("train", ONE, *SMALL, "--search", "loss=mae,mse", "-o", tmp_path / "run")
    assert "cannot be ranked" in halograph.error(*command, "--select", "loss")
    assert halograph(*command).stderr.count("has a validation RMSE") == 2
    trials = read_rows(tmp_path / "run" / "trials.csv")
    assert min(trials, key=lambda row: float(row["val_rmse"]))["status"] == "winner"
    assert read_summary(tmp_path / "run")["select"] == "rmse"
    assert "is finished already" in halograph(*command, "--resume").stderr


def test_a_target_needs_a_train_value_and_a_dry_run_none(halograph, tmp_path):
    graph = load_graph("three-targets")
    graph["y"][graph["train_mask"], 1] = np.nan
    data = save_graph(tmp_path / "data.npz", graph)
    assert "target '1'" in halograph.error("train", data, *SMALL, "-o", tmp_path / "run")
    halograph("partition", THREE, "--parts", 2, "-o", tmp_path / "parts")
    assert "rank" in halograph("train", tmp_path / "parts", "--dry-run", "--ranks", 2).stdout
