"""`predict` shows a model the labels that its input knows, and writes them beside its answers."""

import h5py
import numpy as np
import pytest

from importing import read_arrays
from small_graphs import PLAIN, SHORT, Graphs, draw
from test_predict import CLASSES, IDS, LABELS, import_tables, read_table, write_table
from training import SMALL_MODEL, graph_path, load_graph, predict_logits, read_rows, save_graph

SHOWING = ("--model", "sage", *SMALL_MODEL, "--label-input", 0.5, "--epochs", 3)
WARNING = "may be much worse"


def tables_of(data, *names):
    return [f"--{name}={data.with_name(name)}.csv" for name in ("edges", "features", *names)]


@pytest.fixture(scope="module")
def named(halograph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("named")
    data = import_tables(halograph, folder / "tables", load_graph("directed"))
    halograph("train", data, *SHOWING, "-o", folder / "run")
    return data, folder / "run"


def test_no_node_sees_its_own_label_even_through_a_neighbour(halograph, tmp_path):
    graph, run = load_graph("undirected"), tmp_path / "run"
    halograph("train", graph_path("undirected"), *SHOWING, "-o", run)
    before = predict_logits(halograph, graph_path("undirected"), run)
    outside = ~(graph["train_mask"] | graph["val_mask"] | graph["test_mask"])
    busiest = np.argsort(-np.bincount(graph["edge_index"][0], minlength=len(before)), kind="stable")
    for node in *busiest[graph["train_mask"][busiest]][:3], *busiest[outside[busiest]][:2]:
        y = graph["y"].copy()
        y[node] = (y[node] + 1) % (y.max() + 1)
        after = predict_logits(halograph, save_graph(tmp_path / "g.npz", graph | {"y": y}), run)
        changed = (after != before).any(axis=1)
        assert not changed[node] and changed[outside].any()
        assert changed[~outside].any() == graph["train_mask"][node]


def test_chosen_nodes_get_the_rows_that_all_get(halograph, tmp_path, named):
    def arrays(*options, **how):
        words = ("predict", named[0], "--from", named[1], "--embeddings", "--force", *options)
        halograph(*words, "-o", tmp_path / "p.h5", **how)
        with h5py.File(tmp_path / "p.h5") as file:
            return np.hstack([file["logits"], file["embeddings"]])

    chosen = write_table(tmp_path / "ids.csv", ["id"], [[node] for node in IDS[::9]])
    np.testing.assert_allclose(arrays("--only", chosen, ranks=3), arrays()[::9], atol=1e-5)


def test_classes_are_matched_by_name(halograph, tmp_path, named):
    """A class that sorts first moves all numbers, and the model is not shown it."""
    data, run = named
    y = load_graph("directed")["y"]

    def logits(name, first):
        rows = [[node, first if k == 0 else CLASSES[k]] for node, k in zip(IDS, y, strict=True)]
        labels = write_table(tmp_path / f"{name}.csv", ["node", "label"], rows)
        words = ("predict", *tables_of(data, "split"), "--labels", labels, "--from", run)
        said = halograph(*words, "-o", tmp_path / f"{name}.h5").stderr
        return read_arrays(tmp_path / f"{name}.h5")["logits"], said

    same, _ = logits("same", CLASSES[0])
    unknown, _ = logits("unknown", "")
    foreign, said = logits("foreign", "zebra")
    np.testing.assert_allclose(same, predict_logits(halograph, data, run), atol=1e-6)
    assert np.array_equal(foreign, unknown) and not np.array_equal(foreign, same)
    assert "does not know" in said


def test_label_columns_may_change_places(halograph, tmp_path):
    graph, run = load_graph("unknown-labels"), tmp_path / "run"
    data = import_tables(halograph, tmp_path / "tables", graph)
    halograph("train", data, *SHOWING, "-o", run)
    rows = [[node, *row[::-1]] for node, row in zip(IDS, graph["y"], strict=True)]
    labels = write_table(tmp_path / "back.csv", ["node", *LABELS[::-1]], rows)
    edges, *others = tables_of(data, "split")
    found = predict_logits(halograph, edges, run, *others, "--labels", labels)
    np.testing.assert_allclose(found, predict_logits(halograph, data, run), atol=1e-6)


def test_an_input_with_few_labels_or_none_gets_a_warning(halograph, tmp_path, named):
    data, run = named
    few = write_table(tmp_path / "few.csv", ["node", "label"], [[node, "cat"] for node in IDS[:3]])

    def said(*source):
        words = ("predict", *source, "--from", run, "--force", "-o", tmp_path / "p.csv")
        return halograph(*words).stderr

    assert WARNING not in said(data)
    assert WARNING in said(*tables_of(data), "--labels", few)
    assert WARNING in said(*tables_of(data))
    assert read_table(tmp_path / "p.csv")[0] == ["node", "prediction", *(f"p_{c}" for c in CLASSES)]


@pytest.mark.parametrize("name", ["unknown-classes", "unknown-labels"])
def test_both_files_have_the_known_label_and_the_split(halograph, tmp_path, name):
    graph, run = load_graph(name), tmp_path / "run"
    halograph("train", graph_path(name), *SMALL_MODEL, "--epochs", 1, "-o", run)
    y = graph["y"]
    flags = y == 1 if y.ndim == 2 else y[:, None] == np.arange(y.max() + 1)
    labels = [";".join(map(str, np.flatnonzero(row))) for row in flags]
    masks = [graph[f"{split}_mask"] for split in ("train", "val", "test")]
    for output in tmp_path / "p.csv", tmp_path / "p.h5":
        halograph("predict", graph_path(name), "--from", run, "-o", output, ranks=2)
    header, rows = read_table(tmp_path / "p.csv")
    assert header[-2:] == ["label", "split"] and [row[-2] for row in rows] == labels
    assert [row[-1] for row in rows] == np.select(masks, ["train", "val", "test"], "none").tolist()
    found = read_arrays(tmp_path / "p.h5")
    assert np.array_equal(found["label"], y)
    assert np.array_equal(found["split"], np.select(masks, [1, 2, 3]))


def test_a_known_label_is_safe_in_a_spreadsheet(halograph, tmp_path, named):
    data, run = named
    rows = [[IDS[0], "=1+1"], [IDS[1], "cat"]]
    labels = write_table(tmp_path / "labels.csv", ["node", "label"], rows)
    words = ("predict", *tables_of(data), "--labels", labels, "--from", run)
    halograph(*words, "-o", tmp_path / "p.csv")
    assert [row["label"] for row in read_rows(tmp_path / "p.csv")[:3]] == ["'=1+1", "cat", ""]


def test_predictions_as_a_table_of_labels_bring_no_split(halograph, tmp_path, named):
    data, run = named
    table = tmp_path / "p.csv"
    halograph("predict", data, "--from", run, "-o", table)
    edges = tables_of(data)[0]
    words = ("import", edges, "--labels", table, "--label-column=prediction", "--task=classes")
    assert "no split was given" in halograph(*words, "-o", tmp_path / "labels.h5").stderr
    halograph("import", edges, "--nodes", table, "-o", tmp_path / "nodes.h5")
    with h5py.File(tmp_path / "nodes.h5") as file:
        assert "y" not in file and not file["split"][()].any()


def test_a_word_that_is_no_split_matters_only_to_a_choice_by_split(halograph, tmp_path):
    graphs = Graphs(halograph, tmp_path)
    graphs.write(draw(0))
    graphs("train", *PLAIN, *SHORT, to="run")
    header, rows = read_table(tmp_path / "nodes.csv")
    words = ["train", "test", "new"] * (len(rows) // 3)
    rows = [[*row, word] for row, word in zip(rows, words, strict=True)]
    write_table(tmp_path / "nodes.csv", [*header, "split"], rows)
    command = ("predict", "--edges=edges.csv", "--features=nodes.csv", "--from=run")
    found = [(row["label"], row["split"]) for row in read_rows(graphs(*command, to="p.csv"))]
    assert found[:3] == [("x", "train"), ("y", "test"), ("z", "none")]
    assert "'new' is no split" in graphs.error(*command, "--only-split=test")


@pytest.mark.parametrize(("column", "cell"), [("label", "0.25"), ("day", "soon")])
def test_targets_that_are_not_needed_fail_no_prediction(halograph, tmp_path, column, cell):
    edges, nodes, output = tmp_path / "edges.csv", tmp_path / "nodes.csv", tmp_path / "p.csv"
    edges.write_text("source,target\n" + "".join(f"n{i},n{(i + 2) % 30}\n" for i in range(30)))
    rows = [{"id": f"n{i}", "x": i % 7, "label": "ab"[i % 2], "day": i} for i in range(30)]

    def write_nodes():
        lines = [rows[0], *(row.values() for row in rows)]
        nodes.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))

    write_nodes()
    tables, cuts = ("--edges", edges, "--features", nodes), "--split-column day --split-at 18,24"
    for name, model in ("plain", (*SMALL_MODEL, "--epochs", 3)), ("showing", SHOWING):
        halograph("train", *tables, *cuts.split(), *model, "-o", tmp_path / name)
    predict = ("predict", *tables, "--force", "-o", output, "--from")
    halograph(*predict, tmp_path / "plain")
    lost, wanted = "label" if column == "label" else "split", read_rows(output)
    for row in wanted:
        del row[lost]

    rows[20][column] = cell
    write_nodes()
    assert "left out, since the model needs none" in halograph(*predict, tmp_path / "plain").stderr
    assert read_rows(output) == wanted
    stated = ("--label-column", "label", *cuts.split())
    for more in (), ("--only-split", "test"), stated:
        assert cell in halograph.error(*predict, tmp_path / ("plain" if more else "showing"), *more)
