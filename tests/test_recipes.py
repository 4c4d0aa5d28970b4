"""The commands that head a recipe, on small folders in each dataset's own layout."""

import re
import shlex
from pathlib import Path

import pytest

from test_import_array_sources import write_ogb, write_reddit
from training import read_metrics
from typed_graphs import write_mag, write_mutag

RECIPES = Path(__file__).resolve().parent.parent / "recipes"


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
