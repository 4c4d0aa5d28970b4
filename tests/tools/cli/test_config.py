"""`train --config`, and the recipes that ship with the program."""

import json
from pathlib import Path

import numpy as np
import pytest

RECIPES = sorted((Path(__file__).resolve().parents[3] / "recipes").glob("*.conf"))
CLEAN = "# A small model\nlayers = 2\nhidden = 8\nweight-decay = 5e-4\nresidual\nepochs = 3\n"


@pytest.fixture
def folder(tmp_path):
    rng = np.random.default_rng(0)
    edges, x = rng.integers(0, 60, (2, 200)), rng.random((60, 5))
    np.savez(tmp_path / "graph.npz", edge_index=edges, x=x, y=np.arange(60) % 2)
    return tmp_path


@pytest.fixture
def train(halograph, folder):
    def run(*options, **how):
        halograph("train", "graph.npz", *options, "-o", "run", "--force", cwd=folder, **how)
        return json.loads((folder / "run" / "summary.json").read_text())

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_trains_what_the_command_line_does(train, folder, encoding):
    (folder / "a.conf").write_bytes(CLEAN.replace("\n", "\r\n").encode(encoding))
    read = train("--config", "a.conf")
    typed = train(*"--layers 2 --hidden 8 --weight-decay 5e-4 --residual --epochs 3".split())
    assert read["options"] == typed["options"] | {"config": "a.conf"}
    assert read["test"] == typed["test"]


def test_the_command_line_wins_and_the_file_beats_a_models_defaults(train, folder):
    text = "model cachedgcn\nhidden 8\nno-bias false\nepochs 9\nresidual\n"
    (folder / "cora-gcn").write_text(text)  # a file comes before the recipe of its name
    options = train("--epochs", 2, "--config", "cora-gcn", "--residual=false", ranks=2)["options"]
    assert options["residual"] is False
    assert [options[name] for name in ("epochs", "hidden", "no_bias", "stale")] == [2, 8, False, 2]


@pytest.mark.parametrize(
    ("text", "words", "ranks"),
    [
        (CLEAN + "dropout = 0,5\n", "a.conf, line 7: --dropout must be a number", None),
        ("hiden = 8\n", "a.conf, line 1: train has no option --hiden; did you mean --hidden?", 2),
        ("fanouts = 5,5,5\nstale = 2\n", "leave out --stale", None),
    ],
)
def test_a_bad_file_gives_one_message(halograph, folder, text, words, ranks):
    (folder / "a.conf").write_text(text)
    command = ("train", "graph.npz", "--config", "a.conf", "-o", "run")
    assert words in halograph.error(*command, cwd=folder, ranks=ranks)
    assert not (folder / "run").exists()


def test_an_empty_file_is_noticed(halograph, folder):
    (folder / "a.conf").write_text("# layers = 2\n")
    command = ("train", "graph.npz", "--config", "a.conf", "--epochs", 0, "-o", "run")
    assert halograph(*command, cwd=folder, ranks=2).stderr.count("a.conf holds no options") == 1


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_a_recipe_trains_with_its_options(train, folder, recipe):
    if recipe.stem.endswith("rgcn"):  # these are for nodes without features
        np.savez(folder / "graph.npz", edge_index=[range(59), range(1, 60)], y=np.arange(60) % 2)
    (folder / recipe.stem).mkdir()  # as an earlier run might be named
    options = train("--config", recipe.stem, "--epochs", 2)["options"]
    assert options["model"] == recipe.stem.split("-")[1]
    lines = [line for line in recipe.read_text().splitlines() if line and line[0] != "#"]
    for name, _, text in (line.partition(" = ") for line in lines):
        value = options[name.replace("-", "_")]
        expected = True if not text else text if isinstance(value, str) else float(text)
        assert value == (2 if name == "epochs" else expected), name
