"""Training on batches of sampled neighbourhoods."""

import re

import numpy as np
import pytest

from emulation import CUDA
from training import (
    SMALL_MODEL,
    SPLITS,
    Case,
    assert_agree,
    assert_refused,
    graph_path,
    read_metrics,
    read_summary,
    read_tensors,
    save_graph,
    write_tensors,
)

SAMPLED = (*SMALL_MODEL, "--fanouts", "3,2", "--epochs", 3, "--eval-every", 1)


def course(halograph, run, source, *options, **how):
    """Each epoch's loss, and those of its evaluation."""
    halograph("train", source, *options, "--force", "-o", run, **how)
    lines = read_metrics(run)
    return np.array([[line["loss"], *(line[split]["loss"] for split in SPLITS)] for line in lines])


@pytest.mark.parametrize(
    ("name", "fanouts", "options", "ranks"),
    [
        ("dropout-residual", "-1,-1,-1", "", None),
        ("pruned-dropout", "-1,-1,-1,-1", "--features-on host", 3),
        ("every-sage-layer-residual", "-1,-1,-1", "--eval-fanouts=-1,-1,-1", None),
        ("every-gat-none-plain", "-1,-1,-1", "--features-on host", 3),
        ("class-weight-given", "-1,-1", "", None),
        ("self-loops", "-1,-1,-1", "--features-on host", 3),
        ("pre-linear-layer-norm", "-1,-1", "--eval-fanouts=-1,-1", None),
        ("pre-linear-embeddings", "-1,-1", "--features-on host", None),
        ("inductive-pruned", "-1,-1", "", None),
        ("sage-pruned-dense", "-1,-1", "--features-on host", None),
        ("rgcn-embeddings", "-1,-1", "--features-on host", 3),
    ],
)
def test_all_neighbours_in_one_batch_are_the_full_batch(
    halograph, tmp_path, name, fanouts, options, ranks
):
    case, options = Case(name), ("--fanouts", fanouts, *options.split())
    outcome = case.replay(halograph, tmp_path, *options, logits=False, ranks=ranks)
    assert_agree(outcome, case.expected)


@pytest.mark.parametrize(
    ("graph", "options"),
    [
        ("weighted", "--model gcn --batch-size 16 --norm batch"),
        ("multilabel", "--model sage --batch-size 16 --eval-fanouts 2,2"),
        ("two-train", "--model gat --batch-size 1"),  # most ranks have no seed
        ("bare-relations", "--model rgcn --batch-size 16"),
    ],
)
def test_one_rank_and_three_draw_the_same(halograph, tmp_path, graph, options):
    given = (halograph, tmp_path / "run", graph_path(graph), *SAMPLED, *options.split())
    alone = course(*given)
    np.testing.assert_allclose(course(*given, ranks=3), alone, atol=1e-4)
    wider = ["4,3" if word == "3,2" else word for word in given]
    assert np.abs(course(*wider) - alone).max() > 1e-3


@pytest.mark.parametrize(
    ("graph", "options", "ranks"),
    [
        ("weighted", "--model gcn --layers 2", 3),
        ("weighted", "--model gcn --layers 3 --residual", None),
        ("directed", "--model sage --layers 4 --self-loops", 3),
        ("directed", "--model sage --layers 2 --input-dropout 0.3", None),
        ("bare", "--model gcn --layers 2", None),
    ],
)
def test_rows_read_in_place_give_the_full_batch(halograph, tmp_path, graph, options, ranks):
    """The last layer narrows, so its chunks read the product of all rows."""
    given = (halograph, tmp_path / "run", graph_path(graph), *options.split(), "--hidden", 24)
    given += ("--epochs", 3, "--eval-every", 1)
    every = ",".join(["-1"] * int(options.split()[3]))
    sampled = course(*given, f"--fanouts={every}", f"--eval-fanouts={every}", ranks=ranks)
    np.testing.assert_allclose(sampled, course(*given), atol=1e-4)


def test_gcn_scales_drawn_edges_by_the_whole_degree(halograph, tmp_path):
    """Each of 4 hubs hears 15 equal leaves, so that any sample gives the exact sum."""
    leaves = np.arange(4, 64)
    graph = {"edge_index": np.stack([leaves, leaves % 4]), "y": np.arange(64) % 2}
    graph["x"] = np.random.default_rng(0).standard_normal((4, 5), np.float32)[np.arange(64) % 4]
    graph["x"][:4] += 1
    graph |= {f"{split}_mask": np.arange(64) // 4 == i for i, split in enumerate(SPLITS)}
    source = save_graph(tmp_path / "stars.npz", graph)
    given = (halograph, tmp_path / "run", source, "--layers", 1, "--epochs", 3, "--eval-every", 1)
    np.testing.assert_allclose(course(*given, "--fanouts", 3), course(*given), atol=1e-5)


def test_the_neighbours_that_reach_a_step_are_uniform(halograph, tmp_path):
    """2,000 seeds hear the same 10 nodes, whose features are one-hot. With weights of zero, the
    gradient counts how often each was drawn."""
    seeds, heard, fanout = 2000, 10, 3
    edges = np.argwhere(np.ones((heard, seeds))).T + np.array([[0], [heard]])
    nodes = np.arange(heard + seeds)
    graph = {"edge_index": edges, "x": np.eye(len(nodes), heard, dtype=np.float32)}
    graph |= {"y": (nodes < heard) * 1, "train_mask": nodes >= heard}
    given = (save_graph(tmp_path / "g.npz", graph), "--model", "sage", "--layers", 1, "--no-bias")
    halograph("train", *given, "--epochs", 0, "-o", tmp_path / "start")
    write_tensors(tmp_path / "start", {"convs.0.lin_l.weight": 0, "convs.0.lin_r.weight": 0})
    once = ("--fanouts", fanout, "--batch-size", seeds, "--epochs", 1, "--save-gradients")
    halograph("train", *given, *once, "--init", tmp_path / "start", "-o", tmp_path / "run")
    gradient = read_tensors(tmp_path / "run" / "gradients.h5")["convs.0.lin_l.weight"][1]
    counts, share = gradient * 2 * seeds * fanout, fanout / heard
    assert counts.sum() == pytest.approx(seeds * fanout, rel=1e-4)
    deviation = (seeds * share * (1 - share)) ** 0.5
    assert (
        0.3 < np.std(counts) / deviation < 2
        and np.abs(counts - seeds * share).max() < 4 * deviation
    )


def test_the_summary_counts_steps(halograph, tmp_path):
    course(halograph, tmp_path / "run", graph_path("directed"), *SAMPLED, "--batch-size", 16)
    summary = read_summary(tmp_path / "run")
    assert summary["steps"] == 3 * 4 and summary["cache_hit_rate"] is None
    assert all(
        summary[f"{part}_seconds"] > 0 for part in ("step", "sampling", "forward", "backward")
    )


def test_features_larger_than_the_gpu_train_from_the_host(halograph, gpus, tmp_path):
    rng, nodes, width = np.random.default_rng(0), 8000, 128
    hubs = (nodes * rng.random(4 * nodes) ** 3).astype(int)
    graph = {"edge_index": np.stack([hubs, rng.integers(0, nodes, len(hubs))])}
    graph |= {"x": rng.standard_normal((nodes, width), np.float32), "y": np.arange(nodes) % 3}
    graph |= {f"{split}_mask": np.arange(nodes) // 48 == i for i, split in enumerate(SPLITS)}
    options = (save_graph(tmp_path / "g.npz", graph), *SAMPLED, "--batch-size", 16)
    small = gpus(memory=graph["x"].nbytes * 3 // 4)
    failed = halograph("train", *options, *CUDA, "-o", tmp_path / "big", status=1, **small)
    assert "memory" in failed.stderr

    run, courses, hits = tmp_path / "run", [], []
    for fraction in (0, 0.2):
        on_host = (*CUDA, "--features-on", "host", "--feature-cache", fraction)
        courses.append(course(halograph, run, *options, *on_host, **small))
        hits.append(read_summary(run)["cache_hit_rate"])
    np.testing.assert_array_equal(*courses)
    np.testing.assert_allclose(courses[0], course(halograph, run, *options), atol=1e-4)
    assert hits[0] == 0 and hits[1] > 0.3


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--fanouts 5,5", "--fanouts.* 3"),
        ("--fanouts 5,x,5", "--fanouts.*x"),
        ("--fanouts 5,5,5 --stale 2", "leave out --stale"),
    ],
)
def test_bad_options_are_refused(halograph, tmp_path, options, words):
    assert_refused(halograph, tmp_path, (graph_path("tiny"), *options.split()), words)


def test_evaluation_takes_no_workspace_for_the_whole_graph(halograph, tmp_path):
    data, run = tmp_path / "data.h5", tmp_path / "run"
    halograph("synth", "--like", "arxiv", "--scale", 0.05, "-o", data)
    given = (data, *SMALL_MODEL, "--model", "sage", "--epochs", 0, "--force", "-o", run)
    sizes, scores = [], []
    for options in [(), ("--fanouts", "2,2", "--batch-size", 64)]:
        halograph("train", *given, *options)
        number, unit = re.search(
            r"workspace: ([\d.]+) (.?)B", (run / "rank-0.log").read_text()
        ).groups()
        sizes.append(float(number) * {"": 1, "k": 1e3, "M": 1e6}[unit])
        scores.append(read_summary(run)["test"]["loss"])
    assert sizes[1] < sizes[0] / 4
    assert scores[1] == pytest.approx(scores[0], abs=1e-5)


@pytest.mark.parametrize(
    ("options", "held_out", "ranks"),
    [
        ("--model sage", 600, None),  # all layers share their blocks
        ("--model gcn --norm layer", 600, 3),
        ("--model sage", 12, 3),  # each layer has other rows
        ("--model gcn", 12, None),
    ],
)
def test_kept_blocks_serve_every_evaluation(halograph, tmp_path, options, held_out, ranks):
    """The batches are small, so that each layer has several chunks."""
    rng, nodes = np.random.default_rng(0), 600
    graph = {"edge_index": rng.integers(0, nodes, (2, 4 * nodes)), "y": np.arange(nodes) % 3}
    graph["x"] = rng.standard_normal((nodes, 7), np.float32)
    place = rng.permutation(nodes)
    graph |= {"train_mask": place < 4, "val_mask": (place >= 4) & (place < 8)}
    graph["test_mask"] = (place >= 8) & (place < held_out)
    given = (halograph, tmp_path / "run", save_graph(tmp_path / "g.npz", graph), *options.split())
    given += ("--hidden", 16, "--fanouts", "2,2,2", "--batch-size", 2, "--epochs", 3)
    given += ("--eval-every", 1)
    chunked = course(*given, "--eval-fanouts=-1,-1,-1", ranks=ranks)
    np.testing.assert_allclose(chunked, course(*given), atol=1e-4)
