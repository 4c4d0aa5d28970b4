"""A drawn split is stratified and stable, and the columns of a given one are found."""

import numpy as np
import pytest

from generated_tables import Graph, table
from importing import refusal, run_import


def split_of(load, labels, *options):
    """The split by id, of nodes with these labels by id."""
    ids = list(labels)
    edges = {"source": ids, "target": ids[1:] + ids[:1]}
    nodes = {"id": ids, "label": labels.values()}
    data = load({"edges": table(edges), "nodes": table(nodes)}, *options)
    names = map(str, data.arrays.get("node_id", range(len(ids))))
    return dict(zip(names, data["split"].tolist(), strict=True))


@pytest.mark.parametrize("seed", range(4))
def test_each_class_is_split_in_proportion(load, seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(6), [1, 5, 11, 40, 143, 300 + seed]))
    split = np.array(list(split_of(load, dict(enumerate(y)), f"--split-seed={seed}").values()))
    assert np.bincount(split)[1:].cumsum().tolist() == [round(s * len(y)) for s in (0.6, 0.8, 1)]
    for label in range(6):
        counts = np.bincount(split[y == label], minlength=4)[1:]
        assert counts[0] > 0
        assert np.abs(counts.cumsum() - np.array([0.6, 0.8, 1]) * counts.sum()).max() < 1


def test_rare_labels_are_split_in_proportion(load):
    graph = Graph(1000)
    flags = graph.rng.random((1000, 3)) < [0.5, 0.4, 0]
    flags[::100, 2] = True
    for seed in range(3):
        split = load(graph.tables(labels=flags), f"--split-seed={seed}")["split"]
        assert np.bincount(split[::100]).tolist() == [0, 6, 2, 2]


@pytest.mark.parametrize("name", [str, "n{}".format])
@pytest.mark.parametrize("new", ["150", "aaa"])
def test_a_new_row_moves_almost_no_node(load, name, new):
    old = {name(node): "abc"[label] for node, label in enumerate(Graph(150).y)}
    before = split_of(load, old)
    assert split_of(load, dict(reversed(old.items()))) == before
    after = split_of(load, {new: "b"} | old)
    assert sum(after[node] != before[node] for node in old) <= 3


def test_no_train_node_becomes_a_test_node_as_the_graph_grows(load):
    labels = {f"n{node}": label for node, label in enumerate(Graph(3300).y)}
    before, after = split_of(load, dict(list(labels.items())[:3000])), split_of(load, labels)
    moves = [abs(after[node] - before[node]) for node in before]
    assert max(moves) == 1 and sum(moves) < 60


PLACES = np.array([np.random.default_rng(k).permutation(np.arange(90) % 3 + 1) for k in range(3)])
WORDS = np.array(["", "train", "val", "test"])


def masks(*names, k=0):
    return {name: (PLACES[k] == place + 1).astype(int) for place, name in enumerate(names)}


@pytest.mark.parametrize("role", ["features", "labels"])
@pytest.mark.parametrize(
    "columns",
    [
        {"split": WORDS[PLACES[0]]},
        masks("train_mask", "val_mask", "test_mask"),
        {"subset": WORDS[PLACES[0]]},
        masks("train_mask", "eval_mask", "test_mask"),
        masks("isTrain", "is_valid", "is_test"),
        masks("train", "validation", "test"),
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_a_split_beside_features_or_labels_is_taken(load, role, columns):
    graph = Graph()
    tables = graph.tables(**{role: getattr(graph, role) | columns})
    data = load(tables)
    assert data["split"].tolist() == PLACES[0].tolist()
    assert (data["feature_names"], data["y"].tolist()) == (["a", "b"], graph.y.tolist())
    drawn = load(tables, "--split-fractions=0.6,0.2,0.2")
    assert drawn.fingerprint == load(graph.tables()).fingerprint


def test_features_that_only_sound_like_a_split(load, asked):
    graph = Graph()
    flags = {name: graph.rng.integers(0, 2, 90) for name in ("is_valid", "test", "mask")}
    assert load(graph.tables(features=graph.features | flags))["x"].shape == (90, 5)
    rare = {"train": graph.ids < 5, "test": graph.ids > 80}
    for columns in (rare, {"in_training": graph.ids < 9}, {"is_test": graph.ids < 9}):
        tables, first = graph.tables(features=graph.features | columns), next(iter(columns))
        assert f"--keep-columns '{first}'" in asked(tables)
        assert load(tables, f"--keep-columns={first}")["feature_names"] == ["a", "b", *columns]
    given = load(graph.tables(features=graph.features | rare), "--split=features.csv")
    assert np.bincount(given["split"]).tolist() == [76, 5, 0, 9]


def test_other_names_for_the_split_of_a_source(halograph, tmp_path):
    lists = {
        name: np.flatnonzero(mask)
        for name, mask in masks("train_idx", "val_idx", "idx_test").items()
    }
    for split in (lists, masks("train_mask", "valid_mask", "test_mask")):
        np.savez(tmp_path / "g.npz", **Graph().arrays(**split))
        assert run_import(halograph, tmp_path, "g.npz")["split"].tolist() == PLACES[0].tolist()
    np.savez(tmp_path / "g.npz", **Graph().arrays(train_idx=[3, 90]))
    assert "train_idx[1] is 90" in refusal(halograph, tmp_path, "g.npz")


def test_labels_beside_features_are_taken(load):
    graph = Graph()
    tables = graph.tables(features=graph.features | {"Class": graph.y}, labels=None)
    assert load(tables).fingerprint == load(graph.tables()).fingerprint
    assert "y" not in load(tables, "--drop-columns=class")


SEVERAL = {
    "words": {f"split_{k}": WORDS[PLACES[k]] for k in range(3)},
    "masks": {
        name: mask
        for k in range(3)
        for name, mask in masks(f"train_{k}", f"val_{k}", f"test_{k}", k=k).items()
    },
}


@pytest.mark.parametrize("role", ["split", "features"])
@pytest.mark.parametrize("form", SEVERAL)
def test_one_of_several_splits_is_chosen(load, asked, role, form):
    graph = Graph()
    tables = graph.tables(**{role: getattr(graph, role, {"id": graph.ids}) | SEVERAL[form]})
    assert load(tables)["split"].tolist() == PLACES[0].tolist()
    data = load(tables, "--split-index=2")
    assert (data["split"].tolist(), data["feature_names"]) == (PLACES[2].tolist(), ["a", "b"])
    assert "has the splits 0 to 2" in asked(tables, "--split-index=3")


@pytest.mark.parametrize("ids", ["id", "", None, "array"])
@pytest.mark.parametrize("name", ["split_{}", "fold{}", "train_mask_{}", "{}"])
def test_one_of_several_masks_is_chosen(load, ids, name):
    graph, is_train = Graph(), (PLACES == 1).astype(int)
    columns = {name.format(k): is_train[k] for k in range(3)}
    train = is_train.T if ids == "array" else ({} if ids is None else {ids: graph.ids}) | columns
    assert load(graph.tables(train=train))["split"].tolist() == is_train[0].tolist()
    data = load(graph.tables(train=train), "--split-index=1")
    assert data["split"].tolist() == is_train[1].tolist()


def test_a_column_that_may_be_a_mask_is_asked_about(load, asked):
    graph, is_train = Graph(), (PLACES[0] == 1).astype(int)
    tables = graph.tables(train={"id": graph.ids, "chosen": is_train})
    assert "--split-index 0" in asked(tables) and "--split-index 0" in asked(
        tables, "--id-column=id"
    )
    assert load(tables, "--split-index=0")["split"].tolist() == is_train.tolist()
    some = graph.tables(train={"id": graph.ids[:9], "chosen": is_train[:9]})
    assert load(some, "--id-column=id")["split"].sum() == 9
