"""Fixtures that run the program. HALOGRAPH names it; the default is build/halograph."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from cluster_site import site_of
from emulation import EmulatedGpus
from importing import refusal, run_import
from tables import write_tables

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("HALOGRAPH", ROOT / "build" / "halograph")).resolve()
# The Python package loads the library of the same build.
os.environ.setdefault("HALOGRAPH_LIBRARY", str(PROGRAM.with_name("libhalograph.so")))
ERROR_PREFIX = "halograph: error: "


def read_settings(path):
    lines = path.read_text().splitlines()
    return dict(line.split("=", 1) for line in lines if line and not line.startswith("#"))


def is_sanitized():
    return PROGRAM.exists() and b"__asan_init" in PROGRAM.read_bytes()


def with_source_lines(report):
    """Names the bare frames in a sanitizer's report."""

    def name(frame):
        found = subprocess.run(["addr2line", "-Cfpe", *frame.groups()], capture_output=True)
        return f"{frame[0]} {found.stdout.decode().strip()}"

    return re.sub(r"^ +#\d+ 0x\w+ +\((/\S+)\+(0x\w+)\)$", name, report, flags=re.MULTILINE)


class Halograph:
    """Calling it runs the program, asserts its exit status and returns the finished process."""

    def __init__(self, scratch):
        self.path = PROGRAM
        self.sanitized = is_sanitized()
        self.environment = {
            **os.environ,
            **read_settings(ROOT / "tools" / "setup" / "mpi.env"),
            **read_settings(ROOT / "tests" / "sanitizers.env"),
            "LSAN_OPTIONS": f"print_suppressions=0:suppressions='{ROOT}/tests/leaks.supp'",
            # A test that names no device means the CPU, whatever this machine has.
            "CUDA_VISIBLE_DEVICES": "",
            # Tests share their cores, so nothing may spin or be pinned while it waits.
            "OMP_WAIT_POLICY": "passive",
            "OMPI_MCA_mpi_yield_when_idle": "1",
            # Two launchers that start at once race to create a shared session folder.
            "OMPI_MCA_orte_tmpdir_base": str(scratch),
            "PRTE_MCA_prte_tmpdir_base": str(scratch),
            # After a failure the launcher would wait a second, twice, for ranks that have ended.
            "OMPI_MCA_odls_base_sigkill_timeout": "0",
            # A job would spend a quarter of its time on finding devices, on loading parts of MPI
            # that one host does not use, and on sharing what its few ranks can each keep.
            "HWLOC_PLUGINS_PATH": os.devnull,
            "HWLOC_COMPONENTS": "-linuxio,-pci,-x86",
            "OMPI_MCA_osc": "^monitoring,pt2pt,rdma,sm,ucx",
            "OMPI_MCA_coll": "basic,libnbc,self,tuned",
            "OMPI_MCA_rtc_hwloc_vmhole": "none",
            "PMIX_MCA_gds": "hash",
        }

    def start(self, *args, ranks=None, env=None, cwd=None, launcher=(), **streams):
        """Starts the program without waiting. `launcher` holds further options for mpirun."""
        command = [str(self.path), *map(str, args)]
        env = {**self.environment, **{name: str(value) for name, value in (env or {}).items()}}
        if ranks is not None:
            command = ["mpirun", "-n", str(ranks), *launcher, *command]
            # Each rank would spend most of its time reading symbols, only to suppress MPI's leaks
            # by their library's name. with_source_lines makes up for it.
            env["ASAN_OPTIONS"] += ":symbolize=0"
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            command,
            env=env,
            cwd=cwd,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            **{**pipes, **streams},
        )

    def __call__(self, *args, status=0, timeout=120, **how):
        with self.start(*args, **how) as process:
            try:
                stdout, stderr = process.communicate(timeout=timeout)
            except BaseException:
                stop(process)
                raise
        account = f"{shlex.join(process.args)}\n--- stdout\n{stdout}\n--- stderr\n"
        account += with_source_lines(stderr)
        assert process.returncode == status, f"status {process.returncode}, not {status}: {account}"
        # A launcher reports the status of one rank only, which could hide another's report.
        assert "Sanitizer" not in stderr and "runtime error:" not in stderr, account
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def error(self, *args, status=2, **how):
        """Asserts that the command fails with exactly one error line, and returns that line."""
        stderr = self(*args, status=status, **how).stderr
        errors = [line for line in stderr.splitlines() if line.startswith(ERROR_PREFIX)]
        assert len(errors) == 1, stderr
        return errors[0]


def stop(process):
    """Asks first, since only a live launcher ends its ranks."""
    process.terminate()
    try:
        process.wait(timeout=5)
    except subprocess.TimeoutExpired:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(scope="session")
def halograph():
    if not PROGRAM.exists():
        pytest.fail(f"{PROGRAM} does not exist: run make, or set HALOGRAPH")
    # The launcher keeps sockets there, whose paths must be short.
    with tempfile.TemporaryDirectory(prefix="mpi") as scratch:
        yield Halograph(scratch)


@pytest.fixture
def gpus(halograph, tmp_path):
    if not EmulatedGpus.plugin_of(halograph).exists():
        pytest.skip("no emulated plug-in: `make emulated` needs a CUDA toolkit with NCCL")
    return EmulatedGpus(halograph, tmp_path)


@pytest.fixture(scope="session")
def site(halograph, tmp_path_factory):
    return site_of(halograph, tmp_path_factory.mktemp("site"))


@pytest.fixture
def load(halograph, tmp_path):
    """Imports tables that are given as their content, by the name of their option."""
    return lambda tables, *options, **how: run_import(
        halograph, tmp_path, *write_tables(tmp_path, tables), *options, **how
    )


@pytest.fixture
def asked(halograph, tmp_path):
    """As `load`, for tables that are refused. Returns the message."""
    return lambda tables, *options: refusal(
        halograph, tmp_path, *write_tables(tmp_path, tables), *options
    )


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the public datasets are not in {folder}")
    return folder


def pytest_configure(config):
    config.addinivalue_line("markers", "scores: a long accuracy run, skipped under sanitizers")
    config.addinivalue_line("markers", "optimised: CI runs it on the build without sanitizers too")


def pytest_collection_modifyitems(items):
    if is_sanitized():
        for item in items:
            if item.get_closest_marker("scores"):
                item.add_marker(pytest.mark.skip(reason="too slow under sanitizers"))
