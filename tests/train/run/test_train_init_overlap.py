"""--init: the nodes that the earlier model was trained on count in no score."""

import shutil

import h5py
import numpy as np
import pytest

from training import (
    FIXTURES,
    SPLITS,
    assert_refused,
    read_summary,
    result_bits,
    save_graph,
)

NODES = 240
SMALL = ("--layers", 2, "--hidden", 8, "--normalize-features", "none")
SORTED = np.arange(NODES) * 3 // NODES


def draw_split(seed, nodes=NODES):
    return np.random.default_rng(seed).integers(1, 4, nodes)


FIRST, SECOND, THIRD = (draw_split(seed) for seed in (101, 102, 103))


def without(split, *earlier):
    """The split, less the validation and test nodes that were train nodes in an earlier one."""
    return np.where((split > 1) & np.any(np.equal(earlier, 1), axis=0), 0, split)


def counts(split):
    return {name: int((split == role).sum()) for role, name in enumerate(SPLITS, start=1)}


def scored(run):
    return read_summary(run)["data"]["scored_nodes"]


def record(run):
    with h5py.File(run / "model.h5") as model:
        keys = model["trained_nodes"][()].tolist() if "trained_nodes" in model else []
        return keys, model.attrs["trained_nodes_complete"]


def forget(run):
    """Makes it a model of 0.1.0."""
    with h5py.File(run / "model.h5", "r+") as model:
        del model["trained_nodes"], model.attrs["trained_nodes_complete"]


@pytest.fixture
def graph(tmp_path):
    def make(name, split, seed=0, y=None):
        rng = np.random.default_rng(seed)
        arrays = {"edge_index": rng.integers(0, NODES, (2, 6 * NODES))}
        arrays["x"] = rng.normal(size=(NODES, 4)).astype(np.float32)
        arrays["y"] = rng.integers(0, 3, NODES) if y is None else y
        arrays |= {f"{kind}_mask": split == role for role, kind in enumerate(SPLITS, start=1)}
        return save_graph(tmp_path / f"{name}.npz", arrays)

    return make


@pytest.fixture
def train(halograph, tmp_path):
    def run(source, name, *options, epochs=2, **how):
        given = source if isinstance(source, tuple) else (source,)
        command = ("train", *given, *SMALL, "--epochs", epochs, *options, "-o", tmp_path / name)
        run.said = halograph(*command, **how).stderr
        return tmp_path / name

    return run


@pytest.mark.parametrize("options", [(), ("--fanouts", "3,3", "--eval-fanouts", "3,3")])
def test_a_new_split_scores_only_unseen_nodes(graph, train, options):
    start = train(graph("first", FIRST), "start")
    options += ("--init", start, "--metrics", "roc_auc")
    run = train(graph("second", SECOND), "run", *options)
    lost = counts(np.where(FIRST == 1, SECOND, 0))
    assert f"{lost['val']} of the validation nodes and {lost['test']} of the test" in train.said
    assert scored(run) == counts(without(SECOND, FIRST))
    clean = train(graph("clean", without(SECOND, FIRST)), "clean", *options)
    assert "no score" not in train.said and result_bits(run) == result_bits(clean)


def test_a_chain_on_any_number_of_ranks(graph, train):
    start = train(graph("first", FIRST), "start")
    second = graph("second", SECOND)
    one = train(second, "one", "--init", start)
    two = train(second, "two", "--init", start, ranks=2)
    assert record(one) == record(two) and scored(one) == scored(two)
    assert len(record(one)[0]) == ((FIRST == 1) | (SECOND == 1)).sum()
    last = train(graph("third", THIRD), "last", "--init", two / "model.h5")
    assert scored(last) == counts(without(THIRD, FIRST, SECOND))


def test_an_untrained_model_has_seen_nothing(graph, train):
    start = train(graph("first", FIRST), "start", epochs=0)
    assert record(start) == ([], 1)
    assert scored(train(graph("second", SECOND), "run", "--init", start)) == counts(SECOND)


def test_an_unrelated_graph_keeps_its_nodes(graph, train):
    start = train(graph("first", FIRST), "start")
    other = graph("other", SECOND, seed=1)
    for name in ("run", "next"):
        start = train(other, name, "--init", start)
        assert scored(start) == counts(SECOND) and "no score" not in train.said
    back = train(graph("third", THIRD), "back", "--init", start, "--init-nodes", "same")
    assert scored(back) == counts(without(THIRD, FIRST, SECOND))


def test_graphs_that_are_sorted_by_class_are_asked_about(halograph, graph, train, tmp_path):
    start = train(graph("first", FIRST, y=SORTED), "start")
    other = graph("other", SECOND, seed=1, y=SORTED)
    asked = ("--init-nodes same", "--init-nodes other")
    assert_refused(halograph, tmp_path, [other, *SMALL, "--init", start], *asked)
    for answer, split in [("same", without(SECOND, FIRST)), ("other", SECOND)]:
        run = train(other, answer, "--init", start, "--init-nodes", answer)
        assert scored(run) == counts(split)
    assert_refused(halograph, tmp_path, [other, *SMALL, "--init", run], *asked)


def test_ids_find_the_nodes_of_a_grown_graph(train, tmp_path):
    """Its rows have another order, its edges and some labels are new, and its ids are now text."""

    def tables(name, ids, labels, split, seed):
        rng = np.random.default_rng(seed)
        nodes, edges = tmp_path / f"{name}.csv", tmp_path / f"{name}-edges.csv"
        rows = [
            f"{ids[i]},{rng.normal():.3f},{'abc'[labels[i]]},{SPLITS[split[i] - 1]}\n"
            for i in rng.permutation(len(ids))
        ]
        nodes.write_text("id,size,label,split\n" + "".join(rows))
        pairs = rng.choice(ids, (4 * len(ids), 2))
        edges.write_text("source,target\n" + "".join(f"{s},{t}\n" for s, t in pairs))
        columns = ("--label-column", "label", "--split-column", "split")
        return ("--edges", edges, "--features", nodes, *columns)

    ids = [str(9000 + 7 * i) for i in range(NODES - 20)] + [f"new{i}" for i in range(20)]
    labels = np.random.default_rng(5).integers(0, 3, NODES)
    start = train(tables("first", ids[:-20], labels, FIRST, 1), "start")
    labels[::10] = 0
    run = train(tables("second", ids, labels, SECOND, 2), "run", "--init", start)
    assert scored(run) == counts(without(SECOND, np.where(np.arange(NODES) < NODES - 20, FIRST, 0)))


def test_resuming_needs_only_the_run(halograph, graph, train):
    start = train(graph("first", FIRST), "start")
    second, options = graph("second", SECOND), ("--init", start, "--resume")
    whole = train(second, "whole", *options, epochs=4)
    train(second, "run", *options)
    shutil.rmtree(start)
    run = train(second, "run", *options, epochs=4)
    assert result_bits(run)[1] == result_bits(whole)[1] and record(run) == record(whole)
    assert result_bits(run)[0][-1] == result_bits(whole)[0][-1]
    (run / "init_nodes.h5").unlink()
    command = ("train", second, *SMALL, *options, "--epochs", 6, "-o", run)
    assert "init_nodes.h5" in halograph.error(*command)


def test_a_model_without_a_record_goes_by_the_data_of_its_run(graph, train):
    first, second = graph("first", FIRST), graph("second", SECOND)
    start = train(first, "start", "--runs", 1) / "seed-0"
    forget(start)
    kept = []
    for name in ("parts", "dataset.h5"):
        run = train(second, f"by-{name}", "--init", start)
        assert scored(run) == counts(without(SECOND, FIRST)) and "not known" not in train.said
        kept.append(record(run))
        (start.parent / name).rename(start.parent / f"moved-{name}")
    assert kept[0] == kept[1]
    assert record(train(first, "same", "--init", start))[1] == 1 and "not known" not in train.said
    run = train(second, "unknown", "--init", start)
    assert "not known" in train.said and scored(run) == counts(SECOND)
    train(second, "later", "--init", run)
    assert "some of the nodes" in train.said


@pytest.mark.parametrize("kind", ["plain", "typed"])
def test_a_released_model_on_its_own_data(halograph, tmp_path, kind):
    old = FIXTURES / "format-1" / kind
    options = ("--config", old / "options.conf", "--init", old / "run", "--epochs", 0)
    said = halograph("train", old / "dataset.h5", *options, "-o", tmp_path / "run").stderr
    keys, is_complete = record(tmp_path / "run")
    assert is_complete and len(keys) == scored(tmp_path / "run")["train"]
    assert "not known" not in said and "no score" not in said


def test_a_damaged_record_is_refused(halograph, graph, train, tmp_path):
    first = graph("first", FIRST)
    start = train(first, "start")
    with h5py.File(start / "model.h5", "r+") as model:
        model["trained_nodes"][3] = -5
    assert_refused(halograph, tmp_path, [first, *SMALL, "--init", start], "trained_nodes")
