"""Mirroring and reverse relations, whether the input is a source, a dataset or a partition set."""

import json

import h5py
import numpy as np
import pytest

from small_graphs import PLAIN, RGCN, SHORT, TYPED, Graphs, assert_same, back, both_ways, draw
from training import SMALL_MODEL, result_bits
from typed_graphs import named_edges, write_mag


@pytest.fixture
def graphs(halograph, tmp_path):
    return Graphs(halograph, tmp_path)


def fingerprint(run):
    return json.loads((run / "summary.json").read_text())["fingerprint"]


@pytest.mark.parametrize("kind", ["plain", "relations", "mag"])
def test_a_dataset_is_mirrored_on_the_way(graphs, kind):
    if kind == "mag":
        write_mag(graphs.folder / "mag")
    else:
        graphs.write(draw(1)) if kind == "plain" else graphs.write(cites=draw(1), likes=draw(2))
    source = {"plain": PLAIN, "relations": TYPED, "mag": ["mag"]}[kind]
    model = SHORT if kind == "plain" else RGCN
    data = graphs("import", *source, to="data.h5")
    before = data.read_bytes()
    wanted = graphs("train", *source, "--undirected", *model, to="wanted")
    (graphs.folder / "recipe.conf").write_text("undirected\n")
    found = graphs("train", data, "--config", "recipe.conf", *model, to="found")
    assert fingerprint(found) == fingerprint(wanted) and result_bits(found) == result_bits(wanted)
    assert data.read_bytes() == before

    parts = graphs("partition", data, "--undirected", "--parts", 2, to="parts")
    found = graphs("train", parts, "--undirected", *model, to="from-parts")
    assert fingerprint(found) == fingerprint(wanted)
    parts = graphs("partition", data, "--parts", 2, to="one-way")
    assert "partition that again with --undirected" in graphs.error("train", parts, "--undirected")


def test_a_run_on_a_mirrored_dataset_resumes(graphs):
    graphs.write(draw(1))
    data = graphs("import", *PLAIN, to="data.h5")
    command = ("train", data, "--undirected", *SMALL_MODEL, "--eval-every", 2, "--resume")
    whole = graphs(*command, "--epochs", 4, to="whole")
    graphs(*command, "--epochs", 2, to="halves")
    data.touch()
    halves = graphs(*command, "--epochs", 4, to="halves")
    assert "epoch 2" in graphs.said and result_bits(halves) == result_bits(whole)


def test_what_is_symmetric_stays_as_it_is(graphs):
    rows = [f"{s},{t},{1 + s}\n" for s, t in both_ways(draw(1))]
    (graphs.folder / "edges.csv").write_text("source,target,weight\n" + "".join(rows))
    data = graphs.imported(*PLAIN, "--weight-column", "weight")
    run = graphs("train", data.path, "--undirected", *SHORT, to="run")
    assert fingerprint(run) == data.fingerprint and "one-way" not in graphs.said
    with h5py.File(run / "model.h5") as model:
        assert model.attrs["mirrored"] == 1
    parts = graphs("partition", data.path, "--parts", 2, to="parts")
    run = graphs("train", parts, "--undirected", *SHORT, to="from-parts")
    with h5py.File(run / "model.h5") as model:
        assert model.attrs["mirrored"] == model.attrs["was_symmetric"] == 1


def test_a_set_whose_relations_join_two_types_needs_no_mirroring(graphs):
    graphs.write(draw(1))
    source = ("--edges=user:buys:item=edges.csv", "--features=user=nodes.csv")
    labels = ("--labels=user=nodes.csv", "--label-column=label")
    parts = graphs("partition", *source, *labels, "--parts", 2, to="parts")
    graphs("train", parts, "--undirected", *RGCN, to="run")


def test_options_that_a_dataset_cannot_follow_are_refused(graphs):
    graphs.write(draw(1))
    data = graphs("import", *PLAIN, "--undirected", to="data.h5")
    assert "cannot be undone" in graphs.error("train", data, "--directed")
    assert "contradict" in graphs.error("train", data, "--directed", "--undirected")
    assert "--split-seed applies to a source" in graphs.error("train", data, "--split-seed", 1)


def test_a_prediction_mirrors_a_dataset_as_in_training(graphs):
    graphs.write(draw(1))
    graphs("train", *PLAIN, "--undirected", *SHORT, to="run")
    graphs.write(draw(2))
    wanted, one_way = graphs.logits(*PLAIN), graphs.logits(*PLAIN, "--directed")
    assert np.abs(wanted - one_way).max() > 1e-3
    data = graphs("import", *PLAIN, to="data.h5")
    assert_same(graphs.logits(data), wanted)
    assert_same(graphs.logits(data, "--directed"), one_way)
    parts = graphs("partition", data, "--parts", 2, to="parts")
    assert "cannot be mirrored" in graphs.error("predict", parts, "--from", "run")
    assert_same(graphs.logits(parts, "--directed"), one_way)
    graphs.write(both_ways(draw(2)))
    assert_same(graphs.logits(graphs("partition", *PLAIN, "--parts", 2, to="symmetric")), wanted)


def test_a_prediction_refuses_what_was_mirrored_unlike_the_training_data(graphs):
    graphs.write(draw(1))
    graphs("train", *PLAIN, *SHORT, to="run")
    data = graphs("import", *PLAIN, "--undirected", to="data.h5")
    assert "or give --undirected" in graphs.error("predict", data, "--from", "run")
    wanted = graphs.logits(data, "--undirected")
    graphs.write(both_ways(draw(1)))
    assert_same(graphs.logits(graphs("import", *PLAIN, "--undirected", to="both.h5")), wanted)


def test_only_missing_reverse_relations_are_added(graphs):
    given = {
        "buys": draw(1),
        "rev_buys": back(draw(1))[3:],
        "writes": draw(2),
        "written_by": back(draw(2)),
        "knows": both_ways(draw(3)),
        "cites": draw(4),
        "cited_by": back(draw(4))[1:],
    }
    graphs.write(**given)
    data = graphs.imported(*TYPED)
    assert data["edge_type_names"] == [*sorted(given), "rev_cited_by", "rev_cites"]
    given |= {f"rev_{name}": back(given[name]) for name in ("cites", "cited_by")}
    counts = dict(zip(data["edge_type_names"], np.bincount(data["edge_type"]), strict=True))
    assert counts == {name: len(pairs) for name, pairs in given.items()}


def test_mirroring_takes_a_named_reverse_into_its_relation(graphs):
    graphs.write(buys=draw(1), rev_buys=back(draw(1))[3:] + draw(2))
    found = graphs.imported(*TYPED, "--undirected").fingerprint
    graphs.write(buys=draw(1) + draw(2))
    wanted = graphs.imported(*TYPED, "--undirected")
    assert wanted["edge_type_names"] == ["buys"] and found == wanted.fingerprint


def test_files_that_are_each_others_reverse_get_no_more(graphs):
    for name, pairs in (("there", draw(1)), ("back", back(draw(1)))):
        rows = "".join(f"{s},{t}\n" for s, t in pairs)
        (graphs.folder / f"{name}.csv").write_text("source,target\n" + rows)
    data = graphs.imported("--edges=user:to:item=there.csv", "--edges=item:to:user=back.csv")
    assert data["edge_type_names"] == ["user:to:item", "item:to:user"]
    assert len(named_edges(data)) == 2 * len(draw(1))


def test_a_prediction_gets_the_relations_of_the_model(graphs):
    graphs.write(writes=draw(1), written_by=back(draw(1)), knows=both_ways(draw(2)), cites=draw(3))
    graphs("train", *TYPED, *RGCN, to="run")
    week = {"writes": draw(4), "written_by": draw(5), "knows": draw(6), "cites": both_ways(draw(7))}
    graphs.write(**week, rev_cites=week["cites"])
    wanted = graphs.logits(*TYPED, "--no-reverse-relations")
    graphs.write(**week)
    assert_same(graphs.logits(*TYPED), wanted)
    data = graphs("import", *TYPED, to="data.h5")
    assert_same(graphs.logits(data), wanted)
    parts = graphs("partition", data, "--parts", 2, to="parts")
    assert "lacks the model's relation 'rev_cites'" in graphs.error("predict", parts, "--from=run")
    graphs.write(**week | {"cites": draw(7)})
    parts = graphs("partition", *TYPED, "--parts", 2, to="more")
    assert_same(graphs.logits(parts, ranks=2), graphs.logits(*TYPED))


def test_a_recipe_does_not_overrule_a_dataset_that_is_to_stay_directed(graphs):
    graphs.write(draw(1))
    data = graphs.imported(*PLAIN, "--directed")
    (graphs.folder / "recipe.conf").write_text("undirected\n")
    command = ("train", data.path, "--config", "recipe.conf", *SHORT)
    assert "--undirected to mirror it, or --directed" in graphs.error(*command)
    assert fingerprint(graphs(*command, "--directed", to="kept")) == data.fingerprint
    assert fingerprint(graphs(*command, "--undirected", to="mirrored")) != data.fingerprint


def test_a_model_of_a_symmetric_graph_takes_a_mirrored_one(graphs):
    graphs.write(both_ways(draw(1)))
    graphs("train", *PLAIN, *SHORT, to="run")
    wanted = graphs.logits(*PLAIN)
    graphs.write(draw(1))
    assert_same(graphs.logits(graphs("import", *PLAIN, "--undirected", to="data.h5")), wanted)
