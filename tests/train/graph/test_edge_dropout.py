"""--edge-dropout and --jk together: the fixtures "thinned-*" have PyG's results for the same masks.

test_train_pyg.py replays them on one rank, and test_train_stale.py the one with stale rows.
"""

import re

import numpy as np
import pytest

from training import (
    Case,
    assert_agree,
    assert_close,
    graph_path,
    metric_column,
    read_metrics,
    read_tensors,
)


@pytest.mark.parametrize(
    ("name", "options", "ranks"),
    [
        ("gcn", "", 7),
        ("symmetric", "--no-fuse", 2),
        ("sage", "", 2),
        ("features", "", 2),
        ("gin", "", 2),
        ("max", "", 2),
        ("rgcn", "", 2),
        ("gcn", "--fanouts=-1,-1,-1 --features-on host", 2),
        ("symmetric", "--fanouts=-1,-1 --eval-fanouts=-1,-1", None),
        ("gat", "--fanouts=-1,-1,-1 --features-on host", None),
        ("features", "--fanouts=-1,-1", None),
    ],
)
def test_ranks_and_batches_agree_with_pyg(halograph, tmp_path, name, options, ranks):
    case = Case(f"thinned-{name}")
    outcome = case.replay(halograph, tmp_path, *options.split(), logits=False, ranks=ranks)
    assert_agree(outcome, case.expected)


def test_spread_relations_agree_with_a_batch(halograph, tmp_path):
    """A batch drops edges before it has blocks, so the two share no more than the hash."""
    options = "--model rgcn --layers 2 --hidden 4 --embedding-dim 32 --edge-dropout 0.5 --epochs 1"
    command = ("train", graph_path("papers"), *options.split(), "--save-gradients")
    halograph(*command, "-o", tmp_path / "whole", ranks=2)
    halograph(*command, "--fanouts=-1,-1", "-o", tmp_path / "batch")
    log = (tmp_path / "whole" / "rank-0.log").read_text()
    assert re.search(r"training layer 0.*\n.* [1-9][\d,]* spread edges, 0 constant means", log)
    actual = read_tensors(tmp_path / "whole" / "gradients.h5")
    for name, expected in read_tensors(tmp_path / "batch" / "gradients.h5").items():
        assert_close(name, actual[name], expected, np.abs(expected).max())


def test_each_step_has_other_edges_and_evaluation_all(halograph, tmp_path):
    still = ("--layers", 1, "--lr", 0, "--epochs", 6, "--eval-every", 1)
    for rate in (0, 0.5):
        run = tmp_path / str(rate)
        halograph("train", graph_path("directed"), *still, "--edge-dropout", rate, "-o", run)
    full, thinned = tmp_path / "0", tmp_path / "0.5"
    assert len({*metric_column(full, "loss"), *metric_column(thinned, "loss")}) == 1 + 6
    for line in read_metrics(thinned):
        assert line["val"]["loss"] == pytest.approx(read_metrics(full)[0]["val"]["loss"], 1e-5)
