"""halograph's HDF5 files: opening one by its kind and version, and making one appear whole."""

import errno
import math
import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import DTypeLike, NDArray

from halograph._messages import Error

PathLike = str | os.PathLike[str]
Array = NDArray[Any]

# The newest of each kind that this release reads.
FORMAT_VERSIONS = {"dataset": 2, "model": 1, "predictions": 1, "run": 1}
# A dataset without sparse features stays at version 1, which earlier releases open.
SPARSE_DATASET_VERSION = 2
CHUNK_BYTES = 1 << 20


def check_format(path: PathLike, wanted: str, kind: object, version: object) -> None:
    if kind != wanted:
        found = f"a halograph {kind!r} file" if kind else "a file that halograph did not write"
        raise Error(f"{path} is no {wanted} file: it is {found}")
    if not isinstance(version, int) or version < 1:
        raise Error(f"{path} is damaged: its format version is {version!r}")
    if version > FORMAT_VERSIONS[wanted]:
        raise Error(
            f"{path} has {wanted} format version {version}, but this package reads up to version "
            f"{FORMAT_VERSIONS[wanted]}; install a newer halograph package"
        )


def attribute(file: Any, name: str, default: Any = None) -> Any:
    value = file.attrs.get(name, default)
    value = value.item() if isinstance(value, np.generic) else value
    return value.decode() if isinstance(value, bytes) else value


@contextmanager
def open_file(path: PathLike, kind: str) -> Iterator[Any]:
    """Damage that shows only while the caller reads becomes an Error too."""
    if Path(path).is_dir():
        raise Error(f"{path} is a folder, and no {kind} file")
    Path(path).open("rb").close()
    try:
        with h5py.File(path, "r") as file:
            found = attribute(file, "halograph_format"), attribute(file, "format_version")
            check_format(path, kind, *found)
            yield file
    except (OSError, KeyError) as error:
        raise Error(f"{path} is no {kind} file, or a damaged one: {error}") from error


def is_whole(array: Any) -> bool:
    """HDF5 gives zeros for what was never written."""
    if array.chunks is None:
        return bool(array.is_virtual or array.external or array.id.get_storage_size())
    chunks = (-(-length // step) for length, step in zip(array.shape, array.chunks, strict=True))
    return bool(array.id.get_num_chunks() >= math.prod(chunks))


def read(file: Any, name: str) -> Array:
    """Strings come as Python's own, in an array of objects."""
    array = file[name]
    if array.size and not is_whole(array):
        raise Error(f"{file.filename}: {name} was declared, but not written in full; make it again")
    if h5py.check_string_dtype(array.dtype):
        return np.asarray(array.asstr("utf-8", "surrogateescape")[()], dtype=object)
    return np.asarray(array[()])


def read_names(file: Any, name: str) -> list[str] | None:
    return [*read(file, name)] if name in file else None


def declare(file: Any, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> Any:
    """An array with checksums, in chunks of whole rows where those fit."""
    if 0 in shape:
        return file.create_dataset(name, shape, dtype)
    room = max(1, CHUNK_BYTES // np.dtype(dtype).itemsize)
    row = tuple(min(length, room) for length in shape[1:])
    chunks = (min(shape[0], room // math.prod(row)), *row)
    return file.create_dataset(name, shape, dtype, chunks=chunks, fletcher32=True)


def write(file: Any, name: str, values: Array, dtype: DTypeLike) -> None:
    declare(file, name, values.shape, dtype)[...] = values.astype(dtype, copy=False)


def write_strings(file: Any, name: str, strings: Sequence[str] | None) -> None:
    """At a fixed length, since no checksum covers HDF5's heap of variable ones."""
    if strings is None:
        return
    try:
        encoded = [text.encode() for text in strings]
    except UnicodeEncodeError as error:
        raise Error(f"{name} has {error.object!r}, which is not valid text") from error
    for text in encoded:
        if b"\0" in text:
            raise Error(f"{name} has {text.decode()!r}; remove its NUL character")
    dtype = h5py.string_dtype("utf-8", max(1, *map(len, encoded)))
    write(file, name, np.array(encoded, dtype), dtype)


def exists_error(path: Path, remedy: str = "give overwrite=True to replace it") -> OSError:
    return FileExistsError(errno.EEXIST, f"File exists; {remedy}", str(path))


def check_target(path: Path, kind: str, overwrite: bool) -> None:
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", str(path.parent))
    if not os.path.lexists(path):
        return
    if not overwrite:
        raise exists_error(path)
    try:
        with open_file(path, kind):
            pass
    except Error as error:
        raise exists_error(path, f"overwrite replaces only a {kind}, so remove it") from error


def publish(draft: Path, path: Path, overwrite: bool) -> None:
    with draft.open("r+b") as file:
        os.fsync(file.fileno())
    if not overwrite:
        try:
            os.link(draft, path)  # unlike a rename, it fails if the name was taken meanwhile
            return
        except OSError:  # or the file system has no links
            if os.path.lexists(path):
                raise exists_error(path) from None
    os.replace(draft, path)


@contextmanager
def create_file(path: Path, kind: str, overwrite: bool) -> Iterator[Any]:
    draft = path.with_name(f".halograph-{uuid.uuid4().hex}")
    try:
        with h5py.File(draft, "x") as file:
            file.attrs["halograph_format"] = np.bytes_(kind)
            file.attrs["format_version"] = 1
            yield file
        publish(draft, path, overwrite)
    finally:
        draft.unlink(missing_ok=True)
