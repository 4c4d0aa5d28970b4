"""HDF5 serves zeros for what was declared but not written. No reader may take them for data."""

import shutil

import h5py
import numpy as np
import pytest

from importing import all_arrays
from partition_sets import random_graph, save

NODES = 60
CHUNKED = {"chunks": (16, 5)}
COMPRESSED = {**CHUNKED, "compression": "gzip", "shuffle": True}
GROWING = {**CHUNKED, "maxshape": (None, 5)}


@pytest.fixture(scope="module")
def made(halograph, tmp_path_factory):
    """A dataset, its parts, and a run with a checkpoint."""
    folder = tmp_path_factory.mktemp("made")
    source = save(folder / "graph.npz", random_graph(0, NODES, 300, weighted=True))
    halograph("import", source, "-o", folder / "data.h5")
    halograph("partition", folder / "data.h5", "--parts", 2, "-o", folder / "parts")
    halograph(*training(folder), "--epochs", 2)
    return folder


def training(folder):
    return ["train", folder / "parts", "--checkpoint-every", 1, "-o", folder / "run"]


@pytest.fixture
def data(made, tmp_path):
    return shutil.copy(made / "data.h5", tmp_path / "data.h5")


def declare(path, name, libver=None, written=None, **layout):
    """Makes an array anew, with only the values at `written`. Returns all that it had."""
    with h5py.File(path, "r+", libver=libver) as file:
        values = file[name][()]
        file.move(name, f"old {len(file)}")  # HDF5 would reuse its space, with the values in it
        array = file.create_dataset(name, values.shape, values.dtype, **layout)
        if written is not None:
            array[written] = values[written]
    return values


def fingerprint(halograph, path, **how):
    return halograph("info", path, **how).stdout.split("fingerprint")[1].split()[0]


@pytest.mark.parametrize("name", ["x", "y", "split", "edge_index", "edge_weight"])
def test_each_array_of_a_dataset(halograph, data, name):
    declare(data, name)
    assert f"data.h5: '{name}' was declared but never written" in halograph.error("info", data)


@pytest.mark.parametrize("libver", [None, "latest"])
@pytest.mark.parametrize("layout", [CHUNKED, COMPRESSED, GROWING, {**CHUNKED, "fillvalue": 1}])
def test_chunks(halograph, made, data, layout, libver):
    declare(data, "x", libver, np.s_[:], **layout)
    assert fingerprint(halograph, data) == fingerprint(halograph, made / "data.h5")
    declare(data, "x", libver, np.s_[16:], **layout)
    assert "'x' was written only in part, to 3 of its 4 chunks" in halograph.error("info", data)
    declare(data, "x", libver, **layout)
    assert "'x' was declared but never written" in halograph.error("info", data)


def test_zeros_that_were_written_are_data(halograph, data):
    with h5py.File(data, "r+") as file:
        del file["x"], file["split"]
        file.create_dataset("x", data=np.zeros((NODES, 5), "f4"), **COMPRESSED)
        compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        compact.set_layout(h5py.h5d.COMPACT)
        file.create_dataset("split", data=np.zeros(NODES, "u1"), dcpl=compact)
        file.create_dataset("scratch", (10,), "f4")  # which nothing reads
    halograph("info", data)


@pytest.mark.parametrize("chunks", [None, (2, 1 << 20)])
def test_a_vast_array_takes_no_memory(halograph, tmp_path, data, chunks):
    with h5py.File(data, "r+") as file:
        del file["edge_index"], file["edge_weight"]
        edges = file.create_dataset("edge_index", (2, 1 << 40), "i4", chunks=chunks)
        if chunks:
            edges[:, :10] = 1
    assert "'edge_index' was" in halograph.error("info", data, timeout=20)
    error = halograph.error("partition", data, "--parts", 2, "-o", tmp_path / "parts", timeout=20)
    assert "'edge_index' was" in error


def test_contiguous_edges_that_stop_early(halograph, data):
    declare(data, "edge_index", written=np.s_[:, :200])
    assert "'edge_index' ends in 8 or more edges from node 0" in halograph.error("info", data)


def test_contiguous_features_that_stop_early(halograph, data):
    x = declare(data, "x", written=np.s_[: NODES // 2])
    assert "'x' ends in" in halograph.error("info", data)
    x[NODES // 2 :] = 0
    with h5py.File(data, "r+") as file:
        del file["x"]
        file.create_dataset("x", data=x, chunks=True)
    halograph("info", data)


def test_external_files(halograph, made, tmp_path, data):
    first, second = tmp_path / "first.raw", tmp_path / "second.raw"
    external = [(str(first), 8, 400), (str(second), 0, h5py.h5f.UNLIMITED)]
    values = declare(data, "x", external=external).tobytes()
    assert "first.raw, which cannot be found" in halograph.error("info", data)
    first.write_bytes(bytes(8) + values[:400])
    second.write_bytes(values[400:-4])
    assert "second.raw, which has only 796 of its 800 bytes" in halograph.error("info", data)
    second.write_bytes(values[400:])
    whole = fingerprint(halograph, made / "data.h5")
    assert fingerprint(halograph, data) == whole
    declare(data, "x", external=[("first.raw", 8, 400), ("second.raw", 0, 800)])
    assert fingerprint(halograph, data, cwd=tmp_path) == whole
    assert fingerprint(halograph, data, env={"HDF5_EXTFILE_PREFIX": "${ORIGIN}"}) == whole


def make_virtual(path, pieces):
    """Makes x of 30 rows from each (file, array)."""
    layout = h5py.VirtualLayout((NODES, 5), "f4")
    for i, piece in enumerate(pieces):
        layout[30 * i : 30 * i + 30] = h5py.VirtualSource(*piece, (NODES, 5))[30 * i : 30 * i + 30]
    with h5py.File(path, "r+") as file:
        del file["x"]
        file.create_virtual_dataset("x", layout)


def test_virtual_arrays(halograph, made, tmp_path, data):
    source = shutil.copy(data, tmp_path / "source.h5")
    whole = fingerprint(halograph, data)
    with h5py.File(data, "r+") as file:
        file["own"] = file["x"][()]
    for name in ("source.h5", str(source), "/moved/source.h5"):
        make_virtual(data, [(".", "own"), (name, "x")])
        assert fingerprint(halograph, data) == whole

    for pieces, expected in [
        ([(".", "own")], "has no source for 150 of its 300 values"),
        ([(".", "own"), ("absent.h5", "x")], "source in absent.h5 is missing"),
        ([(".", "own"), ("source.h5", "z")], "'z' cannot be opened"),
        ([(".", "own"), (".", "x")], "is still virtual"),
    ]:
        make_virtual(data, pieces)
        assert expected in halograph.error("info", data)

    make_virtual(data, [(".", "own"), ("source.h5", "x")])
    declare(source, "x", written=np.s_[16:], **CHUNKED)  # all that is taken from it
    assert fingerprint(halograph, data) == whole
    declare(source, "x", written=np.s_[:48], **CHUNKED)
    assert "source.h5 was written only in part" in halograph.error("info", data)
    declare(source, "x")
    assert "source.h5 was declared but never written" in halograph.error("info", data)


def test_a_checkpoint(halograph, made, tmp_path):
    folder = shutil.copytree(made, tmp_path / "copy")
    declare(folder / "run" / "checkpoint.h5", "adam_squares")
    error = halograph.error(*training(folder), "--epochs", 4, "--resume")
    assert "checkpoint.h5: 'adam_squares' was declared but never written" in error


def largest_array(path):
    with h5py.File(path, "r") as file:
        return max(all_arrays(file), key=lambda entry: entry[1].size)[0]


@pytest.mark.parametrize(
    ("pattern", "name"),
    [("parts/manifest.h5", "cut_edges"), ("parts/part-00001.h5", "x"), ("run/model.h5", None)],
)
def test_parts_and_models(halograph, made, tmp_path, pattern, name):
    folder = shutil.copytree(made, tmp_path / "copy")
    name = name or largest_array(folder / pattern)
    declare(folder / pattern, name)
    error = halograph.error(
        "predict", folder / "parts", "--from", folder / "run", "-o", tmp_path / "out.csv"
    )
    assert f"{pattern}: '{name}' was declared but never written" in error
