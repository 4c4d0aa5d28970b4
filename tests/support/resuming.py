"""What the tests of checkpoints share."""

import contextlib
import time
from pathlib import Path

import h5py

from conftest import stop
from training import SMALL_MODEL, graph_path, read_summary, result_bits

GRAPH = graph_path("clusters")
SMALL = (*SMALL_MODEL, "--threads", 1)
ENDLESS = ("--epochs", 1_000_000)
STOPPED = 75


def read_checkpoint(run):
    """Its attributes and arrays. Reading them checks every checksum."""
    with h5py.File(run / "checkpoint.h5", locking=False) as file:
        return dict(file.attrs) | {name: file[name][()] for name in file}


def outcome(run):
    """All of a finished run that does not depend on the clock."""
    summary = read_summary(run)
    kept = ("best_epoch", "epochs", "train", "val", "test", "halo_bytes", "reduce_bytes", "traffic")
    steps = summary["phases"]["optimizer"]["count"]
    classes = [(run / name).read_text() for name in ("classes.csv", "confusion.json")]
    return result_bits(run), {key: summary[key] for key in kept}, steps, classes


def wait_until(condition, job):
    deadline = time.monotonic() + 60
    while not condition():
        assert job.poll() is None, job.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.001)


def lines_in(run):
    path = run / "metrics.jsonl"
    return path.read_bytes().count(b"\n") if path.exists() else 0


def rank_processes(launcher):
    lists = Path(f"/proc/{launcher.pid}/task").glob("*/children")
    return sorted(int(word) for children in lists for word in children.read_text().split())


@contextlib.contextmanager
def running(halograph, *words, **how):
    with halograph.start("train", *words, **how) as job:
        try:
            yield job
        finally:
            if job.poll() is None:
                stop(job)


def assert_stops(job, cause):
    """Returns what the job said."""
    _, said = job.communicate(timeout=60)
    assert job.returncode == STOPPED and "Sanitizer" not in said and "error" not in said, said
    assert said.count(f"stopped by {cause} ") == said.count("--resume") == 1, said
    return said
