"""A dataset as the arguments of a torch module. The library has fitted its edges to the model;
features, types, relations and embeddings are matched here as `predict` matches them."""

from typing import Any

import numpy as np

from halograph._edge_features import EdgeFeatures, averaged
from halograph._features import array_names, read_array
from halograph._files import Array, attribute, read, read_names
from halograph._messages import Error, listing, notice
from halograph._structure import Structure
from halograph._trained import Columns, Trained, match_columns, read_columns, take_columns

REVERSE = "rev_"


def fitted_features(stored: Array, present: Columns, wanted: Columns, what: str) -> Array:
    places = match_columns(present, wanted, what)
    x = np.ascontiguousarray(take_columns(stored, places), np.float32)
    if present.indicators is not None:
        marks = np.where(places >= 0, present.indicators[places], -1)
        marked = np.flatnonzero(marks >= 0)
        if len(marked):
            if wanted.fills is None:
                name = wanted.names[marked[0]] if wanted.names else marked[0]
                raise Error(
                    f"{what} has missing values in the feature {name}, and the model has none to "
                    "put there; fill them in"
                )
            gaps = take_columns(stored, marks[marked]) != 0
            x[:, marked] = np.where(gaps, wanted.fills[marked], x[:, marked])
    elif present.fills is not None and wanted.fills is not None:
        fills = present.fills[places]
        others = np.flatnonzero((places >= 0) & (fills != wanted.fills))
        for at in others[(x[:, others] == fills[others]).any(axis=0)]:
            raise Error(
                f"{what}: missing values of the feature {wanted.names[at] if wanted.names else at} "
                f"were filled with {fills[at]:g}, but in training with {wanted.fills[at]:g}; save "
                "the graph with like=RUN"
            )
    return x


def has_shared_features(file: Any) -> bool:
    return any(name in file for name in array_names(None))


def type_features(file: Any, name: str, own: Array, wanted: Columns) -> Array:
    """`own` tells the nodes of the type."""
    shared, types = read_columns(file)
    present = types.get(name, shared)
    if has_shared_features(file):
        x = read_array(file, None, len(own), shared.width)[own]
    else:
        x = read_array(file, name, int(own.sum()), present.width)
    return fitted_features(x, present, wanted, f"{name!r} of {file.filename}")


def rows_by_id(file: Any, trained: Trained, types: Array, bare: Array) -> Array:
    """Each bare node's row in the model's table, or -1. `types` has the model's numbers."""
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
    return rows


def embedding_rows(file: Any, trained: Trained, types: Array, bare: Array) -> Array:
    rows = rows_by_id(file, trained, types, bare)
    if bare.any() and rows.max() < 0:
        raise Error(f"the model has an embedding for no node of {file.filename}; check their ids")
    if unknown := np.sum(rows[bare] < 0):
        notice(f"the model has no embedding for {unknown:,} nodes, which get zeros")
    return rows


def structure_input(
    file: Any, trained: Trained, structure: Structure, inputs: dict[str, Any]
) -> Array:
    """`inputs` is from edge_inputs."""
    nodes, rows = len(file["split"]), None
    if trained.spectral:
        types: Array = np.full(nodes, -1 if trained.types else 0)
        if "node_type" in file:
            own, known = read(file, "node_type"), list(trained.types)
            names = read_names(file, "node_type_names") or [*map(str, range(own.max() + 1))]
            types = np.array([known.index(name) if name in known else -1 for name in names])[own]
        rows = rows_by_id(file, trained, types, np.ones(nodes, bool))
    ends, weights = merged(inputs["edge_index"], inputs.get("edge_weight"))
    return structure.features(ends, weights, nodes, rows, file.filename)


def node_inputs(file: Any, trained: Trained, embeds: bool) -> dict[str, Any]:
    """`embeds` is whether nodes without features have learned embeddings."""
    path, nodes, typed = file.filename, len(file["split"]), "node_type" in file
    if not trained.shared.width and typed != bool(trained.types):
        raise Error(f"{path} has {'' if typed else 'no '}node types, unlike the training data")
    if not typed or (trained.shared.width and has_shared_features(file)):
        present = read_columns(file)[0]
        stored = read_array(file, None, nodes, present.width)
        x = fitted_features(stored, present, trained.shared, path)
        if trained.shared.width:
            return {"x": x}
        if not embeds:
            return {"x": None}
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
    if bare.any() and embeds:
        inputs["embedding_row"] = embedding_rows(file, trained, types, bare)
    return inputs


def first_of_pairs(ends: Array) -> Array:
    return np.flatnonzero(np.diff(ends, prepend=-1).any(axis=0))


def merged(ends: Array, weights: Array | None) -> tuple[Array, Array | None]:
    """Without their relations, edges between the same two nodes are one. They are sorted."""
    starts = first_of_pairs(ends)
    if len(starts) == ends.shape[1] or weights is None:
        return ends[:, starts], weights
    return ends[:, starts], np.add.reduceat(weights, starts, dtype=np.float64).astype(np.float32)


def check_absent(file: Any, trained: Trained, names: list[str], dropped: list[str]) -> None:
    """Where nodes have types, relations are given by name, so an absent one may be forgotten."""
    known, left_out = trained.relation_names or [], {*dropped, *trained.dropped_relations}
    absent = [n for n in known if n not in names and not {n, n.removeprefix(REVERSE)} & left_out]
    reverses = {REVERSE + name for name in known}
    if "node_type" in file and (own := [name for name in absent if name not in reverses]):
        raise Error(
            f"{file.filename} lacks the relations {listing(own)} of the training data; add their "
            f"edges, or give drop_relations={own!r} to go without"
        )
    if absent:
        notice(f"{file.filename} lacks the relations {listing(absent)} of the training data")


def match_relations(file: Any, trained: Trained, names: list[str]) -> Array:
    path, count = file.filename, attribute(file, "edge_types", 0)
    types = read(file, "edge_type") if count else np.zeros(file["edge_index"].shape[1], int)
    if names and (known := trained.relation_names):
        if odd := [name for name in names if name not in known]:
            raise Error(
                f"{path} has the relations {listing(odd)}, which the model does not know; train a "
                f"model with them, or give drop_relations={odd!r}"
            )
        return np.asarray(np.array([known.index(name) for name in names])[types])
    if max(1, count) != max(1, trained.relations):
        raise Error(f"{path} has {count} relations, but the model {trained.relations}")
    return types.astype(np.int64)


def edge_inputs(
    file: Any, trained: Trained, features: EdgeFeatures | None, dropped: list[str]
) -> dict[str, Any]:
    ends, weights, types = read(file, "edge_index").astype(np.int64), None, None
    if (trained.takes_weights or trained.spectral) and trained.weighted and ends.size:
        if "edge_weight" not in file:
            raise Error(f"{file.filename} has no edge weights, but the model was trained with them")
        weights = read(file, "edge_weight")
    if names := read_names(file, "edge_type_names") or []:
        check_absent(file, trained, names, dropped)
    values = features.stored(file) if features else None
    if trained.tells_relations:
        types = match_relations(file, trained, names)
    else:
        values = None if values is None else averaged(values, first_of_pairs(ends))
        ends, weights = merged(ends, weights)
    inputs = {"edge_index": ends, "edge_weight": weights, "edge_type": types, "edge_attr": values}
    return {name: own for name, own in inputs.items() if own is not None}
