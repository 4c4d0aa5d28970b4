"""With dropout on, results depend on neither ranks, parts, formats nor threads."""

import os
import re
import shutil

import numpy as np
import pytest

from training import (
    SMALL_MODEL,
    Case,
    assert_agree,
    assert_close,
    graph_path,
    load_graph,
    part_files,
    part_nodes,
    partition,
    predict_logits,
    read_metrics,
    read_summary,
    read_tensors,
    result_bits,
    save_graph,
)


def assert_same_as_one_rank(halograph, folder, case, parts, ranks):
    outcome = case.replay(halograph, folder, source=parts, ranks=ranks)
    assert read_summary(folder / "run")["ranks"] == (ranks or 1)
    assert_agree(outcome, case.expected)
    assert_agree(outcome, case.replay(halograph, folder))


@pytest.mark.parametrize(
    ("name", "count", "form", "ranks"),
    [
        ("dropout-residual", 1, "coo", None),
        ("dropout-residual", 8, "csr", None),
        ("dropout-residual", 2, "csr", 2),
        ("dropout-residual", 3, "coo", 3),
        ("dropout", 5, "csr", 5),
        ("dropout", 8, "coo", 3),
        ("gat-odd-heads", 8, "coo", 3),
    ],
)
def test_parts_formats_and_ranks_agree(halograph, tmp_path, name, count, form, ranks):
    case = Case(name)
    parts, info = partition(halograph, case.graph, tmp_path / "parts", count, "--format", form)
    assert info["parts"] == count
    assert count == 1 or all(info["halo_nodes"])
    assert_same_as_one_rank(halograph, tmp_path, case, parts, ranks)


@pytest.mark.parametrize(
    ("name", "ranks", "lacking"),
    [
        ("two-train", 3, "train_nodes"),
        ("tiny", 5, "nodes"),
        ("no-edges", 2, "edges"),
        ("sage-two-train", 3, "train_nodes"),
        ("sage-tiny", 5, "nodes"),
        ("gat-two-train", 3, "train_nodes"),
        ("gat-tiny", 5, "nodes"),
        ("gat-no-edges", 2, "edges"),
    ],
)
def test_a_rank_with_nothing_takes_part(halograph, tmp_path, name, ranks, lacking):
    case = Case(name)
    parts, info = partition(halograph, case.graph, tmp_path / "parts", ranks)
    assert 0 in info[lacking]
    assert_same_as_one_rank(halograph, tmp_path, case, parts, ranks)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", ["dropout-odd-width", "every-gat-batch-residual"])
def test_thread_counts_agree(halograph, tmp_path, name, threads):
    case = Case(name)
    assert_agree(case.replay(halograph, tmp_path, "--threads", threads), case.expected)
    assert read_summary(tmp_path / "run")["threads"] == threads


@pytest.mark.parametrize(
    ("model", "ranks"),
    [
        ("--model gcn", None),
        ("--model gcn", 3),
        ("--model sage --norm layer --clip 0.1", None),
        ("--model gat --norm batch --attn-dropout 0.2", 2),
    ],
)
def test_a_repeated_run_gives_the_same_bits(halograph, tmp_path, model, ranks):
    # Large enough for the kernels to share their work among threads.
    data = tmp_path / "data.h5"
    halograph("synth", "--like", "arxiv", "--scale", 0.02, "-o", data)
    options = ("--hidden", 48, "--input-dropout", 0.1, "--residual", "--epochs", 4, "--threads", 2)
    for run in ("first", "second"):
        halograph("train", data, *model.split(), *options, "-o", tmp_path / run, ranks=ranks)
    assert result_bits(tmp_path / "first") == result_bits(tmp_path / "second")


@pytest.mark.parametrize("model", ["--model sage --norm layer", "--model gat --norm batch"])
def test_threads_that_share_the_work_agree_with_the_plain_loops(halograph, tmp_path, model):
    """The fixtures are too small to be shared. ELU has no kink at which rounding could tip."""
    data = tmp_path / "data.h5"
    halograph("synth", "--like", "arxiv", "--scale", 0.02, "-o", data)
    options = (*model.split(), "--hidden", 24, "--activation", "elu", "--epochs", 1)

    def gradients(run, *threads, **how):
        halograph("train", data, *options, *threads, "--save-gradients", "-o", run, **how)
        return read_tensors(run / "gradients.h5")

    shared = gradients(tmp_path / "shared", "--threads", 3)
    for name, plain in gradients(tmp_path / "plain", env={"HALOGRAPH_KERNELS": "ref"}).items():
        assert_close(name, shared[name], plain, np.abs(plain).max())


def save_graph_of_high_degree(folder):
    """Aggregating in place takes a high degree, and all nodes in every layer."""
    random = np.random.default_rng(5)
    graph = {
        "edge_index": np.array(np.nonzero(random.random((300, 300)) < 0.3)),
        "x": random.normal(size=(300, 9)).astype(np.float32),
        "y": random.integers(3, size=300),
        "train_mask": np.arange(300) >= 4,
        "val_mask": np.arange(300) < 2,
        "test_mask": np.arange(300) // 2 == 1,
    }
    return save_graph(folder / "graph.npz", graph)


@pytest.mark.parametrize(
    ("model", "ranks"),
    [("gcn", None), ("gcn", 2), ("gcn --norm batch", None), ("gcn --norm batch", 2), ("sage", 2)],
)
def test_aggregating_in_place_changes_no_gradient(halograph, tmp_path, model, ranks):
    """--no-fuse turns it off."""
    train = ("train", save_graph_of_high_degree(tmp_path), "--model", *model.split())
    options = ("--hidden", 72, "--activation", "elu", "--epochs", 1, "--save-gradients")
    halograph(*train, *options, "-o", tmp_path / "fused", ranks=ranks)
    halograph(*train, *options, "--no-fuse", "-o", tmp_path / "plain")
    fused = read_tensors(tmp_path / "fused" / "gradients.h5")
    for name, plain in read_tensors(tmp_path / "plain" / "gradients.h5").items():
        assert_close(name, fused[name], plain, np.abs(plain).max())


def test_aggregating_in_place_does_not_round_the_logits(halograph, tmp_path):
    graph, run, half = (
        save_graph_of_high_degree(tmp_path),
        tmp_path / "run",
        ("--precision", "bf16"),
    )
    halograph("train", graph, "--model", "gcn", *SMALL_MODEL, *half, "--epochs", 1, "-o", run)
    low_bits = predict_logits(halograph, graph, run, *half).view(np.uint32) & 0xFFFF
    assert np.mean(low_bits != 0) > 0.9


def test_initial_weights_depend_on_the_seed_alone(halograph, tmp_path):
    def initial(run, seed, ranks=None):
        options = (*SMALL_MODEL, "--residual", "--epochs", 0, "--seed", seed)
        halograph("train", graph_path("directed"), *options, "-o", tmp_path / run, ranks=ranks)
        return read_tensors(tmp_path / run / "model.h5")

    alone, shared, other = initial("alone", 5), initial("shared", 5, ranks=2), initial("other", 6)
    np.testing.assert_equal(shared, alone)
    for name in ("convs.0.lin.weight", "convs.1.lin.weight", "res.0.weight", "res.1.bias"):
        assert (alone[name] != other[name]).all()


def test_each_rank_reads_only_its_own_part(halograph, tmp_path):
    """Each of two ranks gets a copy of the set that lacks the other's part."""
    case, homes = Case("dropout"), [tmp_path / "home-0", tmp_path / "home-1"]
    parts, _ = partition(halograph, case.graph, tmp_path / "parts", 2)
    for home, foreign in zip(homes, reversed(part_files(parts)), strict=True):
        shutil.copytree(parts, home / "parts", ignore=shutil.ignore_patterns(foreign.name))
    case.write_start(halograph, tmp_path / "start")

    rest = (*case.options, "--init", tmp_path / "start", "--epochs", 10, "-o", tmp_path / "run")
    second = (":", "-n", 1, halograph.path, "train", homes[1] / "parts", *rest)
    halograph("train", homes[0] / "parts", *rest, *second, ranks=1)
    assert read_summary(tmp_path / "run")["ranks"] == 2
    losses = [line["loss"] for line in read_metrics(tmp_path / "run")]
    assert losses == pytest.approx(case.expected.losses, abs=1e-4)


def test_only_halo_rows_travel(halograph, tmp_path):
    """The first aggregation is constant. The second moves a row of five floats per halo node:
    forwards its value, and backwards its gradient."""
    graph = load_graph("clusters")
    graph["train_mask"][:], graph["val_mask"][:], graph["test_mask"][:] = True, False, False
    np.savez(tmp_path / "graph.npz", **graph)
    parts, info = partition(halograph, tmp_path / "graph.npz", tmp_path / "parts", 3)
    sources, targets = graph["edge_index"]
    halos = [len(np.setdiff1d(sources[np.isin(targets, own)], own)) for own in part_nodes(parts)]
    assert halos == info["halo_nodes"] and all(halos)

    options = (*SMALL_MODEL, "--plain-halo", "--epochs", 11)
    halograph("train", parts, *options, "-o", tmp_path / "run", ranks=3)
    metrics = read_metrics(tmp_path / "run")
    assert {line["halo_bytes"] for line in metrics} == {2 * sum(halos) * 5 * 4}
    # However the sum is formed, each rank sends its gradients at least once and at most twice.
    gradient_bytes = sum(w.nbytes for w in read_tensors(tmp_path / "run" / "model.h5").values())
    for line in metrics:
        assert 3 * gradient_bytes <= line["reduce_bytes"] <= 3 * 2 * gradient_bytes


def test_a_rank_that_the_launcher_pins_uses_the_cores_of_the_job(halograph, tmp_path):
    def threads(run, **how):
        train = ("train", graph_path("tiny"), "--epochs", 1, "-o", tmp_path / run)
        stderr = halograph(*train, **how).stderr
        (count,) = re.findall(r"\b1 rank, (\d+) threads?\b.*, cpu \(\w+\)", stderr)
        assert read_summary(tmp_path / run)["threads"] == int(count)
        return int(count)

    assert 1 <= threads("launched", ranks=1) == threads("alone") <= len(os.sched_getaffinity(0))
