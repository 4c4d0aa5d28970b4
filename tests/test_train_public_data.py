"""The whole pipeline on public datasets, and the scores that PyG reaches on them."""

import csv
import statistics

import h5py
import numpy as np
import pytest
from sklearn.metrics import f1_score
from training import read_summary

CITATION = "--layers 2 --weight-decay 5e-4 --normalize-features row"
PROTEIN = "--layers 2 --hidden 64 --dropout 0.2 --residual --normalize-features standard"
CORA_GCN = f"{CITATION} --hidden 16 --input-dropout 0.5"
TABLES = "--features features.csv --labels labels.csv --split split.csv --undirected"

# Each dataset's folder, and import's arguments there.
SOURCES = {
    "cora-planetoid": ".",
    "humloc": f"--edges edge_list.csv {TABLES}",
    "pcg": f"--edges edges_undir.csv {TABLES}",
}
# The least mean test score in percent. It lies below PyG's mean by what the seeds' spread explains.
SCORES = [
    ("cora-planetoid", f"--model gcn {CORA_GCN}", "accuracy", 5, 80.8),
    ("humloc", f"--model gcn {PROTEIN} --epochs 300", "micro_f1", 5, 38.0),
    ("pcg", f"--model gcn {PROTEIN} --epochs 300", "micro_f1", 5, 18.0),
]


def import_dataset(halograph, shared_data, name, folder):
    halograph("import", *SOURCES[name].split(), "-o", folder / "data.h5", cwd=shared_data / name)
    return folder / "data.h5"


@pytest.mark.parametrize(
    ("name", "options", "least"), [("cora-planetoid", CORA_GCN, 0.7), ("humloc", PROTEIN, 0.2)]
)
def test_import_partition_train_predict(halograph, shared_data, tmp_path, name, options, least):
    data = import_dataset(halograph, shared_data, name, tmp_path)
    halograph("partition", data, "--parts", 4, "-o", "parts", cwd=tmp_path)
    epochs = ("--epochs", 100) if halograph.sanitized else ()
    halograph("train", "parts", *options.split(), *epochs, "-o", "run", ranks=4, cwd=tmp_path)
    halograph("predict", "parts", "--from", "run", "-o", "out.csv", cwd=tmp_path)

    with h5py.File(data) as file:
        y, test = file["y"][()], file["split"][()] == 3
    with (tmp_path / "out.csv").open(newline="") as table:
        _, *rows = csv.reader(table)
    assert [row[0] for row in rows] == [str(node) for node in range(len(y))]
    probabilities = np.array([row[2:] for row in rows], dtype=float)
    predicted = probabilities > 0.5 if y.ndim == 2 else probabilities.argmax(axis=1)
    score = f1_score(y[test], predicted[test], average="micro")
    # One rank and four differ by rounding, which can tip a node that lies on the boundary.
    assert score == pytest.approx(read_summary(tmp_path / "run")["test"]["micro_f1"], abs=0.0015)
    assert score > least


@pytest.mark.scores
@pytest.mark.parametrize(("name", "options", "metric", "seeds", "least"), SCORES)
def test_reference_scores(halograph, shared_data, tmp_path, name, options, metric, seeds, least):
    data = import_dataset(halograph, shared_data, name, tmp_path)
    scores = []
    for seed in range(seeds):
        halograph("train", data, *options.split(), "--seed", seed, "-o", tmp_path / f"run-{seed}")
        scores.append(100 * read_summary(tmp_path / f"run-{seed}")["test"][metric])
    print(f"{name} {metric}: {statistics.mean(scores):.1f} ± {statistics.stdev(scores):.1f}")
    assert statistics.mean(scores) >= least, scores
