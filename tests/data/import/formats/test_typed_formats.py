"""Typed datasets as people write them with h5py or NumPy, and their partition sets."""

import json

import numpy as np
import pytest

from importing import run_import
from partition_sets import joined, read_parts
from typed_graphs import write_by_hand

NAMES = ["paper", "author", "venue"]


def typed_arrays(nodes=90, edges=700):
    """Types in no order, parallel and repeated edges, and ids that recur in every type."""
    rng = np.random.default_rng(0)
    node_type = rng.permutation(np.repeat([0, 1, 2], [nodes // 2, nodes // 2 - 1, 1]))
    pairs = rng.integers(0, nodes, (2, edges // 2))
    return {
        "edge_index": np.tile(pairs, 2),
        "edge_type": rng.integers(0, 3, edges),
        "node_type": node_type,
        "node_type_names": NAMES,
        "edge_type_names": ["a", "b", "c", "unused"],
        "split": np.ones(nodes, np.uint8),
        "y": np.arange(nodes) % 2,
        "x_by_type/paper": rng.random((nodes // 2, 3), np.float32),
        "x_by_type/venue": rng.random((1, 5), np.float32),
    }


def triples(sources, targets, types):
    return list(zip(targets.tolist(), sources.tolist(), types.tolist(), strict=True))


def ids_within_types(node_type):
    return np.array([np.sum(node_type[:node] == kind) for node, kind in enumerate(node_type)])


@pytest.mark.parametrize("edge_format", ["csr", "coo"])
def test_parts_hold_the_typed_graph(halograph, tmp_path, edge_format):
    arrays = typed_arrays()
    data = write_by_hand(tmp_path / "data.h5", arrays)
    halograph("partition", data, "--parts", 3, "--format", edge_format, "-o", tmp_path / "parts")
    parts = read_parts(tmp_path / "parts")
    index = joined(parts, "dataset_index")
    wanted = sorted(set(triples(*arrays["edge_index"], arrays["edge_type"])))
    found = triples(
        index[joined(parts, "sources")], index[joined(parts, "targets")], joined(parts, "edge_type")
    )
    assert sorted(found, key=lambda edge: edge[0]) == wanted
    ids = ids_within_types(arrays["node_type"])
    assert np.array_equal(joined(parts, "node_type"), arrays["node_type"][index])
    assert np.array_equal(joined(parts, "node_id"), ids[index])
    for part in parts:
        assert "x" not in part and "x_by_type/author" not in part
        for kind in (0, 2):
            name = f"x_by_type/{NAMES[kind]}"
            nodes = part["x_node"][part["node_type"][part["x_node"]] == kind]
            assert np.array_equal(part[name], arrays[name][part["node_id"][nodes]])

    info = json.loads(halograph("info", tmp_path / "parts", "--json").stdout)
    assert [list(kind.values()) for kind in info["node_types"]] == [
        ["paper", 45, 3],
        ["author", 44, 0],
        ["venue", 1, 5],
    ]
    counts = np.bincount([edge[2] for edge in wanted], minlength=4)
    assert [kind["edges"] for kind in info["edge_types"]] == counts.tolist()
    assert info["part_type_nodes"] == [
        np.bincount(part["node_type"], minlength=3).tolist() for part in parts
    ]


def test_a_node_is_named_by_its_type_and_id(halograph, tmp_path):
    arrays = typed_arrays()
    data = write_by_hand(tmp_path / "data.h5", arrays)
    ids, part_of = ids_within_types(arrays["node_type"]), np.arange(90) % 2
    rows = [f"{ids[i]},{NAMES[arrays['node_type'][i]]},{part_of[i]}\n" for i in range(90)]
    table = tmp_path / "parts.csv"
    table.write_text("node,node_type,part\n" + "".join(reversed(rows)))
    halograph("partition", data, "--assignment", table, "-o", tmp_path / "given")
    given = read_parts(tmp_path / "given")
    assert sorted(given[1]["dataset_index"]) == list(range(1, 90, 2))

    renumbered = {"node_type": 2 - arrays["node_type"], "node_type_names": NAMES[::-1]}
    other = write_by_hand(tmp_path / "other.h5", arrays | renumbered)
    halograph("partition", other, "--reuse", tmp_path / "given", "-o", tmp_path / "again")
    again = read_parts(tmp_path / "again")
    assert np.array_equal(joined(again, "dataset_index"), joined(given, "dataset_index"))

    table.write_text("node,part\n0,1\n")
    refused = halograph.error("partition", data, "--assignment", table, "-o", tmp_path / "no")
    assert "node, node_type and part" in refused


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"node_id": np.arange(90) // 2}, "each node of a type an id of its own"),
        ({"edge_type_names": ["a", "b"]}, "edge_type holds 2"),
        ({"node_type_names": ["paper", "venue", "paper"]}, "two node types are named 'paper'"),
        ({"x_by_type/papers": np.ones((45, 1))}, "named for no node type"),
        ({"x_by_type/author": np.ones((45, 1))}, "each of the 44 nodes"),
        ({"x": np.ones((90, 1))}, "both x and x_by_type"),
        ({"feature_names_by_type/paper": ["a", "b"]}, "2 names, but that type has 3 features"),
        ({"feature_names_by_type/papers": ["a", "b", "c"]}, "named for no node type"),
    ],
)
def test_a_faulty_typed_dataset_is_refused(halograph, tmp_path, change, message):
    data = write_by_hand(tmp_path / "data.h5", typed_arrays() | change)
    assert message in halograph.error("info", data)


def test_an_npz_is_taken_as_it_is(halograph, tmp_path):
    arrays = {name: typed_arrays()[name] for name in ("edge_index", "edge_type", "y")}
    np.savez(tmp_path / "graph.npz", **arrays, edge_weight=np.ones(700))
    given = triples(*arrays["edge_index"], arrays["edge_type"])
    data = run_import(halograph, tmp_path, "graph.npz")
    assert triples(*data["edge_index"], data["edge_type"]) == sorted(set(given))
    assert data["edge_weight"].tolist() == [given.count(edge) for edge in sorted(set(given))]
    assert halograph("info", data.path).stdout.split()[-1] == data.fingerprint

    data = run_import(halograph, tmp_path, "graph.npz", "--undirected")
    both = sorted({*given, *((source, target, kind) for target, source, kind in given)})
    assert triples(*data["edge_index"], data["edge_type"]) == both
    weights = [given.count(e) or given.count((e[1], e[0], e[2])) for e in both]
    assert data["edge_weight"].tolist() == weights


@pytest.mark.parametrize("method", ["metis", "shrink"])
def test_parts_balance_each_node_type(halograph, tmp_path, method):
    """Each type is a community of its own, so the smallest cut would keep it whole."""
    rng = np.random.default_rng(1)
    sizes = np.array([1500, 1000, 490, 10])
    node_type, starts = np.repeat(np.arange(4), sizes), np.cumsum(sizes) - sizes
    targets = rng.integers(0, 3000, 15000)
    sources = starts[node_type[targets]] + rng.integers(0, sizes[node_type[targets]])
    parallel = node_type[targets] == 2
    arrays = {
        "edge_index": np.hstack([[sources, targets], [sources[parallel], targets[parallel]]]),
        "edge_type": np.repeat([0, 1], [len(targets), parallel.sum()]),
        "node_type": node_type,
        "split": np.ones(3000, np.uint8),
    }
    data = write_by_hand(tmp_path / "data.h5", arrays)
    halograph("partition", data, "--parts", 6, "--method", method, "-o", tmp_path / "parts")
    parts = read_parts(tmp_path / "parts")
    counts = np.array(
        [[len(p["sources"]), *np.bincount(p["node_type"], minlength=4)[:3]] for p in parts]
    )
    assert np.abs(counts / counts.mean(axis=0) - 1).max() <= 0.1 + 1e-9
