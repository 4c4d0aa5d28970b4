"""Graphs with wide, mostly zero features, and sparse arrays as docs/formats.md describes them."""

import h5py
import numpy as np
import scipy.sparse

from importing import run_import

NODES, WIDTH = 200, 100_000  # 80 MB if dense
KEYS = ("indptr", "indices", "data")


def random_features(rows=NODES, width=WIDTH, seed=0, per_row=6):
    """Eighths, whose sums are exact. The last column is used, and the second row is empty."""
    rng = np.random.default_rng(seed)
    count = rows * per_row
    at = np.append(rng.choice(np.delete(np.arange(rows), 1), count - 1), 0)
    columns = np.append(rng.integers(0, width, count - 1), width - 1)
    values = np.float32(rng.integers(1, 17, count) / 8)
    return scipy.sparse.csr_matrix((values, (at, columns)), (rows, width))


def ring(nodes=NODES):
    return np.stack([np.arange(nodes), (np.arange(nodes) + 1) % nodes])


def write_graph(folder, nodes=NODES):
    """Returns import's options for all but the features."""
    np.save(folder / "edges.npy", ring(nodes))
    np.save(folder / "y.npy", np.arange(nodes) % 3)
    return "--edges", folder / "edges.npy", "--labels", folder / "y.npy"


def import_matrix(halograph, folder, matrix, *options):
    scipy.sparse.save_npz(folder / "x.npz", matrix, compressed=False)
    graph = write_graph(folder, matrix.shape[0])
    return run_import(halograph, folder, *graph, "--features", "x.npz", *options)


def import_typed(halograph, folder, users, items):
    scipy.sparse.save_npz(folder / "users.npz", users)
    scipy.sparse.save_npz(folder / "items.npz", items)
    write_graph(folder)
    np.savetxt(folder / "edges.csv", ring().T, "%d", ",", header="source,target", comments="")
    features = ("--features", "user=users.npz", "--features", "item=items.npz")
    edges = ("--edges", "user:likes:item=edges.csv")
    return run_import(halograph, folder, *edges, *features, "--labels", "user=y.npy")


def stored(arrays, width, name="x_sparse"):
    indptr, indices, data = (arrays[f"{name}/{key}"][()] for key in KEYS)
    assert (indptr.dtype, indices.dtype, data.dtype) == (np.int64, np.int32, np.float32)
    matrix = scipy.sparse.csr_matrix((data, indices, indptr), (len(indptr) - 1, width))
    assert matrix.has_canonical_format and data.all()
    return matrix


def assert_same(found, expected):
    assert found.shape == expected.shape
    assert (found != scipy.sparse.csr_matrix(expected, dtype=np.float32)).nnz == 0


def version(path):
    with h5py.File(path) as file:
        return file.attrs["format_version"]


def store_sparse(path):
    """Rewrites a dataset's features as sparse ones, however small they are."""
    with h5py.File(path, "r+") as file:
        names = ["x"] if "x" in file else [f"x_by_type/{name}" for name in file["x_by_type"]]
        for name in names:
            matrix = scipy.sparse.csr_matrix(file[name][()])
            for key in KEYS:
                file[f"x_sparse{name[1:]}/{key}"] = getattr(matrix, key)
        del file[names[0].split("/")[0]]
        file.attrs["format_version"] = 2
    return path


def store_dense(path):
    """As it was written before there were sparse features."""
    with h5py.File(path, "r+") as file:
        file.create_dataset("x", data=stored(file, file.attrs["features"]).toarray(), chunks=True)
        del file["x_sparse"]
        file.attrs["format_version"] = 1
    return path


def set_value(key, at, value):
    def change(group):
        group[key][at] = value(group[key]) if callable(value) else value

    return change


def shorten(key):
    def change(group):
        values = group[key][:-1]
        del group[key]
        group[key] = values

    return change


# Of a matrix whose first row has two entries or more: the change, and the array that is named.
DAMAGE = {
    "falling": (set_value("indptr", 3, 0), r"indptr\[3\] is 0"),
    "negative offset": (set_value("indptr", 3, -4), r"indptr\[3\] is -4"),
    "far offset": (set_value("indptr", 3, 2**31 - 1), r"indptr\[3\] is 2147483647"),
    "late start": (set_value("indptr", 0, 1), r"indptr\[0\] is 1"),
    "early end": (set_value("indptr", -1, lambda own: own[-1] - 1), r"indptr\[\d+\]"),
    "few rows": (shorten("indptr"), "indptr"),
    "few values": (shorten("data"), "indices.* data"),
    "high index": (set_value("indices", 1, WIDTH), rf"indices\[1\] is {WIDTH}"),
    "negative index": (set_value("indices", 0, -1), r"indices\[0\] is -1"),
    "unsorted": (set_value("indices", 0, WIDTH - 1), r"indices\[1\].*must rise"),
    "repeated": (set_value("indices", 1, lambda own: own[0]), r"indices\[1\].*must rise"),
    "nan": (set_value("data", 2, np.nan), r"data\[2\].*finite"),
    "infinite": (set_value("data", 2, -np.inf), r"data\[2\].*finite"),
}
