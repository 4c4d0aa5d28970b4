"""What travels between ranks: the minimum cover, stale gradients, and fewer bits."""

import subprocess

import numpy as np
import pytest
import scipy.sparse
from scipy.sparse.csgraph import maximum_bipartite_matching

from emulation import CUDA
from test_train_public_data import RECIPES, SCORES, import_dataset
from training import (
    SMALL_MODEL,
    Case,
    assert_agree,
    cluster_parts,
    graph_path,
    load_graph,
    metric_column,
    part_nodes,
    partition,
    read_summary,
    read_tensors,
    save_graph,
)

# docs/traffic.md recommends this.
THRIFTY = ("--stale", 4, "--stale-gradients", "--halo-bits", 8)


@pytest.fixture(scope="module")
def clusters(halograph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("halo") / "parts"
    return cluster_parts(halograph, graph_path("clusters"), folder)


def least_rows(edges, groups):
    """By König's theorem, a minimum cover is as large as a maximum matching."""
    matrix = scipy.sparse.csr_matrix((np.ones(edges.shape[1]), edges), (sum(map(len, groups)),) * 2)
    cuts = [matrix[one][:, other] for one in groups for other in groups if one is not other]
    return sum(int((maximum_bipartite_matching(cut) >= 0).sum()) for cut in cuts)


@pytest.mark.parametrize(("name", "model"), [("directed", "sage"), ("weighted", "gcn")])
def test_the_rows_are_a_minimum_cover(halograph, tmp_path, name, model):
    """Six parts on three ranks. One aggregation moves a row per class, there and back."""
    graph = load_graph(name)
    graph["train_mask"][:], graph["val_mask"][:], graph["test_mask"][:] = True, False, False
    parts, _ = partition(halograph, save_graph(tmp_path / "g.npz", graph), tmp_path / "parts", 6)
    nodes = part_nodes(parts)
    groups = [np.concatenate(nodes[first : first + 2]) for first in (0, 2, 4)]
    options = (parts, *SMALL_MODEL, "--model", model, "--epochs", 10)
    halograph("train", *options, "-o", tmp_path / "one")
    halograph("train", *options, "-o", tmp_path / "three", ranks=3)

    row_bytes = 2 * 4 * (graph["y"].max() + 1)
    rows = least_rows(graph["edge_index"], groups)
    assert set(metric_column(tmp_path / "three", "halo_bytes")) == {rows * row_bytes}
    sources, targets = graph["edge_index"]
    assert rows < sum(len(np.setdiff1d(sources[np.isin(targets, own)], own)) for own in groups)
    losses = [metric_column(tmp_path / run, "loss") for run in ("one", "three")]
    np.testing.assert_allclose(*losses, rtol=0, atol=1e-4)


def test_sums_in_several_parts_agree(halograph, tmp_path):
    """At this width, each hidden layer's gradients travel on their own."""
    options = (graph_path("clusters"), "--layers", 4, "--hidden", 64, "--norm", "batch")
    for run, ranks in [("one", None), ("three", 3)]:
        halograph(
            "train", *options, "--epochs", 1, "--save-gradients", "-o", tmp_path / run, ranks=ranks
        )
    one, three = (read_tensors(tmp_path / run / "gradients.h5") for run in ("one", "three"))
    for name, gradient in one.items():
        np.testing.assert_allclose(three[name], gradient, atol=1e-4 * np.abs(gradient).max())


def stale_gcn_losses(graph, weights, period, epochs):
    """Two layers without bias, node i on rank i % 3, and nothing sent between the fresh epochs."""
    nodes, y, train = len(graph["x"]), graph["y"], graph["train_mask"]
    adjacency = np.eye(nodes)
    adjacency[graph["edge_index"][1], graph["edge_index"][0]] = 1
    scale = adjacency.sum(axis=1) ** -0.5
    adjacency *= np.outer(scale, scale)
    local = adjacency * np.equal.outer(np.arange(nodes) % 3, np.arange(nodes) % 3)
    inputs, truth = adjacency @ graph["x"], np.eye(y.max() + 1)[y]
    first, second = values = [np.float64(weights[f"convs.{k}.lin.weight"]) for k in (0, 1)]
    means, squares = ([np.zeros_like(value) for value in values] for _ in range(2))
    for epoch in range(1, epochs + 1):
        is_fresh = epoch == 1 or epoch % period == 0
        hidden = np.maximum(inputs @ first.T, 0)
        if is_fresh:
            remote_rows = (adjacency - local) @ hidden @ second.T
        shares = np.exp(local @ hidden @ second.T + remote_rows)
        shares /= shares.sum(axis=1, keepdims=True)
        yield -np.log(shares[train, y[train]]).mean()
        of_logits = (shares - truth) * train[:, None] / train.sum()
        if is_fresh:
            remote_gradients = (adjacency - local).T @ of_logits
        spread = local.T @ of_logits + remote_gradients
        gradients = [(spread @ second * (hidden > 0)).T @ inputs, spread.T @ hidden]
        for value, mean, square, gradient in zip(values, means, squares, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            value -= 0.01 * mean / (1 - 0.9**epoch) / (np.sqrt(square / (1 - 0.999**epoch)) + 1e-8)


@pytest.mark.parametrize("layout", [None, "nccl"])
def test_stale_gradients_follow_the_rule(halograph, request, tmp_path, clusters, layout):
    how = request.getfixturevalue("gpus")(layout) if layout else {"ranks": 3}
    options = (clusters, *SMALL_MODEL, "--dropout", 0, "--no-bias")
    halograph("train", *options, "--epochs", 0, "-o", tmp_path / "start")
    stale = ("--stale", 3, "--stale-gradients", "--epochs", 10, *(CUDA if layout else ()))
    halograph("train", *options, *stale, "-o", tmp_path / "run", **how)
    weights = read_tensors(tmp_path / "start" / "model.h5")
    expected = [*stale_gcn_losses(load_graph("clusters"), weights, 3, 10)]
    np.testing.assert_allclose(metric_column(tmp_path / "run", "loss"), expected, rtol=0, atol=2e-6)
    assert np.flatnonzero(metric_column(tmp_path / "run", "halo_bytes")).tolist() == [0, 2, 5, 8]


@pytest.mark.parametrize(("bits", "row_bytes"), [(16, 2 * 5), (8, 4 + 5), (4, 4 + 3)])
def test_fewer_bits(halograph, tmp_path, clusters, bits, row_bytes):
    options = (clusters, *SMALL_MODEL, "--model", "sage", "--epochs", 5, "--lr", 0, "--dropout", 0)
    halograph("train", *options, "--halo-bits", bits, "-o", tmp_path / "run", ranks=3)
    graph, run = load_graph("clusters"), tmp_path / "run"
    edges = graph["edge_index"]
    rows = least_rows(edges[:, graph["train_mask"][edges[1]]], part_nodes(clusters))
    assert set(metric_column(run, "halo_bytes")) == {2 * rows * row_bytes}
    # The weights stand still and evaluation is exact, so it shows what the steps scatter around.
    errors = metric_column(run, "loss") - read_summary(run)["train"]["loss"]
    assert len(set(errors)) > 2
    assert np.abs(errors).max() < 0.01 / min(2**bits, 256)


@pytest.mark.parametrize("layout", ["nccl", "staged"])
def test_all_savings_on_gpus(halograph, gpus, tmp_path, clusters, layout):
    options = (clusters, *SMALL_MODEL, "--model", "gat", "--epochs", 5, *THRIFTY)
    halograph("train", *options, "-o", tmp_path / "cpu", ranks=3)
    halograph("train", *options, *CUDA, "-o", tmp_path / "gpu", **gpus(layout))
    for name, tolerance in [("halo_bytes", 0), ("loss", 1e-4)]:
        on_both = [metric_column(tmp_path / run, name) for run in ("gpu", "cpu")]
        np.testing.assert_allclose(*on_both, rtol=0, atol=tolerance)


def test_the_plain_halo_agrees_too(halograph, tmp_path):
    case = Case("weighted")
    outcome = case.replay(halograph, tmp_path, "--plain-halo", logits=False, ranks=2)
    assert_agree(outcome, case.expected)


@pytest.mark.scores
def test_a_message_past_2_gib(halograph):
    command = ["mpirun", "-n", "2", halograph.path.parent / "unit/train/comm/test_long_message"]
    done = subprocess.run(command, env=halograph.environment, capture_output=True, timeout=300)
    assert (done.returncode, done.stdout.count(b"[       OK ]")) == (0, 2), done


@pytest.mark.scores
@pytest.mark.parametrize(
    ("name", "recipe", "metric", "seeds", "least"),
    [case for case in SCORES if case[1] in ("cora-gcn", "humloc-gcn", "tolokers-gcn")],
)
def test_an_eighth_of_the_bytes_reaches_the_scores(
    halograph, shared_data, tmp_path, name, recipe, metric, seeds, least
):
    data = import_dataset(halograph, shared_data, name, tmp_path)
    halograph("partition", data, "--parts", 4, "-o", tmp_path / "parts")
    options = (tmp_path / "parts", "--config", RECIPES / f"{recipe}.conf")
    halograph("train", *options, "--epochs", 1, "-o", tmp_path / "exact", ranks=4)
    halograph("train", *options, *THRIFTY, "--runs", seeds, "-o", tmp_path / "run", ranks=4)
    (exact,) = metric_column(tmp_path / "exact", "halo_bytes")
    saving = exact / metric_column(tmp_path / "run" / "seed-0", "halo_bytes").mean()
    score = 100 * read_summary(tmp_path / "run")["mean"]["test"][metric]
    print(f"{recipe}: {saving:.1f} times fewer bytes, {metric} {score:.1f}")
    assert saving >= 8
    assert score >= least
