"""train --memory: the budget is kept, and the results stay as they are."""

import json
import re

import numpy as np
import pytest

from training import assert_close, read_metrics, read_summary, read_tensors, save_graph

NODES, CUDA_ALLOWANCE = 1200, 800e6
COMMON = ("--hidden", 64, "--layers", 5, "--threads", 1)
SHORT = (*COMMON, "--epochs", 3)


def make_parts(halograph, folder, nodes, parts, relations=1):
    random = np.random.default_rng(0)
    edges = np.unique(random.integers(nodes, size=(2, 4 * nodes)), axis=1)
    split = random.choice(3, nodes, p=[0.6, 0.2, 0.2])
    graph = {f"{name}_mask": split == i for i, name in enumerate(("train", "val", "test"))}
    graph |= {"edge_index": edges, "y": random.integers(4, size=nodes)}
    graph["x"] = random.normal(size=(nodes, 6)).astype(np.float32)
    if relations > 1:
        graph["edge_type"] = random.integers(relations, size=edges.shape[1])
    source = save_graph(folder / "graph.npz", graph)
    halograph("partition", source, "--parts", parts, "-o", folder / "parts")
    return folder / "parts"


@pytest.fixture(scope="module")
def parts(halograph, tmp_path_factory):
    return make_parts(halograph, tmp_path_factory.mktemp("budget"), NODES, 2, relations=2)


def dry_run(halograph, parts, *options, ranks=None):
    command = ["train", parts, *options, "--dry-run", "--json", "--ranks", ranks or 1]
    return json.loads(halograph(*command).stdout)


def memory(size):
    return "--memory", f"{int(size) // 1000 + 1}K"


def least_budget(halograph, parts, *options, ranks=None):
    return dry_run(halograph, parts, *options, "--memory", "1K", ranks=ranks)["least_memory_bytes"]


def level_of(done):
    found = re.search(r"recomputes activations, at level (\d+) of", done.stdout + done.stderr)
    return int(found[1]) if found else 0


def assert_same_training(run, free):
    """The model has batch norm's running statistics too."""
    for name, scale in (("gradients.h5", None), ("model.h5", 1)):
        actual = read_tensors(run / name)
        for key, expected in read_tensors(free / name).items():
            assert_close(key, actual[key], expected, scale or max(np.abs(expected).max(), 1e-3))
    for actual, expected in zip(read_metrics(run), read_metrics(free), strict=True):
        assert_close("loss", actual["loss"], expected["loss"], 1)


# Adam would turn the rounding of a gradient near 0 into a whole step.
COMPARED = (*SHORT, "--save-gradients", "--lr", 1e-5)


@pytest.mark.parametrize(
    ("ranks", "model"),
    [
        (None, "gcn --input-dropout 0.2"),
        (None, "sage --norm layer --residual --label-input 0.5"),
        (None, "gat --attn-dropout 0.3 --norm batch --pre-layers 1 --post-layers 1"),
        (None, "rgcn --bases 1 --norm layer --activation elu"),
        (None, "mlp --norm batch --no-fuse"),
        (None, "sage --norm batch --fanouts 2,2,2,2,2 --batch-size 1200"),
        (None, "gcn --jk max --post-layers 2 --norm layer --activation elu --edge-dropout 0.3"),
        (None, "sage --jk cat --post-layers 1 --edge-dropout 0.3"),
        (2, "gcn --norm batch --halo-bits 4"),
        (2, "gat --norm layer --halo-bits 8 --piece-bytes 100000"),
        (2, "sage --residual"),
        (2, "sage --aggregate max --norm layer --halo-bits 8 --piece-bytes 100000"),
        (None, "gin --norm batch --residual"),
        (2, "sage --norm batch --stale auto"),
        (2, "gat --stale auto"),
        (2, "gatv2 --residual --input-dropout 0.2 --stale auto"),
        (2, "gat --stale 2 --stale-warmup 0 --stale-gradients"),
        (2, "rgcn --stale 2 --stale-warmup 0 --halo-bits 8"),
        (2, "sage --norm layer --stale auto"),
    ],
)
def test_recomputing_changes_no_result(halograph, parts, tmp_path, ranks, model):
    options = (*COMPARED, "--model", *model.split())
    command = ("train", parts, *options)
    halograph(*command, "-o", tmp_path / "free", ranks=ranks)
    budget = memory(least_budget(halograph, parts, *options, ranks=ranks))
    assert level_of(halograph(*command, *budget, "-o", tmp_path / "run", ranks=ranks)) > 0
    assert_same_training(tmp_path / "run", tmp_path / "free")
    bound = dry_run(halograph, parts, *options, *budget, ranks=ranks)
    sent = max(epoch["halo_bytes"] for epoch in read_metrics(tmp_path / "run"))
    assert bound["recomputes"] and sent <= sum(bound["exchange_halo_bytes"])


def test_a_smaller_budget_recomputes_more(halograph, parts, tmp_path):
    options = (*COMPARED, "--model", "gat", "--norm", "layer")
    (free,) = dry_run(halograph, parts, *options)["peak_bytes"]
    levels = []
    for i, size in enumerate(np.linspace(free, least_budget(halograph, parts, *options), 6)):
        run = tmp_path / str(i)
        levels.append(level_of(halograph("train", parts, *options, *memory(size), "-o", run)))
        assert_same_training(run, tmp_path / "0")
    assert levels[0] == 0 and levels == sorted(levels) and len(set(levels)) >= 5, levels


def test_smaller_pieces_come_first(halograph, parts, tmp_path):
    options = (*COMPARED, "--model", "sage")
    halograph("train", parts, *options, "-o", tmp_path / "free", ranks=2)
    budget = memory(max(dry_run(halograph, parts, *options, ranks=2)["peak_bytes"]) - 2000)
    done = halograph("train", parts, *options, *budget, "-o", tmp_path / "run", ranks=2)
    assert "smaller pieces" in done.stdout + done.stderr and level_of(done) == 0
    assert_same_training(tmp_path / "run", tmp_path / "free")


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_refusal_names_a_budget_that_does(halograph, parts, tmp_path, ranks):
    command = ("train", parts, *SHORT, "--model", "sage", "-o", tmp_path / "run")
    said = halograph.error(*command, "--memory", "10M", ranks=ranks)
    assert "for each rank" in said and not list(tmp_path.iterdir())
    least = int(re.search(r"give --memory (\d+)M,", said)[1])
    assert "give --memory" in halograph.error(*command, "--memory", f"{least - 2}M", ranks=ranks)
    halograph(*command, "--memory", f"{least}M", ranks=ranks)


def test_a_run_resumes_under_another_budget(halograph, parts, tmp_path):
    options = (*COMMON, "--save-gradients", "--lr", 1e-5, "--model", "gcn", "--norm", "batch")
    halograph("train", parts, *options, "--epochs", 5, "-o", tmp_path / "free")
    halograph("train", parts, *options, "--epochs", 3, "-o", tmp_path / "run")
    more = ("--epochs", 5, "--resume", *memory(least_budget(halograph, parts, *options)))
    resumed = halograph("train", parts, *options, *more, "-o", tmp_path / "run")
    assert level_of(resumed) > 0 and "after epoch 3" in resumed.stdout + resumed.stderr
    assert_same_training(tmp_path / "run", tmp_path / "free")


def test_a_search_has_the_same_trials(halograph, tmp_path):
    parts = make_parts(halograph, tmp_path, 300, 1)
    options = ("--model", "auto", "--epochs", 2, "--threads", 2)
    least = least_budget(halograph, parts, *options)
    command = ("train", parts, *options)
    assert "give --memory" in halograph.error(*command, *memory(least - 2000), "-o", tmp_path / "x")
    runs = [
        halograph(*command, *budget, "-o", tmp_path / name)
        for name, budget in (("free", ()), ("run", memory(least)))
    ]
    free, run = (sorted(re.findall(r"trial \d+ has.*", r.stdout + r.stderr)) for r in runs)
    assert len(free) > 2 and run == free


@pytest.mark.optimised
@pytest.mark.parametrize(
    ("ranks", "model"),
    [
        (None, "gcn --norm batch --layers 6 --hidden 128"),
        (2, "sage --norm layer --layers 6 --hidden 128"),
        (None, "gcn --layers 5 --hidden 256 --structure spectral --search structure-dim=40,41,42"),
    ],
)
def test_the_measured_peak_is_within_it(halograph, tmp_path, ranks, model):
    if halograph.sanitized:
        pytest.skip("a sanitizer takes memory of its own")
    parts = make_parts(halograph, tmp_path, 20000, ranks or 1)
    options = f"--model {model} --epochs 1 --threads 1".split()
    halograph("train", parts, *options, "-o", tmp_path / "free", ranks=ranks)
    least = least_budget(halograph, parts, *options, ranks=ranks)
    halograph("train", parts, *options, *memory(least), "-o", tmp_path / "run", ranks=ranks)
    free, peak = (max(read_summary(tmp_path / run)["peak_rss_mb"]) for run in ("free", "run"))
    assert peak <= least / 1e6 < free


@pytest.mark.parametrize("model", ["sage --norm batch", "gat"])
def test_on_a_gpu_it_limits_the_gpus_memory(halograph, gpus, tmp_path, model):
    parts = make_parts(halograph, tmp_path, 400, 1)
    options = (*COMPARED, "--model", *model.split(), "--device", "cuda")
    halograph("train", parts, *options, "-o", tmp_path / "free", **gpus())
    least = least_budget(halograph, parts, *options)
    command = ("train", parts, *options, "-o", tmp_path / "run")
    assert "on each GPU" in halograph.error(*command, "--memory", "800M", **gpus())
    assert level_of(halograph(*command, *memory(least), **gpus())) > 0
    assert_same_training(tmp_path / "run", tmp_path / "free")
    (free,), (peak,) = (read_summary(tmp_path / run)["peak_device_mb"] for run in ("free", "run"))
    assert peak < free and peak <= round((least - CUDA_ALLOWANCE) / 1e6, 1)
