"""Import of the sources that are made of NumPy and SciPy arrays, but for PyG's .npz."""

import gzip
import os

import numpy as np
import pytest
from scipy import sparse

from importing import canonical, refusal, run_import, without_loops

NODES = 12
RNG = np.random.default_rng(0)
ADJACENCY = sparse.csr_matrix((RNG.random((NODES, NODES)) < 0.3).astype(np.float32))
EDGES = canonical(zip(*(ends.tolist() for ends in ADJACENCY.nonzero()), strict=True))
X = (RNG.integers(0, 9, (NODES, 5)) * (RNG.random((NODES, 5)) < 0.5)).astype(np.float32)
Y = np.arange(NODES) % 3
FLAGS = RNG.integers(0, 2, (NODES, 4))
SPLIT = np.array([1, 2, 3, 1] * 3)


def csr_keys(prefix, matrix):
    matrix = sparse.csr_matrix(matrix)
    return {prefix + part: getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}


def assert_is_the_graph(data, y=Y, edges=EDGES):
    assert data.edges == edges
    np.testing.assert_array_equal(data["x"], X)
    np.testing.assert_array_equal(data["y"], y)


# gnn-benchmark


def test_cora_of_gnn_benchmark(halograph, tmp_path, shared_data):
    path = shared_data / "cora-gnnbench" / "cora.npz"
    data = run_import(halograph, tmp_path, path)
    with np.load(path) as source:
        adjacency, x = (
            sparse.csr_matrix(
                tuple(source[f"{key}_{part}"] for part in ("data", "indices", "indptr")),
                source[f"{key}_shape"],
            )
            for key in ("adj", "attr")
        )
        assert data.edges == canonical(zip(*adjacency.nonzero(), strict=True))
        assert np.array_equal(data["x"], x.toarray())
        assert np.array_equal(data["y"], source["labels"])
        assert data["node_id"] == source["node_names"].tolist()
        assert data["class_names"] == source["class_names"].tolist()
    assert len({frozenset(edge) for edge in data.edges if edge[0] != edge[1]}) == 5278
    assert (data["x"].shape, len(set(data["y"]))) == ((2708, 1433), 7)
    assert "edge_weight" not in data


@pytest.mark.parametrize(
    ("arrays", "y"),
    [
        (csr_keys("adj_", ADJACENCY) | {"attr_matrix": X} | csr_keys("labels_", FLAGS), FLAGS),
        (
            csr_keys("adj_matrix.", ADJACENCY)
            | csr_keys("attr_matrix.", X)
            | csr_keys("labels.", FLAGS)
            | {"edge_attr_matrix": None, "class_names": None, "metadata": None},
            FLAGS,
        ),
        ({"adj_matrix": ADJACENCY, "node_attr": sparse.csc_matrix(X), "node_label": Y}, Y),
    ],
    ids=["dense features", "dotted", "pickled"],
)
def test_variants_of_gnn_benchmark(halograph, tmp_path, arrays, y):
    np.savez(tmp_path / "graph.npz", **arrays)
    data = run_import(halograph, tmp_path, "graph.npz")
    assert_is_the_graph(data, y, without_loops(EDGES))
    assert "left out the" not in data.stderr and "is left out" not in data.stderr


def test_names_and_weights_of_gnn_benchmark(halograph, tmp_path):
    weights = ADJACENCY.multiply(np.arange(NODES))
    arrays = csr_keys("adj_", weights) | csr_keys("attr_", X)
    arrays |= {"labels": Y, "metadata": {"year": 2018}, "node_names": ["twin"] * NODES}
    arrays |= {
        "class_names": ["é", "水", "🙂", "unused"],
        "attr_names": np.array(list("abcde"), "S"),
    }
    np.savez_compressed(tmp_path / "graph.npz", **arrays)
    data = run_import(halograph, tmp_path, "graph.npz")
    assert_is_the_graph(data, edges=[edge for edge in without_loops(EDGES) if edge[1] != 0])
    assert data["edge_weight"].tolist() == [target for _, target in data.edges]
    assert (data["class_names"], data["feature_names"]) == (arrays["class_names"], list("abcde"))
    assert "node_id" not in data and "repeats a name" in data.stderr
    assert "left out the arrays metadata" in data.stderr


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"adj_shape": [NODES, NODES + 1]}, "(nodes, nodes)"),
        ({"adj_shape": [10**9, 10**9]}, "do not match its shape"),
        ({"adj_indptr": ADJACENCY.indptr[::-1]}, "indptr must rise"),
        ({"adj_indices": ADJACENCY.indices + 1}, "is 12, outside the shape (12, 12)"),
        ({"adj_format": "bsr"}, "the format 'bsr'"),
        ({"labels": Y[1:]}, "labels has 11 rows, but adj gives 12"),
        ({"attr_matrix": X.T}, "save its transpose"),
        ({"node_attr": Trap()}, "no CSR or CSC matrix"),
    ],
)
def test_bad_gnn_benchmark(halograph, tmp_path, changes, words):
    np.savez(tmp_path / "graph.npz", **csr_keys("adj_", ADJACENCY) | changes)
    assert words in refusal(halograph, tmp_path, "graph.npz")


# Reddit


def write_reddit(folder, **changes):
    folder.mkdir(parents=True, exist_ok=True)
    arrays = {"feature": X.astype(float), "label": Y, "node_types": SPLIT, "node_ids": Y}
    np.savez(folder / "reddit_data.npz", **arrays | changes)
    for name, graph in {"": ADJACENCY, "self_loop_": ADJACENCY + sparse.eye(NODES)}.items():
        graph = graph.tocoo()
        graph.data = np.arange(graph.nnz)  # ignored, even the 0
        sparse.save_npz(folder / f"reddit_{name}graph.npz", graph)


def test_reddit(halograph, tmp_path):
    raw = tmp_path / "Reddit" / "raw"
    write_reddit(raw)
    data = run_import(halograph, tmp_path, "Reddit")
    assert_is_the_graph(data)
    assert np.array_equal(data["split"], SPLIT) and "edge_weight" not in data

    data = run_import(halograph, tmp_path, raw / "reddit_self_loop_graph.npz")
    assert_is_the_graph(data, edges=canonical(EDGES + [(node, node) for node in range(NODES)]))
    (raw / "reddit_graph.npz").unlink()
    assert run_import(halograph, tmp_path, raw).fingerprint == data.fingerprint
    (raw / "reddit_self_loop_graph.npz").unlink()
    assert "reddit_graph.npz is missing" in refusal(halograph, tmp_path, raw)
    write_reddit(raw, node_types=SPLIT + 1)
    assert "node_types[2] is 4" in refusal(halograph, tmp_path, raw)


# OGB's binary form


def write_ogb(folder, **changes):
    """As OGB's writer does, with the lists of papers100M for a split."""
    (folder / "raw").mkdir(parents=True)
    (folder / "split" / "time").mkdir(parents=True)
    arrays = {
        "edge_index": np.array(ADJACENCY.nonzero(), np.int64),
        "num_nodes_list": np.array([NODES], np.int64),
        "num_edges_list": np.array([len(EDGES)], np.int64),
        "node_feat": X,
        "node_year": np.full((NODES, 1), 2020),
    }
    np.savez_compressed(folder / "raw" / "data.npz", **arrays | changes)
    labels = np.where(np.arange(NODES) < 8, Y, np.nan).astype(np.float32)
    np.savez_compressed(folder / "raw" / "node-label.npz", node_label=labels.reshape(-1, 1))
    for code, name in enumerate(["train", "valid", "test"], 1):
        with gzip.open(folder / "split" / "time" / f"{name}.csv.gz", "wt") as file:
            np.savetxt(file, np.flatnonzero(SPLIT[:8] == code), "%d")


def test_ogb_binary_has_edge_features(halograph, tmp_path):
    write_ogb(tmp_path / "papers", edge_feat=np.transpose(ADJACENCY.nonzero()))
    data = run_import(halograph, tmp_path, "papers")
    assert data["edge_attr"].tolist() == data["edge_index"].T.tolist()


def test_ogb_binary(halograph, tmp_path):
    write_ogb(tmp_path / "papers")
    data = run_import(halograph, tmp_path, "papers")
    assert_is_the_graph(data, [*Y[:8], -1, -1, -1, -1])
    assert data["split"].tolist() == [*SPLIT[:8], 0, 0, 0, 0]
    assert "left out the arrays node_year" in data.stderr
    assert run_import(halograph, tmp_path, "papers/raw").fingerprint == data.fingerprint
    (tmp_path / "papers/raw/data.npz").rename(tmp_path / "papers/raw/edge_index_dict.npz")
    assert "num_nodes_dict.npz is missing" in refusal(halograph, tmp_path, "papers")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"num_nodes_list": [6, 6]}, "holds 2 graphs"),
        ({"num_nodes_list": [2 * 10**9]}, "node_feat has 12 rows"),
        ({"num_edges_list": [1]}, "num_edges_list gives 1"),
        ({"edge_feat": [[0.5]]}, "one row per edge"),
    ],
)
def test_bad_ogb_binary(halograph, tmp_path, changes, words):
    write_ogb(tmp_path / "papers", **changes)
    assert words in refusal(halograph, tmp_path, "papers")
