"""GraphSAINT and both forms of PPI, on files written as their own tools write them."""

import gzip
import json
import random

import numpy as np
import pytest
import scipy.sparse

from importing import canonical, mirrored, refusal, run_import, without_loops

NODES = 30
IN_ORDER = range(NODES)


def draw(seed, nodes=NODES):
    """Pairs, features, flags, and a split from 1 to 3."""
    rng = np.random.default_rng(seed)
    pairs = canonical(map(tuple, rng.integers(0, nodes, (3 * nodes, 2)).tolist()))
    split = rng.permutation(np.arange(nodes) % 3 + 1)
    return pairs, rng.standard_normal((nodes, 4)), rng.integers(0, 2, (nodes, 5)), split


def shuffled(mapping):
    return dict(random.Random(0).sample(list(mapping.items()), len(mapping)))


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        if content is None:
            continue
        if name.endswith(".npy"):
            np.save(folder / name, content)
        elif name.endswith(".npz"):
            scipy.sparse.save_npz(folder / name, content)
        else:
            text = (content if isinstance(content, str) else json.dumps(content)).encode()
            (folder / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    return folder


def check(data, edges, x, y, split):
    assert data.edges == edges and "edge_weight" not in data
    np.testing.assert_array_equal(data["x"], x.astype(np.float32))
    np.testing.assert_array_equal(data["y"], y)
    np.testing.assert_array_equal(data["split"], split)


def graphsaint(pairs, x, y, split):
    values = np.arange(len(pairs)) + 0.5
    return {
        "adj_full.npz": scipy.sparse.csr_matrix((values, np.array(pairs).T), (NODES, NODES)),
        "feats.npy": x,
        "class_map.json": shuffled(dict(enumerate(y.tolist()))),
        "role.json": {
            key: np.flatnonzero(split == value).tolist()
            for key, value in {"te": 3, "tr": 1, "va": 2}.items()
        },
    }


def graphsage(pairs, x, y, split, ids=IN_ORDER, rows=IN_ORDER):
    nodes = [
        {"test": bool(value == 3), "feature": [{"id": 1}], "id": name, "val": bool(value == 2)}
        for name, value in zip(ids, split, strict=True)
    ]
    links = [
        {"test_removed": False, "target": target, "source": source} for source, target in pairs
    ]
    return {
        "ppi-G.json": {"directed": False, "links": links, "graph": {"nodes": 1}, "nodes": nodes},
        "ppi-id_map.json": shuffled(dict(zip(ids, rows, strict=True))),
        "ppi-class_map.json": shuffled(dict(zip(ids, y.tolist(), strict=True))),
        "ppi-feats.npy": x[np.argsort(rows)],
    }


def dgl_ppi(*pieces):
    files = {}
    for name, (pairs, x, y, _) in zip(["train", "valid", "test"], pieces, strict=True):
        files[f"{name}_graph.json"] = {
            "directed": True,
            "nodes": [{"id": node} for node in reversed(range(len(x)))],
            "links": [{"source": source, "target": target} for source, target in pairs],
        }
        files[f"{name}_feats.npy"], files[f"{name}_labels.npy"] = x, y
        files[f"{name}_graph_id.npy"] = np.ones(len(x), int)
    return files


def test_graphsaint_with_flags_and_with_classes(halograph, tmp_path):
    pairs, x, flags, split = draw(0)
    write(tmp_path / "yelp", graphsaint(pairs, x, flags.astype(float), split))
    check(run_import(halograph, tmp_path, "yelp"), pairs, x, flags, split)

    classes = np.arange(NODES) % 11
    files = graphsaint(pairs, x, classes + 1, split)
    files["class_map.json.gz"] = files.pop("class_map.json")
    del files["class_map.json.gz"][20]
    classes[20] = -1
    write(tmp_path / "Flickr" / "raw", files)
    data = run_import(halograph, tmp_path, "Flickr")
    check(data, pairs, x, classes, split)
    assert data["class_names"] == [str(c) for c in range(1, 12)]
    assert "leaves out 1 nodes" in data.stderr


def test_graphsaint_with_the_targets_of_a_regression(halograph, tmp_path):
    pairs, x, _, split = draw(0)
    values = np.arange(NODES) % 11 / 4
    write(tmp_path / "saint", graphsaint(pairs, x, values, split))
    check(run_import(halograph, tmp_path, "saint", "--task", "regression"), pairs, x, values, split)


def test_the_real_graphsaint_ppi(halograph, shared_data, tmp_path):
    folder = shared_data / "ppi-graphsaint"
    data = run_import(halograph, tmp_path, folder)
    rows, columns = scipy.sparse.load_npz(folder / "adj_full.npz").nonzero()
    order = np.lexsort([rows, columns])
    np.testing.assert_array_equal(data["edge_index"], [rows[order], columns[order]])
    assert (rows < columns).sum() == 222_109 and len(data["split"]) == 14_755
    roles = json.loads((folder / "role.json").read_text())
    for value, (key, size) in enumerate({"tr": 9716, "va": 1825, "te": 3214}.items(), 1):
        assert np.flatnonzero(data["split"] == value).tolist() == sorted(roles[key])
        assert len(roles[key]) == size
    assert "x" not in data and "y" not in data and "no feats.npy" in data.stderr


def test_graphsage_with_numbers_for_ids(halograph, tmp_path):
    pairs, x, y, split = draw(1)
    write(tmp_path / "ppi", graphsage(pairs, x, y, split))
    data = run_import(halograph, tmp_path, "ppi")
    check(data, mirrored(pairs), x, y, split)
    assert "node_id" not in data and "NetworkX" not in data.stderr

    ids = random.Random(1).sample(range(NODES), NODES)
    write(tmp_path / "ppi", graphsage(pairs, x, y, split, ids))
    data = run_import(halograph, tmp_path, "ppi/ppi-G.json", "--directed")
    order = np.argsort(ids)
    check(data, canonical((ids[a], ids[b]) for a, b in pairs), x[order], y[order], split[order])
    assert "read as positions" in data.stderr


@pytest.mark.parametrize("by_id", [False, True], ids=["NetworkX 1", "NetworkX 2"])
def test_the_order_of_graphsage_links_tells_ids_from_positions(halograph, tmp_path, by_id):
    pairs, x, y, split = draw(1)
    ids = random.Random(1).sample(range(NODES), NODES)
    named = [(ids[a], ids[b]) for a, b in sorted(pairs)]
    write(tmp_path / "ppi", graphsage(named if by_id else sorted(pairs), x, y, split, ids))
    data = run_import(halograph, tmp_path, "ppi")
    assert data.edges == mirrored(named) and "positions" not in data.stderr


def test_graphsage_with_strings_for_ids_and_a_bare_node(halograph, tmp_path):
    pairs, x, _, split = draw(2)
    ids = ["bare", "2e3", "2000", "007", "7", *(f"t{node}" for node in range(5, NODES))]
    y = np.arange(NODES) % 4
    files = graphsage(pairs, x, y, split, ids, random.Random(2).sample(range(NODES), NODES))
    files["ppi-G.json"]["nodes"][0] = {"id": "bare"}
    data = run_import(halograph, tmp_path, write(tmp_path / "reddit", files))
    check(data, mirrored((a - 1, b - 1) for a, b in pairs if a and b), x[1:], y[1:], split[1:])
    assert data["node_id"] == ids[1:] and "dropped 1 nodes" in data.stderr

    del files["ppi-feats.npy"]
    assert "x" not in run_import(halograph, tmp_path, write(tmp_path / "plain", files))


def test_the_three_graphs_of_dgl_become_one(halograph, tmp_path):
    sizes = [NODES, 7, 12]
    pieces = [draw(size, size) for size in sizes]
    data = run_import(halograph, tmp_path, write(tmp_path / "ppi", dgl_ppi(*pieces)))
    pairs, x, y, _ = zip(*pieces, strict=True)
    starts = [0, NODES, NODES + 7]
    edges = mirrored((a + s, b + s) for some, s in zip(pairs, starts, strict=True) for a, b in some)
    check(data, without_loops(edges), np.vstack(x), np.vstack(y), np.repeat([1, 2, 3], sizes))


NODE = {"id": 0, "val": False, "test": False}
SOUND = {
    "saint": graphsaint(*draw(3)),
    "sage": graphsage(*draw(3)),
    "dgl": dgl_ppi(draw(3), draw(4), draw(5)),
}
FAULTS = [
    ("saint", "role.json", None, "role.json is missing"),
    ("saint", "role.json", {"tr": [1], "va": [], "te": [1]}, 'both "tr" and "te"'),
    ("saint", "role.json", {"tr": [NODES]}, "'30' should be a node, a number from 0 to 29"),
    ("saint", "role.json", {"tr": [1], "val": [2], "te": []}, 'has no "va"'),
    ("saint", "feats.npy", np.ones((3, 2)), "feats.npy"),
    ("saint", "class_map.json", [0, 1], "should be a JSON object"),
    ("saint", "class_map.json", {0: [0, 1], 1: [1]}, "node '1' has 1 labels"),
    ("saint", "class_map.json", {0: [0, 1], 1: 1}, "should be a list"),
    ("saint", "class_map.json", {0: 1, 1: [1]}, "earlier nodes have a class"),
    ("saint", "class_map.json", {0: [3, 1]}, "'3' should be 0 or 1"),
    ("saint", "class_map.json", {0: 0.5}, "'0.5' should be a class"),
    ("saint", "class_map.json", '{"0": 1, "0": 2}', "listed twice"),
    ("sage", "ppi-id_map.json", None, "ppi-id_map.json is missing"),
    ("sage", "toy-G.json", {}, "several GraphSAGE graphs"),
    ("sage", "ppi-id_map.json", {0: 0}, "lacks the node 1"),
    ("sage", "ppi-id_map.json", {0: 0, 1: 0}, "the row of two nodes"),
    ("sage", "ppi-class_map.json", {"x": 0}, "'x' is no node"),
    ("sage", "ppi-G.json", {"nodes": [NODE, NODE]}, "repeated id"),
    ("sage", "ppi-G.json", {"nodes": [{"id": 0}]}, 'no node has "val" and "test"'),
    ("sage", "ppi-G.json", {"nodes": [NODE], "links": [{"source": 0, "target": 1}]}, "not ids"),
    ("sage", "ppi-G.json", {"links": [{"source": "0", "target": "1"}]}, "position"),
    ("sage", "ppi-G.json", '{"nodes": [{"id": 0, "va', "cut short"),
    ("dgl", "valid_labels.npy", None, "valid_labels.npy is missing"),
    ("dgl", "test_feats.npy", np.ones((NODES, 9)), "test_feats.npy has another number"),
    ("dgl", "test_graph.json", {"nodes": [{"id": 5}]}, "ids must be 0 to 0"),
]


@pytest.mark.parametrize(("form", "name", "content", "words"), FAULTS, ids=range(len(FAULTS)))
def test_faults_are_named(halograph, tmp_path, form, name, content, words):
    write(tmp_path / "graph", {**SOUND[form], name: content})
    assert words in refusal(halograph, tmp_path, "graph")
