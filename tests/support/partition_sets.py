"""Makes small graphs, and reads partition sets with h5py as docs/formats.md describes them."""

import h5py
import numpy as np

from importing import all_arrays


def random_graph(seed, nodes, edges, weighted=False, multilabel=False):
    """Arrays with PyG's names: a directed graph with self loops and skewed degrees."""
    rng = np.random.default_rng(seed)
    targets = rng.permutation(nodes)[(rng.random(edges) ** 1.5 * nodes).astype(int)]
    edge_index = np.unique(np.stack([rng.integers(0, nodes, edges), targets]), axis=1)
    split = rng.integers(0, 4, nodes)
    split[0] = 1
    graph = {
        "edge_index": edge_index,
        "x": rng.standard_normal((nodes, 5), np.float32),
        "y": rng.integers(0, 2, (nodes, 3)) if multilabel else np.arange(nodes) % 3,
        "train_mask": split == 1,
        "val_mask": split == 2,
        "test_mask": split == 3,
    }
    if weighted:
        graph["edge_weight"] = rng.random(edge_index.shape[1], np.float32)
    return graph


def save(path, graph):
    np.savez(path, **graph)
    return path


def read_file(path):
    with h5py.File(path, "r") as file:
        return {**file.attrs, **{name: array[()] for name, array in all_arrays(file)}}


def read_part(path):
    """Gives both edge formats `sources` and `targets`, and puts x in the order of the set ids."""
    part = read_file(path)
    if "edge_index" in part:
        part["sources"], part["targets"] = part["edge_index"]
    else:
        nodes = part["first_node"] + np.arange(len(part["dataset_index"]))
        part["targets"] = np.repeat(nodes, np.diff(part["offsets"]))
    if "x" in part:
        part["x"] = part["x"][np.argsort(part["x_node"])]
    return part


def read_parts(folder):
    return [read_part(path) for path in sorted(folder.glob("part-*.h5"))]


def joined(parts, name):
    return np.concatenate([part[name] for part in parts])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}
