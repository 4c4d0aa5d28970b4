"""What a model says about its training data, and how new features are matched with that."""

import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from halograph._files import Array, attribute, read, read_names
from halograph._layers import LAYER_TYPES, LayerType
from halograph._messages import Error, listing, notice

TARGET_SCALE = ("target_mean", "target_deviation")


@dataclass
class Columns:
    width: int
    names: list[str] | None
    fills: Array | None = None  # what stood for missing values
    one_hot: Array | None = None  # the length of NAME_ in the features of a one-hot group
    indicators: Array | None = None  # the feature that marks each one's missing values, or -1

    def marked(self) -> Array:
        """The features that have an indicator."""
        return np.flatnonzero([] if self.indicators is None else self.indicators >= 0)

    def given(self) -> "Columns":
        """Without the indicators, which come last."""
        if self.indicators is None or not len(self.marked()):
            return self
        width = int(self.indicators[self.marked()].min())
        return replace(self, width=width, names=self.names and self.names[:width])

    def stems(self) -> list[str]:
        """NAME= or NAME_ for each feature that is a category, else nothing."""
        stems = []
        for at, name in enumerate(self.names or []):
            mark = name.find("=")
            recorded = 0 if self.one_hot is None else int(self.one_hot[at])
            is_category = mark > 0 and name[mark - 1] not in "<>!"
            stems.append(name[: mark + 1] if is_category else name.encode()[:recorded].decode())
        return stems


@dataclass
class Trained:
    shared: Columns  # of all nodes; without a width, features go by type or there are none
    types: dict[str, Columns]
    relations: int  # 0 where the edges had no types
    relation_names: list[str] | None
    dropped_relations: list[str]
    tells_relations: bool
    takes_weights: bool
    spectral: bool  # whether its ids are those of a spectral embedding, which uses weights too
    weighted: bool
    mirrored: bool
    multilabel: bool
    target_scale: Array | None  # of a regression: [2, targets], the means and the deviations
    class_names: list[str]
    embedded_types: Array  # a row for each embedding
    embedded_ids: Array
    of_series: bool  # whether train --splits chose its split

    def columns(self, node_type: str) -> Columns:
        return self.types.get(node_type, self.shared)


def read_columns(file: Any) -> tuple[Columns, dict[str, Columns]]:
    """Those of a model or a dataset: of all nodes, and of each type."""
    types = {
        name: Columns(int(width), read_names(file, f"feature_names_by_type/{name}"))
        for name, width in zip(
            read_names(file, "node_type_names") or [], file.get("type_features", []), strict=True
        )
    }
    shared = Columns(int(file.attrs["features"]), read_names(file, "feature_names"))
    fills, stems, marks = (
        read(file, k) if k in file else None
        for k in ("feature_fills", "one_hot_stems", "feature_indicators")
    )
    first = 0
    for own in [shared, *types.values()]:
        own.names = own.names or shared.names
        own.fills = None if fills is None else fills[first : first + own.width]
        own.one_hot = None if stems is None else stems[first : first + own.width]
        own.indicators = None if marks is None else marks[first : first + own.width]
        first += 0 if own is shared else own.width
    return shared, types


def read_trained(file: Any) -> Trained:
    shared, types = read_columns(file)
    layer = LAYER_TYPES.get(attribute(file, "model"), LayerType(""))  # may be of a later release
    ids = read(file, "node_id") if "node_id" in file else np.zeros(0, np.int64)
    return Trained(
        shared=shared,
        types=types,
        relations=attribute(file, "edge_types", 0),
        relation_names=read_names(file, "edge_type_names"),
        dropped_relations=read_names(file, "dropped_relations") or [],
        tells_relations=layer.tells_relations,
        takes_weights=layer.takes_weights,
        spectral=attribute(file, "structure") == "spectral",
        weighted=bool(attribute(file, "weighted")),
        mirrored=bool(attribute(file, "mirrored")),
        multilabel=attribute(file, "labels") == "multi",
        target_scale=np.stack([read(file, name) for name in TARGET_SCALE])
        if attribute(file, "labels") == "regression"
        else None,
        class_names=read_names(file, "class_names") or [*map(str, range(file.attrs["classes"]))],
        embedded_types=read(file, "node_type") if "node_type" in file else np.zeros(len(ids), int),
        embedded_ids=ids,
        of_series=bool(attribute(file, "split_of_series", 0)),
    )


def category_key(name: str) -> str:
    """What all spellings of a feature NAME=VALUE share."""
    stem, mark, value = name.partition("=")
    return stem + mark + " ".join(unicodedata.normalize("NFC", value.casefold()).split())


def respelled(names: list[str], wanted: list[str]) -> list[str]:
    """Gives categories the model's spelling."""
    lacking = {category_key(name): name for name in sorted(set(wanted) - set(names))}
    known = set(wanted)
    return [name if name in known else lacking.pop(category_key(name), name) for name in names]


def match_columns(present: Columns, wanted: Columns, what: str) -> Array:
    """The column of each feature of the model, or -1 for one that is 0 throughout."""
    given = match_given(present.given(), wanted.given(), what)
    places: Array = np.concatenate([given, np.full(wanted.width - len(given), -1)])
    if present.indicators is not None and wanted.indicators is not None:
        for at in wanted.marked()[::-1]:  # an indicator goes with the first feature that has it
            places[wanted.indicators[at]] = present.indicators[given[at]] if given[at] >= 0 else -1
    return places


def match_given(present: Columns, wanted: Columns, what: str) -> Array:
    names = present.names
    if not names or not wanted.names or names == wanted.names:
        if present.width != wanted.width:
            raise Error(f"{what} has {present.width} features, but the model needs {wanted.width}")
        if bool(names) != bool(wanted.names):
            notice(f"only one of {what} and the model names its features, so they go by position")
        return np.arange(wanted.width)
    names = respelled(names, wanted.names)
    times, places = Counter(names), {name: at for at, name in enumerate(names)}
    stems = dict(zip(wanted.names, wanted.stems(), strict=True))
    stems = {n: stem for n, stem in stems.items() if n in places or not n.endswith(" is missing")}
    occurring = {
        stem
        for stem in {stem for name, stem in stems.items() if stem and name not in places}
        if any(name.startswith(stem) and stems.get(name, stem) == stem for name in names)
    }
    if odd := [n for n in stems if times[n] > 1 or (times[n] == 0 and stems[n] not in occurring)]:
        raise Error(f"{what} must have each of the model's features once: {listing(odd)}")
    if absent := [name for name in stems if name not in places]:
        notice(f"the model's categories {listing(absent)} do not occur in {what}, and are 0")
    return np.array([places.get(name, -1) for name in wanted.names])


def take_columns(x: Array, columns: Array) -> Array:
    """The column -1 is zeros."""
    if np.array_equal(columns, np.arange(x.shape[1])):
        return x
    return np.where(columns < 0, 0, x[:, columns])
