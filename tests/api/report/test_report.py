"""The figures of report.html, and the records that it reads them from."""

import json
import shutil
import statistics

import numpy as np
import pytest
from sklearn import metrics

from reports import (
    SHOWN_FOLDER,
    SHOWN_NAMES,
    Page,
    altered,
    enlarged,
    percent,
    report,
    text_of,
    train_with_hard_names,
)
from training import (
    SMALL_MODEL,
    SPLITS,
    graph_path,
    load_graph,
    part_nodes,
    partition,
    predict_logits,
    read_metrics,
    read_rows,
    read_summary,
    read_thresholds,
    run_with_logits,
    save_graph,
    scored_graph,
    snapshot,
)

SMALL = (*SMALL_MODEL, "--threads", 1)


@pytest.fixture(scope="module")
def run(halograph, tmp_path_factory):
    return train_with_hard_names(halograph, tmp_path_factory.mktemp("named"))


def read_confusion(run):
    return json.loads((run / "confusion.json").read_text())


def numbers(rows):
    return [[int(cell or 0) for cell in row[1:]] for row in rows]


def matrix(page):
    """From the cells' hints, since a large matrix has no room for numbers."""
    rows = page.find("confusion", ".//tbody")[0]
    return [[int(cell.get("title", "0").split()[-1]) for cell in row[1:]] for row in rows]


def test_a_report_shows_what_the_run_wrote(halograph, run, tmp_path):
    page, summary, lines = Page(run / "report.html"), read_summary(run), read_metrics(run)
    assert report(halograph, tmp_path, run)[0].source == page.source
    assert text_of(page.find("header", "h1")[0]).endswith(SHOWN_FOLDER)
    assert "<b>edges&.csv: 120 nodes, 120 edges, 6 classes" in page.text("header")
    assert summary["input"].endswith("<b>edges&.csv") and not page.warnings()

    keys = [("test", "test"), ("baseline", "test"), ("val", "val"), ("train", "train")]
    for row, (key, split) in zip(page.rows("scores"), keys, strict=True):
        loss, *scores = summary[key].values()
        nodes = summary["data"]["scored_nodes"][split]
        assert row[1:] == [str(nodes), f"{loss:.4f}", *map(percent, scores)]
    assert f"epoch {summary['best_epoch']} of 12: the best on the validation" in page.text("scores")

    steps, *losses = page.lines("curves", 0)
    np.testing.assert_allclose(steps, [(of["epoch"], of["loss"]) for of in lines], atol=0.01)
    for split, loss, score in zip(SPLITS, losses, page.lines("curves", 2), strict=True):
        found = [(of["epoch"], of[split]) for of in lines if split in of]
        np.testing.assert_allclose(loss, [(at, of["loss"]) for at, of in found], atol=0.01)
        np.testing.assert_allclose(
            score, [(at, 100 * of["macro_f1"]) for at, of in found], atol=0.1
        )

    assert sorted(row[0] for row in page.rows("classes")) == sorted(SHOWN_NAMES)
    assert numbers(page.rows("confusion")) == read_confusion(run)["test"]["matrix"]
    assert "one rank" in page.text("traffic")
    assert page.rows("memory") == [["0", "", f"{summary['peak_rss_mb'][0]:.1f} MB"]]
    chosen, usual = ([text_of(row) for row in rows] for rows in page.find("options", "dl"))
    assert "--hidden8" in chosen and {"--lr0.01", "--clipnot set", "--residualoff"} <= set(usual)
    assert f"--threads{summary['threads']}" in usual


def test_many_classes_agree_with_sklearn_on_any_ranks(halograph, tmp_path):
    random, classes = np.random.default_rng(0), 210
    y = np.concatenate([np.arange(classes), random.integers(0, classes, 700) ** 2 // classes])
    split = np.where(np.arange(len(y)) % 3 == 0, 1, 3)
    logits = random.normal(size=(len(y), classes)) + 3 * np.eye(classes)[y]
    source = save_graph(tmp_path / "graph.npz", scored_graph(logits, y, split))
    run_with_logits(halograph, tmp_path, source, ranks=3)
    same = ("--model", "sage", "--layers", 1, "--no-bias", "--init", tmp_path / "run")
    halograph("train", source, *same, "--epochs", 0, "-o", tmp_path / "alone")
    confusion = read_confusion(tmp_path / "run")
    assert confusion == read_confusion(tmp_path / "alone") and confusion["val"] is None

    def matrix_of(kept, chosen):
        places = np.full(classes, len(kept))
        places[kept] = range(len(kept))
        pair = places[y[chosen]], places[logits.argmax(1)[chosen]]
        return metrics.confusion_matrix(*pair, labels=range(len(kept) + 1)).tolist()

    def largest(labels, count):
        return sorted(np.argsort(-np.bincount(labels, minlength=classes), kind="stable")[:count])

    kept, tested = largest(y, 200), split == 3
    assert confusion["matrix_classes"] == kept
    assert confusion["train"]["matrix"] == matrix_of(kept, split == 1)
    assert confusion["test"]["matrix"] == matrix_of(kept, tested)

    page = Page(tmp_path / "run" / "report.html")
    assert matrix(page) == matrix_of(largest(y[tested], 48), tested)
    mistakes = np.array(confusion["test"]["matrix"])[:200, :200] * (1 - np.eye(200))
    listed = [[int(cell) for cell in row] for row in page.rows("confusion", 1)]
    assert [count for *_, count in listed] == sorted(mistakes.flat, reverse=True)[:8]
    assert all(mistakes[kept.index(a), kept.index(b)] == count for a, b, count in listed)

    shown, predicted = largest(y[tested], 100), logits.argmax(1)[tested]
    *scores, support = metrics.precision_recall_fscore_support(
        y[tested], predicted, labels=shown, zero_division=0
    )
    scores[0][~np.isin(shown, predicted)] = np.nan
    rows = zip(shown, support, *scores, strict=True)
    assert page.rows("classes") == [[str(c), str(n), *map(percent, of)] for c, n, *of in rows]
    assert "100 largest of 210" in page.text("classes")
    assert page.rows("scores")[2] == ["validation", "no nodes with a known label"]
    assert "the last, since there are no validation nodes" in page.text("scores")

    untrained = Page(tmp_path / "alone" / "report.html")
    assert "initial model" in untrained.warnings()[0] and "No curves" in untrained.text("curves")


def test_seeds_of_a_sampled_multilabel_run(halograph, tmp_path):
    source, run = graph_path("multilabel"), tmp_path / "run"
    options = ("--fanouts", "3,3", "--runs", 2, "--metrics", "roc_auc", "--tune-threshold")
    process = halograph("train", source, *SMALL, *options, "--epochs", 6, "-o", run)
    assert process.stdout.split()[-2:] == ["report", str(run / "report.html")]
    page, summary, seeds = Page(run / "report.html"), read_summary(run), sorted(run.glob("seed-*"))
    mean, deviation = (summary[key]["test"]["micro_f1"] for key in ("mean", "deviation"))
    assert page.rows("scores")[0][4] == f"{percent(mean)} ± {100 * deviation:.2f}"
    assert "fanouts 3,3" in page.text("header") and "Of seed 1 alone" in page.text("time")
    assert len(page.lines("curves", 0)) == 2 * 4

    graph, counts = load_graph("multilabel"), [read_confusion(seed)["test"] for seed in seeds]
    y = graph["y"][graph["test_mask"]]
    thresholds = read_thresholds(seeds[0])
    said = predict_logits(halograph, source, seeds[0])[graph["test_mask"]] > thresholds
    for label, (truth, guess) in enumerate(zip(y.T, said.T, strict=True)):
        known = truth >= 0
        _, *found = metrics.confusion_matrix(truth[known], guess[known], labels=[0, 1]).flat
        assert found == [counts[0][kind][label] for kind in ("false_alarms", "misses", "hits")]
    # The headline and the errors are those of the model's predictions, which use its thresholds.
    headline = text_of(page.find("scores", "div/p")[0])
    assert thresholds.any() and "Micro-F1" in headline and percent(mean) in headline
    sums = [np.add(*(of[kind] for of in counts)) for kind in ("hits", "misses", "false_alarms")]
    assert numbers(row[:4] for row in page.rows("confusion")) == np.transpose(sums).tolist()

    tables = [[of for of in read_rows(s / "classes.csv") if of["split"] == "test"] for s in seeds]
    for row, *by_seed in zip(page.rows("classes"), *tables, strict=True):
        for cell, name in zip(row[4:], ("f1", "roc_auc", "threshold_probability"), strict=True):
            values = [100 * float(of[name]) for of in by_seed]
            expected = statistics.mean(values), statistics.stdev(values)
            assert list(map(float, cell.split("% ±"))) == pytest.approx(expected, abs=0.006)

    for path in (run, seeds[1]):
        (path / "summary.json").unlink()
    page, _ = report(halograph, tmp_path, run)
    assert "unfinished: 1 of 2 seeds done" in page.text("header")
    assert "No final scores" in page.text("scores") and page.rows("scores")[1][1] == "not finished"


def test_roc_and_precision_recall_are_the_recorded_ones(halograph, run, tmp_path):
    page, confusion = Page(run / "report.html"), read_confusion(run)
    (diagonal, *rocs), (level, *precisions) = page.lines("roc", 0), page.lines("roc", 1)
    np.testing.assert_allclose(diagonal, [(0, 0), (100, 100)], atol=0.1)
    np.testing.assert_allclose(level, [(0, 100 / 6), (100, 100 / 6)], atol=0.1)
    for split, roc, precision in zip(("val", "test"), rocs, precisions, strict=True):
        of = {name: 100 * np.array(values) for name, values in confusion[split]["curves"].items()}
        recall = of["true_positive_rate"]
        np.testing.assert_allclose(roc, np.c_[of["false_positive_rate"], recall], atol=0.1)
        np.testing.assert_allclose(precision, np.c_[recall, of["precision"]], atol=0.1)

    copy = altered(run, tmp_path / "copy")
    confusion["test"]["curves"]["precision"].pop()
    (copy / "confusion.json").write_text(json.dumps(confusion))
    page, notices = report(halograph, tmp_path, run, copy)
    assert "has damaged curves" in notices and "B has no such curves" in page.text("roc")
    assert page.lines("roc", 0)[1:] == [rocs[1], []]


def test_a_run_with_two_sets_of_scores_shows_the_tuned_one(halograph, tmp_path):
    """Version 0.1.0 wrote the tuned figures beside those at 0.5, and no baseline or curves."""
    run = tmp_path / "run"
    options = ("--epochs", 3, "--threshold", 0.5, "-o", run)
    halograph("train", graph_path("multilabel"), *SMALL, *options)
    tuned = {"tuned_accuracy": 0.11, "tuned_micro_f1": 0.22, "tuned_macro_f1": 0.33}
    scores = {split: read_summary(run)[split] | tuned for split in SPLITS}
    old, confusion = altered(run, tmp_path / "old", baseline=None, **scores), read_confusion(run)
    counts = {"hits": 1, "false_alarms": 3, "misses": 4}
    for split in SPLITS:
        confusion[split].pop("curves", None)
        confusion[split]["tuned"] = {k: [n] * len(confusion["classes"]) for k, n in counts.items()}
    (old / "confusion.json").write_text(json.dumps(confusion))

    page, notices = report(halograph, tmp_path, old)
    assert [row[3:] for row in page.rows("scores")] == [["11.00%", "22.00%", "33.00%"]] * 3
    assert {tuple(row[1:]) for row in page.rows("classes")} == {("5", "25.00%", "20.00%", "22.22%")}
    assert {tuple(row[1:4]) for row in page.rows("confusion")} == {("1", "4", "3")}
    assert "curves are at a threshold of 0.5" in page.text("curves")
    assert "did not record" in page.text("scores") and not page.find("roc") and not notices


def test_traffic_says_who_sent_to_whom(halograph, tmp_path):
    """With stale rows, an edge carries its source's row once, and gradients back in each epoch."""
    graph, run = load_graph("directed"), tmp_path / "run"
    graph["train_mask"][:], graph["val_mask"][:], graph["test_mask"][:] = True, False, False
    graph["y"] = np.maximum(graph["y"], 0)
    parts, _ = partition(halograph, save_graph(tmp_path / "g.npz", graph), tmp_path / "parts", 3)
    command = ("train", parts, *SMALL, "--plain-halo", "--stale", 100, "-o", run)
    halograph(*command, "--epochs", 4, "--eval-every", 1, ranks=3)

    owner = np.zeros(len(graph["y"]), int)
    for rank, nodes in enumerate(part_nodes(parts)):
        owner[nodes] = rank
    rows = np.zeros((3, 3), int)
    for source, rank in {(u, owner[v]) for u, v in graph["edge_index"].T}:
        rows[owner[source], rank] += owner[source] != rank
    assert (rows != rows.T).any()
    expected, summary = 5 * 4 * (rows + 4 * rows.T), read_summary(run)
    assert summary["traffic"] == {
        "first_epoch": 1,
        "group_ranks": 1,
        "halo_bytes": expected.tolist(),
    }
    assert summary["halo_bytes"] == expected.sum()
    page = Page(run / "report.html")
    shown = [[float(cell.removesuffix(" kB") or 0) for cell in r[1:]] for r in page.rows("traffic")]
    np.testing.assert_allclose(shown, expected / 1000, atol=0.051)
    for name, seconds in summary["phase_seconds"].items():
        assert len(set(seconds)) == 3
        assert statistics.mean(seconds) == pytest.approx(summary["phases"][name]["mean"])

    # On other ranks the count starts anew.
    halograph(*command, "--epochs", 5, "--eval-every", 1, "--resume")
    assert read_summary(run)["traffic"] == {"first_epoch": 5, "group_ranks": 1, "halo_bytes": [[0]]}
    page = Page(run / "report.html")
    assert "from epoch 5" in page.text("traffic") and "epoch 5 of 5" in page.text("scores")


def test_a_long_run_on_many_gpus_is_thinned(halograph, run, tmp_path):
    page, notices = report(halograph, tmp_path, enlarged(run, tmp_path / "large", 20_000))
    steps = page.lines("curves", 0)[0]
    assert len(steps) <= 502 and len(page.source) < 500_000 and not notices
    assert max(steps, key=lambda point: point[1]) == pytest.approx((1234, 9), rel=0.01)
    assert steps[-1] == pytest.approx((20_000, 1), rel=0.01) and "Thinned" in page.text("curves")
    assert "not finite are left out" in page.text("curves")
    assert page.rows("time")[-1] == ["290–299", "", "38.5 s"]
    assert page.rows("time", 1)[0] == ["forward", "5.50 s", "14.3%", "10.0 s"]
    assert [page.rows("memory", i)[0][2] for i in (0, 1)] == ["109.0 MB", "1.0 GB"]
    assert page.find("traffic", ".//tbody/tr[2]/td[3]")[0].get("title") == (
        "from rank 5–9, to rank 10–14: 62.0 kB"
    )


def test_a_comparison_says_what_differs_and_what_is_missing(halograph, run, tmp_path):
    other = altered(run, tmp_path / "other")
    marker = json.loads((other / "run.json").read_text())
    marker["options"] |= {"lr": 0.5, "residual": True}
    (other / "run.json").write_text(json.dumps(marker))
    page, _ = report(halograph, tmp_path, run, other, run)
    differing = [text_of(row) for row in page.find("header", "dl/div")]
    assert differing == ["--residualA C off B on", "--lrA C 0.01 B 0.5"] and not page.warnings()
    assert "--lr" not in page.text("options") and len(page.rows("classes")[0]) == 2 + 3

    unrecorded = dict.fromkeys(["data", "traffic", "phase_seconds", "peak_rss_mb"])
    old = altered(run, tmp_path / "old", fingerprint="0" * 32, ranks=2, **unrecorded)
    (old / "confusion.json").unlink()
    (other / "summary.json").unlink()
    lines = (run / "metrics.jsonl").read_text().splitlines(keepends=True)
    lines[1] = '{"epoch":2,"loss":null}\n'
    (other / "metrics.jsonl").write_text("".join(lines[:4]) + lines[4][:20])
    page, _ = report(halograph, tmp_path, run, old, other)
    data, absent, unfinished = page.warnings()
    assert "different data" in data and "confusion.json" in absent
    assert unfinished.startswith("C This run has not finished")
    assert "unfinished: 4 of 12 epochs" in page.text("header")
    assert [row[1] for row in page.rows("scores")] == ["24", "–", "not finished"]
    assert [round(epoch) for epoch, _ in page.lines("curves", 0)[2]] == [1, 3, 4]
    for section in ("classes", "confusion", "time", "traffic", "memory"):
        assert "no readable record" in page.text(section) and "not finished" in page.text(section)


def test_damage_is_named(halograph, run, tmp_path):
    good = read_confusion(run)
    confusions = [
        "{",
        json.dumps(good | {"classes": good["classes"][1:]}),
        json.dumps(good | {"matrix_classes": [0, 1, 2, 3, 4, 6]}),
        json.dumps(good | {"test": good["test"] | {"matrix": [[1]] * 6}}),
        json.dumps(good | {"test": good["test"] | {"hits": [-1] * 6}}),
    ]
    wrong = {"ranks": -5, "traffic": {"halo_bytes": [[], 3]}, "test": [], "peak_rss_mb": [1e300]}
    copies = [altered(run, tmp_path / str(i), **wrong) for i in range(len(confusions))]
    for copy, text in zip(copies, confusions, strict=True):
        (copy / "confusion.json").write_text(text)
    lines = (run / "metrics.jsonl").read_text().splitlines(keepends=True)
    (copies[0] / "metrics.jsonl").write_text("".join([*lines[:2], "\0\n", *lines[3:]]))
    (copies[1] / "metrics.jsonl").write_text("".join(lines[:5]))
    page, notices = report(halograph, tmp_path, *copies)
    for said in (notices, "".join(page.warnings())):
        assert said.count("confusion.json is damaged") == len(copies)
        assert "is damaged at line 3" in said and "has 5 epochs, and the summary 12" in said
    assert page.rows("scores")[0][1] == "not recorded"

    (copies[0] / "summary.json").write_text("[")
    before = snapshot(tmp_path)
    for runs, words in [
        ([run, copies[0]], "summary.json is damaged"),
        ([tmp_path], "is not a run"),
        ([], "no run was given"),
        ([*[run] * 25, copies[0]], "summary.json is damaged"),
    ]:
        assert words in halograph.error("report", *runs, "-o", tmp_path / "page.html", "--force")
    assert snapshot(tmp_path) == before


def test_only_a_report_is_replaced_and_only_with_force(halograph, run, tmp_path):
    assert halograph("report", run, cwd=tmp_path).stdout == "wrote report.html\n"
    copy = shutil.copytree(run, tmp_path / "run")
    (copy / "report.html").write_text("<!DOCTYPE html>\n<p>These are my own notes on the run.</p>")
    before = snapshot(tmp_path)
    assert "--force" in halograph.error("report", run, cwd=tmp_path)
    assert "end its name in .html" in halograph.error("report", run, "-o", tmp_path / "run.pdf")
    assert "never replaced" in halograph.error("report", copy, "--force", cwd=copy)
    assert snapshot(tmp_path) == before
    done = halograph("train", graph_path("directed"), "--epochs", 0, "-o", copy, "--force")
    assert "report.html is not this run's" in done.stderr and "report.html" not in done.stdout
    assert "my own notes" in (copy / "report.html").read_text()
