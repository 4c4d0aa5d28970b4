"""What the tests of import share: running it, and reading a dataset without halograph."""

import random
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np


@dataclass
class Imported:
    """A dataset's arrays by name, and what the command printed."""

    path: Path
    arrays: dict
    stdout: str
    stderr: str

    def __getitem__(self, name):
        return self.arrays[name]

    def __contains__(self, name):
        return name in self.arrays

    @property
    def edges(self):
        return list(zip(*self["edge_index"].tolist(), strict=True))

    @property
    def fingerprint(self):
        return self.stdout.split()[-1]


def all_arrays(file):
    """Those in a group have its name and a slash in front."""
    for name, item in file.items():
        if isinstance(item, h5py.Group):
            yield from ((f"{name}/{inner}", array) for inner, array in all_arrays(item))
        else:
            yield name, item


def read_arrays(path):
    with h5py.File(path) as file:
        return {
            name: list(array.asstr()[()]) if h5py.check_string_dtype(array.dtype) else array[()]
            for name, array in all_arrays(file)
        }


def run_import(halograph, folder, *args, command="import", env=None):
    path = folder / "out.h5"
    path.unlink(missing_ok=True)
    done = halograph(command, *args, "-o", path, cwd=folder, env=env)
    return Imported(path, read_arrays(path), done.stdout, done.stderr)


def refusal(halograph, folder, *args, command="import"):
    """The one error line of a command that must leave nothing behind."""
    before = set(folder.iterdir())
    message = halograph.error(command, *args, "-o", "refused.h5", cwd=folder)
    assert set(folder.iterdir()) == before
    return message


def canonical(pairs):
    """Distinct (source, target) pairs, by target and then by source."""
    return sorted(set(pairs), key=lambda pair: (pair[1], pair[0]))


def mirrored(pairs):
    pairs = list(pairs)
    return canonical(pairs + [(target, source) for source, target in pairs])


def without_loops(pairs):
    return [(source, target) for source, target in pairs if source != target]


def summed_weights(pairs, weights):
    sums = defaultdict(float)
    for pair, weight in zip(pairs, weights, strict=True):
        sums[pair] += float(np.float32(weight))
    return sums


def damaged_copies(content, count, seed):
    """Half are cut short, and half have a few bytes changed."""
    rng = random.Random(seed)
    for _ in range(count // 2):
        yield content[: rng.randrange(len(content))]
        changed = bytearray(content)
        for _ in range(rng.randint(1, 3)):
            changed[rng.randrange(len(changed))] = rng.choice([0, 255, 34, 10, rng.randrange(256)])
        yield bytes(changed)


def import_or_refuse(halograph, folder, *args):
    """Returns the fingerprint, or None after a clean refusal. Anything else fails the test."""
    before = set(folder.iterdir())
    with halograph.start("import", *args, "-o", "swept.h5", cwd=folder) as process:
        stdout, stderr = process.communicate(timeout=60)
    assert process.returncode in (0, 2), stderr
    assert stderr.count("halograph: error: ") == process.returncode // 2, stderr
    if process.returncode == 0:
        (folder / "swept.h5").unlink()
    assert set(folder.iterdir()) == before
    return stdout.split()[-1] if process.returncode == 0 else None
