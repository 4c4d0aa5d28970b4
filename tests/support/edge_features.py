"""Graphs whose edges have features, and what a model should make of those."""

import numpy as np

NODES = 60


def featured_graph(seed=0, edges=300, width=3):
    """Has self loops and one-way edges but no repeats, and its last node has no edge."""
    rng = np.random.default_rng(seed)
    ends = np.unique(rng.integers(0, NODES - 1, (2, edges)), axis=1)
    role = np.arange(NODES) % 4
    return {
        "edge_index": ends,
        "edge_attr": np.float32(rng.normal(size=(ends.shape[1], width))),
        "x": np.float32(rng.normal(size=(NODES, 2))),
        "y": rng.integers(0, 3, NODES),
        "train_mask": role < 2,
        "val_mask": role == 2,
        "test_mask": role == 3,
    }


def seen_edges(graph):
    return ~(graph["val_mask"] | graph["test_mask"])[graph["edge_index"]].any(axis=0)


def node_means(targets, values, nodes=NODES):
    sums = np.zeros((nodes, values.shape[1]))
    np.add.at(sums, targets, values)
    return sums / np.maximum(np.bincount(targets, minlength=nodes), 1)[:, None]


def edge_rows(data):
    """A dataset's rows by source and target, and by relation too where it has those."""
    ids = np.array(data["node_id"]).tolist() if "node_id" in data else range(len(data["split"]))
    keys = [(ids[a], ids[b]) for a, b in data["edge_index"].T]
    if "edge_type" in data:
        names = data["edge_type_names"]
        keys = [(*key, names[kind]) for key, kind in zip(keys, data["edge_type"], strict=True)]
    rows = [
        [None if np.isnan(value) else value for value in row] for row in data["edge_attr"].tolist()
    ]
    return dict(zip(keys, rows, strict=True))


def partly_featured_graph():
    """Its type "a" has no features, "b" has 2 and "c" has 8. Each has a relation to "a"."""
    arrays = {
        f"a/{key}": own for key, own in featured_graph().items() if key == "y" or "mask" in key
    }
    for seed, (name, width) in enumerate({"a": 0, "b": 2, "c": 8}.items()):
        graph = featured_graph(seed)
        arrays |= {f"{name}/from_{name}/a/{key}": graph[key] for key in ("edge_index", "edge_attr")}
        if width:
            arrays[f"{name}/x"] = np.random.default_rng(seed).random((NODES, width), np.float32)
    return arrays
