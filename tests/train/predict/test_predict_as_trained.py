"""A prediction takes a dataset or a partition set as the training data was, or refuses it."""

import h5py
import pytest

from small_graphs import NODES, PLAIN, RGCN, SHORT, TYPED, Graphs, assert_same, draw


@pytest.fixture
def graphs(halograph, tmp_path):
    graphs = Graphs(halograph, tmp_path)
    graphs.write(draw(1))
    return graphs


def write_nodes(graphs, columns):
    rows = [["id", *columns, "label"]]
    rows += [[i, *(value(i) for value in columns.values()), "xyz"[i % 3]] for i in range(NODES)]
    text = "".join(",".join(map(str, row)) + "\n" for row in rows)
    (graphs.folder / "nodes.csv").write_text(text)


def test_a_model_without_weights_uses_none(graphs):
    graphs("train", *PLAIN, "--model=gcn", *SHORT, to="run")
    wanted = graphs.logits(*PLAIN)
    rows = "".join(f"{s},{t},{1 + 9 * s}\n" for s, t in draw(1))
    (graphs.folder / "edges.csv").write_text("source,target,w\n" + rows)
    assert_same(graphs.logits(graphs("import", *PLAIN, "--weight-column=w", to="data.h5")), wanted)


def test_other_fills_are_refused_where_something_was_filled(graphs):
    write_nodes(graphs, {"a": lambda i: i / 16 if i else "", "b": lambda i: i % 5})
    graphs("train", *PLAIN, "--missing=mean", *SHORT, to="run")
    write_nodes(graphs, {"b": lambda i: i % 4, "a": lambda i: i / 8})
    whole = graphs("import", *PLAIN, "--missing=mean", to="whole.h5")
    assert_same(graphs.logits(whole), graphs.logits(*PLAIN))
    write_nodes(graphs, {"b": lambda i: i % 4, "a": lambda i: i / 8 if i < 23 else ""})
    data = graphs("import", *PLAIN, "--missing=mean", to="data.h5")
    for source in (data, graphs("partition", data, "--parts", 2, to="parts")):
        said = graphs.error("predict", source, "--from=run")
        assert "'a' were filled with 1.375, but in training with 0.75" in said
        graphs.logits(source, "--missing=mean")


def test_a_forgotten_file_of_edges_is_asked_about(graphs):
    buys, sees = "--edges=user:buys:item=edges.csv", "--edges=user:sees:item=edges.csv"
    nodes = ("--features=user=nodes.csv", "--labels=user=nodes.csv", "--label-column=label")
    graphs("train", buys, sees, *nodes, *RGCN, to="run")
    assert "--drop-relations 'sees'" in graphs.error("predict", buys, *nodes, "--from=run")
    wanted = graphs.logits(buys, sees, *nodes, "--drop-relations=sees")
    assert_same(graphs.logits(buys, *nodes, "--drop-relations=sees"), wanted)


def test_a_week_may_lack_a_relation_or_drop_a_new_one(graphs):
    graphs.write(buys=draw(1), returns=draw(2))
    graphs("train", *TYPED, *RGCN, to="run")
    graphs.write(buys=draw(1))
    wanted = graphs.logits(*TYPED)
    graphs.write(buys=draw(1), rates=draw(3))
    assert "--drop-relations 'rates'" in graphs.error("predict", *TYPED, "--from=run")
    parts = graphs("partition", *TYPED, "--parts", 2, to="parts")
    for source in (TYPED, [parts]):
        assert_same(graphs.logits(*source, "--drop-relations=rates"), wanted)


def flags(names, choose):
    return {name: lambda i, k=k: int(choose(i) == k) for k, name in enumerate(names)}


def test_a_model_records_the_one_hot_groups(graphs):
    columns = {"home_size": lambda i: i / 10} | flags(
        ["home_new_york", "home_oslo"], lambda i: i % 2
    )
    columns |= flags(["has_cat", "has_dog"], lambda i: i % 5) | flags(
        ["x_a", "x_b"], lambda i: i > 5
    )
    write_nodes(graphs, columns)
    with h5py.File(graphs("train", *PLAIN, *SHORT, to="run") / "model.h5") as model:
        assert model["one_hot_stems"][()].tolist() == [0, 5, 5, 0, 0, 2, 2]


@pytest.mark.parametrize("mark", "=_")
def test_a_category_that_does_not_occur_is_zero(graphs, mark):
    names = [f"home{mark}{city}" for city in ("new_york", "oslo", "rome")]
    size = {"home_size": lambda i: i / 10}
    write_nodes(graphs, size | flags(names, lambda i: i // 2 % 3))
    graphs("train", *PLAIN, "--normalize-features=standard", *SHORT, to="run")
    write_nodes(graphs, size | flags(names, lambda i: 1 + i % 2))
    wanted = graphs.logits(*PLAIN)
    write_nodes(graphs, flags(names[1:], lambda i: i % 2) | size)
    data = graphs("import", *PLAIN, to="data.h5")
    for source in (PLAIN, [data], [graphs("partition", data, "--parts", 2, to="parts")]):
        assert_same(graphs.logits(*source), wanted)
        assert f"first '{names[0]}', so those are 0" in graphs.said
    write_nodes(graphs, size)
    assert f"no feature named '{names[0]}'" in graphs.error("predict", *PLAIN, "--from=run")


def test_a_category_of_a_node_type_may_not_occur(graphs):
    source = ("--edges=user:buys:item=edges.csv", "--features=user=nodes.csv")
    source += ("--labels=user=nodes.csv", "--label-column=label")
    write_nodes(graphs, flags(["job_a", "job_b", "job_c"], lambda i: i // 2 % 3))
    graphs("train", *source, *RGCN, to="run")
    write_nodes(graphs, flags(["job_a", "job_b", "job_c"], lambda i: i % 2))
    wanted = graphs.logits(*source)
    write_nodes(graphs, flags(["job_a", "job_b"], lambda i: i % 2))
    assert_same(graphs.logits(*source), wanted)


@pytest.mark.parametrize("names", [("has_cat", "has_dog"), ("age>=18", "age>=65")])
def test_a_missing_flag_that_is_no_category_is_refused(graphs, names):
    write_nodes(graphs, flags(names, lambda i: i % 5))
    graphs("train", *PLAIN, *SHORT, to="run")
    write_nodes(graphs, flags(names[:1], lambda i: i % 5))
    assert f"no feature named '{names[1]}'" in graphs.error("predict", *PLAIN, "--from=run")
