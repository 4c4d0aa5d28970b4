"""The labels that `predict` shows to a model that was trained with --label-input."""

from pathlib import Path
from typing import Any

import numpy as np

from halograph._files import Array, attribute, open_file, read, read_names
from halograph._messages import notice
from halograph._trained import Trained
from halograph._training import perform, scratch_folder

FOLDS = 5
NONE, TRAIN, VAL, TEST = range(4)


def match_classes(file: Any, trained: Trained) -> Array:
    """The model's number for each class of the dataset, or -1."""
    names = read_names(file, "class_names") or [*map(str, range(file.attrs["classes"]))]
    numbers = {name: at for at, name in enumerate(trained.class_names)}
    places = np.array([numbers.get(name, -1) for name in names])
    counted = [*map(str, range(len(names)))]
    has_columns = file["y"].ndim == 2 or file["y"].dtype.kind == "f"
    by_position = has_columns and counted in (names, trained.class_names)
    if by_position and len(names) == len(numbers) and (places < 0).all():
        return np.arange(len(names))
    return places


def known_values(file: Any, trained: Trained) -> tuple[Array, Array]:
    """As the next, for a regression: the values, with NaN for an unknown one."""
    values = np.full((len(file["split"]), len(trained.class_names)), np.nan, np.float32)
    if "y" in file and attribute(file, "labels") == "regression":
        places, count = match_classes(file, trained), len(trained.class_names)
        are_named = "class_names" in file and trained.class_names != [*map(str, range(count))]
        kept = (places >= 0) & (are_named or len(places) == count)
        values[:, places[kept]] = read(file, "y").reshape(len(values), -1)[:, kept]
    return values, np.asarray(~np.isnan(values).all(axis=1))


def known_labels(file: Any, trained: Trained) -> tuple[Array, Array]:
    """[nodes, the model's classes] of 0 and 1, and the nodes whose labels the model can take."""
    labels = np.zeros((len(file["split"]), len(trained.class_names)), np.float32)
    if "y" not in file or attribute(file, "labels") == "regression":
        return labels, np.zeros(len(labels), bool)
    y, places = read(file, "y"), match_classes(file, trained)
    nodes, classes = np.nonzero(y == 1) if y.ndim == 2 else (np.flatnonzero(y >= 0), y[y >= 0])
    kept = places[classes] >= 0
    labels[nodes[kept], places[classes[kept]]] = 1
    if not trained.multilabel:
        return labels, labels.sum(axis=1) == 1
    has_none = np.asarray((y >= 0).reshape(len(y), -1).any(axis=1))
    has_none[nodes] = False
    return labels, np.asarray(labels.any(axis=1) | has_none)


def random_at(positions: Array) -> Array:
    """As in base/random.h, with the key 0."""
    bits = (positions.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ bits >> np.uint64(31))


def split_in_use(dataset: Path, model: Path, trained: Trained, options: dict[str, Any]) -> Array:
    """Only predict can tell the split that train --splits gave the model.

    Neither file may be open, as h5py may share its HDF5 with the library.
    """
    with open_file(dataset, "dataset") as file:
        split = read(file, "split")
        if not trained.of_series or "y" not in file:
            return split
    with scratch_folder() as folder:
        output = folder / "predictions.h5"
        perform("predict", dataset, options | {"from": model, "output": output}, 1)
        with open_file(output, "predictions") as predictions:
            return read(predictions, "split") if "split" in predictions else split


def label_inputs(file: Any, trained: Trained, split: Array) -> dict[str, Array]:
    is_regression = trained.target_scale is not None
    labels, given = (known_values if is_regression else known_labels)(file, trained)
    given &= ~np.isin(split, (VAL, TEST))
    labels[~given] = np.nan if is_regression else 0
    if not given.any():
        notice(
            f"the model takes known labels as inputs, and {file.filename} has none to show, so "
            "its logits may be much worse than its scores"
        )
    numbers = (random_at(np.arange(len(split))) >> np.uint64(11)) * 2.0**-53
    folds = np.searchsorted(np.arange(1, FOLDS) / FOLDS, numbers, side="right")
    masks = np.array([given & (folds != fold) for fold in range(FOLDS + 1)])
    passes, train = np.where(given, folds, FOLDS), split == TRAIN
    if given[train].any() and given[~train].any():  # the split's nodes see the train labels alone
        passes[split != NONE] += len(masks)
        masks = np.vstack([masks, masks & train])
    return {"labels": labels, "label_masks": masks, "label_pass": passes}
