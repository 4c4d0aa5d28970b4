"""The public datasets that are tables, against what plain Python reads from them."""

import csv
import gzip
import json

import numpy as np
import pytest
import scipy.io

from importing import mirrored, refusal, run_import
from partition_sets import read_file
from sparse_features import stored


def count_pairs(data):
    sources, targets = data["edge_index"]
    return int((sources < targets).sum())


def assert_has_edges(data, pairs):
    """Both directions of each pair, once."""
    both = np.concatenate([pairs, pairs[:, ::-1]]).astype(np.int64)
    sources, targets = data["edge_index"].astype(np.int64)
    np.testing.assert_array_equal(targets << 32 | sources, np.unique(both[:, 1] << 32 | both[:, 0]))


@pytest.mark.parametrize(
    ("name", "edges", "header_rows", "counts"),
    [
        ("humloc", "edge_list.csv", 1, (3106, 15978, 530, 14, [0, 1675, 187, 1244])),
        ("pcg", "edges_undir.csv", 0, (3233, 37351, 0, 15, [0, 1939, 647, 647])),
    ],
)
def test_public_tables(halograph, tmp_path, shared_data, name, edges, header_rows, counts):
    folder = shared_data / name
    suggestion = refusal(halograph, tmp_path, folder).split("halograph import ")[1].split()[:-2]
    data = run_import(halograph, tmp_path, *suggestion, "--undirected")

    pairs = np.loadtxt(folder / edges, delimiter=",", skiprows=header_rows, usecols=(0, 1))
    assert data.edges == mirrored(map(tuple, pairs.astype(int).tolist()))
    x = np.loadtxt(folder / "features.csv", delimiter=",").astype(np.float32)
    np.testing.assert_array_equal(data["x"], x)
    np.testing.assert_array_equal(data["y"], np.loadtxt(folder / "labels.csv", delimiter=","))
    with (folder / "split.csv").open() as file:
        split = {int(row["node"]): row["split"] for row in csv.DictReader(file)}
    assert dict(enumerate(np.array(["none", "train", "val", "test"])[data["split"]])) == split
    loops = sum(source == target for source, target in data.edges)
    sizes = np.bincount(data["split"]).tolist()
    assert (len(x), (len(data.edges) - loops) // 2, loops, data["y"].shape[1], sizes) == counts


def test_blogcatalog(halograph, tmp_path, shared_data):
    folder = shared_data / "blogcatalog"
    tables = ["--edges", folder / "edges.csv", "--labels", folder / "group-edges.csv"]
    assert "--id-column 1" in refusal(halograph, tmp_path, *tables)
    options = ["--nodes", folder / "nodes.csv", "--id-column", 1, "--undirected"]
    data = run_import(halograph, tmp_path, *tables, *options)

    assert data["node_id"].tolist() == np.loadtxt(folder / "nodes.csv").tolist()
    assert_has_edges(data, np.loadtxt(folder / "edges.csv", delimiter=",", dtype=int) - 1)
    y = np.zeros((10312, 39))
    y[tuple(np.loadtxt(folder / "group-edges.csv", delimiter=",", dtype=int).T - 1)] = 1
    np.testing.assert_array_equal(data["y"], y)
    assert data["class_names"] == [str(group) for group in range(1, 40)]
    assert count_pairs(data) == 333983


@pytest.mark.scores
def test_facebook(halograph, tmp_path, shared_data):
    folder = shared_data / "facebook"
    data = run_import(
        halograph,
        tmp_path,
        *["--edges", folder / "facebook_edges.csv", "--features", folder / "facebook.json"],
        *["--labels", folder / "facebook_target.csv", "--label-column", "page_type"],
        "--undirected",
    )
    assert "node_id" not in data
    assert_has_edges(data, np.loadtxt(folder / "facebook_edges.csv", delimiter=",", skiprows=1))
    active = json.loads((folder / "facebook.json").read_text())
    expected = sorted({(int(node), index) for node, indices in active.items() for index in indices})
    x = stored(data, read_file(data.path)["features"])
    assert list(zip(*(axis.tolist() for axis in x.nonzero()), strict=True)) == expected
    assert x.sum(dtype=np.float64) == len(expected) and data.path.stat().st_size < 20e6
    with (folder / "facebook_target.csv").open(encoding="utf-8", newline="") as file:
        kinds = {int(row["id"]): row["page_type"] for row in csv.DictReader(file)}
    assert {node: data["class_names"][y] for node, y in enumerate(data["y"])} == kinds
    assert (x.shape, count_pairs(data), len(data["class_names"])) == (
        (22470, 4714),
        170823,
        4,
    )


def test_pubmed(halograph, tmp_path, shared_data):
    graph, labels = (
        shared_data / "pubmed-mtx" / f"pubmed.{end}" for end in ("mtx", "nodes.labels")
    )
    data = run_import(halograph, tmp_path, "--edges", graph, "--labels", labels, "--id-column", 1)
    matrix = scipy.io.mmread(graph)
    assert_has_edges(data, np.stack([matrix.row, matrix.col], axis=1))
    classes = dict(np.loadtxt(labels, dtype=int).tolist())
    assert data["node_id"].tolist() == list(range(1, 19718))
    assert data["y"].tolist() == [classes[row + 1] for row in range(19717)]
    assert count_pairs(data) == 44324


@pytest.mark.scores
def test_cnr(halograph, tmp_path, shared_data):
    path = shared_data / "cnr-2000" / "edge.csv.gz"
    data = run_import(halograph, tmp_path, "--edges", path, "--undirected")
    ends = gzip.decompress(path.read_bytes()).replace(b",", b" ").split()
    assert_has_edges(data, np.array(ends, dtype=np.int64).reshape(-1, 2))
    assert (len(data["split"]), count_pairs(data), "node_id" in data) == (325557, 2738969, False)
