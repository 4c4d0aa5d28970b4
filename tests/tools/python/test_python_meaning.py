"""The Python package does what is clear, and asks where import does."""

import json
import re

import h5py
import numpy as np
import pytest

from conftest import is_sanitized

if is_sanitized():
    pytest.skip("the Python package is tested on the optimised build", allow_module_level=True)

import pandas as pd

import halograph as hg
from test_python_saving import imported, saved  # noqa: F401

# ruff: noqa: F811
N = 120
Y = np.arange(N) * 7 // 3 % 3
X = np.random.default_rng(0).normal(size=(N, 2)).astype(np.float32)
ENDS = np.stack([np.arange(2 * N) % N, np.random.default_rng(1).integers(0, N, 2 * N)])
EDGES = pd.DataFrame({"src": ENDS[0], "dst": ENDS[1]})
ORDER = np.random.default_rng(2).permutation(N)
GAP = np.arange(N) % 5 == 0
SMALL = ("--layers", 2, "--hidden", 8, "--epochs", 3)
NO_PYG = "no PyG: make test-python installs it"


def nodes(**columns):
    return pd.DataFrame({"id": range(N), "a": X[:, 0], "b": X[:, 1], "label": Y} | columns)


def asks(saved, graph, *words, **options):
    with pytest.raises(hg.Error) as caught:
        saved(graph, **options)
    assert [word for word in words if word not in str(caught.value)] == [], caught.value


def outline(file):
    """Classes, and labelled nodes."""
    return file["classes"], sum(label != -1 for label in file["y"][1])


def both_ways(y):
    return hg.from_frames(EDGES, nodes(label=y)), hg.from_arrays(ENDS, X, y)


def marked(values, mark):
    return np.array(
        [mark if gap else value for gap, value in zip(GAP, values, strict=True)], object
    )


NAMES = np.array(["EU", "AS", "AF"])[Y]


@pytest.mark.parametrize("multilabel", [False, True])
def test_the_drawn_split_is_that_of_import(saved, imported, multilabel):
    rng = np.random.default_rng(3)
    ids = np.array([f"é{i}" for i in range(N)])
    table = nodes(id=ids, label=rng.choice(7, N, p=[0.6, 0.2, 0.1, 0.04, 0.02, 0.02, 0.02]))
    columns = ["label"]
    if multilabel:
        columns = [*"pqr"]
        table[columns] = (rng.random((N, 3)) < [0.5, 0.1, 0.3]).astype(int)
        del table["label"]
    edges = pd.DataFrame({"src": ids[ENDS[0]], "dst": ids[ENDS[1]]})
    graph = hg.from_frames(edges, table, label_column=columns)
    assert saved(graph, split_fractions=(0.15, 0.33, 0.4), split_seed=9) == imported(
        {"e": edges, "n": table},
        f"--edges e.csv --features n.csv --label-column {','.join(columns)} "
        "--split-fractions 0.15,0.33,0.4 --split-seed 9",
    )


@pytest.mark.parametrize(
    ("y", "classes", "labelled"),
    [
        (Y % 2 * 2 - 1, 2, N),
        (np.arange(N) % 5 - 2, 5, N),
        (marked(Y, -1), 3, 96),
        (marked(Y % 2, -100), 2, 96),
        (marked(Y, "NA"), 3, 96),
        (marked(NAMES, "#N/A"), 3, 96),
        (marked(NAMES, -1), 3, 96),
        (np.eye(3)[Y], 3, N),
        (np.eye(3)[Y] * 2 - 1, 3, N),
    ],
)
def test_clear_labels(saved, y, classes, labelled):
    for graph in both_ways(list(y)):
        assert outline(saved(graph)) == (classes, labelled)


@pytest.mark.parametrize(
    ("y", "mark", "classes"),
    [
        (marked(Y % 2, -1), -1, 2),
        (marked(Y, 255), 255, 3),
        (marked(NAMES, "NA"), "NA", 3),
        (marked(NAMES, "Unknown"), "Unknown", 3),
        (marked(NAMES, "none"), "none", 3),
    ],
)
def test_a_class_or_a_mark(saved, y, mark, classes):
    for graph in both_ways(list(y)):
        asks(saved, graph, "unlabelled='none'", f"unlabelled='{mark}")
        assert outline(saved(graph, unlabelled=[mark])) == (classes, 96)
        assert outline(saved(graph, unlabelled="none"))[1] == N
    assert outline(saved(hg.from_arrays(ENDS, X, y, split={"train": ~GAP}))) == (classes, 96)


def test_labels_as_import_numbers_them(saved, imported):
    table = nodes(label=Y - 1)
    assert saved(hg.from_frames(EDGES, table), unlabelled="none") == imported(
        {"e": EDGES, "n": table},
        "--edges e.csv --features n.csv --label-column label --unlabelled none",
    )
    named = hg.from_arrays(ENDS, X, marked(Y % 2, -1), class_names=["no", "yes"])
    assert outline(saved(named)) == (2, 96)
    signs = saved(hg.from_arrays(ENDS, X, Y % 2 * 2 - 1, class_names=["no", "yes"]))
    assert (signs["class_names"], signs["y"][1]) == (["no", "yes"], (Y % 2).tolist())


def test_the_task(saved):
    for graph in both_ways(list(np.eye(3)[Y] * ~GAP[:, None])):
        asks(saved, graph, "task='classes'", "task='multilabel'")
        assert outline(saved(graph, task="classes")) == (3, 96)
        assert saved(graph, task="multilabel")["labels"] == b"multi"
    for graph in both_ways(np.arange(N) % 40 * 3 + 10):
        asks(saved, graph, "quantities", "task='classes'", "regression")
        assert outline(saved(graph, task="classes"))[1] == N
    for graph in both_ways([f"n{i}" for i in range(N)]):
        asks(saved, graph, "120 classes", "task='classes'")
    stray = [[name, "OC"] if at == 47 else [name] for at, name in enumerate(NAMES)]
    asks(saved, hg.from_frames(EDGES, nodes(label=stray)), "node 47", "task='multilabel'")
    assert saved(hg.from_frames(EDGES, nodes(label=[[name] for name in NAMES])))["y"][0] == "int32"
    for slip in "Physics ", "phisics":
        graph = both_ways([slip, *np.array(["physics", "law", "art"])[Y[1:]]])[0]
        asks(saved, graph, repr(slip), "allow='similar-names'")
        assert saved(graph, allow="similar-names")["classes"] == 4


@pytest.mark.parametrize("leak", [Y, (Y * 5 + 1) % 3 * 10, Y + X[:, 0] / 100, Y == 1, ORDER])
def test_labels_and_ids_among_the_features(saved, leak):
    graph = hg.from_frames(EDGES, nodes(code=leak))
    asks(saved, graph, "keep_columns='code'", "drop_columns='code'")
    assert saved(graph, keep_columns="code")["features"] == 3
    x = np.column_stack([X[:, 0], leak, X[:, 1]])
    asks(saved, hg.from_arrays(ENDS, x, Y), "keep_columns=[1]", "drop_columns=[1]")
    assert saved(hg.from_arrays(ENDS, x, Y), keep_columns=1)["features"] == 3
    assert saved(hg.from_arrays(ENDS, x, Y, drop_columns=[1]))["x"][1] == X.tolist()


def test_label_and_mask_columns_are_no_features(saved):
    part = np.arange(N) % 4
    masks = {
        f"{name}_mask_{k}": part == (at + k) % 4
        for k in (0, 1)
        for at, name in enumerate(["train", "val"])
    }
    table = nodes(kind=NAMES, is_test=part == 3, **masks)
    file = saved(hg.from_frames(EDGES, table, label_column="kind"), split_index=1)
    assert file["feature_names"] == ["a", "b"]
    assert file["split"][1] == part.tolist()
    table = nodes(split=np.where(GAP, "test", "train"), train_mask=~GAP, is_valid=GAP, test=X[:, 0])
    assert saved(hg.from_frames(EDGES, table))["feature_names"] == ["a", "b", "test"]
    assert saved(hg.from_frames(EDGES, nodes(is_valid=GAP)))["features"] == 3
    asks(
        saved,
        hg.from_frames(EDGES, nodes(split_0=GAP * 1, split_1=~GAP * 1)),
        "split_0",
        "keep_columns",
    )


def test_ids_in_another_column(saved):
    expected = saved(hg.from_frames(EDGES, nodes()))
    for name in "paper_id", "number":
        table = nodes().iloc[ORDER].reset_index(drop=True).rename(columns={"id": name})
        for options in {}, {"feature_columns": ["a", "b"]}:
            graph = hg.from_frames(EDGES, table, **options)
            asks(saved, graph, f"id_column={name!r}", "id_column='none'")
        assert saved(hg.from_frames(EDGES, table, id_column=name)) == expected
    table = nodes(id=np.arange(N) + 7000, new_id=range(N))
    graph = hg.from_frames(EDGES, table, unknown_nodes="drop")
    asks(saved, graph, "check that both use the same ids")
    asks(saved, hg.from_frames(EDGES, nodes(node=ORDER)), "(id)", "(node)", "id_column")


def test_columns_of_edges(saved):
    weights = np.arange(2 * N) / 4
    assert "edge_weight" in saved(hg.from_frames(EDGES.assign(Weight=weights)))
    assert "edge_weight" not in saved(hg.from_frames(EDGES.assign(weight=1), weight_column="none"))
    assert "edge_weight" not in saved(hg.from_frames(EDGES.assign(year=weights)))
    asks(
        saved, hg.from_frames(EDGES.assign(w=weights)), "weight_column='w'", "weight_column='none'"
    )
    asks(saved, hg.from_frames(pd.DataFrame([[0, 1, 0.5]])), "weight_column='2'")
    asks(saved, hg.from_frames(EDGES.set_axis(["38", "15"], axis=1)), "header=None")
    numbered = EDGES.set_axis(["u", "v"], axis=1).rename_axis("edge_id").reset_index()
    asks(saved, hg.from_frames(numbered), "edge_columns='2,3'")


def test_implausible_graphs(saved):
    for key in "Grand Total", N:
        table = nodes(a=abs(X[:, 0]), b=abs(X[:, 1]))
        table = pd.concat([table, table.sum().to_frame().T.assign(id=key, label=None)])
        graph = hg.from_frames(EDGES, table)
        asks(saved, graph, repr(key), "allow='total-row'")
        assert len(saved(graph, allow="total-row")["split"][1]) == N + 1
    graph = hg.from_arrays(ENDS, y=[*[np.nan] * N, *Y])
    asks(saved, graph, "no labelled node has an edge", "allow='isolated-labels'")
    assert outline(saved(graph, allow=["isolated-labels"])) == (3, N)


# Relations


def links(sources, targets):
    return pd.DataFrame({"src": sources, "dst": targets})


def typed_import(imported, edges, table, words=""):
    frames = {f"e{at}": frame for at, frame in enumerate(edges.values())}
    given = " ".join(f"--edges {':'.join(key)}=e{at}.csv" for at, key in enumerate(edges))
    labels = "--features p=p.csv --labels p=p.csv --label-column label"
    return imported(frames | {"p": table}, f"{given} {labels} {words}")


@pytest.mark.parametrize("undirected", [False, True])
def test_reverses_that_are_there(saved, imported, undirected):
    writes, shows = links(ENDS[0] % 50, ENDS[1]), links(ENDS[1] % 30, ENDS[0])
    cites = EDGES.assign(weight=np.arange(2 * N) / 8)
    edges = {
        ("a", "to", "p"): writes,
        ("v", "to", "p"): shows,
        ("p", "rev_to", "a"): links(writes.dst, writes.src),
        ("p", "rev_to", "v"): links(shows.dst, shows.src),
        ("p", "cites", "p"): cites,
        ("p", "rev_cites", "p"): links(ENDS[1], ENDS[0] // 2 * 2).assign(weight=3.0),
        ("p", "near", "p"): links([1, 2], [2, 1]),
        ("a", "reads", "p"): writes[:9],
    }
    ours = saved(hg.from_frames(edges, {"p": nodes()}), undirected=undirected)
    assert (ours["edge_type_names"][-1], ours["edge_types"]) == ("rev_reads", 9 - undirected)
    assert ours == typed_import(imported, edges, nodes(), "--undirected" * undirected)


def test_relations_that_state_the_labels(saved, imported):
    table = nodes(label=NAMES)
    edges = {("p", "cites", "p"): EDGES, ("p", "in", "place"): links(range(N), NAMES)}
    graph = hg.from_frames(edges, {"p": table})
    ours = saved(graph)
    assert ours["dropped_relations"] == ["in"] and ours == typed_import(imported, edges, table)
    assert "in" in saved(graph, keep_relations="in")["edge_type_names"]
    edges["p", "in", "place"] = links(range(N), Y + 50)
    graph = hg.from_frames(edges, {"p": table})
    asks(saved, graph, "keep_relations='in'", "drop_relations='in'")
    assert saved(graph, drop_relations="in") == typed_import(
        imported, edges, table, "--drop-relations in"
    )
    asks(saved, graph, "'on'", drop_relations="on")


def test_pyg_types_and_weights(saved):
    pyg = pytest.importorskip("torch_geometric", reason=NO_PYG)
    import torch

    data = pyg.data.HeteroData()
    data["a"].num_nodes = 50
    data["p"].update(
        {"x": torch.tensor(X), "y": torch.tensor(Y % 2), "train_mask": torch.tensor(GAP)}
    )
    data["p", "cites", "p"].update(
        {"edge_index": torch.tensor(ENDS), "edge_weight": torch.rand(2 * N)}
    )
    data["a", "writes", "p"].edge_index = torch.tensor(ENDS % [[50], [N]])
    assert saved(hg.from_pyg(data.to_homogeneous())) == saved(hg.from_pyg(data))

    data = pyg.data.Data(edge_index=torch.tensor(ENDS), edge_attr=torch.rand(2 * N, 1), num_nodes=N)
    asks(saved, hg.from_pyg(data), "weight='edge_attr'", "weight=None")
    data.weight = torch.rand(N)
    asks(saved, hg.from_pyg(data), "weight='edge_attr'")
    data.weight, data.emb = data.edge_attr, torch.tensor(X)
    asks(saved, hg.from_pyg(data), "features='emb'", "features=None")
    assert "edge_weight" in saved(hg.from_pyg(data, features=None))


def test_dgl_types(saved):
    dgl = pytest.importorskip("dgl", reason="no DGL: make test-python installs it")
    import torch

    ends = {("0", "0", "1"): ENDS % [[50], [N]], ("1", "1", "1"): ENDS}
    graph = dgl.heterograph({key: tuple(torch.tensor(both)) for key, both in ends.items()})
    for name, values in {"feat": X, "label": Y, "train_mask": GAP}.items():
        graph.nodes["1"].data[name] = torch.tensor(values)
        graph.nodes["0"].data[name] = torch.tensor(values[:50] * (name == "feat"))
    flat = dgl.to_homogeneous(graph, ndata=["feat", "label", "train_mask"])
    ours = saved(hg.from_dgl(flat))
    assert (ours["node_types"], ours["edge_type_names"]) == (2, ["0", "1", "rev_0", "rev_1"])
    assert ours == saved(hg.from_dgl(graph, label_type="1"))
    assert "node_type" not in saved(hg.from_dgl(flat, relation=None))


# New data


def logits_of(halograph, folder, *given):
    halograph("predict", *given, "--from", "run", "--force", "-o", "out.h5", cwd=folder)
    with h5py.File(folder / "out.h5") as file:
        return file["logits"][()]


def test_new_frames_are_read_as_in_training(halograph, tmp_path):
    colour = np.array(["red", "blue", "grey"])[ORDER % 3]
    table = nodes(label=Y - 1, colour=pd.Categorical(colour), code=Y, city=ORDER % 4)
    table = pd.get_dummies(
        table.rename(columns={"id": "key", "label": "kind"}), columns=["city"], dtype=int
    )
    edges = pd.DataFrame({"v": ENDS[1], "u": ENDS[0], "w": np.arange(2 * N) / 9})
    options = {"edge_columns": ["u", "v"], "weight_column": "w", "drop_columns": "code"}
    graph = hg.from_frames(edges, table, id_column="key", label_column="kind", **options)
    graph.save(tmp_path / "graph.h5", unlabelled="none", undirected=True)
    halograph("train", "graph.h5", *SMALL, "--model", "gcn", "-o", "run", cwd=tmp_path)
    with h5py.File(tmp_path / "run" / "model.h5") as file:
        form = json.loads(file.attrs["table_form"])
    assert (form["edge-columns"], form["id-column"], form["unlabelled"]) == ("u,v", "key", "none")

    table = table.assign(colour=pd.Categorical(["red"] * N, table.colour.cat.categories))
    table = table.assign(city_0=table.city_0 + table.city_3, city_3=0)
    graph = hg.from_frames(edges, table, id_column="key", label_column="kind", **options)
    graph.save(tmp_path / "graph.h5", unlabelled="none", undirected=True, overwrite=True)
    expected = logits_of(halograph, tmp_path, "graph.h5")
    later = table.assign(colour="red", note="text").drop(columns="city_3").iloc[ORDER, ::-1]
    for new in later.drop(columns="kind"), later.assign(kind=None), later.assign(kind=ORDER):
        for given in {}, {"label_column": "kind"}:
            graph = hg.from_frames(edges, new.reset_index(drop=True), **given)
            graph.save(tmp_path / "later.h5", like=tmp_path / "run", overwrite=True)
    assert np.array_equal(logits_of(halograph, tmp_path, "later.h5"), expected)
    for frames, words in (
        ((edges[["u", "v"]], later), "weights"),
        ((edges, later.drop(columns="a")), "'a'"),
    ):
        with pytest.raises(hg.Error, match=words):
            hg.Run(tmp_path / "run").predict(hg.from_frames(*frames))


def test_new_arrays_are_read_as_in_training(halograph, tmp_path):
    x = np.column_stack([Y, X])
    hg.from_arrays(ENDS, x, Y, drop_columns=0).save(tmp_path / "graph.h5")
    halograph("train", "graph.h5", *SMALL, "--model", "gcn", "-o", "run", cwd=tmp_path)
    expected = logits_of(halograph, tmp_path, "graph.h5")
    graph = hg.from_arrays(ENDS, x, Y % 2 - GAP * 1, edge_weight=np.arange(2 * N))
    graph.save(tmp_path / "later.h5", like=tmp_path / "run")
    np.savez(tmp_path / "later.npz", edge_index=ENDS, x=x)
    for name in "later.h5", "later.npz":
        assert np.array_equal(logits_of(halograph, tmp_path, name), expected)


@pytest.mark.parametrize("model", ["gcn", "rgcn", "mlp"])
def test_read_inputs_fits_a_dataset_as_predict_does(halograph, tmp_path, model):
    pytest.importorskip("torch_geometric", reason=NO_PYG)

    def save(name, colours, weight, **options):
        table = nodes(colour=pd.Categorical(np.array(colours)[ORDER % len(colours)]))
        edges = {
            ("p", "cites", "p"): EDGES.assign(weight=np.arange(2 * N)),
            ("a", "writes", "p"): links(ENDS[0] % 50, ENDS[1]),
            ("p", "likes", "p"): EDGES[:20],
        }
        graph = hg.from_frames(edges, {"p": table}, weight_column=weight)
        graph.save(tmp_path / name, overwrite=True, **options)

    save("graph.h5", ["red", "blue", "grey"], "none", undirected=True, drop_relations="likes")
    halograph("train", "graph.h5", *SMALL, "--model", model, "-o", "run", cwd=tmp_path)
    module = hg.load_model(tmp_path / "run")
    for options in {}, {"reverse_relations": False}, {"like": tmp_path / "run"}:
        save("later.h5", ["red", "pink"], "weight", **options)
        logits = module(**module.read_inputs(tmp_path / "later.h5")).detach()
        expected = logits_of(halograph, tmp_path, "later.h5")
        np.testing.assert_allclose(logits, expected, rtol=1e-4, atol=2e-5)


def test_rgcn_beside_pyg_lib(halograph, tmp_path, monkeypatch):
    pyg = pytest.importorskip("torch_geometric", reason=NO_PYG)
    import torch

    class Ops:
        """Stands in for pyg_lib.ops."""

        @staticmethod
        def segment_matmul(x, ends, weights):
            return torch.cat([x[ends[at] : ends[at + 1]] @ own for at, own in enumerate(weights)])

    hg.from_arrays(ENDS, X, Y, edge_type=np.arange(2 * N) % 3).save(tmp_path / "graph.h5")
    halograph("train", "graph.h5", *SMALL, "--model", "rgcn", "-o", "run", cwd=tmp_path)
    monkeypatch.setattr(pyg.typing, "WITH_SEGMM", True)
    monkeypatch.setattr(pyg.backend, "use_segment_matmul", True)
    monkeypatch.setattr(pyg.nn.conv.rgcn_conv, "pyg_lib", type("Lib", (), {"ops": Ops}))
    module = hg.load_model(tmp_path / "run")
    logits = module(**module.read_inputs(tmp_path / "graph.h5")).detach()
    np.testing.assert_allclose(logits, logits_of(halograph, tmp_path, "graph.h5"), 1e-4, 2e-5)


def test_a_diverged_run(halograph, tmp_path):
    hg.from_arrays(ENDS, X, Y).save(tmp_path / "graph.h5")
    halograph("train", "graph.h5", *SMALL, "--lr", 1e30, "-o", "run", cwd=tmp_path, status=1)
    assert hg.read_metrics(tmp_path / "run").loss.dtype == float
    with pytest.raises(hg.Error, match="diverged"):
        hg.read_summary(tmp_path / "run")


@pytest.mark.parametrize("chunks", [None, (1, 3)])
def test_an_array_that_was_not_written_in_full(tmp_path, chunks):
    with h5py.File(tmp_path / "out.h5", "w") as file:
        file.attrs.update(halograph_format="predictions", format_version=1)
        file.update(node_id=[0, 1], prediction=[0, 0])
        logits = file.create_dataset("logits", (2, 3), "f4", chunks=chunks)
        if chunks:
            logits[0] = 1
    with pytest.raises(hg.Error, match=re.escape("logits was declared, but not written in full")):
        hg.read_predictions(tmp_path / "out.h5")


def test_other_spellings_and_leaks_with_gaps(saved):
    def frames(**columns):
        return hg.from_frames(EDGES, nodes(**columns))

    asks(saved, frames(label=marked(NAMES, "not_labeled")), "not_labeled")
    asks(saved, frames(label=marked(Y, 1000)), "1000")
    asks(saved, frames(code=np.where(GAP, -1, Y)), "keep_columns='code'")
    asks(saved, frames(one=(Y == 1) & (np.arange(N) % 11 > 0)), "keep_columns='one'")
    asks(saved, frames(in_training=GAP), "keep_columns='in_training'")
    assert outline(saved(frames(label=np.where(Y == 0, "+1", "-1")))) == (2, N)
    split = saved(frames(subset=np.where(GAP, "test", "train")))["split"][1]
    assert split == np.where(GAP, 3, 1).tolist()
