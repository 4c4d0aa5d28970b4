"""--normalize-features auto, the default."""

import shutil

import h5py
import numpy as np
import pytest

from training import (
    SMALL_MODEL,
    SPLITS,
    graph_path,
    load_arrays,
    load_graph,
    predict_logits,
    read_metrics,
    read_summary,
    result_bits,
    save_graph,
)
from typed_graphs import write_by_hand

NODES = 400
TRAIN = np.arange(NODES) % 2 == 0


def with_features(path, x, train=TRAIN):
    rng = np.random.default_rng(1)
    edges, y = rng.integers(0, NODES, (2, 4 * NODES)), rng.integers(0, 3, NODES)
    masks = {"train_mask": train, "val_mask": ~train}
    return save_graph(path, {"edge_index": edges, "x": np.float32(x), "y": y, **masks})


@pytest.fixture
def train(halograph, tmp_path):
    def run(source, name, *options, epochs=3, **how):
        words = (source, *SMALL_MODEL, "--epochs", epochs, "--threads", 1, *options)
        return halograph("train", *words, "-o", tmp_path / name, **how).stderr

    return run


def scaling_of(run):
    with h5py.File(run / "model.h5") as model:
        if "feature_mean" not in model:
            return model.attrs["normalize_features"]
        return model["feature_mean"][()], model["feature_deviation"][()]


def first_loss(run):
    return read_metrics(run)[0]["loss"]


def usual_features(kind):
    rng = np.random.default_rng(0)
    words = rng.random((NODES, 300)) < 0.01
    dense = rng.normal(size=(NODES, 768))
    return {
        "flags": rng.random((NODES, 4)) < [0.5, 0.01, 0.995, 0],
        "counts": words * rng.integers(1, 6, words.shape),
        "shares": words / np.maximum(words.sum(axis=1, keepdims=True), 1),
        "unit rows": dense / np.linalg.norm(dense, axis=1, keepdims=True),
        "wide spread": 4 * dense[:, :32] + 2,
        "rounding": 1 + 1e-7 * rng.integers(0, 2, (NODES, 2)),
    }[kind]


@pytest.mark.parametrize(
    "kind", ["flags", "counts", "shares", "unit rows", "wide spread", "rounding"]
)
def test_features_of_order_one_stay_as_they_are(train, tmp_path, kind):
    source = with_features(tmp_path / "graph.npz", usual_features(kind))
    assert "scaling" not in train(source, "auto").replace(str(tmp_path), "")
    train(source, "none", "--normalize-features", "none")
    assert result_bits(tmp_path / "auto") == result_bits(tmp_path / "none")
    assert scaling_of(tmp_path / "auto") in ("none", b"none")


def odd_columns():
    rng = np.random.default_rng(0)
    normal, rare = rng.normal(size=(9, NODES)), rng.random(NODES) < 0.1
    columns = {
        "usual": normal[0],
        "income": np.exp(10.8 + 0.7 * normal[1]),
        "tiny": 1e-9 * normal[2],
        "year": 2000 + np.round(5 * normal[3]),
        "timestamp": 1.7e9 + 1e5 * normal[4],
        "acidity": 7.4 + 0.02 * normal[5],
        "heavy tail": np.exp(4 * normal[6]),
        "sparse large": 5000.0 * rare,
        "sparse tiny": 2.0**-20 * rare,
        "constant": np.where(TRAIN, 1.7e9, 1.8e9),
        "zero in training": np.where(TRAIN, 0, 5e4),
    }
    return {name: np.float32(column) for name, column in columns.items()}


@pytest.fixture
def odd(tmp_path):
    return with_features(tmp_path / "odd.npz", np.transpose(list(odd_columns().values())))


def test_each_column_gets_what_it_needs(train, tmp_path, odd):
    assert "scaling 10 of 11 features" in train(odd, "run")
    expected = {
        name: (np.float64(column[TRAIN]).mean(), np.float64(column[TRAIN]).std())
        for name, column in odd_columns().items()
    }
    expected |= {"usual": (0, 1), "sparse large": (0, 5000), "sparse tiny": (0, 2.0**-20)}
    expected |= {"constant": (1.7e9, 1.7e9), "zero in training": (0, 5e4)}
    np.testing.assert_allclose(scaling_of(tmp_path / "run"), np.transpose([*expected.values()]))
    assert first_loss(tmp_path / "run") < 2
    assert read_summary(tmp_path / "run")["val"]["loss"] < 2


@pytest.mark.parametrize(
    ("options", "ranks"), [("", 3), ("--fanouts 3,3 --inductive", None), ("--precision fp16", None)]
)
def test_every_way_to_train_scales_alike(train, tmp_path, odd, options, ranks):
    train(odd, "plain", epochs=0)
    train(odd, "run", *options.split(), ranks=ranks)
    np.testing.assert_allclose(*(scaling_of(tmp_path / run) for run in ("run", "plain")), 1e-12)
    assert first_loss(tmp_path / "run") < 2


def test_predict_agrees_with_training_on_scaled_data(halograph, train, tmp_path, odd):
    train(odd, "run")
    mean, deviation = scaling_of(tmp_path / "run")
    x = (np.transpose(list(odd_columns().values())) - mean) / deviation
    scaled = with_features(tmp_path / "scaled.npz", x)
    train(scaled, "by-hand", "--normalize-features", "none")
    ours = predict_logits(halograph, odd, tmp_path / "run")
    np.testing.assert_array_equal(ours, predict_logits(halograph, scaled, tmp_path / "by-hand"))


def test_two_train_nodes_that_happen_to_be_close_magnify_nothing(train, tmp_path):
    x = np.random.default_rng(0).normal(size=(NODES, 2)) * [1, 1e4]
    x[:2] = [[0.5, 9000], [0.501, 9001]]
    train(with_features(tmp_path / "graph.npz", x, np.arange(NODES) < 2), "run")
    np.testing.assert_allclose(scaling_of(tmp_path / "run"), [[0, 0], [1, 9000.5]])


def test_each_type_has_its_own(train, tmp_path):
    graph = load_graph("node-types")
    graph["x_by_type/0"][:, 1] *= 5000
    graph["x_by_type/2"][:, 3] += 2000
    split = np.dot([1, 2, 3], [graph.pop(f"{name}_mask") for name in SPLITS])
    source = write_by_hand(tmp_path / "typed.h5", graph | {"split": split}, 5)
    train(source, "run", "--model", "rgcn", ranks=2)
    mean, deviation = scaling_of(tmp_path / "run")
    assert np.flatnonzero(deviation != 1).tolist() == [1, 12 + 3]
    assert mean[12 + 3] == pytest.approx(2000, abs=1) and first_loss(tmp_path / "run") < 10


def test_nodes_without_features_need_none(train, tmp_path):
    assert "no effect" not in train(graph_path("bare"), "run")
    assert scaling_of(tmp_path / "run") in ("none", b"none")


@pytest.mark.parametrize("scaling", ["auto", "none", "row", "standard", "quantile"])
def test_init_brings_its_scaling_and_activation(halograph, train, tmp_path, odd, scaling):
    """Though next week's train nodes and their statistics are others."""
    start = tmp_path / "start"
    train(odd, "start", "--normalize-features", scaling, "--activation", "elu")
    week = with_features(tmp_path / "week.npz", load_arrays(odd)["x"], ~TRAIN)
    assert "was trained with" not in train(week, "run", "--init", start, epochs=0)
    logits = [predict_logits(halograph, week, run) for run in (start, tmp_path / "run")]
    np.testing.assert_array_equal(*logits)


@pytest.mark.parametrize("scaling", ["auto", "row", "quantile"])
def test_a_resumed_run_keeps_those_without_the_first_run(train, tmp_path, odd, scaling):
    train(odd, "start", "--normalize-features", scaling, "--activation", "elu")
    week = with_features(tmp_path / "week.npz", load_arrays(odd)["x"], ~TRAIN)
    options = ("--init", tmp_path / "start", "--resume")
    train(week, "whole", *options, epochs=4)
    train(week, "run", *options, epochs=2)
    shutil.rmtree(tmp_path / "start")
    train(week, "run", *options, epochs=4)
    assert result_bits(tmp_path / "run") == result_bits(tmp_path / "whole")
    train(week, "run", "--force")
    assert not (tmp_path / "run" / "scaling.h5").exists()
