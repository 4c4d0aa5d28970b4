"""What the tests of train and predict share: the PyG fixtures, and what it means to agree."""

import csv
import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

FIXTURES = Path(__file__).parent.parent / "fixtures"
CASE_NAMES = sorted(path.stem for path in (FIXTURES / "expected").glob("*.npz"))
SPLITS = ("train", "val", "test")
EPOCHS = 10
TOLERANCE = 1e-4
SMALL_MODEL = ("--layers", 2, "--hidden", 16)
BARE_MODEL = ("--model", "mlp", "--layers", 1, "--pre-linear", "--hidden", 32, "--epochs", 0)
MODELS = ("gcn", "sage", "gat")
KERNEL_FLAGS = {"ref": [], "portable": [], "avx2": ["avx2", "fma"], "avx512": ["avx512f"]}
PROCESSOR_FLAGS = set(Path("/proc/cpuinfo").read_text().split())
KERNEL_SETS = [name for name, flags in KERNEL_FLAGS.items() if PROCESSOR_FLAGS.issuperset(flags)]
# Of a gradient that is zero, rounding leaves less than this.
VANISHED = 1e-6


def graph_path(name):
    return FIXTURES / "inputs" / f"{name}.npz"


def load_arrays(path):
    with np.load(path) as arrays:
        return dict(arrays)


def load_graph(name):
    return load_arrays(graph_path(name))


def save_graph(path, graph):
    np.savez(path, **graph)
    return path


def read_tensors(path):
    """The weights or gradients in a file, which alone have PyTorch's dotted names."""
    with h5py.File(path) as file:
        return {name: file[name][()] for name in file if "." in name}


def write_tensors(run, tensors):
    with h5py.File(run / "model.h5", "r+") as model:
        for name, tensor in tensors.items():
            model[name][...] = tensor


def read_thresholds(run):
    with h5py.File(run / "model.h5") as model:
        zeros = np.zeros(model.attrs["classes"], np.float32)
        return model["thresholds"][()] if "thresholds" in model else zeros


def read_metrics(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def metric_column(run, name):
    return np.array([line[name] for line in read_metrics(run)])


def read_summary(run):
    return json.loads((run / "summary.json").read_text())


def read_rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def result_bits(run):
    metrics = [line | {"seconds": None} for line in read_metrics(run)]
    return metrics, {name: w.tobytes() for name, w in read_tensors(run / "model.h5").items()}


def snapshot(folder):
    """All that lies in a folder, hidden entries too."""
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_refused(halograph, folder, arguments, *patterns, **how):
    before = snapshot(folder)
    message = halograph.error("train", *arguments, "-o", folder / "run", **how)
    said = message.replace(str(folder), "")  # the folder bears the test's name
    for pattern in patterns:
        assert re.search(pattern, said, re.IGNORECASE), message
    assert snapshot(folder) == before


def partition(halograph, source, folder, parts, *options):
    """Returns the new set and what `info` says of it."""
    halograph("partition", source, "--parts", parts, *options, "-o", folder)
    return folder, json.loads(halograph("info", folder, "--json").stdout)


def part_files(parts):
    return sorted(parts.glob("part-*.h5"), key=lambda path: int(path.stem.split("-")[1]))


def part_nodes(parts):
    """For each part, its nodes' positions in the dataset."""
    nodes = []
    for path in part_files(parts):
        with h5py.File(path) as file:
            nodes.append(file["dataset_index"][()])
    return nodes


def cluster_parts(halograph, source, folder):
    """Cuts a graph like "clusters" in the one good way, with node i in the part of i % 3."""
    partition(halograph, source, folder, 3)
    found = sorted(sorted(nodes) for nodes in part_nodes(folder))
    assert found == [list(range(first, 99, 3)) for first in range(3)]
    return folder


def scored_graph(logits, y, split, edges=((0,), (1,))):
    """A graph for run_with_logits. `split` holds 1, 2 and 3 for train, val and test."""
    masks = {f"{name}_mask": np.equal(split, role) for role, name in enumerate(SPLITS, start=1)}
    return {"edge_index": np.array(edges), "x": np.float32(logits), "y": y, **masks}


def run_with_logits(halograph, folder, source, *options, reading=(), **how):
    """Makes folder/run with a model whose logits are the features, to the bit.

    `reading` has options of import.
    """
    model, start = ("--model", "sage", "--layers", 1, "--no-bias"), folder / "start"
    model += ("--normalize-features", "none", *reading)
    halograph("train", source, *model, "--epochs", 0, "-o", start)
    identity = np.eye(len(read_tensors(start / "model.h5")["convs.0.lin_r.weight"]))
    write_tensors(start, {"convs.0.lin_l.weight": 0, "convs.0.lin_r.weight": identity})
    still = ("--init", start, "--epochs", 1, "--lr", 0)
    return halograph("train", source, *model, *still, *options, "-o", folder / "run", **how)


def predict_logits(halograph, source, run, *options, **how):
    output = run.with_name(f"{run.name}-logits.h5")
    halograph("predict", source, "--from", run, *options, "-o", output, "--force", **how)
    with h5py.File(output) as file:
        if "logits" in file:
            return file["logits"][()]
        predicted = file["prediction"][()].reshape(len(file["prediction"]), -1)
    with h5py.File(run / "model.h5") as model:  # of a regression, the standardised outputs
        return (predicted - model["target_mean"][()]) / model["target_deviation"][()]


def model_inputs(halograph, source, run, **how):
    """What the first layer gets, for a run of BARE_MODEL. Its weights become an identity."""
    output = run.with_name("inputs.h5")
    shape = read_tensors(run / "model.h5")["pre_linear.0.weight"].shape
    write_tensors(run, {"pre_linear.0.weight": np.eye(*shape), "pre_linear.0.bias": 0})
    halograph("predict", source, "--from", run, "--embeddings", "-o", output, "--force", **how)
    with h5py.File(output) as file:
        return file["embeddings"][:, : shape[1]]


@dataclass
class Outcome:
    """What two runs from the same weights are compared by."""

    logits: np.ndarray  # before the first step; None where they were not asked for
    gradients: dict  # of the first step
    losses: np.ndarray
    evaluations: dict  # by epoch, the loss of each split; NaN for an empty one


def assert_close(what, actual, expected, scale):
    assert np.shape(actual) == np.shape(expected), f"{what}: shape {np.shape(actual)}"
    np.testing.assert_allclose(actual, expected, rtol=0, atol=TOLERANCE * scale, err_msg=what)


def assert_agree(actual, expected):
    """Gradients are small numbers, so each tensor is measured against its largest entry."""
    if actual.logits is not None:
        largest = np.abs(expected.logits).max()
        assert_close("initial logits", actual.logits, expected.logits, min(largest, 1))
    assert actual.gradients.keys() == expected.gradients.keys(), sorted(actual.gradients)
    for name, gradient in expected.gradients.items():
        largest = np.abs(gradient).max()
        scale = min(largest, 1) if largest > VANISHED else VANISHED / TOLERANCE
        assert_close(f"gradient of {name}", actual.gradients[name], gradient, scale)
    assert_close("losses", actual.losses, expected.losses, 1)
    assert EPOCHS in actual.evaluations, "no evaluation after the last epoch"
    for epoch, losses in actual.evaluations.items():
        assert_close(f"evaluation at epoch {epoch}", losses, expected.evaluations[epoch], 1)


class Case:
    """A run of PyG, as tests/fixtures/make_fixtures.py recorded it."""

    def __init__(self, name):
        arrays = load_arrays(FIXTURES / "expected" / f"{name}.npz")

        def group(prefix):
            return {key.split("/")[1]: arrays[key] for key in arrays if key.startswith(prefix)}

        self.graph = graph_path(str(arrays["graph"]))
        self.options = str(arrays["options"]).split()
        if "--normalize-features" not in self.options:
            self.options += ["--normalize-features", "none"]
        self.weights = group("weights/")
        evaluations = dict(enumerate(arrays["evaluations"], start=1))
        self.expected = Outcome(
            arrays["logits"], group("gradients/"), arrays["losses"], evaluations
        )

    def write_start(self, halograph, start):
        """Makes a run folder that holds PyG's initial weights."""
        halograph("train", self.graph, *self.options, "--epochs", EPOCHS, "-o", start)
        shapes = {name: tensor.shape for name, tensor in read_tensors(start / "model.h5").items()}
        assert shapes == {name: tensor.shape for name, tensor in self.weights.items()}, shapes
        write_tensors(start, self.weights)

    def replay(self, halograph, folder, *options, source=None, logits=True, precision=None, **how):
        """Repeats the run with halograph, in folder/run. `logits` costs a second launch."""
        source, start, run = source or self.graph, folder / "start", folder / "run"
        if not start.exists():
            self.write_start(halograph, start)
        shutil.rmtree(run, ignore_errors=True)
        replayed = ("--init", start, "--epochs", EPOCHS, "--save-gradients")
        typed = ("--precision", precision) if precision else ()
        halograph("train", source, *self.options, *replayed, *typed, *options, "-o", run, **how)
        metrics = read_metrics(run)
        return Outcome(
            logits=predict_logits(halograph, source, start, *typed, **how) if logits else None,
            gradients=read_tensors(run / "gradients.h5"),
            losses=np.array([line["loss"] for line in metrics]),
            evaluations={
                line["epoch"]: [line[split]["loss"] if line[split] else np.nan for split in SPLITS]
                for line in metrics
                if "train" in line
            },
        )
