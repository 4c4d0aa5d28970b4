"""Nodes without features keep their embeddings, and get the means of edge features beside them."""

import json

import numpy as np
import pytest

from edge_features import featured_graph, node_means, partly_featured_graph
from training import (
    BARE_MODEL,
    metric_column,
    model_inputs,
    predict_logits,
    read_metrics,
    read_summary,
    read_tensors,
    save_graph,
)


def bare_graph():
    return {key: own for key, own in featured_graph().items() if key != "x"}


def test_a_column_of_noise_leaves_a_featureless_graph_its_score(halograph, tmp_path):
    rng, role = np.random.default_rng(0), np.arange(600) // 3 % 5
    sources = rng.integers(0, 600, 3000)
    targets = rng.integers(0, 200, 3000) * 3 + (sources + (rng.random(3000) < 0.1)) % 3
    graph = {
        "edge_index": np.array([sources, targets]),
        "edge_attr": np.float32(rng.normal(size=(3000, 1))),
        "y": np.arange(600) % 3,
        "train_mask": role < 3,
        "val_mask": role == 3,
        "test_mask": role == 4,
    }
    source, run = save_graph(tmp_path / "graph.npz", graph), tmp_path / "run"
    halograph("train", source, "--undirected", "--model", "gcn", "--epochs", 40, "-o", run)
    assert read_summary(run)["test"]["accuracy"] > 0.9


def test_the_input_is_the_embedding_and_then_the_means(halograph, tmp_path):
    graph, run = bare_graph(), tmp_path / "run"
    source = save_graph(tmp_path / "graph.npz", graph)
    options = "--embedding-dim", 5, "--normalize-features", "none"
    said = halograph("train", source, *BARE_MODEL, *options, "-o", run)
    assert "--embedding-dim" not in said.stderr
    embeddings = read_tensors(run / "model.h5")["embedding.weight"]
    wanted = np.hstack([embeddings, node_means(graph["edge_index"][1], graph["edge_attr"])])
    np.testing.assert_allclose(model_inputs(halograph, source, run), wanted, atol=1e-6)


@pytest.mark.parametrize(
    ("graph", "model"),
    [
        (bare_graph, "--model sage"),
        (bare_graph, "--model gcn --inductive"),
        (partly_featured_graph, "--model rgcn"),
    ],
)
def test_ranks_batches_and_later_runs_agree(halograph, tmp_path, graph, model):
    source = save_graph(tmp_path / "graph.npz", graph())
    whole, run, later = (tmp_path / name for name in ("whole", "run", "later"))
    options = source, *model.split(), "--layers", 2, "--hidden", 8, "--dropout", 0
    halograph("train", *options, "--epochs", 4, "-o", whole)
    logits = predict_logits(halograph, source, whole)
    assert read_tensors(whole / "model.h5")["embedding.weight"].shape == (60, 8)

    sampled = *options, "--fanouts", "99,99", "--batch-size", 99, "--features-on", "host"
    sampled = *sampled, "--checkpoint-every", 1, "-o", run
    halograph("train", *sampled, "--epochs", 2)
    halograph("train", *sampled, "--epochs", 4, "--resume", ranks=2)
    np.testing.assert_allclose(metric_column(run, "loss"), metric_column(whole, "loss"), rtol=1e-4)
    assert read_summary(run)["val"]["loss"] == pytest.approx(
        read_summary(whole)["val"]["loss"], 1e-4
    )

    halograph("train", source, "--init", whole, "--epochs", 0, "-o", later)
    np.testing.assert_allclose(predict_logits(halograph, source, later), logits, atol=1e-5)

    parts = tmp_path / "parts"
    halograph("partition", source, "--parts", 2, "-o", parts)
    planned = halograph("train", parts, *sampled[1:], "--dry-run", "--json", "--ranks", 2).stdout
    summed = read_metrics(run)[-1]["reduce_bytes"]
    assert summed <= sum(json.loads(planned)["reduce_bytes"]) <= summed + 99
