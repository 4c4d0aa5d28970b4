"""A prediction reads new tables as the training data was read, with no option repeated."""

import numpy as np
import pytest

from generated_tables import Graph, table
from importing import read_arrays
from tables import write_tables
from training import read_rows

GRAPH = Graph(400)
WEIGHTS = GRAPH.rng.random(800).round(2)
# Nodes from 350 on are new, and so come after any sample of the first rows.
KNOWN = [label if node < 350 else "" for node, label in enumerate(GRAPH.y)]
MARKED = [label % 2 if node < 350 else -1 for node, label in enumerate(GRAPH.y)]
NOTES = ["" if node > 390 else node % 7 for node in GRAPH.ids]


def nodes(labels=KNOWN, **how):
    columns = {
        "key": GRAPH.ids,
        "kind": labels,
        "a": GRAPH.x[:, 0],
        "note": NOTES,
        "b": GRAPH.x[:, 1],
    }
    return table(columns, **how)


EDGES = {"to": GRAPH.targets, "from": GRAPH.sources, "amount": WEIGHTS}
NAMED = ["--id-column=key", "--label-column=kind", "--drop-columns=note"]
FORMS = {
    "names": ({}, [*NAMED, "--edge-columns=to,from", "--weight-column=amount", "--undirected"]),
    "numbers": (
        {"edges": table(EDGES, header=False), "features": nodes(header=False)},
        ["--id-column=1", "--label-column=2", "--drop-columns=4", "--weight-column=3"],
    ),
    "text": (
        {"features": "x\n'\n" + nodes(delimiter=":").replace(".", ",")},
        [*NAMED, "--delimiter=features=:", "--skip-rows=features=2", "--decimal=comma"],
    ),
    "marks": ({"features": nodes(MARKED)}, [*NAMED, "--unlabelled=-1"]),
    "unknown nodes": ({"edges": table(EDGES) + "3,900,1\n"}, [*NAMED, "--unknown-nodes=drop"]),
    "found weights": ({"edges": table(EDGES).replace("amount", "weight")}, NAMED),
    "ignored weights": (
        {"edges": table(EDGES).replace("amount", "weight")},
        [*NAMED, "--weight-column=none"],
    ),
}


def train(halograph, folder, changes, options):
    tables = write_tables(folder, {"edges": table(EDGES), "features": nodes()} | changes)
    halograph("import", *tables, *options, "-o", "data.h5", cwd=folder)
    halograph("train", "data.h5", "--layers=2", "--hidden=4", "--epochs=1", "-o", "run", cwd=folder)
    return tables


def logits(halograph, folder, *source):
    halograph("predict", *source, "--from=run", "--force", "-o", "p.h5", cwd=folder)
    return read_arrays(folder / "p.h5")["logits"]


@pytest.mark.parametrize("form", FORMS)
def test_the_same_tables_give_the_same_logits(halograph, tmp_path, form):
    tables = train(halograph, tmp_path, *FORMS[form])
    wanted = logits(halograph, tmp_path, "data.h5")
    np.testing.assert_array_equal(logits(halograph, tmp_path, *tables), wanted)
    new = ("--from=run", "--only-split=unlabelled", "-o", "new.csv")
    halograph("predict", *tables, *new, cwd=tmp_path)
    assert [int(row["node"]) for row in read_rows(tmp_path / "new.csv")] == list(range(350, 400))


def test_new_tables_may_lack_what_was_no_feature(halograph, tmp_path):
    options = [*NAMED, "--split-column=a", "--split-at=0,1", "--edge-columns=from,to"]
    train(halograph, tmp_path, {}, options)
    wanted = logits(halograph, tmp_path, "data.h5")
    later = {"edges": table(GRAPH.edges), "features": table({"b": GRAPH.x[:, 1], "id": GRAPH.ids})}
    tables = write_tables(tmp_path, later)
    np.testing.assert_array_equal(logits(halograph, tmp_path, *tables), wanted)
    new = ("--from=run", "--only-split=unlabelled", "-o", "new.csv")
    assert "no labels" in halograph.error("predict", *tables, *new, cwd=tmp_path)
    assert "--id-column typo" in halograph.error(
        "predict", *tables, "--id-column=typo", "--from=run", "-o", "no.csv", cwd=tmp_path
    )


def test_a_split_by_time_is_cut_as_in_training(halograph, tmp_path):
    tables = train(halograph, tmp_path, {}, [*NAMED, "--split-column=a", "--split-at=0,1"])
    halograph("predict", *tables, "--from=run", "--only-split=test", "-o", "p.csv", cwd=tmp_path)
    chosen = [int(row["node"]) for row in read_rows(tmp_path / "p.csv")]
    assert chosen == np.flatnonzero(GRAPH.x[:, 0] >= 1).tolist()


def test_an_option_overrules_the_recorded_one(halograph, tmp_path):
    tables = train(halograph, tmp_path, {}, [*NAMED, "--edge-columns=to,from"])
    wanted = logits(halograph, tmp_path, "data.h5")
    assert not np.allclose(logits(halograph, tmp_path, *tables, "--edge-columns=from,to"), wanted)


def test_a_source_loses_the_same_features(halograph, tmp_path):
    np.savez(tmp_path / "g.npz", **GRAPH.arrays(x=np.column_stack([GRAPH.y, GRAPH.x])))
    halograph("train", "g.npz", "--drop-columns=1", "--epochs=1", "-o", "run", cwd=tmp_path)
    wanted = logits(halograph, tmp_path, "run/dataset.h5")
    np.testing.assert_array_equal(logits(halograph, tmp_path, "g.npz"), wanted)


def test_next_weeks_files_may_be_saved_a_little_otherwise(halograph, tmp_path):
    def features(digits):
        columns = {"id": GRAPH.ids, "a": [f"{value:.{digits}f}" for value in 1 + GRAPH.ids / 100]}
        return table(columns | {"label": GRAPH.y}, delimiter=";").replace(".", ",")

    ends = {"citing": GRAPH.sources, "cited": GRAPH.targets}
    then = {"edges": "1,2\n3,4\n" + table(ends), "features": features(2)}
    train(halograph, tmp_path, then, ["--skip-rows=edges=2"])
    later = {"edges": table(dict(reversed(ends.items()))), "features": features(3)}
    found = logits(halograph, tmp_path, *write_tables(tmp_path, later))
    np.testing.assert_array_equal(found, logits(halograph, tmp_path, "data.h5"))
