"""A damaged partition set gives one message, with the file and a remedy."""

import os
import shutil

import h5py
import numpy as np
import pytest

from partition_sets import random_graph, save

PART = "part-00001.h5"


@pytest.fixture(scope="module")
def originals(halograph, tmp_path_factory):
    work = tmp_path_factory.mktemp("sets")
    graph = random_graph(0, 60, 300, weighted=True)
    save(work / "g.npz", graph)
    save(work / "other.npz", {**graph, "x": graph["x"] + 1})
    for name, source, layout in [
        ("csr", "g", "csr"),
        ("coo", "g", "coo"),
        ("other", "other", "csr"),
    ]:
        halograph(
            "partition", f"{source}.npz", "--parts=3", "--format", layout, "-o", name, cwd=work
        )
    return work


def swap(path, _):
    other, spare = path.with_name("part-00002.h5"), path.with_name("spare")
    path.rename(spare)
    other.rename(path)
    spare.rename(other)


def write_foreign(path, _):
    with h5py.File(path, "w") as file:
        file["x"] = [1, 2]


def set_attribute(name, value):
    def damage(path, _):
        with h5py.File(path, "r+") as file:
            file.attrs[name] = value

    return damage


def set_value(name, position, value):
    def damage(path, _):
        with h5py.File(path, "r+") as file:
            file[name][position] = value(file[name][()]) if callable(value) else value

    return damage


def flip_bit_in(name):
    def damage(path, _):
        with h5py.File(path, "r") as file:
            offset = file[name].id.get_chunk_info(0).byte_offset
        data = bytearray(path.read_bytes())
        data[offset] ^= 1
        path.write_bytes(data)

    return damage


def drop(name):
    def damage(path, _):
        with h5py.File(path, "r+") as file:
            del file[name]

    return damage


def damaged(originals, tmp_path, name, damage, layout="csr"):
    folder = shutil.copytree(originals / layout, tmp_path / "set")
    damage(folder / name, originals)
    return folder


def assert_helpful(message, name, words):
    assert name in message and words in message
    assert message.count("; ") == 1, "one remedy"


FILE_DAMAGE = {
    "missing": (lambda path, _: path.unlink(), "missing"),
    "empty": (lambda path, _: os.truncate(path, 0), "empty"),
    "truncated": (lambda path, _: os.truncate(path, path.stat().st_size - 9), "truncated"),
    "text": (lambda path, _: path.write_text("a,b\n"), "not an HDF5 file"),
    "foreign": (write_foreign, "did not write"),
    "newer": (set_attribute("format_version", 3), "version 3"),
    "other data": (lambda path, sets: shutil.copy(sets / "other" / path.name, path), "different"),
    "other format": (lambda path, sets: shutil.copy(sets / "coo" / path.name, path), "different"),
}


@pytest.mark.parametrize("name", [PART, "manifest.h5"])
@pytest.mark.parametrize("kind", FILE_DAMAGE)
def test_info_finds_damaged_files(halograph, originals, tmp_path, name, kind):
    damage, words = FILE_DAMAGE[kind]
    folder = damaged(originals, tmp_path, name, damage)
    assert_helpful(halograph.error("info", "set", cwd=folder.parent), name, words)


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        (PART, swap, "holds part 2"),
        (PART, drop("x"), "'x'"),
        ("manifest.h5", flip_bit_in("edges"), "checksum"),
        ("manifest.h5", set_value("nodes", 0, -1), "out of range"),
        ("manifest.h5", set_value("edges", 0, 2**60), "out of range"),
        ("manifest.h5", set_value("train_nodes", 0, 59), "impossible"),
        ("manifest.h5", set_attribute("total_nodes", 61), "do not add up"),
        ("manifest.h5", set_attribute("parts", 2), "shape"),
        ("manifest.h5", set_attribute("edge_format", "csc"), "csc"),
        ("manifest.h5", set_attribute("set_fingerprint", "f" * 99), "fingerprint"),
    ],
)
def test_info_finds_inconsistent_files(halograph, originals, tmp_path, name, damage, words):
    damaged(originals, tmp_path, name, damage)
    assert_helpful(halograph.error("info", "set", cwd=tmp_path), name, words)


@pytest.mark.parametrize(
    ("layout", "damage", "words"),
    [
        ("csr", flip_bit_in("sources"), "checksum"),
        ("csr", flip_bit_in("x"), "checksum"),
        ("csr", set_value("sources", 3, 60), "'sources' has 60 at position 3"),
        ("csr", set_value("sources", slice(None), 0), "cut edges"),
        ("csr", set_value("offsets", 2, 10**12), "'offsets'"),
        ("csr", set_value("offsets", -1, lambda offsets: offsets[-1] - 1), "'offsets'"),
        ("coo", set_value("edge_index", (0, 3), -1), "'edge_index' has -1"),
        ("coo", set_value("edge_index", (1, 3), 59), "outside the part"),
        ("csr", set_value("edge_weight", 0, -1), "negative"),
        ("csr", set_value("y", 0, 3), "'y' has 3"),
        ("csr", set_value("split", 0, 4), "'split' has 4"),
        ("csr", set_value("split", slice(None), 1), "train nodes"),
        ("csr", set_value("dataset_index", 0, lambda index: index[1]), "repeated"),
        ("csr", set_value("x_node", 0, 59), "'x_node' has 59"),
        ("csr", set_value("x", (2, 1), np.nan), "row 2, column 1"),
    ],
)
def test_training_finds_damaged_arrays(halograph, originals, tmp_path, layout, damage, words):
    damaged(originals, tmp_path, PART, damage, layout)
    message = halograph.error("train", "set", "--epochs", 1, "-o", "run", cwd=tmp_path)
    assert_helpful(message, PART, words)
    assert os.listdir(tmp_path) == ["set"]
