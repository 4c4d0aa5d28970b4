"""On emulated GPUs, the CUDA back end computes what PyG and the CPU do."""

import numpy as np
import pytest

from emulation import CUDA, LAYOUTS
from test_train_precision import ROUNDOFF, distance, flat, missed_bounds
from training import (
    SMALL_MODEL,
    SPLITS,
    Case,
    assert_agree,
    cluster_parts,
    graph_path,
    load_graph,
    partition,
    predict_logits,
    read_rows,
    read_summary,
    result_bits,
    save_graph,
)


def used(gpus, layout):
    """Each rank's counts. Checks that they talked in the way intended, and gave all back."""
    counts = gpus.counts()
    assert {process["rank"] for process in counts} == set(range(LAYOUTS[layout][0] or 1))
    for process in counts:
        assert process["allocations"] == process["releases"] > 0
        assert (process["nccl_groups"] > 0) == (layout == "nccl")
    return counts


def replay(halograph, gpus, folder, case, layout, *options, logits=False, **how):
    case.write_start(halograph, folder / "start")
    outcome = case.replay(halograph, folder, *CUDA, *options, logits=logits, **gpus(layout), **how)
    used(gpus, layout)
    return outcome


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("every-gcn-none-residual", "alone"),
        ("every-gcn-layer-plain", "nccl"),
        ("every-gcn-batch-residual", "staged"),
        ("every-sage-layer-residual", "alone"),
        ("every-sage-batch-residual", "nccl"),
        ("every-sage-none-plain", "staged"),
        ("sage-max-ties", "nccl"),
        ("gin-residual", "alone"),
        ("thinned-symmetric", "nccl"),
        ("thinned-features", "alone"),
        ("every-gat-batch-residual", "alone"),
        ("every-gat-none-plain", "nccl"),
        ("gatv2-thinned", "nccl"),
        ("every-gat-layer-residual", "staged"),
    ],
)
def test_each_model_agrees_with_pyg_and_the_cpu(halograph, gpus, tmp_path, name, layout):
    """With all dropouts, and with `predict`."""
    case = Case(name)
    outcome = replay(halograph, gpus, tmp_path, case, layout, logits=True)
    assert_agree(outcome, case.expected)
    assert_agree(outcome, case.replay(halograph, tmp_path))


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("cached-one-rank", "alone"),
        ("cached", "nccl"),
        ("cached", "staged"),
        ("gat-stale-out-heads", "nccl"),
    ],
)
def test_stale_halos_follow_the_rule(halograph, gpus, tmp_path, name, layout):
    case, parts = Case(name), cluster_parts(halograph, graph_path("clusters"), tmp_path / "parts")
    case.options += ["--eval-every", "4"]
    outcome = replay(halograph, gpus, tmp_path, case, layout, source=parts)
    assert_agree(outcome, case.expected)
    ranks = LAYOUTS[layout][0]
    assert_agree(outcome, case.replay(halograph, tmp_path, source=parts, logits=False, ranks=ranks))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("dropout-odd-width", ""),
        ("dropout-wide", ""),
        ("pruned-dropout", ""),
        ("class-weight-given", ""),
        ("pos-weight-given", ""),
        ("weight-decay-batch-norm", ""),
        ("adamw-clip-cosine", ""),
        ("no-edges", ""),
        ("sage-inductive-dense", ""),
        ("sage-dense-batch-norm", ""),
        ("gat-odd-heads", ""),
        ("gat-out-heads", ""),
        ("gat-pruned-dense", "--no-fuse"),
        ("every-sage-batch-residual", "--no-fuse"),
    ],
)
def test_other_shapes_and_options_agree(halograph, gpus, tmp_path, name, options):
    case = Case(name)
    assert_agree(replay(halograph, gpus, tmp_path, case, "alone", *options.split()), case.expected)


@pytest.mark.parametrize(
    ("name", "ranks", "devices", "lacking"),
    [
        ("sage-tiny", 5, 5, "nodes"),
        ("gat-tiny", 5, 1, "nodes"),
        ("gat-two-train", 3, 3, "train_nodes"),
        ("no-edges", 2, 2, "edges"),
    ],
)
def test_a_rank_with_nothing_takes_part(halograph, gpus, tmp_path, name, ranks, devices, lacking):
    case = Case(name)
    parts, info = partition(halograph, case.graph, tmp_path / "parts", ranks)
    assert 0 in info[lacking]
    case.write_start(halograph, tmp_path / "start")
    how = {"source": parts, "logits": False, "ranks": ranks, "env": gpus.env(devices=devices)}
    assert_agree(case.replay(halograph, tmp_path, *CUDA, **how), case.expected)
    assert [rank["nccl_groups"] > 0 for rank in gpus.counts()] == [ranks == devices] * ranks


def test_no_message_is_left_in_a_stream_while_features_load(halograph, gpus, tmp_path):
    """Rank 1 alone has more rows to evaluate than to train, so it alone waits for its GPU as they
    load, and the others' halves of the first aggregation must be on their way by then."""
    nodes = np.arange(60)
    graph = {"edge_index": np.stack([nodes, (nodes + 1) % 60]), "y": nodes % 2}
    graph |= {"x": np.eye(60, dtype=np.float32), "train_mask": nodes < 9, "val_mask": nodes >= 9}
    np.save(tmp_path / "parts.npy", np.where(nodes < 9, nodes % 3, 1))
    source, parts = save_graph(tmp_path / "g.npz", graph), tmp_path / "parts"
    halograph("partition", source, "--assignment", tmp_path / "parts.npy", "-o", parts)
    options = (*SMALL_MODEL, "--model", "sage", "--epochs", 1, "--timeout", 20)
    halograph("train", parts, *options, *CUDA, "-o", tmp_path / "run", **gpus("nccl"))
    used(gpus, "nccl")


@pytest.mark.parametrize(
    ("spmm", "layout"),
    [("csr", "alone"), ("csr-fast", "alone"), ("coo-fast", "alone"), ("coo", "nccl")],
)
def test_each_sparse_format_agrees(halograph, gpus, tmp_path, spmm, layout):
    """The real cuSPARSE checks the descriptors."""
    case = Case("dropout-residual")
    case.write_start(halograph, tmp_path / "start")
    how = gpus(layout, cusparse=gpus.real_cusparse())
    outcome = case.replay(halograph, tmp_path, *CUDA, "--spmm", spmm, logits=False, **how)
    assert_agree(outcome, case.expected)
    for process in used(gpus, layout):
        assert [form for form in ("csr", "coo") if process[f"{form}_products"]] == [spmm[:3]]


@pytest.mark.parametrize(
    ("version", "options", "form", "notice"),
    [
        (12603, "--precision bf16", None, None),
        (12703, "--spmm csr --precision bf16", "csr", None),
        (12603, "--spmm coo", "coo", None),
        (12603, "--spmm csr", "csr", "same bits"),
        (12700, "--spmm coo --precision fp16", None, "wrong 16-bit products"),
    ],
)
def test_known_faults_of_cusparse(halograph, gpus, tmp_path, version, options, form, notice):
    train = ("train", graph_path("directed"), *SMALL_MODEL, *CUDA, "--epochs", 1, *options.split())
    env = gpus.env() | {"EMULATED_CUSPARSE_VERSION": version}
    lines = halograph(*train, "-o", tmp_path / "run", env=env).stderr.splitlines()
    assert [notice in line for line in lines if "cuSPARSE" in line] == [True] * bool(notice)
    [process] = gpus.counts()
    assert [name for name in ("csr", "coo") if process[f"{name}_products"]] == [form] * bool(form)


@pytest.mark.parametrize("spmm", [(), ("--spmm", "coo")])
def test_a_repeated_run_gives_the_same_bits(halograph, gpus, tmp_path, spmm):
    """The stand-ins for the fast algorithms add in another order in each process."""
    train = ("train", graph_path("weighted"), *SMALL_MODEL, *CUDA, *spmm, "--epochs", 3)
    for run in ("first", "second"):
        halograph(*train, "-o", tmp_path / run, **gpus())
    assert result_bits(tmp_path / "first") == result_bits(tmp_path / "second")


@pytest.mark.parametrize(
    ("name", "precision", "layout"),
    [
        ("every-gcn-layer-residual", "bf16", "nccl"),
        ("every-gcn-batch-residual", "fp16", "alone"),
        ("every-sage-batch-residual", "bf16", "alone"),
        ("every-sage-layer-residual", "fp16", "staged"),
        ("every-gat-layer-residual", "bf16", "alone"),
        ("every-gat-batch-residual", "fp16", "alone"),
    ],
)
def test_16_bit_rows_follow_the_cpu(halograph, gpus, tmp_path, name, precision, layout):
    case, how = Case(name), {"precision": precision, "logits": layout == "alone"}
    outcome = replay(halograph, gpus, tmp_path, case, layout, **how)
    assert not missed_bounds(outcome, case.replay(halograph, tmp_path, **how), precision)
    assert not missed_bounds(outcome, case.expected, precision)
    assert distance(flat(outcome.gradients), flat(case.expected.gradients)) > ROUNDOFF["fp16"] / 8


@pytest.mark.parametrize("name", ["every-gcn-layer-residual", "gat-out-heads"])
def test_tf32_follows_the_cpu_as_closely_as_fp16(halograph, gpus, tmp_path, name):
    """The two have the same mantissa. The CPU has no tf32."""
    case = Case(name)
    outcome = replay(halograph, gpus, tmp_path, case, "alone", precision="tf32", logits=True)
    exact = case.replay(halograph, tmp_path)
    assert not missed_bounds(outcome, exact, "fp16")
    assert distance(outcome.logits, exact.logits) > ROUNDOFF["fp16"] / 8


@pytest.mark.parametrize(
    ("graph", "options", "layout"),
    [
        ("unknown-classes", "", "alone"),
        ("rare-classes", "", "staged"),
        ("unknown-labels", "--tune-threshold", "nccl"),
        ("two-classes", "--threshold tuned --select macro_f1", "staged"),
    ],
)
def test_metrics_and_predictions_are_those_of_the_cpu(
    halograph, gpus, tmp_path, graph, options, layout
):
    source, cpu, cuda = graph_path(graph), tmp_path / "cpu", tmp_path / "cuda"
    if graph == "two-classes":
        arrays = load_graph("directed")
        source = save_graph(tmp_path / "graph.npz", arrays | {"y": np.int64(arrays["y"] == 1)})
    scored = (*SMALL_MODEL, "--epochs", 4, "--metrics", "roc_auc,average_precision")
    for run, how in {cpu: {}, cuda: gpus(layout)}.items():
        device = ("--device", run.name)
        halograph("train", source, *scored, *options.split(), *device, "-o", run, **how)
        halograph("predict", source, "--from", run, *device, "-o", f"{run}.csv", **how)
    used(gpus, layout)
    for split in SPLITS:
        assert read_summary(cuda)[split] == pytest.approx(read_summary(cpu)[split], abs=1e-4)
    for name in ("{}/classes.csv", "{}/confusion.json", "{}.csv"):
        actual, expected = (read_rows(tmp_path / name.format(run.name)) for run in (cuda, cpu))
        for row, expected_row in zip(actual, expected, strict=True):
            assert with_numbers(row) == pytest.approx(with_numbers(expected_row), abs=2e-4)


def with_numbers(row):
    def parse(cell):
        try:
            return float(cell)
        except ValueError:
            return cell

    return {name: parse(cell) for name, cell in row.items()}


@pytest.mark.parametrize(
    ("options", "layout"),
    [
        ("--model gcn --stale 2 --spmm coo", "alone"),
        ("--model sage --norm layer --clip 1 --precision bf16", "alone"),
        ("--model gat --norm batch --attn-dropout 0.2 --precision fp16", "alone"),
        ("--model gcn --norm batch --stale 2", "nccl"),
        ("--model gat", "nccl"),
    ],
)
def test_an_epoch_allocates_nothing_and_waits_once(halograph, gpus, tmp_path, options, layout):
    """Each run evaluates once, and writes one checkpoint, which is smaller at epoch 0.

    Allocations include descriptors, events and pinned memory. A CUDA graph is two handles, and
    test_cuda_graphs.py shows that each is made once.
    """
    train, epochs = ("train", graph_path("directed"), *SMALL_MODEL, *CUDA, *options.split()), 4
    counts = []
    for length in (0, 1, 1 + epochs):
        halograph(*train, "--epochs", length, "-o", tmp_path / str(length), **gpus(layout))
        counts.append(used(gpus, layout))
    for idle, brief, busy in zip(*counts, strict=True):
        assert busy["kernels"] > idle["kernels"]
        assert busy["allocations"] - 2 * busy["graphs"] == idle["allocations"]
        assert busy["host_waits"] - brief["host_waits"] <= epochs


def test_the_summary_has_the_devices_memory_and_times(halograph, gpus, tmp_path):
    options = ("--hidden", 256, "--layers", 2, "--epochs", 2, "-o", tmp_path / "run")
    halograph("train", graph_path("lopsided"), *CUDA, *options, **gpus("nccl"))
    summary = read_summary(tmp_path / "run")
    peaks = [process["peak_bytes"] / 1e6 for process in used(gpus, "nccl")]
    assert summary["peak_device_mb"] == pytest.approx(peaks, abs=0.051)
    for phase in ("forward", "loss", "backward", "halo_wait", "all_reduce", "optimizer"):
        assert summary["phases"][phase]["mean"] > 0, phase
    assert sum(map(sum, summary["traffic"]["halo_bytes"])) == summary["halo_bytes"] > 0
    assert "Allocated on the GPU" in (tmp_path / "run" / "report.html").read_text()


@pytest.mark.parametrize(
    ("name", "options", "layout"),
    [
        ("directed", "--model sage", "nccl"),
        ("edge-features", "--model gcn --inductive", "alone"),
        ("bare", "--model gcn", "alone"),
        (
            "unknown-labels",
            "--model sage --fanouts 3,3 --batch-size 16 --features-on host",
            "alone",
        ),
    ],
)
def test_labels_as_inputs_agree_with_the_cpu(halograph, gpus, tmp_path, name, options, layout):
    words = ("train", graph_path(name), *SMALL_MODEL, "--label-input=0.5", "--epochs=3")
    cpu, gpu = tmp_path / "cpu", tmp_path / "gpu"
    halograph(*words, *options.split(), "-o", cpu)
    halograph(*words, *options.split(), *CUDA, "-o", gpu, **gpus(layout))
    used(gpus, layout)
    for split in SPLITS:
        wanted = read_summary(cpu)[split]["loss"]
        assert read_summary(gpu)[split]["loss"] == pytest.approx(wanted, rel=1e-4)
    found = predict_logits(halograph, graph_path(name), cpu, *CUDA, **gpus(layout))
    np.testing.assert_allclose(found, predict_logits(halograph, graph_path(name), cpu), atol=1e-4)
