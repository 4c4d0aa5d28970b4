"""Reports of searches, of splits, and of many runs."""

import json
import shutil
import statistics

import numpy as np
import pytest

from reports import Page, altered, percent, report, text_of, with_many_trials
from training import SMALL_MODEL, graph_path, read_rows, read_summary

SMALL = (*SMALL_MODEL, "--threads", 1, "--epochs", 6, "--eval-every", 2)
DRAWN = ("--split-fractions", "0.5,0.25,0.25")


def read_json(path):
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def search(halograph, tmp_path_factory):
    run = tmp_path_factory.mktemp("search") / "run"
    axes = ("--search", "model=gcn,mlp", "--search", "lr=0.2,0.001")
    halograph("train", graph_path("undirected"), *SMALL, *axes, "-o", run)
    return run


def test_a_search_shows_its_trials(halograph, search, tmp_path):
    page, summary = Page(search / "report.html"), read_summary(search)
    assert report(halograph, tmp_path, search)[0].source == page.source
    trials = read_rows(search / "trials.csv")
    ranked = sorted(trials, key=lambda of: (of["status"] != "winner", -float(of["val_micro_f1"])))
    assert [[*row[:5], row[6]] for row in page.rows("trials")] == [
        [
            of["trial"],
            f"--model {of['model']} --lr {of['lr']}",
            percent(float(of["val_micro_f1"])),
            of["best_epoch"],
            of["epochs_run"],
            of["status"],
        ]
        for of in ranked
    ]
    won = summary["search"]
    assert f"Trial {won['winner']} won:{won['command']}" in page.text("trials")

    points = {of["trial"]: (int(of["trial"]), 100 * float(of["val_micro_f1"])) for of in trials}
    best = points.pop(str(won["winner"]))
    np.testing.assert_allclose(page.marks("trials", 0, "ring"), [best], atol=0.1)
    np.testing.assert_allclose(page.marks("trials", 0, "dot"), list(points.values()), atol=0.1)
    assert page.lines("trials", 0)[0][-1] == pytest.approx((4, best[1]), abs=0.1)

    rows = {row[0]: row for row in page.rows("scores")}
    card = text_of(page.find("scores", "div/p")[0])
    for key, name in [("baseline", "best constant answer"), ("without_graph", "without the graph")]:
        shown = percent(summary[key]["micro_f1"])
        assert rows[name][4] == shown and f"{shown} {name}" in card


def test_a_model_that_is_no_better_is_called_so(halograph, search, tmp_path):
    def said(name, constant, flat):
        rivals = {"baseline": {"micro_f1": constant}, "without_graph": {"micro_f1": flat}}
        rivals["search"] = read_summary(search)["search"] | {"uses_graph": True}
        copy = altered(search, tmp_path / name, test={"micro_f1": 0.5}, **rivals)
        page = report(halograph, tmp_path, copy)[0]
        assert f"is 50.0%, against {100 * constant:.1f}% for the best" in page.text("scores")
        return [text_of(line) for line in page.find("scores", "p[@class='warning']")]

    assert said("good", 0.2, 0.4) == []
    assert ["same answer" in line for line in said("tied", 0.5, 0.4)] == [True]
    assert ["graph does not help" in line for line in said("flat", 0.2, 0.6)] == [True]
    page = report(halograph, tmp_path, *(tmp_path / name for name in ("good", "tied", "flat")))[0]
    assert [row[4:] for row in page.rows("ranking")] == [
        ["20.00%", "40.00%"],
        ["! 50.00%", "40.00%"],
        ["20.00%", "! 60.00%"],
    ]
    assert [text_of(line)[0] for line in page.find("scores", "p[@class='warning']")] == ["B", "C"]


def test_thousands_of_trials_stay_small(halograph, search, tmp_path):
    page, notices = report(halograph, tmp_path, with_many_trials(search, tmp_path / "run", 5000))
    rows = page.all_rows("trials")
    assert [row[1] for row in rows] == [f"--hidden {k}" for k in range(5000, 4500, -1)]
    assert len(page.rows("trials")) == 20 and "the best 500" in page.text("trials")
    assert "Every trial has --model gcn --fanouts <i>" in page.text("trials")
    assert 50 < len(page.marks("trials", 0, "dot")) < 500
    assert len(page.source) < 300_000 and not notices


def test_an_unfinished_or_damaged_search(halograph, search, tmp_path):
    run = tmp_path / "run"
    run.mkdir()
    marker, record = read_json(search / "run.json"), read_json(search / "search.json")
    marker["options"] = marker.pop("request")
    (run / "run.json").write_text(json.dumps(marker))
    page, notices = report(halograph, tmp_path, run)
    assert "yet to be chosen" in page.text("header") and not notices
    assert "No trials: the run has not finished" in page.text("trials")

    for trial in record["trials"]:
        trial |= {"status": "unfinished", "ended": False}
    record["trials"][0] |= {"epochs": 0, "best_epoch": -1, "val": None}
    (run / "search.json").write_text(json.dumps(record))
    page, notices = report(halograph, tmp_path, run)
    assert "no winner yet" in page.text("trials") and not notices
    assert page.rows("trials")[-1][2:5] == ["–", "–", "0"]
    assert len(page.marks("trials", 0, "dot")) == 3 and not page.marks("trials", 0, "ring")

    odd = [None, 3, {"command": 5, "seconds": -1, "val": {"micro_f1": 1e300}}]
    (run / "search.json").write_text(json.dumps({"trials": odd}))
    assert len(report(halograph, tmp_path, run)[0].rows("trials")) == 3
    for damaged in ("{", '{"trials": 4}'):
        (run / "search.json").write_text(damaged)
        page, notices = report(halograph, tmp_path, run)
        assert "search.json is damaged" in notices and "left out" in page.warnings()[-1]


@pytest.mark.parametrize("seeds", [(), ("--runs", 2)])
def test_splits_show_their_scores_and_winners(halograph, tmp_path, seeds):
    run, options = tmp_path / "run", ("--splits", "0,2,10", "--search", "lr=0.2,0.001", *seeds)
    halograph("train", graph_path("undirected"), *SMALL, *DRAWN, *options, "-o", run)
    page, summary = Page(run / "report.html"), read_summary(run)
    assert report(halograph, tmp_path, run)[0].source == page.source and not page.warnings()
    splits = {k: read_summary(run / f"split-{k}") for k in (0, 2, 10)}
    scores = [of.get("mean", of)["test"]["micro_f1"] for of in splits.values()]
    spread = f"{percent(statistics.mean(scores))} ± {100 * statistics.stdev(scores):.2f}"
    assert page.rows("scores")[0][4] == spread and "over 3 splits" in page.text("scores")
    assert percent(summary["baseline"]["micro_f1"]) in text_of(page.find("scores", "div/p")[0])
    for row, (k, of), score in zip(page.rows("scores", 1), splits.items(), scores, strict=True):
        assert row[:2] == [str(k), of["search"]["command"]] and row[3].startswith(percent(score))
    assert "Of split 10" in page.text("trials") and "Of split 10" in page.text("time")

    files = [read_json(path)["test"]["matrix"] for path in run.glob("**/confusion.json")]
    assert len(files) == (6 if seeds else 3) == len(page.lines("curves", 0)) // 4
    shown = [[int(cell or 0) for cell in row[1:]] for row in page.rows("confusion")]
    assert shown == np.sum(files, axis=0).tolist()

    # A split is a run of its own, and one on other nodes than the next.
    own = Page(run / "split-2" / "report.html")
    assert ", split 2:" in own.text("header") and not own.warnings()
    assert own.rows("scores")[0][4].startswith(percent(scores[1]))
    both = report(halograph, tmp_path, run / "split-0", run / "split-2")[0]
    assert "different data" in both.warnings()[0]
    assert [row[0] for row in both.all_rows("ranking")] == ["1", "1"]

    for path in (run / "summary.json", *(run / "split-10").glob("**/summary.json")):
        path.unlink()
    page = report(halograph, tmp_path, run)[0]
    assert "unfinished: 2 splits done" in page.text("header")
    assert [row[0] for row in page.rows("scores")] == ["0", "2", "10 (not finished)"]


def test_many_runs_are_ranked_by_validation_alone(halograph, search, tmp_path):
    def scored(name, val, **fields):
        scores = {"val": {"micro_f1": val}, "test": {"micro_f1": 1 - val}}
        return altered(search, tmp_path / name, **scores, **fields).name

    order = np.random.default_rng(0).permutation(30)
    runs = [scored(f"run{k}", (50 + k) / 100) for k in order]
    runs += [scored("tied", 0.79), scored("other", 0.1, fingerprint="0" * 32), scored("going", 1)]
    (tmp_path / "going" / "summary.json").unlink()
    marker = read_json(tmp_path / "run3" / "run.json")
    marker["options"] |= {"dropout": 0.25, "residual": True}
    (tmp_path / "run3" / "run.json").write_text(json.dumps(marker))
    halograph("report", *runs, cwd=tmp_path)
    page = Page(tmp_path / "report.html")

    # The leaders of each kind of data get the letters.
    names = ["A run29", "B tied", *(f"{a} run{28 - i}" for i, a in enumerate("DEFGH"))]
    names += [f"run{k}" + "--residual --dropout 0.25" * (k == 3) for k in range(23, -1, -1)]
    rows = page.all_rows("ranking")
    assert [row[1] for row in rows] == [*names, "going (not finished)", "C other"]
    assert [row[0] for row in rows] == ["1", "1", *map(str, range(3, 32)), "–", "1"]
    assert rows[0][2:4] == ["79.00%", "21.00%"] and "different data" in page.warnings()[0]
    assert len(page.lines("curves", 0)) == len(page.rows("scores")) == 8
    assert "33 runs compared" in page.text("header") and "8 leading" in page.text("ranking")


def test_runs_are_ranked_by_the_metric_that_selected_most(halograph, search, tmp_path):
    losses = {"high": 0.9, "low": 0.3}
    for name, loss in losses.items():
        altered(search, tmp_path / name, select="loss", val={"loss": loss, "micro_f1": loss})
    altered(search, tmp_path / "f1", val={"loss": 0.5, "micro_f1": 1})
    halograph("report", "f1", *losses, cwd=tmp_path)
    assert [row[:3] for row in Page(tmp_path / "report.html").rows("ranking")] == [
        ["1", "C low", "0.3000"],
        ["2", "A f1", "0.5000"],
        ["3", "B high", "0.9000"],
    ]


def test_the_number_of_runs_has_no_limit(halograph, search, tmp_path):
    shutil.copytree(search, tmp_path / "r")
    halograph("report", *["r"] * 1100, cwd=tmp_path)
    page = Page(tmp_path / "report.html")
    assert len(page.all_rows("ranking")) == 1100 and len(page.rows("ranking")) == 20
