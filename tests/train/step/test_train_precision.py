"""Rows of bf16 or fp16 cost the rounding that those types must, and no more."""

import re
from itertools import product

import numpy as np
import pytest
from scipy.special import expit

from training import (
    EPOCHS,
    MODELS,
    SMALL_MODEL,
    VANISHED,
    Case,
    assert_refused,
    cluster_parts,
    graph_path,
    load_graph,
    predict_logits,
    read_metrics,
    read_tensors,
    result_bits,
    save_graph,
    scored_graph,
    snapshot,
    write_tensors,
)

# The largest relative error of one rounding.
ROUNDOFF = {"bf16": 2**-8, "fp16": 2**-11}
TYPES = list(ROUNDOFF)
UNSCALED = ("--normalize-features", "none")


def distance(actual, expected):
    """Relative, in the L2 norm."""
    assert np.shape(actual) == np.shape(expected)
    return np.linalg.norm(np.ravel(actual) - np.ravel(expected)) / np.linalg.norm(expected)


def flat(tensors):
    return np.concatenate([tensors[name].ravel() for name in sorted(tensors)])


def missed_bounds(actual, expected, precision, smooth=False):
    """A logit has about 16 roundings behind it, and their errors add as a random walk does. The
    steps of training add as many walks again. Rounding also tips a share of about one roundoff
    of the units over a kink, which changes their whole gradient: unless the model is `smooth`,
    the gradients' error goes with the root of the roundoff."""
    unit = ROUNDOFF[precision]
    one_pass, training = 4 * unit, 4 * EPOCHS**0.5 * unit
    errors = {
        "losses": np.abs(actual.losses / expected.losses - 1).max() / training,
        "evaluation": distance(actual.evaluations[EPOCHS], expected.evaluations[EPOCHS]) / training,
        "gradients": distance(flat(actual.gradients), flat(expected.gradients)) / (2 * unit**0.5),
    }
    if actual.logits is not None:
        errors["logits"] = distance(actual.logits, expected.logits) / one_pass
    for name, gradient in expected.gradients.items():
        if smooth and np.abs(gradient).max() > VANISHED:
            errors[name] = distance(actual.gradients[name], gradient) / (4 * one_pass)
    return {what: share for what, share in errors.items() if not share <= 1}


def losses_of(run):
    return np.array([line["loss"] for line in read_metrics(run)])


def overflowed_epochs(run):
    log = (run / "rank-0.log").read_text()
    return [int(epoch) for epoch in re.findall(r"epoch (\d+): fp16 gradients overflowed", log)]


def star_and_averager(halograph, folder, neighbours, model):
    """Node 0 hears all others, whose features are 1 and 100. The model passes their mean on."""
    nodes, run = np.arange(neighbours + 1), folder / "run"
    x = np.tile([1, 100], (len(nodes), 1))
    graph = scored_graph(x, nodes % 2, nodes % 3 + 1, (nodes[1:], 0 * nodes[1:]))
    source = save_graph(folder / "star.npz", graph)
    halograph("train", source, *model.split(), *UNSCALED, "--layers", 1, "--epochs", 0, "-o", run)
    names = read_tensors(run / "model.h5")
    passes_on = {name for name in names if name.endswith("weight") and "lin_r" not in name}
    write_tensors(run, {name: np.eye(2) if name in passes_on else 0 for name in names})
    return source, run


@pytest.mark.parametrize(
    ("model", "neighbours"), [("sage", 5000), ("sage", 1000), ("gat --heads 1", 5000)]
)
def test_the_mean_of_many_equal_neighbours_is_exact(halograph, tmp_path, model, neighbours):
    """A 16-bit sum of ones would stall at 256 or 2048, and one of hundreds would overflow fp16."""
    options = f"--model {model} --post-layers 1 --hidden 2"
    star = star_and_averager(halograph, tmp_path, neighbours, options)
    for precision, ranks in product(TYPES, [None, 3]):
        logits = predict_logits(halograph, *star, "--precision", precision, ranks=ranks)
        assert logits[0].tolist() == [1, 100], (precision, ranks)


def test_a_mean_that_is_a_logit_is_as_exact_as_a_float(halograph, tmp_path):
    """The sum is exact. Only 1 / degree and the product with it are rounded."""
    star = star_and_averager(halograph, tmp_path, 5000, "--model sage")
    for precision in ("fp32", *TYPES):
        logits = predict_logits(halograph, *star, "--precision", precision)
        np.testing.assert_allclose(logits[0], [1, 100], rtol=2**-23, err_msg=precision)


@pytest.mark.parametrize("precision", TYPES)
@pytest.mark.parametrize(
    "name",
    [
        *(f"every-{model}-{norm}-residual" for model, norm in product(MODELS, ["layer", "batch"])),
        *(f"{model}-{rest}-batch-norm" for model, rest in product(MODELS, ["dense", "pruned"])),
        "gat-out-heads",
        "pre-linear-batch-norm",
    ],
)
def test_each_model_follows_pyg(halograph, tmp_path, name, precision):
    case = Case(name)
    outcome = case.replay(halograph, tmp_path, precision=precision)
    smooth = "elu" in case.options and "gat" not in case.options
    assert not missed_bounds(outcome, case.expected, precision, smooth)
    # So the option does reach both commands.
    assert distance(outcome.logits, case.expected.logits) > ROUNDOFF[precision] / 8
    assert distance(flat(outcome.gradients), flat(case.expected.gradients)) > ROUNDOFF["fp16"] / 8


@pytest.mark.parametrize("precision", TYPES)
@pytest.mark.parametrize("model", MODELS)
def test_unfused_operations_follow_pyg(halograph, tmp_path, model, precision):
    case = Case(f"every-{model}-layer-residual")
    outcome = case.replay(halograph, tmp_path, "--no-fuse", logits=False, precision=precision)
    assert not missed_bounds(outcome, case.expected, precision)


@pytest.mark.parametrize("model", MODELS)
def test_one_wrong_weight_matrix_misses_even_the_wider_bounds(halograph, tmp_path, model):
    case = Case(f"every-{model}-layer-residual")
    name = "convs.1.lin_l.weight" if model == "sage" else "convs.1.lin.weight"
    case.weights[name] = case.weights[name].T
    outcome = case.replay(halograph, tmp_path, precision="bf16")
    assert missed_bounds(outcome, case.expected, "bf16").keys() >= {"logits", "gradients"}


def test_bf16_misses_the_bounds_of_fp16(halograph, tmp_path):
    case = Case("sage-pruned-batch-norm")
    outcome = case.replay(halograph, tmp_path, precision="bf16")
    assert "logits" in missed_bounds(outcome, case.expected, "fp16")


@pytest.fixture(scope="module")
def parts(halograph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("precision") / "parts"
    return cluster_parts(halograph, graph_path("clusters"), folder)


@pytest.mark.parametrize("model", ["sage", "gat"])
def test_halos_fresh_and_stale_take_half_the_bytes(halograph, tmp_path, parts, model):
    """With ReLU, this learning rate parts even two fp32 runs that start one rounding apart."""
    case, outcomes, sent = Case(f"{model}-stale"), {}, {}
    for precision in ("fp32", *TYPES):
        how = {"source": parts, "logits": False, "precision": precision, "ranks": 3}
        outcomes[precision] = case.replay(halograph, tmp_path, "--activation", "elu", **how)
        sent[precision] = [line["halo_bytes"] for line in read_metrics(tmp_path / "run")]
    for precision in TYPES:
        assert not missed_bounds(outcomes[precision], outcomes["fp32"], precision), precision
    assert 0 < sent["fp32"][1] < sent["fp32"][0]
    assert sent["bf16"] == sent["fp16"] == [count / 2 for count in sent["fp32"]]


@pytest.mark.parametrize("precision", TYPES)
def test_stale_halos_are_nearer_the_stale_rule_than_an_exact_run(
    halograph, tmp_path, parts, precision
):
    case, exact = Case("cached"), Case("cached-one-rank").expected
    how = {"source": parts, "logits": False, "precision": precision, "ranks": 3}
    losses = case.replay(halograph, tmp_path, **how).losses
    assert distance(losses, case.expected.losses) < distance(losses, exact.losses) / 2


@pytest.mark.parametrize(
    ("options", "ranks"),
    [
        ("--model sage --norm layer --precision bf16", None),
        ("--model gcn --precision fp16", None),
        ("--model gat --norm batch --attn-dropout 0.2 --precision fp16", 2),
    ],
)
def test_a_repeated_run_gives_the_same_bits(halograph, tmp_path, options, ranks):
    # Large enough for the kernels to share their work among threads.
    data = tmp_path / "data.h5"
    halograph("synth", "--like", "arxiv", "--scale", 0.02, "-o", data)
    rest = ("--hidden", 48, "--input-dropout", 0.1, "--residual", "--epochs", 4, "--threads", 2)
    for run in ("first", "second"):
        halograph("train", data, *options.split(), *rest, "-o", tmp_path / run, ranks=ranks)
    assert result_bits(tmp_path / "first") == result_bits(tmp_path / "second")


def test_gradients_too_small_for_fp16_are_scaled_into_its_range(halograph, tmp_path):
    nodes, labels, bias = 2000, 1000, -5
    rng, start = np.random.default_rng(0), tmp_path / "start"
    edges = np.arange(nodes), np.roll(np.arange(nodes), 1)
    y = np.int8(rng.random((nodes, labels)) < 0.002)
    graph = scored_graph(rng.standard_normal((nodes, 8)), y, np.ones(nodes), edges)
    train = (
        "train",
        save_graph(tmp_path / "graph.npz", graph),
        *SMALL_MODEL,
        "--activation",
        "elu",
    )
    halograph(*train, "--epochs", 0, "-o", start)
    write_tensors(start, {"convs.1.bias": bias})
    assert np.float16(expit(bias + 1) / y.size) == 0  # the gradient of a negative label

    def gradients(precision):
        once = ("--init", start, "--epochs", 1, "--save-gradients", "--precision", precision)
        halograph(*train, *once, "-o", tmp_path / precision)
        return read_tensors(tmp_path / precision / "gradients.h5")

    actual = gradients("fp16")
    for name, gradient in gradients("fp32").items():
        assert distance(actual[name], gradient) < 4 * ROUNDOFF["fp16"], name


# The first scale puts a logit's gradient near 256, which this weight takes beyond fp16.
OVERFLOWING = (graph_path("multilabel"), *SMALL_MODEL, "--activation", "elu", "--pos-weight", 3000)


@pytest.mark.parametrize("ranks", [None, 3])
def test_an_overflow_repeats_the_step_and_leaves_no_trace(halograph, tmp_path, ranks):
    exact, half, bound = tmp_path / "fp32", tmp_path / "fp16", 16 * ROUNDOFF["fp16"]
    train = ("train", *OVERFLOWING, "--norm", "batch", "--epochs", 3, "--save-gradients")
    halograph(*train, "-o", exact)
    halograph(*train, "--precision", "fp16", "-o", half, ranks=ranks)
    assert overflowed_epochs(half)[:2] == [1, 1]
    assert [line["epoch"] for line in read_metrics(half)] == [1, 2, 3]
    np.testing.assert_allclose(losses_of(half), losses_of(exact), rtol=bound)
    assert losses_of(exact)[1] < (1 - 2 * bound) * losses_of(exact)[0]  # a lost step would show
    assert "norms.0.running_mean" in read_tensors(exact / "model.h5")
    for file in ("gradients.h5", "model.h5"):
        actual = read_tensors(half / file)
        for name, tensor in read_tensors(exact / file).items():
            assert np.linalg.norm(actual[name] - tensor) <= bound * np.linalg.norm(tensor), name


def test_calm_steps_raise_the_scale_until_it_overflows_again(halograph, tmp_path):
    still = ("--lr", 0, "--dropout", 0, "--epochs", 320, "--eval-every", 320)
    halograph("train", *OVERFLOWING, *still, "--precision", "fp16", "-o", tmp_path / "run")
    later = set(overflowed_epochs(tmp_path / "run")) - {1}
    assert later and later <= {101, 201, 301}
    losses = losses_of(tmp_path / "run")
    assert len(losses) == 320 and np.ptp(losses) <= 1e-6 * losses[0]


def test_each_of_several_runs_starts_at_the_first_scale(halograph, tmp_path):
    train = ("train", *OVERFLOWING, "--epochs", 3, "--precision", "fp16")
    halograph(*train, "--runs", 2, "-o", tmp_path / "both")
    halograph(*train, "--seed", 1, "-o", tmp_path / "second")
    assert result_bits(tmp_path / "both" / "seed-1") == result_bits(tmp_path / "second")
    both, second = (overflowed_epochs(tmp_path / run) for run in ("both", "second"))
    assert both[-len(second) :] == second and len(both) > len(second)


def test_gradients_that_no_scale_saves_end_the_job(halograph, tmp_path):
    options = (*SMALL_MODEL, "--pos-weight", 1e15, "--precision", "fp16", "-o", tmp_path / "run")
    message = halograph.error("train", graph_path("multilabel"), *options, status=1, ranks=2)
    assert re.search(r"epoch 1\b.*fp16.*bf16", message.replace(str(tmp_path), ""))


def with_feature(folder, value):
    graph = load_graph("directed")
    graph["x"][np.flatnonzero(graph["train_mask"])[0], 7] = value
    return save_graph(folder / f"{value}.npz", graph)


@pytest.mark.parametrize(("value", "ranks"), [(65505, None), (-70000, 3)])
def test_a_feature_beyond_fp16_is_refused(halograph, tmp_path, value, ranks):
    arguments = [with_feature(tmp_path, value), *SMALL_MODEL, *UNSCALED, "--precision", "fp16"]
    patterns = str(abs(value)), "65504", "bf16", "--normalize-features"
    assert_refused(halograph, tmp_path, arguments, *patterns, ranks=ranks)


def test_predict_refuses_such_a_feature_too(halograph, tmp_path):
    source, run = with_feature(tmp_path, 70000), tmp_path / "run"
    halograph("train", source, *SMALL_MODEL, *UNSCALED, "--epochs", 0, "-o", run)
    before = snapshot(tmp_path)
    options = ("--from", run, "--precision", "fp16", "-o", tmp_path / "out.h5")
    assert "65504" in halograph.error("predict", source, *options)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("value", "options"),
    [
        (65504, "--precision fp16 --normalize-features none"),
        (70000, "--precision bf16 --normalize-features none"),
        (70000, "--precision fp16"),
        (70000, "--precision fp16 --normalize-features standard"),
    ],
)
def test_the_limit_itself_and_the_remedies_work(halograph, tmp_path, value, options):
    train = ("train", with_feature(tmp_path, value), *SMALL_MODEL, "--epochs", 2)
    halograph(*train, "-o", tmp_path / "exact", *options.split()[2:])
    halograph(*train, "-o", tmp_path / "run", *options.split())
    bound = 16 * ROUNDOFF[options.split()[1]]
    np.testing.assert_allclose(losses_of(tmp_path / "run"), losses_of(tmp_path / "exact"), bound)


def test_the_saved_weights_keep_all_their_bits(halograph, tmp_path):
    """An update far below bf16's last place still counts."""
    train, rate = ("train", graph_path("directed"), "--layers", 1, "--precision", "bf16"), 1e-5
    halograph(*train, "--epochs", 0, "-o", tmp_path / "start")
    halograph(*train, "--epochs", 1, "--lr", rate, "-o", tmp_path / "run")
    before, after = (flat(read_tensors(tmp_path / run / "model.h5")) for run in ("start", "run"))
    assert after.dtype == np.float32
    np.testing.assert_allclose(np.abs(after - before), rate, rtol=0.02)  # Adam's first step
