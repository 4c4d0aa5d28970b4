"""Extreme graphs and numbers give what the formulas give in float64."""

import re

import numpy as np
import pytest
from scipy import sparse
from scipy.special import log_softmax

from training import (
    KERNEL_SETS,
    MODELS,
    TOLERANCE,
    cluster_parts,
    load_graph,
    partition,
    predict_logits,
    read_metrics,
    read_summary,
    read_tensors,
    save_graph,
    write_tensors,
)

HUB_NEIGHBOURS = 100_000
# ELU has a derivative everywhere, as differences need.
SMOOTH = ("--layers", 2, "--hidden", 4, "--activation", "elu", "--dropout", 0)


class Formulas:
    """A model without dropout on a graph without loops or weights. Its weights say which."""

    def __init__(self, graph):
        self.x, self.y, self.train = np.float64(graph["x"]), graph["y"], graph["train_mask"]
        (sources, targets), shape = graph["edge_index"], (len(self.x),) * 2
        self.edges = sparse.csr_array((np.ones(len(sources)), (targets, sources)), shape=shape)
        self.looped = self.edges + sparse.csr_array(sparse.eye(len(self.x)))
        self.degrees = np.diff(self.edges.indptr)[:, None]

    def attend(self, z, att_src, att_dst):
        starts, sources = self.looped.indptr, self.looped.indices
        targets = np.repeat(np.arange(len(z)), np.diff(starts))
        scores = (z @ att_src)[sources] + (z @ att_dst)[targets]
        scores = np.maximum(scores, 0.2 * scores)
        shares = np.exp(scores - np.maximum.reduceat(scores, starts[:-1])[targets])
        attention = sparse.csr_array((shares, sources, starts))
        return attention @ z / attention.sum(axis=1).reshape(-1, 1)

    def conv(self, h, own):
        if "lin_l.weight" in own:
            mean = self.edges @ h / np.maximum(self.degrees, 1)
            return mean @ own["lin_l.weight"].T + own["lin_l.bias"] + h @ own["lin_r.weight"].T
        z = h @ own["lin.weight"].T
        if "att_src" not in own:
            scale = (self.degrees + 1) ** -0.5
            return scale * (self.looped @ (scale * z)) + own["bias"]
        vectors = own["att_src"][0], own["att_dst"][0]
        heads = zip(np.hsplit(z, len(vectors[0])), *vectors, strict=True)
        return np.hstack([self.attend(*head) for head in heads]) + own["bias"]

    def logits(self, weights, training=False):
        def group(prefix):
            names = [name for name in weights if name.startswith(prefix)]
            return {name.removeprefix(prefix): np.float64(weights[name]) for name in names}

        z = self.conv(self.x, group("convs.0."))
        if norm := group("norms.0."):
            axis = 0 if "running_mean" in norm else 1
            mean, variance = z.mean(axis, keepdims=True), z.var(axis, keepdims=True)
            if axis == 0 and not training:
                mean, variance = norm["running_mean"], norm["running_var"]
            z = (z - mean) / np.sqrt(variance + 1e-5) * norm["weight"] + norm["bias"]
        if last := group("convs.1."):
            return self.conv(np.maximum(z, np.expm1(np.minimum(z, 0))), last)
        return z

    def loss(self, weights):
        logits, y = self.logits(weights, training=True)[self.train], self.y[self.train]
        if y.ndim == 2:
            return (np.logaddexp(0, logits) - logits * y).mean()
        return -log_softmax(logits, axis=1)[np.arange(len(y)), y].mean()

    def slope(self, weights, name, direction, step=1e-5):
        ends = (weights | {name: weights[name] + side * step * direction} for side in (1, -1))
        return np.subtract(*map(self.loss, ends)) / (2 * step)


def assert_right(halograph, folder, graph, options, change=None, source=None, formulas=None, **how):
    """Checks logits, the loss, and each gradient along itself and a random direction. Returns
    the logits. `change` edits the initial weights."""
    source, formulas = (
        source or save_graph(folder / "graph.npz", graph),
        formulas or Formulas(graph),
    )
    start, run = folder / "start", folder / "run"
    halograph("train", source, *options, "--epochs", 0, "-o", start)
    weights = read_tensors(start / "model.h5")
    if change:
        change(weights)
        write_tensors(start, weights)
    logits, expected = predict_logits(halograph, source, start, **how), formulas.logits(weights)
    row_scale = np.maximum(np.abs(expected).max(axis=1, keepdims=True), 1)
    np.testing.assert_allclose(logits / row_scale, expected / row_scale, rtol=0, atol=TOLERANCE)

    steps = ("--init", start, "--epochs", 3, "--save-gradients")
    halograph("train", source, *options, *steps, "-o", run, **how)
    assert read_metrics(run)[0]["loss"] == pytest.approx(formulas.loss(weights), rel=TOLERANCE)
    rng = np.random.default_rng(0)
    for name, gradient in read_tensors(run / "gradients.h5").items():
        direction = np.sign(gradient) + rng.normal(size=gradient.shape)
        direction /= np.linalg.norm(direction)
        slope = formulas.slope(weights, name, direction)
        tolerance = 10 * TOLERANCE * np.linalg.norm(gradient) + 1e-6
        assert (gradient * direction).sum() == pytest.approx(slope, abs=tolerance), name
    assert all(np.isfinite(tensor).all() for tensor in read_tensors(run / "model.h5").values())
    return logits


def without_loops(name):
    graph = load_graph(name)
    edges = graph["edge_index"]
    return graph | {"edge_index": edges[:, edges[0] != edges[1]]}


@pytest.mark.parametrize(
    ("kernels", "ranks"), [(KERNEL_SETS[-1], 3), *((kernels, None) for kernels in KERNEL_SETS)]
)
def test_attention_scores_of_1000_and_999(halograph, tmp_path, kernels, ranks):
    """Nodes 0 and 1 lie on two ranks, and 3, 4 and 5, one on each rank, hear both. The features
    mark the two, so that a node's logits are its attention to them."""
    graph, node = without_loops("clusters"), np.arange(99)
    graph["edge_index"] = np.unique(
        np.hstack([graph["edge_index"], [[0, 0, 0, 1, 1, 1], [3, 4, 5, 3, 4, 5]]]), axis=1
    )
    graph |= {"x": np.eye(99, 2, dtype=np.float32), "y": node % 2}
    parts = cluster_parts(halograph, save_graph(tmp_path / "graph.npz", graph), tmp_path / "parts")

    def change(weights):
        weights["convs.0.lin.weight"][:] = np.eye(2)
        weights["convs.0.att_src"][:], weights["convs.0.att_dst"][:] = [1000, 999], 0.5

    options, env = ("--model", "gat", "--layers", 1), {"HALOGRAPH_KERNELS": kernels}
    logits = assert_right(halograph, tmp_path, graph, options, change, parts, ranks=ranks, env=env)
    np.testing.assert_allclose(logits[3:6], [[0.7310586, 0.2689414]] * 3, atol=1e-5)


def test_attention_scores_that_are_all_far_below_zero(halograph, tmp_path):
    """Their exponentials vanish unless the true maximum is subtracted, also on a rank that has
    no remote source to offer."""
    graph = without_loops("directed")
    graph["x"][:, 0] = 1

    def change(weights):
        weights["convs.0.lin.weight"][0] = np.eye(12)[0]
        weights["convs.0.att_dst"][0, 0, 0] = -600

    assert_right(halograph, tmp_path, graph, ("--model", "gat", "--layers", 1), change, ranks=2)


@pytest.fixture(scope="module")
def hub(halograph, tmp_path_factory):
    """Node 0 hears, and is heard by, all but ten isolated nodes. Features have a mean, so that a
    long sum grows and loses bits."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("hub")
    node, leaves = np.arange(HUB_NEIGHBOURS + 11), np.arange(1, HUB_NEIGHBOURS + 1)
    train = (node < 5) | (node > HUB_NEIGHBOURS + 5)
    graph = {
        "edge_index": np.hstack([[leaves, 0 * leaves], [0 * leaves, leaves]]),
        "x": rng.normal(1, 1, size=(len(node), 3)).astype(np.float32),
        "y": node % 3,
        "train_mask": train,
        "val_mask": ~train & (node % 2 == 0),
        "test_mask": ~train & (node % 2 == 1),
    }
    source = save_graph(folder / "graph.npz", graph)
    return graph, partition(halograph, source, folder / "parts", 2)[0], Formulas(graph)


@pytest.mark.parametrize(("model", "ranks"), [*((model, None) for model in MODELS), ("gat", 2)])
def test_a_hub_and_isolated_nodes(halograph, tmp_path, hub, model, ranks):
    graph, parts, formulas = hub
    options = ("--model", model, *SMOOTH, *(("--heads", 2) if model == "gat" else ()))
    assert_right(halograph, tmp_path, graph, options, None, parts, formulas, ranks=ranks)


@pytest.mark.parametrize(("model", "ranks"), [("gcn", None), ("sage", 3), ("gat", None)])
def test_a_constant_feature_column_is_only_centred(halograph, tmp_path, model, ranks):
    """No sum of this constant is exact, so a careless deviation is tiny and not zero."""
    graph = without_loops("directed")
    graph["x"][:, 2] = 1234.567
    x = np.float64(graph["x"])
    mean, deviation = x[graph["train_mask"]].mean(axis=0), x[graph["train_mask"]].std(axis=0)
    deviation[2] = 1
    formulas = Formulas(graph | {"x": (x - mean) / deviation})
    options = ("--model", model, *SMOOTH, "--normalize-features", "standard")
    assert_right(halograph, tmp_path, graph, options, formulas=formulas, ranks=ranks)


@pytest.mark.parametrize(("norm", "ranks"), [("batch", None), ("batch", 3), ("layer", None)])
def test_norms_of_constants_and_of_values_far_from_zero(halograph, tmp_path, norm, ranks):
    """A variance taken as a difference of means of squares would be wrong in the second digit.
    Under batch norm the first column is constant; under layer norm, the rows of isolated nodes."""
    graph = without_loops("directed")
    graph["x"][1:4] = 0

    def change(weights):
        weights["convs.0.lin_l.weight"][0] = weights["convs.0.lin_r.weight"][0] = 0
        weights["convs.0.lin_l.bias"][:] = 64
        if norm == "batch":
            weights["norms.0.running_mean"][:] = 64

    options = ("--model", "sage", *SMOOTH, "--norm", norm)
    assert_right(halograph, tmp_path, graph, options, change, ranks=ranks)


@pytest.mark.parametrize("model", MODELS)
def test_a_label_that_is_never_positive(halograph, tmp_path, model):
    """Its logits are far enough from zero to overflow an exponential."""
    graph = without_loops("multilabel")
    graph["y"][:, 2:4] = 0

    def change(weights):
        (bias,) = (name for name in weights if re.fullmatch(r"convs\.1\..*bias", name))
        weights[bias][2:4] = -200, 200

    assert_right(halograph, tmp_path, graph, ("--model", model, *SMOOTH), change)


def workspace_bytes(run):
    log = (run / "rank-0.log").read_text()
    number, prefix = re.search(r"workspace: ([\d.]+) (k|M|G|)B", log).groups()
    return float(number) * 1000 ** ["", "k", "M", "G"].index(prefix)


@pytest.mark.optimised
def test_more_edges_add_memory_for_the_graph_only(halograph, tmp_path):
    """A float for each edge and head would take 128 bytes an edge. The graph, its transpose and
    the copies that exist while they are built take under a quarter of that."""
    rng, nodes, runs = np.random.default_rng(0), 5000, []
    node, counts = np.arange(nodes), (50_000, 500_000)
    graph = {"x": rng.normal(size=(nodes, 8)).astype(np.float32), "y": node % 4}
    graph |= {"train_mask": node >= 2, "val_mask": node == 0, "test_mask": node == 1}
    options = "--model gat --layers 2 --hidden 64 --heads 32 --attn-dropout 0.5 --epochs 1"
    for count in counts:
        edges = np.array(np.divmod(rng.choice(nodes**2, count, replace=False), nodes))
        source = save_graph(tmp_path / "graph.npz", graph | {"edge_index": edges})
        parts, _ = partition(halograph, source, tmp_path / f"parts-{count}", 1)
        runs.append(tmp_path / f"run-{count}")
        halograph("train", parts, *options.split(), "-o", runs[-1])

    assert workspace_bytes(runs[1]) == workspace_bytes(runs[0]) > 0
    if not halograph.sanitized:  # which keeps freed memory
        few, many = (read_summary(run)["peak_rss_mb"][0] * 1e6 for run in runs)
        assert (many - few) / (counts[1] - counts[0]) < 32


def test_a_large_feature_gets_a_notice_unless_it_is_scaled(halograph, tmp_path):
    graph = load_graph("directed")
    plain = save_graph(tmp_path / "plain.npz", graph)
    graph["x"][:, 3] = np.resize([-2000, 2040], len(graph["x"]))
    large = save_graph(tmp_path / "large.npz", graph)

    def said(source, *options, **how):
        options = (*SMOOTH, "--epochs", 0, *options, "--force")
        return halograph("train", source, *options, "-o", tmp_path / "run", **how).stderr

    unscaled = ("--normalize-features", "none")
    assert said(large, *unscaled, ranks=2).count("a feature has a mean size of 2020") == 1
    assert "mean size" not in said(large) + said(plain, *unscaled)
