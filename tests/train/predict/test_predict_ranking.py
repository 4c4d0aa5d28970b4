"""--sort and --limit give a ranked list, and a folder of several runs gives their mean."""

import shutil

import h5py
import numpy as np
import pytest
from scipy.special import expit, softmax

from importing import read_arrays
from training import (
    SMALL_MODEL,
    graph_path,
    load_graph,
    predict_logits,
    read_rows,
    read_thresholds,
    run_with_logits,
    save_graph,
    scored_graph,
)
from typed_graphs import write_mag

SHORT = (*SMALL_MODEL, "--epochs", 5)


def predict(halograph, source, run, *options, **how):
    output = run.with_name("p.h5")
    halograph("predict", source, "--from", run, *options, "--force", "-o", output, **how)
    return read_arrays(output)


@pytest.fixture(scope="module")
def tied(halograph, tmp_path_factory):
    """Rows that fill several windows, with many ties, and probabilities that round to 1."""
    folder, rng = tmp_path_factory.mktemp("tied"), np.random.default_rng(0)
    logits = np.zeros((3000, 400), np.float32)
    logits[:, 1] = 10 * rng.integers(-8, 9, len(logits))
    graph = scored_graph(logits, np.arange(3000) % 400, rng.integers(1, 4, 3000))
    source, reading = save_graph(folder / "g.npz", graph), ("--allow", "isolated-labels")
    run_with_logits(halograph, folder, source, reading=reading)
    return source, folder / "run", np.argsort(-logits[:, 1], kind="stable"), logits


@pytest.mark.parametrize(("ranks", "limit"), [(None, None), (3, None), (3, 2800), (2, 5)])
def test_the_likeliest_come_first_and_ties_keep_their_order(halograph, tied, ranks, limit):
    source, run, order, logits = tied
    options = ("--sort", 1, *(("--limit", limit) if limit else ()))
    found = predict(halograph, source, run, *options, ranks=ranks)
    assert found["node_id"].tolist() == found["dataset_index"].tolist() == order[:limit].tolist()
    assert np.array_equal(found["logits"], logits[order[:limit]])


def test_a_limit_alone_keeps_the_order_of_the_dataset(halograph, tied):
    found = predict(halograph, *tied[:2], "--limit", 2700, ranks=2)
    assert found["node_id"].tolist() == [*range(2700)]


@pytest.mark.parametrize("name", ["directed", "multilabel"])
def test_chosen_nodes_are_ranked_by_their_probability(halograph, tmp_path, name):
    source, run, table = graph_path(name), tmp_path / "run", tmp_path / "p.csv"
    halograph("train", source, *SHORT, "-o", run)
    words = ("predict", source, "--from", run, "--only-split=test", "--force", "-o", table)
    halograph(*words)
    wanted = sorted(read_rows(table), key=lambda row: -float(row["p_2"]))
    halograph(*words, "--sort", 2, "--limit", 1000)
    assert read_rows(table) == wanted
    assert "'0', '1', '2'" in halograph.error(*words, "--sort", "cat")
    assert "--limit" in halograph.error(*words, "--limit", 0)


def test_nodes_without_classes_come_last(halograph, tmp_path):
    source, run = tmp_path / "mag", tmp_path / "run"
    papers = len(write_mag(source).y)
    halograph("train", source, *SHORT, "-o", run)
    has_class = predict(halograph, source, run, "--sort", 0)["prediction"] >= 0
    assert has_class[:papers].all() and has_class.sum() == papers < len(has_class)


@pytest.mark.parametrize("name", ["directed", "multilabel"])
def test_seeds_give_their_mean_probabilities_and_thresholds(halograph, tmp_path, name):
    source, run = graph_path(name), tmp_path / "run"
    halograph("train", source, *SHORT, "--runs", 3, "-o", run)
    members = [run / f"seed-{seed}" for seed in range(3)]
    share = expit if name == "multilabel" else lambda logits: softmax(logits, axis=1)
    mean = np.mean([share(predict_logits(halograph, source, one)) for one in members], axis=0)
    found = predict(halograph, source, run, ranks=2)
    np.testing.assert_allclose(share(found["logits"]), mean, atol=1e-6)
    wanted = mean.argmax(axis=1)
    if name == "multilabel":
        thresholds = np.mean([expit(read_thresholds(one)) for one in members], axis=0)
        np.testing.assert_allclose(expit(found["thresholds"]), thresholds, atol=1e-6)
        wanted = mean > thresholds
    assert np.array_equal(found["prediction"], wanted)
    words = ("predict", source, "--from", run, "--embeddings", "-o", tmp_path / "e.h5")
    assert "seed-0" in halograph.error(*words)


def test_the_models_of_splits_may_differ(halograph, tmp_path):
    """Only the second takes weights, and only the last labels and thresholds."""
    graph = load_graph("weighted")
    source, run = save_graph(tmp_path / "g.npz", graph | {"y": graph["y"] % 2}), tmp_path / "all"
    members = {
        run / "split-0": ("--model", "mlp"),
        run / "split-2" / "seed-0": ("--model", "gcn", "--structure", "degree"),
        run / "split-2" / "seed-1": ("--model=gat", "--label-input=0.5", "--threshold=0.2"),
    }
    logits = []
    for member, options in members.items():
        halograph("train", source, *SHORT, *options, "-o", tmp_path / "one", "--force")
        logits.append(predict_logits(halograph, source, tmp_path / "one"))
        shutil.copytree(tmp_path / "one", member)
    words = ("predict", source, "--from", run, "--force", "-o", tmp_path / "p.h5")
    said = halograph(*words, ranks=2).stderr
    assert "3 models" in said and said.count("2 different splits") == 1
    found, mean = read_arrays(tmp_path / "p.h5"), softmax(logits, axis=2).mean(axis=0)
    np.testing.assert_allclose(softmax(found["logits"], axis=1), mean, atol=1e-6)
    assert np.array_equal(found["prediction"], mean[:, 1] > (0.5 + 0.5 + 0.2) / 3)

    for scored in "test", "val,none":
        assert f"--from {run}/split-0" in halograph.error(*words, "--only-split", scored)
    halograph(*words, "--only-split", "train,none")

    with h5py.File(run / "split-0" / "model.h5", "r+") as model:
        model.attrs["classes"] = 3
    assert "different classes" in halograph.error(*words)
