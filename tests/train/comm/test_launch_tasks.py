"""One job for each task of a launcher: status 0 means that the task's own output exists."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from resuming import ENDLESS, lines_in, rank_processes, running, wait_until
from training import SMALL_MODEL, graph_path, read_summary

GRAPH = graph_path("directed")
BRIEF = (*SMALL_MODEL, "--epochs", 1)
SECOND_OF_FOUR = {
    "slurm": {"SLURM_PROCID": 1, "SLURM_STEP_NUM_TASKS": 4},
    "pmi": {"PMI_RANK": 1, "PMI_SIZE": 4},
    "mvapich": {"MV2_COMM_WORLD_RANK": 1, "MV2_COMM_WORLD_SIZE": 4},
    "open-mpi": {"OMPI_COMM_WORLD_RANK": 1, "OMPI_COMM_WORLD_SIZE": 4},
}


def in_each_task(halograph, folder, script):
    """Runs a script on two ranks. It has the program as $H, and its rank as $R."""
    command = ["mpirun", "-n", "2", "sh", "-ec", f"R=$OMPI_COMM_WORLD_RANK; {script}"]
    env = halograph.environment | {"H": str(halograph.path), "GRAPH": str(GRAPH)}
    env |= {"BRIEF": " ".join(map(str, BRIEF)), "OMP_NUM_THREADS": ""}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=120)
    assert "Sanitizer" not in done.stderr, done.stderr
    return done


def test_every_command_does_its_work_in_a_later_task(halograph, tmp_path):
    how = {"env": SECOND_OF_FOUR["slurm"], "cwd": tmp_path}
    for *words, output in [
        ("synth", "--like", "arxiv", "--scale", 0.001, "made.h5"),
        ("import", GRAPH, "data.h5"),
        ("partition", "data.h5", "--parts", 2, "parts"),
        ("train", "parts", *BRIEF, "run"),
        ("predict", "parts", "--from", "run", "out.csv"),
        ("report", "run", "page.html"),
    ]:
        halograph(*words, "-o", output, **how)
        assert (tmp_path / output).exists()
    for words in [("info", "run"), ("--version",), ("check", "--only", "transport")]:
        assert halograph(*words, **how).stdout
    assert "absent" in halograph.error("import", "absent", "-o", "none.h5", **how)


@pytest.mark.parametrize("launcher", SECOND_OF_FOUR)
def test_a_task_that_mpi_cannot_join_is_a_job_of_its_own(halograph, tmp_path, launcher):
    env = SECOND_OF_FOUR[launcher]
    train = ("train", tmp_path / "data.h5", *BRIEF, "-o", tmp_path / "run")
    halograph("import", GRAPH, "-o", tmp_path / "data.h5", env=env)
    assert "srun --mpi=pmix" in halograph(*train, env=env).stderr
    assert read_summary(tmp_path / "run")["ranks"] == 1
    assert "already exists" in halograph.error(*train, env=env)


def test_a_script_under_mpirun_has_its_own_outputs(halograph, tmp_path):
    script = """$H import $GRAPH -o data-$R.h5
        $H train data-$R.h5 $BRIEF --seed $R -o run-$R
        env -u PMIX_RANK $H predict data-$R.h5 --from run-$R -o out-$R.csv"""
    done = in_each_task(halograph, tmp_path, script)
    assert done.returncode == 0, done.stderr
    summaries = [read_summary(tmp_path / f"run-{rank}") for rank in range(2)]
    assert [(s["ranks"], s["options"]["seed"]) for s in summaries] == [(1, 0), (1, 1)]
    assert sum(s["threads"] for s in summaries) <= max(len(os.sched_getaffinity(0)), 2)
    assert len(list(tmp_path.glob("out-*.csv"))) == 2

    script = "mkdir $R; cd $R; $H predict $GRAPH --from ../run-0 -o out.csv"
    assert in_each_task(halograph, tmp_path, script).returncode == 0
    assert len(list(tmp_path.glob("?/out.csv"))) == 2


def test_scripts_that_name_one_output_are_one_job(halograph, tmp_path):
    script = "mkdir $R; cd $R; $H train $GRAPH $BRIEF -o ../run"
    done = in_each_task(halograph, tmp_path, script)
    assert done.returncode == 0 and read_summary(tmp_path / "run")["ranks"] == 2, done.stderr


def tcp_sockets(process):
    """The local address and the state of each, in hexadecimal as /proc has them."""
    held = set()
    for link in Path(f"/proc/{process}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            held.add(os.readlink(link))
    tables = Path(f"/proc/{process}/net").glob("tcp*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return [(row[1].split(":")[0], row[3]) for row in rows if f"socket:[{row[9]}]" in held]


def test_a_job_on_one_host_is_closed_to_the_network(halograph, tmp_path, monkeypatch):
    loopback, established = "0100007F", "01"
    monkeypatch.delitem(halograph.environment, "OMPI_MCA_btl")
    words = (GRAPH, *SMALL_MODEL, *ENDLESS, "--eval-every", 10**6, "-o", tmp_path / "run")
    with running(halograph, *words, ranks=2, env={"HOME": tmp_path}) as job:
        wait_until(lambda: lines_in(tmp_path / "run") > 0, job)
        sockets = [set(tcp_sockets(rank)) for rank in rank_processes(job)]
    assert sockets == [{(loopback, established)}] * 2
