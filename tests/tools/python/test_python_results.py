"""The Python package reads runs and predictions, and gives their models to torch."""

import json
import os
import re
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest

from conftest import ROOT, is_sanitized

if is_sanitized():
    pytest.skip("the Python package is tested on the optimised build", allow_module_level=True)

import pandas as pd

import halograph as hg
from halograph._label_input import label_inputs, split_in_use
from halograph._trained import read_trained
from training import graph_path, load_graph, save_graph

ODD = ["007", "NA", "nan", "=1+1", "'q", 'é, "x"\n', "1e5", " lead", "12", "TRUE"]
IDS = [*ODD, *(f"n{i}" for i in range(30))]
CLASSES = ["01", "=a", "NA"]
NO_MARKS = {"unlabelled": "none"}
SMALL = ("--layers", 2, "--hidden", 8, "--epochs", 5, "--lr", 0.05)
NO_PYG = "no PyG: make test-python installs it"


def frames(multilabel=False):
    """Directed and weighted, with self loops, parallel relations and a row of zeros."""
    rng = np.random.default_rng(0)

    def links(sources):
        ends = {"src": rng.choice(sources, 120), "dst": rng.choice(IDS[:-1], 120)}
        return pd.DataFrame(ends | {"w": rng.random(120) + 0.1})

    papers = pd.DataFrame(rng.normal(size=(len(IDS), 3)), IDS, ["a", "b", "year"])
    papers["year"] += 20
    papers.iloc[3] = 0
    labels = [list(rng.choice(CLASSES, i % 3, replace=False)) for i in range(len(IDS))]
    papers["label"] = labels if multilabel else rng.choice(CLASSES, len(IDS))
    venues = pd.DataFrame(rng.normal(3, 2, (4, 8)), columns=[*"stuvwxyz"])
    edges = {
        ("author", "writes", "paper"): links([5, 70, 3, 11]),
        ("paper", "cites", "paper"): links(IDS[:-1]),
        ("venue", "shows", "paper"): links(venues.index),
    }
    edges["paper", "likes", "paper"] = edges["paper", "cites", "paper"][::3]
    return edges, {"paper": papers, "venue": venues}


def graph_of(kind, edges, nodes):
    cites, papers = edges["paper", "cites", "paper"], nodes["paper"]
    if kind == "typed":
        return hg.from_frames(edges, nodes, weight_column="w")
    if kind == "shared":
        twins = {"paper": papers, "twin": papers.drop(columns="label") * 2}
        return hg.from_frames({("twin", "cites", "paper"): cites}, twins, weight_column="w")
    return hg.from_frames(cites, papers[["label"]] if kind == "bare" else papers, weight_column="w")


@pytest.fixture(scope="module")
def seeds(halograph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    graph_of("plain", *frames()).save(
        folder / "graph.h5", split_fractions=(0.7, 0.3, 0), **NO_MARKS
    )
    options = "--runs 2 --seed 9 --eval-every 2 --metrics roc_auc -o run".split()
    halograph("train", "graph.h5", *SMALL, *options, cwd=folder)
    return folder


def test_figures_of_a_run(seeds, tmp_path):
    run = seeds / "run"
    metrics, summary, classes = hg.read_metrics(run), hg.read_summary(run), hg.read_classes(run)
    assert metrics.seed.tolist() == [9] * 5 + [10] * 5
    assert metrics.epoch[metrics.val_roc_auc.notna()].tolist() == [2, 4, 5] * 2
    assert not [name for name in [*metrics, *summary] if name.startswith("test")]
    stored = json.loads((run / "seed-10" / "summary.json").read_text())
    row = summary.set_index("seed").loc[10]
    assert (row.val_loss, row.options_lr) == (stored["val"]["loss"], 0.05)
    assert metrics.set_index(["seed", "epoch"]).val_loss[10, row.best_epoch] == row.val_loss
    train = classes[(classes.seed == 10) & (classes.split == "train")]
    assert (train["class"].tolist(), train.support.sum()) == (CLASSES, 28)
    assert np.average(train.recall, weights=train.support) == pytest.approx(
        row.train_accuracy, 1e-4
    )

    going = shutil.copytree(run / "seed-9", tmp_path / "going")
    (going / "summary.json").unlink()
    with (going / "metrics.jsonl").open("a") as file:
        file.write('{"epoch":6,"lo')
    pd.testing.assert_frame_equal(hg.read_metrics(going), metrics[:5])
    with pytest.raises(hg.Error, match="has not finished"):
        hg.read_summary(going)
    with pytest.raises(hg.Error, match="is no run folder"):
        hg.read_metrics(seeds)
    with pytest.raises(FileNotFoundError):
        hg.read_classes(tmp_path / "absent")
    marker = going / "run.json"
    marker.write_text(json.dumps(json.loads(marker.read_text()) | {"format_version": 2}))
    for read in hg.read_metrics, hg.read_summary, hg.read_classes:
        with pytest.raises(hg.Error, match="run.json has run format version 2, but .* version 1"):
            read(going)


def predict(halograph, folder, run, name, *options):
    halograph("predict", folder / "graph.h5", "--from", run, *options, "-o", folder / name)
    return folder / name


def assert_same(first, second):
    pd.testing.assert_frame_equal(first, second, rtol=1e-5, atol=1e-6)


def test_predictions_keep_their_ids(halograph, seeds):
    run = seeds / "run" / "seed-9"
    path = predict(halograph, seeds, run, "all.h5")
    frame = hg.read_predictions(path, logits=True)
    assert frame.node.tolist() == IDS
    with h5py.File(path) as file:
        logits = file["logits"][()]
    assert (frame.filter(like="logit_") == logits).all(axis=None)
    assert frame.prediction.tolist() == [CLASSES[c] for c in logits.argmax(axis=1)]
    frame = hg.read_predictions(path)
    assert_same(hg.read_predictions(predict(halograph, seeds, run, "all.csv")), frame)
    raw = predict(halograph, seeds, run, "raw.csv", "--raw-text")
    assert_same(hg.read_predictions(raw, raw_text=True), frame)

    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 2
    (seeds / "cut.h5").write_bytes(path.read_bytes()[:900])
    refusals = {
        path: "all.h5 has predictions format version 2",
        seeds / "cut.h5": "or a damaged one",
        run / "model.h5": "it is a halograph 'model' file",
        run / "classes.csv": "is no predictions file",
        run: "is a folder",
    }
    for other, words in refusals.items():
        with pytest.raises(hg.Error, match=words):
            hg.read_predictions(other)
    with pytest.raises(hg.Error, match="has no logits"):
        hg.read_predictions(raw, logits=True)


def test_typed_multilabel_predictions(halograph, tmp_path):
    graph_of("typed", *frames(multilabel=True)).save(tmp_path / "graph.h5", **NO_MARKS)
    run = tmp_path / "run"
    halograph("train", tmp_path / "graph.h5", *SMALL, "--tune-threshold", "-o", run)
    for at, options in enumerate([(), ("--top-k", 2, "--embeddings")]):
        options += ("--only-type", "paper", "--only-type", "author")
        paths = [predict(halograph, tmp_path, run, f"{at}.{e}", *options) for e in ("h5", "csv")]
        frame, from_csv = map(hg.read_predictions, paths)
        assert_same(frame, from_csv)
        assert (frame.prediction.notna() == (frame.node_type == "paper")).all()
        assert frame.prediction.str.contains(";").any() and frame.label.str.contains(";").any()
        assert frame.label[frame.node_type == "author"].isna().all()
    assert {"class_2", "probability_2", "embedding_7"} < set(frame)


def test_chosen_nodes_with_numbers_as_ids(halograph, tmp_path):
    ids = [2**62 + 1, -5, 7]
    graph = hg.from_arrays([[0, 1], [1, 2]], [1, 2, 3], [0, 1, 0], ids=ids, split={"train": [0, 1]})
    graph.save(tmp_path / "graph.h5")
    run = tmp_path / "run"
    halograph("train", tmp_path / "graph.h5", *SMALL, "-o", run)
    for name in "some.h5", "some.csv":
        frame = hg.read_predictions(
            predict(halograph, tmp_path, run, name, "--only-split", "train")
        )
        assert (frame.node.tolist(), [*frame][2:]) == (ids[:2], ["p_0", "p_1", "label", "split"])


def test_saving_like_a_run(halograph, tmp_path):
    edges, nodes = frames()
    options = {"undirected": True, "reverse_relations": False, "missing": "mean"}
    graph_of("typed", edges, nodes).save(tmp_path / "graph.h5", **NO_MARKS, **options)
    halograph("train", tmp_path / "graph.h5", *SMALL, "-o", tmp_path / "run")
    later = {name: frame.iloc[:, ::-1].copy() for name, frame in nodes.items()}
    later["venue"]["t"] = later["paper"]["year"] = np.nan
    graph_of("typed", edges, later).save(tmp_path / "later.h5", like=tmp_path / "run")
    with h5py.File(tmp_path / "later.h5") as file:
        assert [file.attrs[name] for name in ("mirrored", "reversed", "edge_types")] == [1, 0, 4]
        for kind, column in ("venue", "t"), ("paper", "year"):
            at = [*file[f"feature_names_by_type/{kind}"].asstr()].index(column)
            assert file[f"x_by_type/{kind}"][:, at] == pytest.approx(nodes[kind][column].mean())


# Models

MODELS = [
    ("plain", "--model gcn --normalize-features standard"),
    ("plain", "--model gcn --norm batch --residual --no-bias --pre-layers 1 --post-layers 2"),
    ("plain", "--model cachedgcn --normalize-features row"),
    ("plain", "--model sage --norm layer --activation elu --residual --pre-layers 2"),
    ("plain", "--model gat --heads 2 --out-heads 3 --residual --norm batch"),
    ("plain", "--model gat --no-bias --post-layers 1 --norm layer"),
    ("plain", "--model rgcn --no-bias"),
    ("bare", "--model sage --no-bias --embedding-dim 5"),
    ("bare", "--model sage --aggregate max --self-loops"),
    ("plain", "--model sage --aggregate sum"),
    ("plain", "--model gin --residual --norm layer"),
    ("shared", "--model rgcn --normalize-features standard"),
    ("typed", "--model rgcn --bases 2 --norm batch --normalize-features standard --residual"),
    ("typed", "--model rgcn --embedding-dim 3 --normalize-features row --pre-layers 1"),
    ("typed", "--model gcn --tune-threshold"),
    ("typed", "--model sage --normalize-features standard"),
    ("typed", "--model gat"),
    ("plain", "--model gatv2 --heads 2 --out-heads 2 --residual"),
    ("plain", "--model sage --label-input 0.5 --residual --structure degree"),
    ("bare", "--model gcn --label-input 0.5"),
    ("typed", "--model rgcn --label-input 0.5 --tune-threshold"),
    ("plain", "--model gcn --jk cat --pre-layers 1 --post-layers 1 --norm batch"),
    ("plain", "--model gat --jk max --edge-dropout 0.2"),
    ("plain", "--model sage --jk sum --norm layer"),
    ("plain", "--model sage --pre-linear --self-loops --pre-layers 1 --norm batch --residual"),
    ("plain", "--model sage --structure spectral --structure-dim 6 --normalize-features quantile"),
    ("bare", "--model mlp --structure spectral --inductive"),
    ("bare", "--model gcn --structure degree --pre-linear --label-input 0.5"),
    ("shared", "--model rgcn --structure spectral --structure-dim 6"),
    ("typed", "--model rgcn --structure spectral --normalize-features quantile"),
    ("typed", "--model gat --structure degree --embedding-dim 2 --normalize-features standard"),
]


def next_week(edges, nodes):
    """Everything in another order, a further column, and a new author and paper."""
    writes = edges["author", "writes", "paper"]
    new = pd.DataFrame({"src": [4], "dst": ["007"], "w": [1.0]})
    edges = edges | {("author", "writes", "paper"): pd.concat([writes, new])}
    papers = pd.concat([nodes["paper"], nodes["paper"][:1].set_axis(["new"])])
    nodes = {"venue": nodes["venue"].assign(extra=1.0), "paper": papers}
    return dict(reversed(edges.items())), {k: v.iloc[::-1, ::-1] for k, v in nodes.items()}


@pytest.mark.parametrize(("kind", "options"), MODELS)
def test_the_module_gives_the_logits_of_predict(halograph, tmp_path, kind, options):
    pytest.importorskip("torch_geometric", reason=NO_PYG)
    import torch

    data, run = frames(multilabel="threshold" in options), tmp_path / "run"
    graph_of(kind, *data).save(tmp_path / "graph.h5", **NO_MARKS)
    halograph("train", tmp_path / "graph.h5", *SMALL, *options.split(), "-o", run)
    state = torch.get_rng_state()
    model = hg.load_model(run)
    assert torch.equal(state, torch.get_rng_state())
    assert (model.class_names, model.multilabel) == (CLASSES, "threshold" in options)
    assert model.classified_types == (None if kind in ("plain", "bare") else ["paper"])
    for week, given in enumerate([data, next_week(*data)]):
        graph_of(kind, *given).save(tmp_path / "graph.h5", overwrite=True, **NO_MARKS)
        logits = model(**model.read_inputs(tmp_path / "graph.h5"))
        with h5py.File(predict(halograph, tmp_path, run, f"{week}.h5")) as file:
            np.testing.assert_allclose(logits.detach(), file["logits"], rtol=1e-4, atol=2e-5)
            predicted = file["prediction"][()]
        if (
            model.multilabel
        ):  # A tuned threshold can be a node's very logit, where rounding decides.
            margins = (logits - model.thresholds).detach().numpy()
            assert ((margins > 0) == predicted)[(predicted >= 0) & (abs(margins) > 1e-5)].all()
            assert model.thresholds.abs().max() > 0.1
        else:
            assert (logits.argmax(dim=1).numpy() == predicted)[predicted >= 0].all()
    logits.sum().backward()
    assert all(parameter.grad is not None for parameter in model.parameters())


def test_what_does_not_fit_the_module(halograph, seeds, tmp_path):
    pytest.importorskip("torch_geometric", reason=NO_PYG)
    edges, nodes = frames()
    path, run = tmp_path / "graph.h5", tmp_path / "run"
    graph_of("typed", edges, nodes).save(path, undirected=True, **NO_MARKS)
    halograph("train", path, *SMALL, "--model", "rgcn", "-o", run)
    model = hg.load_model(run / "model.h5")
    inputs = model.read_inputs(path)
    for name in "edge_type", "node_type", "embedding_row", "x":
        with pytest.raises(hg.Error, match=f"{name}$|read_inputs"):
            model(**inputs | {name: None})
    narrow = nodes | {"paper": nodes["paper"].drop(columns="b")}
    more = edges | {("author", "knows", "paper"): edges["author", "writes", "paper"][:9]}
    others = {
        "features once: 'b'": graph_of("typed", edges, narrow),
        "has no node types": graph_of("plain", edges, nodes),
        "node types 'twin'": graph_of("shared", edges, nodes),
        "'knows', 'rev_knows', which the model does not": graph_of("typed", more, nodes),
        "lacks the relations 'likes'": graph_of("typed", dict([*edges.items()][:3]), nodes),
    }
    for words, graph in others.items():
        graph.save(path, overwrite=True, **NO_MARKS)
        with pytest.raises(hg.Error, match=words):
            model.read_inputs(path)
    with pytest.raises(hg.Error, match="a model for each seed"):
        hg.load_model(seeds / "run")
    changes = [("hidden", 9, "differ in"), ("norm", "group", "the norm 'group'")]
    for name, value, words in [*changes, ("format_version", 2, "model format version 2")]:
        with h5py.File(run / "model.h5", "r+") as file:
            file.attrs[name] = value
        with pytest.raises(hg.Error, match=words):
            hg.load_model(run)


def test_the_module_needs_its_structure_and_a_related_graph(halograph, tmp_path):
    pytest.importorskip("torch_geometric", reason=NO_PYG)
    graph = load_graph("bare")
    order = np.random.default_rng(0).permutation(len(graph["y"]))
    other = save_graph(tmp_path / "other.npz", graph | {"edge_index": order[graph["edge_index"]]})
    halograph("import", other, "-o", tmp_path / "other.h5")
    halograph(
        "train", graph_path("bare"), *SMALL, "--structure", "spectral", "-o", tmp_path / "run"
    )
    model = hg.load_model(tmp_path / "run")
    inputs = model.read_inputs(tmp_path / "run" / "dataset.h5")
    with pytest.raises(hg.Error, match="--structure; call it with read_inputs"):
        model(**inputs | {"structure": None})
    with pytest.raises(hg.Error, match="means nothing there"):
        model.read_inputs(tmp_path / "other.h5")


def test_the_module_takes_a_graph_and_outlives_its_run():
    pytest.importorskip("torch_geometric", reason=NO_PYG)
    graph = graph_of("typed", *frames())
    options = {"model": "rgcn", "hidden": 8, "epochs": 3, "label_input": 0.5, "splits": 2}
    run = hg.train(graph, **options, **NO_MARKS)
    member = hg.Run(run.path / "split-2")
    expected = member.predict(graph, logits=True).filter(like="logit_").dropna()
    model = hg.load_model(member)
    shutil.rmtree(run.path)
    logits = model(**model.read_inputs(graph)).detach().numpy()[expected.index]
    assert len(expected) == len(IDS)
    np.testing.assert_allclose(logits, expected, atol=1e-4)


def test_the_example(halograph, tmp_path):
    pytest.importorskip("torch_geometric", reason=NO_PYG)
    package = ROOT / "tools" / "python"
    path = f"{halograph.path.parent}{os.pathsep}{os.environ['PATH']}"
    command = [sys.executable, package / "example.py", tmp_path]
    env = halograph.environment | {"PATH": path}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.search(r"^004 .* agree on 34 of 34 members", done.stdout, re.MULTILINE | re.DOTALL)


def test_figures_of_a_search_over_splits(halograph, tmp_path):
    graph_of("plain", *frames()).save(tmp_path / "graph.h5", **NO_MARKS)
    axes = ("--search", "norm=none,layer", "--search", "residual=true,false")
    common = ("train", "graph.h5", *SMALL, *axes)
    halograph(*common, "-o", "one", cwd=tmp_path)
    halograph(*common, "--splits", "2,10", "--runs", 2, "-o", "run", cwd=tmp_path)

    trials, (summary,) = hg.read_trials(tmp_path / "one"), hg.read_summary(tmp_path / "one").iloc
    assert trials.trial.tolist() == [1, 2, 3, 4] and "split_index" not in trials
    assert set(trials.norm) == {"none", "layer"} and trials.residual.sum() == 2
    (winner,) = trials[trials.status == "winner"].iloc
    assert (winner.trial, winner.norm) == (summary.search_winner, summary.options_norm)
    assert winner.val_micro_f1 == pytest.approx(summary.val_micro_f1, abs=1e-6)

    run = tmp_path / "run"
    trials, summary = hg.read_trials(run), hg.read_summary(run)
    assert trials.split_index.tolist() == [2] * 4 + [10] * 4
    models = [[2, 0], [2, 1], [10, 0], [10, 1]]
    for frame in (summary, hg.read_metrics(run), hg.read_classes(run)):
        assert frame[["split_index", "seed"]].drop_duplicates().values.tolist() == models
    winners = trials.trial[trials.status == "winner"]
    assert summary.search_winner.tolist() == winners.repeat(2).tolist()
    stored = json.loads((run / "summary.json").read_text())
    assert summary.test_loss.mean() == pytest.approx(stored["mean"]["test"]["loss"])
    assert summary.baseline_accuracy.mean() == pytest.approx(stored["baseline"]["accuracy"])

    with pytest.raises(hg.Error, match="made no search"):
        hg.read_trials(run / "split-2" / "seed-0")
    (run / "split-2" / "trials.csv").write_text("no,trials\n")
    with pytest.raises(hg.Error, match="trials.csv is damaged"):
        hg.read_trials(run)


@pytest.mark.parametrize("stored", [True, False])
def test_python_follows_the_split_of_the_model(halograph, tmp_path, stored):
    arrays, data, run = load_graph("undirected"), tmp_path / "graph.h5", tmp_path / "run"
    roles = (np.arange(len(arrays["y"]))[:, None] + np.arange(3)) % 3
    masks = {name: roles == k for k, name in enumerate(("train", "val", "test"))}
    graph = hg.from_arrays(
        arrays["edge_index"], arrays["x"], arrays["y"], split=masks if stored else None
    )
    graph.save(data, split_seed=None if stored else 2**64 - 1)
    halograph("train", data, *SMALL, "--label-input", 0.5, "--splits", 2, "-o", run)
    member, output = run / "split-2", tmp_path / "p.h5"
    halograph("predict", data, "--from", member, "-o", output)
    with h5py.File(output) as file:
        split, logits = file["split"][()], file["logits"][()]
    with h5py.File(member / "model.h5") as model:
        trained = read_trained(model)
    own = split_in_use(data, member, trained, {})
    with h5py.File(data) as file:
        assert not np.array_equal(file["split"], split)
        shown = label_inputs(file, trained, own)["labels"].any(axis=1)
    assert np.array_equal(shown, split == 1)
    if stored:
        graph.save(tmp_path / "like.h5", like=member)
        with h5py.File(tmp_path / "like.h5") as file:
            assert np.array_equal(file["split"], split)

    pytest.importorskip("torch_geometric", reason=NO_PYG)
    module = hg.load_model(member)
    np.testing.assert_allclose(module(**module.read_inputs(data)).detach(), logits, atol=1e-4)
