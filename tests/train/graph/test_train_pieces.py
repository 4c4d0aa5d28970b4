"""Halos in pieces give what one piece and one rank give, in less memory."""

import json
import re

import numpy as np
import pytest

from emulation import CUDA
from training import (
    Case,
    assert_agree,
    partition,
    read_metrics,
    read_summary,
    read_tensors,
    result_bits,
    save_graph,
)

# With the first, a rank holds one piece at a time. With the second it holds two of 8 floats a row.
SMALLEST, SMALL = ("--piece-bytes", 1), ("--piece-bytes", 16_000)
NODES = 300
# No width is a whole number of pieces, but for GAT's heads.
MODEL = ("--layers", 3, "--dropout", 0.3, "--threads", 1)
GAT = "--model gat --hidden 40 --heads 5 --out-heads 2 --attn-dropout 0.3"


@pytest.fixture(scope="module")
def parts(halograph, tmp_path_factory):
    """Directed and random, so the halos are larger than the parts. The last layer is pruned."""
    random = np.random.default_rng(0)
    split = random.choice(3, NODES, p=[0.3, 0.2, 0.5])
    graph = {
        "edge_index": np.unique(random.integers(NODES, size=(2, 8 * NODES)), axis=1),
        "x": random.normal(size=(NODES, 21)).astype(np.float32),
        "y": np.arange(NODES) % 16,
        **{f"{name}_mask": split == i for i, name in enumerate(("train", "val", "test"))},
    }
    folder = tmp_path_factory.mktemp("pieces")
    return partition(halograph, save_graph(folder / "graph.npz", graph), folder / "parts", 3)[0]


def train(halograph, parts, run, options, *more, epochs=3, **how):
    given = (*MODEL, *options.split(), *more, "--epochs", epochs, "--save-gradients")
    halograph("train", parts, *given, "-o", run, **{"ranks": 3} | how)
    return run


def waits(run):
    return read_summary(run)["phases"]["halo_wait"]["count"]


def halo_bytes(run):
    return read_metrics(run)[0]["halo_bytes"]


def assert_same(run, other, tolerance=1e-4):
    gradients = read_tensors(run / "gradients.h5")
    for name, gradient in read_tensors(other / "gradients.h5").items():
        bound = tolerance * np.abs(gradient).max() + 1e-7
        np.testing.assert_allclose(gradients[name], gradient, rtol=0, atol=bound, err_msg=name)
    losses = [
        [line["loss"] for line in lines] + [lines[-1]["test"]["loss"]]
        for lines in map(read_metrics, (run, other))
    ]
    np.testing.assert_allclose(*losses, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    "options",
    [
        "--model gcn --hidden 36 --activation elu",
        "--model gcn --hidden 12 --input-dropout 0.2 --label-input 0.5 --no-fuse",
        "--model sage --hidden 20 --pre-layers 1 --residual --norm layer --plain-halo",
        "--model rgcn --hidden 20",
        GAT,
    ],
)
def test_pieces_agree_with_one_piece_and_one_rank(halograph, tmp_path, parts, options):
    pieces = train(halograph, parts, tmp_path / "pieces", options, *SMALL)
    whole = train(halograph, parts, tmp_path / "whole", options)
    assert waits(pieces) >= 2 * waits(whole) > 0
    assert_same(pieces, whole)
    assert_same(pieces, train(halograph, parts, tmp_path / "one", options, ranks=None))
    # GAT fetches its rows again for the backward pass. A head in slices also sends a score for
    # each row, and gets its gradient back: here the two last heads, of 16 columns each.
    scores = halo_bytes(pieces) - halo_bytes(whole) * (1.5 if options == GAT else 1)
    assert 0 < scores < halo_bytes(whole) / 16 if options == GAT else scores == 0


@pytest.mark.parametrize("name", ["dropout-wide", "gat-wide-heads", "rgcn-embeddings"])
def test_pieces_agree_with_pyg(halograph, tmp_path, name):
    case = Case(name)
    outcome = case.replay(halograph, tmp_path, *SMALLEST, logits=False, ranks=3)
    assert_agree(outcome, case.expected)


@pytest.mark.parametrize("layout", ["nccl", "staged"])
@pytest.mark.parametrize("options", ["--model sage --hidden 20", GAT])
def test_pieces_travel_between_gpus(halograph, gpus, tmp_path, parts, options, layout):
    run = train(halograph, parts, tmp_path / "gpus", options, *SMALL, *CUDA, **gpus(layout))
    assert_same(run, train(halograph, parts, tmp_path / "one", options, ranks=None))


def test_pieces_give_the_same_bits_however_many_are_held(halograph, tmp_path, parts):
    one = train(halograph, parts, tmp_path / "one", GAT, *SMALLEST)
    two = train(halograph, parts, tmp_path / "two", GAT, *SMALL)
    assert result_bits(one) == result_bits(two)


def test_long_messages_reach_many_ranks_of_a_host(halograph, tmp_path, parts):
    """Each rank has more of them than may be under way at once."""
    options = "--model gcn --hidden 512 --plain-halo"
    six = partition(halograph, parts.parent / "graph.npz", tmp_path / "parts", 6)[0]
    run = train(halograph, six, tmp_path / "six", options, ranks=6, epochs=1)
    assert_same(run, train(halograph, six, tmp_path / "one", options, ranks=None, epochs=1))


def test_pieces_add_no_rounding_in_16_bits(halograph, tmp_path, parts):
    """One more rounding to bf16 would move the gradients by several thousandths."""
    options = "--model gcn --hidden 64 --precision bf16"
    pieces = train(halograph, parts, tmp_path / "pieces", options, *SMALLEST, epochs=1)
    assert_same(pieces, train(halograph, parts, tmp_path / "whole", options, epochs=1), 1e-3)


def test_rounded_pieces_stay_near_the_exact_ones(halograph, tmp_path, parts):
    options = f"{GAT} --activation elu"
    exact = train(halograph, parts, tmp_path / "exact", options, *SMALLEST, epochs=1)
    rounded = train(
        halograph, parts, tmp_path / "rounded", options, *SMALLEST, "--halo-bits", 8, epochs=1
    )
    assert halo_bytes(rounded) < 0.4 * halo_bytes(exact)
    assert_same(rounded, exact, 0.1)


def test_rows_that_are_kept_travel_whole(halograph, tmp_path, parts):
    options = "--hidden 36 --stale 2 --stale-gradients"
    pieces = train(halograph, parts, tmp_path / "pieces", options, *SMALLEST)
    whole = train(halograph, parts, tmp_path / "whole", options)
    assert waits(pieces) == waits(whole)
    assert_same(pieces, whole)


@pytest.mark.parametrize(
    "options", ["--model gcn --plain-halo", "--model gat --heads 32", "--model gat --heads 1"]
)
def test_the_dry_run_knows_what_pieces_save(halograph, tmp_path, parts, options):
    def workspace(run):
        size, unit = re.search(r"workspace: (\S+) (.)B", (run / "rank-0.log").read_text()).groups()
        return float(size) * {"k": 1e3, "M": 1e6}[unit]

    def dry_run(*more):
        given = (*MODEL, *options.split(), *more, *CUDA, "--dry-run", "--json")
        return json.loads(halograph("train", parts, *given).stdout)

    options += " --hidden 256"
    pieces = train(halograph, parts, tmp_path / "pieces", options, *SMALLEST, epochs=1)
    whole = train(halograph, parts, tmp_path / "whole", options, epochs=1)
    assert workspace(pieces) < 0.6 * workspace(whole)
    bound = dry_run(*SMALLEST)
    assert sum(bound["halo_bytes"]) == halo_bytes(pieces)
    saved = dry_run()["peak_device_bytes"][0] - bound["peak_device_bytes"][0]
    assert saved > 0.8 * (workspace(whole) - workspace(pieces))


@pytest.mark.parametrize("layout", ["nccl", "staged"])
def test_a_gpu_without_rows_keeps_the_messages_moving(halograph, gpus, tmp_path, layout):
    """The third part has no halo and no train node, so its waits follow each other closely."""
    random, node = np.random.default_rng(0), np.arange(NODES)
    graph = {
        "edge_index": np.unique(random.integers(200, size=(2, 4 * NODES)), axis=1),
        "x": random.normal(size=(NODES, 21)).astype(np.float32),
        "y": node % 16,
        **{f"{name}_mask": node // 100 == i for i, name in enumerate(("train", "val", "test"))},
    }
    np.save(tmp_path / "assignment.npy", node // 100)
    source, parts = save_graph(tmp_path / "graph.npz", graph), tmp_path / "parts"
    assigned = ("--parts", 3, "--assignment", tmp_path / "assignment.npy")
    halograph("partition", source, *assigned, "-o", parts)
    options = "--model rgcn --hidden 64"
    run = train(halograph, parts, tmp_path / "gpus", options, *SMALL, *CUDA, **gpus(layout))
    assert_same(run, train(halograph, parts, tmp_path / "one", options, ranks=None))
