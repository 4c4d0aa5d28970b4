"""Signals, time limits, kills and full disks: a job ends, and its last checkpoint stays good."""

import contextlib
import json
import os
import random
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from faults import build_library, sweep
from resuming import (
    ENDLESS,
    GRAPH,
    SMALL,
    STOPPED,
    assert_stops,
    lines_in,
    outcome,
    rank_processes,
    read_checkpoint,
    running,
    wait_until,
)
from training import read_metrics

STALE = ("--stale", 3, "--stale-gradients")


def test_a_signal_to_one_rank_stops_all(halograph, tmp_path):
    run = tmp_path / "run"
    words = (GRAPH, *SMALL, *ENDLESS, "--eval-every", 1000, "--resume", "-o", run)
    with running(halograph, *words, ranks=2) as job:
        wait_until(lambda: lines_in(run) > 0, job)
        assert "another job is writing" in halograph.error("train", *words)
        os.kill(rank_processes(job)[1], signal.SIGUSR1)
        said = assert_stops(job, "SIGUSR1")
    epoch = read_checkpoint(run)["epoch"]
    assert f"after epoch {epoch} of" in said and lines_in(run) == epoch
    assert json.loads(halograph("info", run, "--json").stdout)["checkpoint_epoch"] == epoch
    assert "--resume" in halograph("info", run).stdout

    with running(halograph, *words) as job:
        wait_until(lambda: lines_in(run) > epoch, job)
        job.terminate()
        assert_stops(job, "SIGTERM")
    assert read_checkpoint(run)["epoch"] == lines_in(run) > epoch
    assert list(tmp_path.iterdir()) == [run] and not (run / "summary.json").exists()


def deliver(job, number):
    """Two signals of a kind would count as one while the first is pending."""
    job.send_signal(number)
    status = Path(f"/proc/{job.pid}/status")
    while job.poll() is None and f"ShdPnd:\t{0:016}" not in status.read_text():
        time.sleep(0.001)


@pytest.mark.parametrize("second", [None, signal.SIGTERM, signal.SIGINT])
def test_signals_before_the_first_epoch(halograph, tmp_path, second):
    """The job waits for its options on a pipe, so the signals come at a known moment."""
    run, pipe = tmp_path / "run", tmp_path / "options"
    os.mkfifo(pipe)
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with running(halograph, GRAPH, *SMALL, "--config", pipe, "-o", run, **restore) as job:
        with pipe.open("w") as options:
            deliver(job, signal.SIGUSR1)
            deliver(job, signal.SIGUSR1)
            deliver(job, signal.SIGTERM)
            if second:
                deliver(job, second)
                assert job.wait(timeout=60) == -second and not run.exists()
                return
            options.write("epochs = 3\n")
        assert "after epoch 0 of 3" in assert_stops(job, "SIGTERM")
    for name in ("run", "whole"):
        halograph("train", GRAPH, *SMALL, "--epochs", 3, "--resume", "-o", tmp_path / name)
    assert outcome(run) == outcome(tmp_path / "whole")


def test_a_requeued_job_takes_an_epoch_despite_an_early_warning(halograph, tmp_path):
    """The finished run grows, so `predict` also has a model that is out of date."""
    run, pipe = tmp_path / "run", tmp_path / "options"
    os.mkfifo(pipe)
    halograph("train", GRAPH, *SMALL, "--epochs", 2, "-o", run)
    with running(halograph, GRAPH, *SMALL, "--config", pipe, "--resume", "-o", run) as job:
        with pipe.open("w") as options:
            deliver(job, signal.SIGUSR1)
            options.write("epochs = 9\n")
        assert "after epoch 3 of 9" in assert_stops(job, "SIGUSR1")
    said = halograph("predict", GRAPH, "--from", run, "-o", tmp_path / "out.h5").stderr
    assert "has not finished" in said


@pytest.mark.scores
@pytest.mark.parametrize(("ranks", "kills"), [(None, 44), (2, 6)])
def test_kills_at_random_moments(halograph, tmp_path, ranks, kills):
    run, chance = tmp_path / "run", random.Random(7)
    options = (GRAPH, *SMALL, *STALE, "--eval-every", 1, "--resume")
    words = (*options, *ENDLESS, "--checkpoint-every", 1, "-o", run)
    saved, start_up = 0, 0
    for kill in range(kills):
        with running(halograph, *words, ranks=ranks) as job:
            began = time.monotonic()
            # Every other kill meets a job that is starting, and the rest one at work.
            if kill % 2 == 0:
                wait_until(lambda least=saved + 3: lines_in(run) >= least, job)
                start_up = time.monotonic() - began
            elif ranks:
                wait_until(lambda: len(rank_processes(job)) == ranks, job)
            time.sleep(chance.uniform(0, start_up if kill % 2 else 0.02))
            os.kill(chance.choice(rank_processes(job)) if ranks else job.pid, signal.SIGKILL)
            others = rank_processes(job) if ranks else []
            _, said = job.communicate(timeout=60)
            # The launcher gives the status of whichever it sees end first.
            named = job.returncode == 1 and "was killed" in said
            assert named or job.returncode in (-signal.SIGKILL, 128 + signal.SIGKILL), said
        for process in others:
            wait_for_end(process)
        epoch = read_checkpoint(run)["epoch"]
        assert epoch >= max(saved, lines_in(run) - 1)
        saved = epoch

    halograph("train", *words, "--time-limit", 1e-3, ranks=ranks, status=STOPPED)
    whole = tmp_path / "whole"
    halograph("train", *options, "--epochs", saved + 1, "-o", whole, ranks=ranks)
    assert saved >= kills and not list(run.glob("*.unfinished"))
    for mine, theirs in zip(read_metrics(run), read_metrics(whole), strict=True):
        assert mine | {"seconds": 0} == theirs | {"seconds": 0}
    for name in ("weights", "best_weights", "adam_means", "adam_squares"):
        np.testing.assert_array_equal(read_checkpoint(run)[name], read_checkpoint(whole)[name])


def wait_for_end(process):
    """The launcher may leave before the ranks that it has killed."""
    deadline = time.monotonic() + 60
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        while "zombie" not in Path(f"/proc/{process}/status").read_text():
            assert time.monotonic() < deadline
            time.sleep(0.001)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build_library(tmp_path_factory.mktemp("faults"))


@pytest.mark.scores
@pytest.mark.parametrize("kind", ["full", "kill"])
def test_a_fault_at_each_write_of_a_resumed_job(halograph, library, tmp_path, kind):
    start, whole, disk = tmp_path / "start", tmp_path / "whole", tmp_path / "disk"
    run = disk / "run"
    options = ("train", GRAPH, *SMALL, "--resume", "--epochs")
    halograph(*options, 2, "-o", start)
    halograph(*options, 3, "-o", whole)
    words = (*options, 3, "-o", run)

    def prepare():
        shutil.rmtree(disk, ignore_errors=True)
        shutil.copytree(start, run)

    states = set()
    for result in sweep(halograph, library, kind, disk, words, prepare):
        replaced = (run / "checkpoint.h5").read_bytes() != (start / "checkpoint.h5").read_bytes()
        assert read_checkpoint(run)["epoch"] == 3 if replaced else result.returncode, result.args
        names = sorted(path.name.split(".")[0] for path in disk.rglob("*"))
        state = (replaced, lines_in(run), *names)
        if state not in states:
            states.add(state)
            halograph(*words)
            assert outcome(run) == outcome(whole), result.args
            assert not list(disk.rglob("*.unfinished"))
    assert {state[0] for state in states} == {False, True}


def test_a_failed_write_ends_every_rank(halograph, tmp_path):
    """The size limit is met among the stale rows, while another rank has more to send."""
    run = tmp_path / "run"
    words = (GRAPH, "--layers", 6, "--hidden", 16, "--threads", 1, *STALE, "--resume", "-o", run)
    halograph("train", *words, "--epochs", 1, ranks=2)
    good = (run / "checkpoint.h5").read_bytes()
    limit = good.index(read_checkpoint(run)["stale_rows_2"].tobytes())
    limited = ("--mca", "btl", "self,tcp", "prlimit", f"--fsize={limit}")
    said = halograph.error("train", *words, "--epochs", 2, ranks=2, launcher=limited, status=1)
    assert f"cannot write {run}/checkpoint.h5: File too large" in said
    assert (run / "checkpoint.h5").read_bytes() == good and not list(run.glob("*.unfinished"))
