"""Graphs with hubs or few edges, whose loads cannot be balanced or whose nodes do not cluster."""

import json

import h5py
import numpy as np
import pytest

from partition_sets import contents

LEAVES = 70_000


def write_dataset(path, nodes, sources, targets, mirror=True, **arrays):
    edges = np.stack([sources, targets]).astype("i4")
    with h5py.File(path, "w") as file:
        file.attrs.update(
            halograph_format="dataset",
            format_version=1,
            features=0,
            classes=0,
            labels="none",
            mirrored=0,
        )
        file["edge_index"] = np.hstack([edges, edges[::-1]]) if mirror else edges
        file["split"] = np.zeros(nodes, "u1")
        for name, values in arrays.items():
            file[name] = values
    return path


def shape(name, count):
    leaves, hub, rng = np.arange(1, count), np.zeros(count - 1), np.random.default_rng(0)
    others = rng.integers(0, count, count - 1)
    return {
        "star": (leaves, hub),
        "in-star": (leaves, hub, False),
        "out-star": (hub, leaves, False),
        "five hubs": (leaves[4:], leaves[4:] % 5),
        "bipartite": (np.repeat(leaves[2:], 3), np.tile([0, 1, 2], count - 3)),
        "hub and others": (np.r_[leaves, leaves], np.r_[hub, others]),
        "isolated": (leaves[:2000], others[:2000] % 2000),
    }[name]


def partition(halograph, dataset, parts, method, **how):
    folder = dataset.with_name("parts")
    words = ["--parts", parts, "--method", method, "--force", "-o", folder]
    halograph("partition", dataset, *words, **how)
    return json.loads(halograph("info", folder, "--json").stdout)


def is_even(counts):
    return 0.9 * np.mean(counts) <= min(counts) and max(counts) <= 1.1 * np.mean(counts)


@pytest.mark.optimised
@pytest.mark.parametrize("method", ["metis", "shrink"])
def test_a_large_star_ends(halograph, tmp_path, method):
    leaves = 300_000 if halograph.sanitized else 2_000_000
    dataset = write_dataset(tmp_path / "star.h5", leaves, *shape("star", leaves))
    assert is_even(partition(halograph, dataset, 8, method)["nodes"])


@pytest.mark.parametrize(
    ("name", "parts", "method", "hub_load"),
    [
        ("in-star", 64, "shrink", LEAVES),
        ("out-star", 8, "metis", 0),
        ("star", 2, "metis", LEAVES),
        ("five hubs", 8, "shrink", LEAVES / 5),
        ("five hubs", 64, "metis", LEAVES / 5),
        ("bipartite", 8, "metis", LEAVES),
        ("hub and others", 8, "metis", LEAVES),
        ("isolated", 8, "metis", 0),
        ("isolated", 2, "shrink", 0),
    ],
)
def test_nodes_are_even_and_no_part_has_more_than_a_hub_and_its_share(
    halograph, tmp_path, name, parts, method, hub_load
):
    dataset = write_dataset(tmp_path / "graph.h5", LEAVES, *shape(name, LEAVES))
    report = partition(halograph, dataset, parts, method)
    assert is_even(report["nodes"])
    hubs = {"five hubs": 5, "bipartite": 3}.get(name, 1)
    share = (sum(report["edges"]) - hubs * hub_load) / parts
    assert max(report["edges"]) <= hub_load + 1.11 * share


@pytest.mark.parametrize("method", ["metis", "shrink"])
def test_a_typed_star_has_even_types_on_any_threads(halograph, tmp_path, method):
    types = np.where(np.arange(LEAVES) > LEAVES // 2, 2, np.arange(LEAVES) % 2).astype("u2")
    dataset = write_dataset(tmp_path / "star.h5", LEAVES, *shape("star", LEAVES), node_type=types)
    sets = []
    for threads in (1, 3):
        partition(halograph, dataset, 8, method, env={"OMP_NUM_THREADS": threads})
        sets.append(contents(tmp_path / "parts"))
    assert sets[0] == sets[1]
    with h5py.File(tmp_path / "parts" / "manifest.h5", "r") as manifest:
        assert all(is_even(counts) for counts in manifest["part_type_nodes"][()].T)
