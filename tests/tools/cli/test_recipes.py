"""The commands that head a recipe, on small folders in each dataset's own layout."""

import re
import shlex
from pathlib import Path

import pytest

from test_import_array_sources import write_ogb, write_reddit
from training import graph_path, partition, read_metrics, result_bits
from typed_graphs import write_mag, write_mutag

RECIPES = Path(__file__).resolve().parents[3] / "recipes"


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("papers100m-gcn", write_ogb),
        ("papers100m-sage", write_ogb),
        ("reddit-sage", write_reddit),
        ("aifb-rgcn", write_mutag),
        ("mutag-rgcn", write_mutag),
        ("mag-rgcn", write_mag),
    ],
)
def test_a_sampled_or_typed_recipe_lowers_the_loss(halograph, tmp_path, name, write):
    text = (RECIPES / f"{name}.conf").read_text()
    importing, training = map(shlex.split, re.findall(r"^# +halograph (.*)", text, re.MULTILINE))
    write(tmp_path / importing[1])
    (tmp_path / "recipes").symlink_to(RECIPES)
    halograph(*importing, cwd=tmp_path)
    halograph(*training, "--epochs", 8, "--eval-every", 1, cwd=tmp_path)
    first, *_, last = read_metrics(tmp_path / "run")
    assert last["train"]["loss"] < first["train"]["loss"]


@pytest.mark.parametrize("recipe", sorted(RECIPES.glob("*.conf")), ids=lambda path: path.stem)
def test_a_recipe_leaves_nothing_to_the_import_or_to_auto(recipe):
    text = recipe.read_text()
    assert "--undirected" not in text or "\nundirected\n" in text
    assert "\nnormalize-features = " in text or "with learned inputs" in text


def test_a_recipe_mirrors_what_was_imported_without(halograph, tmp_path):
    def train(source, *options, run=halograph):
        words = ("--config", "cora-gcn", "--epochs", 2, *options, "--force", "-o", tmp_path / "run")
        said = run("train", source, *words)
        return result_bits(tmp_path / "run") if run is halograph else said

    plain, mirrored = tmp_path / "plain.h5", tmp_path / "mirrored.h5"
    halograph("import", graph_path("directed"), "-o", plain)
    halograph("import", graph_path("directed"), "--undirected", "-o", mirrored)
    parts, _ = partition(halograph, plain, tmp_path / "parts", 1)
    assert train(plain) == train(mirrored) != train(plain, "--directed")
    assert train(parts, "--directed") == train(parts, "--undirected=default")
    assert "one-way" in train(parts, run=halograph.error)


def test_a_stopped_run_on_a_dataset_stays_mirrored(halograph, tmp_path):
    data = tmp_path / "plain.h5"
    halograph("import", graph_path("directed"), "-o", data)
    for name, epochs in [("whole", 3), ("run", 1), ("run", 2), ("run", 3)]:
        if epochs == 2:
            data.touch()
        words = ("--config", "cora-gcn", "--epochs", epochs, "--resume", "-o", tmp_path / name)
        halograph("train", data, *words)
    assert result_bits(tmp_path / "run") == result_bits(tmp_path / "whole")
