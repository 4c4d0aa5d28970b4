"""--init continues on next week's table, whose categories, gaps and order of columns differ."""

import numpy as np
import pytest

from importing import read_arrays
from node_columns import as_csv, drawn
from small_graphs import NODES, PLAIN, SHORT, Graphs, assert_same, draw

SIZES = [round(1.1**i, 3) for i in range(NODES)]
AGES = drawn(range(20, 60), NODES, 3)
LABELS = drawn("xyz", NODES, 5)
AGAIN = ("--init=first", "--init-nodes=other")
TYPED = (
    *("--edges=user:knows:user=edges.csv", "--edges=user:at:shop=edges.csv"),
    *("--features=user=nodes.csv", "--features=shop=shops.csv", "--labels=user=labels.csv"),
)


@pytest.fixture
def graphs(halograph, tmp_path):
    graphs = Graphs(halograph, tmp_path)
    graphs.write(draw(1))
    write(graphs, "labels.csv", label=LABELS)
    return graphs


def write(graphs, name, **columns):
    (graphs.folder / name).write_text(as_csv({"id": range(NODES), **columns}))


def with_gaps(values):
    return ["" if i % 4 == 1 else value for i, value in enumerate(values)]


def first_week(graphs):
    plans = drawn(["free", "plus", "team"], NODES)
    write(graphs, "nodes.csv", size=SIZES, plan=plans, age=AGES, label=LABELS)
    write(graphs, "shops.csv", area=SIZES, kind=drawn(["bar", "inn"], NODES))


def second_week(graphs):
    """It has every category of the first, so the model starts as it ended."""
    plans = with_gaps(drawn(["free", "gold", "plus", "TEAM"], NODES, 1))
    write(graphs, "nodes.csv", plan=plans, age=AGES, size=SIZES, label=LABELS)
    write(graphs, "shops.csv", kind=drawn(["bar", "cafe", "inn"], NODES), area=SIZES)


def logits_from(graphs, run, source):
    path = graphs("predict", *source, "--from", run, "--force", to="logits.h5")
    return read_arrays(path)["logits"]


@pytest.mark.parametrize(
    ("source", "model"),
    [
        (PLAIN, ("--model=sage", "--residual", "--label-input=0.5", "--structure=degree")),
        (PLAIN, ("--model=gat", "--heads=2", "--normalize-features=quantile")),
        (PLAIN, ("--model=gatv2", "--heads=2")),
        (PLAIN, ("--model=rgcn", "--bases=2", "--normalize-features=standard")),
        (TYPED, ("--model=rgcn",)),
    ],
)
def test_the_weights_follow_their_features(graphs, source, model):
    first_week(graphs)
    graphs("train", *source, *SHORT, *model, to="first")
    second_week(graphs)
    graphs("train", *source, *AGAIN, "--epochs=0", to="second", ranks=2)
    assert "whose weights start at 0" in graphs.said
    assert_same(logits_from(graphs, "second", source), logits_from(graphs, "first", source))


def test_new_features_are_learned_and_absent_ones_left_out(graphs):
    plans = drawn(["free", "plus"], NODES)
    write(graphs, "nodes.csv", size=with_gaps(SIZES), age=AGES, plan=plans, label=LABELS)
    graphs("train", *PLAIN, *SHORT, "--model=gcn", to="first")
    plans = drawn(["gold", "plus"], NODES)
    write(graphs, "nodes.csv", size=SIZES, age=with_gaps(AGES), plan=plans, label=LABELS)
    before = read_arrays(graphs.folder / "first/model.h5")["convs.0.lin.weight"]
    start = read_arrays(graphs("train", *PLAIN, *AGAIN, "--epochs=0", to="start") / "model.h5")
    assert "lacks 2 of this data's" in graphs.said and "this data lacks 2" in graphs.said
    assert start["feature_names"] == ["size", "age", "plan=gold", "plan=plus", "age is missing"]
    np.testing.assert_array_equal(start["convs.0.lin.weight"], before * [1, 1, 0, 1, 0])
    later = read_arrays(graphs("train", *PLAIN, *AGAIN, "--epochs=2", to="later") / "model.h5")
    assert later["convs.0.lin.weight"][:, [2, 4]].any(axis=0).all()


def test_other_columns_are_refused(graphs):
    first_week(graphs)
    graphs("train", *PLAIN, *SHORT, to="first")
    write(graphs, "nodes.csv", size=SIZES, age=AGES, label=LABELS)
    assert "'plan=free', which this data lacks" in graphs.error("train", *PLAIN, *AGAIN)
    plans, kinds = drawn(["free", "plus"], NODES), drawn("ab", NODES)
    write(graphs, "nodes.csv", size=SIZES, age=AGES, plan=plans, kind=kinds, label=LABELS)
    assert "no weights for the feature 'kind=a'" in graphs.error("train", *PLAIN, *AGAIN)


def test_a_type_without_weights_of_its_own_keeps_its_order(graphs):
    first_week(graphs)
    graphs("train", *TYPED, *SHORT, "--model=rgcn", "--embedding-dim=3", to="first")
    write(graphs, "shops.csv", kind=drawn(["bar", "inn"], NODES), area=SIZES)
    assert "'shop' as they are" in graphs.error("train", *TYPED, *AGAIN)
