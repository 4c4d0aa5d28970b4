"""On emulated GPUs, sampled training samples on the device and recycles its memory."""

import numpy as np
import pytest

from emulation import CUDA
from training import (
    SMALL_MODEL,
    SPLITS,
    graph_path,
    read_metrics,
    read_rows,
    read_summary,
    result_bits,
    save_graph,
)

ON_HOST = (*CUDA, "--features-on", "host")
NODES = 600


def optimised(*values):
    return pytest.param(*values, marks=pytest.mark.optimised)


@pytest.fixture(autouse=True)
def spare_the_sanitizers(request, halograph):
    if halograph.sanitized and request.node.get_closest_marker("optimised"):
        pytest.skip("too slow under sanitizers")


@pytest.fixture
def hub(tmp_path):
    """Weighted and with loops. Node 5 hears all, which fills three of a sampler's pieces."""
    rng, nodes = np.random.default_rng(0), np.arange(NODES)
    edges = [rng.integers(0, 60, (2, 300)), [nodes, 0 * nodes + 5], [nodes[::3], nodes[::3]]]
    edges = np.unique(np.concatenate(edges, axis=1), axis=1)
    graph = {"edge_index": edges, "edge_weight": rng.random(edges.shape[1], np.float32) + 0.5}
    graph |= {"x": rng.standard_normal((NODES, 4), np.float32), "y": nodes % 3}
    graph |= {f"{split}_mask": nodes // 24 == i for i, split in enumerate(SPLITS)}
    return save_graph(tmp_path / "hub.npz", graph)


def losses(run):
    return [line["loss"] for line in read_metrics(run)]


@pytest.mark.parametrize(
    ("model", "options", "ranks"),
    [
        ("gcn", "--fanouts 3,2 --eval-fanouts=-1,2", 2),
        optimised("gcn", "--fanouts=-1,256 --inductive", 1),
        optimised("sage", "--fanouts 3,2", 1),
        optimised("sage", "--fanouts 2,-1 --eval-fanouts 2,300", 2),
        optimised("gat", "--fanouts 3,2 --eval-fanouts 2,2", 1),
        optimised("rgcn", "--fanouts 3,2", 1),
        optimised("rgcn", "--fanouts=-1,2 --eval-fanouts 3,3", 2),
    ],
)
def test_the_device_draws_what_the_host_does(halograph, gpus, tmp_path, hub, model, options, ranks):
    """The host samples where the graph cannot be pinned: here, all but its offsets."""
    source, nodes = (graph_path("bare-relations"), 100) if model == "rgcn" else (hub, NODES)
    train = ("train", source, *SMALL_MODEL, *ON_HOST, "--model", model, *options.split())
    counts = {}
    for side, limit in {"device": 1 << 20, "host": 8 * (nodes + 1) // ranks}.items():
        how = {"ranks": ranks, "env": gpus.env(devices=ranks, registrable=limit)}
        done = halograph(*train, "--epochs", 1, "--batch-size", 16, "-o", tmp_path / side, **how)
        assert ("cannot pin" in done.stderr) == (side == "host")
        counts[side] = gpus.counts()
    assert result_bits(tmp_path / "device") == result_bits(tmp_path / "host")
    for device, host in zip(counts["device"], counts["host"], strict=True):
        assert host["mapped_kernels"] == host["side_kernels"] == 0
        # The sampler's thread samples for the steps. The main one does for the evaluation, besides
        # loading two kernels for each of them.
        assert device["mapped_kernels"] - 4 > device["side_kernels"] > 0
        assert (device["nccl_groups"] > 0) == (ranks > 1)
        assert all(each["allocations"] == each["releases"] for each in (device, host))


@pytest.mark.optimised
def test_predict_draws_from_the_graph_where_it_lies(halograph, gpus, tmp_path, hub):
    run, tables = tmp_path / "run", []
    halograph("train", hub, *SMALL_MODEL, "--epochs", 2, "--device", "cpu", "-o", run)
    for name, device in {"cpu": ("--device", "cpu"), "cuda": ON_HOST}.items():
        halograph("predict", hub, "--from", run, *device, "-o", tmp_path / f"{name}.csv", **gpus())
        rows = read_rows(tmp_path / f"{name}.csv")
        tables.append([[float(row[key]) for key in row if key != "split"] for row in rows])
    np.testing.assert_allclose(*tables, atol=2e-4)
    counts, edges = gpus.counts()[-1], np.load(hub)["edge_weight"].size
    assert counts["mapped_kernels"] > 2
    # Offsets; sources and weights; dataset indices and loop places.
    assert counts["registered_bytes"] == 8 * (NODES + 1) + 8 * edges + 8 * NODES


# A passage of sampler.c, what replaces it, and what must come of that.
MUTATIONS = {
    "another key": (
        "job.sample.key = sample->key;",
        "job.sample.key = sample->key + 1;",
        "losses differ",
    ),
    "no GPU is chosen": ("CUDA(cudaSetDevice(gpu.ordinal));", "", "this thread's cudaSetDevice"),
    "the host's address": (
        "    return STATUS_OK;",
        "sampler->job.graph.sources = graph->sources; return STATUS_OK;",
        "points to host memory",
    ),
    "kernels load late": ("run(sampler, sampler->job);", "", "first launch on a second thread"),
    "sampling allocates": (
        "SampleJob job = sampler->job;",
        "SampleJob job = sampler->job; CUDA(cudaMalloc((void **)&job.places, 4096));",
        "an allocation on a second thread",
    ),
    "the operations' stream": (
        "launch_sample_rows(job, sampler->stream);",
        "launch_sample_rows(job, job.edges > 0 ? gpu.stream : sampler->stream);",
        "lacks a stream of its own",
    ),
}


@pytest.mark.optimised
@pytest.mark.parametrize("fault", MUTATIONS)
def test_a_fault_in_the_sampler_is_caught(halograph, gpus, tmp_path, fault):
    right, wrong, symptom = MUTATIONS[fault]
    train = ("train", graph_path("weighted"), *SMALL_MODEL, "--fanouts", "3,2", "--epochs", 2)
    gpus.mutate("sampler.c", right, wrong)
    with pytest.raises(AssertionError, match=symptom):
        halograph(*train, *ON_HOST, "-o", tmp_path / "cuda", **gpus())
        halograph(*train, "--device", "cpu", "-o", tmp_path / "cpu")
        on_cpu = pytest.approx(losses(tmp_path / "cpu"), abs=1e-4)
        assert losses(tmp_path / "cuda") == on_cpu, "losses differ"


@pytest.mark.parametrize(
    ("graph", "options", "layout"),
    [
        optimised("weighted", "--model gcn --features-on host --feature-cache 0.2", "alone"),
        optimised("directed", "--model gat", "staged"),
        optimised("bare-relations", "--model rgcn --features-on host --precision bf16", "nccl"),
    ],
)
def test_steps_after_warm_up_take_no_memory_from_cuda(
    halograph, gpus, tmp_path, graph, options, layout
):
    """Nor streams or events. A block's cuSPARSE descriptors are plain host memory."""
    train = ("train", graph_path(graph), *SMALL_MODEL, *CUDA, *options.split(), "--fanouts", "3,2")
    counts = []
    for epochs in (2, 6):
        how = ("--epochs", epochs, "--batch-size", 16, "--eval-every", 2, "--force")
        halograph(*train, *how, "-o", tmp_path / "run", **gpus(layout))
        counts.append(gpus.counts())
    for brief, busy in zip(*counts, strict=True):
        assert busy["kernels"] > 2 * brief["kernels"] and busy["allocations"] == busy["releases"]
        taken = [each["allocations"] - each["descriptors"] for each in (brief, busy)]
        assert taken[0] == taken[1]
    peaks = [process["peak_bytes"] / 1e6 for process in counts[1]]
    assert read_summary(tmp_path / "run")["peak_device_mb"] == pytest.approx(peaks, abs=0.051)
