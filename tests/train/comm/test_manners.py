"""What a job does beside MPI: its processes, its threads, and the watchdog's port."""

import contextlib
import copy
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from cluster_site import events, in_ranks
from conftest import stop
from mishaps import JOB, errors_in, preloading
from partition_sets import contents, random_graph, save
from resuming import rank_processes, wait_until
from training import SMALL_MODEL, graph_path, load_graph

BRIEF = (*SMALL_MODEL, "--epochs", 1)


@pytest.fixture
def report(tmp_path):
    return tmp_path / "report"


# Processes


@pytest.fixture
def mat_file(tmp_path):
    graph = load_graph("clusters")
    adjacency = np.zeros((len(graph["x"]),) * 2)
    adjacency[tuple(graph["edge_index"])] = 1
    scipy.io.savemat(tmp_path / "g.mat", {"A": adjacency, "X": graph["x"], "gnd": graph["y"] * 1.0})
    return tmp_path / "g.mat"


@pytest.fixture
def caller(halograph):
    program = copy.copy(halograph)
    program.path = halograph.path.parent / "caller"
    program.environment = halograph.environment | {"LSAN_OPTIONS": "detect_leaks=0"}  # Open MPI's
    assert program.path.exists(), "run make units"
    return program


def test_ranks_import_and_partition_without_a_fork(halograph, site, report, mat_file, tmp_path):
    launcher = in_ranks(site(report=report))
    halograph("train", mat_file, *BRIEF, "-o", tmp_path / "run", ranks=2, launcher=launcher)
    assert events(report, "level") == ["1", "1"]
    assert events(report, "fork") == events(report, "forbidden") == []
    halograph("partition", mat_file, "--parts", 2, "-o", tmp_path / "forked")
    assert contents(tmp_path / "run" / "parts") == contents(tmp_path / "forked")


def test_the_library_never_forks(caller, site, report, mat_file, tmp_path):
    """Each half has one rank, and the second meets a file that matio cannot read."""
    (tmp_path / "bad.mat").write_bytes(mat_file.read_bytes()[:200])
    words = ["--halves", "partition", "g.mat|bad.mat", "--parts", 3, "-o", "a|b"]
    done = caller(*words, ranks=2, launcher=in_ranks(site(report=report)), cwd=tmp_path)
    good, bad = sorted(done.stdout.splitlines())
    assert good.startswith("0 0 ") and bad.startswith("1 2 ") and "damaged" in bad
    assert events(report, "level") == ["1", "1"] and events(report, "fork") == []


@pytest.mark.parametrize(
    ("program", "expected"), [(None, "install that with the library"), ("false", "does not start")]
)
def test_a_library_without_its_program_says_so(halograph, caller, tmp_path, program, expected):
    for name in "caller", "libhalograph.so.0":
        shutil.copy(halograph.path.with_name(name), tmp_path)
    if program:
        (tmp_path / "halograph").symlink_to(shutil.which(program))
    caller.path = tmp_path / "caller"
    said = caller("partition", graph_path("clusters"), "--parts", 2, "-o", tmp_path / "parts")
    assert said.stdout.startswith("0 1 ") and expected in said.stdout


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGINT])
def test_the_caller_outlives_the_end_of_its_child(caller, tmp_path, number):
    source = save(tmp_path / "g.npz", random_graph(0, 40000, 200000))
    words = ("partition", source, "--method", "metis", "--parts", 200, "-o", tmp_path / "set")
    how = {"env": {"ASAN_OPTIONS": caller.environment["ASAN_OPTIONS"] + ":handle_segv=0"}}
    how["preexec_fn"] = lambda: signal.signal(number, signal.SIG_DFL)  # in case a shell ignores it
    with caller.start(*words, cwd=tmp_path, **how) as job:
        wait_until(lambda: rank_processes(job), job)
        (child,) = rank_processes(job)
        wait_until(lambda: Path(f"/proc/{child}/fd/2").resolve() == Path(os.devnull), job)
        os.kill(child, number)
        said = job.communicate(timeout=60)[0]
    assert job.returncode == 0 and f"METIS was ended by signal {number:d}" in said
    assert not list(tmp_path.glob("*set*"))


def test_a_program_that_a_loader_started_finds_itself(halograph, tmp_path):
    loader = copy.copy(halograph)
    linked = subprocess.check_output(["ldd", halograph.path], text=True).split()
    loader.path = next(word for word in linked if word.startswith("/") and "/ld-" in word)
    loader(halograph.path, "check", "--device", "cpu", "--only", "partition", ranks=2)


# Threads


def test_the_library_refuses_a_thread_that_mpi_does_not_allow(caller):
    said = caller("--halves", "@thread", "train", "--help", ranks=1).stdout
    assert said.startswith("0 2 ") and "MPI_THREAD_SERIALIZED" in said


# Makes mpirun look like srun.
AS_SRUN = """
export SLURM_PROCID=$OMPI_COMM_WORLD_RANK SLURM_STEP_NUM_TASKS=3 SLURM_JOB_ID=41 SLURM_STEP_ID=7
unset OMPI_COMM_WORLD_RANK
echo $$ >>ranks
PATH=$PWD exec "$@"
"""
SCANCEL = """#!/bin/sh
echo scancel "$@" >>report
while read -r rank; do kill -KILL "$rank"; done <ranks
"""


@pytest.mark.parametrize(
    ("launcher", "most", "level", "aborts"),
    [
        ("mpirun", 3, 1, False),
        ("srun and scancel", 3, 1, False),
        ("srun", 3, 3, True),
        pytest.param("srun", 1, 1, False, marks=pytest.mark.scores),
    ],
)
def test_a_stalled_job_ends_within_the_thread_level(
    halograph, site, report, tmp_path, launcher, most, level, aborts
):
    mishap = preloading(halograph, tmp_path)("2 MPI_Isend 200 block")
    env = site(report=report, level=most)
    env = env | mishap | {"LD_PRELOAD": f"{mishap['LD_PRELOAD']} {env['LD_PRELOAD']}"}
    words = in_ranks(env)
    if launcher == "srun":  # which ends no rank when another exits
        words += ["--mca", "orte_abort_on_non_zero_status", "0"]
    if "srun" in launcher:
        words += ["sh", "-c", AS_SRUN, "-"]
    if "scancel" in launcher:
        (tmp_path / "scancel").write_text(SCANCEL)
        (tmp_path / "scancel").chmod(0o700)
    with halograph.start(*JOB, "-o", "run", ranks=3, launcher=words, cwd=tmp_path) as job:
        try:
            stderr = job.communicate(timeout=60)[1]
        finally:
            stop(job)
    (error,) = errors_in(stderr)
    assert "rank 2 on " in error and events(report, "level") == [str(level)] * 3
    assert events(report, "forbidden") == events(report, "fork") == []
    assert set(events(report, "allowed")) == ({"MPI_Abort"} if aborts else set())
    cancels = {"--signal=KILL 41.7"} if "scancel" in launcher else set()
    assert set(events(report, "scancel")) == cancels


# The watchdog's settings


@pytest.fixture
def listens(halograph, site, report):
    """Runs a job of two ranks. Returns where they listened, and what they said."""

    def run(*options, env=None, status=0, program=halograph, **settings):
        report.unlink(missing_ok=True)
        launcher = in_ranks(site(report=report, **settings) | (env or {}))
        words = ("check", "--device", "cpu", "--only", "transport", "--quick", *options)
        said = program(*words, ranks=2, launcher=launcher, status=status).stderr
        return events(report, "listen"), said

    return run


@pytest.fixture
def taken_port():
    """One that is in use, before one that is free."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as after:
            port = server.getsockname()[1]
            with contextlib.suppress(OSError, OverflowError):
                after.bind(("127.0.0.1", port + 1))
                after.close()
                break
    with socket.create_server(("127.0.0.1", port)):
        yield port


def test_a_range_of_ports_is_kept(listens, taken_port):
    ports = {"HALOGRAPH_WATCHDOG_PORTS": f"{taken_port}-{taken_port + 1}"}
    expected = ([f"127.0.0.1 {taken_port + 1}"], False)
    places, said = listens(env=ports)
    assert (places, "stalls" in said) == expected
    # The option overrules the variable, and the port serves again at once.
    places, said = listens(
        "--watchdog-ports", taken_port + 1, env={"HALOGRAPH_WATCHDOG_PORTS": "x"}
    )
    assert (places, "stalls" in said) == expected


@pytest.mark.scores
def test_without_a_free_port_the_job_goes_on(listens, taken_port):
    places, said = listens(f"--watchdog-ports={taken_port}")
    assert places == [] and f"cannot listen on any TCP port from {taken_port} to" in said


def test_a_watchdog_that_is_off_opens_no_port(listens):
    assert listens(env={"HALOGRAPH_WATCHDOG": "off"})[0] == []
    assert len(listens("--watchdog", "on", env={"HALOGRAPH_WATCHDOG": "off"})[0]) == 1


def test_without_the_watchdog_an_epoch_still_has_its_time_limit(halograph, tmp_path):
    env = preloading(halograph, tmp_path)("1 MPI_Isend 200 block")
    done = halograph(*JOB, "--watchdog=off", "-o", tmp_path / "run", ranks=2, env=env, status=1)
    assert "has waited 1.5 s for other ranks" in done.stderr


NETWORK = """
ip link set lo up && ip link add eth0 up type veth peer ib0 && ip link set ib0 up &&
ip address add 10.0.0.1/24 dev eth0 && ip address add 10.0.1.1/24 dev ib0 && exec "$@"
"""


def test_an_interface_is_kept(halograph, listens):
    own_network = ["unshare", "--net", "sh", "-c", NETWORK, "-"]
    if not shutil.which("unshare") or subprocess.run([*own_network, "true"]).returncode != 0:
        pytest.skip("needs root and iproute2, to make a network of its own")

    def within(*words, ranks, launcher, status):
        program = copy.copy(halograph)
        program.path, *before = [*own_network, "mpirun", "-n", ranks, *launcher, halograph.path]
        return program(*before, *words, status=status)

    how = {"program": within, "apart": 1}
    (place,), said = listens(env={"HALOGRAPH_WATCHDOG_INTERFACE": "ib0"}, **how)
    assert place.startswith("10.0.1.1 ") and "stalls" not in said
    places, said = listens("--watchdog-interface", "ib1", status=2, **how)
    (error,) = errors_in(said)
    assert places == [] and "'ib1' is not up" in error


@pytest.mark.parametrize(
    ("words", "env", "expected"),
    [
        (["--watchdog-ports", "9-8"], {}, "not '9-8'"),
        (["--watchdog-ports=70000"], {}, "not '70000'"),
        (["--watchdog-ports", "--force"], {}, "--watchdog-ports"),
        ([], {"HALOGRAPH_WATCHDOG_PORTS": "1,2"}, "the variable HALOGRAPH_WATCHDOG_PORTS"),
        ([], {"HALOGRAPH_WATCHDOG": "never"}, "the variable HALOGRAPH_WATCHDOG:"),
    ],
)
def test_a_bad_setting_is_refused(halograph, words, env, expected):
    ranks = 2 if "9-8" in words else None
    assert expected in halograph.error("check", *words, env=env, ranks=ranks)
