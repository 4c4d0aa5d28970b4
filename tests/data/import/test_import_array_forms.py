"""Seeded properties of the array readers: the form of an array does not matter, nor does damage
crash them."""

import gzip

import numpy as np
import pytest
import scipy.io
from scipy import sparse

from importing import import_or_refuse, run_import

TYPES = "? i1 u1 <i2 >u2 <i4 >i8 <u8 <f2 >f4 <f8".split()
FORMS = ["C", "F", "csr", "csc", "coo", "pickled"]


def members(rng, key, matrix, form):
    """The arrays that hold `matrix` under `key`, in a random type that can."""
    dtype = rng.choice([name for name in TYPES if np.array_equal(matrix.astype(name), matrix)])
    if form in ("C", "F"):
        return {key: np.array(matrix, dtype, order=form)}
    if form == "pickled":
        return {key: sparse.csr_matrix(matrix).asformat(rng.choice(["csr", "csc"]))}
    held = sparse.coo_matrix(matrix).asformat(form)
    parts = {"data": held.data}
    if form == "coo":
        # Shuffled, with each value in two entries, of which one may be 0.
        order = rng.permutation(2 * held.nnz)
        halves = np.concatenate([held.data // 2, held.data - held.data // 2])
        parts = {"data": halves, "row": np.tile(held.row, 2), "col": np.tile(held.col, 2)}
        parts = {name: part[order] for name, part in parts.items()}
        dtype = dtype.replace("?", "i1")
    else:
        parts |= {"indices": held.indices.astype(rng.choice(["i8", ">u4"])), "indptr": held.indptr}
    parts |= {"data": parts["data"].astype(dtype), "shape": held.shape, "format": form}
    joint = rng.choice(["_", "."])
    return {key + joint + name: part for name, part in parts.items()}


def random_matrix(rng, rows, columns, top):
    return rng.integers(1, top + 1, (rows, columns)) * (rng.random((rows, columns)) < rng.random())


def random_graph(seed):
    """Six seeds in a row give each part every form. Some graphs need several blocks."""
    rng = np.random.default_rng(seed)
    nodes = rng.integers(4, 400 if seed % 2 else 12)
    matrices = {
        "adj": random_matrix(rng, nodes, nodes, rng.choice([1, 100])),
        "attr": random_matrix(rng, nodes, rng.integers(1, 200), rng.choice([1, 1000])),
        "labels": random_matrix(rng, nodes, rng.integers(2, 6), 1),
    }
    arrays = {}
    for shift, (key, matrix) in enumerate(matrices.items()):
        arrays |= members(rng, key, matrix, FORMS[(seed + seed // 6 + shift) % len(FORMS)])
    return matrices, arrays


@pytest.mark.parametrize("seed", range(18))
def test_any_form_gives_the_same_dataset(halograph, tmp_path, seed):
    matrices, arrays = random_graph(seed)
    (np.savez if seed % 3 else np.savez_compressed)(tmp_path / "graph.npz", **arrays)
    np.fill_diagonal(matrices["adj"], 0)  # this format is read without self loops
    assert_holds(run_import(halograph, tmp_path, "graph.npz", "--task=multilabel"), matrices)


def save_gzipped_market(path, matrix):
    with gzip.open(path, "wb") as file:
        scipy.io.mmwrite(file, matrix)


FILE_WRITERS = [
    ("npy", lambda path, matrix: np.save(path, np.asfortranarray(matrix))),
    ("npz", np.savez_compressed),
    ("npz", lambda path, matrix: sparse.save_npz(path, sparse.csc_matrix(matrix))),
    ("npz", lambda path, matrix: sparse.save_npz(path, sparse.coo_matrix(matrix))),
    ("mtx", lambda path, matrix: scipy.io.mmwrite(path, matrix.astype(float))),
    ("mtx.gz", lambda path, matrix: save_gzipped_market(path, sparse.coo_matrix(matrix))),
]


@pytest.mark.parametrize("seed", range(12))
def test_any_file_gives_the_same_dataset(halograph, tmp_path, seed):
    matrices = random_graph(seed)[0]
    if seed >= 6:  # SciPy then writes one triangle
        matrices["adj"] += matrices["adj"].T
    options = []
    for shift, option in enumerate(["edges", "features", "labels"]):
        suffix, write = FILE_WRITERS[(seed + shift) % len(FILE_WRITERS)]
        options += [f"--{option}", tmp_path / f"{option}.{suffix}"]
        write(options[-1], list(matrices.values())[shift])
    assert_holds(run_import(halograph, tmp_path, *options, "--task=multilabel"), matrices)


def assert_holds(data, matrices):
    targets, sources = matrices["adj"].T.nonzero()
    assert np.array_equal(data["edge_index"], [sources, targets])
    weights = data["edge_weight"] if "edge_weight" in data else np.ones(len(sources))
    assert np.array_equal(weights, matrices["adj"][sources, targets])
    assert np.array_equal(data["x"], matrices["attr"])
    assert np.array_equal(data["y"], matrices["labels"])


@pytest.mark.parametrize("form", ["F", "csr", "csc"])
def test_features_of_several_bands(halograph, tmp_path, form):
    rng = np.random.default_rng(0)
    x = random_matrix(rng, 33_000, 130, 100)
    x[100:17_000] = 0  # more empty rows than a block of offsets has
    np.savez(tmp_path / "graph.npz", edge_index=[[0], [1]], **members(rng, "x", x, form))
    assert np.array_equal(run_import(halograph, tmp_path, "graph.npz")["x"], x)


def test_unsound_arrays_never_crash(halograph, tmp_path):
    """The archive is sound, so that no checksum stops the damage."""
    results = []
    for seed in range(0, 48, 2):
        rng = np.random.default_rng(seed)
        arrays = random_graph(seed)[1]
        key = rng.choice([key for key in arrays if np.ndim(arrays[key])])
        if sparse.issparse(arrays[key]):
            arrays[key].indptr[-1] += 1
        else:
            array = np.array(arrays[key], np.int64)
            array.flat[rng.integers(array.size or 1) :] += rng.choice([-1, 1, 2**31, 2**62])
            arrays[key] = array[: rng.choice([None, None, -1])]
        np.savez(tmp_path / "graph.npz", **arrays)
        results.append(import_or_refuse(halograph, tmp_path, "graph.npz"))
    assert results.count(None) > len(results) // 2
