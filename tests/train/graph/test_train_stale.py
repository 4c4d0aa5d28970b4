"""Stale halos follow the rule that tests/fixtures/pyg_model.py models in PyTorch."""

import numpy as np
import pytest

from training import (
    CASE_NAMES,
    TOLERANCE,
    Case,
    assert_agree,
    cluster_parts,
    graph_path,
    read_metrics,
    read_summary,
    read_tensors,
)


@pytest.fixture(scope="module")
def parts(halograph, tmp_path_factory):
    """The fixtures put node i on rank i % 3."""
    folder = tmp_path_factory.mktemp("stale") / "parts"
    return cluster_parts(halograph, graph_path("clusters"), folder)


@pytest.mark.parametrize(
    ("name", "eval_every", "fresh_epochs"),
    [
        ("cached", 10, [1, 2, 3, 5, 7, 9]),
        ("cached", 1, [1, 2, 3, 5, 7, 9]),
        ("cached-no-warmup", 4, [1, 3, 6, 9]),
        ("cached-widening", 3, [1, 2, 5, 8]),
        ("stale-dropout", 2, [1, 5, 9]),
        *((name, 3, [1, 4, 7, 10]) for name in CASE_NAMES if "-stale" in name),
    ],
)
def test_three_ranks_follow_the_rule(halograph, tmp_path, parts, name, eval_every, fresh_epochs):
    case, options = Case(name), ("--eval-every", eval_every)
    outcome = case.replay(halograph, tmp_path, *options, source=parts, logits=False, ranks=3)
    assert_agree(outcome, case.expected)

    sent = {line["epoch"]: line["halo_bytes"] for line in read_metrics(tmp_path / "run")}
    (fresh,) = {sent[epoch] for epoch in fresh_epochs}
    (stale,) = {sent[epoch] for epoch in sent if epoch not in fresh_epochs}
    assert 0 < stale < fresh  # gradients still travel


def test_one_rank_is_exact_whatever_the_parts(halograph, tmp_path, parts):
    case = Case("cached-one-rank")
    assert_agree(case.replay(halograph, tmp_path, source=parts), case.expected)


def test_the_fixtures_tell_stale_from_exact():
    difference = np.abs(Case("cached").expected.losses - Case("cached-one-rank").expected.losses)
    assert difference[:3].max() < TOLERANCE / 10
    assert difference[3] > 10 * TOLERANCE


@pytest.mark.parametrize("name", [name for name in CASE_NAMES if "-stale" in name])
def test_each_models_fixture_differs_from_an_exact_run(halograph, tmp_path, name):
    case = Case(name)
    difference = np.abs(case.replay(halograph, tmp_path).losses - case.expected.losses)
    assert difference[0] < TOLERANCE < difference.max() / 5


def test_cachedgcn_is_gcn_with_other_defaults(halograph, tmp_path):
    defaults = {"layers": 2, "hidden": 16, "dropout": 0, "stale": 2, "stale_warmup": 50}
    spelled = [f"--{name.replace('_', '-')}={value}" for name, value in defaults.items()]
    cached, plain = tmp_path / "cached", tmp_path / "plain"
    halograph("train", graph_path("clusters"), "--model", "cachedgcn", "-o", cached)
    halograph("train", graph_path("clusters"), "--no-bias", *spelled, "-o", plain)
    assert read_summary(cached)["options"].items() >= (defaults | {"no_bias": True}).items()
    np.testing.assert_equal(read_tensors(cached / "model.h5"), read_tensors(plain / "model.h5"))
