"""Fits a dataset to a model as `predict` does: features, types, relations and embeddings."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from halograph._edges import Edges
from halograph._files import Array, PathLike, attribute, open_file, read, read_names
from halograph._messages import Error, listing, notice
from halograph._values import as_indices


@dataclass
class Columns:
    width: int
    names: list[str] | None
    fills: Array | None = None  # what stood for missing values


@dataclass
class Trained:
    """What a model says about its data."""

    shared: Columns  # of all nodes; without a width, features go by type or there are none
    types: dict[str, Columns]
    relations: int
    relation_names: list[str] | None
    tells_relations: bool
    takes_weights: bool
    weighted: bool | None
    mirrored: bool
    reversed: bool
    embedded_types: Array  # a row for each embedding
    embedded_ids: Array


def read_trained(file: Any) -> Trained:
    types = {
        name: Columns(int(width), read_names(file, f"feature_names_by_type/{name}"))
        for name, width in zip(
            read_names(file, "node_type_names") or [], file.get("type_features", []), strict=True
        )
    }
    shared = Columns(int(file.attrs["features"]), read_names(file, "feature_names"))
    fills, first = read(file, "feature_fills") if "feature_fills" in file else None, 0
    for own in types.values() or [shared]:
        own.names = own.names or shared.names
        own.fills = None if fills is None else fills[first : first + own.width]
        first += own.width
    ids = read(file, "node_id") if "embedding.weight" in file else np.zeros(0, np.int64)
    return Trained(
        shared=shared,
        types=types,
        relations=max(1, attribute(file, "edge_types", 0)),
        relation_names=read_names(file, "edge_type_names"),
        tells_relations=attribute(file, "model") == "rgcn",
        takes_weights=attribute(file, "model") in ("gcn", "cachedgcn"),
        weighted=attribute(file, "weighted"),
        mirrored=bool(attribute(file, "mirrored")),
        reversed=bool(attribute(file, "reversed")),
        embedded_types=read(file, "node_type") if "node_type" in file else np.zeros(len(ids), int),
        embedded_ids=ids,
    )


def match_columns(x: Array, names: list[str] | None, wanted: Columns, what: str) -> Array:
    if names and wanted.names and names != wanted.names:
        times, places = Counter(names), {name: at for at, name in enumerate(names)}
        if odd := [name for name in wanted.names if times[name] != 1]:
            raise Error(f"{what} must have each of the model's features once: {listing(odd)}")
        x = x[:, [places[name] for name in wanted.names]]
    elif x.shape[1] != wanted.width:
        raise Error(f"{what} has {x.shape[1]} features, but the model needs {wanted.width}")
    elif wanted.width and bool(names) != bool(wanted.names):
        notice(f"only one of {what} and the model names its features, so they go by position")
    return np.ascontiguousarray(x, np.float32)


def type_features(file: Any, name: str, own: Array, wanted: Columns) -> Array:
    """`own` tells the nodes of the type."""
    if "x" in file:
        x, names = read(file, "x")[own], read_names(file, "feature_names")
    else:
        array = f"x_by_type/{name}"
        x = read(file, array) if array in file else np.zeros((own.sum(), 0))
        names = read_names(file, f"feature_names_by_type/{name}")
    return match_columns(x, names, wanted, f"{name!r} of {file.filename}")


def embedding_rows(file: Any, trained: Trained, types: Array, bare: Array) -> Array:
    """Each node's row in the model's table, or -1. `types` has the model's numbers."""
    ids: Array = np.zeros(len(types), np.int64)
    if "node_id" in file:
        ids = read(file, "node_id")
    else:
        for number in np.unique(types):
            ids[types == number] = np.arange(np.sum(types == number))
    known = zip(trained.embedded_types.tolist(), map(str, trained.embedded_ids), strict=True)
    row_of = {key: row for row, key in enumerate(known)}
    wanted = zip(types[bare].tolist(), map(str, ids[bare]), strict=True)
    rows = np.full(len(types), -1)
    rows[bare] = [row_of.get(key, -1) for key in wanted]
    if bare.any() and rows.max() < 0:
        raise Error(f"the model has an embedding for no node of {file.filename}; check their ids")
    if unknown := np.sum(rows[bare] < 0):
        notice(f"the model has no embedding for {unknown:,} nodes, which get zeros")
    return rows


def node_inputs(file: Any, trained: Trained) -> dict[str, Any]:
    path, nodes, typed = file.filename, len(file["split"]), "node_type" in file
    if not trained.shared.width and typed != bool(trained.types):
        raise Error(f"{path} has {'' if typed else 'no '}node types, unlike the training data")
    if not typed or (trained.shared.width and "x" in file):
        x = read(file, "x") if "x" in file else np.zeros((nodes, 0))
        x = match_columns(x, read_names(file, "feature_names"), trained.shared, path)
        if trained.shared.width:
            return {"x": x}
        rows = embedding_rows(file, trained, np.zeros(nodes, int), np.ones(nodes, bool))
        return {"x": None, "embedding_row": rows}

    types = read(file, "node_type")
    names = read_names(file, "node_type_names") or [str(n) for n in range(int(types.max()) + 1)]
    if trained.shared.width:
        x = np.zeros((nodes, trained.shared.width), np.float32)
        for number, name in enumerate(names):
            x[types == number] = type_features(file, name, types == number, trained.shared)
        return {"x": x}
    if odd := [name for name in names if name not in trained.types]:
        raise Error(f"{path} has the node types {listing(odd)}, which the model does not know")
    by_type = {
        name: type_features(file, name, types == number, trained.types[name])
        for number, name in enumerate(names)
    }
    bare = np.array([trained.types[name].width == 0 for name in names])[types]
    types = np.array([list(trained.types).index(name) for name in names])[types]
    inputs = {"x": {name: x for name, x in by_type.items() if x.shape[1]}, "node_type": types}
    if bare.any():
        inputs["embedding_row"] = embedding_rows(file, trained, types, bare)
    return inputs


def match_relations(file: Any, trained: Trained, edges: int) -> Array:
    types = (
        read(file, "edge_type").astype(np.int64) if "edge_type" in file else np.zeros(edges, int)
    )
    names, known = read_names(file, "edge_type_names"), trained.relation_names
    if names and known:
        if odd := [name for name in names if name not in known]:
            raise Error(
                f"{file.filename} has the relations {listing(odd)}, which the model does not know; "
                f"it was trained with undirected={trained.mirrored} and "
                f"reverse_relations={trained.reversed}"
            )
        if absent := [name for name in known if name not in names]:
            notice(f"{file.filename} lacks the relations {listing(absent)} of the training data")
        return np.asarray(np.array([known.index(name) for name in names])[types])
    count = len(names or ()) or max(attribute(file, "edge_types", 1), types.max(initial=0) + 1)
    if count != trained.relations:
        raise Error(f"{file.filename} has {count} relations, but the model {trained.relations}")
    return types


def edge_inputs(file: Any, trained: Trained) -> dict[str, Any]:
    nodes, what = len(file["split"]), f"{file.filename}: edge_index"
    ends = as_indices(read(file, "edge_index"), nodes, what, f"the nodes are 0 to {nodes - 1}")
    edges = Edges(ends[0], ends[1])
    if trained.takes_weights and "edge_weight" in file:
        edges.weights = read(file, "edge_weight").astype(np.float32)
    if trained.takes_weights and trained.weighted not in (None, "edge_weight" in file):
        notice(f"only one of {file.filename} and the training data has edge weights")
    if trained.tells_relations:
        edges.types = match_relations(file, trained, len(edges))
    # Without their relations, edges between the same two nodes are repeats.
    edges = edges.merged()
    options = bool(attribute(file, "mirrored")), bool(attribute(file, "reversed"))
    if options != (trained.mirrored, trained.reversed):
        notice(
            f"the model was trained with undirected={trained.mirrored} and reverse_relations="
            f"{trained.reversed}, unlike {file.filename}, which may change its predictions"
        )
    inputs = {"edge_index": np.stack([edges.sources, edges.targets])}
    extras = {"edge_weight": edges.weights, "edge_type": edges.types}
    return inputs | {name: values for name, values in extras.items() if values is not None}


def read_inputs(dataset: PathLike, trained: Trained) -> dict[str, Any]:
    with open_file(dataset, "dataset") as file:
        return node_inputs(file, trained) | edge_inputs(file, trained)
