"""What models make of edge features: means, scaling, and another graph's columns."""

import h5py
import numpy as np
import pytest

from edge_features import NODES, featured_graph, node_means, seen_edges
from training import (
    BARE_MODEL,
    metric_column,
    model_inputs,
    predict_logits,
    read_summary,
    save_graph,
)

UNSCALED = ("--normalize-features", "none")
SMALL = ("--hidden", 8, "--epochs", 3)


def statistics(run):
    with h5py.File(run / "model.h5") as file:
        names = [name for name in file if name.startswith("edge_feature_") and "names" not in name]
        return {name.removeprefix("edge_feature_"): file[name][()] for name in names}


def test_the_means_are_of_filled_and_scaled_values(halograph, tmp_path):
    graph = featured_graph()
    values, seen = graph["edge_attr"], seen_edges(graph)
    values[:, 0] = values[:, 0] * 1e6 + 3e7
    values[::5, 1] = np.nan
    source, run = save_graph(tmp_path / "graph.npz", graph), tmp_path / "run"
    said = halograph("train", source, *BARE_MODEL, "-o", run, ranks=7)
    assert "scaling 1 of 4 edge features" in said.stdout + said.stderr
    fills = np.nanmean(values[seen], axis=0, dtype=np.float64)
    wanted = np.column_stack([np.where(np.isnan(values), fills, values), np.isnan(values[:, 1])])
    wanted[:, 0] = (wanted[:, 0] - fills[0]) / wanted[seen, 0].std()
    wanted = np.hstack([graph["x"], node_means(graph["edge_index"][1], wanted)])
    np.testing.assert_allclose(model_inputs(halograph, source, run), wanted, atol=1e-5)


@pytest.mark.parametrize("kind", ["standard", "quantile"])
def test_neither_ranks_nor_held_out_nodes_choose_the_statistics(halograph, tmp_path, kind):
    graph, found = featured_graph(), []
    for ranks in None, 2:
        source, run = save_graph(tmp_path / "graph.npz", graph), tmp_path / f"run-{ranks}"
        halograph(
            "train", source, *BARE_MODEL, "--normalize-features", kind, "-o", run, ranks=ranks
        )
        found.append(statistics(run))
        graph["edge_attr"][~seen_edges(graph)] *= 100
    assert len(found[0]) == 3
    for name, values in found[0].items():
        np.testing.assert_allclose(found[1][name], values, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    ("options", "ranks", "is_sparse"),
    [
        (("--model", "gcn", "--structure", "degree"), 2, False),
        (("--model", "sage", "--fanouts", "3,3,3", "--batch-size", 16), None, True),
    ],
)
def test_a_model_trains_as_with_the_means_among_its_features(
    halograph, tmp_path, options, ranks, is_sparse
):
    graph = featured_graph()
    if is_sparse:
        graph["x"] = np.eye(NODES, 400, dtype=np.float32)
    save_graph(tmp_path / "edges.npz", graph)
    means = node_means(graph["edge_index"][1], graph.pop("edge_attr"))
    save_graph(tmp_path / "nodes.npz", graph | {"x": np.hstack([graph["x"], np.float32(means)])})
    logits = []
    for name in "edges", "nodes":
        source, run = tmp_path / f"{name}.npz", tmp_path / name
        own = ranks if name == "edges" else None
        halograph("train", source, *options, *SMALL, *UNSCALED, "-o", run, ranks=own)
        logits.append(predict_logits(halograph, source, run))
    np.testing.assert_allclose(*logits, atol=1e-4)


@pytest.mark.parametrize(("model", "embeds"), [("sage", False), ("gat", False), ("gcn", True)])
def test_inductive_steps_see_no_edge_of_a_held_out_node(halograph, tmp_path, model, embeds):
    graph, losses, scores = featured_graph(), [], []
    if embeds:
        del graph["x"]
    for run in tmp_path / "one", tmp_path / "other":
        source = save_graph(tmp_path / "graph.npz", graph)
        options = "--model", model, "--inductive", "--normalize-features", "standard"
        halograph("train", source, *options, *SMALL, "-o", run)
        losses.append(metric_column(run, "loss").tolist())
        scores.append(read_summary(run)["val"]["loss"])
        graph["edge_attr"][~seen_edges(graph)] += 5
    assert losses[0] == losses[1] and scores[0] != scores[1]


def test_each_split_has_its_own_statistics(halograph, tmp_path):
    graph = featured_graph()
    masks = {
        key: np.column_stack([own, np.roll(own, 1)]) for key, own in graph.items() if "mask" in key
    }
    source = save_graph(tmp_path / "graph.npz", graph | masks)
    halograph("train", source, "--model", "gat", *SMALL, "--splits", "all", "-o", tmp_path / "run")
    for split in 0, 1:
        seen = seen_edges(graph | {key: own[:, split] for key, own in masks.items()})
        fills = statistics(tmp_path / "run" / f"split-{split}")["fills"]
        np.testing.assert_allclose(fills, graph["edge_attr"][seen].mean(axis=0), atol=1e-6)


def write_table(path, columns):
    rows = zip(*columns.values(), strict=True)
    path.write_text("\n".join(",".join(map(str, row)) for row in [columns, *rows]) + "\n")
    return path


@pytest.mark.parametrize("model", ["gcn", "gat"])
def test_next_weeks_table(halograph, tmp_path, model):
    graph, run = featured_graph(), tmp_path / "run"
    sources, targets = graph["edge_index"]
    amounts = np.round(1000 * graph["edge_attr"][:, 0]).tolist()
    kinds = ["card" if value > 0 else "cash" for value in graph["edge_attr"][:, 1]]
    edges = {"source": sources, "target": targets, "amount": amounts, "kind": kinds}
    nodes = write_table(
        tmp_path / "nodes.csv", {"id": range(NODES), "f": graph["x"][:, 0], "label": graph["y"]}
    )
    chosen = "--edge-feature-columns", "amount,kind"

    def tables(columns):
        return f"--edges={write_table(tmp_path / 'edges.csv', columns)}", "--features", nodes

    def logits(columns):
        first, *others = tables(columns)
        return predict_logits(halograph, first, run, *others)

    halograph("train", *tables(edges), *chosen, "--model", model, *SMALL, "-o", run)
    before = logits(edges)
    np.testing.assert_array_equal(logits({"note": kinds} | dict(reversed(edges.items()))), before)

    # A gap and a category of its own, in a table and in a dataset that was imported by itself.
    filled = logits(
        edges
        | {"amount": [statistics(run)["fills"][0], *amounts[1:]], "kind": ["cash"] * len(kinds)}
    )
    changed = edges | {"amount": ["", *amounts[1:]], "kind": ["Cash"] * len(kinds)}
    assert np.abs(filled - before).max() > 1e-3
    np.testing.assert_allclose(logits(changed), filled, atol=1e-5)
    dataset = tmp_path / "next.h5"
    halograph("import", *tables(changed), chosen[0], "kind,amount", "-o", dataset)
    np.testing.assert_allclose(predict_logits(halograph, dataset, run), filled, atol=1e-5)
    later = tmp_path / "later"
    halograph("train", dataset, "--init", run, "--init-nodes", "other", "--epochs", 0, "-o", later)
    np.testing.assert_allclose(predict_logits(halograph, dataset, later), filled, atol=1e-5)

    del edges["amount"]
    message = halograph.error("predict", *tables(edges), "--from", run, "-o", tmp_path / "no.csv")
    assert "no edge feature named 'amount'" in message


def test_a_model_that_had_none_leaves_them_out(halograph, tmp_path):
    source, run = save_graph(tmp_path / "graph.npz", featured_graph()), tmp_path / "run"
    halograph(
        "train", source, "--edge-feature-columns", "none", "--model", "gat", *SMALL, "-o", run
    )
    halograph("partition", source, "--parts", 2, "-o", tmp_path / "parts")
    flagged = tmp_path / "flagged"
    halograph(
        "train", tmp_path / "parts", "--no-edge-features", "--model", "gat", *SMALL, "-o", flagged
    )
    np.testing.assert_allclose(
        predict_logits(halograph, tmp_path / "parts", run),
        predict_logits(halograph, source, flagged),
        atol=1e-4,
    )
    said = halograph("train", source, "--init", run, "--epochs", 1, "-o", tmp_path / "later")
    assert "the edge features are left out" in said.stderr


def test_a_run_from_another_resumes_with_its_statistics(halograph, tmp_path):
    first, run, whole = (tmp_path / name for name in ("first", "run", "whole"))
    halograph(
        "train",
        save_graph(tmp_path / "old.npz", featured_graph()),
        "--model",
        "gat",
        *SMALL,
        "--normalize-features",
        "standard",
        "-o",
        first,
    )
    source = save_graph(tmp_path / "new.npz", featured_graph(1))
    options = source, "--init", first, "--init-nodes", "other", "--checkpoint-every", 1
    halograph("train", *options, "--epochs", 4, "-o", whole)
    halograph("train", *options, "--epochs", 2, "-o", run)
    wanted = statistics(first)["mean"]
    (first / "model.h5").unlink()
    halograph("train", *options, "--epochs", 4, "--resume", "-o", run)
    assert metric_column(run, "loss").tolist() == metric_column(whole, "loss").tolist()
    np.testing.assert_array_equal(statistics(run)["mean"], wanted)


def test_relations_that_are_taken_as_one_merge_as_repeats(halograph, tmp_path):
    graph = featured_graph()
    ends, values = graph["edge_index"], graph["edge_attr"]
    twice = {
        "edge_index": np.hstack([ends, ends[:, :50]]),
        "edge_attr": np.vstack([values, 3 * values[:50]]),
    }
    types = {"edge_type": np.arange(len(values) + 50) >= len(values)}
    source, run = save_graph(tmp_path / "graph.npz", graph | twice | types), tmp_path / "run"
    halograph("train", source, *BARE_MODEL, *UNSCALED, "-o", run)
    values[:50] *= 2
    np.testing.assert_allclose(
        model_inputs(halograph, source, run)[:, 2:], node_means(ends[1], values), atol=1e-5
    )


def test_auto_sets_labels_that_only_the_edges_tell_against_a_model_without(halograph, tmp_path):
    graph, run = featured_graph(edges=600), tmp_path / "run"
    graph["edge_attr"] += 3 * np.eye(3, dtype=np.float32)[graph["y"][graph["edge_index"][1]]]
    halograph("train", save_graph(tmp_path / "graph.npz", graph), "--epochs", 25, "-o", run)
    summary = read_summary(run)
    assert summary["test"]["accuracy"] > 0.8 > 0.6 > summary["without_graph"]["accuracy"]
    assert summary["search"]["uses_graph"]


def test_an_average_of_models_with_and_without_them(halograph, tmp_path):
    graph, runs = featured_graph(), tmp_path / "runs"
    rows = np.column_stack([*graph["edge_index"], graph["edge_attr"][:, 0]])
    np.savetxt(tmp_path / "edges.csv", rows, "%g", ",")
    labels = write_table(tmp_path / "labels.csv", {"id": range(NODES), "label": graph["y"]})
    tables = f"--edges={tmp_path / 'edges.csv'}", "--labels", labels
    options = *tables, "--edge-feature-columns", 3, "--model", "gcn", *SMALL
    runs.mkdir()
    halograph("train", *options, "--no-edge-features", "-o", runs / "seed-0")
    halograph("train", *options, "-o", runs / "seed-1")
    for run in runs / "seed-0", runs:
        halograph("predict", *tables, "--from", run, "-o", tmp_path / f"{run.name}.csv")
    again = "--init", runs / "seed-1", "--no-edge-features", "-o", tmp_path / "later"
    assert "need the edge features" in halograph.error("train", *options, *again)
