"""GATv2 computes what PyG does, however the work is divided. test_train_pyg.py has one rank."""

import numpy as np
import pytest

from training import Case, assert_agree, graph_path, read_tensors


@pytest.mark.parametrize(
    ("name", "ranks", "options"),
    [
        ("gatv2-edges", 2, "--piece-bytes 1"),
        ("gatv2-thinned", 7, ""),
        ("gatv2-batch-norm", 2, "--no-fuse"),
        ("gatv2", None, "--no-fuse"),
        ("gatv2-edges-pruned", 2, "--fanouts=-1,-1 --eval-fanouts=-1,-1 --features-on host"),
    ],
)
def test_ranks_pieces_and_batches_agree(halograph, tmp_path, name, ranks, options):
    case = Case(name)
    outcome = case.replay(halograph, tmp_path, *options.split(), logits=False, ranks=ranks)
    assert_agree(outcome, case.expected)


def test_a_target_row_that_moves_no_weight_has_no_gradient(halograph, tmp_path):
    """A large bias gives the leaky ReLU one slope on all edges. Rounding would leave a gradient
    that depends on the ranks, and Adam would follow it."""
    case = Case("gatv2-batch-norm")
    case.weights["convs.0.lin_r.bias"][:2] = 50, -50
    gradient = case.replay(halograph, tmp_path, logits=False).gradients["convs.0.lin_r.weight"]
    assert not gradient[:2].any() and gradient[2:].all()


def test_16_bits_stay_close(halograph, tmp_path):
    case = Case("gatv2-edges")
    gradients = case.replay(halograph, tmp_path, logits=False, precision="fp16").gradients
    for name, exact in case.expected.gradients.items():
        assert np.linalg.norm(gradients[name] - exact) < 0.05 * np.linalg.norm(exact), name


def test_the_weights_start_as_in_pyg(halograph, tmp_path):
    options = "--model gatv2 --layers 2 --hidden 600 --heads 20 --epochs 0"
    halograph("train", graph_path("edge-features"), *options.split(), "-o", tmp_path / "run")
    weights = read_tensors(tmp_path / "run" / "model.h5")
    inputs = weights["convs.0.lin_l.weight"].shape[1]
    bounds = {"att": 6 / (20 + 30), "lin_edge.weight": 6 / (600 + 3)}
    for side in ("lin_l", "lin_r"):
        bounds |= {f"{side}.weight": 6 / (600 + inputs), f"{side}.bias": 1 / inputs}
    for name, square in bounds.items():
        assert 0.98 < np.abs(weights[f"convs.0.{name}"]).max() / square**0.5 <= 1 + 1e-6, name
    assert not weights["convs.0.bias"].any()
