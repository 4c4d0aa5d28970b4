"""train --splits: each split's folder is the run that the split alone would give."""

import json
import shutil
import signal

import h5py
import numpy as np
import pytest

from faults import build_library, sweep
from resuming import ENDLESS, GRAPH, SMALL, assert_stops, lines_in, running, wait_until
from training import (
    assert_refused,
    load_arrays,
    read_metrics,
    read_rows,
    read_summary,
    result_bits,
    save_graph,
)

NODES, PARTS = 99, ("train", "val", "test")
SHORT = (*SMALL, "--epochs", 4)
SEARCH = ("--search", "lr=0.1,0.001")


def codes(count=3, seed=0):
    """[splits, nodes] of 0 to 3, with other sizes in each."""
    return np.random.default_rng(seed).integers(0, 4, (count, NODES))


def save(path, splits):
    """With these splits, or with none."""
    graph = {name: array for name, array in load_arrays(GRAPH).items() if "mask" not in name}
    if splits is not None:
        graph |= {f"{name}_mask": code == splits.T for code, name in enumerate(PARTS, 1)}
    return save_graph(path, graph)


@pytest.fixture
def source(tmp_path):
    return save(tmp_path / "graph.npz", codes())


def predicted_test_nodes(halograph, data, run, *options, **how):
    output = run.parent / "predicted.csv"
    words = (data, "--from", run, "--only-split", "test", *options, "-o", output, "--force")
    said = halograph("predict", *words, **how).stderr
    return [int(next(iter(row.values()))) for row in read_rows(output)], said


@pytest.mark.parametrize(
    ("ranks", "options"),
    [
        (None, ("--normalize-features", "standard", "--class-weight", "balanced")),
        (3, ()),
        (3, ("--inductive",)),
        (None, ("--inductive", "--structure", "spectral", "--structure-dim", 4)),
        (None, ("--label-input", 0.5)),
        (None, ("--fanouts", "3,3", "--batch-size", 8)),
    ],
)
def test_each_split_equals_its_own_run(halograph, tmp_path, source, ranks, options):
    run, words = tmp_path / "run", (source, *SHORT, *options)
    halograph("train", *words, "--splits", "2,0", "-o", run, ranks=ranks)
    for split in (2, 0):
        alone = tmp_path / f"alone-{split}"
        halograph("train", *words, "--split-index", split, "-o", alone, ranks=ranks)
        assert result_bits(run / f"split-{split}") == result_bits(alone)
        assert read_summary(run / f"split-{split}")["split"] == split
        assert not (run / f"split-{split}" / "parts").exists()
    summary = read_summary(run)
    losses = [read_summary(run / f"split-{split}")["test"]["loss"] for split in (2, 0)]
    assert (summary["splits"], summary["runs"]) == ([2, 0], 1)
    assert summary["mean"]["test"]["loss"] == pytest.approx(np.mean(losses))
    assert summary["deviation"]["test"]["loss"] == pytest.approx(np.std(losses, ddof=1), rel=1e-4)


@pytest.mark.parametrize("ranks", [None, 3])
@pytest.mark.parametrize("multilabel", [False, True])
def test_drawn_splits_are_those_of_the_next_seeds(halograph, tmp_path, ranks, multilabel):
    source, run = save(tmp_path / "graph.npz", None), tmp_path / "run"
    if multilabel:
        flags = np.random.default_rng(1).random((NODES, 3)) < [0.5, 0.3, 0.1]
        save_graph(source, load_arrays(source) | {"y": flags})
    words = (source, *SHORT, "--split-fractions", "0.5,0.1,0.3")
    halograph("train", *words, "--split-seed", 5, "--splits", "12,0", "-o", run, ranks=ranks)
    for split in (12, 0):
        alone = tmp_path / f"alone-{split}"
        halograph("train", *words, "--split-seed", 5 + split, "-o", alone, ranks=ranks)
        assert result_bits(run / f"split-{split}") == result_bits(alone)
    nodes, _ = predicted_test_nodes(halograph, run / "parts", run / "split-12", ranks=ranks)
    own = tmp_path / "alone-12"
    assert nodes == predicted_test_nodes(halograph, own / "parts", own)[0]


@pytest.mark.parametrize("is_drawn", [False, True])
def test_typed_graphs(halograph, tmp_path, is_drawn):
    """The labelled type comes second, and its ids are text."""
    words = np.array(["none", *PARTS])[codes(0 if is_drawn else 2)]
    heading = ["id", "label", *(f"split_{at}" for at in range(len(words)))]
    rows = [heading, *([f"p{node}", f"c{node % 3}", *words[:, node]] for node in range(NODES))]
    (tmp_path / "papers.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    edges = "".join(f"a{node % 7},p{node}\n" for node in range(NODES))
    (tmp_path / "writes.csv").write_text("source,target\n" + edges)
    given = ("--edges", "author:writes:paper=writes.csv", "--labels", "paper=papers.csv")
    given += ("--model", "rgcn", "--layers", 2, "--hidden", 4, "--epochs", 3, "--threads", 1)
    halograph("train", *given, "--splits", "0,1", "-o", "run", cwd=tmp_path)
    choice = "--split-seed" if is_drawn else "--split-index"
    halograph("train", *given, choice, 1, "-o", "alone", cwd=tmp_path)
    assert result_bits(tmp_path / "run" / "split-1") == result_bits(tmp_path / "alone")


def test_all_is_ten_drawn_splits_unless_the_split_was_edited(halograph, tmp_path):
    data = tmp_path / "data.h5"
    halograph("import", save(tmp_path / "graph.npz", None), "-o", data)
    halograph("train", data, *SMALL, "--epochs", 1, "--splits", "all", "-o", tmp_path / "all")
    assert read_summary(tmp_path / "all")["splits"] == list(range(10))
    with h5py.File(data, "r+") as file:
        file["split"][0] = 0
    assert_refused(halograph, tmp_path, (data, *SHORT, "--splits", "0,1"), "changed after import")


def test_with_seeds_and_a_search(halograph, tmp_path, source):
    run, alone, words = tmp_path / "run", tmp_path / "alone", (source, *SHORT, *SEARCH, "--runs", 2)
    halograph("train", *words, "--splits", "all", "-o", run)
    halograph("train", *words, "--split-index", 1, "-o", alone)
    for seed in ("seed-0", "seed-1"):
        assert result_bits(run / "split-1" / seed) == result_bits(alone / seed)
    scores = [
        [row["val_loss"] for row in read_rows(folder / "trials.csv")]
        for folder in (run / "split-1", alone, run / "split-2")
    ]
    assert scores[0] == scores[1] != scores[2]
    means = [read_summary(run / f"split-{split}")["mean"]["val"]["loss"] for split in range(3)]
    assert read_summary(run)["mean"]["val"]["loss"] == pytest.approx(np.mean(means))
    assert "mean of 3 splits, each the mean of 2 seeds" in halograph("info", run).stdout


def test_a_split_is_an_ordinary_run(halograph, tmp_path, source):
    run, again, further = tmp_path / "run", tmp_path / "again", tmp_path / "further"
    halograph("train", source, *SHORT, "--splits", "all", "-o", run)
    member = run / "split-1"
    words = ("--config", member, "--threads", 1, "--split-index", 1)
    halograph("train", source, *words, "-o", again)
    assert result_bits(again) == result_bits(member)
    said = halograph("train", source, *SHORT, "--init", member, "--splits", "1,2", "-o", further)
    assert said.stderr.count("so they count in no score") == 1
    halograph("train", source, *SHORT, "--init", member, "--split-index", 2, "-o", again, "--force")
    assert result_bits(further / "split-2") == result_bits(again)
    refusal = halograph.error("train", source, *SHORT, "--init", run, "-o", tmp_path / "no")
    assert "a model for each split" in refusal


def test_predict_takes_the_split_of_the_model(halograph, tmp_path, source):
    run, data, single = tmp_path / "run", tmp_path / "data.h5", tmp_path / "single"
    halograph("import", source, "-o", data)
    halograph("train", data, *SHORT, "--splits", 2, "-o", run)
    tests = [np.flatnonzero(row == 3).tolist() for row in codes()]
    for given in (source, data, run / "parts"):
        assert predicted_test_nodes(halograph, given, run / "split-2")[0] == tests[2]
    chosen = predicted_test_nodes(halograph, source, run / "split-2", "--split-index", 1)
    assert chosen[0] == tests[1]
    nodes, said = predicted_test_nodes(
        halograph, save(tmp_path / "one.npz", codes()[:1]), run / "split-2"
    )
    assert nodes == tests[0] and "trained on split 2, which" in said
    halograph("train", source, *SHORT, "--split-index", 1, "-o", single)
    assert predicted_test_nodes(halograph, source, single)[0] == tests[1]
    nodes, said = predicted_test_nodes(halograph, data, single)
    assert nodes == tests[0] and "trained on split 1, but" in said


@pytest.mark.parametrize(
    ("value", "pattern"),
    [
        ("3", "has the splits 0 to 2"),
        ("0,0", "twice"),
        *((value, "give all, or numbers") for value in ("0,", "-1", "1.5", "every", "9" * 30)),
    ],
)
def test_bad_lists(halograph, tmp_path, source, value, pattern):
    assert_refused(halograph, tmp_path, (source, *SHORT, f"--splits={value}"), pattern)


def test_one_given_split(halograph, tmp_path):
    assert_refused(halograph, tmp_path, (GRAPH, *SHORT, "--splits", "0,1"), "only one split")
    halograph("train", GRAPH, *SHORT, "--splits", "all", "-o", tmp_path / "run")
    assert read_summary(tmp_path / "run")["splits"] == [0]


@pytest.mark.parametrize("ranks", [None, 3])
@pytest.mark.parametrize(("lost", "options"), [(1, ()), (2, SEARCH)])
def test_a_bad_last_split_is_refused_at_once(halograph, tmp_path, ranks, lost, options):
    splits = codes()
    splits[2][splits[2] == lost] = 0
    words = (save(tmp_path / "graph.npz", splits), *SHORT, *options, "--splits", "all")
    assert_refused(halograph, tmp_path, words, "split 2: .*(train|validation) nodes", ranks=ranks)


def test_the_users_files_are_found_at_once(halograph, tmp_path, source):
    halograph("train", source, *SHORT, "-o", tmp_path / "run")
    (tmp_path / "run" / "split-2").mkdir()
    (tmp_path / "run" / "split-2" / "model.h5").write_text("mine")
    assert_refused(halograph, tmp_path, (source, *SHORT, "--splits", "all", "--force"), "split-2")


def test_a_stopped_run_notices_other_splits(halograph, tmp_path, source):
    run, words = tmp_path / "run", (source, *SMALL, *ENDLESS, "--splits", "all")
    with running(halograph, *words, "-o", run) as job:
        wait_until(lambda: lines_in(run / "split-0") > 0, job)
        job.send_signal(signal.SIGTERM)
        assert_stops(job, "SIGTERM")
    info = json.loads(halograph("info", run, "--json").stdout)
    assert (info["finished"], info["splits_done"]) == (False, 0) and info["checkpoint_epoch"] > 0
    assert_refused(halograph, tmp_path, (*words[:-1], "0,1", "--resume"), "--splits all")
    save(source, np.vstack([codes()[:2], codes(1, seed=1)]))
    assert_refused(halograph, tmp_path, (*words, "--resume"), "other splits", "own copy")


def test_more_epochs_on_other_ranks(halograph, tmp_path, source):
    run, whole, words = tmp_path / "run", tmp_path / "whole", (source, *SMALL, "--splits", "1,2")
    halograph("train", *words, "--epochs", 6, "-o", whole)
    halograph("train", *words, "--epochs", 3, "-o", run)
    halograph("train", *words, "--epochs", 6, "-o", run, "--resume", ranks=3)
    for name in ("split-1", "split-2"):
        losses = [[line["loss"] for line in read_metrics(folder / name)] for folder in (run, whole)]
        assert losses[0] == pytest.approx(losses[1], rel=1e-4)
    assert (
        "finished already"
        in halograph("train", *words, "--epochs", 6, "-o", run, "--resume").stderr
    )


@pytest.mark.optimised
@pytest.mark.parametrize(("options", "step"), [((), 53), ((*SEARCH, "--runs", 2), 131)])
def test_a_killed_run_resumes_to_the_same_result(halograph, tmp_path, source, options, step):
    words = ("train", source, *SHORT, *options, "--splits", "1,2", "--checkpoint-every", 2)
    place, whole = tmp_path / "place", tmp_path / "whole"
    halograph(*words, "-o", whole)
    words += ("-o", place / "run", "--resume")

    def clear():
        shutil.rmtree(place, ignore_errors=True)
        place.mkdir()

    def results(run):
        folders = sorted(path.parent for path in run.rglob("model.h5"))
        return [result_bits(folder) for folder in folders], read_summary(run)["mean"]

    kills = 0
    for _ in sweep(halograph, build_library(tmp_path), "kill", place, words, clear, step):
        halograph(*words)
        assert results(place / "run") == results(whole)
        kills += 1
    assert kills > 3


def test_dry_run(halograph, tmp_path, source):
    data = tmp_path / "data.h5"
    halograph("import", source, "-o", data)
    assert (
        "for any split" in halograph("train", data, *SHORT, "--dry-run", "--splits", "all").stderr
    )
    assert "0 to 2" in halograph.error("train", data, *SHORT, "--dry-run", "--splits", 3)
