"""--structure: what the features are, on any ranks, and how they follow a changing graph."""

import re
import shutil

import h5py
import numpy as np
import pytest
from scipy.special import log_softmax

from emulation import CUDA, LAYOUTS
from training import (
    BARE_MODEL,
    graph_path,
    load_graph,
    model_inputs,
    predict_logits,
    read_metrics,
    read_summary,
    result_bits,
    save_graph,
)

pytestmark = pytest.mark.optimised

SPECTRAL = ("--structure", "spectral", "--structure-dim", 8)
SMALL = ("--layers", 2, "--hidden", 16, *SPECTRAL)
GROUPS = 4


def labelled(edges, nodes):
    """Node i has the class i % GROUPS, and no features."""
    role = np.arange(nodes) // GROUPS % 4
    masks = {"train_mask": role < 2, "val_mask": role == 2, "test_mask": role == 3}
    return {
        "edge_index": np.array(edges, int).reshape(2, -1),
        "y": np.arange(nodes) % GROUPS,
    } | masks


def mirrored(edges):
    return np.unique(np.hstack([edges, np.flip(edges, axis=0)]), axis=1)


def communities(nodes=320, seed=0, directed=False):
    group = np.arange(nodes) % GROUPS
    chance = np.where(group[:, None] == group, 30, 1.5) / nodes
    edges = np.array(np.nonzero(np.random.default_rng(seed).random((nodes, nodes)) < chance))
    return labelled(edges if directed else mirrored(edges), nodes)


def grid(side=14):
    at = np.arange(side * side).reshape(side, side)
    pairs = [[at[:-1].ravel(), at[1:].ravel()], [at[:, :-1].ravel(), at[:, 1:].ravel()]]
    return labelled(mirrored(np.hstack(pairs)), side * side)


def triangles(count=40):
    """Equal components, and isolated nodes after them."""
    at = np.arange(3 * count)
    return labelled(mirrored(np.array([at, at // 3 * 3 + (at + 1) % 3])), 3 * count + 20)


def first_nodes(graph, count):
    edges = graph["edge_index"]
    return labelled(edges[:, (edges < count).all(axis=0)], count)


def structure(halograph, folder, source, *options, **how):
    halograph("train", source, *BARE_MODEL, *options, "-o", folder / "run", "--force", **how)
    return model_inputs(halograph, source, folder / "run", **how)


@pytest.mark.parametrize("name", ["directed", "weighted", "relations"])
def test_degrees_follow_the_features_unscaled(halograph, tmp_path, name):
    graph = load_graph(name)
    options = ("--structure", "degree", "--normalize-features", "row")
    rows = structure(halograph, tmp_path, graph_path(name), *options, ranks=2)
    x, (sources, targets) = graph["x"], np.unique(graph["edge_index"], axis=1)
    np.testing.assert_allclose(rows[:, :-2], x / np.abs(x).sum(axis=1, keepdims=True), atol=1e-6)
    logs = np.log1p([np.bincount(ends, minlength=len(x)) for ends in (targets, sources)]).T
    np.testing.assert_allclose(rows[:, -2:], (logs - logs.mean(0)) / logs.std(0), atol=1e-5)


@pytest.mark.parametrize("kind", ["undirected", "directed", "weighted"])
def test_the_embedding_spans_the_leading_eigenvectors(halograph, tmp_path, kind):
    graph = communities(directed=kind == "directed")
    adjacency = np.zeros((320, 320))
    weights = np.ones(graph["edge_index"].shape[1])
    if kind == "weighted":
        weights = graph["edge_weight"] = np.random.default_rng(1).uniform(100, 900, len(weights))
    adjacency[tuple(graph["edge_index"])] = weights
    adjacency += adjacency.T
    degrees = adjacency.sum(axis=1)
    scales = (degrees + 0.2 * degrees.mean()) ** -0.5
    vectors = np.linalg.eigh(scales[:, None] * adjacency * scales)[1][:, -GROUPS:]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)

    source = save_graph(tmp_path / "graph.npz", graph)
    options = ("--structure", "spectral", "--structure-dim", GROUPS)
    rows = structure(halograph, tmp_path, source, *options)[:, 2:]
    np.testing.assert_allclose(rows @ rows.T / GROUPS, vectors @ vectors.T, atol=1e-3)


AWKWARD = {
    "directed": lambda: communities(directed=True),
    "grid": grid,
    "triangles": triangles,
    "star": lambda: labelled(mirrored(np.array([[0] * 49, range(1, 50)])), 50),
    "path": lambda: labelled([range(11), range(1, 12)], 16),
    "no-edges": lambda: labelled([], 16),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_ranks_and_seeds_do_not_change_it(halograph, tmp_path, name):
    graph = AWKWARD[name]()
    source = save_graph(tmp_path / "graph.npz", graph)
    options = ("--structure", "spectral", "--structure-dim", 24)
    alone = structure(halograph, tmp_path, source, *options)
    shared = structure(halograph, tmp_path, source, *options, "--seed", 5, ranks=3)
    np.testing.assert_allclose(shared, alone, atol=2e-3)
    has_edges = np.isin(np.arange(len(alone)), graph["edge_index"])
    np.testing.assert_allclose((alone[:, 2:] ** 2).mean(axis=1), has_edges, atol=1e-3)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_gpus_find_and_extend_the_same(halograph, gpus, tmp_path, layout):
    source = save_graph(tmp_path / "graph.npz", communities(160, directed=True))
    options = ("--structure", "spectral", "--structure-dim", 6, "--inductive")
    on_cpu = structure(halograph, tmp_path, source, *options)
    on_gpus = structure(halograph, tmp_path, source, *options, *CUDA, **gpus(layout))
    np.testing.assert_allclose(on_gpus, on_cpu, atol=2e-3)
    assert all(process["allocations"] == process["releases"] > 0 for process in gpus.counts())


def test_it_takes_the_place_of_learned_embeddings(halograph, tmp_path):
    source, run = save_graph(tmp_path / "graph.npz", communities()), tmp_path / "run"
    halograph("train", source, "--model", "mlp", *SMALL, "--epochs", 30, "-o", run)
    assert read_summary(run)["test"]["accuracy"] > 0.95
    with h5py.File(run / "model.h5") as model:
        assert "embedding.weight" not in model
        assert model["convs.0.weight"].shape == (16, 10)


@pytest.mark.parametrize("options", [(), ("--fanouts", "3,3")])
def test_an_inductive_step_sees_no_edge_of_a_held_out_node(halograph, tmp_path, options):
    graph = communities()
    edges = graph["edge_index"]
    seen = graph["train_mask"][edges].all(axis=0)
    losses = []
    for name, kept in {"all": edges, "few": edges[:, seen | (edges.sum(axis=0) % 3 == 0)]}.items():
        source = save_graph(tmp_path / f"{name}.npz", graph | {"edge_index": kept})
        training = ("--model", "sage", *SMALL, "--inductive", "--epochs", 20, *options)
        halograph("train", source, *training, "-o", tmp_path / name)
        losses.append([line["loss"] for line in read_metrics(tmp_path / name)])
    np.testing.assert_allclose(*losses, atol=1e-4)
    assert read_summary(tmp_path / "all")["test"]["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("name", "options", "ranks"),
    [
        ("weighted", "--model gcn --normalize-features standard", 2),
        ("bare", "--model gat --inductive", None),
        ("directed", "--model sage --inductive --fanouts 3,3 --features-on host", 2),
        ("bare-relations", "--model rgcn", None),
        ("node-types", "--model rgcn --inductive --normalize-features quantile", 2),
        ("papers", "--model sage --normalize-features standard", None),
    ],
)
def test_predict_gives_the_logits_of_training(halograph, tmp_path, name, options, ranks):
    graph, run = load_graph(name), tmp_path / "run"
    training = (*SMALL, *options.split(), "--epochs", 5)
    halograph("train", graph_path(name), *training, "-o", run, ranks=ranks)
    output = tmp_path / "test.h5"
    told = halograph(
        "predict", graph_path(name), "--from", run, "--only-split", "test", "-o", output
    )
    assert "agree" not in told.stderr
    with h5py.File(output) as file:
        logits = file["logits"][()]
    y = graph["y"][graph["test_mask"]]
    loss = -log_softmax(logits, axis=1)[np.arange(len(y)), y].mean()
    assert loss == pytest.approx(read_summary(run)["test"]["loss"], abs=1e-4)


def test_it_is_found_in_32_bits_whatever_the_precision(halograph, tmp_path):
    source = save_graph(tmp_path / "graph.npz", communities())
    exact = structure(halograph, tmp_path, source, *SPECTRAL)
    half = structure(halograph, tmp_path, source, *SPECTRAL, "--precision", "bf16")
    np.testing.assert_array_equal(half, exact)


@pytest.fixture(scope="module")
def week(halograph, tmp_path_factory):
    """A graph, and a run on its first 240 nodes."""
    folder, graph = tmp_path_factory.mktemp("week"), communities()
    source = save_graph(folder / "first.npz", first_nodes(graph, 240))
    halograph("train", source, "--model", "mlp", *SMALL, "--epochs", 30, "-o", folder / "run")
    return graph, folder / "run"


@pytest.mark.parametrize("ranks", [None, 3])
def test_new_nodes_take_their_rows_from_their_neighbours(halograph, tmp_path, week, ranks):
    graph, run = week
    # Two nodes more hang on a new one, and the last two know only each other.
    tail = mirrored(np.array([[316, 320, 326], [320, 324, 327]]))
    grown = labelled(np.hstack([graph["edge_index"], tail]), 328)
    source, output = save_graph(tmp_path / "grown.npz", grown), tmp_path / "out.h5"
    told = halograph("predict", source, "--from", run, "-o", output, ranks=ranks).stderr
    assert "82 nodes take their spectral embedding" in told
    assert "notice: 2 nodes are not linked" in told
    with h5py.File(output) as file:
        right = file["logits"][()].argmax(axis=1) == grown["y"]
    assert right[240:320].mean() > 0.95


def test_a_twin_gets_the_row_of_the_node_that_it_copies(halograph, tmp_path):
    graph = communities()
    source = save_graph(tmp_path / "graph.npz", graph)
    own = structure(halograph, tmp_path, source, *SPECTRAL)[:, 2:]
    edges = graph["edge_index"]
    copied = edges[:, edges[0] == 7] * [[0], [1]] + [[320], [0]]
    grown = labelled(np.hstack([edges, mirrored(copied)]), 321)
    rows = model_inputs(halograph, save_graph(tmp_path / "grown.npz", grown), tmp_path / "run")[
        :, 2:
    ]
    np.testing.assert_array_equal(rows[:320], own)
    assert rows[320] @ own[7] / 8 > 0.995


def test_rows_go_by_id(halograph, tmp_path):
    graph, run = communities(), tmp_path / "run"
    logits = []
    for order in (np.arange(320), np.arange(320)[::-1]):
        (tmp_path / "edges.csv").write_text(
            "source,target\n" + "".join(f"n{a},n{b}\n" for a, b in graph["edge_index"].T)
        )
        (tmp_path / "labels.csv").write_text(
            "id,label\n" + "".join(f"n{node},c{node % GROUPS}\n" for node in order)
        )
        tables = ("--edges", tmp_path / "edges.csv", "--labels", tmp_path / "labels.csv")
        source = tmp_path / f"from-{order[0]}.h5"
        halograph("import", *tables, "-o", source)
        if not run.exists():
            halograph("train", source, "--model", "gcn", *SMALL, "--epochs", 3, "-o", run, ranks=2)
        with h5py.File(source) as file:
            by_id = np.argsort(file["node_id"][()])
        logits.append(predict_logits(halograph, source, run)[by_id])
    np.testing.assert_allclose(*logits, atol=1e-5)


def shuffled(graph):
    order = np.random.default_rng(2).permutation(len(graph["y"]))
    return graph | {"edge_index": order[graph["edge_index"]]}


def test_an_unrelated_graph_is_refused(halograph, tmp_path, week):
    graph, run = week
    others = {
        "links its nodes quite unlike": shuffled(graph),
        "has no edge between nodes of": labelled(graph["edge_index"] + 320, 640),
    }
    for reason, other in others.items():
        source = save_graph(tmp_path / "other.npz", other)
        message = halograph.error("predict", source, "--from", run, "-o", tmp_path / "out.h5")
        assert reason in message and "--structure degree" in message
        assert not (tmp_path / "out.h5").exists()


def test_a_much_changed_graph_gets_a_notice(halograph, tmp_path, week):
    graph, run = week
    edges = np.hstack([graph["edge_index"][:, ::2], shuffled(graph)["edge_index"]])
    source = save_graph(tmp_path / "other.npz", graph | {"edge_index": edges})
    told = halograph("predict", source, "--from", run, "-o", tmp_path / "out.h5").stderr
    assert re.search(r"notice: .* agree only \d\d%", told)


def test_degrees_suit_any_graph(halograph, tmp_path):
    run = tmp_path / "run"
    own = structure(halograph, tmp_path, graph_path("bare"), "--structure", "degree")
    graph = load_graph("bare")
    twice = np.hstack([graph["edge_index"], graph["edge_index"] + len(own)])
    source = save_graph(tmp_path / "twice.npz", labelled(twice, 2 * len(own) + 50))
    np.testing.assert_array_equal(model_inputs(halograph, source, run)[len(own) : -50], own)


def test_init_keeps_the_embedding_and_resumes_without_that_run(halograph, tmp_path, week):
    graph, start = week[0], shutil.copytree(week[1], tmp_path / "start")
    source = save_graph(tmp_path / "grown.npz", graph)
    training = ("train", source, "--model", "mlp", *SMALL, "--init", start, "--eval-every", 2)
    halograph(*training, "--epochs", 0, "-o", tmp_path / "same", ranks=2)
    before, after = (predict_logits(halograph, source, run) for run in (start, tmp_path / "same"))
    np.testing.assert_allclose(after, before, atol=1e-4)

    halograph(*training, "--epochs", 4, "-o", tmp_path / "whole")
    halograph(*training, "--epochs", 2, "-o", tmp_path / "halves")
    shutil.rmtree(start)
    halograph(*training, "--epochs", 4, "--resume", "-o", tmp_path / "halves")
    assert result_bits(tmp_path / "halves") == result_bits(tmp_path / "whole")


def test_init_on_an_unrelated_graph_embeds_that_one(halograph, tmp_path, week):
    source = save_graph(tmp_path / "other.npz", shuffled(week[0]))
    training = ("train", source, "--model", "mlp", *SMALL, "--epochs", 0)
    told = halograph(*training, "--init", week[1], "-o", tmp_path / "tuned").stderr
    assert "spectral embedding of its own" in told
    halograph(*training, "-o", tmp_path / "fresh")
    with h5py.File(tmp_path / "tuned/model.h5") as a, h5py.File(tmp_path / "fresh/model.h5") as b:
        np.testing.assert_array_equal(a["spectral_vectors"], b["spectral_vectors"])


@pytest.mark.parametrize(
    ("options", "named"),
    [(SPECTRAL[:2], "--structure-dim 8"), (("--structure", "degree"), "--structure spectral")],
)
def test_init_needs_the_same_structure(halograph, tmp_path, week, options, named):
    source = week[1].with_name("first.npz")
    training = ("train", source, "--model", "mlp", *SMALL[:4], *options, "--init", week[1])
    assert named in halograph.error(*training, "-o", tmp_path / "run")


@pytest.mark.parametrize("name", ["degree_deviation", "spectral_values", "spectral_vectors"])
def test_a_damaged_model_is_refused(halograph, tmp_path, week, name):
    run = shutil.copytree(week[1], tmp_path / "run")
    with h5py.File(run / "model.h5", "r+") as model:
        model[name][1] = np.nan
    source = week[1].with_name("first.npz")
    assert name in halograph.error("predict", source, "--from", run, "-o", tmp_path / "out.h5")


def test_each_trial_of_a_search_gets_its_own_setting(halograph, tmp_path):
    source, run = save_graph(tmp_path / "graph.npz", communities()), tmp_path / "run"
    search = ("--search", "structure=degree,spectral", "--search", "structure-dim=2,8")
    halograph("train", source, "--model", "mlp", *SMALL[:4], "--epochs", 20, *search, "-o", run)
    with h5py.File(run / "model.h5") as model:
        assert model["spectral_vectors"].shape == (320, 8)
    halograph("train", source, "--config", run, "-o", tmp_path / "again")
    assert result_bits(tmp_path / "again") == result_bits(run)
