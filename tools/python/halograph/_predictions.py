"""Both outputs of `halograph predict`, as one kind of frame."""

import csv
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from halograph._files import Array, PathLike, attribute, open_file, read, read_names
from halograph._messages import Error, require
from halograph._values import whole_number

if TYPE_CHECKING:
    from pandas import DataFrame

TEXT_COLUMN = re.compile(r"node|node_type|prediction|class_\d+|label|split")
SPLITS = ["none", "train", "val", "test"]


def unguard(cell: str) -> str:
    """Takes away the mark that keeps a spreadsheet from changing the text."""
    return cell.removeprefix("'")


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


def hdf5_columns(file: Any, with_logits: bool) -> dict[str, Array]:
    logits, predicted = read(file, "logits"), read(file, "prediction")
    names = read_names(file, "class_names") or [str(c) for c in range(logits.shape[1])]
    multilabel = attribute(file, "labels") == "multi"
    logits[(predicted[:, 0] if multilabel else predicted) < 0] = np.nan
    columns = {"node": read(file, "node_id")}
    if "node_type" in file:
        columns["node_type"] = named(read(file, "node_type"), read_names(file, "node_type_names"))
    columns["prediction"] = (joined_labels if multilabel else named)(predicted, names)
    if "top_classes" in file:
        top = zip(read(file, "top_classes").T, read(file, "top_probabilities").T, strict=True)
        for place, (classes, shares) in enumerate(top, 1):
            columns |= {f"class_{place}": named(classes, names), f"probability_{place}": shares}
    else:
        with np.errstate(invalid="ignore"):
            shares = probabilities(logits, multilabel)
        columns |= {f"p_{name}": shares[:, c] for c, name in enumerate(names)}
    if "embeddings" in file:
        columns |= {f"embedding_{at}": own for at, own in enumerate(read(file, "embeddings").T)}
    if "label" in file:
        columns["label"] = known_labels(read(file, "label"), read_names(file, "label_names"))
    if "split" in file:
        columns["split"] = named(read(file, "split"), SPLITS)
    if with_logits:
        columns |= {f"logit_{name}": logits[:, c] for c, name in enumerate(names)}
    return columns


def csv_columns(path: PathLike, raw_text: bool) -> dict[str, Array]:
    pandas = require("pandas", "read_predictions")
    with Path(path).open(newline="", encoding="utf-8-sig", errors="surrogateescape") as file:
        try:
            header = next(csv.reader(file), [])
        except csv.Error:
            header = []
        if header[:1] != ["node"] or "prediction" not in header[1:3] or header[-1] == "prediction":
            raise Error(f"{path} is no predictions file: it lacks the columns of halograph predict")
        texts = [name for name in header if TEXT_COLUMN.fullmatch(name)]
        numbers = [name for name in header if not TEXT_COLUMN.fullmatch(name)]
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
        elif name not in ("node", "node_type", "split"):
            columns[name][np.isnan(columns[numbers[0]])] = None
    if all(whole_number(node) is not None for node in columns["node"]):
        columns["node"] = columns["node"].astype(np.int64)
    return columns


def read_predictions(
    path: PathLike, *, logits: bool = False, raw_text: bool = False
) -> "DataFrame":
    """A row for each node, with the columns of a .csv output, whichever kind the file is.

    Ids are as you gave them, and classes are strings.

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
