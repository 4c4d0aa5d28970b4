"""Bad input and bad options end `train` with one message, status 2 and nothing written."""

import shutil

import h5py
import numpy as np
import pytest

from training import (
    SMALL_MODEL,
    assert_refused,
    graph_path,
    load_graph,
    part_files,
    partition,
    read_metrics,
    save_graph,
)

GRAPH = graph_path("weighted")


def with_entry(name, index, value):
    def make(halograph, folder):
        graph = load_graph("weighted")
        graph[name][index] = value
        return save_graph(folder / "bad.npz", graph)

    return make


def with_array(name, change):
    def make(halograph, folder):
        graph = load_graph("weighted")
        return save_graph(folder / "bad.npz", graph | {name: change(graph)})

    return make


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    return path


def truncated_source(halograph, folder):
    return truncate(shutil.copy(GRAPH, folder / "bad.npz"))


def truncated_dataset(halograph, folder):
    halograph("import", GRAPH, "-o", folder / "bad.h5")
    return truncate(folder / "bad.h5")


def foreign_hdf5(halograph, folder):
    with h5py.File(folder / "bad.h5", "w") as file:
        file["temperature"] = np.arange(10.0)
    return folder / "bad.h5"


def foreign_bytes(halograph, folder):
    (folder / "bad.h5").write_bytes(np.random.default_rng(0).bytes(5000))
    return folder / "bad.h5"


def with_last_part(damage):
    """Of three ranks only the last can see this fault."""

    def make(halograph, folder):
        parts, _ = partition(halograph, GRAPH, folder / "bad.parts", 3)
        damage(halograph, folder, part_files(parts)[-1])
        return parts

    return make


def swap_for_other_set(halograph, folder, part):
    """The sets differ in one feature, so that all counts match."""
    other = with_entry("x", (0, 0), 9)(halograph, folder)
    parts, _ = partition(halograph, other, folder / "other.parts", 3)
    shutil.copy(parts / part.name, part)


def untrainable_parts(halograph, folder):
    """Import refuses such a split itself, so it is edited into a dataset."""
    halograph("import", GRAPH, "-o", folder / "bad.h5")
    with h5py.File(folder / "bad.h5", "r+") as file:
        file["split"][...] = np.where(file["split"][()] == 1, 0, file["split"][()])
    return partition(halograph, folder / "bad.h5", folder / "bad.parts", 3)[0]


LAST_PART = r"part-0*2\.h5"

# How to make each input, and what its message must hold.
FAULTS = {
    "id out of range": (with_entry("edge_index", (1, 17), 4321), "bad.npz", "4,?321"),
    "row counts": (with_array("y", lambda graph: graph["y"][:93]), "bad.npz", "93", "100"),
    "infinite feature": (with_entry("x", (61, 7), np.inf), "bad.npz", "inf|finite", r"\b6[12]\b"),
    "negative weight": (with_entry("edge_weight", 17, -2.5), "bad.npz", "weight", r"-2\.5"),
    "overlapping splits": (
        with_array("val_mask", lambda graph: graph["val_mask"] | graph["train_mask"]),
        "bad.npz",
        "train",
        "val",
    ),
    "no train nodes": (untrainable_parts, "no .*train"),
    "truncated dataset": (truncated_dataset, "bad.h5"),
    "foreign HDF5": (foreign_hdf5, "bad.h5"),
    "truncated part": (with_last_part(lambda _, __, part: truncate(part)), LAST_PART),
    "part of another set": (with_last_part(swap_for_other_set), LAST_PART, "set"),
}
# Relatives of the above, which take the same ways through a job of several ranks.
FURTHER_FAULTS = {
    "negative id": (with_entry("edge_index", (0, 17), -3), "bad.npz", "-3"),
    "infinite feature": (with_entry("x", (61, 7), np.inf), "bad.npz", "inf|finite"),
    "no train nodes in a source": (with_entry("train_mask", ..., False), "no .*train"),
    "no known train label": (
        with_array("y", lambda graph: np.where(graph["train_mask"], -1, graph["y"])),
        "train",
        "label",
    ),
    "truncated source": (truncated_source, "bad.npz"),
    "foreign bytes": (foreign_bytes, "bad.h5"),
    "missing input": (lambda _, folder: folder / "absent.h5", "absent.h5"),
    "missing part": (with_last_part(lambda _, __, part: part.unlink()), LAST_PART),
}


@pytest.mark.parametrize(
    ("fault", "ranks"),
    [(fault, None) for fault in FAULTS | FURTHER_FAULTS] + [(fault, 3) for fault in FAULTS],
)
def test_bad_input_is_refused(halograph, tmp_path, fault, ranks):
    make, *patterns = (FAULTS | FURTHER_FAULTS)[fault]
    assert_refused(halograph, tmp_path, [make(halograph, tmp_path)], *patterns, ranks=ranks)


def test_more_ranks_than_parts_are_refused(halograph, tmp_path):
    parts, _ = partition(halograph, GRAPH, tmp_path / "parts", 2)
    assert_refused(halograph, tmp_path, [parts], "3 ranks", "2 parts", ranks=3)


@pytest.mark.parametrize(
    "options",
    [
        "--model appnp",
        "--layers 0",
        "--hidden 0",
        "--hidden 16.5",
        "--dropout 1",
        "--dropout nan",
        "--input-dropout -0.1",
        "--lr -1",
        "--lr fast",
        "--weight-decay -1",
        "--epochs -1",
        "--eval-every 0",
        "--select speed",
        "--normalize-features l2",
        "--stale 0",
        "--stale-warmup -1",
        "--threads -1",
        "--parts 2",
        "--epochs 1 --epochs 2",
        "--heads 0 --model gat",
        "--heads 3 --hidden 16 --model gat",
        "--out-heads 0 --model gat",
        "--attn-dropout 1 --model gat",
        "--norm group",
        "--pre-layers -1",
        "--post-layers -1",
        "--optimizer sgd",
        "--schedule linear",
        "--clip -1",
        "--clip nan",
        "--warmup -1",
        "--patience -1",
        "--metrics speed",
        "--metrics roc_auc,speed",
        "--runs 0",
        "--precision fp8",
    ],
)
def test_a_bad_option_is_refused(halograph, tmp_path, options):
    assert_refused(halograph, tmp_path, [GRAPH, *options.split()], options.split()[0])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("multilabel", "--class-weight balanced"),
        ("directed", "--class-weight 2"),
        ("directed", "--class-weight 1,2,3,4"),
        ("directed", "--class-weight 1,2,3,4,5,6"),
        ("directed", "--class-weight 1,2,-3,4,5"),
        ("directed", "--class-weight 1,2,nan,4,5"),
        ("directed", "--class-weight 1,2,1e60,4,5"),
        ("directed", "--class-weight 1,2,,4,5"),
        ("directed", "--class-weight 0,0,0,0,0"),
        ("rare-classes", "--class-weight 0,0,0,0,1"),  # no train node has the last class
        ("directed", "--class-weight even"),
        ("directed", "--pos-weight balanced"),
        ("multilabel", "--pos-weight 1,2"),
        ("multilabel", "--pos-weight -1"),
        ("multilabel", "--pos-weight inf"),
        ("multilabel", "--pos-weight 0"),
        ("directed", "--tune-threshold"),
        ("all-train", "--patience 5"),
    ],
)
def test_an_option_that_does_not_fit_the_data_is_refused(halograph, tmp_path, name, options):
    assert_refused(halograph, tmp_path, [graph_path(name), *options.split()], options.split()[0])


def test_patience_needs_only_one_chance_to_stop(halograph, tmp_path):
    options = ("--lr", 0, "--patience", 1, "--epochs", 21)
    halograph("train", GRAPH, *SMALL_MODEL, *options, "-o", tmp_path / "run")
    assert len(read_metrics(tmp_path / "run")) == 20


@pytest.mark.parametrize(
    ("name", "option", "weights"),
    [("directed", "--class-weight", "1,2,2e30,4,5"), ("multilabel", "--pos-weight", "2e30")],
)
def test_too_large_a_weight_is_told_the_limit(halograph, tmp_path, name, option, weights):
    arguments = [graph_path(name), option, weights]
    assert_refused(halograph, tmp_path, arguments, option, r"\b1e30\b", "'2e30'")


@pytest.mark.parametrize("ranks", [None, 3])
def test_tuning_without_validation_labels_is_refused(halograph, tmp_path, ranks):
    graph = load_graph("multilabel")
    graph["y"][graph["val_mask"]] = -1
    arguments = [save_graph(tmp_path / "graph.npz", graph), "--tune-threshold"]
    assert_refused(halograph, tmp_path, arguments, "--tune-threshold", "validation", ranks=ranks)


@pytest.mark.parametrize(("name", "ranks"), [("directed", None), ("multilabel", 3)])
def test_selecting_by_an_undefined_roc_auc_is_refused(halograph, tmp_path, name, ranks):
    graph = load_graph(name)
    graph["y"][graph["val_mask"]] = graph["y"][0]
    arguments = [save_graph(tmp_path / "graph.npz", graph), "--select", "roc_auc"]
    assert_refused(halograph, tmp_path, arguments, "roc.auc", "validation", ranks=ranks)


def test_a_bad_option_is_refused_once_on_three_ranks(halograph, tmp_path):
    assert_refused(halograph, tmp_path, [GRAPH, "--dropout", 2], "--dropout", ranks=3)


def test_an_import_option_is_refused_for_a_partition_set(halograph, tmp_path):
    parts, _ = partition(halograph, GRAPH, tmp_path / "parts", 1)
    assert_refused(halograph, tmp_path, [parts, "--undirected"], "--undirected")


def test_unknown_kernels_are_refused(halograph, tmp_path):
    env = {"HALOGRAPH_KERNELS": "mmx"}
    assert_refused(halograph, tmp_path, [GRAPH], "HALOGRAPH_KERNELS", "mmx", env=env)


@pytest.mark.parametrize(
    "arguments",
    [
        (GRAPH, "--layers", 2, "--hidden", 8),
        (GRAPH, "--layers", 3, "--hidden", 16),
        (GRAPH, *SMALL_MODEL, "--residual"),
        (GRAPH, *SMALL_MODEL, "--no-bias"),
        (GRAPH, *SMALL_MODEL, "--model", "sage"),
        (GRAPH, *SMALL_MODEL, "--model", "gat"),
        (GRAPH, *SMALL_MODEL, "--norm", "layer"),
        (GRAPH, *SMALL_MODEL, "--post-layers", 1),
        (graph_path("wide"), *SMALL_MODEL),
    ],
)
def test_initial_weights_that_do_not_fit_are_refused(halograph, tmp_path, arguments):
    halograph("train", GRAPH, *SMALL_MODEL, "--epochs", 0, "-o", tmp_path / "start")
    assert_refused(halograph, tmp_path, [*arguments, "--init", tmp_path / "start"], "/start")


@pytest.mark.parametrize(
    ("saved", "asked"),
    [
        ("--heads 2", "--heads 4"),
        ("--norm batch", "--norm layer"),
        ("--norm layer", "--norm batch"),
    ],
)
def test_initial_weights_of_a_near_relative_are_refused(halograph, tmp_path, saved, asked):
    gat, start = (GRAPH, *SMALL_MODEL, "--model", "gat"), tmp_path / "start"
    halograph("train", *gat, *saved.split(), "--epochs", 0, "-o", start)
    assert_refused(halograph, tmp_path, [*gat, *asked.split(), "--init", start], "/start")


@pytest.mark.parametrize("ranks", [None, 3])
def test_a_loss_that_is_not_finite_ends_the_job(halograph, tmp_path, ranks):
    start, run = tmp_path / "start", tmp_path / "run"
    halograph("train", GRAPH, *SMALL_MODEL, "--epochs", 0, "-o", start)
    with h5py.File(start / "model.h5", "r+") as model:
        for name in ("convs.0.lin.weight", "convs.1.lin.weight"):
            model[name][...] = model[name][()] * 1e30
    train = ("train", GRAPH, *SMALL_MODEL, "--init", start, "-o", run)
    assert "loss" in halograph.error(*train, status=1, ranks=ranks).replace(str(tmp_path), "")
    assert not (run / "summary.json").exists()
    assert not (run / "metrics.jsonl").exists() or len(read_metrics(run)) <= 1
