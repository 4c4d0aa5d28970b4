"""Dispatch, help, and what becomes of an output when a command cannot finish."""

import re
import resource
import signal
import subprocess
import time

import pytest

COMMANDS = ["import", "synth", "partition", "train", "predict", "info", "check"]
SYNTH = ["synth", "--like", "arxiv", "--scale", "0.002"]
ENDLESS = ["--hidden", "8", "--epochs", "1000000"]


@pytest.fixture(scope="module")
def graph(halograph, tmp_path_factory):
    path = tmp_path_factory.mktemp("graph") / "graph.h5"
    halograph(*SYNTH, "-o", path)
    return path


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def wait_for(path, process):
    deadline = time.monotonic() + 60
    while not path.exists():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.005)


def test_version(halograph):
    assert re.fullmatch(r"halograph \d+\.\d+\.\d+\n", halograph("--version").stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_fits_and_wins_over_mistakes(halograph, command):
    assert re.search(rf"^  {command} ", halograph("--help").stdout, re.MULTILINE)
    text = halograph(command, "--no-such-option", "--help").stdout
    assert f"halograph {command}" in text and "Example:" in text
    assert max(map(len, text.splitlines())) <= 100
    assert halograph("help", command).stdout == text


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], "no command is given"),
        (["trian"], "did you mean 'train'?"),
        (["evaluate"], "see 'halograph --help'"),
        (["train", "--epoch", "3"], "did you mean --epochs?"),
        (["train", "--learning_rate", "0.1"], "did you mean --lr?"),
        (["--verison"], "did you mean --version?"),
        (["train", "--bias"], "did you mean --no-bias=false?"),
        (["train", "--config", "recipes/cora-gnc.conf"], "did you mean the recipe cora-gcn?"),
        (["synth", "stray"], "takes only options"),
    ],
)
def test_bad_usage(halograph, words, expected):
    assert expected in halograph.error(*words)


@pytest.mark.parametrize("words", [["--version"], ["train", "--help"]])
def test_lost_results_are_a_failure(halograph, words):
    with open("/dev/full", "w") as full:
        assert "No space left" in halograph.error(*words, status=1, stdout=full)


@pytest.mark.parametrize("room", [0, 1000, 100_000])
@pytest.mark.parametrize("command", ["synth", "partition"])
def test_a_full_disk_keeps_the_old_output(halograph, graph, tmp_path, command, room):
    words = SYNTH if command == "synth" else ["partition", graph, "--parts", 1]
    halograph(*words, "-o", "out", cwd=tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    how = {"cwd": tmp_path, "status": 1, "preexec_fn": limit}
    message = halograph.error(*words, "-o", "out", "--force", **how)
    assert re.search(r"cannot write out\S*: File too large", message)
    assert names(tmp_path) == ["out"]
    assert {path: path.read_bytes() for path in before} == before


def test_force_replaces_only_our_own_output(halograph, tmp_path):
    (tmp_path / "notes.h5").write_text("mine")
    assert "never replaced" in halograph.error(*SYNTH, "-o", tmp_path / "notes.h5", "--force")
    assert (tmp_path / "notes.h5").read_text() == "mine"

    halograph(*SYNTH, "-o", tmp_path / "graph.h5")
    first = (tmp_path / "graph.h5").read_bytes()
    assert "--force" in halograph.error(*SYNTH, "--seed", 1, "-o", tmp_path / "graph.h5")
    halograph(*SYNTH, "--seed", 1, "-o", tmp_path / "graph.h5", "--force")
    assert (tmp_path / "graph.h5").read_bytes() != first


def test_an_input_behind_a_link_is_protected(halograph, graph, tmp_path):
    halograph("train", graph, "--epochs", 0, "-o", "run", cwd=tmp_path)
    (tmp_path / "run" / "graph.h5").write_bytes(graph.read_bytes())
    (tmp_path / "link.h5").symlink_to("run/graph.h5")
    words = ["train", "link.h5", "--epochs", 0, "-o", "run", "--force"]
    assert "would destroy the input link.h5" in halograph.error(*words, cwd=tmp_path)


def test_a_live_job_keeps_its_output_and_a_dead_one_does_not(halograph, graph, tmp_path):
    again = ["train", graph, "--epochs", 0, "-o", tmp_path / "run", "--force"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with halograph.start("train", graph, *ENDLESS, "-o", tmp_path / "run", **quiet) as first:
        try:
            wait_for(tmp_path / "run", first)
            assert f"(process {first.pid} on " in halograph.error(*again)
        finally:
            first.kill()
    halograph(*again)
    assert names(tmp_path) == ["run"]


def test_sigterm_leaves_nothing(halograph, tmp_path):
    with halograph.start("synth", "--like", "arxiv", "-o", tmp_path / "graph.h5") as process:
        wait_for(tmp_path / ".graph.h5.unfinished", process)
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert names(tmp_path) == []
