"""`--profile` changes no result, and what it counts and draws is right."""

import json
from collections import Counter
from itertools import pairwise

import pytest

from training import (
    SMALL_MODEL,
    graph_path,
    load_graph,
    partition,
    read_metrics,
    read_rows,
    result_bits,
)

# All its nodes train, so that no layer is pruned.
GRAPH = graph_path("all-train")
NODES, FEATURES, HIDDEN, CLASSES = 100, 12, 16, 5
EPOCHS = 4
BRIEF = (*SMALL_MODEL, "--epochs", EPOCHS, "--eval-every", 2)


def read_profile(run):
    rows = read_rows(run / "profile.csv")
    table = {(row.pop("phase"), row.pop("layer"), row.pop("operation")): row for row in rows}
    assert len(table) == len(rows)
    return {key: {name: float(cell) for name, cell in row.items()} for key, row in table.items()}


def read_lanes(run):
    """Each rank's events."""
    events = json.loads((run / "trace.json").read_text())["traceEvents"]
    names = [event for event in events if event["ph"] == "M"]
    assert {event["name"] for event in names} == {"thread_name"}
    assert [event["args"]["name"] for event in names] == [f"rank {r}" for r in range(len(names))]
    lanes = {(event["pid"], event["tid"]): [] for event in names}
    assert len(lanes) == len(names)
    for event in events:
        if event["ph"] != "M":
            assert event["ph"] == "X"
            lanes[event["pid"], event["tid"]].append(event)
    return list(lanes.values())


def assert_consistent(run, ranks):
    """The table, the trace and the epochs' own records tell the same story."""
    table, lanes, metrics = read_profile(run), read_lanes(run), read_metrics(run)
    assert len(lanes) == ranks
    for lane in lanes:
        assert lane and all(event["ts"] >= 0 and event["dur"] >= 0 for event in lane)
        assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in pairwise(lane))

    calls, microseconds = Counter(), Counter()
    for event in (event for lane in lanes for event in lane):
        key = event["cat"], str(event["args"].get("layer", "")), event["name"]
        calls[key] += 1
        microseconds[key] += event["dur"]
    assert calls.keys() == table.keys()
    evaluations = max(sum("train" in line for line in metrics), 1)
    for key, row in table.items():
        passes = ranks * (evaluations if key[0] == "evaluation" else len(metrics))
        assert row["calls"] * passes == pytest.approx(calls[key], rel=1e-5), key
        # Each event is cut to whole microseconds.
        slack = calls[key] + 1e-5 * microseconds[key]
        assert row["seconds"] * passes * 1e6 == pytest.approx(microseconds[key], abs=slack), key

    stepping = sum(row["seconds"] for key, row in table.items() if key[0] != "evaluation")
    assert stepping * len(metrics) <= sum(line["seconds"] for line in metrics)


def counted(run, rate):
    """Of one epoch or evaluation, over all ranks."""
    table = read_profile(run)
    return {key: row[rate] * row["seconds"] * 1e9 for key, row in table.items() if row[rate]}


def entries_with_loops():
    sources, targets = load_graph("all-train")["edge_index"]
    return (sources != targets).sum() + NODES


@pytest.mark.parametrize(
    ("options", "ranks"),
    [
        ("--model gcn --residual", None),
        ("--model sage --norm layer --precision fp16", None),
        ("--model gat --norm batch", 3),
    ],
)
def test_profiling_changes_no_bit(halograph, tmp_path, options, ranks):
    train = ("train", graph_path("directed"), *BRIEF, *options.split())
    plain = halograph(*train, "-o", tmp_path / "plain", ranks=ranks)
    profiled = halograph(*train, "--profile", "-o", tmp_path / "run", ranks=ranks)
    assert result_bits(tmp_path / "run") == result_bits(tmp_path / "plain")
    assert_consistent(tmp_path / "run", ranks or 1)
    assert "GFLOP/s" in profiled.stdout and "GFLOP/s" not in plain.stdout
    files = [{path.name for path in (tmp_path / run).iterdir()} for run in ("run", "plain")]
    assert files[0] - files[1] == {"profile.csv", "trace.json"}


@pytest.mark.parametrize(("options", "ranks"), [((), None), (("--no-fuse",), None), ((), 3)])
def test_a_gcns_flops_are_those_counted_by_hand(halograph, tmp_path, options, ranks):
    run = tmp_path / "run"
    halograph("train", GRAPH, *BRIEF, *options, "--profile", "-o", run, ranks=ranks)
    halo_rows = read_metrics(run)[0]["halo_bytes"] / (2 * 4 * CLASSES)  # there and back
    assert (halo_rows > 0) == (ranks == 3)
    first, second = 2 * NODES * FEATURES * HIDDEN, 2 * NODES * HIDDEN * CLASSES
    aggregation = 2 * (entries_with_loops() + halo_rows) * CLASSES
    # The features are aggregated before the first epoch, and get no gradient.
    forward = {("0", "linear"): first, ("1", "linear"): second, ("1", "spmm"): aggregation}
    expected = {
        **{(phase, *key): n for key, n in forward.items() for phase in ("forward", "evaluation")},
        ("backward", "1", "spmm"): aggregation,
        ("backward", "1", "linear_backward"): 2 * second,
        ("backward", "0", "linear_backward"): first,
    }
    assert counted(run, "gflop_per_s") == pytest.approx(expected, rel=1e-4)
    # A bias, ReLU and dropout.
    passes = read_profile(run).get(("forward", "0", "map"), {"calls": 0})["calls"]
    assert passes == (3 if options else 0)


def test_a_gats_flops_are_those_counted_by_hand(halograph, tmp_path):
    options = ("--model", "gat", "--layers", 1, "--epochs", EPOCHS, "--profile")
    halograph("train", GRAPH, *options, "-o", tmp_path / "run")
    product, gather = 2 * NODES * FEATURES * CLASSES, 2 * entries_with_loops() * CLASSES
    forward = {"linear": product, "attention_scores": 2 * 2 * NODES * CLASSES, "attend": gather}
    expected = {
        **{(phase, "0", op): n for op, n in forward.items() for phase in ("forward", "evaluation")},
        ("backward", "0", "attend_backward_targets"): 2 * gather,
        ("backward", "0", "attend_backward_sources"): 2 * gather,
        ("backward", "0", "linear_backward"): product,
    }
    assert counted(tmp_path / "run", "gflop_per_s") == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("precision", "size"), [("fp32", 4), ("bf16", 2)])
def test_bytes_follow_the_precision(halograph, tmp_path, precision, size):
    halograph("train", GRAPH, *BRIEF, "--precision", precision, "--profile", "-o", tmp_path / "run")
    moved = counted(tmp_path / "run", "gb_per_s")["forward", "0", "linear"]
    assert moved == pytest.approx(NODES * (FEATURES + HIDDEN) * size, rel=1e-4)


def test_a_rank_without_nodes_has_a_lane(halograph, tmp_path):
    parts, info = partition(halograph, graph_path("tiny"), tmp_path / "parts", 5)
    halograph("train", parts, *BRIEF, "--profile", "-o", tmp_path / "run", ranks=5)
    assert_consistent(tmp_path / "run", 5)
    lanes = read_lanes(tmp_path / "run")
    multiplies = [any(event["name"] == "linear" for event in lane) for lane in lanes]
    assert multiplies == [nodes > 0 for nodes in info["nodes"]] and not all(multiplies)


def test_each_of_several_runs_has_a_profile_of_its_own(halograph, tmp_path):
    halograph("train", GRAPH, *BRIEF, "--runs", 2, "--profile", "-o", tmp_path / "run", ranks=2)
    first, second = (tmp_path / "run" / f"seed-{seed}" for seed in range(2))
    assert_consistent(first, 2)
    assert_consistent(second, 2)
    assert counted(second, "gflop_per_s") == pytest.approx(counted(first, "gflop_per_s"), rel=1e-4)


@pytest.mark.parametrize("ranks", [None, 2])
def test_without_epochs_the_one_evaluation_is_profiled(halograph, tmp_path, ranks):
    run = tmp_path / "run"
    halograph("train", GRAPH, *SMALL_MODEL, "--epochs", 0, "--profile", "-o", run, ranks=ranks)
    assert_consistent(run, ranks or 1)
    assert {phase for phase, _, _ in read_profile(run)} == {"evaluation"}


def test_force_replaces_a_profiled_run_whole(halograph, tmp_path):
    halograph("train", GRAPH, *BRIEF, "--profile", "-o", tmp_path / "run")
    halograph("train", GRAPH, *BRIEF, "--force", "-o", tmp_path / "run")
    assert not {"profile.csv", "trace.json"} & {path.name for path in (tmp_path / "run").iterdir()}
