"""GATv2 computes what PyG does, however the work is divided. test_train_pyg.py has one rank."""

import pytest

from training import Case, assert_agree


@pytest.mark.parametrize(
    ("name", "ranks", "options"),
    [
        ("gatv2-edges", 2, "--piece-bytes 1"),
        ("gatv2-thinned", 7, ""),
        ("gatv2-batch-norm", 2, "--no-fuse"),
        ("gatv2", None, "--no-fuse"),
        ("gatv2-edges-pruned", 2, "--fanouts=-1,-1 --features-on host"),
    ],
)
def test_ranks_pieces_and_batches_agree(halograph, tmp_path, name, ranks, options):
    case = Case(name)
    outcome = case.replay(halograph, tmp_path, *options.split(), logits=False, ranks=ranks)
    assert_agree(outcome, case.expected)
