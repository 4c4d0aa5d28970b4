"""--model auto, --trials, --search and --config RUN."""

import json
import re
import shutil
import signal

import numpy as np
import pytest

from resuming import STOPPED, assert_stops, running, wait_until
from training import (
    SMALL_MODEL,
    assert_refused,
    graph_path,
    load_graph,
    predict_logits,
    read_rows,
    read_summary,
    result_bits,
    save_graph,
    snapshot,
)

GRAPH = graph_path("clusters")
SHORT = ("--epochs", 10)
GRID = ("--search", "lr=0.1,0.001", "--search", "norm=none,layer,batch")


def read_trials(run):
    return [row | {"seconds": None} for row in read_rows(run / "trials.csv")]


def winner_of(run):
    (winner,) = (row for row in read_trials(run) if row["status"] == "winner")
    return winner


def planted(path, graph_tells, share=0.5, nodes=240):
    """Two classes, which either a node's neighbours tell or its own features."""
    random = np.random.default_rng(3)
    y = (random.random(nodes) < share).astype(int)
    x = random.normal(size=(nodes, 4))
    x[:, 0] += (2 * y - 1) * (0.4 if graph_tells else 1.8)
    edges = random.integers(nodes, size=(2, 30 * nodes))
    edges = edges[:, y[edges[0]] == y[edges[1]]] if graph_tells else edges[:, : 2 * nodes]
    role = np.arange(nodes) % 3
    masks = {f"{name}_mask": role == k for k, name in enumerate(("train", "val", "test"))}
    return save_graph(path, {"edge_index": edges, "x": np.float32(x), "y": y, **masks})


def test_without_a_model_option_the_winner_is_what_its_printed_options_give(halograph, tmp_path):
    run, again, copy = tmp_path / "run", tmp_path / "again", tmp_path / "copy"
    said = halograph("train", GRAPH, *SHORT, "-o", run).stdout
    words = re.search(r"the winner's options +(.*)", said)[1]
    summary, trials = read_summary(run), read_trials(run)
    assert summary["search"]["command"] == words and summary["request"]["model"] == "auto"
    assert summary["search"]["trials"] == len(trials) > 2
    assert winner_of(run)["model"] == summary["options"]["model"]
    assert int(winner_of(run)["trial"]) == summary["search"]["winner"]

    halograph("train", GRAPH, *words.split(), "-o", again)
    halograph("train", GRAPH, "--config", run, "-o", copy)
    assert result_bits(run) == result_bits(again) == result_bits(copy)
    assert not (again / "trials.csv").exists() and not (copy / "trials.csv").exists()
    assert np.array_equal(*(predict_logits(halograph, GRAPH, one) for one in (run, copy)))


@pytest.mark.parametrize("option", [("--hidden", 8), ("--dropout", 0.1), ("--residual",)])
def test_any_model_option_gives_the_earlier_defaults(halograph, tmp_path, option):
    halograph("train", GRAPH, *option, "--epochs", 1, "-o", tmp_path / "run")
    summary = read_summary(tmp_path / "run")
    assert (summary["options"]["model"], summary["options"]["layers"]) == ("gcn", 3)
    assert "search" not in summary


def test_given_options_hold_in_every_trial_of_auto(halograph, tmp_path):
    given = ("--model", "auto", "--hidden", 12, "--lr", 0.02, *SHORT)
    halograph("train", GRAPH, *given, "-o", tmp_path / "run")
    trials = json.loads((tmp_path / "run" / "search.json").read_text())["trials"]
    assert len(trials) > 2
    for trial in trials:
        assert all(part in f"{trial['command']} " for part in ("--hidden 12 ", "--lr 0.02 "))
        assert trial["epochs"] <= 10


@pytest.mark.parametrize("graph_tells", [True, False])
def test_the_model_without_the_graph_stands_beside_the_winner(halograph, tmp_path, graph_tells):
    data, run = planted(tmp_path / "data.npz", graph_tells), tmp_path / "run"
    said = halograph("train", data, "--epochs", 30, "-o", run).stdout
    assert ("The graph does not help" in said) != graph_tells
    summary = read_summary(run)
    rivals = [row for row in read_trials(run) if row["model"] == "mlp"]
    rival = max(rivals, key=lambda row: float(row["val_micro_f1"]))
    alone = summary["without_graph"]["accuracy"]
    assert alone == pytest.approx(float(rival["test_accuracy"]), abs=1e-6)
    assert summary["test"]["accuracy"] > 0.9
    assert alone < 0.8 if graph_tells else alone > 0.9


def test_a_search_that_never_tries_the_graph_does_not_judge_it(halograph, tmp_path):
    data, run = planted(tmp_path / "data.npz", True), tmp_path / "run"
    search = ("--model", "mlp", "--search", "lr=0.01,0.02", "--epochs", 5)
    said = halograph("train", data, *search, "-o", run).stdout
    assert "best constant answer" in said and "the graph" not in said.lower()
    assert "without_graph" not in read_summary(run)


@pytest.mark.parametrize(
    ("share", "given", "select"),
    [(0.5, (), "micro_f1"), (0.15, (), "roc_auc"), (0.15, ("--select", "loss"), "loss")],
)
def test_an_imbalanced_target_is_selected_by_ranking(halograph, tmp_path, share, given, select):
    data = planted(tmp_path / "data.npz", True, share)
    halograph("train", data, *given, "--epochs", 2, "-o", tmp_path / "run")
    assert read_summary(tmp_path / "run")["options"]["select"] == select


@pytest.mark.parametrize(
    "name", ["multilabel", "bare", "relations", "papers", "tiny", "no-edges", "all-train"]
)
def test_auto_takes_every_kind_of_graph(halograph, tmp_path, name):
    run = tmp_path / "run"
    halograph("train", graph_path(name), "--epochs", 3, "-o", run)
    assert read_summary(run)["epochs"] == 3 and winner_of(run)
    assert np.isfinite(predict_logits(halograph, graph_path(name), run)).any()
    # Without validation nodes there is nothing to compare by.
    assert (len(read_trials(run)) == 1) == (name == "all-train")


def test_test_labels_choose_nothing(halograph, tmp_path):
    graph = load_graph("multilabel")
    y, test = graph["y"].copy(), graph["test_mask"]
    y[test] = np.random.default_rng(0).permutation(y[test])
    found = []
    for name, labels in (("true", graph["y"]), ("scrambled", y)):
        data, run = save_graph(tmp_path / f"{name}.npz", graph | {"y": labels}), tmp_path / name
        halograph("train", data, "--trials", 12, *SHORT, "-o", run)
        seen = [{k: v for k, v in row.items() if "test_" not in k} for row in read_trials(run)]
        found.append((seen, result_bits(run)[1], read_summary(run)["test"]["loss"]))
    assert found[0][:2] == found[1][:2] and found[0][2] != found[1][2]


def test_search_alone_gives_the_whole_grid_and_keeps_the_best(halograph, tmp_path):
    run = tmp_path / "run"
    halograph("train", GRAPH, *SMALL_MODEL, *SHORT, *GRID, "--select", "loss", "-o", run)
    trials = read_trials(run)
    assert [(row["lr"], row["norm"]) for row in trials] == [
        (lr, norm) for lr in ("0.1", "0.001") for norm in ("none", "layer", "batch")
    ]
    assert winner_of(run) == min(trials, key=lambda row: float(row["val_loss"]))
    for row in (trials[1], trials[5]):
        alone = tmp_path / row["trial"]
        options = ("--lr", row["lr"], "--norm", row["norm"], "--select", "loss")
        halograph("train", GRAPH, *SMALL_MODEL, *SHORT, *options, "-o", alone)
        assert read_summary(alone)["val"]["loss"] == pytest.approx(float(row["val_loss"]), abs=1e-3)


def test_trials_sample_a_grid_or_vary_what_is_not_given(halograph, tmp_path):
    sample, varied = tmp_path / "sample", tmp_path / "varied"
    halograph("train", GRAPH, *SMALL_MODEL, "--epochs", 2, *GRID, "--trials", 4, "-o", sample)
    halograph("train", GRAPH, *SMALL_MODEL, "--epochs", 2, "--trials", 11, "-o", varied)
    for run, count in ((sample, 4), (varied, 11)):
        commands = [
            one["command"] for one in json.loads((run / "search.json").read_text())["trials"]
        ]
        assert len(set(commands)) == len(commands) == count
        assert all("--model gcn --layers 2 --hidden 16 " in command for command in commands)


def test_a_trial_that_diverges_does_not_end_the_search(halograph, tmp_path):
    run = tmp_path / "run"
    halograph("train", GRAPH, *SMALL_MODEL, *SHORT, "--search", "lr=1e30,0.01", "-o", run)
    assert [row["status"] for row in read_trials(run)] == ["diverged", "winner"]
    options = (*SMALL_MODEL, *SHORT, "--search", "lr=1e30,1e29", "-o", tmp_path / "all")
    assert "every trial has diverged" in halograph.error("train", GRAPH, *options, status=1)


def test_ranks_and_threads_take_the_same_course(halograph, tmp_path):
    data, found = planted(tmp_path / "data.npz", True), []
    for k, (ranks, threads) in enumerate(((None, 1), (None, 3), (3, 1))):
        run = tmp_path / f"run-{k}"
        options = ("--epochs", 5, "--select", "loss", "--threads", threads)
        halograph("train", data, *options, "-o", run, ranks=ranks)
        trials = read_trials(run)
        found.append(
            ([row["status"] for row in trials], [float(row["val_loss"]) for row in trials])
        )
    for statuses, losses in found[1:]:
        assert statuses == found[0][0] and losses == pytest.approx(found[0][1], abs=5e-3)


def test_each_seed_trains_the_one_winner(halograph, tmp_path):
    run, alone = tmp_path / "run", tmp_path / "alone"
    halograph("train", GRAPH, *SMALL_MODEL, *SHORT, *GRID, "--runs", 2, "-o", run)
    assert read_summary(run)["seeds"] == [0, 1] and len(read_trials(run)) == 6
    halograph("train", GRAPH, "--config", run, "--seed", 1, "-o", alone)
    assert result_bits(alone) == result_bits(run / "seed-1")


@pytest.mark.parametrize(
    "options",
    [
        "--model cachedgcn --layers 3 --no-bias=false",
        "--model gat --hidden 12 --heads 3 --class-weight 1,2,3 --precision bf16 --seed 4",
        "--model sage --layers 2 --hidden 8 --fanouts 2,2 --batch-size 20 --metrics roc_auc",
    ],
)
def test_config_repeats_a_run(halograph, tmp_path, options):
    run, copy = tmp_path / "a run", tmp_path / "copy"
    classes = load_graph("clusters")["y"].max() + 1
    words = options.replace("1,2,3", ",".join(str(c + 1) for c in range(classes))).split()
    halograph("train", GRAPH, *words, "--epochs", 3, "-o", run)
    assert "no effect" not in halograph("train", GRAPH, "--config", run, "-o", copy).stderr
    assert result_bits(run) == result_bits(copy)


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ("--search lr", "lr=0.01"),
        ("--search dropuot=0.1", "did you mean dropout"),
        ("--search lr=0.1,fast", "'fast'"),
        ("--search lr=0.1,,0.2", "plain values"),
        ("--search lr=0.1,0.1", "twice"),
        ("--search lr=0.1 --search lr=0.2", "twice"),
        ("--search lr=0.1,0.2 --lr 0.3", "twice"),
        ("--search seed=1,2", "--runs"),
        ("--search select=loss,accuracy", "cannot vary"),
        ("--search model=gcn,auto", "'auto'"),
        ("--model gat --search hidden=8,9", "hidden=9.*--heads"),
        ("--model auto --class-weight 1", "class-weight"),
        ("--model auto --init elsewhere", "--config"),
        ("--trials 0", "trials"),
    ],
)
def test_a_bad_search_is_refused_before_anything_is_written(halograph, tmp_path, options, pattern):
    assert_refused(halograph, tmp_path, (GRAPH, *options.split()), pattern)


def test_a_search_needs_validation_nodes(halograph, tmp_path):
    assert_refused(halograph, tmp_path, (graph_path("all-train"), "--trials", 3), "validation")


def finished_trials(run):
    path = run / "search.json"
    trials = json.loads(path.read_text())["trials"] if path.exists() else []
    return sum(trial["epochs"] > 0 for trial in trials)


@pytest.mark.parametrize(
    ("how", "options"),
    [
        (signal.SIGKILL, ("--threads", 1)),
        (signal.SIGTERM, ("--threads", 2, *SMALL_MODEL, "--trials", 26)),
    ],
)
def test_a_search_that_is_ended_resumes_to_the_same_result(halograph, tmp_path, how, options):
    whole, run = tmp_path / "whole", tmp_path / "run"
    options += ("--epochs", 40 if halograph.sanitized else 400)
    halograph("train", GRAPH, *options, "-o", whole)
    with running(halograph, GRAPH, *options, "--resume", "-o", run) as job:
        wait_until(lambda: finished_trials(run) > 0, job)
        job.send_signal(how)
        assert_stops(job, "SIGTERM") if how == signal.SIGTERM else job.communicate()
    assert not (run / "summary.json").exists()
    halograph("train", GRAPH, *options, "--resume", "-o", run)
    assert (read_trials(run), result_bits(run)) == (read_trials(whole), result_bits(whole))
    before = snapshot(run)
    halograph("train", GRAPH, *options, "--resume", "-o", run)
    assert snapshot(run) == before


def test_a_chain_of_short_jobs_ends_a_search(halograph, tmp_path):
    options = (GRAPH, *SMALL_MODEL, "--epochs", 2, "--search", "lr=0.1,0.01,0.001", "--threads", 1)
    whole, run = tmp_path / "whole", tmp_path / "run"
    halograph("train", *options, "-o", whole)
    limited = ("train", *options, "--resume", "--time-limit", 0.001, "-o", run)
    for done in (1, 2, 3):
        halograph(*limited, status=STOPPED)
        assert sum(row["status"] != "unfinished" for row in read_trials(run)) == done
        if done == 1:
            assert "no winner yet" in halograph.error("train", GRAPH, "--config", run, "-o", whole)
            other = (word if word != "lr=0.1,0.01,0.001" else "lr=0.1,0.5" for word in limited)
            assert "--search" in halograph.error(*other)
    halograph(*limited)
    assert (read_trials(run), result_bits(run)) == (read_trials(whole), result_bits(whole))


def test_more_epochs_train_the_same_winner_on(halograph, tmp_path):
    run, alone = tmp_path / "run", tmp_path / "alone"
    halograph("train", GRAPH, "--epochs", 5, "-o", run)
    trials = read_trials(run)
    halograph("train", GRAPH, *SHORT, "--resume", "-o", run)
    assert read_trials(run) == trials and read_summary(run)["epochs"] == 10
    halograph("train", GRAPH, "--config", run, "-o", alone)
    assert result_bits(run) == result_bits(alone)
    assert "--epochs" in halograph.error("train", GRAPH, "--epochs", 7, "--resume", "-o", run)


def test_a_dry_run_of_auto_names_the_model_that_it_bounds(halograph, tmp_path):
    halograph("import", GRAPH, "-o", tmp_path / "data.h5")
    said = halograph("train", tmp_path / "data.h5", "--dry-run").stderr
    assert re.search("largest model.*--model ", said)


def test_init_alone_takes_the_model_that_auto_chose(halograph, tmp_path):
    source, first, second = planted(tmp_path / "g.npz", True), tmp_path / "first", tmp_path / "next"
    halograph("train", source, *SHORT, "-o", first)
    halograph("train", source, "--init", first, "--epochs", 0, "-o", second)
    logits = predict_logits(halograph, source, first)
    assert np.array_equal(predict_logits(halograph, source, second), logits)


@pytest.mark.parametrize(
    "model",
    [
        "--model cachedgcn --layers 3 --hidden 8 --no-bias=false",
        "--model gat --hidden 8 --heads 2 --pre-linear --residual --activation elu",
        "--model sage --hidden 8 --self-loops --label-input 0.3 --structure spectral",
        "--model sage --hidden 8 --aggregate max --jk max",
    ],
)
def test_init_alone_is_as_its_options_and_resumes_without_that_run(halograph, tmp_path, model):
    first, alone, stated = tmp_path / "first", tmp_path / "alone", tmp_path / "stated"
    halograph("train", GRAPH, *model.split(), "--epochs", 2, "-o", first)
    train = ("train", GRAPH, "--init", first, "--eval-every", 1)
    halograph(*train, *model.split(), "--epochs", 4, "-o", stated)
    assert "no effect" not in halograph(*train, "--epochs", 2, "-o", alone).stderr
    halograph("train", GRAPH, "--config", alone, "--epochs", 4, "-o", tmp_path / "repeated")
    assert result_bits(tmp_path / "repeated") == result_bits(stated)
    shutil.rmtree(first)
    halograph(*train, "--epochs", 4, "--resume", "-o", alone)
    assert result_bits(alone) == result_bits(stated)


def test_init_tells_where_its_weights_now_mean_something_else(halograph, tmp_path):
    train = ("train", GRAPH, "--model", "sage", *SMALL_MODEL, "--epochs", 0)
    halograph(*train, "--aggregate=max", "--jk=max", "--self-loops", "-o", tmp_path / "first")
    said = halograph(*train, "--jk=sum", "--init", tmp_path / "first", "-o", tmp_path / "run")
    told = re.findall("was trained with (.*), unlike this run", said.stderr)
    assert told == ["--aggregate max", "--jk max", "--self-loops"]


def test_variations_keep_the_shape_of_init(halograph, tmp_path):
    first, run = tmp_path / "first", tmp_path / "run"
    halograph("train", GRAPH, *SMALL_MODEL, "--epochs", 2, "-o", first)
    halograph("train", GRAPH, "--init", first, "--epochs", 2, "--trials", 12, "-o", run)
    trials = read_trials(run)
    assert len(trials) == 12
    assert not {"layers", "hidden", "norm", "normalize_features"} & set(trials[0])


def test_a_search_over_the_shape_of_init_is_refused_at_once(halograph, tmp_path):
    words = ("--init", tmp_path / "unread", "--search", "hidden=8,16", "-o", tmp_path / "run")
    assert "--search cannot vary hidden with --init" in halograph.error("train", GRAPH, *words)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("more", [(), ("--search", "lr=0.1,0.01")])
def test_fanouts_give_all_of_autos_models_their_depth(halograph, tmp_path, more):
    words = ("--model", "auto", "--fanouts", "3,3,3", "--epochs", 1, *more)
    halograph("train", GRAPH, *words, "-o", tmp_path / "run")
    trials = read_trials(tmp_path / "run")
    assert {row["model"] for row in trials} == {"gcn", "sage", "mlp"} and "layers" not in trials[0]


def test_a_later_trial_that_does_not_suit_the_data_is_refused_at_once(halograph, tmp_path):
    words = [GRAPH, *SMALL_MODEL, "--epochs", 1, "--force"]
    halograph("train", *words, "-o", tmp_path / "run")
    assert_refused(halograph, tmp_path, [*words, "--search=threshold=0.5,tuned"], "two classes")
