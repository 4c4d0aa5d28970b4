"""`predict` applies a run's model, and reports in the user's own ids and names."""

import csv

import h5py
import numpy as np
import pytest
from scipy.special import expit, softmax

from training import (
    SMALL_MODEL,
    Case,
    graph_path,
    load_graph,
    partition,
    predict_logits,
    read_rows,
    save_graph,
    snapshot,
)

LEARNER = (*SMALL_MODEL, "--residual", "--lr", 0.03, "--epochs", 20)
# In neither sorted order, and with all that a CSV file must quote or could misread.
IDS = ["007", "7", "NA", "a,b", 'say "hi"', "Zürich", *(f"n{37 * i % 101}" for i in range(94))]
CLASSES = ["ant", "bee, wild", "cat", "dog", "émeu"]
LABELS = ["red", "green", "blue", "dark, grey", "white", "amber", "pink"]
FEATURES = [f"f{column}" for column in range(12)]


def write_table(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read_table(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    return header, rows


def import_tables(halograph, folder, graph, ids=IDS, features=FEATURES, classes=CLASSES):
    """Imports a graph from tables that name its nodes, features and classes."""

    def by_node(name, header, rows):
        named = ([node, *row] for node, row in zip(ids, rows, strict=True))
        return write_table(folder / f"{name}.csv", ["node", *header], named)

    folder.mkdir()
    edges = [[ids[source], ids[target]] for source, target in graph["edge_index"].T]
    y = graph["y"]
    labels = (LABELS, y) if y.ndim == 2 else (["label"], [[classes[k]] for k in y])
    split = np.select([graph["train_mask"], graph["val_mask"]], ["train", "val"], "test")
    halograph(
        "import",
        *("--edges", write_table(folder / "edges.csv", ["source", "target"], edges)),
        *("--features", by_node("features", features, graph["x"])),
        *("--labels", by_node("labels", *labels)),
        *("--split", by_node("split", ["split"], split[:, None])),
        *("-o", folder / "data.h5"),
    )
    return folder / "data.h5"


@pytest.fixture(scope="module")
def named(halograph, tmp_path_factory):
    """A dataset with names, and a run on it."""
    folder = tmp_path_factory.mktemp("named")
    data = import_tables(halograph, folder / "tables", load_graph("directed"))
    halograph("train", data, *LEARNER, "-o", folder / "run")
    return data, folder / "run"


@pytest.mark.parametrize("ranks", [None, 3])
def test_classes_come_with_ids_names_and_probabilities(halograph, tmp_path, named, ranks):
    data, run = named
    parts, _ = partition(halograph, data, tmp_path / "parts", 4)
    halograph("predict", parts, "--from", run, "-o", tmp_path / "out.csv", ranks=ranks)
    header, rows = read_table(tmp_path / "out.csv")
    logits = predict_logits(halograph, data, run)

    assert header == ["node", "prediction", *(f"p_{name}" for name in CLASSES), "label", "split"]
    assert [row[0] for row in rows] == ["'007", *IDS[1:]]
    assert [row[1] for row in rows] == [CLASSES[k] for k in logits.argmax(axis=1)]
    probabilities = np.array([row[2:-2] for row in rows], dtype=float)
    np.testing.assert_allclose(probabilities, softmax(logits, axis=1), atol=1e-5)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.csv", "parts"]


def test_labels_are_joined_and_large_ids_stay_exact(halograph, tmp_path):
    ids = [2**62 - 1000 * (37 * i % 101) - 1 for i in range(100)]
    data = import_tables(halograph, tmp_path / "tables", load_graph("multilabel"), ids=ids)
    halograph("train", data, *LEARNER, "--threshold", 0.5, "-o", tmp_path / "run")
    halograph("predict", data, "--from", tmp_path / "run", "-o", tmp_path / "out.csv", ranks=2)
    header, rows = read_table(tmp_path / "out.csv")
    logits = predict_logits(halograph, data, tmp_path / "run")

    assert {0, 1, 2} <= set((logits > 0).sum(axis=1))
    assert header == ["node", "prediction", *(f"p_{name}" for name in LABELS), "label", "split"]
    assert [row[0] for row in rows] == [f"'{node}" for node in ids]
    assert [row[1] for row in rows] == [";".join(np.array(LABELS)[row > 0]) for row in logits]
    probabilities = np.array([row[2:-2] for row in rows], dtype=float)
    np.testing.assert_allclose(probabilities, expit(logits), atol=1e-5)


def test_tuned_thresholds_decide_the_labels(halograph, tmp_path):
    data = import_tables(halograph, tmp_path / "tables", load_graph("multilabel"))
    run = tmp_path / "run"
    halograph("train", data, *LEARNER, "--tune-threshold", "-o", run)
    halograph("predict", data, "--from", run, "-o", tmp_path / "out.csv", ranks=2)
    _, rows = read_table(tmp_path / "out.csv")
    logits = predict_logits(halograph, data, run)
    with h5py.File(run / "model.h5") as model:
        predicted = logits > model["thresholds"][()]

    assert (predicted != (logits > 0)).any()
    assert [row[1] for row in rows] == [";".join(np.array(LABELS)[row]) for row in predicted]
    probabilities = np.array([row[2:-2] for row in rows], dtype=float)
    np.testing.assert_allclose(probabilities, expit(logits), atol=1e-5)


def test_the_table_of_classes_has_their_names_but_no_formula(halograph, tmp_path):
    classes = ["=1+1", "@home", "bee, wild", 'say "hi"', "émeu"]
    data = import_tables(halograph, tmp_path / "tables", load_graph("directed"), classes=classes)
    halograph("train", data, *LEARNER, "-o", tmp_path / "run")
    names = [row["class"] for row in read_rows(tmp_path / "run" / "classes.csv")]
    assert names == ["'=1+1", "'@home", *classes[2:]] * 3


@pytest.mark.parametrize("name", ["sage-dense-layer-norm", "gat-inductive", "gat-out-heads"])
def test_three_ranks_rebuild_each_model_from_its_file(halograph, tmp_path, name):
    case = Case(name)
    case.write_start(halograph, tmp_path / "run")
    logits = predict_logits(halograph, case.graph, tmp_path / "run", ranks=3)
    np.testing.assert_allclose(logits, case.expected.logits, atol=1e-4)


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_dataset_gives_the_logits_of_its_partition_set(halograph, tmp_path, named, ranks):
    data, run = named
    parts, _ = partition(halograph, data, tmp_path / "parts", 2)
    expected = predict_logits(halograph, parts, run)
    halograph("predict", data, "--from", run, "-o", tmp_path / "out.h5", ranks=ranks)
    with h5py.File(tmp_path / "out.h5") as file:
        np.testing.assert_allclose(file["logits"], expected, atol=1e-5)
        assert file["logits"].fletcher32
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.h5", "parts"]


def test_without_names_nodes_and_classes_are_numbered(halograph, tmp_path):
    case = Case("directed")
    case.write_start(halograph, tmp_path / "run")
    halograph("predict", case.graph, "--from", tmp_path / "run", "-o", tmp_path / "out.csv")
    header, rows = read_table(tmp_path / "out.csv")
    assert header == ["node", "prediction", "p_0", "p_1", "p_2", "p_3", "p_4", "label", "split"]
    expected = enumerate(case.expected.logits.argmax(axis=1))
    assert [row[:2] for row in rows] == [[str(node), str(k)] for node, k in expected]


def test_another_graph_needs_no_labels_and_gets_the_stored_scaling(halograph, tmp_path):
    """Two copies of the graph, of which the second would spoil statistics taken anew."""
    case, graph = Case("normalize-standard"), load_graph("unscaled")
    case.write_start(halograph, tmp_path / "run")
    doubled = {
        "edge_index": np.hstack([graph["edge_index"], graph["edge_index"] + 100]),
        "x": np.vstack([graph["x"], graph["x"] * 3 + 50]),
    }
    logits = predict_logits(halograph, save_graph(tmp_path / "new.npz", doubled), tmp_path / "run")
    assert logits.shape == (200, 5) and logits.dtype == np.float32
    np.testing.assert_allclose(logits[:100], case.expected.logits, atol=1e-4)


def test_a_source_is_mirrored_as_in_training(halograph, tmp_path):
    source, data, run = graph_path("directed"), tmp_path / "data.h5", tmp_path / "run"
    halograph("import", source, "--undirected", "-o", data)
    halograph("train", source, "--undirected", *LEARNER, "-o", run)
    np.testing.assert_allclose(
        predict_logits(halograph, source, run), predict_logits(halograph, data, run), atol=1e-5
    )


def test_a_source_stays_directed_as_in_training(halograph, tmp_path):
    header = "%%MatrixMarket matrix coordinate pattern symmetric\n"
    (tmp_path / "e.mtx").write_text(header + "4 4 3\n2 1\n3 2\n4 1\n")
    np.save(tmp_path / "x.npy", np.eye(4))
    np.save(tmp_path / "y.npy", [0, 1, 0, 1])
    tables = ("--edges=e.mtx", "--features=x.npy", "--labels=y.npy")
    halograph("train", *tables, "--directed", "--epochs", 0, "-o", "run", cwd=tmp_path)

    def predict(*options):
        options = (*options, "--from", "run", "--force", "-o", "out.csv")
        return halograph("predict", *tables, *options, cwd=tmp_path).stderr

    assert "3 of 3 edges (100.0%) are one-way; they stay so" in predict()
    assert "their reverses were added" in predict("--undirected")


@pytest.mark.parametrize("model", ["--model gcn", "--model sage", "--model gat", "--pre-layers 1"])
def test_features_are_matched_by_name(halograph, tmp_path, named, model):
    data, run = named[0], tmp_path / "run"
    halograph("train", data, *LEARNER, *model.split(), "-o", run)
    graph = load_graph("directed")
    graph["x"] = np.roll(graph["x"], 5, axis=1)
    rolled = import_tables(halograph, tmp_path / "t", graph, features=np.roll(FEATURES, 5))
    np.testing.assert_allclose(
        predict_logits(halograph, rolled, run), predict_logits(halograph, data, run), atol=1e-4
    )


def refusal(halograph, folder, source, run, *options, output="out.csv", **how):
    before = snapshot(folder)
    arguments = (source, "--from", run, *options, "-o", folder / output)
    message = halograph.error("predict", *arguments, **how)
    assert snapshot(folder) == before
    return message.replace(str(folder), "")


@pytest.mark.parametrize("ranks", [None, 3])
def test_another_number_of_features_is_refused(halograph, tmp_path, ranks):
    halograph("train", graph_path("directed"), *LEARNER, "-o", tmp_path / "run")
    message = refusal(halograph, tmp_path, graph_path("wide"), tmp_path / "run", ranks=ranks)
    assert "12" in message and "37" in message


def test_a_missing_feature_is_named(halograph, tmp_path, named):
    features = [*FEATURES[:-1], "height"]
    data = import_tables(halograph, tmp_path / "t", load_graph("directed"), features=features)
    assert "f11" in refusal(halograph, tmp_path, data, named[1])


def test_a_missing_or_damaged_model_is_refused(halograph, tmp_path):
    source, run = graph_path("directed"), tmp_path / "run"
    assert "/run" in refusal(halograph, tmp_path, source, run)
    halograph("train", source, *LEARNER, "-o", run)
    with h5py.File(run / "model.h5", "r+") as model:
        del model["res.1.bias"]
    assert "res.1.bias" in refusal(halograph, tmp_path, source, run)
    (run / "model.h5").write_bytes((run / "model.h5").read_bytes()[:1000])
    assert "model.h5" in refusal(halograph, tmp_path, source, run)


def test_a_folder_of_unfinished_runs_is_refused(halograph, tmp_path):
    source, run = graph_path("directed"), tmp_path / "run"
    halograph("train", source, *LEARNER, "--runs", 2, "--seed", 4, "-o", run)
    (run / "summary.json").unlink()
    assert "seed-4" in refusal(halograph, tmp_path, source, run)


def test_bad_usage_is_refused(halograph, tmp_path, named):
    assert ".csv" in refusal(halograph, tmp_path, *named, output="out.xlsx")
    assert "--lr" in refusal(halograph, tmp_path, *named, "--lr", 0.1)
    assert "--from" in halograph.error("predict", named[0], "-o", tmp_path / "out.csv")


@pytest.mark.parametrize("name", ["out.csv", "out.h5"])
def test_predictions_are_replaced_only_with_force(halograph, tmp_path, named, name):
    data, run = named
    halograph("predict", data, "--from", run, "-o", tmp_path / name)
    first = (tmp_path / name).read_bytes()
    other = graph_path("sparse")
    halograph("train", other, *LEARNER, "-o", tmp_path / "other")
    assert "--force" in refusal(halograph, tmp_path, other, tmp_path / "other", output=name)
    halograph("predict", other, "--from", tmp_path / "other", "-o", tmp_path / name, "--force")
    assert (tmp_path / name).read_bytes() != first


@pytest.mark.parametrize("output", ["t/data.h5", "t/labels.csv", "run/model.h5"])
def test_force_replaces_nothing_but_predictions(halograph, tmp_path, output):
    data = import_tables(halograph, tmp_path / "t", load_graph("directed"))
    halograph("train", data, *LEARNER, "-o", tmp_path / "run")
    assert output in refusal(halograph, tmp_path, data, tmp_path / "run", "--force", output=output)
