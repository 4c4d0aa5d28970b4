"""From the same weights and dropout masks, halograph computes what PyG does."""

import copy
import re
from pathlib import Path

import numpy as np
import pytest
from training import CASE_NAMES, Case, assert_agree, graph_path, read_tensors

# These depend on the partition, and have their own tests.
STALE_CASES = {"cached", "cached-no-warmup", "cached-widening", "stale-dropout"}
KERNEL_FLAGS = {"ref": [], "portable": [], "avx2": ["avx2", "fma"], "avx512": ["avx512f"]}


@pytest.mark.parametrize("name", [name for name in CASE_NAMES if name not in STALE_CASES])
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
    ],
)
def test_three_ranks_agree(halograph, tmp_path, name):
    case = Case(name)
    assert_agree(case.replay(halograph, tmp_path, logits=False, ranks=3), case.expected)


@pytest.mark.parametrize("kernels", KERNEL_FLAGS)
def test_each_kernel_set_agrees_or_is_refused(halograph, tmp_path, kernels):
    env = {"HALOGRAPH_KERNELS": kernels}
    brief = ("train", graph_path("tiny"), "--epochs", 1, "-o", tmp_path / "brief")
    if not set(KERNEL_FLAGS[kernels]) <= set(Path("/proc/cpuinfo").read_text().split()):
        assert kernels in halograph.error(*brief, env=env)
        return
    assert re.search(rf"1 rank\b.*\b{kernels}\b", halograph(*brief, env=env).stderr)
    for name in ("pruned-dropout", "dropout-multilabel", "dropout-odd-width", "dropout-wide"):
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


def test_the_comparison_sees_other_dropout_masks(halograph, tmp_path):
    case = Case("hidden-dropout")
    with pytest.raises(AssertionError, match="gradient of"):
        assert_agree(case.replay(halograph, tmp_path, "--seed", 1), case.expected)
