"""The program under mpirun: one voice per job, the cores that it takes, and its progress."""

import contextlib
import os
import pty
import select
import subprocess
import time
from pathlib import Path

import pytest

CPUS = sorted(os.sched_getaffinity(0))
ENDLESS = ["--hidden", "8", "--epochs", "1000000", "--eval-every", "1000000"]


@pytest.fixture(scope="module")
def graph(halograph, tmp_path_factory):
    path = tmp_path_factory.mktemp("graph") / "graph.h5"
    halograph("synth", "--like", "arxiv", "--scale", "0.002", "-o", path)
    return path


@pytest.fixture
def train(halograph, graph, tmp_path):
    """Returns the stderr of a job that was given the CPUs `cpus`."""

    def run(*options, cpus, env=None, **how):
        words = ["train", graph, "--hidden", 8, "--epochs", 0, *options, "-o", tmp_path / "run"]
        env = {"OMP_NUM_THREADS": "", **(env or {})}
        how["preexec_fn"] = lambda: os.sched_setaffinity(0, cpus)
        return halograph(*words, "--force", env=env, **how).stderr

    return run


@pytest.fixture
def two_cpus():
    quota = Path("/sys/fs/cgroup/cpu.max")
    allowed, period = quota.read_text().split() if quota.exists() else ("max", "")
    if len(CPUS) < 2 or (allowed != "max" and int(allowed) < 2 * int(period)):
        pytest.skip("needs two CPUs")
    return CPUS[:2]


def test_exchanges_on_three_ranks(halograph):
    unit = halograph.path.parent / "unit" / "train" / "comm" / "test_comm"
    if not unit.exists():
        pytest.skip("run make units first")
    command = ["mpirun", "-n", "3", unit]
    done = subprocess.run(command, env=halograph.environment, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()


def test_a_job_speaks_once(halograph, tmp_path):
    assert halograph("train", "--help", ranks=3).stdout == halograph("train", "--help").stdout
    assert "did you mean" in halograph.error("train", "--epoch", 1, ranks=3)
    message = halograph.error("synth", "--like", "arxiv", "-o", tmp_path / "graph.h5", ranks=3)
    assert "started on 3 ranks" in message
    assert list(tmp_path.iterdir()) == []


def test_a_batch_script_is_one_rank(train):
    assert "1 rank," in train(cpus=CPUS, env={"SLURM_NTASKS": 4, "SLURM_PROCID": 0})


def test_the_default_binding_is_widened(train, two_cpus):
    text = train(cpus=two_cpus, ranks=1)
    assert "1 rank, 2 threads" in text and "idle" not in text
    assert "2 ranks, 1 thread each" in train(cpus=two_cpus, ranks=2)


def test_the_launchers_own_mask_is_the_limit(train):
    assert "1 rank, 1 thread," in train(cpus=CPUS[-1:], ranks=1)
    text = train(cpus=CPUS[-1:], ranks=2)
    assert "2 ranks, 1 thread each" in text and text.count("2 ranks share 1 core") == 1


def test_a_chosen_binding_is_kept_and_its_cost_named(train, two_cpus):
    text = train(cpus=two_cpus, ranks=1, launcher=["--bind-to", "hwthread"])
    assert "1 rank, 1 thread," in text and "--bind-to none" in text


def test_a_script_around_the_program_is_widened_but_taskset_is_kept(train, two_cpus):
    # A script hides the launcher's mask, so the scheduler's count is what limits a larger machine.
    script, two = ["sh", "-c", '"$@"; :', "-"], {"SLURM_CPUS_ON_NODE": 2}
    assert "1 rank, 2 threads" in train(cpus=two_cpus, ranks=1, launcher=script, env=two)
    pinned = ["taskset", "--cpu-list", str(two_cpus[1])]
    assert "1 rank, 1 thread," in train(cpus=two_cpus, ranks=1, launcher=pinned)


def test_requests_for_threads(train, two_cpus):
    text = train(cpus=two_cpus, env={"OMP_NUM_THREADS": 1})
    assert "1 rank, 1 thread," in text and "OMP_NUM_THREADS leaves 1 of" in text
    text = train("--threads", 3, cpus=two_cpus, env={"OMP_NUM_THREADS": 1})
    assert "1 rank, 3 threads" in text and "3 threads share 2 cores" in text
    assert "1 rank, 1 thread," in train(cpus=two_cpus, env={"SLURM_CPUS_ON_NODE": 1})


def read_until(stream, marker):
    seen, deadline = b"", time.monotonic() + 60
    while marker not in seen:
        assert time.monotonic() < deadline, seen
        if select.select([stream], [], [], 1)[0]:
            seen += os.read(stream, 4096)
    return seen


@contextlib.contextmanager
def endless_job(halograph, graph, folder, **streams):
    words = ["train", graph, *ENDLESS, "-o", folder / "run"]
    with halograph.start(*words, ranks=2, env={"TERM": "xterm"}, **streams) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.fixture
def terminal():
    ends = pty.openpty()
    yield ends
    for end in ends:
        os.close(end)


def test_progress_reaches_the_launchers_terminal_in_plain_lines(
    halograph, graph, tmp_path, terminal
):
    with endless_job(halograph, graph, tmp_path, stderr=terminal[1]):
        seen = read_until(terminal[0], b" left")
    assert b"training: " in seen and b"\033" not in seen


def test_a_redirected_launcher_gets_plain_lines(halograph, graph, tmp_path, terminal):
    with endless_job(halograph, graph, tmp_path, stdout=terminal[1]) as process:
        assert b"\r" not in read_until(process.stderr.fileno(), b" left")
