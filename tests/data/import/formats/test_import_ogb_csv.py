"""OGB's folders in CSV form, and the recipes that start from a download."""

import gzip
import re
import shlex

import numpy as np
import pytest

from conftest import ROOT
from importing import canonical, mirrored, refusal, run_import
from test_import_folders import NODES, check, draw, graphsaint, write
from training import predict_logits, result_bits


def as_csv(rows):
    """As pandas writes it, where a lone NaN is a quoted empty cell."""
    rows = np.asarray(rows)
    lines = [",".join(map(str, np.atleast_1d(row).tolist())) for row in rows]
    return "".join(line.replace("nan", '""') + "\n" for line in lines)


def write_ogb(folder, tables, suffix=".csv.gz"):
    for name, rows in tables.items():
        if rows is not None:
            path = folder / (name if "." in name else name + suffix)
            write(path.parent, {path.name: rows if isinstance(rows, str) else as_csv(rows)})
    return folder


def split_tables(name, split):
    names = enumerate(["train", "valid", "test"], 1)
    return {f"split/{name}/{key}": np.flatnonzero(split == value)[::-1] for value, key in names}


PAIRS, X, FLAGS, SPLIT = draw(0)
# The last node has no edge, and the first edge comes twice.
PAIRS = [pair for pair in PAIRS[::-1] + PAIRS[-1:] if NODES - 1 not in pair]
PAIRS += PAIRS[:1]
CLASSES = np.arange(NODES) % 4
EDGE_FEATURES = np.random.default_rng(0).random((len(PAIRS), 8)).round(3)
ARXIV = {
    "raw/edge": PAIRS,
    "raw/num-node-list": [NODES],
    "raw/num-edge-list": [len(PAIRS)],
    "raw/node-feat": X,
    "raw/node-label": CLASSES,
    "raw/node_year": np.full(NODES, 2017),
    **split_tables("time", SPLIT),
}
PROTEINS = {**ARXIV, "raw/node-feat": None, "raw/edge-feat": EDGE_FEATURES, "raw/node-label": FLAGS}


@pytest.mark.parametrize(
    ("name", "suffix", "settle"),
    [
        ("ogbn_arxiv", ".csv.gz", canonical),
        ("products", ".csv", mirrored),
        ("my_products", ".csv.gz", canonical),
    ],
)
def test_the_name_tells_the_direction(halograph, tmp_path, name, suffix, settle):
    x = np.column_stack([np.arange(NODES)[::-1], X])  # a first column that could be ids
    unknown = np.isin(np.arange(NODES), [0, 5, NODES - 1])
    labels = np.where(unknown, np.nan, CLASSES)
    write_ogb(tmp_path / name, {**ARXIV, "raw/node-feat": x, "raw/node-label": labels}, suffix)
    data = run_import(halograph, tmp_path, name + "/")
    check(data, settle(PAIRS), x, np.where(unknown, -1, CLASSES), SPLIT)


def test_an_unknown_graph_that_lists_each_edge_once_is_asked_about(halograph, tmp_path):
    once = [(source, target) for source, target in canonical(PAIRS) if source <= target]
    write_ogb(tmp_path / "mine", {**ARXIV, "raw/edge": once, "raw/num-edge-list": [len(once)]})
    assert "--undirected if an edge means both" in refusal(halograph, tmp_path, "mine")
    assert run_import(halograph, tmp_path, "mine", "--undirected").edges == mirrored(once)
    assert run_import(halograph, tmp_path, "mine", "--directed").edges == once


def test_proteins_keep_their_edge_features_and_models_get_the_means_once(halograph, tmp_path):
    folder = write_ogb(tmp_path / "ogbn_proteins", PROTEINS)
    data, rows = run_import(halograph, tmp_path, folder), np.array(PAIRS)
    for edge, stored in zip(data.edges, data["edge_attr"], strict=True):
        own = (rows == (edge if edge in PAIRS else edge[::-1])).all(axis=1)
        np.testing.assert_allclose(stored, EDGE_FEATURES[own].mean(axis=0), rtol=1e-6)
    found = []
    for choice in (), ("--edge-feature-columns", "none"):
        run = tmp_path / f"run{len(choice)}"
        halograph("train", folder, *choice, "--config", "proteins-sage", "--epochs", 1, "-o", run)
        found.append((result_bits(run), predict_logits(halograph, data.path, run).tolist()))
    assert found[0] == found[1]
    options = "--edge-feature-columns", "2,5", "--model", "gat", "--hidden", 8, "--epochs", 1
    halograph("train", folder, *options, "-o", tmp_path / "gat")
    np.testing.assert_array_equal(
        *(predict_logits(halograph, own, tmp_path / "gat") for own in (folder, data.path))
    )


def test_proteins_get_the_mean_of_their_edges(halograph, tmp_path):
    data = run_import(halograph, tmp_path, write_ogb(tmp_path / "ogbn_proteins", PROTEINS) / "raw")
    ends, values = np.array(PAIRS).T.ravel(), np.vstack([EDGE_FEATURES] * 2)
    means = [values[ends == node].mean(0) for node in range(NODES - 1)]
    np.testing.assert_allclose(data["x"], [*means, np.zeros(8)], rtol=1e-6)
    check(data, mirrored(PAIRS), data["x"], FLAGS, SPLIT)


def test_a_split_is_chosen_or_drawn(halograph, tmp_path):
    other = SPLIT % 3 + 1
    write_ogb(tmp_path / "arxiv", {**ARXIV, **split_tables("venue", other)})
    data = run_import(halograph, tmp_path, "arxiv", "--split-index", 1)
    assert data["split"].tolist() == other.tolist() and "split/venue" in data.stderr
    assert data["splits"].tolist() == [SPLIT.tolist(), other.tolist()]

    write_ogb(tmp_path / "arxiv", {"split/new/split_dict.pt": "PK"})
    assert "torch.load('split_dict.pt'" in refusal(halograph, tmp_path, "arxiv")
    drawn = run_import(halograph, tmp_path, "arxiv", "--split-fractions", "0.5,0.5,0")
    assert np.bincount(drawn["split"]).tolist() == [0, 15, 15]


def test_the_real_ddi_is_known_by_its_counts(halograph, shared_data, tmp_path):
    (tmp_path / "renamed").mkdir()
    (tmp_path / "renamed" / "raw").symlink_to(shared_data / "ogbl_ddi" / "raw")
    data = run_import(halograph, tmp_path, "renamed")
    with gzip.open(shared_data / "ogbl_ddi" / "raw" / "edge.csv.gz", "rt") as file:
        sources, targets = np.loadtxt(file, dtype=int, delimiter=",").T
    expected = np.zeros((4267, 4267), bool)
    expected[sources, targets] = expected[targets, sources] = True
    np.testing.assert_array_equal(data["edge_index"], np.nonzero(expected)[::-1])
    assert data["edge_index"].shape == (2, 2 * 1_067_911) and len(data["split"]) == 4267


FAULTS = [
    ({"raw/edge": None}, "raw/edge.csv.gz is missing"),
    ({"raw/num-edge-list": None}, "raw/num-edge-list.csv.gz is missing"),
    ({"raw/num-edge-list": None, "raw/num-node-list": None}, "lacks OGB's files"),
    ({"split/time/valid": None}, "valid.csv.gz"),
    ({"raw/edge": PAIRS[1:]}, f"has {len(PAIRS) - 1} rows, but"),
    ({"raw/edge": [*PAIRS[1:], (0, NODES)]}, f"edge.csv.gz, line {len(PAIRS)}"),
    ({"raw/num-node-list": [20, 10]}, "lists 2 graphs"),
    ({"raw/num-node-list": "nodes\n30\n"}, "line 1: 'nodes' is no whole number"),
    ({"raw/node-feat": X[1:]}, "node-feat.csv.gz"),
    ({"raw/node-label": CLASSES[1:]}, "node-label.csv.gz"),
    ({"split/time/test": [NODES]}, "the node 30 is out of range"),
    ({"split/time/test": np.arange(NODES)}, "splits must not overlap"),
    ({**PROTEINS, "raw/edge-feat": EDGE_FEATURES[1:]}, "rows of features, but there are"),
    ({"raw/triplet-type-list": "a,writes,b\n"}, "lacks OGB's file num-node-dict.csv.gz"),
]


@pytest.mark.parametrize(("changes", "words"), FAULTS, ids=range(len(FAULTS)))
def test_faults_are_named(halograph, tmp_path, changes, words):
    write_ogb(tmp_path / "arxiv", {**ARXIV, **changes})
    assert words in refusal(halograph, tmp_path, "arxiv")


@pytest.mark.parametrize(
    "name",
    ["arxiv-gcn", "arxiv-sage", "products-gcn", "products-sage", "proteins-sage", "yelp-sage"],
)
def test_the_commands_of_a_recipe(halograph, tmp_path, name):
    write_ogb(tmp_path / "ogbn_arxiv", ARXIV)
    write_ogb(tmp_path / "ogbn_products", ARXIV)
    write_ogb(tmp_path / "ogbn_proteins", PROTEINS)
    write(tmp_path / "yelp", graphsaint(mirrored(PAIRS), X, FLAGS, SPLIT))
    (tmp_path / "recipes").symlink_to(ROOT / "recipes")
    text = (ROOT / "recipes" / f"{name}.conf").read_text()
    importing, training = map(shlex.split, re.findall(r"^# +halograph (.*)", text, re.MULTILINE))
    assert "(0 one-way" in halograph(*importing, cwd=tmp_path).stdout
    halograph(*training, "--epochs", 1, cwd=tmp_path)
    assert (tmp_path / "run" / "model.h5").exists()
