"""Wide features that are mostly zero stay sparse from their source to the parts."""

import json
import pickle
import re
import shutil

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse

from importing import read_arrays, refusal, run_import
from partition_sets import read_file, read_parts
from sparse_features import (
    DAMAGE,
    NODES,
    WIDTH,
    assert_same,
    import_matrix,
    import_typed,
    random_features,
    ring,
    store_dense,
    store_sparse,
    stored,
    version,
    write_graph,
)
from training import predict_logits, read_metrics

X = random_features()
SMALL_MODEL = ("--model", "gcn", "--hidden", 4, "--threads", 1)


@pytest.fixture(scope="module")
def dataset(halograph, tmp_path_factory):
    return import_matrix(halograph, tmp_path_factory.mktemp("sparse"), X)


@pytest.fixture(scope="module")
def parts(halograph, dataset):
    halograph("partition", dataset.path, "--parts", 3, "-o", dataset.path.parent / "parts")
    return dataset.path.parent / "parts"


def fingerprint(halograph, path):
    return json.loads(halograph("info", path, "--json").stdout)["fingerprint"]


def test_a_sparse_matrix_is_stored_as_csr(halograph, dataset):
    assert "x" not in dataset and version(dataset.path) == 2
    assert_same(stored(dataset, WIDTH), X)
    assert f"100,000, stored sparse with {X.nnz:,} nonzero values" in dataset.stdout
    assert fingerprint(halograph, dataset.path) == dataset.fingerprint


def scrambled(matrix):
    """In no order, with each entry in two halves, and with entries that are or add up to zero."""
    own = matrix.tocoo()
    rows, columns = np.r_[own.row, own.row, 1, 1, 1], np.r_[own.col, own.col, 5, 7, 7]
    values = np.r_[own.data / 2, own.data / 2, 0, 3, -3]
    order = np.random.default_rng(0).permutation(len(rows))
    return scipy.sparse.coo_matrix((values[order], (rows[order], columns[order])), own.shape)


def scrambled_rows(matrix):
    own = scrambled(matrix)
    order = np.argsort(own.row, kind="stable")
    indptr = np.searchsorted(own.row[order], np.arange(own.shape[0] + 1))
    return scipy.sparse.csr_matrix((own.data[order], own.col[order], indptr), own.shape)


CONTAINERS = {
    "coo.npz": lambda path: scipy.sparse.save_npz(path, scrambled(X)),
    "csr.npz": lambda path: scipy.sparse.save_npz(path, scrambled_rows(X)),
    "csc.npz": lambda path: scipy.sparse.save_npz(path, X.tocsc()),
    "x.mtx": lambda path: scipy.io.mmwrite(path, scrambled(X)),
    "dense.npy": lambda path: np.save(path, X.toarray()),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_gives_the_same_dataset(halograph, tmp_path, dataset, name):
    CONTAINERS[name](tmp_path / name)
    data = run_import(halograph, tmp_path, *write_graph(tmp_path), "--features", name)
    (tmp_path / name).unlink()
    assert_same(stored(data, WIDTH), X)
    assert data.fingerprint == dataset.fingerprint


@pytest.mark.parametrize("form", [scipy.sparse.csr_matrix, scrambled])
def test_many_blocks_of_the_widest_features_reach_the_parts(halograph, tmp_path, form):
    """They would take over a terabyte if anything made them dense."""
    x = random_features(20_000, 2**24, per_row=8)
    long_row = scipy.sparse.csr_matrix((np.ones(300), ([7] * 300, np.arange(300) * 9)), x.shape)
    data = import_matrix(halograph, tmp_path, form(x + long_row))
    assert_same(stored(data, 2**24), x + long_row)
    halograph("partition", data.path, "--parts", 2, "-o", tmp_path / "parts")
    assert_parts_hold(tmp_path / "parts", x + long_row)


@pytest.mark.parametrize(("width", "is_sparse"), [(80_000, False), (80_001, True)])
def test_up_to_64_mb_stay_dense_and_at_version_1(halograph, tmp_path, width, is_sparse):
    x = random_features(width=width)
    data = import_matrix(halograph, tmp_path, x)
    assert ("x" in data, version(data.path)) == (not is_sparse, 1 + is_sparse)
    assert_same(stored(data, width) if is_sparse else scipy.sparse.csr_matrix(data["x"]), x)
    data.path.unlink()


@pytest.mark.optimised
@pytest.mark.parametrize(
    ("ones", "is_sparse"),
    [
        (slice(4_002_000), True),
        (slice(4_002_001), False),
        (slice(-4_002_000, None), True),
        (slice(-4_002_001, None), False),
    ],
)
def test_a_quarter_of_all_values_decides_wherever_they_are(halograph, tmp_path, ones, is_sparse):
    x = np.zeros((2001, 8000), np.int8)
    x.ravel()[ones] = 1
    np.save(tmp_path / "x.npy", x)
    data = run_import(halograph, tmp_path, *write_graph(tmp_path, 2001)[:2], "--features", "x.npy")
    data.path.unlink()
    assert np.array_equal(stored(data, 8000).toarray() if is_sparse else data["x"], x)


def test_lists_of_indices_may_be_unsorted_and_repeat(halograph, tmp_path):
    lists = {
        node: [*X[node].indices.tolist()[::-1], *X[node].indices.tolist()[:1]]
        for node in range(NODES)
    }
    (tmp_path / "x.json").write_text(json.dumps(dict(reversed(lists.items()))))
    np.save(tmp_path / "edges.npy", ring())
    data = run_import(halograph, tmp_path, "--edges", "edges.npy", "--features", "x.json")
    order = data["node_id"] if "node_id" in data else np.arange(NODES)
    assert_same(stored(data, WIDTH), (X != 0)[order])


@pytest.mark.parametrize("rule", ["zero", "mean"])
def test_missing_values_and_rows_beside_lists_are_filled(halograph, tmp_path, rule):
    sizes = np.arange(NODES) % 4 - 1.0
    sizes[5] = np.nan
    rows = [
        f'{node},{sizes[node]},"{X[node].indices.tolist()}"' for node in range(NODES) if node != 9
    ]
    (tmp_path / "x.csv").write_text("\n".join(["id,size,words", *rows]))
    (tmp_path / "nodes.csv").write_text("\n".join(["id", *map(str, range(NODES))]))
    options = ("--nodes", "nodes.csv", "--features", "x.csv", "--missing", rule)
    data = run_import(halograph, tmp_path, *write_graph(tmp_path)[:2], *options)
    given = np.arange(NODES) != 9
    means = np.r_[np.nanmean(sizes[given]), (X != 0)[given].sum(axis=0).A1 / (NODES - 1)]
    fills = np.float32(means) * (rule == "mean")
    sizes[5] = fills[0]
    expected = scipy.sparse.hstack([sizes[:, None], X != 0]).tolil()
    expected[9] = fills
    np.testing.assert_array_equal(data["feature_fills"], fills)
    assert_same(stored(data, WIDTH + 1), expected)


@pytest.mark.parametrize("rule", ["zero", "mean"])
def test_nan_in_a_sparse_matrix_is_filled(halograph, tmp_path, rule):
    x, expected = X.tolil(), X.tolil()
    x[1, WIDTH - 1] = np.nan
    expected[1, WIDTH - 1] = X[:, WIDTH - 1].sum() / (NODES - 1) * (rule == "mean")
    data = import_matrix(halograph, tmp_path, x.tocsr(), "--missing", rule)
    assert_same(stored(data, WIDTH), expected)


def test_planetoid_stays_sparse_and_drops_columns(halograph, tmp_path):
    y, test = np.eye(3)[np.arange(NODES) % 3], np.arange(NODES, 190, -1)
    graph = {node: [(node + 1) % (NODES + 1)] for node in range(NODES + 1)}
    files = {"y": y[:6], "allx": X[:190], "ally": y[:190], "tx": X[190:], "ty": y[190:]}
    (tmp_path / "toy").mkdir()
    for name, value in (files | {"graph": graph}).items():
        (tmp_path / "toy" / f"ind.toy.{name}").write_bytes(pickle.dumps(value, 2))
    np.savetxt(tmp_path / "toy" / "ind.toy.test.index", test, "%d")
    expected = X[[*range(190), 1, *range(NODES - 1, 189, -1)]]
    assert_same(stored(run_import(halograph, tmp_path, "toy"), WIDTH), expected)
    gone = X.indices[0]
    data = run_import(halograph, tmp_path, "toy", "--drop-columns", gone + 1)
    assert_same(stored(data, WIDTH - 1), expected[:, np.arange(WIDTH) != gone])


@pytest.mark.parametrize(
    ("values", "words"),
    [(np.arange(NODES) % 3, "alone decides the label"), (np.arange(NODES), "whole number")],
)
def test_a_sparse_column_that_leaks_is_found(halograph, tmp_path, values, words):
    x = scipy.sparse.hstack([X[:, :700], values[:, None], X[:, 700:]])
    scipy.sparse.save_npz(tmp_path / "x.npz", x)
    message = refusal(halograph, tmp_path, *write_graph(tmp_path), "--features", "x.npz")
    assert "'701'" in message and words in message


def test_sparse_labels_would_still_be_held_dense(halograph, tmp_path):
    (tmp_path / "y.mtx").write_text(
        "%%MatrixMarket matrix coordinate real general\n2000 999999 0\n"
    )
    message = refusal(halograph, tmp_path, *write_graph(tmp_path, 2000)[:2], "--labels", "y.mtx")
    assert "would be held dense" in message


# Parts


def assert_parts_hold(folder, x, name="x_sparse", node_type=0, first=0):
    manifest = read_file(folder / "manifest.h5")
    assert manifest["format_version"] == 2
    for index, part in enumerate(read_parts(folder)):
        nodes = part["dataset_index"][part["x_node"]] - first
        types = part["node_type"][part["x_node"]] if "node_type" in part else np.zeros(len(nodes))
        assert_same(
            stored(part, x.shape[1], name),
            x[nodes if name == "x_sparse" else nodes[types == node_type]],
        )
        assert manifest["feature_entries"][index, node_type] == x[nodes[types == node_type]].nnz
        assert part["format_version"] == 2


def test_parts_are_sparse(parts):
    assert_parts_hold(parts, X)


def test_more_parts_than_are_open_at_once(halograph, tmp_path, dataset):
    halograph("partition", dataset.path, "--parts", 25, "-o", tmp_path / "parts")
    assert_parts_hold(tmp_path / "parts", X)


def test_dense_parts_stay_at_version_1_and_count_their_entries(halograph, tmp_path):
    x = random_features(width=30)
    data = import_matrix(halograph, tmp_path, x)
    halograph("partition", data.path, "--parts", 2, "-o", tmp_path / "parts")
    assert {version(path) for path in (tmp_path / "parts").glob("*.h5")} == {1}
    counts = [[np.count_nonzero(part["x"])] for part in read_parts(tmp_path / "parts")]
    assert read_file(tmp_path / "parts" / "manifest.h5")["feature_entries"].tolist() == counts


def test_each_type_has_its_own_storage(halograph, tmp_path):
    users = random_features(width=7)
    data = import_typed(halograph, tmp_path, users, X)
    np.testing.assert_array_equal(data["x_by_type/user"], users.toarray())
    assert_same(stored(data, WIDTH, "x_sparse_by_type/item"), X)
    assert fingerprint(halograph, data.path) == data.fingerprint
    halograph("partition", data.path, "--parts", 2, "-o", tmp_path / "parts")
    assert_parts_hold(tmp_path / "parts", X, "x_sparse_by_type/item", 1, NODES)


def test_types_of_one_width_share_a_sparse_array(halograph, tmp_path):
    both = scipy.sparse.vstack([random_features(seed=1), X]).tocsr()
    data = import_typed(halograph, tmp_path, both[:NODES], X)
    assert_same(stored(data, WIDTH), both)
    halograph("partition", data.path, "--parts", 2, "-o", tmp_path / "parts")
    assert_parts_hold(tmp_path / "parts", both, node_type=1)


@pytest.mark.parametrize("item_width", [None, 40, 23])
def test_storage_does_not_change_what_is_learned(halograph, tmp_path, item_width):
    x = random_features(width=40)
    if item_width:
        dense = import_typed(halograph, tmp_path, x, random_features(width=item_width, seed=1)).path
    else:
        dense = import_matrix(halograph, tmp_path, x).path
    sparse = store_sparse(shutil.copy(dense, tmp_path / "sparse.h5"))
    for path in dense, sparse:
        halograph("train", path, *SMALL_MODEL, "--epochs", 3, "-o", path.with_suffix(""), ranks=2)
    losses = [[line["loss"] for line in read_metrics(tmp_path / run)] for run in ("out", "sparse")]
    np.testing.assert_allclose(*losses, rtol=1e-5)
    logits = [predict_logits(halograph, path, tmp_path / "out") for path in (dense, sparse)]
    np.testing.assert_allclose(*logits, atol=1e-5)


@pytest.mark.optimised
def test_a_dense_dataset_of_before_keeps_its_runs(halograph, tmp_path, dataset):
    old = store_dense(shutil.copy(dataset.path, tmp_path / "old.h5"))
    then = fingerprint(halograph, old)
    assert then != dataset.fingerprint
    halograph("partition", old, "--parts", 2, "-o", tmp_path / "parts")
    assert_parts_hold(tmp_path / "parts", X)
    assert fingerprint(halograph, tmp_path / "parts") == then
    run = (*SMALL_MODEL, "-o", tmp_path / "run")
    halograph("train", old, *run, "--epochs", 1)
    old.unlink()
    halograph("partition", dataset.path, "--parts", 1, "-o", tmp_path / "fresh")
    error = halograph.error("train", tmp_path / "fresh", *run, "--epochs", 2, "--resume")
    assert "give that dataset in the place of its parts" in error
    done = halograph("train", dataset.path, *run, "--epochs", 2, "--resume")
    assert "after epoch 1 of 2" in done.stderr
    other = import_matrix(halograph, tmp_path, X * 2)
    assert other.fingerprint in halograph.error(
        "train", other.path, *run, "--epochs", 3, "--resume"
    )


def test_one_hot_groups_are_found_among_sparse_features(halograph, tmp_path):
    nodes = np.arange(NODES)
    x = np.zeros((NODES, 6))
    x[nodes, nodes % 2] = x[nodes[:-1], 2 + nodes[:-1] % 2] = x[nodes, 4 + nodes // 2 % 2] = x[
        0, 5
    ] = 1
    path = store_sparse(import_matrix(halograph, tmp_path, scipy.sparse.csr_matrix(x)).path)
    with h5py.File(path, "r+") as file:
        file["feature_names"] = ["city_a", "city_b", "gap_a", "gap_b", "both_a", "both_b"]
    halograph("partition", path, "--parts", 1, "-o", tmp_path / "parts")
    stems = read_arrays(tmp_path / "parts" / "manifest.h5")["one_hot_stems"]
    assert stems.tolist() == [5, 5, 0, 0, 0, 0]


# Files that were edited


def test_stored_zeros_and_other_types_of_numbers_change_nothing(halograph, tmp_path, dataset):
    path = shutil.copy(dataset.path, tmp_path / "edited.h5")
    with h5py.File(path, "r+") as file:
        del file["x_sparse"]
        file["x_sparse/indptr"] = np.uint32(X.indptr + (np.arange(NODES + 1) > 1))
        file["x_sparse/indices"] = np.int64(np.insert(X.indices, X.indptr[1], 4))
        file["x_sparse/data"] = np.float64(np.insert(X.data, X.indptr[1], 0))
    assert fingerprint(halograph, path) == dataset.fingerprint


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_dataset_gets_one_error(halograph, tmp_path, dataset, damage):
    path, (change, words) = shutil.copy(dataset.path, tmp_path / "bad.h5"), DAMAGE[damage]
    with h5py.File(path, "r+") as file:
        change(file["x_sparse"])
    assert re.search(f"bad.h5: x_sparse/{words}.*; ", halograph.error("info", path))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda file: file.attrs.update(features=0), "the attribute 'features' gives x_sparse 0"),
        (lambda file: file.create_dataset("x", data=np.ones((NODES, 2))), "both x and x_sparse"),
        (lambda file: file.create_group("x_by_type"), "both x_sparse and x_by_type"),
        (lambda file: file.pop("x_sparse/indices"), "lacks the array 'x_sparse/indices'"),
    ],
)
def test_an_incomplete_or_double_matrix_is_refused(halograph, tmp_path, dataset, change, words):
    path = shutil.copy(dataset.path, tmp_path / "bad.h5")
    with h5py.File(path, "r+") as file:
        change(file)
    assert words in halograph.error("info", path)


@pytest.mark.parametrize("damage", ["falling", "few rows", "high index", "nan"])
def test_a_damaged_part_gets_one_error(halograph, tmp_path, parts, damage):
    folder, (change, words) = shutil.copytree(parts, tmp_path / "parts"), DAMAGE[damage]
    with h5py.File(folder / "part-00001.h5", "r+") as file:
        change(file["x_sparse"])
    message = halograph.error("train", folder, *SMALL_MODEL, "-o", tmp_path / "run")
    assert re.search(f"part-00001.h5: x_sparse/{words}.*; restore the whole", message)
