"""--label-input shows train labels to the model, and never lets a node see its own."""

import shutil

import h5py
import numpy as np
import pytest
from scipy.special import log_softmax

from importing import read_arrays
from resuming import outcome
from training import (
    SMALL_MODEL,
    SPLITS,
    cluster_parts,
    graph_path,
    load_graph,
    predict_logits,
    read_metrics,
    read_summary,
    read_tensors,
    save_graph,
)
from typed_graphs import write_mag

RATE = 0.6
SHOWING = (*SMALL_MODEL, "--label-input", RATE)
STREAM_LABELS = 16
ALL_NEIGHBOURS = ("--fanouts", "1000,1000", "--batch-size", 1000)


def random_at(key, position):
    bits = (key + (position + 1) * 0x9E3779B97F4A7C15) % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return bits ^ bits >> 31


def shown_in_step(seed, step, nodes):
    key = random_at(random_at(seed, STREAM_LABELS), step)
    return np.array([random_at(key, node) / 2**64 < RATE for node in range(nodes)])


def import_graph(halograph, folder, name):
    """A dataset and its arrays. "mag" has types with features and types without."""
    if name == "mag":
        write_mag(folder / name)
    halograph("import", folder / name if name == "mag" else graph_path(name), "-o", folder / "d.h5")
    return folder / "d.h5", read_arrays(folder / "d.h5")


def flags_of(y):
    return y == 1 if y.ndim == 2 else y[:, None] == np.arange(y.max() + 1)


def losses_of(run):
    return [line["loss"] for line in read_metrics(run)]


@pytest.mark.parametrize(
    ("name", "options", "ranks"),
    [
        ("directed", ("--model", "gcn"), 3),
        ("directed", ("--model", "sage", "--class-weight", "1,2,3,4,5", "--inductive"), 2),
        ("directed", ("--model", "gcn", "--class-weight", "1,2,3,4,5", *ALL_NEIGHBOURS), 2),
        ("unknown-classes", ("--model", "gat", "--input-dropout", 0.3), None),
        ("unknown-labels", ("--model", "sage", "--pre-linear", "--pos-weight", 2), 2),
        ("unknown-labels", ("--model", "sage", *ALL_NEIGHBOURS), None),
        ("relations", ("--model", "rgcn"), 2),
    ],
)
def test_a_step_is_that_of_a_graph_with_those_labels_as_features(
    halograph, tmp_path, name, options, ranks
):
    graph = load_graph(name)
    shown = graph["train_mask"] & shown_in_step(7, 1, len(graph["y"]))
    plain = graph | {
        "x": np.hstack([graph["x"], flags_of(graph["y"]) & shown[:, None]]),
        "train_mask": graph["train_mask"] & ~shown,
    }
    common = (*options, "--normalize-features=none", "--seed=7", "--epochs=1", "--save-gradients")
    found, wanted = tmp_path / "found", tmp_path / "wanted"
    halograph("train", graph_path(name), *SHOWING, *common, "-o", found, ranks=ranks)
    halograph("train", save_graph(tmp_path / "g.npz", plain), *SMALL_MODEL, *common, "-o", wanted)
    np.testing.assert_allclose(losses_of(found), losses_of(wanted), rtol=1e-5)
    gradients = read_tensors(found / "gradients.h5")
    for parameter, gradient in read_tensors(wanted / "gradients.h5").items():
        np.testing.assert_allclose(gradients[parameter], gradient, atol=1e-6, err_msg=parameter)


@pytest.mark.parametrize(
    ("name", "options", "ranks"),
    [
        ("directed", ("--model", "gcn", "--norm", "batch"), 2),
        ("unknown-labels", ("--model", "sage", "--precision", "bf16"), None),
        ("bare", ("--model", "gat"), None),
        ("mag", ("--model", "rgcn"), 2),
        ("directed", ("--model=sage", "--fanouts=3,3", "--batch-size=8", "--features-on=host"), 2),
    ],
)
def test_no_validation_or_test_label_reaches_the_model(halograph, tmp_path, name, options, ranks):
    source, data = import_graph(halograph, tmp_path, name)
    sources, y = [source, shutil.copy(source, tmp_path / "other.h5")], data["y"]
    other = np.where(y < 0, y, 1 - y if y.ndim == 2 else (y + 1) % (y.max() + 1))
    other[data["split"] < 2] = y[data["split"] < 2]
    with h5py.File(sources[1], "r+") as file:
        file["y"][...] = other
    runs = [tmp_path / "run", tmp_path / "other"]
    last_alone = ("--epochs", 4, "--eval-every", 4)
    for source, run in zip(sources, runs, strict=True):
        halograph("train", source, *SHOWING, *options, *last_alone, "-o", run, ranks=ranks)
    assert losses_of(runs[0]) == losses_of(runs[1])
    first, second = (read_summary(run) for run in runs)
    assert first["train"]["loss"] == second["train"]["loss"] and first["val"] != second["val"]
    logits = [predict_logits(halograph, *pair) for pair in zip(sources, runs, strict=True)]
    assert np.array_equal(*logits)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("directed", ("--model", "gcn")),
        ("bare", ("--model", "sage", "--input-dropout", 0.2)),
        ("mag", ("--model", "rgcn", "--embedding-dim", 5)),
        ("mag", ("--model", "sage", "--structure", "degree")),
        ("directed", ("--model", "sage", "--structure", "spectral", "--structure-dim", 4)),
        ("mag", ("--model", "rgcn", "--fanouts", "3,3", "--batch-size", 16)),
        ("directed", ("--model", "gat", *ALL_NEIGHBOURS, "--features-on", "host")),
    ],
)
def test_any_ranks_give_the_scores_that_predict_gives(halograph, tmp_path, name, options):
    source, data = import_graph(halograph, tmp_path, name)
    for ranks in None, 3:
        run = tmp_path / f"run-{ranks}"
        halograph("train", source, *SHOWING, *options, "--epochs", 5, "-o", run, ranks=ranks)
    np.testing.assert_allclose(losses_of(run), losses_of(tmp_path / "run-None"), rtol=1e-4)
    last = read_metrics(run)[-1]
    assert last["train"] is None and last["val"]
    place = ("--features-on", "host") if "host" in options else ()
    logs = log_softmax(predict_logits(halograph, source, run, *place, ranks=2), axis=1)
    for number, split in enumerate(SPLITS, start=1):
        nodes = data["split"] == number
        loss = -logs[nodes, data["y"][nodes]].mean()
        assert read_summary(run)[split]["loss"] == pytest.approx(loss, rel=1e-5), split


def test_labels_alone_teach_a_model(halograph, tmp_path):
    """The features are noise, and the class is that of the cluster."""
    graph = load_graph("clusters") | {"y": np.arange(99) % 3}
    graph["x"] = np.zeros_like(graph["x"][:, :1])
    source, run = save_graph(tmp_path / "g.npz", graph), tmp_path / "run"
    halograph("train", source, "--model", "sage", *SHOWING, "--epochs", 40, "-o", run)
    assert min(read_summary(run)[split]["accuracy"] for split in SPLITS) > 0.9


def test_the_mask_stays_while_rows_are_stale(halograph, tmp_path):
    """Else a label could come back to its own node in the rows of an earlier step."""
    parts = cluster_parts(halograph, graph_path("clusters"), tmp_path / "parts")
    still = ("--model=gcn", "--lr=0", "--dropout=0", "--epochs=7", "--stale=3", "--stale-warmup=1")
    halograph("train", parts, *SHOWING, *still, "-o", tmp_path / "run", ranks=3)
    losses = np.array(losses_of(tmp_path / "run"))
    np.testing.assert_allclose(losses, losses[[0, 0, 0, 3, 3, 3, 6]], rtol=1e-6)
    assert len({*losses[::3]}) == 3


@pytest.mark.parametrize("options", [(), ("--fanouts", "3,3", "--batch-size", 16)])
def test_a_resumed_run_is_the_same(halograph, tmp_path, options):
    words = ("train", graph_path("multilabel"), "--model", "sage", *SHOWING, *options)
    halograph(*words, "--epochs", 6, "-o", tmp_path / "whole")
    halograph(*words, "--epochs", 3, "-o", tmp_path / "resumed")
    halograph(*words, "--epochs", 6, "--resume", "-o", tmp_path / "resumed")
    assert outcome(tmp_path / "resumed") == outcome(tmp_path / "whole")


@pytest.mark.parametrize("options", [(), ("--fanouts", "3,3", "--norm", "batch")])
def test_a_step_may_show_every_label(halograph, tmp_path, options):
    words = (*SMALL_MODEL, "--label-input", 0.9, "--epochs", 12, *options)
    halograph("train", graph_path("two-train"), *words, "-o", tmp_path / "run")
    losses = losses_of(tmp_path / "run")
    assert min(losses) == 0 < max(losses)


def test_divergence_is_still_found(halograph, tmp_path):
    words = ("train", graph_path("directed"), *SHOWING, "--lr", 1e4, "--epochs", 12)
    assert "diverged" in halograph.error(*words, "-o", tmp_path / "run", status=1)
    assert not (tmp_path / "run" / "model.h5").exists()


def test_a_model_without_edges_takes_no_labels(halograph, tmp_path):
    words = ("train", graph_path("directed"), "--model", "mlp", *SHOWING, "--epochs", 1)
    assert "--label-input has no effect" in halograph(*words, "-o", tmp_path / "run").stderr
    with h5py.File(tmp_path / "run" / "model.h5") as model:
        assert model.attrs["label_input"] == 0


def test_a_run_starts_only_from_a_model_that_takes_labels_too(halograph, tmp_path):
    words = ("train", graph_path("directed"), *SMALL_MODEL, "--epochs", 1)
    halograph(*words, "--label-input", 0.5, "-o", tmp_path / "start")
    words += ("--init", tmp_path / "start", "-o", tmp_path / "run")
    assert "--label-input" in halograph.error(*words)
    halograph(*words, "--label-input", 0.2)
