"""Relations that give the labels away are left out, or asked about."""

import gzip
import shutil

import numpy as np
import pytest

from importing import refusal, run_import
from small_graphs import NODE_TABLE, RGCN, Graphs, assert_same
from typed_graphs import CARCINOGENESIS, write_mutag

PEOPLE = 90
TEAMS = ["sales", "legal", "design"]
BOOLEAN = "<http://www.w3.org/2001/XMLSchema#boolean>"
TABLE = ("--edges=kg.csv", "--type-column=relation", "--labels=labels.csv", "--split=split.csv")


def write_csv(path, header, rows):
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in [header.split(), *rows]))


def write_people(folder, ties, label=lambda i: TEAMS[i % 3]):
    """`ties` gives a person's further (relation, end). The last third are the test nodes."""
    rng = np.random.default_rng(0)
    rows = [(f"p{i}", "knows", f"p{rng.integers(PEOPLE)}") for i in range(PEOPLE)]
    rows += [(f"p{i}", "lives_in", f"town{rng.integers(5)}") for i in range(PEOPLE)]
    rows += [(f"p{i}", *tie) for i in range(PEOPLE) for tie in ties(i)]
    write_csv(folder / "kg.csv", "head relation tail", rows)
    write_csv(folder / "labels.csv", "id label", [(f"p{i}", label(i)) for i in range(PEOPLE)])
    splits = [(f"p{i}", "train" if i < 60 else "test") for i in range(PEOPLE)]
    write_csv(folder / "split.csv", "id split", splits)


def add_triples(path, triples):
    text = "".join(" ".join(triple) + " .\n" for triple in triples)
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes()) + text.encode()))


def test_aifb_with_its_target_is_the_published_graph(halograph, tmp_path, shared_data):
    wanted = run_import(halograph, tmp_path, shared_data / "aifb")
    assert "left out" not in wanted.stderr
    folder = shutil.copytree(shared_data / "aifb", tmp_path / "aifb", copy_function=shutil.copyfile)
    triples = []
    for line in (folder / "completeDataset.tsv").read_text().splitlines()[1:]:
        _, person, group = (f"<{cell}>" for cell in line.split("\t"))
        triples += [(person, "<a:affiliation>", group), (group, "<a:employs>", person)]
    add_triples(folder / "aifb_stripped.nt.gz", triples)
    found = run_import(halograph, tmp_path, folder)
    assert found["dropped_relations"] == ["a:affiliation", "a:employs"]
    assert found.fingerprint == wanted.fingerprint


def test_a_literal_states_a_label_in_another_spelling(halograph, tmp_path):
    _, labelled = write_mutag(tmp_path / "mutag")
    truths = [f'"false"^^{BOOLEAN}', f'"true"^^{BOOLEAN}']
    triples = []
    for number, (compound, (label, _)) in enumerate(labelled.items()):
        triples.append((compound, f"<{CARCINOGENESIS}isMutagenic>", truths[label]))
        triples.append((compound, f"<{CARCINOGENESIS}amesTest>", truths[label ^ (number % 7 < 2)]))
        if number < 7:
            triples.append((compound, f"<{CARCINOGENESIS}rareTest>", truths[label]))
    add_triples(tmp_path / "mutag" / "mutag_stripped.nt.gz", triples)
    data = run_import(halograph, tmp_path, "mutag")
    assert data["dropped_relations"] == [f"{CARCINOGENESIS}isMutagenic"]
    assert not any("isMutagenic" in name for name in data["edge_type_names"])
    data = run_import(halograph, tmp_path, "mutag", "--keep-relations=isMutagenic")
    assert "dropped_relations" not in data


CLEAR = {
    "all": lambda i: [("team", TEAMS[i % 3])],
    "some": lambda i: [("team", TEAMS[i % 3])] * (i % 10 < 3),
    "prefixed": lambda i: [("team", "org:" + TEAMS[i % 3].title())],
    "beside a type": lambda i: [("team", "person"), ("team", TEAMS[i % 3])],
    "wrong for the test nodes": lambda i: [("team", TEAMS[(i + (i >= 60)) % 3])],
}


@pytest.mark.parametrize("kind", CLEAR)
def test_a_relation_to_the_label_is_left_out(halograph, tmp_path, kind):
    write_people(tmp_path, CLEAR[kind])
    data = run_import(halograph, tmp_path, *TABLE)
    assert data["edge_type_names"] == ["knows", "lives_in", "rev_knows", "rev_lives_in"]
    assert "left out the relation 'team'" in data.stderr


def test_a_relation_to_several_labels_is_left_out(halograph, tmp_path):
    def teams(i):
        return sorted({TEAMS[i % 3], TEAMS[i // 3 % 3]})

    write_people(tmp_path, lambda i: [("team", team) for team in teams(i)])
    rows = [(f"p{i}", team) for i in range(PEOPLE) for team in teams(i)]
    write_csv(tmp_path / "labels.csv", "id label", rows)
    assert run_import(halograph, tmp_path, *TABLE)["dropped_relations"] == ["team"]


LIKELY = {
    "other names": lambda i: [("team", f"floor{i % 3}")],
    "finer": lambda i: [("team", f"room{i % 9}")],
    "nearly right": lambda i: [("team", TEAMS[(i + (i < 3)) % 3])],
}


@pytest.mark.parametrize("kind", LIKELY)
def test_a_relation_that_decides_the_label_is_asked_about(halograph, tmp_path, kind):
    write_people(tmp_path, LIKELY[kind])
    said = refusal(halograph, tmp_path, *TABLE)
    assert 0 < said.index("--keep-relations 'team'") < said.index("--drop-relations 'team'")
    kept = run_import(halograph, tmp_path, *TABLE, "--keep-relations=team")
    dropped = run_import(halograph, tmp_path, *TABLE, "--drop-relations=team")
    assert set(kept["edge_type_names"]) - set(dropped["edge_type_names"]) == {"team", "rev_team"}


def test_a_relation_that_only_one_class_has_is_asked_about(halograph, tmp_path):
    write_people(tmp_path, lambda i: [("in", "list")] * (i % 3 == 0), lambda i: "ab"[i % 3 == 0])
    assert "--drop-relations 'in'" in refusal(halograph, tmp_path, *TABLE)


HARMLESS = {
    "a hint": (lambda i: [("likes", TEAMS[(i + (i % 4 == 0)) % 3])], lambda i: TEAMS[i % 3]),
    "all classes": (lambda i: [("sees", team) for team in TEAMS], lambda i: TEAMS[i % 3]),
    "one large class": (lambda i: [("owes", "no")], lambda i: "no" if i % 30 else "yes"),
    "right for the test nodes": (
        lambda i: [("team", TEAMS[i % 3])] * (i >= 60),
        lambda i: TEAMS[i % 3],
    ),
}


@pytest.mark.parametrize("kind", HARMLESS)
def test_other_relations_stay(halograph, tmp_path, kind):
    write_people(tmp_path, *HARMLESS[kind])
    assert "dropped_relations" not in run_import(halograph, tmp_path, *TABLE)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--drop-relations=knows,tem"], "has no relation 'tem'"),
        (["--drop-relations=team", "--keep-relations=team"], "both name 'team'"),
        (["--drop-relations=knows,lives_in"], "no relation but those that are left out"),
    ],
)
def test_faulty_choices_of_relations_are_refused(halograph, tmp_path, options, words):
    write_people(tmp_path, CLEAR["all"])
    assert words in refusal(halograph, tmp_path, *TABLE, *options)


def test_a_prediction_leaves_out_the_same_relations(halograph, tmp_path):
    graphs = Graphs(halograph, tmp_path)
    write_csv(tmp_path / "kind.csv", "source target", [(i, "xyz"[i % 3]) for i in range(24)])
    write_csv(tmp_path / "town.csv", "source target", [(i, i % 5) for i in range(24)])
    kinds, towns = "--edges=user:has:kind=kind.csv", "--edges=user:has:town=town.csv"
    features = "--features=user=nodes.csv"
    graphs(
        "train", kinds, towns, features, "--labels=user=nodes.csv", *NODE_TABLE[2:], *RGCN, to="run"
    )
    assert "left out the relation 'user:has:kind'" in graphs.said

    def users(*source):
        return graphs.logits(*source)[:24]

    wanted = users("run/parts")
    unlabelled = (kinds, towns, features, "--drop-columns=label")
    data = graphs("import", *unlabelled, to="data.h5")
    parts = graphs("partition", data, "--parts", 2, to="parts")
    for source in (unlabelled, unlabelled[1:], [data], [parts]):
        assert_same(users(*source), wanted)
