"""srun and the job script on a real Slurm. `make test-slow` runs these; CI does not."""

import json
import tempfile
from pathlib import Path

import pytest

from conftest import ROOT
from mishaps import JOB, MISHAPS, errors_in, preloading
from slurm import cluster, wait_for
from training import SMALL_MODEL, graph_path, partition, read_metrics

pytestmark = pytest.mark.slow

SRUN = ("srun", "--mpi=pmix", "--nodes=2")


@pytest.fixture(scope="module")
def slurm(halograph):
    network = {"OMPI_MCA_btl": "self,vader,tcp", "OMPI_MCA_btl_tcp_if_include": "127.0.0.0/8"}
    # Slurm keeps sockets there, whose paths must be short.
    with (
        tempfile.TemporaryDirectory(prefix="slurm") as folder,
        cluster(Path(folder), halograph.environment | network) as started,
    ):
        yield started


def test_threads_come_from_the_allocation_and_a_set_may_be_read_only(halograph, slurm, tmp_path):
    parts, _ = partition(halograph, graph_path("directed"), tmp_path / "parts", 2)
    assert slurm("mount", "--bind", "-o", "ro", parts, parts).returncode == 0
    assert slurm("touch", parts / "new").returncode != 0
    train = (halograph.path, "train", parts, *SMALL_MODEL, "--epochs", 2, "--force")
    for cpus, threads in ((1, "1 thread each"), (2, "2 threads each")):
        done = slurm(*SRUN, "-n2", f"--cpus-per-task={cpus}", *train, "-o", tmp_path / "run")
        assert done.returncode == 0 and f"2 ranks, {threads}" in done.stderr, done.stderr


@pytest.mark.parametrize("protocol", ["none", "pmi2"])
def test_srun_without_pmix_makes_a_job_of_each_task(halograph, slurm, tmp_path, protocol):
    done = slurm("srun", f"--mpi={protocol}", "-n3", halograph.path, *JOB, "-o", tmp_path / "run")
    assert done.returncode == 2 and len(errors_in(done.stderr)) == 2
    assert "--mpi=pmix" in done.stderr and len(read_metrics(tmp_path / "run")) == 100


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_mishap_ends_the_step(halograph, slurm, tmp_path, mishap):
    settings = [
        f"{name}={value}" for name, value in preloading(halograph, tmp_path)(mishap).items()
    ]
    done = slurm(*SRUN, "-n3", "env", *settings, halograph.path, *JOB, "-o", tmp_path / "run")
    assert done.returncode not in (0, 75) and len(errors_in(done.stderr)) == 1, done.stderr
    assert MISHAPS[mishap].format("localhost") in done.stderr


def test_the_job_script_stops_on_the_warning_and_goes_on(halograph, slurm, tmp_path):
    """Slurm looks at time limits twice a minute, and finds this job's warning due at once."""
    run, log = tmp_path / "run", tmp_path / "job.log"
    train = (graph_path("directed"), *SMALL_MODEL, "--epochs", 10**7, "--eval-every", 10**7)
    job = slurm(
        *("sbatch", "--parsable", "--cpus-per-task=1", "--time=5", f"--output={log}"),
        *(ROOT / "tools" / "slurm" / "train.sh", *train, "-o", run),
        env={"HALOGRAPH": str(halograph.path)},
    ).stdout.strip()
    wait_for(lambda: "Restarts=1" in slurm("scontrol", "show", "job", job).stdout, 120)
    wait_for(lambda: slurm("squeue", "-hj", job, "-o%T").stdout.strip() == "PENDING")
    before = read_metrics(run)
    assert before and "back in the queue" in log.read_text()
    metrics = run / "metrics.jsonl"
    wait_for(lambda: metrics.read_bytes().count(b"\n") > len(before))
    assert slurm("scancel", job).returncode == 0
    wait_for(lambda: not slurm("squeue", "-hj", job).stdout)
    assert log.read_text().count("back in the queue") == 1, "a cancelled job must stay so"
    lines = metrics.read_text().splitlines()
    assert [json.loads(line) for line in lines[: len(before)]] == before
    assert json.loads(lines[len(before)])["epoch"] == len(before) + 1
