"""GIN, and SAGE's sum and max. The tests of PyG's fixtures, halos and memory have more cases."""

import numpy as np
import pytest

from training import (
    Case,
    assert_agree,
    assert_refused,
    graph_path,
    metric_column,
    predict_logits,
    read_tensors,
    save_graph,
    scored_graph,
    write_tensors,
)

pytestmark = pytest.mark.optimised


@pytest.mark.parametrize(
    ("name", "options", "ranks"),
    [
        ("gin", "", 7),
        ("gin", "--fanouts=-1,-1 --eval-fanouts=-1,-1", None),
        ("gin-residual", "--no-fuse", 2),
        ("sage-sum", "", 7),
        ("sage-max", "--fanouts=-1,-1,-1 --eval-fanouts=-1,-1,-1 --no-fuse", 2),
        ("sage-max-ties", "--piece-bytes 1", 7),
    ],
)
def test_any_ranks_agree_with_pyg(halograph, tmp_path, name, options, ranks):
    case = Case(name)
    outcome = case.replay(halograph, tmp_path, *options.split(), logits=False, ranks=ranks)
    assert_agree(outcome, case.expected)


@pytest.fixture(scope="module")
def star(tmp_path_factory):
    """Node 0 hears 1,000 others, whose features are -1 and 100. They hear nobody."""
    nodes = np.arange(1001)
    x = np.tile([-1, 100], (len(nodes), 1))
    graph = scored_graph(x, nodes % 2, nodes % 3 + 1, (nodes[1:], 0 * nodes[1:]))
    return save_graph(tmp_path_factory.mktemp("star") / "star.npz", graph)


def pass_on(halograph, star, run, options):
    """Makes a model whose logits are the aggregation of the features."""
    given = (*options.split(), "--layers", 1, "--normalize-features", "none", "--epochs", 0)
    halograph("train", star, *given, "-o", run)
    names = read_tensors(run / "model.h5")
    passes = {name for name in names if name.endswith("weight") and "lin_r" not in name}
    write_tensors(run, {name: np.eye(2) if name in passes else 0 for name in names})
    return run


@pytest.mark.parametrize(
    ("options", "hub", "leaf"),
    [
        ("--model sage --aggregate sum --post-layers 1 --hidden 2", [0, 100_000], [0, 0]),
        ("--model gin --hidden 2", [0, 100_100], [0, 100]),
        ("--model sage --aggregate max", [-1, 100], [0, 0]),
    ],
)
def test_a_hub_and_a_node_without_in_edges_in_fp16(halograph, tmp_path, star, options, hub, leaf):
    run = pass_on(halograph, star, tmp_path / "run", options)
    logits = predict_logits(halograph, star, run, "--precision", "fp16")
    np.testing.assert_allclose(logits[:2], [hub, leaf], rtol=2**-8)


@pytest.mark.parametrize(("norm", "widens"), [("none", True), ("layer", False)])
def test_fp16_gives_way_only_where_sums_could_outgrow_it(halograph, tmp_path, norm, widens):
    given = ("--model", "gin", "--hidden", 8, "--norm", norm, "--precision", "fp16", "--epochs", 3)
    said = halograph("train", graph_path("directed"), *given, "-o", tmp_path / "run").stderr
    assert ("this model's rows are bf16" in said) == widens
    assert np.isfinite(metric_column(tmp_path / "run", "loss")).all()


def test_a_sampled_sum_is_not_rescaled(halograph, tmp_path, star):
    """The hub is the one train node whose aggregation is not zero."""
    given = ("--model", "sage", "--aggregate", "sum", "--layers", 1, "--normalize-features", "none")
    halograph("train", star, *given, "--epochs", 0, "-o", tmp_path / "start")
    write_tensors(tmp_path / "start", dict.fromkeys(read_tensors(tmp_path / "start/model.h5"), 0))
    given += ("--init", tmp_path / "start", "--epochs", 1, "--save-gradients")
    halograph("train", star, *given, "-o", tmp_path / "all")
    said = halograph("train", star, *given, "--fanouts", 10, "-o", tmp_path / "ten").stderr
    every, ten = (
        read_tensors(tmp_path / run / "gradients.h5")["convs.0.lin_l.weight"]
        for run in ("all", "ten")
    )
    assert "not rescaled" in said and every.all()
    np.testing.assert_allclose(100 * ten, every, rtol=1e-5)


def test_another_eps_is_refused(halograph, tmp_path, star):
    start = pass_on(halograph, star, tmp_path / "start", "--model gin --hidden 2")
    write_tensors(start, {"convs.0.eps": 0.5})
    assert_refused(halograph, tmp_path, (star, "--init", start), r"convs\.0\.eps is 0\.5")
