"""Import of Planetoid folders."""

import os
import pickle
from collections import defaultdict

import h5py
import numpy as np
import pytest
from scipy import sparse

from importing import (
    canonical,
    damaged_copies,
    import_or_refuse,
    refusal,
    run_import,
    without_loops,
)

TEST_NODES = [519, 512, 515, 510, 516]  # with gaps, as Citeseer's


def write_planetoid(folder, protocol=2, name="toy", **changes):
    rng = np.random.default_rng(0)
    x = sparse.csr_matrix(rng.integers(0, 3, (515, 4)).astype(np.float32))
    y = np.eye(3, dtype=np.int32)[rng.integers(0, 3, 515)]
    graph = defaultdict(list, {node: [(node + 1) % 520] * 2 + [7] for node in range(520)})
    parts = {"x": x[:6], "y": y[:6], "allx": x[:510], "ally": y[:510], "tx": x[510:]}
    parts |= {"ty": np.asfortranarray(y[510:]), "graph": graph} | changes
    folder.mkdir(parents=True, exist_ok=True)
    for suffix, value in parts.items():
        (folder / f"ind.{name}.{suffix}").write_bytes(pickle.dumps(value, protocol))
    (folder / f"ind.{name}.test.index").write_text("".join(f"{node}\n" for node in TEST_NODES))
    return folder


def assert_equals_python_reader(data, folder, name):
    def load(suffix):
        return pickle.loads((folder / f"ind.{name}.{suffix}").read_bytes(), encoding="latin1")

    graph, known, train = load("graph"), len(load("ally")), len(load("y"))
    test = np.loadtxt(folder / f"ind.{name}.test.index", int)
    x = np.zeros((len(graph), load("tx").shape[1]))
    x[:known], x[test] = load("allx").toarray(), load("tx").toarray()
    y = np.full(len(graph), -1)
    y[:known], y[test] = load("ally").argmax(1), load("ty").argmax(1)
    split = np.zeros(len(graph))
    split[:train], split[train : train + 500], split[test] = 1, 2, 3
    pairs = ((node, other) for node in graph for other in graph[node])
    assert data.edges == without_loops(canonical(pairs))
    for array, expected in {"x": x, "y": y, "split": split}.items():
        np.testing.assert_array_equal(data[array], expected)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_cora(halograph, tmp_path, shared_data):
    data = run_import(halograph, tmp_path, shared_data / "cora-planetoid")
    assert_equals_python_reader(data, shared_data / "cora-planetoid", "cora")
    assert (data["x"].shape, len(data.edges)) == ((2708, 1433), 2 * 5278)
    assert "140 train, 500 val, 1,000 test" in data.stdout
    assert "merged 302 repeated edges" in data.stderr


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_gaps_in_the_test_range(halograph, tmp_path, protocol):
    folder = write_planetoid(tmp_path / "toy", protocol)
    data = run_import(halograph, tmp_path, folder)
    assert_equals_python_reader(data, folder, "toy")
    assert "5 nodes are in no file" in data.stderr


def test_finding_the_files(halograph, tmp_path):
    folder = write_planetoid(tmp_path / "Toy" / "raw")
    fingerprint = run_import(halograph, tmp_path, "Toy").fingerprint
    write_planetoid(folder, name="other", graph={})
    assert "several Planetoid graphs" in refusal(halograph, tmp_path, folder)
    assert run_import(halograph, tmp_path, folder / "ind.toy.graph").fingerprint == fingerprint
    (folder / "ind.toy.ty").unlink()
    assert "ind.toy.ty is missing" in refusal(halograph, tmp_path, folder / "ind.toy.x")


def test_a_pickle_is_never_run(halograph, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    folder = write_planetoid(tmp_path / "toy", allx=MakesFolder())
    assert "ind.toy.allx holds no" in refusal(halograph, tmp_path, folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"graph": {node: [520] for node in range(520)}}, "out of range"),
        ({"graph": [1, 2]}, "no dict"),
        ({"ally": np.eye(3)}, "510 rows, but"),
        ({"tx": np.zeros((5, 9))}, "4 columns, but"),
        ({"tx": sparse.csc_matrix(np.ones((5, 4)))}, "CSR"),
        ({"tx": np.full((5, 4), np.nan)}, "NaN"),
        ({"ty": np.ones((5, 3))}, "not one-hot"),
        ({"y": np.zeros((0, 3))}, "no train nodes"),
    ],
)
def test_bad_content(halograph, tmp_path, changes, words):
    assert words in refusal(halograph, tmp_path, write_planetoid(tmp_path / "toy", **changes))


@pytest.mark.parametrize(
    ("text", "words"), [("3", "out of range"), ("512 512", "twice"), ("512", "has 1 ids")]
)
def test_bad_test_index(halograph, tmp_path, text, words):
    folder = write_planetoid(tmp_path / "toy")
    (folder / "ind.toy.test.index").write_text(text)
    assert words in refusal(halograph, tmp_path, folder)


@pytest.mark.parametrize("suffix", ["tx", "ty", "graph"])
def test_damage_never_crashes(halograph, tmp_path, suffix):
    path = write_planetoid(tmp_path / "toy") / f"ind.toy.{suffix}"
    whole = path.read_bytes()
    for content in damaged_copies(whole, 24, seed=2):
        path.write_bytes(content)
        result = import_or_refuse(halograph, tmp_path, path.parent)
        assert result is None or len(content) == len(whole)


def test_a_prediction_has_the_self_loops_that_training_had(halograph, tmp_path):
    folder, run = write_planetoid(tmp_path / "toy"), tmp_path / "run"
    halograph("train", folder, "--model=sage", "--epochs=0", "-o", run)
    command = ("predict", folder, "--from", run, "--force", "-o", tmp_path / "out.h5")
    assert "left out 1 self loops" in halograph(*command).stderr
    with h5py.File(run / "model.h5", "r+") as model:
        del model.attrs["loops_dropped"]
    assert "self loops" not in halograph(*command).stderr
