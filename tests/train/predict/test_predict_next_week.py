"""A model meets next week's tables, and gives each node what the training data would have."""

import re

import numpy as np
import pytest

from importing import read_arrays
from test_predict import write_table
from training import SMALL_MODEL, read_rows, read_tensors

PEOPLE, SHOPS = 40, 7


def by_name(path, array="logits"):
    """The rows of an array of predictions, by the type and the id of their node."""
    found = read_arrays(path)
    types = [found["node_type_names"][k] for k in found.get("node_type", [])]
    names = zip(types or [""] * len(found["node_id"]), map(str, found["node_id"]), strict=True)
    return dict(zip(names, found[array], strict=True))


def assert_same_rows(found, wanted):
    np.testing.assert_allclose([found[name] for name in wanted], list(wanted.values()), atol=1e-5)


class Week:
    """The same graph each time. The next week's is shuffled, and has nodes without edges more."""

    def __init__(self, folder, is_next):
        self.folder, self.is_next = folder, is_next
        self.rng, self.mixer = np.random.default_rng(0), np.random.default_rng(1)
        folder.mkdir()

    def table(self, name, header, rows, fixed_columns=False):
        table = np.array([header, *rows], dtype=object)
        if self.is_next:
            self.mixer.shuffle(table[1:])
            table = table if fixed_columns else table[:, ::-1]
        return write_table(self.folder / f"{name}.csv", table[0], table[1:])

    def edges(self, name, sources, targets):
        ends = 100 + self.rng.integers(0, [sources, targets], (60, 2))
        ends[:sources, 0], ends[:targets, 1] = 100 + np.arange(sources), 100 + np.arange(targets)
        rows = [[*pair, weight] for pair, weight in zip(ends, self.rng.random(60), strict=True)]
        return self.table(name, ["source", "target", "w"], rows, fixed_columns=True)

    def people(self):
        """The new person changes every mean, the largest tag and the kind of the ids."""
        values = (self.rng.standard_normal((PEOPLE, 2)) + 3) * [1, 20]
        rows = [
            [100 + i, age, "" if i % 4 == 0 else pay, [i % 4, 4][: 1 + i % 2], "x y", "abc"[i % 3]]
            for i, (age, pay) in enumerate(values)
        ]
        rows += [["new", 1e3, 1e5, [1, 9], "z", ""]] * self.is_next
        return self.table("people", ["id", "age", "pay", "tags", "name", "kind"], rows)

    def untyped(self):
        edges = self.edges("knows", PEOPLE, PEOPLE)
        return ["--edges", edges, "--features", self.people(), "--weight-column", "w"]

    def typed(self):
        shops = [[100 + i] for i in range(SHOPS)] + [["kiosk"]] * self.is_next
        edges = [
            f"--edges=person:knows:person={self.edges('knows', PEOPLE, PEOPLE)}",
            f"--edges=shop:serves:person={self.edges('serves', SHOPS, PEOPLE)}",
        ]
        return [
            *(edges[::-1] if self.is_next else edges),
            f"--features=person={self.people()}",
            f"--nodes=shop={self.table('shops', ['id'], shops)}",
        ]


def train(halograph, folder, *options):
    only_then = ("--label-column=kind", "--drop-columns=name", "--missing=mean", "--undirected")
    model = (*SMALL_MODEL, "--normalize-features=standard", "--epochs=3")
    halograph("train", *options, *only_then, *model, "-o", folder / "run")
    halograph("predict", folder / "run/parts", "--from", folder / "run", "-o", folder / "then.h5")
    return folder / "run", by_name(folder / "then.h5")


@pytest.fixture(scope="module")
def untyped(halograph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("untyped")
    return train(halograph, folder, *Week(folder / "then", False).untyped(), "--edge-columns=1,2")


@pytest.fixture(scope="module")
def typed(halograph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("typed")
    tables = Week(folder / "then", False).typed()
    labels = f"--labels=person={folder}/then/people.csv"
    return train(halograph, folder, *tables, labels, "--model=rgcn", "--weight-column=none")


@pytest.mark.parametrize("ranks", [None, 3])
def test_a_shuffled_graph_gets_the_same_logits(halograph, tmp_path, untyped, ranks):
    run, wanted = untyped
    tables = Week(tmp_path / "next", True).untyped()
    said = halograph("predict", *tables, "--from", run, "-o", tmp_path / "p.h5", ranks=ranks).stderr
    found = by_name(tmp_path / "p.h5")
    assert found.keys() == {*wanted, ("", "new")} and list(found)[:PEOPLE] != list(wanted)
    assert_same_rows(found, wanted)
    assert "their column in the training data" in said and "'name' is left out" in said
    assert "go up to 9, and in training to 4" in said and "--edge-columns 1,2" in said


@pytest.mark.parametrize("ranks", [None, 3])
def test_a_shuffled_typed_graph_gets_the_same_logits(halograph, tmp_path, typed, ranks):
    run, wanted = typed
    tables = Week(tmp_path / "next", True).typed()
    said = halograph("predict", *tables, "--from", run, "-o", tmp_path / "p.h5", ranks=ranks).stderr
    found = by_name(tmp_path / "p.h5")
    assert found.keys() == {*wanted, ("person", "new"), ("shop", "kiosk")}
    assert_same_rows(found, wanted)
    for (kind, _), label in by_name(tmp_path / "p.h5", "prediction").items():
        assert (label == -1) == (kind == "shop")

    # Without edges, and with zeros as its input, the first layer gives a node its bias alone.
    weights = read_tensors(run / "model.h5")
    from_zeros = np.maximum(weights["convs.0.bias"], 0) @ weights["convs.1.root"]
    assert np.abs(from_zeros).max() > 1e-3
    assert_same_rows(found, {("shop", "kiosk"): from_zeros + weights["convs.1.bias"]})
    assert "no embedding for 1 nodes, which get zeros" in said


def test_a_relation_that_is_turned_round_is_refused(halograph, tmp_path, typed):
    serves, *others = Week(tmp_path / "next", True).typed()
    tables = (serves.replace("shop:serves:person", "person:serves:shop"), *others)
    said = halograph.error("predict", *tables, "--from", typed[0], "-o", tmp_path / "p.h5")
    assert "as shop:serves:person;" in said


def test_only_the_classified_type_has_classes(halograph, tmp_path, typed):
    def predict(*options, **how):
        output = ("--from", typed[0], "--force", "-o", "p.csv")
        done = halograph("predict", typed[0] / "parts", *options, *output, cwd=tmp_path, **how)
        rows = read_rows(tmp_path / "p.csv")
        return [(r["node_type"], int(r["node"]), r["prediction"] != "") for r in rows], done.stderr

    rows, said = predict()
    assert rows == [("person", 100 + i, True) for i in range(PEOPLE)] and "'shop'" in said
    (tmp_path / "people.txt").write_text("103\n")
    write_table(tmp_path / "both.csv", ["node_type", "id"], [["shop", 100], ["person", 101]])
    np.save(tmp_path / "mask.npy", np.arange(SHOPS) == 5)
    rows, said = predict("--only=people.txt", "--only=both.csv", "--only=shop=mask.npy")
    people = [("person", 101, True), ("person", 103, True)]
    assert rows == [*people, ("shop", 100, False), ("shop", 105, False)]
    assert 4 < int(re.search(r"4 of 47 nodes, from the inputs of (\d+)", said)[1]) < 47
    rows, _ = predict("--only-type=shop", "--top-k=1")
    assert rows == [("shop", 100 + i, False) for i in range(SHOPS)]


def test_what_would_change_the_input_is_told(halograph, tmp_path, untyped):
    run = untyped[0]
    tables = Week(tmp_path / "next", True).untyped()
    output = ("--from", run, "-o", tmp_path / "p.h5")
    bare = tmp_path / "bare.csv"
    bare.write_text("source,target\n100,101\n")
    assert "--weight-column" in halograph.error("predict", "--edges", bare, *tables[2:4], *output)

    halograph(
        "import", *tables, "--drop-columns=name,kind", "--missing=mean", "-o", tmp_path / "d.h5"
    )
    assert "but in training with" in halograph.error("predict", tmp_path / "d.h5", *output)
    as_filled = (tmp_path / "d.h5", "--missing=mean")
    said = halograph("predict", *as_filled, *output, "--only-split=unlabelled").stderr
    assert "has no labels" in said
    assert "and not 'tags[5]'" in said

    people = tables[3]
    people.write_text(people.read_text().replace("age,id", "age,person", 1))
    assert "--id-column" in halograph.error("predict", *tables, *output, "--force")
