"""--force and --resume remove only what halograph recorded writing."""

import os
import shutil

import pytest

from faults import build_library, sweep
from resuming import GRAPH, SMALL, STOPPED
from training import FIXTURES, partition, read_metrics, read_summary

RECORD = ".halograph-files"
BRIEF = (GRAPH, *SMALL, "--epochs", 2)
LOOK_ALIKES = [
    *("notes.txt", ".env", ".hidden/config", "seed-7-best/notes.txt", "seed-0.tar.gz"),
    *("seed-9/summary.json", "rank-99.log", "rank-0.old.log", "profile.csv", "trace.json"),
    *("gradients.h5", "part-00099.h5", "model.h5.1.unfinished", "thesis.2.unfinished"),
]


def contents(folder):
    """Each entry's bytes, or where it leads."""
    return {
        str(path.relative_to(folder)): (
            os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes()
        )
        for path in folder.rglob("*")
    }


def plant(run, *inner):
    """Returns what it has added to the run and to these folders in it."""
    before = contents(run)
    for folder in (run, *(run / name for name in inner)):
        for name in LOOK_ALIKES:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(f"my {name}")
        (folder / "seed-8").mkdir()
        (folder / "seed-6").symlink_to("seed-7-best")
        (folder / "rank-7.log").symlink_to("nowhere")
    return {name: content for name, content in contents(run).items() if name not in before}


def assert_kept(folder, planted):
    now = contents(folder)
    assert {name: now.get(name) for name in planted} == planted


def without_record(run):
    """As version 0.1.0 left it."""
    for record in run.rglob(RECORD):
        record.unlink()


@pytest.fixture(scope="module")
def runs(halograph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    halograph("train", *BRIEF, "-o", folder / "single")
    halograph("train", *BRIEF, "--runs", 2, "-o", folder / "seeds", ranks=2)
    return folder


@pytest.fixture(params=["recorded", "unrecorded"])
def copy(request, runs, tmp_path):
    def make(name):
        run = shutil.copytree(runs / name, tmp_path / "run")
        if request.param == "unrecorded":
            without_record(run)
        return run

    return make


def test_force_keeps_foreign_files_at_every_level(halograph, runs, copy):
    run = copy("seeds")
    own = contents(run)
    plant(run, "seed-0", "seed-1", "parts")
    shutil.copytree(runs / "single", run / "seed-2")
    shutil.copytree(runs / "seeds" / "seed-1", run / "seed-1-best")
    shutil.copy(run / "dataset.h5", run / "seed-0")
    shutil.copy(run / "parts" / "part-00000.h5", run / "parts" / "part-00002.h5")
    halograph("predict", GRAPH, "--from", run / "seed-0", "-o", run / "predictions.csv")
    halograph("report", run, "-o", run / "seed-1" / "all.html")
    planted = {name: content for name, content in contents(run).items() if name not in own}

    halograph("train", *BRIEF, "--runs", 1, "--force", "-o", run)
    assert_kept(run, planted)
    assert read_summary(run)["runs"] == 1 and not (run / "seed-1" / "model.h5").exists()
    assert "no part of this output" in halograph("train", *BRIEF, "--force", "-o", run).stderr
    assert_kept(run, planted)
    left = contents(run).keys() - planted.keys() - {"seed-0", "seed-1"}
    assert left == contents(runs / "single").keys() and list(run.parent.iterdir()) == [run]


def test_force_alone_leaves_nothing_of_the_old_run(halograph, runs, copy):
    run = copy("seeds")
    assert "no part of" not in halograph("train", *BRIEF, "--force", "-o", run).stderr
    assert contents(run).keys() == contents(runs / "single").keys()


def test_resuming_keeps_them_too(halograph, runs, copy):
    """The second rank calls for new parts, and the user's seed-0 is no seed of this run."""
    run = copy("single")
    planted = plant(run, "parts")
    shutil.copytree(runs / "seeds" / "seed-0", run / "seed-0")
    words = ("train", GRAPH, *SMALL, "--epochs", 4, "--resume", "-o", run)
    assert "partitioning anew" in halograph(*words, ranks=2).stderr
    assert len(read_metrics(run)) == 4 and (run / "seed-0" / "model.h5").exists()
    assert_kept(run, planted)
    halograph("train", *BRIEF, "--force", "-o", run)
    assert not (run / "rank-1.log").exists() and not (run / "parts" / "part-00001.h5").exists()


def test_a_resume_that_starts_afresh_keeps_them(halograph, copy):
    run = copy("single")
    for name in ("summary.json", "report.html", "checkpoint.h5"):
        (run / name).unlink()
    planted = plant(run, "parts")
    halograph("train", *BRIEF, "--lr", 0.02, "--resume", "-o", run)
    assert read_summary(run)["options"]["lr"] == 0.02
    assert_kept(run, planted)


def test_a_name_that_the_new_run_needs_is_refused(halograph, runs, copy):
    run = copy("single")
    plant(run)
    shutil.copytree(runs / "single", run / "seed-1")
    (run / "rank-1.log").write_text("mine")
    before = contents(run.parent)
    for name, options, ranks in [
        ("profile.csv", ("--force", "--profile"), None),
        ("profile.csv", ("--resume", "--profile", "--epochs", 3), None),
        ("gradients.h5", ("--force", "--save-gradients"), None),
        ("seed-1/run.json", ("--force", "--runs", 2), None),
        ("seed-6", ("--force", "--runs", 1, "--seed", 6), None),
        ("rank-1.log", ("--force", "--epochs", 1), 2),
    ]:
        error = halograph.error("train", GRAPH, *SMALL, *options, "-o", run, ranks=ranks)
        assert f"{run / name} is in the way" in error and contents(run.parent) == before


def test_what_a_stopped_run_has_yet_to_write_is_not_its_own(halograph, tmp_path):
    run = tmp_path / "run"
    halograph("train", *BRIEF, "--time-limit", 1e-3, "-o", run, status=STOPPED)
    for forget in (False, True):
        if forget:
            without_record(run)
        for name, option in [("classes.csv", "--force"), ("model.h5", "--resume")]:
            (run / name).write_text("mine")
            assert "is in the way" in halograph.error("train", *BRIEF, option, "-o", run)
            assert (run / name).read_text() == "mine"
            (run / name).unlink()


@pytest.mark.parametrize("case", ["plain", "typed"])
def test_a_released_run_keeps_the_data_that_was_put_into_it(halograph, tmp_path, case):
    """It was trained on a partition set, and so wrote neither."""
    old = shutil.copytree(FIXTURES / "format-1" / case, tmp_path / "old")
    run, own = old / "run", contents(old / "run")
    shutil.copy(old / "dataset.h5", run)
    shutil.copytree(old / "parts", run / "parts")
    plant(run)
    planted = {name: content for name, content in contents(run).items() if name not in own}
    words = ("--config", "options.conf", "--epochs", 1, "--force", "-o", "run")
    assert "parts/manifest.h5 is in the way" in halograph.error(
        "train", "dataset.h5", *words, cwd=old
    )
    halograph("train", "parts", *words, cwd=old)
    assert len(read_metrics(run)) == 1
    assert_kept(run, planted)


@pytest.mark.parametrize("manifest", ["whole", "damaged"])
def test_a_partition_set_keeps_them(halograph, tmp_path, manifest):
    parts, _ = partition(halograph, GRAPH, tmp_path / "parts", 3)
    shutil.copy(parts / "part-00000.h5", parts / "part-00003.h5")
    planted = plant(parts) | {"part-00003.h5": (parts / "part-00003.h5").read_bytes()}
    if manifest == "damaged":
        os.truncate(parts / "manifest.h5", 100)
    before, words = contents(parts), ("partition", GRAPH, "--force", "-o", parts, "--parts")
    assert "part-00003.h5 is in the way" in halograph.error(*words, 4)
    assert contents(parts) == before
    halograph(*words, 2)
    assert_kept(parts, planted)
    assert len(contents(parts)) == len(planted) + 3
    halograph("train", parts, *SMALL, "--epochs", 1, "-o", tmp_path / "run")


def test_a_folder_with_the_name_of_a_draft_is_not_cleared(halograph, tmp_path):
    notes = tmp_path / ".data.h5.unfinished" / "old" / "notes.txt"
    notes.parent.mkdir(parents=True)
    notes.write_text("mine")
    assert "is in the way" in halograph.error("import", GRAPH, "-o", tmp_path / "data.h5")
    assert notes.read_text() == "mine"


@pytest.mark.scores
def test_a_kill_among_the_removals_loses_none(halograph, runs, tmp_path):
    start, disk = shutil.copytree(runs / "seeds", tmp_path / "start"), tmp_path / "disk"
    planted, run = plant(start, "seed-0", "parts"), disk / "run"
    parts, _ = partition(halograph, GRAPH, tmp_path / "parts", 1)
    words = ("train", parts, *SMALL, "--epochs", 0, "--force", "-o", run)

    def prepare():
        shutil.rmtree(disk, ignore_errors=True)
        shutil.copytree(start, run, symlinks=True)

    ends, kills = set(), 0
    for _ in sweep(halograph, build_library(tmp_path), "kill", disk, words, prepare, step=2):
        assert_kept(run, planted)
        if (run / "metrics.jsonl").exists():
            break
        kills += contents(run) != contents(start)
        halograph(*words)
        ends.add(frozenset(contents(run)))
    assert kills > 0 and len(ends) == 1
