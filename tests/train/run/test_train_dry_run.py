"""train --dry-run against real runs, and the manifest's counts that it rests on."""

import json
import shutil

import h5py
import numpy as np
import pytest

from training import part_nodes, read_metrics, read_summary, save_graph, snapshot

NODES, PARTS, HOPS = 400, 3, 8
CUDA_ALLOWANCE = 800e6
MODEL = ("--hidden", 24, "--threads", 1)


def dry_run(halograph, source, *options):
    return json.loads(halograph("train", source, *options, "--dry-run", "--json").stdout)


@pytest.fixture(scope="module")
def graph():
    """Directed and sparse, with few train nodes, so that every layer is pruned."""
    random = np.random.default_rng(0)
    edges = random.integers(NODES, size=(2, 2 * NODES))
    edges[1, :30] = edges[0, :30]
    y, split = random.integers(-1, 5, NODES), random.choice(4, NODES, p=[0.8, 0.04, 0.06, 0.1])
    masks = {f"{name}_mask": split == i + 1 for i, name in enumerate(("train", "val", "test"))}
    x = random.normal(size=(NODES, 10)).astype(np.float32)
    return {"edge_index": np.unique(edges, axis=1), "x": x, "y": y, **masks}


@pytest.fixture(scope="module")
def parts(halograph, graph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dry")
    halograph("import", save_graph(folder / "graph.npz", graph), "-o", folder / "graph.h5")
    halograph("partition", folder / "graph.h5", "--parts", PARTS, "-o", folder / "parts")
    return folder / "parts"


def test_the_manifest_counts_what_each_hop_reaches(graph, parts):
    sources, targets = graph["edge_index"]
    owner = np.empty(NODES, int)
    for part, nodes in enumerate(part_nodes(parts)):
        owner[nodes] = part
    levels = []
    for mask in (graph["train_mask"], graph["train_mask"] | graph["val_mask"] | graph["test_mask"]):
        level = mask & (graph["y"] >= 0)
        for _ in range(HOPS):
            levels.append(level)
            level = level | np.isin(np.arange(NODES), sources[level[targets]])

    def count(level):
        into = level[targets]
        cut = into & (owner[sources] != owner[targets])
        user, used = np.unique([owner[targets[cut]], sources[cut]], axis=1)
        loops = targets[into & (sources == targets)]
        ends = [owner[level], owner[targets[into]], owner[loops], owner[targets[cut]], user]
        return [np.bincount(e, minlength=PARTS) for e in [*ends, owner[sources[cut]], owner[used]]]

    expected = [count(level) for level in [*levels, np.ones(NODES, bool)]]
    with h5py.File(parts / "manifest.h5") as manifest:
        np.testing.assert_array_equal(manifest["reach"], np.transpose(expected, (2, 0, 1)))
        assert not manifest.attrs["symmetric"]


@pytest.mark.parametrize(
    ("ranks", "exact", "options"),
    [
        (3, True, "--plain-halo --model sage --norm layer --halo-bits 8 --stale 2"),
        (3, True, "--model gat --precision bf16 --pre-layers 1 --stale 2 --stale-gradients"),
        (3, True, "--model gcn --plain-halo --label-input 0.5"),
        (2, False, "--norm batch"),
        (3, True, "--model rgcn --plain-halo"),
        (2, False, "--model sage --fanouts 2,-1,2 --batch-size 5"),
    ],
)
def test_bytes_are_bounded_and_exact_for_a_plain_halo(
    halograph, parts, tmp_path, ranks, exact, options
):
    options = (*MODEL, *options.split(), "--epochs", 3)
    bound = dry_run(halograph, parts, *options, "--ranks", ranks)
    halograph("train", parts, *options, "-o", tmp_path / "run", ranks=ranks)
    period = read_metrics(tmp_path / "run")[1:]
    sent = [epoch["halo_bytes"] for epoch in period]
    for name, measured in [("exchange_halo_bytes", max(sent)), ("halo_bytes", np.mean(sent))]:
        assert 0 < measured <= sum(bound[name])
        assert not exact or sum(bound[name]) <= measured + ranks
    assert period[0]["reduce_bytes"] <= sum(bound["reduce_bytes"]) <= period[0]["reduce_bytes"] + 99


@pytest.mark.parametrize(
    "model",
    [
        "sage",
        "sage --aggregate max",
        "gcn --edge-dropout 0.3 --jk max",
        "gat",
        "gatv2",
        "rgcn",
        "sage --fanouts 3,3",
        "gcn --label-input 0.5",
        "mlp --structure spectral",
    ],
)
def test_a_gpus_own_allocations_are_bounded(halograph, gpus, parts, tmp_path, model):
    options = f"--model {model} --hidden 64 --layers 2 --epochs 1 --device cuda".split()
    (bound,) = dry_run(halograph, parts, *options, "--ranks", 1)["peak_device_bytes"]
    halograph("train", parts, *options, "-o", tmp_path / "run", **gpus())
    (peak,) = read_summary(tmp_path / "run")["peak_device_mb"]
    assert 0 < peak <= round((bound - CUDA_ALLOWANCE) / 1e6, 1)


def test_memory_names_the_fewest_ranks_and_nothing_is_written(halograph, parts, tmp_path):
    wide = ("--hidden", 65536, "--norm", "batch", "--layers", 2, "--threads", 1)
    before = snapshot(parts.parent)
    alone = dry_run(halograph, parts, *wide, "--ranks", 1, "--memory", "1M", "-o", tmp_path / "run")
    assert alone["fewest_ranks"] is None and alone["halo_bytes"] == alone["reduce_bytes"] == [0]
    kilobytes = alone["peak_bytes"][0] // 1000
    assert dry_run(halograph, parts, *wide, "--memory", f"{kilobytes + 1}K")["fewest_ranks"] == 1
    shared = dry_run(halograph, parts, *wide, "--memory", f"{kilobytes - 1}K")
    assert shared["fewest_ranks"] == shared["ranks"] > 1
    assert max(shared["peak_bytes"]) <= shared["memory_bytes"]
    table = halograph("train", parts, "--dry-run", "--device", "cuda", "--memory", "1M").stdout
    assert "on its GPU" in table and "no number of ranks up to 3 fits 1.0 MB of GPU" in table
    assert snapshot(parts.parent) == before and not snapshot(tmp_path)


def test_a_manifest_without_reach_gives_looser_bounds(halograph, parts, tmp_path):
    old, exact = shutil.copytree(parts, tmp_path / "old"), dry_run(halograph, parts, *MODEL)
    with h5py.File(old / "manifest.h5", "r+") as manifest:
        manifest["reach"][1, 0, 0] = NODES
    assert "impossible" in halograph.error("train", old, "--dry-run")
    with h5py.File(old / "manifest.h5", "r+") as manifest:
        del manifest["reach"], manifest.attrs["symmetric"]
    loose = dry_run(halograph, old, *MODEL)
    for name in ("peak_bytes", "halo_bytes"):
        assert np.greater(loose[name], exact[name]).all()


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("parts", "--ranks 2 -o run", "--ranks has no effect without --dry-run"),
        ("parts", "--memory 1M -o run", "give --memory"),
        ("parts", "--dry-run --ranks 4", "--parts 4"),
        ("graph.h5", "--dry-run --ranks 2", "halograph partition"),
        ("graph.npz", "--dry-run", "halograph import"),
        ("parts", "--dry-run --tune-threshold", "--tune-threshold is for a label matrix"),
    ],
)
def test_refusals(halograph, parts, tmp_path, name, options, said):
    assert said in halograph.error("train", parts.parent / name, *options.split(), cwd=tmp_path)


@pytest.mark.parametrize(
    ("like", "options"),
    [
        ("mag", "--model rgcn --bases 2 --precision bf16 --inductive"),
        ("mag", "--model gat --fanouts 3,-1,3 --device cuda --features-on host --feature-cache .5"),
        ("yelp", "--model mlp --fanouts 2,2,2 --tune-threshold"),
    ],
)
def test_wider_layers_count_for_more_with_any_input(halograph, tmp_path, like, options):
    halograph("synth", "--like", like, "--scale", 0.002, "-o", tmp_path / "graph.h5")
    halograph("partition", tmp_path / "graph.h5", "--parts", 2, "-o", tmp_path / "parts")
    narrow, wide = (
        dry_run(halograph, tmp_path / "parts", *options.split(), "--hidden", hidden)
        for hidden in (16, 1024)
    )
    for name in narrow.keys() & {"peak_bytes", "peak_device_bytes", "reduce_bytes"}:
        assert np.less(narrow[name], wide[name]).all()


def test_billions_of_edges_are_counted_and_never_allocated(halograph, parts, tmp_path):
    huge, times = shutil.copytree(parts, tmp_path / "huge"), 2_000_000
    with h5py.File(huge / "manifest.h5", "r+") as manifest:
        for name in ("total_nodes", "total_edges"):
            manifest.attrs[name] = manifest.attrs[name] * times
        for counts in manifest.values():
            counts[...] = counts[...] * times
    for options in ("--metrics roc_auc", "--model rgcn --inductive", "--fanouts 5,5,5"):
        bound = dry_run(halograph, huge, *options.split(), "--hidden", 4096, "--ranks", 1)
        assert bound["edges"][0] > 1e9 and bound["peak_bytes"][0] > 1e12


@pytest.fixture(scope="module")
def larger(halograph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("larger")
    halograph("synth", "--like", "arxiv", "--scale", 0.2, "-o", folder / "graph.h5")
    halograph("partition", folder / "graph.h5", "--parts", 2, "-o", folder / "parts")
    halograph("synth", "--like", "products", "--scale", 0.01, "-o", folder / "dense.h5")
    halograph("partition", folder / "dense.h5", "--parts", 1, "-o", folder / "dense")
    halograph("synth", "--like", "mag", "--scale", 0.02, "-o", folder / "typed.h5")
    halograph("partition", folder / "typed.h5", "--parts", 2, "-o", folder / "typed")
    return folder


@pytest.mark.scores
@pytest.mark.parametrize(
    ("name", "ranks", "most", "options"),
    [
        ("parts", 1, 1.15, "--model gcn"),
        ("dense", 1, 1.15, "--model gcn"),  # aggregates in place
        # The bound has every trial in memory at once, which a search this short never has.
        ("parts", 1, 4.5, "--model auto"),
        ("parts", 2, 4.5, "--model auto"),
        ("parts", 1, 1.15, "--model gat --hidden 128 --metrics roc_auc"),
        ("parts", 1, 1.15, "--model gatv2 --hidden 64 --layers 2 --residual"),
        ("parts", 1, 1.15, "--model sage --norm batch --precision bf16 --input-dropout 0.1"),
        ("parts", 2, 1.3, "--model gcn --stale 2 --stale-gradients --halo-bits 8"),
        ("parts", 2, 1.4, "--model gcn --stale auto"),
        ("graph.h5", 1, 1.5, "--inductive --layers 2"),
        ("parts", 1, 1.15, "--model mlp"),
        ("dense", 1, 1.3, "--model gcn --edge-dropout 0.2 --jk cat --hidden 32"),
        ("parts", 1, 1.4, "--hidden 16 --structure spectral --normalize-features quantile"),
        ("typed", 2, 2.5, "--model sage --layers 2 --hidden 16 --structure spectral --inductive"),
        ("parts", 1, 1.6, "--model rgcn --layers 2"),
        ("parts", 1, 2, "--model sage --fanouts 10,5 --layers 2 --batch-size 8192"),
        ("parts", 2, 2.5, "--fanouts 5,5 --layers 2 --hidden 64 --eval-fanouts 5,5"),
        ("typed", 1, 1.15, "--model sage --layers 2 --hidden 64"),
        ("typed", 1, 4.5, "--model rgcn --layers 2 --hidden 64 --embedding-dim 128"),
        ("typed", 2, 4.5, "--model rgcn --layers 2 --hidden 64 --bases 3"),
        ("typed.h5", 1, 4.5, "--model rgcn --layers 2 --hidden 32 --fanouts 5,5"),
    ],
)
def test_the_peak_is_bounded_closely(halograph, larger, tmp_path, name, ranks, most, options):
    options = (*options.split(), "--threads", 1, "--epochs", 2, "--checkpoint-every", 1)
    command = ("train", larger / name, *options, "-o", tmp_path / "run")
    bound = json.loads(halograph(*command, "--dry-run", "--ranks", ranks, "--json").stdout)
    halograph(*command, ranks=ranks if ranks > 1 else None)
    ratios = np.divide(bound["peak_bytes"], read_summary(tmp_path / "run")["peak_rss_mb"]) / 1e6
    assert ratios.min() >= 1, ratios
    assert ratios.max() <= most, ratios


@pytest.mark.scores
def test_a_checkpoint_of_kept_rows_costs_the_first_rank_little(halograph, larger, tmp_path):
    """It writes six arrays for a layer. One that is open takes up to 10 MB, and four take 19."""
    halograph("partition", larger / "dense.h5", "--parts", 2, "-o", tmp_path / "parts")
    options = ("--model", "gcn", "--layers", 3, "--hidden", 256, "--stale", "auto", "--epochs", 1)
    halograph("train", tmp_path / "parts", *options, "-o", tmp_path / "run", ranks=2)
    first, second = read_summary(tmp_path / "run")["peak_rss_mb"]
    assert first - second < 13
