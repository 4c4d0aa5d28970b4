"""Graphs whose nodes are the rows of arrays. The library takes them as the members of an .npz."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from halograph._graph import Graph, Request
from halograph._keywords import is_list
from halograph._messages import Error, listing
from halograph._sources.inputs import as_array, as_texts, class_kind

Names = Iterable[Any] | None

GROUP = "graph"
PARTS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
# The library counts the columns of an array from 1.
COLUMN_NUMBERS = re.compile(r"([a-z]_columns=|the column |no feature )'?(\d+(?:,\d+)*)\b'?")


def from_zero(part: re.Match[str]) -> str:
    numbers = [int(number) - 1 for number in part[2].split(",")]
    return f"{part[1]}{numbers if part[1].endswith('=') else numbers[0]}"


def from_one(columns: Any) -> Any:
    if isinstance(columns, Mapping):
        return {key: from_one(own) for key, own in columns.items() if not is_list(own) or len(own)}
    if is_list(columns):
        return [*map(from_one, columns)]
    return int(columns) + 1 if isinstance(columns, int | np.integer) else columns


@dataclass
class Members:
    """Arrays under the library's keys, such as x or paper/x."""

    arrays: dict[str, Any] = field(default_factory=dict)
    shown: dict[str, str] = field(default_factory=dict)  # what the caller calls them, by key

    def add(self, key: str, values: Any, shown: str | None = None) -> None:
        if values is not None:
            self.arrays[key], self.shown[key] = values, shown or key

    def add_ends(self, key: str, ends: Any, shown: str | None = None) -> None:
        is_empty = isinstance(ends, list | tuple) and not ends
        self.add(key, np.zeros((2, 0), int) if is_empty else ends, shown)

    def add_ids(self, key: str, ids: Any, shown: str) -> None:
        if ids is not None:
            own = as_array(ids if hasattr(ids, "shape") else [*ids], shown)
            is_wide = own.dtype.kind == "u" and own.max(initial=0) >= 2**63
            self.add(key, own.astype(bytes) if is_wide else own, shown)

    def add_names(self, key: str, names: Names, shown: str) -> None:
        if isinstance(names, str):
            raise Error(f"{shown} must be a list of names, and is the one string {names!r}")
        self.add(key, None if names is None else as_texts(map(str, names), shown), shown)

    def add_part(self, key: str, values: Any, shown: str) -> None:
        """KEY_mask or KEY_idx. No list of more than two distinct nodes has only zeros and ones."""
        own = as_array(values, shown)
        has_flags = own.ndim > 0 and len(own) > 2 and ((own == 0) | (own == 1)).all()
        is_mask = own.dtype == bool or has_flags or own.shape[1:] > (1,)
        self.add(f"{key}_mask" if is_mask else f"{key}_idx", own, shown)

    def add_split(self, split: Any) -> None:
        """OGB's splits of typed graphs have a dict by type under each key."""
        if not isinstance(split, Mapping):
            raise Error("split must be a dict, such as {'train': mask, 'val': indices}")
        if len({PARTS[name] for name in split if name in PARTS}) < len(split):
            raise Error(f"split has the keys {listing(split)}; use 'train', 'val' and 'test'")
        for name, values in split.items():
            if not isinstance(values, Mapping):
                self.add_part(PARTS[name], values, f"split[{name!r}]")
                continue
            for kind, own in values.items():
                self.add_part(f"{kind}/{PARTS[name]}", own, f"split[{name!r}][{kind!r}]")

    def reword(self, message: str) -> str:
        keys = "|".join(map(re.escape, sorted(self.shown, key=len, reverse=True)))
        place = rf"'[^']*'|\b(?:{GROUP}: |{GROUP}/)?(?<![\w-])({keys})(?![\w/-])"
        message = re.sub(place, lambda part: self.shown.get(part[1], part[0]), message)
        message = message.replace("its number from 1 to", "its number, from 0 to below")
        return COLUMN_NUMBERS.sub(from_zero, message)

    def request(self, options: dict[str, Any]) -> Request:
        options = {k: from_one(v) if k.endswith("_columns") else v for k, v in options.items()}
        inputs = {f"{GROUP}/{key}": values for key, values in self.arrays.items()}
        kinds = {class_kind(own) for key, own in inputs.items() if key.endswith("/y")}
        is_plain = len(kinds) == 1 and "class_names" not in self.arrays
        notes = {"classes": kinds.pop()} if is_plain else {}
        return Request(options, GROUP, inputs, self.reword, notes)


def from_arrays(
    edge_index: Any,
    x: Any = None,
    y: Any = None,
    *,
    split: Mapping[str, Any] | None = None,
    edge_weight: Any = None,
    edge_attr: Any = None,
    edge_type: Any = None,
    num_nodes: int | None = None,
    ids: Any = None,
    feature_names: Names = None,
    edge_feature_names: Names = None,
    class_names: Names = None,
    relation_names: Names = None,
    **options: Any,
) -> Graph:
    """A graph from arrays, lists, sparse matrices or tensors of any device, named as in PyG.

    edge_index: [2, edges], the sources and then the targets.
    y: [nodes] or [nodes, 1] of classes, or [nodes, labels] of 0 and 1. NaN is unknown, and so
        is -1 below three or more classes. Numbers with fractions, or with task="regression" any
        numbers, are the targets of a regression, which class_names may name.
    split: for 'train', 'val' and 'test', a mask [nodes] or [nodes, splits], or a list of nodes.
    edge_attr: [edges] or [edges, features], with NaN for a missing value.
    ids: your own integer or string for each node, by which predictions name it.
    options: those of `halograph import --help`, with _ for -. drop_columns and keep_columns take
        features by name or by number from 0.
    """
    members = Members()
    members.add_ends("edge_index", edge_index)
    members.add("x", x)
    members.add("y", y)
    members.add("edge_weight", edge_weight)
    members.add("edge_attr", edge_attr)
    members.add_names("edge_feature_names", edge_feature_names, "edge_feature_names")
    members.add("edge_type", edge_type)
    members.add("num_nodes", num_nodes)
    members.add_ids("node_id", ids, "ids")
    members.add_names("feature_names", feature_names, "feature_names")
    members.add_names("class_names", class_names, "class_names")
    members.add_names("edge_type_names", relation_names, "relation_names")
    if split is not None:
        members.add_split(split)
    return Graph(options, members.request)
