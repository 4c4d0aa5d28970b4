"""Claims on outputs among hosts whose file locks are their own, or absent."""

import contextlib
import os
import signal
import time

import numpy as np
import pytest

from faults import snapshot
from graph_files import mat_7_3
from resuming import (
    ENDLESS,
    GRAPH,
    SMALL,
    STOPPED,
    assert_stops,
    lines_in,
    read_checkpoint,
    running,
    wait_until,
)

each_flock = pytest.mark.parametrize("flock", ["local", "absent"])
YEAR = 365 * 86400
LAPSES = "shows no sign of life"


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def words(run):
    return (GRAPH, *SMALL, *ENDLESS, "--checkpoint-every", 5, "--resume", "-o", run)


@contextlib.contextmanager
def at_work(halograph, words, env):
    with running(halograph, *words, env=env) as job:
        wait_until((words[-1] / "checkpoint.h5").exists, job)
        try:
            yield job
        finally:
            job.send_signal(signal.SIGCONT)


def suspend(job):
    job.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, job.pid, os.WSTOPPED)


def go_on_briefly(halograph, words, env):
    return halograph("train", *words, "--time-limit", 1e-3, env=env, status=STOPPED).stderr


@pytest.mark.parametrize(("flock", "clock"), [("local", -YEAR), ("absent", YEAR)])
def test_a_live_job_on_another_host_keeps_its_run(halograph, site, words, run, flock, clock):
    with at_work(halograph, words, site(host="a", flock=flock, clock=clock)) as job:
        # The time that counts is the holder's.
        other = site(host="b", flock=flock) | {"HALOGRAPH_CLAIM_SECONDS": 1}
        assert f"(process {job.pid} on a)" in halograph.error("train", *words, env=other)
        lines = lines_in(run)
        wait_until(lambda: lines_in(run) > lines, job)
        job.terminate()
        assert_stops(job, "SIGTERM")
    assert os.listdir(run.parent) == ["run"]


@each_flock
def test_of_jobs_that_start_at_once_one_writes(halograph, site, words, run, flock):
    with contextlib.ExitStack() as stack:
        hosts = [site(host=host, flock=flock) for host in "abcd"]
        jobs = [stack.enter_context(running(halograph, *words, env=env)) for env in hosts]
        deadline = time.monotonic() + 60
        while sum(job.poll() is None for job in jobs) > 1:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        (winner,) = [job for job in jobs if job.poll() is None]
        for job in set(jobs) - {winner}:
            assert job.returncode == 2 and "another job is writing" in job.stderr.read()
        wait_until(lambda: lines_in(run) > 0, winner)


@pytest.mark.parametrize(("flock", "clock"), [("local", YEAR), ("absent", -YEAR)])
def test_the_claim_of_a_killed_job_lapses(halograph, site, words, run, flock, clock):
    env = site(host="a", flock=flock, clock=clock) | {"HALOGRAPH_CLAIM_SECONDS": 1}
    with at_work(halograph, words, env) as job:
        job.kill()
        job.wait()
    epoch = read_checkpoint(run)["epoch"]
    said = go_on_briefly(halograph, words, site(host="b", flock=flock))
    assert f"process {job.pid} on a has claimed {run} and {LAPSES}" in said
    assert read_checkpoint(run)["epoch"] == epoch + 1 and os.listdir(run.parent) == ["run"]


@pytest.mark.parametrize("flock", ["real", "absent"])
def test_on_its_own_host_a_killed_job_is_known_at_once(halograph, site, words, flock):
    env = site(flock=flock) | {"HALOGRAPH_CLAIM_SECONDS": 86400}
    with at_work(halograph, words, env) as job:
        job.kill()
        job.wait()
    assert LAPSES not in go_on_briefly(halograph, words, env)


def test_a_lock_that_all_hosts_see_protects_a_suspended_job(halograph, site, words):
    with at_work(halograph, words, site(host="a") | {"HALOGRAPH_CLAIM_SECONDS": 1}) as job:
        suspend(job)
        assert "another job is writing" in halograph.error("train", *words, env=site(host="b"))


def test_a_suspended_job_that_was_replaced_ends(halograph, site, words, run):
    env = site(host="a", flock="local") | {"HALOGRAPH_CLAIM_SECONDS": 1}
    with at_work(halograph, words, env) as first:
        suspend(first)
        before = read_checkpoint(run)["epoch"]
        with running(halograph, *words, env=site(host="b", flock="local")) as second:
            wait_until(lambda: read_checkpoint(run)["epoch"] > before, second)
            suspend(second)
            kept = snapshot(run.parent)
            first.send_signal(signal.SIGCONT)
            said = first.communicate(timeout=60)[1]
            found = snapshot(run.parent)
            second.send_signal(signal.SIGCONT)
            second.terminate()
            assert_stops(second, "SIGTERM")
    assert first.returncode == 1 and f"has lost its claim on {run}" in said
    # It may have added to its log, and have begun a draft under its own name.
    for files in kept, found:
        for name in "rank-0.log", f"checkpoint.h5.{first.pid}.unfinished":
            files["run"].pop(name, None)
    assert found == kept


def test_what_a_killed_job_of_0_1_0_left_is_cleared(halograph, tmp_path):
    workspace = tmp_path / ".data.h5.unfinished"
    (workspace / "new").mkdir(parents=True)
    (workspace / "lock").write_text("123 elsewhere\n")
    halograph("import", GRAPH, "-o", tmp_path / "data.h5", env={"HALOGRAPH_CLAIM_SECONDS": 1})
    assert os.listdir(tmp_path) == ["data.h5"]


@pytest.mark.parametrize("seconds", ["0", "1.5", "soon", "100000"])
def test_a_bad_time_is_refused(halograph, tmp_path, seconds):
    env = {"HALOGRAPH_CLAIM_SECONDS": seconds}
    error = halograph.error("import", GRAPH, "-o", tmp_path / "data.h5", env=env)
    assert f"HALOGRAPH_CLAIM_SECONDS is '{seconds}'" in error and os.listdir(tmp_path) == []


def test_hdf5_takes_no_lock_whatever_the_site_says(halograph, site, tmp_path):
    (tmp_path / "g.mat").write_bytes(mat_7_3({"A": np.eye(30)[::-1], "X": np.eye(30)}))
    env = site(flock="absent") | {"HDF5_USE_FILE_LOCKING": "TRUE"}
    halograph("import", tmp_path / "g.mat", "-o", tmp_path / "g.h5", env=env)
    halograph("partition", tmp_path / "g.h5", "--parts", 2, "-o", tmp_path / "parts", env=env)
