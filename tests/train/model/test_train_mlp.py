"""--model mlp looks at no edges. test_train_pyg.py compares it with PyTorch on one rank."""

import json

import numpy as np
import pytest

from training import (
    SMALL_MODEL,
    Case,
    assert_agree,
    graph_path,
    load_graph,
    predict_logits,
    read_metrics,
    save_graph,
)

MLP = ("--model", "mlp", *SMALL_MODEL, "--epochs", 3)


@pytest.mark.parametrize(
    ("name", "options"),
    [("mlp-batch-norm", ""), ("mlp", "--fanouts 1,1,1 --features-on host")],
)
def test_three_ranks_agree_and_send_no_halo(halograph, tmp_path, name, options):
    case = Case(name)
    assert_agree(case.replay(halograph, tmp_path, *options.split(), ranks=3), case.expected)
    assert {line["halo_bytes"] for line in read_metrics(tmp_path / "run")} == {0}


def test_other_edges_change_nothing(halograph, tmp_path):
    graph = load_graph("weighted")
    del graph["edge_weight"]
    graph["edge_index"] = graph["edge_index"][:, :5]
    sources = {"all": graph_path("weighted"), "few": save_graph(tmp_path / "few.npz", graph)}
    for run, source in sources.items():
        halograph("train", source, *MLP, "-o", tmp_path / run)
    # The edges still decide the order of the rows, and so the rounding of sums.
    losses = [[line["loss"] for line in read_metrics(tmp_path / run)] for run in sources]
    np.testing.assert_allclose(*losses, rtol=1e-5)
    logits = [predict_logits(halograph, source, tmp_path / "all") for source in sources.values()]
    np.testing.assert_array_equal(*logits)


def test_the_halos_options_have_no_effect_and_a_dry_run_finds_none(halograph, tmp_path):
    halo = ("--stale", 2, "--halo-bits", 8, "--plain-halo")
    run = tmp_path / "run"
    said = halograph("train", graph_path("directed"), *MLP, *halo, "-o", run, ranks=2).stderr
    assert said.count("has no effect with --model mlp, which uses no edges") == 3
    estimate = json.loads(halograph("train", run / "parts", *MLP, "--dry-run", "--json").stdout)
    assert estimate["halo_bytes"] == [0, 0] and min(estimate["reduce_bytes"]) > 0
