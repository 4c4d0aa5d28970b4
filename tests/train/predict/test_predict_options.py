"""The rows and columns that `predict` is asked for, against the same model in NumPy."""

import h5py
import numpy as np
import pytest
from scipy.special import expit, softmax

from emulation import CUDA
from importing import read_arrays
from test_predict import CLASSES, FEATURES, LABELS, import_tables, read_table, write_table
from training import load_graph, read_tensors, save_graph

SAGE = ("--model=sage", "--layers=3", "--hidden=8", "--epochs=3", "--lr=0.03")
GUARDED = ["007", "1e5", "1-2", "MARCH1", "TRUE", "1234567890123456", "=1+1", "'007", "-x"]
IDS = [*GUARDED, "Zürich", "-7", "a;b", *(f"n{37 * i % 101}" for i in range(88))]


def sage(run, graph):
    """The input of the last layer, and the logits."""
    weights, (sources, targets) = read_tensors(run / "model.h5"), graph["edge_index"]
    mean = np.zeros((len(graph["x"]),) * 2)
    mean[targets, sources] = 1
    mean /= np.maximum(mean.sum(axis=1, keepdims=True), 1)
    rows = graph["x"]
    for k in range(3):
        hidden = np.maximum(rows, 0) if k > 0 else rows
        rows = mean @ hidden @ weights[f"convs.{k}.lin_l.weight"].T
        rows += hidden @ weights[f"convs.{k}.lin_r.weight"].T + weights[f"convs.{k}.lin_l.bias"]
    return hidden, rows


@pytest.fixture(scope="module")
def single(halograph, tmp_path_factory):
    folder, graph = tmp_path_factory.mktemp("single"), load_graph("directed")
    data = import_tables(halograph, folder / "tables", graph, ids=IDS)
    halograph("train", data, *SAGE, "-o", folder / "run")
    return (data, "--from", folder / "run"), *sage(folder / "run", graph)


def assert_chosen_rows(halograph, folder, single, *options, **how):
    source, hidden, logits = single
    chosen = [0, 5, 9, 60]
    (folder / "ids.txt").write_text("".join(f"{IDS[i]}\n" for i in [60, 9, 0, 5, 9]))
    options = (*options, "--only=ids.txt", "--embeddings", "--top-k=2", "-o", "p.h5")
    said = halograph("predict", *source, *options, cwd=folder, **how).stderr
    found = read_arrays(folder / "p.h5")
    assert found["node_id"] == [IDS[i] for i in chosen]
    assert list(found["dataset_index"]) == chosen
    np.testing.assert_allclose(found["logits"], logits[chosen], atol=1e-5)
    np.testing.assert_allclose(found["embeddings"], hidden[chosen], atol=1e-5)
    best = np.argsort(-logits[chosen])[:, :2]
    assert np.array_equal(found["top_classes"], best)
    assert np.array_equal(found["prediction"], best[:, 0])
    wanted = np.take_along_axis(softmax(logits[chosen], axis=1), best, axis=1)
    np.testing.assert_allclose(found["top_probabilities"], wanted, atol=1e-5)
    assert "predicting 4 of 100 nodes" in said


@pytest.mark.parametrize(("place", "ranks"), [("device", 3), ("host", None)])
def test_listed_nodes_get_their_top_k_and_embeddings(halograph, tmp_path, single, place, ranks):
    assert_chosen_rows(halograph, tmp_path, single, "--features-on", place, ranks=ranks)


@pytest.mark.parametrize("place", ["device", "host"])
def test_a_gpu_gives_the_same_rows(halograph, gpus, tmp_path, single, place):
    assert_chosen_rows(halograph, tmp_path, single, *CUDA, "--features-on", place, **gpus())


def test_rows_keep_their_order_through_many_windows(halograph, tmp_path, single):
    """One long id makes the windows short."""
    ids = ["x" * 4000, *(f"n{i}" for i in range(2499))]
    rng = np.random.default_rng(0)
    graph = {"x": rng.random((2500, 12)), "edge_index": rng.integers(0, 2500, (2, 3000))}
    rows = ([node, *row] for node, row in zip(ids, graph["x"], strict=True))
    write_table(tmp_path / "x.csv", ["node", *FEATURES], rows)
    edges = ([ids[source], ids[target]] for source, target in graph["edge_index"].T)
    write_table(tmp_path / "e.csv", ["source", "target"], edges)
    tables = ("--edges=e.csv", "--features=x.csv", *single[0][1:])
    halograph("predict", *tables, "-o", "p.h5", cwd=tmp_path, ranks=2)
    found = read_arrays(tmp_path / "p.h5")
    assert found["node_id"] == ids and "dataset_index" not in found
    np.testing.assert_allclose(found["logits"], sage(single[0][2], graph)[1], atol=1e-5)


def test_a_table_is_safe_to_open_and_gives_its_ids_back(halograph, tmp_path, single):
    source, hidden, logits = single
    table = tmp_path / "p.csv"
    said = halograph("predict", *source, "--top-k=2", "--embeddings", "-o", table).stderr
    header, rows = read_table(table)
    assert table.read_bytes().startswith(b"\xef\xbb\xbfnode,") and "--raw-text" in said
    assert [row[0] for row in rows] == [f"'{node}" if node in GUARDED else node for node in IDS]
    top = ["class_1", "probability_1", "class_2", "probability_2"]
    embedding = [f"embedding_{i}" for i in range(8)]
    assert header == ["node", "prediction", *top, *embedding, "label", "split"]
    cells, best = np.array(rows)[:, :-2], np.argsort(-logits)[:, [0, 0, 1]]
    assert np.array_equal(cells[:, [1, 2, 4]], np.array(CLASSES)[best])
    wanted = np.take_along_axis(softmax(logits, axis=1), best[:, 1:], axis=1)
    np.testing.assert_allclose(cells[:, [3, 5]].astype(float), wanted, atol=1e-5)
    np.testing.assert_allclose(cells[:, 6:].astype(float), hidden, atol=1e-5)

    edges = source[0].with_name("edges.csv")
    as_nodes = ("--nodes", table, "--labels", table, "--label-column=prediction")
    halograph("import", "--edges", edges, *as_nodes, "-o", tmp_path / "back.h5")
    assert read_arrays(tmp_path / "back.h5")["node_id"] == IDS

    raw = ("--raw-text", "--only", table, "--only-split=train,test", "-o", tmp_path / "raw.csv")
    assert "spreadsheet" not in halograph("predict", *source, *raw).stderr
    wanted = list(np.array(IDS)[~load_graph("directed")["val_mask"]])
    assert [row[0] for row in read_table(tmp_path / "raw.csv")[1]] == wanted
    assert (tmp_path / "raw.csv").read_bytes().startswith(b"node,")


def test_unlabelled_nodes_get_their_likeliest_labels(halograph, tmp_path):
    graph, run = load_graph("multilabel"), tmp_path / "run"
    graph["y"] = np.where(np.arange(100)[:, None] % 9 == 0, -1, graph["y"].astype(int))
    source = save_graph(tmp_path / "graph.npz", graph)
    halograph("train", source, *SAGE, "--tune-threshold", "-o", run)
    logits = sage(run, graph)[1][::9]
    options = (source, "--from", run, "--only-split=unlabelled", "--top-k=9")
    said = halograph("predict", *options, "-o", tmp_path / "p.h5").stderr
    assert "only 7" in said and "no labels were read" not in said
    found = read_arrays(tmp_path / "p.h5")
    assert list(found["node_id"]) == list(range(0, 100, 9))
    with h5py.File(run / "model.h5") as model:
        assert np.array_equal(found["prediction"], found["logits"] > model["thresholds"][()])
    assert np.array_equal(found["top_classes"], np.argsort(-logits))
    np.testing.assert_allclose(found["top_probabilities"], expit(-np.sort(-logits)), atol=1e-5)

    halograph("predict", *options, "-o", tmp_path / "p.csv")
    cells = np.array(read_table(tmp_path / "p.csv")[1])[:, :-2]
    assert cells.shape == (12, 2 + 2 * len(LABELS))
    assert np.array_equal(cells[:, 2::2].astype(int), found["top_classes"])
    np.testing.assert_allclose(cells[:, 3::2].astype(float), found["top_probabilities"], atol=1e-6)


def test_a_choice_that_does_not_fit_is_refused(halograph, tmp_path, single):
    def refusal(*options):
        return halograph.error("predict", *single[0], *options, "-o", "p.csv", cwd=tmp_path)

    write_table(tmp_path / "ids.csv", ["age", "who"], [[1, "007"], [2, "7"], [3, "ghost"]])
    said = refusal("--only=ids.csv", "--only-column=who")
    assert "line 3: '7' is no node" in said and "in all: 2" in said
    assert "007 does not exist; name a file" in refusal("--only=007")
    assert "widen the choice" in refusal("--only-split=unlabelled")
    assert [path.name for path in tmp_path.iterdir()] == ["ids.csv"]
