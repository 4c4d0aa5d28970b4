"""Training on typed graphs, and on nodes without features."""

import re

import h5py
import numpy as np
import pytest

from emulation import CUDA
from test_train_precision import ROUNDOFF, distance
from training import (
    CASE_NAMES,
    SMALL_MODEL,
    Case,
    assert_agree,
    graph_path,
    load_graph,
    predict_logits,
    read_metrics,
    read_tensors,
    result_bits,
    save_graph,
)
from typed_graphs import write_by_hand, write_mutag

RGCN = ("--model", "rgcn", *SMALL_MODEL)


def typed_dataset(folder, name="node-types"):
    graph = load_graph(name)
    masks = [graph.pop(f"{name}_mask") for name in ("train", "val", "test")]
    return write_by_hand(folder / "typed.h5", graph | {"split": np.dot([1, 2, 3], masks)}, 5)


def uneven_parts(halograph, data, folder):
    """Part 0 lacks type 1, and only part 2 has type 3."""
    with h5py.File(data) as file:
        kinds = file["node_type"][()]
    parts = np.arange(len(kinds)) % 3
    parts[(kinds == 1) & (parts == 0)] = 1
    parts[kinds == 3] = 2
    np.save(folder / "parts.npy", parts)
    halograph("partition", data, "--assignment", folder / "parts.npy", "-o", folder / "parts")
    return folder / "parts"


def typed_case(name, folder):
    case = Case(name)
    case.graph = typed_dataset(folder, case.graph.stem)
    return case


@pytest.mark.parametrize("name", [name for name in CASE_NAMES if name.startswith("types-")])
def test_node_types_agree_with_pyg_on_one_rank_and_three(halograph, tmp_path, name):
    case = typed_case(name, tmp_path)
    assert_agree(case.replay(halograph, tmp_path), case.expected)
    parts = uneven_parts(halograph, case.graph, tmp_path)
    assert_agree(case.replay(halograph, tmp_path, source=parts, ranks=3), case.expected)


@pytest.mark.parametrize(
    ("name", "layout"),
    [("types-rgcn", "nccl"), ("types-rgcn-bases", "alone"), ("types-papers", "alone")],
)
def test_rgcn_agrees_on_emulated_gpus(halograph, gpus, tmp_path, name, layout):
    case = typed_case(name, tmp_path)
    outcome = case.replay(halograph, tmp_path, *CUDA, logits=False, **gpus(layout))
    assert_agree(outcome, case.expected)


@pytest.mark.parametrize(("ranks", "options"), [(1, ()), (1, ("--no-fuse",)), (2, ())])
@pytest.mark.parametrize(
    ("input_dropout", "ways"),
    [
        (0, r"[1-9]\d* loose pairs, [1-9]\S* spread edges, [1-9]\d* constant"),
        # This drops nothing here, yet the input no longer counts as constant.
        (1e-9, r"[1-9]\d* slots, [1-9]\d* loose pairs, [1-9]\S* spread edges, 0 constant"),
    ],
    ids=["constant", "dropped"],
)
def test_one_layer_takes_edges_in_all_ways(
    halograph, tmp_path, ranks, options, input_dropout, ways
):
    case = typed_case("types-papers", tmp_path)
    options = (*options, "--input-dropout", input_dropout)
    outcome = case.replay(halograph, tmp_path, *options, ranks=ranks, logits=False)
    assert_agree(outcome, case.expected)
    log = (tmp_path / "run" / "rank-0.log").read_text()
    assert re.search(f"[2-9] type segments, .*{ways}", log)


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_batch_of_typed_nodes_agrees_with_pyg(halograph, tmp_path, ranks):
    case = typed_case("types-papers", tmp_path)
    options = ("--fanouts=-1,-1", "--eval-fanouts=-1,-1")
    outcome = case.replay(halograph, tmp_path, *options, ranks=ranks, logits=False)
    assert_agree(outcome, case.expected)


def test_many_relations_add_no_rounding_to_16_bit_rows(halograph, tmp_path):
    rng, nodes, relations, run = np.random.default_rng(0), 40, 300, tmp_path / "run"
    edges = np.argwhere(rng.random((nodes, nodes, relations)) < 0.05).T
    graph = {"edge_index": edges[:2], "edge_type": edges[2], "y": np.arange(nodes) % 2}
    data = write_by_hand(tmp_path / "g.h5", graph | {"split": np.ones(nodes, int)})
    halograph("train", data, *RGCN, "--embedding-dim", 64, "--epochs", 0, "-o", run)
    assert re.search(r"[1-9][\d,]{5,} spread edges", (run / "rank-0.log").read_text())
    types = ("fp32", "bf16")
    exact, rounded = (predict_logits(halograph, data, run, "--precision", p) for p in types)
    assert 0 < distance(rounded, exact) < 2 * ROUNDOFF["bf16"]


@pytest.mark.parametrize("sampling", [(), ("--fanouts", "3,2", "--batch-size", 8)])
def test_embeddings_resume_on_the_same_ranks_and_others(halograph, tmp_path, sampling):
    data = typed_dataset(tmp_path)

    def train(run, epochs, **how):
        options = (*RGCN, *sampling, "--eval-every", 2, "--epochs", epochs, "--resume")
        halograph("train", data, *options, "-o", tmp_path / run, **how)
        return tmp_path / run

    whole = train("whole", 6)
    train("halves", 3)
    assert result_bits(train("halves", 6)) == result_bits(whole)
    train("moved", 3, ranks=2)
    moved = train("moved", 6)
    losses = [[line["loss"] for line in read_metrics(run)] for run in (moved, whole)]
    np.testing.assert_allclose(*losses, atol=1e-4)
    tables = [read_tensors(run / "model.h5")["embedding.weight"] for run in (moved, whole)]
    np.testing.assert_allclose(*tables, atol=1e-4)


def test_predictions_find_embeddings_by_id(halograph, tmp_path):
    graph, run = load_graph("bare"), tmp_path / "run"
    names = np.array([f"node {node}" for node in range(len(graph["y"]))], h5py.string_dtype())
    edges, y = graph["edge_index"], graph["y"]
    old = {"edge_index": edges, "y": y, "node_id": names, "split": graph["train_mask"] * 1}
    data = write_by_hand(tmp_path / "old.h5", old, 5)
    halograph("train", data, *SMALL_MODEL, "--epochs", 5, "-o", run)

    order = np.random.default_rng(0).permutation(len(y))
    ids = np.array([*names[order], "new"], names.dtype)
    new = {"edge_index": np.argsort(order)[edges], "node_id": ids, "y": [*y[order], -1]}
    new["split"] = np.zeros(len(ids), int)
    later = write_by_hand(tmp_path / "new.h5", new, 5)
    logits = predict_logits(halograph, later, run, ranks=2)
    np.testing.assert_allclose(logits[:-1], predict_logits(halograph, data, run)[order], atol=1e-5)
    said = halograph("predict", later, "--from", run, "-o", tmp_path / "out.csv").stderr
    assert "no embedding for 1 nodes" in said


def test_embeddings_start_as_glorot_over_the_table(halograph, tmp_path):
    options = ("--embedding-dim", 50, "--epochs", 0)
    halograph("train", graph_path("bare"), *SMALL_MODEL, *options, "-o", tmp_path / "run")
    table = read_tensors(tmp_path / "run" / "model.h5")["embedding.weight"]
    quantiles = np.quantile(table / (6 / (100 + 50)) ** 0.5, np.linspace(0, 1, 9))
    np.testing.assert_allclose(quantiles, np.linspace(-1, 1, 9), atol=0.06)


def test_one_layer_on_embeddings_has_halos_to_save(halograph, tmp_path):
    def train(run, *options):
        model = ("--layers", 1, "--embedding-dim", 32, "--epochs", 2)
        halograph("train", graph_path("bare"), *model, *options, "-o", tmp_path / run, ranks=2)
        return read_metrics(tmp_path / run)

    exact, (fresh, stale) = train("exact"), train("thrifty", "--stale", 3, "--halo-bits", 16)
    assert 0 < stale["halo_bytes"] < fresh["halo_bytes"] < exact[0]["halo_bytes"]
    np.testing.assert_allclose(fresh["loss"], exact[0]["loss"], atol=1e-3)


def test_other_models_ignore_relations(halograph, tmp_path):
    graph = load_graph("relations")
    del graph["edge_type"]
    sources = {"typed": graph_path("relations"), "plain": save_graph(tmp_path / "g.npz", graph)}
    said = {
        run: halograph("train", source, *SMALL_MODEL, "--epochs", 3, "-o", tmp_path / run).stderr
        for run, source in sources.items()
    }
    assert "only rgcn" in said["typed"] and "rgcn" not in said["plain"]
    losses = [[line["loss"] for line in read_metrics(tmp_path / run)] for run in sources]
    np.testing.assert_allclose(*losses, atol=1e-5)


def test_predict_tells_of_relations_that_the_data_lacks(halograph, tmp_path):
    write_mutag(tmp_path / "mutag")
    halograph("train", "mutag", *RGCN, "--epochs", 1, "-o", "run", cwd=tmp_path)
    halograph("import", "mutag", "--no-reverse-relations", "-o", "one-way.h5", cwd=tmp_path)
    for options, lacks in [((), False), (("--no-reverse-relations",), True)]:
        command = ("predict", "one-way.h5", *options, "--from", "run", "--force", "-o", "out.h5")
        done = halograph(*command, cwd=tmp_path)
        assert ("lacks 3 of the relations" in done.stderr) == lacks
