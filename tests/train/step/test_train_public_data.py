"""The whole pipeline on public datasets, and the scores that PyG reaches on them."""

import csv
from pathlib import Path

import h5py
import numpy as np
import pytest
from sklearn.metrics import f1_score

from training import read_summary

RECIPES = Path(__file__).resolve().parents[3] / "recipes"
TABLES = "--features features.csv --labels labels.csv --split split.csv --undirected"

# Each dataset's folder, and import's arguments there.
SOURCES = {
    "cora-planetoid": ".",
    "humloc": f"--edges edge_list.csv {TABLES}",
    "pcg": f"--edges edges_undir.csv {TABLES}",
    "tolokers": "tolokers.npz",
    "aifb": ".",
}
# The least mean test score in percent. It lies below PyG's mean by what the seeds' spread explains.
# PyG has no score for pcg-gcn, whose bound lies as far below its own mean.
SCORES = [
    ("cora-planetoid", "cora-gcn", "accuracy", 5, 80.8),
    ("cora-planetoid", "cora-sage", "accuracy", 5, 79.8),
    ("cora-planetoid", "cora-gat", "accuracy", 5, 81.5),
    ("humloc", "humloc-gcn", "micro_f1", 5, 38.0),
    ("humloc", "humloc-sage", "micro_f1", 5, 38.3),
    ("humloc", "humloc-gat", "micro_f1", 5, 40.0),
    ("pcg", "pcg-gcn", "micro_f1", 5, 36.5),
    ("tolokers", "tolokers-gcn", "roc_auc", 3, 83.5),
    ("aifb", "aifb-rgcn", "accuracy", 10, 89.0),
]
# One for each type of layer.
IN_BF16 = ("cora-gcn", "humloc-sage", "humloc-gat", "aifb-rgcn")


def import_dataset(halograph, shared_data, name, folder):
    halograph("import", *SOURCES[name].split(), "-o", folder / "data.h5", cwd=shared_data / name)
    return folder / "data.h5"


@pytest.mark.parametrize(
    ("name", "recipe", "least"),
    [("cora-planetoid", "cora-gcn", 0.7), ("humloc", "humloc-gcn", 0.2)],
)
def test_import_partition_train_predict(halograph, shared_data, tmp_path, name, recipe, least):
    data = import_dataset(halograph, shared_data, name, tmp_path)
    halograph("partition", data, "--parts", 4, "-o", "parts", cwd=tmp_path)
    epochs = 100 if halograph.sanitized else 200
    options = ("--config", RECIPES / f"{recipe}.conf", "--epochs", epochs)
    halograph("train", "parts", *options, "-o", "run", ranks=4, cwd=tmp_path)
    halograph("predict", "parts", "--from", "run", "-o", "out.csv", cwd=tmp_path)

    with h5py.File(data) as file:
        y, test = file["y"][()], file["split"][()] == 3
    with (tmp_path / "out.csv").open(newline="") as table:
        header, *rows = csv.reader(table)
    assert [row[0] for row in rows] == [str(node) for node in range(len(y))]
    probabilities = np.array(rows)[:, [name.startswith("p_") for name in header]].astype(float)
    predicted = probabilities > 0.5 if y.ndim == 2 else probabilities.argmax(axis=1)
    score = f1_score(y[test], predicted[test], average="micro")
    # One rank and four differ by rounding, which can tip a node that lies on the boundary.
    assert score == pytest.approx(read_summary(tmp_path / "run")["test"]["micro_f1"], abs=0.0015)
    assert score > least


@pytest.mark.scores
@pytest.mark.parametrize(
    ("name", "recipe", "metric", "seeds", "least", "precision"),
    [(*row, "fp32") for row in SCORES] + [(*row, "bf16") for row in SCORES if row[1] in IN_BF16],
)
def test_reference_scores(
    halograph, shared_data, tmp_path, name, recipe, metric, seeds, least, precision
):
    data, run = import_dataset(halograph, shared_data, name, tmp_path), tmp_path / "run"
    options = ("--config", RECIPES / f"{recipe}.conf", "--runs", seeds, "--precision", precision)
    # Other tests have the other cores, and threads that share one wait for each other.
    halograph("train", data, *options, "--threads", 1, "-o", run, timeout=600)
    summary = read_summary(run)
    mean, deviation = (100 * summary[key]["test"][metric] for key in ("mean", "deviation"))
    print(f"{recipe} {precision} {metric}: {mean:.1f} ± {deviation:.1f}")
    assert summary["runs"] == seeds and mean >= least > 100 * summary["baseline"][metric]


@pytest.mark.scores
def test_a_plain_gcn_on_pcg_scores_as_in_pyg(halograph, shared_data, tmp_path):
    """That is 19.4 ± 0.8 at a threshold of 0.5, and far below the best constant answer."""
    data, run = import_dataset(halograph, shared_data, "pcg", tmp_path), tmp_path / "run"
    options = "--model gcn --layers 2 --hidden 64 --dropout 0.2 --residual --epochs 300 --runs 5"
    options += " --normalize-features standard --threshold 0.5 --threads 1"
    said = halograph("train", data, *options.split(), "-o", run, timeout=600).stdout
    summary = read_summary(run)
    assert summary["mean"]["test"]["micro_f1"] >= 0.18 and "no better" in said
    assert summary["baseline"]["micro_f1"] == pytest.approx(0.339, abs=0.0005)


@pytest.mark.scores
@pytest.mark.parametrize(
    ("name", "least"), [("humloc", 49), ("pcg", 35.5), ("cora-planetoid", 80.5)]
)
def test_scores_with_no_options(halograph, shared_data, tmp_path, name, least):
    data, run = import_dataset(halograph, shared_data, name, tmp_path), tmp_path / "run"
    halograph("train", data, "--undirected", "--threads", 1, "-o", run, timeout=600)
    summary = read_summary(run)
    score = summary["test"]["micro_f1"]
    assert 100 * score >= least
    assert score > max(summary[rival]["micro_f1"] for rival in ("baseline", "without_graph"))


@pytest.mark.scores
def test_the_counties_margin_is_predicted_with_no_options(halograph, shared_data, tmp_path):
    tables = "--edges edges.csv --features nodes.csv --label-column margin --undirected"
    options, run = f"{tables} --runs 3 --threads 1".split(), tmp_path / "run"
    halograph("train", *options, "-o", run, cwd=shared_data / "counties", timeout=600)
    summary = read_summary(run)
    assert summary["mean"]["test"]["r2"] >= 0.75 > summary["without_graph"]["r2"]


@pytest.mark.scores
def test_blogcatalog_trains_without_features(halograph, shared_data, tmp_path):
    tables = "--edges edges.csv --labels group-edges.csv --nodes nodes.csv --id-column 1"
    options = (
        "--undirected --layers 2 --hidden 32 --epochs 100 --pos-weight balanced --select roc_auc"
    )
    run = tmp_path / "run"
    halograph("train", *f"{tables} {options}".split(), "-o", run, cwd=shared_data / "blogcatalog")
    assert read_summary(run)["test"]["roc_auc"] > 0.65
