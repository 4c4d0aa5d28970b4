"""Dataset files that were edited with h5py, or damaged."""

import json
import shutil

import h5py
import numpy as np
import pytest

from importing import damaged_copies, run_import

EDGES = np.array([[1, 2, 0, 3], [0, 0, 1, 3]])
ARRAYS = {
    "edge_index": EDGES,
    "edge_weight": np.array([1.0, 2, 3, 4]),
    "x": np.arange(10.0).reshape(5, 2),
    "y": np.array([0, 1, 2, -1, 0]),
    "train_mask": np.array([1, 1, 0, 0, 0]),
}


@pytest.fixture(scope="module")
def original(halograph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset")
    np.savez(folder / "graph.npz", **ARRAYS)
    return run_import(halograph, folder, "graph.npz")


@pytest.fixture
def edit(original, tmp_path):
    def replace(**arrays):
        path = shutil.copy(original.path, tmp_path / "edited.h5")
        with h5py.File(path, "r+") as file:
            for name, array in arrays.items():
                file.pop(name, None)
                if array is not None:
                    file[name] = array
        return path

    return replace


def describe(halograph, path):
    return json.loads(halograph("info", path, "--json").stdout)


def test_report(halograph, original):
    expected = {
        "nodes": 5,
        "edges": 4,
        "weighted": True,
        "self_loops": 1,
        "one_way_edges": 1,
        "isolated_nodes": 2,
        "max_in_degree": 2,
        "features": 2,
        "labels": "single",
        "classes": 3,
        "labelled_nodes": 4,
        "train_nodes": 2,
        "val_nodes": 0,
        "fingerprint": original.fingerprint,
    }
    report = describe(halograph, original.path)
    assert {key: report[key] for key in expected} == expected


def test_the_same_content_keeps_its_fingerprint(halograph, original, edit):
    path = edit(
        edge_index=EDGES[:, [3, 1, 2, 0, 3]],
        edge_weight=[1.5, 2, 3, 1, 2.5],
        x=ARRAYS["x"],
        y=ARRAYS["y"],
    )
    assert describe(halograph, path)["fingerprint"] == original.fingerprint


@pytest.mark.parametrize(
    ("arrays", "expected"),
    [
        ({"x": ARRAYS["x"] + 1}, {}),
        ({"x": np.ones((5, 7))}, {"features": 7}),
        ({"x": None}, {"features": 0}),
        ({"y": [0, 1, 2, 2, 0]}, {"labelled_nodes": 5}),
        ({"y": np.ones((5, 4), np.int8)}, {"labels": "multi", "classes": 4}),
        ({"y": None}, {"labels": "none"}),
        ({"split": [1, 1, 2, 0, 0]}, {"val_nodes": 1}),
        ({"edge_index": EDGES[::-1]}, {}),
        ({"edge_weight": [1.0, 2, 3, 5]}, {}),
        ({"edge_weight": None}, {"weighted": False}),
        ({"node_id": list("abcde")}, {}),
        ({"class_names": list("abc")}, {}),
    ],
)
def test_any_change_shows_in_the_fingerprint(halograph, original, edit, arrays, expected):
    report = describe(halograph, edit(**arrays))
    assert report["fingerprint"] != original.fingerprint
    assert {key: report[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"edge_index": EDGES + 2}, "edge_index[1, 3] is 5, out of range"),
        ({"edge_index": EDGES - [[1], [0]]}, "edge_index[0, 2] is -1"),
        ({"edge_index": EDGES + 2**32}, "edge_index"),
        ({"edge_index": EDGES.T}, "[2, edges]"),
        ({"edge_index": None}, "edge_index"),
        ({"edge_type": [0, 0, 0, -1]}, "outside the range of uint16"),
        ({"edge_weight": [1.0, -2, 3, 4]}, "edge_weight[1] is -2"),
        ({"edge_weight": [1.0, np.nan, 3, 4]}, "edge_weight[1]"),
        ({"edge_weight": [1.0]}, "edge_weight"),
        ({"x": np.where(ARRAYS["x"] == 5, np.nan, 0)}, "x[2, 1] is NaN"),
        ({"x": np.full((5, 2), 1e300)}, "x"),
        ({"x": np.ones((4, 2))}, "x has 4 rows, but split has 5"),
        ({"y": [0, 1, 3, 0, 0]}, "y[2] is 3"),
        ({"y": [0, 1, -2, 0, 0]}, "y[2] is -2"),
        ({"y": np.full((5, 2), 2)}, "y[0, 0] is 2"),
        ({"split": [0, 1, 4, 0, 0]}, "split[2] is 4"),
        ({"node_id": [5, 6, 7, 6, 9]}, "node_id[3] repeats node_id[1]"),
        ({"y": np.ones((5, 4), np.int8), "class_names": list("abc")}, "class_names has 3 names"),
    ],
)
def test_bad_edits(halograph, edit, arrays, words):
    message = halograph.error("info", edit(**arrays))
    assert "edited.h5" in message
    assert words in message.split("edited.h5")[1]


def test_truncation_is_refused(halograph, original, tmp_path):
    whole = original.path.read_bytes()
    for content in damaged_copies(whole, 20, seed=5):
        if len(content) < len(whole):
            (tmp_path / "cut.h5").write_bytes(content)
            assert "cut.h5" in halograph.error("info", tmp_path / "cut.h5")
