"""Tensors, sparse matrices and lists as NumPy arrays, without importing their libraries."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from halograph._files import Array
from halograph._messages import Error

MAX_ID_BYTES = 4096
WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,18}")


def is_sparse_tensor(values: Any) -> bool:
    return hasattr(values, "detach") and "sparse" in str(getattr(values, "layout", ""))


def as_array(values: Any, what: str) -> Array:
    if hasattr(values, "detach") and hasattr(values, "layout"):  # a tensor
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() < 4:  # NumPy has no bfloat16
            values = values.float()
        values = (values.to_dense() if is_sparse_tensor(values) else values).numpy()
    elif hasattr(values, "toarray"):
        values = values.toarray()
    elif hasattr(values, "iloc") and np.any(gaps := values.isna().to_numpy()):
        values = np.where(gaps, np.nan, values.to_numpy(object))  # pandas' NA is no number
    elif isinstance(values, np.ma.MaskedArray) and np.any(values.mask):
        values = np.where(values.mask, np.nan, values.data)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise Error(f"{what} is no array: {error}") from error
    if array.ndim == 0:
        raise Error(f"{what} must be an array, and is a {type(values).__name__}")
    return array


def as_numbers(values: Any, what: str) -> Array:
    array = as_array(values, what)
    if array.dtype.kind == "O" and not any(isinstance(value, str) for value in array.flat):
        try:
            array = array.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise Error(f"{what} must hold numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        raise Error(f"{what} must hold real numbers, and has the type {array.dtype}")
    return array


def as_vector(array: Array, length: int, what: str) -> Array:
    if array.shape not in ((length,), (length, 1)):
        raise Error(f"{what} has the shape {list(array.shape)}, but needs [{length}]")
    return array.reshape(length)


def refuse_first(bad: Array, values: Array, what: str, rule: str) -> None:
    if bad.any():
        place = np.unravel_index(bad.argmax(), bad.shape)
        raise Error(f"{what}[{', '.join(map(str, place))}] is {values[place]}, but {rule}")


def as_indices(array: Array, end: int, what: str, rule: str = "the nodes are 0 to {}") -> Array:
    """Whole numbers from 0 to below `end`, as int64. The rule is given the highest."""
    good = (array >= 0) & (array < np.int64(end))
    if array.dtype.kind == "f":
        good &= (array == np.floor(array)) & (array < 2 ** (np.finfo(array.dtype).nmant + 1))
    refuse_first(~good, array, what, rule.format(end - 1))
    return array.astype(np.int64, copy=False)


def sparse_entries(tensor: Any) -> tuple[Array, Array]:
    """The indices [2, entries] of a sparse tensor, by rising row, and the values."""
    tensor = tensor.detach().cpu().to_sparse_coo().coalesce()
    return tensor.indices().numpy(), as_numbers(tensor.values(), "a sparse tensor")


def as_names(names: Iterable[Any] | None, count: int | None, what: str) -> list[str] | None:
    if names is None:
        return None
    if isinstance(names, str):
        raise Error(f"{what} must be a list of names, and is the one string {names!r}")
    texts = [str(name) for name in names]
    if count is not None and len(texts) != count:
        raise Error(f"{what} has {len(texts)} names, but the data needs {count}")
    for name, times in Counter(texts).items():
        if times > 1:
            raise Error(f"{what} has {name!r} {times} times; make the names distinct")
    return texts


def as_keys(array: Array, what: str) -> Array:
    """Ids or classes, as int64 where all are numbers, and else as strings. 7.0 is 7."""
    if array.dtype.kind in "bi" or (array.dtype.kind == "u" and (array < 2**63).all()):
        return array.astype(np.int64)
    exact = 2 ** (np.finfo(array.dtype).nmant + 1) if array.dtype.kind == "f" else 2**53
    keys: list[Any] = array.tolist() if array.dtype.kind in "OSUTuf" else list(array)
    for at, key in enumerate(keys):
        if isinstance(key, bytes):
            key = keys[at] = key.decode(errors="surrogateescape")
        if isinstance(key, str):
            if not 0 < len(key.encode(errors="replace")) <= MAX_ID_BYTES:
                raise Error(f"{what} has {key[:40]!r}, but a name needs 1 to 4,096 bytes")
        elif isinstance(key, int | np.integer | np.bool_):
            keys[at] = int(key) if -(2**63) <= int(key) < 2**63 else str(key)
        elif isinstance(key, float | np.floating) and abs(float(key)) < exact and key == int(key):
            keys[at] = int(key)
        else:
            raise Error(f"{what} has {key!r}; use strings, or integers with all their digits")
    if any(isinstance(key, str) for key in keys):
        return as_text(keys)
    return np.array(keys, np.int64)


def as_text(keys: Iterable[Any]) -> Array:
    return np.array([str(key) for key in keys], dtype=object)


def whole_number(text: str) -> int | None:
    """As in import, 7 is a number and 007 is not."""
    return int(text) if WHOLE_NUMBER.fullmatch(text) and abs(int(text)) < 2**63 else None


def sorted_order(keys: Array) -> Array:
    """The order of import: numbers by their value, and then text."""
    if keys.dtype != object:
        return np.argsort(keys, kind="stable")
    ranks = [(1, 0, key) if (n := whole_number(key)) is None else (0, n, "") for key in keys]
    return np.array(sorted(range(len(keys)), key=ranks.__getitem__), np.int64)


def number_keys(keys: Array) -> tuple[Array, list[str]]:
    """Each key's place among the distinct ones in sorted order, and their names."""
    distinct, inverse = np.unique(keys, return_inverse=True)
    order = sorted_order(distinct)
    return np.argsort(order)[inverse], [str(key) for key in distinct[order]]
