"""Both outputs of `halograph predict`, as one kind of frame."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from halograph._files import Array, PathLike, attribute, open_file, read, read_names
from halograph._messages import Error, notice, require

if TYPE_CHECKING:
    from pandas import DataFrame

TEXT_COLUMN = re.compile(r"node|node_type|graph|prediction|class_\d+|label|split")
CLASS_COLUMN = re.compile(r"prediction|class_\d+|label")
PREDICTION_COLUMN = re.compile(r"prediction(_.*)?", re.DOTALL)
WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,19}")
TRUTH = {"false": False, "true": True, "False": False, "True": True}
ROUNDING = 0.01
SPLITS = ["none", "train", "val", "test"]


def unguard(cell: str) -> str:
    """Takes away the mark that keeps a spreadsheet from changing the text."""
    return cell.removeprefix("'")


def as_integers(texts: Iterable[str]) -> Array | None:
    """None unless all are whole numbers of 64 bits. As in import, 7 is one and 007 is not."""
    numbers = []
    for text in texts:
        if not WHOLE_NUMBER.fullmatch(text):
            return None
        numbers.append(int(text))
    for dtype in np.iinfo(np.int64), np.iinfo(np.uint64):
        if dtype.min <= min(numbers, default=0) and max(numbers, default=0) <= dtype.max:
            return np.array(numbers, dtype.dtype)
    return None


def typed_classes(cells: Array, classes: Iterable[str]) -> Any:
    """Integers or truth values if all the classes are such, and nullable where a cell is None."""
    names = [*{*classes, *cells} - {None}]
    values = as_integers(names)
    if values is None and len({name.lower() for name in names}) == len(names):
        values = np.array([TRUTH[n] for n in names]) if set(names) <= TRUTH.keys() else None
    if values is None or not names:
        return cells
    pandas = require("pandas", "reading results")
    places = pandas.Index(names, dtype=object).get_indexer(cells)
    return (
        values[places]
        if (places >= 0).all()
        else pandas.array(values).take(places, allow_fill=True)
    )


def with_typed_classes(
    columns: dict[str, Array], classes: list[str], multilabel: bool
) -> dict[str, Any]:
    """Several labels in one cell stay text."""
    typed = [name for name in columns if CLASS_COLUMN.fullmatch(name)]
    typed = [name for name in typed if columns[name].dtype == object]
    typed = [name for name in typed if not multilabel or name.startswith("class_")]
    classes = [*{*classes, *(cell for name in typed for cell in set(columns[name]))}]
    return columns | {name: typed_classes(columns[name], classes) for name in typed}


def named(numbers: Array, names: list[str] | None) -> Array:
    """The number -1 is None."""
    return np.asarray(np.array([*(names or []), None], object)[numbers])


def probabilities(logits: Array, multilabel: bool) -> Array:
    if multilabel:
        return np.asarray(np.exp(-np.logaddexp(0, -logits)))
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def joined_labels(flags: Array, names: list[str]) -> Array:
    labels = np.array(names, object)
    return np.array([None if row[0] < 0 else ";".join(labels[row > 0]) for row in flags], object)


def known_labels(labels: Array, names: list[str] | None) -> Array:
    """None where a node has no label, since a .csv file cannot tell that from an unknown one."""
    if labels.ndim == 1:
        return named(labels, names or [str(c) for c in range(labels.max(initial=0) + 1)])
    known = joined_labels(labels.clip(0), names or [str(c) for c in range(labels.shape[1])])
    return np.where(known == "", np.array(None), known)


def target_columns(stem: str, values: Array, names: list[str] | None) -> dict[str, Array]:
    """Those of a regression: STEM, or STEM_NAME for each of several targets."""
    if values.ndim == 1:
        return {stem: values}
    return {f"{stem}_{names[c] if names else c}": own for c, own in enumerate(values.T)}


def class_columns(file: Any, logits: Array, names: list[str]) -> dict[str, Array]:
    """Puts NaN for the logits of a node that has no prediction."""
    predicted, multilabel = read(file, "prediction"), attribute(file, "labels") == "multi"
    logits[(predicted[:, 0] if multilabel else predicted) < 0] = np.nan
    columns = {"prediction": (joined_labels if multilabel else named)(predicted, names)}
    if "top_classes" in file:
        top = zip(read(file, "top_classes").T, read(file, "top_probabilities").T, strict=True)
        for place, (classes, shares) in enumerate(top, 1):
            columns |= {f"class_{place}": named(classes, names), f"probability_{place}": shares}
        return columns
    with np.errstate(invalid="ignore"):
        shares = probabilities(logits, multilabel)
    return columns | {f"p_{name}": shares[:, c] for c, name in enumerate(names)}


def hdf5_columns(file: Any, with_logits: bool) -> dict[str, Array]:
    kind, names = attribute(file, "labels"), read_names(file, "class_names") or []
    if with_logits and kind == "regression":
        notice("logits has no effect in a regression, whose predictions are its outputs")
    columns = {"node": read(file, "node_id")}
    if "node_type" in file:
        columns["node_type"] = named(read(file, "node_type"), read_names(file, "node_type_names"))
    if "graph_id" in file:
        columns["graph"] = read(file, "graph_id")
    if kind == "regression":
        columns |= target_columns("prediction", read(file, "prediction"), names)
    else:
        logits = read(file, "logits")
        names = names or [str(c) for c in range(logits.shape[1])]
        columns |= class_columns(file, logits, names)
    if "embeddings" in file:
        columns |= {f"embedding_{at}": own for at, own in enumerate(read(file, "embeddings").T)}
    if "label" in file and file["label"].dtype.kind == "f":
        columns |= target_columns("label", read(file, "label"), read_names(file, "label_names"))
    elif "label" in file:
        columns["label"] = known_labels(read(file, "label"), read_names(file, "label_names"))
    if "split" in file:
        columns["split"] = named(read(file, "split"), SPLITS)
    if with_logits and kind != "regression":
        columns |= {f"logit_{name}": logits[:, c] for c, name in enumerate(names)}
    for name in {"node", "graph"} & columns.keys():
        # Ids of 2^63 and more are stored as text.
        large = as_integers(columns[name]) if columns[name].dtype == object else None
        if large is not None and large.dtype == np.uint64:
            columns[name] = large
    return with_typed_classes(columns, [] if kind == "regression" else names, kind == "multi")


def csv_columns(path: PathLike, raw_text: bool) -> dict[str, Array]:
    pandas = require("pandas", "read_predictions")
    with Path(path).open(newline="", encoding="utf-8-sig", errors="surrogateescape") as file:
        try:
            header = next(csv.reader(file), [])
        except csv.Error:
            header = []
        if header[:1] != ["node"] or not any(map(PREDICTION_COLUMN.fullmatch, header[1:4])):
            raise Error(f"{path} is no predictions file: it lacks the columns of halograph predict")
        # Classes come with probabilities.
        is_regression = not any(name.startswith(("p_", "probability_")) for name in header)
        texts = [name for name in header if TEXT_COLUMN.fullmatch(name)]
        texts = [name for name in texts if not (is_regression and CLASS_COLUMN.fullmatch(name))]
        numbers = [name for name in header if name not in texts]
        file.seek(0)
        try:
            frame = pandas.read_csv(
                file,
                dtype=dict.fromkeys(texts, object) | dict.fromkeys(numbers, np.float32),
                keep_default_na=False,
                na_values=dict.fromkeys(numbers, [""]),
                encoding_errors="surrogateescape",
            )
        except ValueError as error:
            raise Error(f"{path} is damaged: {error}") from error
    columns = {name: frame[name].to_numpy() for name in frame}
    for name in texts:
        cells = frame[name].fillna("")
        columns[name] = np.array([cell if raw_text else unguard(cell) for cell in cells], object)
        if name == "label":
            columns[name][columns[name] == ""] = None
        elif name not in ("node", "node_type", "graph", "split"):
            columns[name][np.isnan(columns[numbers[0]])] = None
    for name in {"node", "graph"} & columns.keys():
        if (ids := as_integers(columns[name])) is not None:
            columns[name] = ids
    if is_regression:
        return columns
    # Only its rows tell whether the file is of multilabel data.
    shares = [name for name in numbers if name.startswith("p_")]
    cells = {*columns["prediction"], *columns.get("label", [])} - {None}
    multilabel = any(cell == "" or ";" in cell for cell in cells)
    multilabel |= bool((abs(frame[shares].sum(axis=1, min_count=1) - 1) > ROUNDING).any())
    return with_typed_classes(columns, [name[2:] for name in shares], multilabel)


def read_predictions(
    path: PathLike, *, logits: bool = False, raw_text: bool = False
) -> "DataFrame":
    """A row for each node, with the columns of a .csv output, whichever kind the file is.

    Ids are as you gave them. Classes are integers or truth values if all are such, else strings.
    A regression has floats in prediction and label, or in prediction_NAME and label_NAME.

    logits: add the columns logit_NAME, which only a .h5 file has.
    raw_text: the .csv file was written with --raw-text, so a leading ' belongs to the text.
    """
    pandas = require("pandas", "read_predictions")
    if Path(path).suffix == ".h5" or Path(path).is_dir() or h5py.is_hdf5(path):
        with open_file(path, "predictions") as file:
            return pandas.DataFrame(hdf5_columns(file, logits))
    if logits:
        raise Error(f"{path} has no logits; let halograph predict write a .h5 file")
    return pandas.DataFrame(csv_columns(path, raw_text))
