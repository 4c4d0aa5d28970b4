"""Marks for unknown labels, and the task: the same answer from every reader."""

import json

import numpy as np
import pytest
from scipy import sparse

from generated_tables import Graph, table
from importing import refusal, run_import


@pytest.fixture(params=["text", "json", "npy", "npz", "typed", "graphsaint"])
def labelled(request, halograph, tmp_path):
    """Imports a graph with these labels through one reader. Returns the dataset or the refusal."""

    def read(values, *options, refused=False, split=None):
        graph, values = Graph(len(values)), np.asarray(values)
        if request.param == "npz" and values.dtype.kind == "U":
            pytest.skip("an .npz has numbers as labels")
        source = save(request.param, tmp_path, graph, values, split)
        if refused:
            return refusal(halograph, tmp_path, *source, *options)
        return run_import(halograph, tmp_path, *source, *options)

    return read


def save(reader, folder, graph, values, train):
    nodes = len(values)
    if reader == "npz":
        masks = {} if train is None else {"train_mask": train}
        np.savez(folder / "g.npz", **graph.arrays(y=values, **masks))
        return ["g.npz"]
    keyed = json.dumps(dict(enumerate(values.tolist())))
    if reader == "graphsaint":
        (folder / "g").mkdir(exist_ok=True)
        edges = sparse.csr_matrix((np.ones(2 * nodes), (graph.sources, graph.targets)))
        sparse.save_npz(folder / "g/adj_full.npz", edges)
        chosen = graph.ids if train is None else graph.ids[train]
        (folder / "g/role.json").write_text(json.dumps({"tr": chosen.tolist(), "va": [], "te": []}))
        (folder / "g/class_map.json").write_text(keyed)
        return ["g"]
    (folder / "e.csv").write_text(table(graph.edges))
    np.save(folder / "y.npy", values)
    (folder / "y.json").write_text(keyed)
    columns = {f"c{k}": column for k, column in enumerate(values.reshape(nodes, -1).T)}
    (folder / "y.text").write_text(table({"id": graph.ids} | columns))
    options = ["--edges=e.csv", f"--labels=y.{reader}"]
    if reader == "typed":
        options = ["--edges=n:r:n=e.csv", "--labels=n=y.text"]
    if reader == "json" and values.ndim == 2:
        options.append("--lists=values")
    if train is not None:
        np.save(folder / "train.npy", train)
        options.append("--train=train.npy")
    return options


def cycle(*values, nodes=60):
    return [values[node % len(values)] for node in range(nodes)]


def class_of_each(data):
    names = data.arrays.get("class_names")
    return [None if y < 0 else names[y] if names else str(y) for y in data["y"]]


def known(values, *marks):
    return [None if value in marks else str(value) for value in values]


@pytest.mark.parametrize(
    ("values", "mark"),
    [
        ((0, 1, 2, -1), -1),
        ((0, 1, 2, 3, -999), -999),
        ((0, 1, -100), -100),
        ((-1, 1), None),
        ((-2, -1, 0, 1, 2), None),
        (("1", "2", "unknown"), "unknown"),
        (("0", "1", "NA"), "NA"),
        (("ant", "bee", "#N/A"), "#N/A"),
    ],
)
def test_a_clear_mark_is_unknown_and_nothing_else_is(labelled, values, mark):
    assert class_of_each(labelled(cycle(*values))) == known(cycle(*values), mark)


@pytest.mark.parametrize(
    ("values", "mark"),
    [
        ((0, 1, -1), -1),
        ((1, 2, 3, -1), -1),
        ((0, 1, 2, 255), 255),
        ((0, 1, 2, 1000), 1000),
        (("AS", "EU", "NA"), "NA"),
        (("ant", "bee", "not_labeled"), "not_labeled"),
        (("ant", "bee", "#REF!"), "#REF!"),
        (("mild", "severe", "None"), "None"),
        (("spam", "ham", "?"), "?"),
        (("1", "2", "3", "x"), "x"),
    ],
)
def test_a_doubtful_mark_is_asked_about(labelled, values, mark):
    values = cycle(*values)
    assert f"--unlabelled='{mark}'" in labelled(values, refused=True)
    assert class_of_each(labelled(values, "--unlabelled", "none")) == known(values)
    assert class_of_each(labelled(values, "--unlabelled", mark)) == known(values, mark)


def test_a_split_that_leaves_a_value_out_makes_it_a_mark(labelled):
    values = np.array(cycle(0, 1, -1))
    assert class_of_each(labelled(values, split=values >= 0)) == known(values, -1)
    assert "--unlabelled" in labelled(values, split=np.arange(60) < 40, refused=True)


def test_answers_about_marks(load, asked):
    def tables(*values):
        return Graph(60).tables(labels={"id": range(60), "label": cycle(*values)})

    words = tables("low", "high", "none")
    assert "--unlabelled='none,'" in asked(words)
    assert load(words, "--unlabelled=none,")["class_names"] == ["high", "low"]
    assert "--unlabelled" in asked(words, "--unlabelled=nonne")
    both = tables(-1, 0, 1, "NA")
    assert class_of_each(load(both, "--unlabelled=none")) == known(cycle(-1, 0, 1, "NA"), "NA")
    assert load(tables("True", "false", "NA"))["y"].tolist() == cycle(1, 0, -1)


def test_marks_in_lists_and_rows(load, asked):
    graph, cells = Graph(60), cycle("EU;NA", "NA", "EU;AS", "AS")
    tables = graph.tables(labels={"id": graph.ids, "labels": cells})
    assert "--unlabelled" in asked(tables)
    kept, marked = load(tables, "--unlabelled=none"), load(tables, "--unlabelled=NA")
    assert kept["y"][:2].tolist() == [[0, 1, 1], [0, 0, 1]]
    assert marked["y"][:3].tolist() == [[0, 1], [-1, -1], [1, 1]]
    rows = table({"id": [*graph.ids, 7], "label": [*graph.y, "NA"]})
    assert load(graph.tables(labels=rows))["y"].tolist() == graph.y.tolist()


def test_flags_of_minus_one(labelled):
    flags = np.random.default_rng(0).integers(0, 2, (60, 4))
    assert labelled(2 * flags - 1)["y"].tolist() == flags.tolist()
    flags[::5, 1] = -1
    assert labelled(flags)["y"].tolist() == flags.tolist()


def test_one_hot_labels_are_classes(labelled):
    y = np.array(cycle(0, 2, 1))
    flags = np.eye(3, dtype=int)[y]
    assert labelled(flags)["y"].tolist() == y.tolist()
    assert labelled(flags, "--task=multilabel")["y"].tolist() == flags.tolist()
    assert labelled(y, "--task=multilabel")["y"].tolist() == flags.tolist()
    flags[40:] = 0
    assert "--task classes" in labelled(flags, refused=True)
    assert labelled(flags, "--task=classes")["y"].tolist() == [*y[:40], *[-1] * 20]
    assert labelled(flags, "--task=multilabel")["y"].tolist() == flags.tolist()


def test_a_stray_second_label_is_asked_about(labelled):
    flags = np.eye(3, dtype=int)[cycle(0, 2, 1)]
    flags[47] = [1, 1, 0]
    assert "node 47 has both" in labelled(flags, refused=True)
    assert "node 47 has both" in labelled(flags, "--task=classes", refused=True)
    assert labelled(flags, "--task=multilabel")["y"].tolist() == flags.tolist()


@pytest.mark.parametrize(("nodes", "strays"), [(12, 1), (90, 4), (2000, 30)])
def test_stray_rows_do_not_turn_the_task(load, asked, nodes, strays):
    graph = Graph(nodes)
    rows = {"id": [*graph.ids, *range(5, 5 + strays)], "label": [*graph.y]}
    rows["label"] += [(y + 1) % 3 for y in graph.y[5 : 5 + strays]]
    assert "node 5 has both" in asked(graph.tables(labels=rows))
    assert load(graph.tables(labels=rows), "--task=multilabel")["y"].sum() == nodes + strays


def test_train_nodes_without_a_row_of_labels_are_asked_about(load, asked):
    rows = "id,label\n" + "".join(f"{node},a\n{node},b{node % 2}\n" for node in range(40))
    tables = Graph(60).tables(labels=rows, train="id\n3\n4\n50\n")
    assert "--unlisted negative" in asked(tables)
    assert load(tables, "--unlisted=negative")["y"][50].tolist() == [0] * 3
    assert load(tables, "--unlisted=unlabelled")["y"][50].tolist() == [-1] * 3


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(np.random.default_rng(0).integers(1000, 90000, 90), id="incomes"),
        pytest.param(np.arange(600) % 60 + 18, id="ages"),
        pytest.param(np.arange(300) % 20 * 50, id="prices"),
        pytest.param(np.arange(90)[::-1], id="ids"),
        pytest.param([f"paper {node}" for node in range(40)], id="titles"),
    ],
)
def test_labels_that_are_no_classes_are_asked_about(labelled, values):
    assert "--task classes" in labelled(values, refused=True)
    assert class_of_each(labelled(values, "--task=classes")) == known(values)


def test_many_classes_pass(load):
    graph = Graph(400, classes=40)
    assert load(graph.tables())["y"].tolist() == graph.y.tolist()


def test_names_that_may_be_lists_are_asked_about(load, asked):
    tables = Graph(60).tables(labels={"label": cycle('"Arts, Crafts"', '"Arts, Music"', "Law")})
    assert "--task multilabel" in asked(tables)
    assert load(tables, "--task=classes")["class_names"] == ["Arts, Crafts", "Arts, Music", "Law"]
    assert load(tables, "--task=multilabel")["class_names"] == ["Arts", "Crafts", "Law", "Music"]


def test_signed_labels_and_the_limits_of_integers(load):
    graph = Graph(60)
    assert load(graph.tables(labels={"y": cycle("+1", "-1")}))["class_names"] == ["-1", "1"]
    column = np.array(cycle(0, 1, -(2**31), 2**31 - 1))[:, None]
    assert load(graph.tables(labels=sparse.csr_matrix(column)))["y"].tolist() == cycle(0, 1, -1, -1)
