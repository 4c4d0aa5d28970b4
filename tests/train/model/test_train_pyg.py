"""From the same weights and dropout masks, halograph computes what PyG does."""

import copy
import re
from itertools import product

import numpy as np
import pytest
from scipy.stats import kstest

from training import (
    CASE_NAMES,
    KERNEL_FLAGS,
    KERNEL_SETS,
    MODELS,
    SMALL_MODEL,
    Case,
    assert_agree,
    graph_path,
    read_tensors,
    result_bits,
)

pytestmark = pytest.mark.optimised

# These depend on the partition, and have their own tests.
STALE_CASES = {"cached", "cached-no-warmup", "cached-widening"}
STALE_CASES |= {name for name in CASE_NAMES if "stale" in name}
TYPED_CASES = {name for name in CASE_NAMES if name.startswith("types-")}
KERNEL_CASES = [
    "pruned-dropout",
    "dropout-multilabel",
    "dropout-odd-width",
    "dropout-wide",
    "batch-norm-odd-width",
    "class-weight-given",
    "pos-weight-given",
    "adamw-clip-cosine",
    "sage-odd-width",
    "gat-dense-batch-norm",
    "gat-odd-heads",
    "gat-many-heads",
    "gat-wide-heads",
    "gat-citation",
]


@pytest.mark.parametrize("name", sorted({*CASE_NAMES} - STALE_CASES - TYPED_CASES))
def test_one_rank_agrees(halograph, tmp_path, name):
    case = Case(name)
    assert_agree(case.replay(halograph, tmp_path, "--eval-every", 3), case.expected)


@pytest.mark.parametrize(
    "name",
    [
        "undirected",
        "lopsided",
        "unknown-classes",
        "one-layer-residual",
        "normalize-standard",
        "pruned-dropout",
        "dropout-multilabel",
        "dropout-narrow-hidden",
        "gcn-dense-batch-norm",
        "gcn-pruned-batch-norm",
        "gcn-inductive",
        "sage-no-dropout",
        "sage-narrow-hidden",
        "sage-pruned-dense",
        "sage-inductive-dense",
        "gat-attention-dropout",
        "gat-dense-layer-norm",
        "gat-out-heads",
        "gat-pruned",
        "gat-inductive",
        "inductive-pruned",
        "class-weight-balanced",
        "pos-weight-balanced",
        "adamw-clip-cosine",
        "rgcn",
        "rgcn-bases",
        "rgcn-embeddings",
        "gcn-embeddings",
        "pre-linear-batch-norm",
        "pre-linear-embeddings",
        "self-loops",
        "self-loops-weighted",
    ],
)
def test_three_ranks_agree(halograph, tmp_path, name):
    case = Case(name)
    assert_agree(case.replay(halograph, tmp_path, logits=False, ranks=3), case.expected)


@pytest.mark.parametrize(
    ("model", "norm", "residual"),
    list(product(MODELS, ["none", "layer", "batch"], ["plain", "residual"])),
)
def test_every_combination_agrees_on_three_ranks(halograph, tmp_path, model, norm, residual):
    case = Case(f"every-{model}-{norm}-{residual}")
    shared = case.replay(halograph, tmp_path, logits=False, ranks=3)
    assert_agree(shared, case.expected)
    assert_agree(shared, case.replay(halograph, tmp_path, logits=False))


@pytest.mark.parametrize(
    ("name", "ranks"),
    [
        *((f"every-{m}-{norm}-residual", None) for m, norm in product(MODELS, ["none", "layer"])),
        *((f"every-{model}-batch-residual", 3) for model in MODELS),
        *((f"{model}-dense-batch-norm", None) for model in MODELS),
        *((f"{model}-pruned-dense", None) for model in MODELS),
        ("every-gat-none-plain", None),
        ("gat-out-heads", None),
        ("sage-narrow-hidden", None),
        ("pre-linear", None),
        ("pre-linear-no-dropout", None),
    ],
)
def test_unfused_operations_agree(halograph, tmp_path, name, ranks):
    case = Case(name)
    outcome = case.replay(halograph, tmp_path, "--no-fuse", logits=False, ranks=ranks)
    assert_agree(outcome, case.expected)


@pytest.mark.parametrize("factor", [1e-37, 1e29])
def test_only_the_ratios_of_class_weights_count(halograph, tmp_path, factor):
    case = Case("class-weight-given")
    at = case.options.index("--class-weight") + 1
    case.options[at] = ",".join(f"{float(w) * factor:g}" for w in case.options[at].split(","))
    assert_agree(case.replay(halograph, tmp_path, logits=False), case.expected)


def test_the_weight_of_a_class_without_train_nodes_does_not_count(halograph, tmp_path):
    for run, weights in {"plain": "1,2,4,8,1", "extreme": "1e-30,2e-30,4e-30,8e-30,1e30"}.items():
        options = (*SMALL_MODEL, "--class-weight", weights, "--epochs", 3, "-o", tmp_path / run)
        halograph("train", graph_path("rare-classes"), *options)
    assert result_bits(tmp_path / "plain") == result_bits(tmp_path / "extreme")


@pytest.mark.parametrize("kernels", KERNEL_FLAGS)
def test_each_kernel_set_agrees_or_is_refused(halograph, tmp_path, kernels):
    env = {"HALOGRAPH_KERNELS": kernels}
    brief = ("train", graph_path("tiny"), "--epochs", 1, "-o", tmp_path / "brief")
    if kernels not in KERNEL_SETS:
        assert kernels in halograph.error(*brief, env=env)
        return
    assert re.search(rf"1 rank\b.*\b{kernels}\b", halograph(*brief, env=env).stderr)
    for name in KERNEL_CASES:
        case, folder = Case(name), tmp_path / name
        folder.mkdir()
        assert_agree(case.replay(halograph, folder, env=env), case.expected)


def test_the_plan_prunes_and_uses_each_order_of_products(halograph, tmp_path):
    """The fixtures reach these paths, so agreement says something about each."""

    def plan(name):
        case = Case(name)
        halograph("train", case.graph, *case.options, "--epochs", 1, "-o", tmp_path / name)
        log = (tmp_path / name / "rank-0.log").read_text()
        lines = re.findall(r"training layer \d+: \d+ -> \d+, ([a-z ]+), (\d+) of \d+ rows", log)
        return [order for order, _ in lines], [int(rows) for _, rows in lines]

    orders, _ = plan("all-train")
    assert (orders[0], orders[-1]) == ("constant aggregation", "transform first")
    orders, _ = plan("dropout-narrow-hidden")
    assert (orders[0], orders[-1]) == ("transform first", "aggregate first")

    with np.load(graph_path("sparse")) as graph:
        (sources, targets), needed = graph["edge_index"], graph["train_mask"]
    rows = []
    for _ in range(4):
        rows.insert(0, needed.sum())
        needed[sources[needed[targets]]] = True
    assert plan("pruned")[1] == rows


def assert_uniform(values, bound):
    """Kolmogorov and Smirnov's test, and the range."""
    assert np.abs(values).max() <= bound * (1 + 1e-6)
    assert kstest(values.ravel(), "uniform", (-bound, 2 * bound)).pvalue > 1e-4


def test_sage_and_dense_layers_start_as_in_pytorch(halograph, tmp_path):
    options = "--model sage --layers 1 --pre-layers 1 --post-layers 2 --hidden 400 --norm batch"
    halograph("train", graph_path("wide"), *options.split(), "--epochs", 0, "-o", tmp_path / "run")
    weights = read_tensors(tmp_path / "run" / "model.h5")
    drawn = {name: tensor for name, tensor in weights.items() if "norms." not in name}
    assert len({tensor.flat[0] for tensor in drawn.values()}) == len(drawn) == 9
    for name, tensor in drawn.items():
        assert_uniform(tensor, (37 if name.startswith("pre.") else 400) ** -0.5)
    for norm in ("pre_norms.0", "norms.0", "post_norms.0"):
        for name, value in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
            assert (weights[f"{norm}.{name}"] == value).all()


def test_gat_starts_as_in_pyg(halograph, tmp_path):
    options = "--model gat --layers 2 --hidden 600 --heads 20 --out-heads 30 --epochs 0"
    halograph("train", graph_path("wide"), *options.split(), "-o", tmp_path / "run")
    weights = read_tensors(tmp_path / "run" / "model.h5")
    for layer, (fan_in, heads, width) in enumerate([(37, 20, 30), (600, 30, 19)]):
        assert not weights[f"convs.{layer}.bias"].any()
        assert_uniform(weights[f"convs.{layer}.lin.weight"], (6 / (fan_in + heads * width)) ** 0.5)
        source, target = (weights[f"convs.{layer}.att_{end}"] for end in ("src", "dst"))
        assert (source != target).all()
        assert_uniform(np.stack([source, target]), (6 / (heads + width)) ** 0.5)


def test_a_bias_before_batch_norm_has_no_gradient_at_all(halograph, tmp_path):
    options = "--model sage --pre-layers 1 --post-layers 2 --residual --norm batch --hidden 16"
    once = ("--epochs", 1, "--save-gradients", "-o", tmp_path / "run")
    halograph("train", graph_path("directed"), *options.split(), *once, ranks=2)
    for name, gradient in read_tensors(tmp_path / "run" / "gradients.h5").items():
        cancelled = name.endswith("bias") and "norms." not in name and name != "post.1.bias"
        assert gradient.any() != cancelled, name


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", ["directed", "weighted"])
def test_a_model_that_ignores_edge_weights_says_so(halograph, tmp_path, model, name):
    options = ("--model", model, "--hidden", 16, "--epochs", 1, "-o", tmp_path / "run")
    notices = re.findall(
        r"notice: .*weights", halograph("train", graph_path(name), *options).stderr
    )
    assert len(notices) == (name == "weighted" and model != "gcn")


def test_initial_weights_have_pyg_distributions(halograph, tmp_path):
    options = ("--hidden", 200, "--residual", "--epochs", 0)
    halograph("train", graph_path("wide"), *options, "-o", tmp_path / "run")
    weights = read_tensors(tmp_path / "run" / "model.h5")
    for layer, (fan_in, fan_out) in enumerate([(37, 200), (200, 200), (200, 19)]):
        assert not weights[f"convs.{layer}.bias"].any()
        assert 0.5 < np.abs(weights[f"res.{layer}.bias"]).max() * fan_in**0.5 <= 1
        bounds = {"convs.{}.lin.weight": 6 / (fan_in + fan_out), "res.{}.weight": 1 / fan_in}
        unit = [weights[name.format(layer)].ravel() / bound**0.5 for name, bound in bounds.items()]
        for values in unit:
            quantiles = np.quantile(values, np.linspace(0, 1, 9))
            np.testing.assert_allclose(quantiles, np.linspace(-1, 1, 9), atol=0.08)
        assert abs(np.corrcoef(*unit)[0, 1]) < 0.08


@pytest.mark.parametrize("field", ["logits", "gradients", "losses", "evaluations"])
@pytest.mark.parametrize("factor", [1.0005, np.nan])
def test_the_comparison_sees_a_small_fault(field, factor):
    expected = Case("multilabel").expected
    faulty = copy.deepcopy(expected)
    assert_agree(faulty, expected)
    tensors = getattr(faulty, field)
    for tensor in tensors.values() if isinstance(tensors, dict) else [tensors]:
        saved = tensor.copy()
        tensor.flat[np.abs(tensor).argmax()] *= factor
        with pytest.raises(AssertionError):
            assert_agree(faulty, expected)
        tensor[...] = saved


@pytest.mark.parametrize("name", ["hidden-dropout", "gat-attention-dropout"])
def test_the_comparison_sees_other_dropout_masks(halograph, tmp_path, name):
    case = Case(name)
    case.options = " ".join(case.options).replace("--seed 7", "").split()
    with pytest.raises(AssertionError, match="gradient of"):
        assert_agree(case.replay(halograph, tmp_path, "--seed", 1), case.expected)
