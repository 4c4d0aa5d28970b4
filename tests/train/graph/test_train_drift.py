"""--stale auto: a row travels once it has drifted, and both ranks keep the same copy of it."""

import json

import numpy as np
import pytest

from emulation import CUDA
from resuming import outcome, read_checkpoint
from test_train_public_data import RECIPES, SCORES, import_dataset
from training import (
    SMALL_MODEL,
    cluster_parts,
    graph_path,
    load_graph,
    metric_column,
    read_summary,
    read_tensors,
)

AUTO = (*SMALL_MODEL, "--stale", "auto")
STILL = ("--lr", 0, "--dropout", 0)
MOST_AGE, NEWEST_SHARE = 16, 0.25
PACKED_ROW_BYTES = 2 + 1  # of five classes


@pytest.fixture(scope="module")
def parts(halograph, tmp_path_factory):
    """Node i is on rank i % 3."""
    folder = tmp_path_factory.mktemp("drift") / "parts"
    return cluster_parts(halograph, graph_path("clusters"), folder)


def assert_copies_match(run):
    """What the senders believe is what the receivers hold."""
    saved = read_checkpoint(run)
    names = [name for name in saved if name.startswith("stale_") and name[-1].isdigit()]
    assert {name.split("_")[1] for name in names} == {"rows", "gradients"}
    for name in names:
        assert np.isfinite(saved[name]).all() and saved[name].any()
        assert sorted(saved[name].tolist()) == sorted(saved[name.replace("stale", "sent")].tolist())


class Copies:
    """The rule, for rows that are all due."""

    def __init__(self):
        self.means, self.held = None, 0

    def send(self, rows):
        self.means = rows if self.means is None else self.means + NEWEST_SHARE * (rows - self.means)
        difference = self.means - self.held
        step = np.float32(np.abs(difference).max(axis=1, keepdims=True) * 2 / 3)
        step = ((step.view(np.uint32) + 0xFFFF) & 0xFFFF0000).view(np.float32)  # up to bf16
        self.held = self.held + step * np.sign(difference) * (np.abs(difference) > step / 2)
        return self.held


def gcn_losses(graph, weights, epochs):
    """Two layers without bias, and a plain halo."""
    nodes, y, train = len(graph["x"]), graph["y"], graph["train_mask"]
    adjacency = np.eye(nodes)
    adjacency[graph["edge_index"][1], graph["edge_index"][0]] = 1
    scale = adjacency.sum(axis=1) ** -0.5
    adjacency *= np.outer(scale, scale)
    rank = np.arange(nodes) % 3
    local = adjacency * np.equal.outer(rank, rank)
    remote = [(adjacency - local) * (rank == receiver)[:, None] for receiver in range(3)]
    rows, gradients = Copies(), [Copies() for _ in remote]
    inputs, truth = adjacency @ graph["x"], np.eye(y.max() + 1)[y]
    first, second = values = [np.float64(weights[f"convs.{k}.lin.weight"]) for k in (0, 1)]
    means, squares = ([np.zeros_like(value) for value in values] for _ in range(2))
    for epoch in range(1, epochs + 1):
        hidden = np.maximum(inputs @ first.T, 0)
        products = hidden @ second.T
        sent = rows.send(products * scale[:, None]) / scale[:, None]
        shares = np.exp(local @ products + sum(remote) @ sent)
        shares /= shares.sum(axis=1, keepdims=True)
        yield -np.log(shares[train, y[train]]).mean()
        of_logits = (shares - truth) * train[:, None] / train.sum()
        spread = local.T @ of_logits
        for copies, edges in zip(gradients, remote, strict=True):
            spread += copies.send(edges.T @ of_logits / scale[:, None]) * scale[:, None]
        steps = [(spread @ second * (hidden > 0)).T @ inputs, spread.T @ hidden]
        for value, mean, square, gradient in zip(values, means, squares, steps, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            value -= 0.01 * mean / (1 - 0.9**epoch) / (np.sqrt(square / (1 - 0.999**epoch)) + 1e-8)


@pytest.mark.parametrize("layout", [None, "nccl", "staged"])
def test_rows_and_gradients_follow_the_rule(halograph, request, tmp_path, parts, layout):
    how = request.getfixturevalue("gpus")(layout) if layout else {"ranks": 3}
    options = (parts, *AUTO, "--dropout", 0, "--no-bias", "--plain-halo", "--stale-drift", 0)
    halograph("train", *options, "--epochs", 0, "-o", tmp_path / "start")
    device = CUDA if layout else ()
    halograph("train", *options, *device, "--epochs", 6, "-o", tmp_path / "run", **how)
    weights = read_tensors(tmp_path / "start" / "model.h5")
    expected = [*gcn_losses(load_graph("clusters"), weights, 6)]
    np.testing.assert_allclose(metric_column(tmp_path / "run", "loss"), expected, rtol=0, atol=1e-5)


def test_rows_at_rest_travel_only_at_the_limit_on_age(halograph, tmp_path, parts):
    options = (parts, *AUTO, *STILL, "--plain-halo", "--stale-drift", 2, "--stale-warmup", 2)
    halograph("train", *options, "--epochs", 2 + MOST_AGE, "-o", tmp_path / "run", ranks=3)
    graph = load_graph("clusters")
    sources, targets = graph["edge_index"][:, graph["train_mask"][graph["edge_index"][1]]]
    rows = np.array(
        [
            len({*sources[(sources % 3 == sender) & (targets % 3 == receiver)]})
            for sender in range(3)
            for receiver in {0, 1, 2} - {sender}
        ]
    )
    marks, all_rows = 2 * ((rows + 7) // 8).sum(), 2 * rows.sum() * PACKED_ROW_BYTES
    sent = metric_column(tmp_path / "run", "halo_bytes") - marks
    assert [sent[0], sent[1], sent[2:].sum()] == [all_rows] * 3
    assert sent[2:].max() < all_rows / 2


def test_a_larger_drift_sends_less_and_the_dry_run_bounds_it(halograph, tmp_path, parts):
    options = (parts, *AUTO, "--epochs", 12)
    for drift in (0.2, 0.8):
        halograph("train", *options, "--stale-drift", drift, "-o", tmp_path / str(drift), ranks=3)
    more, less = (metric_column(tmp_path / drift, "halo_bytes") for drift in ("0.2", "0.8"))
    bound = halograph("train", *options, "--dry-run", "--json", "--ranks", 3).stdout
    assert less.sum() < 0.8 * more.sum()
    assert more.max() <= sum(json.loads(bound)["halo_bytes"]) < 2 * more.max()


@pytest.mark.parametrize(
    ("graph", "options", "tolerance"),
    [
        ("clusters", "--model sage --input-dropout 1e-9 --stale-drift 0", 1e-5),
        ("clusters", "--model gat --precision fp16 --stale-drift 0", 2e-3),
        ("relations", "--model rgcn --stale-drift 0", 1e-5),
        ("bare-relations", "--model rgcn --precision bf16 --stale-drift 0", 2e-2),
    ],
)
def test_the_error_is_carried_forward(halograph, tmp_path, graph, options, tolerance):
    """The weights stand still, so the steps close in on the evaluation, which is exact."""
    run = tmp_path / "run"
    words = (graph_path(graph), *AUTO, *STILL, *options.split(), "--epochs", 30, "--resume")
    halograph("train", *words, "-o", run, ranks=2)
    errors = np.abs(metric_column(run, "loss") - read_summary(run)["train"]["loss"])
    assert errors[-1] < tolerance
    assert errors[0] > 2 * errors[-1]
    assert_copies_match(run)


@pytest.mark.parametrize("layout", [None, "nccl"])
def test_a_resumed_run_has_the_same_bits(halograph, request, tmp_path, parts, layout):
    how = request.getfixturevalue("gpus")(layout) if layout else {"ranks": 3}
    options = (parts, *AUTO, "--input-dropout", 0.1, "--resume")
    options += (*CUDA, "--precision", "bf16") if layout else ("--precision", "fp16")
    for run, epochs in [("whole", 6), ("run", 3), ("run", 6)]:
        halograph("train", *options, "--epochs", epochs, "-o", tmp_path / run, **how)
    assert outcome(tmp_path / "run") == outcome(tmp_path / "whole")
    assert read_summary(tmp_path / "run")["options"]["stale"] == "auto"
    assert_copies_match(tmp_path / "run")
    if layout is None:
        said = halograph("train", *options, "--epochs", 8, "-o", tmp_path / "run", ranks=2).stderr
        assert "epoch 7 exchanges" in said
        assert_copies_match(tmp_path / "run")


def test_an_overflow_leaves_nothing_in_the_copies(halograph, tmp_path):
    options = (graph_path("multilabel"), *AUTO, "--activation", "elu", "--pos-weight", 3000)
    run = tmp_path / "run"
    halograph("train", *options, "--precision=fp16", "--epochs=3", "--resume", "-o", run, ranks=2)
    assert any("overflowed" in log.read_text() for log in run.rglob("*.log"))
    assert_copies_match(run)


def test_other_labels_start_from_no_copies(halograph, tmp_path, parts):
    """Else a label could come back to its own node in the rows of an earlier step."""
    options = (parts, *AUTO, *STILL, "--label-input", 0.5, "--stale-drift", 2)
    halograph("train", *options, "--epochs", MOST_AGE + 2, "-o", tmp_path / "run", ranks=3)
    sent, losses = (metric_column(tmp_path / "run", name) for name in ("halo_bytes", "loss"))
    assert np.flatnonzero(sent > (sent.min() + sent.max()) / 2).tolist() == [0, MOST_AGE]
    assert np.argmax(np.abs(np.diff(losses))) == MOST_AGE - 1


def test_one_rank_is_exact(halograph, tmp_path, parts):
    for run, options in [("exact", SMALL_MODEL), ("auto", AUTO)]:
        halograph("train", parts, *options, "--epochs", 5, "-o", tmp_path / run)
    losses = [metric_column(tmp_path / run, "loss") for run in ("exact", "auto")]
    np.testing.assert_allclose(*losses, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--stale automatic", "--stale must be auto or a whole number from 1"),
        ("--stale -1", "--stale must be auto or a whole number from 1"),
        ("--stale auto --stale-drift -1", "--stale-drift must be a number from 0 to 2"),
        ("--stale auto --fanouts 2,2,2", "leave out --stale"),
    ],
)
def test_bad_options_are_refused(halograph, tmp_path, options, words):
    command = ("train", graph_path("clusters"), *options.split(), "-o", tmp_path / "run")
    assert words in halograph.error(*command)


@pytest.mark.scores
@pytest.mark.parametrize(
    ("name", "recipe", "metric", "seeds", "least"),
    [case for case in SCORES if case[1] in ("cora-gcn", "humloc-gcn")],
)
def test_a_thirtieth_of_the_bytes_reaches_the_scores(
    halograph, shared_data, tmp_path, name, recipe, metric, seeds, least
):
    data = import_dataset(halograph, shared_data, name, tmp_path)
    halograph("partition", data, "--parts", 4, "-o", tmp_path / "parts")
    options = (tmp_path / "parts", "--config", RECIPES / f"{recipe}.conf")
    halograph("train", *options, "--epochs", 1, "-o", tmp_path / "exact", ranks=4)
    halograph("train", *options, "--stale=auto", "--runs", seeds, "-o", tmp_path / "run", ranks=4)
    (exact,) = metric_column(tmp_path / "exact", "halo_bytes")
    assert exact >= 30 * metric_column(tmp_path / "run" / "seed-0", "halo_bytes").mean()
    assert 100 * read_summary(tmp_path / "run")["mean"]["test"][metric] >= least
