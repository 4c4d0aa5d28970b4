"""Sizes and offsets past 32 bits. `make test-slow` runs these; CI does not."""

import os
import shutil
import zipfile

import h5py
import numpy as np
import pytest
from scipy import sparse

pytestmark = pytest.mark.slow

WIDTH = 1024
BLOCK = 8192
GB = 10**9


@pytest.fixture
def folder(tmp_path):
    """pytest would keep the gigabytes."""
    yield tmp_path
    shutil.rmtree(tmp_path)


def peak_bytes(halograph, folder, *args):
    """Runs the program. Its peak includes that of this process so far, so keep that small."""
    with (folder / "log").open("w") as log:
        process = halograph.start(*args, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, (folder / "log").read_text()
    print(f"{args[0]}: peak memory {usage.ru_maxrss * 1024 / GB:.2f} GB")
    return usage.ru_maxrss * 1024


def blocks(nodes):
    return (np.arange(first, min(first + BLOCK, nodes)) for first in range(0, nodes, BLOCK))


def ring(nodes):
    return np.stack([np.arange(nodes), np.roll(np.arange(nodes), -1)])


def rows_of(nodes, dtype=np.float32):
    """Each row holds its own number once, so a row from a wrong offset shows."""
    rows = np.zeros((len(nodes), WIDTH), dtype)
    rows[np.arange(len(nodes)), nodes % (WIDTH - 1)] = nodes + 1
    return rows


def assert_rows(x, nodes):
    assert x.shape == (len(nodes), WIDTH)
    for first in range(0, len(nodes), BLOCK):
        assert np.array_equal(x[first : first + BLOCK], rows_of(nodes[first : first + BLOCK]))


def write_member(archive, name, dtype, shape, parts):
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(member, header)
        for part in parts:
            member.write(np.asarray(part, dtype).tobytes())


@pytest.mark.parametrize("method", ["STORED", "DEFLATED"])
def test_a_zip_member_past_4_gib(halograph, folder, method):
    nodes = 560_000
    y = np.arange(nodes) % 7
    compression = getattr(zipfile, f"ZIP_{method}")
    with zipfile.ZipFile(folder / "graph.npz", "w", compression, compresslevel=1) as archive:
        write_member(archive, "x", "f8", (nodes, WIDTH), map(rows_of, blocks(nodes)))
        write_member(archive, "y", "i8", (nodes,), [y])
        write_member(archive, "edge_index", "i8", (2, nodes), ring(nodes))
        assert archive.getinfo("x.npy").file_size > 2**32
    assert peak_bytes(halograph, folder, "import", "graph.npz", "-o", "data.h5") < 0.5 * GB
    with h5py.File(folder / "data.h5") as file:
        assert_rows(file["x"], np.arange(nodes))
        assert np.array_equal(file["y"], y)
        assert np.array_equal(file["edge_index"], np.roll(ring(nodes), 1, axis=1))


def test_a_table_past_2_gib(halograph, folder):
    nodes, width = 1_000_000, 450
    filler = ",0.25" * (width - 2)
    with (folder / "x.csv").open("w") as file:
        file.write("id," + ",".join(f"f{column}" for column in range(width)) + "\n")
        for node in reversed(range(nodes)):
            file.write(f"{node},{node}.5{filler},{-node}\n")
        assert file.tell() > 2**31
    np.savetxt(folder / "edges.csv", ring(nodes).T, "%d", ",")
    options = "--edges edges.csv --features x.csv -o data.h5".split()
    assert peak_bytes(halograph, folder, "import", *options) < 0.6 * GB
    with h5py.File(folder / "data.h5") as file:
        assert file["x"].shape == (nodes, width)
        for block in blocks(nodes):
            expected = np.full((len(block), width), 0.25)
            expected[:, 0], expected[:, -1] = block + 0.5, -block
            assert np.array_equal(file["x"][block[0] : block[-1] + 1], expected)


def test_more_than_2_to_the_31_feature_values(halograph, folder):
    nodes = 2**31 // WIDTH + 20_000
    order = np.random.default_rng(0).permutation(nodes).astype(np.int32)
    x = sparse.coo_matrix((order + 1, (order, order % (WIDTH - 1))), (nodes, WIDTH))
    arrays = {f"x_{part}": getattr(x, part) for part in ("data", "row", "col", "shape")}
    np.savez(folder / "graph.npz", edge_index=ring(nodes), **arrays)
    assert peak_bytes(halograph, folder, "import", "graph.npz", "-o", "data.h5") < GB
    with h5py.File(folder / "data.h5") as file:
        assert_rows(file["x"], np.arange(nodes))

    # With one part, the offsets in its own file pass the limit too.
    assert peak_bytes(halograph, folder, "partition", "data.h5", "--parts", 1, "-o", "parts") < GB
    with h5py.File(folder / "parts" / "part-00000.h5") as file:
        stored = file["dataset_index"][()][file["x_node"][()]]
        assert np.array_equal(np.sort(stored), np.arange(nodes))
        assert_rows(file["x"], stored)


def test_more_than_2_to_the_31_edges(halograph, folder):
    """A complete graph without self loops, in CSC."""
    nodes = 46_400
    degree, edges = nodes - 1, nodes * (nodes - 1)
    assert edges > 2**31
    every = np.arange(nodes, dtype=np.uint16)
    with zipfile.ZipFile(folder / "graph.npz", "w") as archive:
        write_member(archive, "adj_format", "S3", (), [b"csc"])
        write_member(archive, "adj_shape", "i8", (2,), [nodes, nodes])
        write_member(archive, "adj_indptr", "i8", (nodes + 1,), [np.arange(nodes + 1) * degree])
        write_member(archive, "adj_data", "?", (edges,), [np.ones(degree, bool)] * nodes)
        write_member(archive, "adj_indices", "u2", (edges,), (np.delete(every, n) for n in every))
    assert peak_bytes(halograph, folder, "import", "graph.npz", "-o", "data.h5") < 4.5 * edges
    with h5py.File(folder / "data.h5") as file:
        assert file["edge_index"].shape == (2, edges)
        for node in [*range(0, nodes, 997), *range(2**31 // degree - 1, nodes)]:
            sources, targets = file["edge_index"][:, node * degree : (node + 1) * degree]
            assert np.array_equal(sources, np.delete(every, node)) and (targets == node).all()
