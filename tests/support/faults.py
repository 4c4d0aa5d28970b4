"""Runs a command with a full disk, or a kill, at each of its writes in turn. See faults.c."""

import itertools
import os
import shlex
import signal
import subprocess
from pathlib import Path

from conftest import ERROR_PREFIX


def build_library(folder):
    library = folder / "faults.so"
    source = Path(__file__).with_name("faults.c")
    compiler = shlex.split(os.environ.get("CC", "cc"))
    flags = ["-std=c11", "-D_GNU_SOURCE", "-shared", "-fPIC"]
    subprocess.run([*compiler, *flags, source, "-o", library, "-ldl"], check=True)
    return library


def snapshot(path):
    """The bytes of a file, those of a folder's entries by name, or None."""
    if path.is_dir():
        return {entry.name: snapshot(entry) for entry in path.iterdir()}
    return path.read_bytes() if path.exists() else None


def preloading(halograph, library, folder):
    """The variables with which the library watches a folder."""
    return {
        "LD_PRELOAD": library,
        "ASAN_OPTIONS": halograph.environment["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
        "FAULT_FOLDER": folder.resolve(),
    }


def sweep(halograph, library, kind, folder, args, prepare, step=1, settings=()):
    """Yields each run that met the fault, which is "full" or "kill", until one meets none.

    `prepare` is called before each run, to put the folder as it should be found.
    """
    mark = folder.with_name("fault-met")
    for at in itertools.count(1, step):
        prepare()
        mark.unlink(missing_ok=True)
        env = {
            **preloading(halograph, library, folder),
            "FAULT_AT": at,
            "FAULT_KIND": kind,
            "FAULT_MARK": mark,
            **dict(settings),
        }
        with halograph.start(*args, env=env) as process:
            stdout, stderr = process.communicate(timeout=120)
        account = f"{kind} at call {at}: status {process.returncode}\n{stderr}"
        if not mark.exists():
            assert process.returncode == 0, account
            return
        errors = [line for line in stderr.splitlines() if line.startswith(ERROR_PREFIX)]
        if kind == "kill":
            assert process.returncode == -signal.SIGKILL, account
        else:
            assert process.returncode in (0, 1) and len(errors) == process.returncode, account
            assert "No space left on device" in stderr, account
            assert ".unfinished" not in "".join(errors) and "HDF5" not in stderr, account
        yield subprocess.CompletedProcess(account, process.returncode, stdout, stderr)
