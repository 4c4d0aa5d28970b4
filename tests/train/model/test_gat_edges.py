"""GAT takes edge features as PyG's edge_dim does, wherever it runs."""

import numpy as np
import pytest

from emulation import CUDA
from training import Case, assert_agree, graph_path, metric_column, read_tensors, result_bits

SLICES = "--piece-bytes 1"
SAMPLED = "--model gat --layers 2 --hidden 16 --fanouts 3,2 --eval-fanouts 2,2 --batch-size 16"


@pytest.mark.parametrize(
    ("name", "options", "ranks"),
    [
        ("gat-edges", SLICES, 2),
        ("gat-edges-pruned", SLICES, 7),
        ("gat-edges-inductive", SLICES, 2),  # whose pieces are whole heads
        ("gat-edges", "--fanouts=-1,-1 --features-on host", 2),
    ],
)
def test_ranks_pieces_and_batches_agree_with_pyg(halograph, tmp_path, name, options, ranks):
    case = Case(name)
    outcome = case.replay(halograph, tmp_path, *options.split(), logits=False, ranks=ranks)
    assert_agree(outcome, case.expected)


@pytest.mark.optimised
def test_slices_on_gpus_agree_with_pyg(halograph, gpus, tmp_path):
    case = Case("gat-edges-pruned")
    outcome = case.replay(halograph, tmp_path, *SLICES.split(), *CUDA, logits=False, **gpus("nccl"))
    assert_agree(outcome, case.expected)


def test_sampled_edges_keep_their_features(halograph, gpus, tmp_path):
    """On any ranks, and whether the device samples or the host, which it does where the graph
    cannot be pinned."""

    def train(name, *options, **how):
        given = (*SAMPLED.split(), "--features-on", "host", "--epochs", 1, *options)
        done = halograph("train", graph_path("edge-features"), *given, "-o", tmp_path / name, **how)
        assert ("cannot pin" in done.stderr) == (name == "host")
        return tmp_path / name

    device = train("device", *CUDA, env=gpus.env(registrable=1 << 20))
    assert result_bits(device) == result_bits(train("host", *CUDA, env=gpus.env(registrable=808)))
    losses = (metric_column(run, "loss") for run in (device, train("ranks", ranks=2)))
    np.testing.assert_allclose(*losses, atol=1e-4)


def test_slices_work_in_16_bits(halograph, tmp_path):
    case = Case("gat-edges")
    options = {"logits": False, "precision": "fp16", "ranks": 2}
    gradients = case.replay(halograph, tmp_path, *SLICES.split(), **options).gradients
    for name, exact in case.expected.gradients.items():
        assert np.linalg.norm(gradients[name] - exact) < 0.05 * np.linalg.norm(exact), name


def test_the_edges_weights_start_as_in_pyg(halograph, tmp_path):
    options = "--model gat --layers 2 --hidden 600 --heads 20 --epochs 0"
    halograph("train", graph_path("edge-features"), *options.split(), "-o", tmp_path / "run")
    weights = read_tensors(tmp_path / "run" / "model.h5")
    for name, fans in {"lin_edge.weight": 600 + 3, "att_edge": 20 + 30}.items():
        assert 0.98 < np.abs(weights[f"convs.0.{name}"]).max() / (6 / fans) ** 0.5 <= 1 + 1e-6
