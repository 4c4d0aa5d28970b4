"""The Python package writes the dataset that import makes of the same data."""

import json
import os
import re

import h5py
import numpy as np
import pytest

from conftest import is_sanitized

if is_sanitized():
    pytest.skip("the Python package is tested on the optimised build", allow_module_level=True)

import pandas as pd
import scipy.sparse

import halograph as hg
from importing import all_arrays, read_arrays

NODES, EDGES = 40, 150


def content(path):
    """All that a file holds, with the types of its numbers."""
    with h5py.File(path) as file:
        assert all(array.fletcher32 for _, array in all_arrays(file) if array.size)
        # That one says how the data was read, which differs between a frame and a CSV file.
        attributes = {name: value for name, value in file.attrs.items() if name != "table_form"}
    arrays = read_arrays(path).items()
    return attributes | {k: v if isinstance(v, list) else (v.dtype, v.tolist()) for k, v in arrays}


@pytest.fixture
def saved(tmp_path):
    def save(graph, **options):
        graph.save(tmp_path / "saved.h5", overwrite=True, **options)
        return content(tmp_path / "saved.h5")

    return save


@pytest.fixture
def imported(halograph, tmp_path):
    """Imports frames, each as NAME.csv. The program must also accept what was last saved."""

    def run(frames, words):
        for name, frame in frames.items():
            frame.to_csv(tmp_path / f"{name}.csv", index=False)
        done = halograph("import", *words.split(), "--force", "-o", "imported.h5", cwd=tmp_path)
        report = json.loads(halograph("info", tmp_path / "saved.h5", "--json").stdout)
        assert report["fingerprint"] == done.stdout.split()[-1]
        return content(tmp_path / "imported.h5")

    return run


def random_edges(rng, sources, targets, count=EDGES):
    ends = {"src": rng.choice(sources, count), "dst": rng.choice(targets, count)}
    return pd.DataFrame(ends | {"w": rng.integers(0, 9, count) / 4})


def people(rng):
    ids = ["007", "NA", 'é,"x', "7", "-3", "10", *(f"n{i}" for i in range(NODES - 6))]
    nodes = pd.DataFrame(
        {
            "id": rng.permutation(ids),
            "age": pd.array([None, *rng.integers(0, 90, NODES - 1)], "Int64"),
            "score": rng.normal(size=NODES).astype(np.float32),
            "paid": pd.array([True, None, *(rng.random(NODES - 2) < 0.5)], "boolean"),
            "name": "text",
            "label": pd.Categorical(rng.choice(["b", "a", "10", "9", None], NODES)),
            "split": pd.array(rng.choice(["train", "valid", "Test", None], NODES), "string"),
        }
    )
    return random_edges(rng, ids, ids), nodes


def test_frames_with_text_ids_gaps_weights_and_repeats(saved, imported):
    edges, nodes = people(np.random.default_rng(0))
    graph = hg.from_frames(edges, nodes.set_index("id"), weight_column="w", drop_columns="name")
    ours = saved(graph, undirected=True, missing="mean")
    assert ours["merged_edges"] > 0 and ours["class_names"] == ["9", "10", "a", "b"]
    assert ours == imported(
        {"e": edges, "n": nodes},
        "--edges e.csv --weight-column w --features n.csv --drop-columns name --label-column label "
        "--split-column split --undirected --missing mean",
    )


def test_frames_with_shuffled_numbers_several_labels_and_a_drawn_split(saved, imported):
    rng = np.random.default_rng(1)
    nodes = pd.DataFrame(rng.choice([0, 1, np.nan], (NODES, 2)), columns=["p", "q"])
    nodes = nodes.assign(node=rng.permutation(NODES), f=rng.normal(size=NODES))
    edges = random_edges(rng, np.arange(NODES + 3.0), NODES)[["dst", "src"]]
    graph = hg.from_frames(edges, nodes, label_column=("p", "q"), unknown_nodes="drop")
    assert saved(graph, split_fractions=(0.5, 0.1, 0.3), split_seed=2**63 + 5) == imported(
        {"e": edges, "n": nodes},
        "--edges e.csv --features n.csv --label-column p,q --unknown-nodes drop "
        f"--split-fractions 0.5,0.1,0.3 --split-seed {2**63 + 5}",
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, ""),
        ({"undirected": True}, "--undirected"),
        ({"reverse_relations": False}, "--no-reverse-relations"),
    ],
)
def test_typed_frames(saved, imported, options, words):
    rng = np.random.default_rng(2)
    cites, papers = people(rng)
    papers = papers[["id", "score", "label"]]
    venues = pd.DataFrame({"id": [5, 3, 9], "a": [0.5, 1, 2], "b": [3, 4, 5]})
    writes = random_edges(rng, [30, 4, 100], papers.id).set_axis(["author", "paper", "w"], axis=1)
    writes = writes[["paper", "author", "w"]]
    shows = random_edges(rng, venues.id, papers.id)
    edges = {
        ("author", "to", "paper"): writes,
        ("paper", "cites", "paper"): cites,
        ("venue", "to", "paper"): shows,
    }
    graph = hg.from_frames(edges, {"venue": venues, "paper": papers}, weight_column="w")
    assert saved(graph, **options) == imported(
        {"w": writes, "c": cites, "s": shows, "p": papers, "v": venues},
        "--edges author:to:paper=w.csv --edges paper:cites:paper=c.csv --weight-column w "
        "--edges venue:to:paper=s.csv --features paper=p.csv --features venue=v.csv "
        f"--labels paper=p.csv --label-column label {words}",
    )


def test_a_column_of_relations_and_nothing_else(saved, imported):
    rng = np.random.default_rng(3)
    edges = people(rng)[0].assign(w=rng.choice(["likes", "12", "3", "hates"], EDGES))
    assert saved(hg.from_frames(edges, type_column="w")) == imported(
        {"e": edges}, "--edges e.csv --type-column w"
    )


def test_types_with_the_same_columns_share_them(saved, imported):
    users, bots = (pd.DataFrame({"id": [8, 2], "f": [0.5, f]}) for f in (1, 2))
    edges = pd.DataFrame({"src": [8, 2, 2], "dst": [2, 2, 8]})
    graph = hg.from_frames({("user", "asks", "bot"): edges}, {"bot": bots, "user": users})
    ours = saved(graph, missing="mean")
    assert ours["x"][1] == [[0.5], [1], [0.5], [2]]
    assert ours == imported(
        {"e": edges, "u": users, "b": bots},
        "--edges user:asks:bot=e.csv --features user=u.csv --features bot=b.csv --missing mean",
    )


def test_lists_categories_and_masks_in_columns(saved):
    nodes = pd.DataFrame(
        {
            "vector": [np.array([1, 2], np.float16), None, [5, 6]],
            "colour": pd.Categorical(["red", None, "red"], ["blue", "red"]),
            "class": [["b", "a"], [], None],
            "train_mask": [True, False, False],
            "test": pd.array([0, 1, None], "Int8"),
        },
        index=[2**62 + 1, -4, 9],
    )
    edges = pd.DataFrame({"a": ["9"], "b": pd.array([2**62 + 1], "Int64")})
    ours = saved(hg.from_frames(edges, nodes), missing="zero")
    assert ours["feature_names"] == ["colour=red", "vector[0]", "vector[1]"]
    assert ours["x"][1] == [[1, 1, 2], [0, 0, 0], [1, 5, 6]]
    assert (ours["class_names"], ours["y"][1]) == (["a", "b"], [[1, 1], [0, 0], [-1, -1]])
    assert (ours["split"][1], ours["edge_index"][1]) == ([1, 3, 0], [[2], [0]])
    assert ours["node_id"][1] == [2**62 + 1, -4, 9]
    nodes["class"] = [[1, 0], [0, np.nan], None]
    assert saved(hg.from_frames(edges, nodes), task="multilabel", lists="values")["y"][1] == [
        [1, 0],
        [0, -1],
        [-1, -1],
    ]


def test_parquet(saved, tmp_path):
    pytest.importorskip("pyarrow", reason="no pyarrow: make test-python installs it")
    pytest.importorskip("pandas", minversion="2")
    edges, nodes = people(np.random.default_rng(4))
    nodes = nodes.set_index("id").assign(vector=[[i, 0.5] for i in range(NODES)])
    options = {"weight_column": "w", "drop_columns": ["name"]}
    expected = saved(hg.from_frames(edges, nodes, **options), missing="mean")
    edges.to_parquet(tmp_path / "e.parquet")
    nodes.to_parquet(tmp_path / "n.parquet")
    for how in {}, {"dtype_backend": "pyarrow"}, {"dtype_backend": "numpy_nullable"}:
        frames = (pd.read_parquet(tmp_path / f"{name}.parquet", **how) for name in "en")
        assert saved(hg.from_frames(*frames, **options), missing="mean") == expected


# Arrays and tensors


def arrays():
    rng = np.random.default_rng(5)
    splits = rng.integers(0, 4, (NODES, 3))
    return {
        "edge_index": rng.integers(0, NODES, (2, EDGES)),
        "edge_weight": rng.integers(0, 9, EDGES) / 4,
        "edge_type": rng.integers(0, 3, EDGES),
        "x": rng.integers(-2, 3, (NODES, 5)) / 2,
        "y": rng.choice([0, 1, 4, np.nan], (NODES, 1)),
        "train_mask": splits == 1,
        "val_mask": splits == 2,
        "test_mask": splits == 3,
    }


def from_arrays(given):
    split = {name[:-5]: values for name, values in given.items() if name.endswith("_mask")}
    return hg.from_arrays(**{k: v for k, v in given.items() if "_mask" not in k}, split=split)


def test_arrays_in_any_form(saved, imported, tmp_path):
    given = arrays()
    np.savez(tmp_path / "graph.npz", **given)
    expected = saved(from_arrays(given), split_index=2, undirected=True)
    assert expected == imported({}, "graph.npz --split-index 2 --undirected")
    given |= {
        "edge_index": given["edge_index"].tolist(),
        "x": scipy.sparse.coo_matrix(given["x"]),
        "y": np.nan_to_num(given["y"][:, 0], nan=-1).astype(np.int8),
        "train_mask": np.flatnonzero(given["train_mask"][:, 2]),
        "val_mask": given["val_mask"][:, 2].astype(np.uint8),
        "test_mask": np.argwhere(given["test_mask"][:, 2]),
    }
    assert expected.pop("splits")[1][2] == expected["split"][1]
    assert (expected.pop("split_count"), expected.pop("split_index")) == (3, 2)
    assert saved(from_arrays(given), undirected=True) == expected


def test_a_graph_without_edges(saved, halograph, tmp_path):
    y = pd.Series(["b", None, "a"], dtype="string")
    ours = saved(hg.from_arrays([], [1, 2, 3], y, ids=["x", 1, "z"]))
    assert (ours["y"][1], ours["node_id"]) == ([1, -1, 0], ["x", "1", "z"])
    assert json.loads(halograph("info", tmp_path / "saved.h5", "--json").stdout)["edges"] == 0


def typed_arrays():
    """For PyG and DGL, with the frames that hold the same."""
    given, rng = arrays(), np.random.default_rng(6)
    y = rng.choice([0, 1, np.nan], (NODES, 2))
    ends = {
        ("author", "writes", "paper"): np.stack([np.arange(EDGES) % 7, given["edge_index"][0]]),
        ("paper", "cites", "paper"): given["edge_index"],
    }
    papers = pd.DataFrame(given["x"], columns=[*"abcde"])
    papers = papers.assign(p=y[:, 0], q=y[:, 1], train=given["train_mask"][:, 0])
    edges = {key: pd.DataFrame(both.T) for key, both in ends.items()}
    edges["paper", "cites", "paper"]["w"] = given["edge_weight"]
    graph = hg.from_frames(edges, {"paper": papers}, label_column=["p", "q"], weight_column="w")
    names = {"feature_names": {"paper": [*"abcde"]}, "class_names": ["p", "q"]}
    return given | {"y": y}, ends, names, graph


def test_pyg(saved):
    pyg = pytest.importorskip("torch_geometric", reason="no PyG: make test-python installs it")
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    given = arrays()
    expected = saved(from_arrays(given), split_index=1)
    data = pyg.data.Data(**{name: torch.tensor(v, device=device) for name, v in given.items()})
    x = data.x
    forms = x.half(), x.bfloat16(), x.to_sparse(), x.float().to_sparse_csr(), torch.nn.Parameter(x)
    for data.x in forms:
        assert saved(hg.from_pyg(data), split_index=1) == expected

    plain = {name: given[name] for name in ("edge_index", "edge_weight", "x", "y")}
    known = np.flatnonzero(~np.isnan(given["y"][:, 0]))
    expected = saved(hg.from_arrays(**plain, split={"train": known[:9], "test": known[9:]}))
    data = pyg.data.Data(**{name: torch.tensor(values) for name, values in plain.items()})
    for name, nodes in ("train", known[:9]), ("test", known[9:]):
        data[f"{name}_idx"], data[f"{name}_y"] = torch.tensor(nodes), data.y[nodes, 0]
    del data.y
    assert saved(hg.from_pyg(data)) == expected
    data = pyg.transforms.ToSparseTensor(layout=torch.sparse_csr)(data.coalesce())
    assert "edge_index" not in data
    assert saved(hg.from_pyg(data))["edge_index"] == expected["edge_index"]

    data = pyg.data.Data(edge_index=torch.tensor(PAIR), train_mask=torch.arange(4) == 3)
    assert saved(hg.from_pyg(data))["split"][1] == [0, 0, 0, 1]

    given, ends, names, frames = typed_arrays()
    data = pyg.data.HeteroData()
    data["paper"].x, data["paper"].y = torch.tensor(given["x"]), torch.tensor(given["y"])
    for key, both in ends.items():
        data[key].edge_index = torch.tensor(both)
    data["cites"].edge_weight = torch.tensor(given["edge_weight"])
    split = {"train": {"paper": torch.tensor(given["train_mask"][:, 0]).nonzero()}}
    assert saved(hg.from_pyg(data, split=split, **names)) == saved(frames)
    assert data.node_types == ["paper"]
    data["author"].node_id = torch.arange(9)
    bare = saved(hg.from_pyg(data, features=None, labels=None, weight=None))
    assert bare["type_nodes"][1] == [9, NODES] and not {"y", "edge_weight"} & set(bare)
    assert bare["type_features"][1] == [0, 0]
    del data["author"].node_id
    data["author"].y = torch.zeros(7)
    with pytest.raises(
        hg.Error, match="labels for the node types 'author', 'paper'; choose one with label_type"
    ):
        saved(hg.from_pyg(data))
    assert saved(hg.from_pyg(data, split=split, label_type="paper", **names)) == saved(frames)
    with pytest.raises(hg.Error, match="weight is 'edge_attr', but the graph has only"):
        hg.from_pyg(data, weight="edge_attr")
    both_ways = hg.from_pyg(pyg.transforms.ToUndirected()(data), label_type="paper")
    assert saved(both_ways)["edge_type_names"] == ["writes", "cites", "rev_writes"]


def test_dgl(saved):
    dgl = pytest.importorskip("dgl", reason="no DGL: make test-python installs it")
    import torch

    given = {name: torch.tensor(values) for name, values in arrays().items()}
    graph = dgl.graph(tuple(given["edge_index"]), num_nodes=NODES).int()
    graph.ndata.update({name: values for name, values in given.items() if "_mask" in name})
    graph.ndata.update(feat=given["x"].half(), label=given["y"])
    graph.edata.update(w=given["edge_weight"][:, None], etype=given["edge_type"])
    assert saved(hg.from_dgl(graph, weight="w")) == saved(from_arrays(arrays()))

    given, ends, names, frames = typed_arrays()
    graph = dgl.heterograph({key: tuple(torch.tensor(both)) for key, both in ends.items()})
    for name, key in ("feat", "x"), ("label", "y"):
        graph.nodes["paper"].data[name] = torch.tensor(given[key])
    graph.nodes["paper"].data["train_mask"] = torch.tensor(given["train_mask"][:, 0])
    graph.edges["cites"].data["weight"] = torch.tensor(given["edge_weight"])
    assert saved(hg.from_dgl(graph, **names)) == saved(frames)


def test_assumptions_are_told(saved, caplog):
    saved(from_arrays(arrays()))
    saved(hg.from_frames({("a", "r", "a"): LINKS}, {"a": abc(label=[0, 1, 1])}))
    for words in "first, and split_index=", "repeated edges", "0.6/0.2/0.2", "a reverse relation":
        assert words in caplog.text


# Refusals

PAIR = [[0, 1], [1, 2]]
LINKS = pd.DataFrame({"src": ["a", "b"], "dst": ["b", "c"]})


def abc(**columns):
    return pd.DataFrame(columns, index=["a", "b", "c"])


def labelled(**more):
    return hg.from_arrays(PAIR, y=[0, 1, np.nan], **more)


def test_bad_input_is_named_and_leaves_no_file(tmp_path):
    bad_graphs = {
        "edge_index[1, 1] is 2, out of range for the 2 nodes": lambda: hg.from_arrays(PAIR, [1, 2]),
        "edge_index[0, 0] is 0.5": lambda: hg.from_arrays([[0.5], [1]]),
        "shape (3, 2), but must be (2, edges)": lambda: hg.from_arrays([[0, 1]] * 3),
        "ids up to 1,000,000,000": lambda: hg.from_arrays([[0], [10**9]]),
        "gives 0 nodes": lambda: hg.from_arrays([]),
        "y has 3 rows, but x gives 4": lambda: labelled(x=np.ones(4)),
        "x[1] is NaN": lambda: labelled(x=[0, np.nan, 1], missing="error"),
        "x[2] is 1e+300": lambda: labelled(x=[0, 1, 1e300], feature_names=["f"]),
        "x has the type '<c16'": lambda: labelled(x=np.ones(3, complex)),
        "y[1] is 0.5, but a class": lambda: hg.from_arrays(PAIR, y=[0, 0.5, 1]),
        "'-1', which could be a class": lambda: hg.from_arrays(PAIR, y=[0, 1, -1]),
        "y[0, 1] is 2, but several": lambda: hg.from_arrays(PAIR, y=[[0, 2]] * 3),
        "class_names has 1 names, but the labels need 2": lambda: labelled(class_names=["only"]),
        "class_names[1] is 'a', as is an earlier one": lambda: labelled(class_names=["a", "a"]),
        "edge_weight[1] is -1": lambda: labelled(edge_weight=[1, -1]),
        "more than float32": lambda: hg.from_arrays([[0, 0], [1, 1]], edge_weight=[3e38] * 2),
        "edge_type goes up to 1, but has 1 names": lambda: labelled(
            edge_type=[1, 0], relation_names=["r"]
        ),
        "ids[2] is 'a', as is": lambda: labelled(ids=["a", "b", "a"]),
        "remove its NUL": lambda: labelled(ids=["a", "b", "c\0"]),
        "split['test'][0] is 0, a node of another part": lambda: labelled(
            split={"train": [0], "test": [0]}
        ),
        "no train nodes with a known label": lambda: labelled(split={"train": [2]}),
        "split['train'] has 2 rows": lambda: labelled(split={"train": [True, False]}),
        "has the keys 'dev'": lambda: labelled(split={"dev": [0]}),
        "takes a Data or HeteroData": lambda: hg.from_pyg([]),
        "takes a DGLGraph": lambda: hg.from_dgl([]),
        "edges must be a frame of pandas": lambda: hg.from_frames(5),
        "edges, row 2, column 2 (dst): 'c'": lambda: hg.from_frames(LINKS, abc()[:2]),
        "edges, row 2, column 1 (src): '' is empty": lambda: hg.from_frames(
            LINKS.assign(src=["a", None])
        ),
        "has lost digits": lambda: hg.from_frames(LINKS.assign(src=[1, 2.0**60])),
        "id_column='paper_id', or": lambda: hg.from_frames(LINKS, abc(paper_id=[2, 0, 1], f=1)),
        "(id): '1' already has a row": lambda: hg.from_frames(LINKS, abc(id=[1, 1, 2])),
        "nodes, row 1, column 2 (f)": lambda: hg.from_frames(LINKS, abc(f=[{"a": 1}] * 3)),
        "lists of 1 to 2 numbers": lambda: hg.from_frames(LINKS, abc(f=[[0.5], [2.5], [3.5, 4.5]])),
        "(label): '0.5' is no class": lambda: hg.from_frames(LINKS, abc(label=[0, 0.5, 1])),
        "'other' is no split": lambda: hg.from_frames(LINKS, abc(split="other")),
        "label_column: nodes has no column 'y'": lambda: hg.from_frames(
            LINKS, abc(f=1), label_column="y"
        ),
        "leaves no feature": lambda: hg.from_frames(LINKS, abc(label=1), feature_columns="label"),
        "both as frames": lambda: hg.from_frames(LINKS, {"a": abc()}),
        "'cites' names no relation": lambda: hg.from_frames({"cites": LINKS}),
        "'a/b' cannot name a node type": lambda: hg.from_frames({("a/b", "r", "c"): LINKS}),
    }
    for words, make in bad_graphs.items():
        with pytest.raises(hg.Error, match=re.escape(words)) as failure:
            make().save(tmp_path / "graph.h5")
        assert not re.search(f"--|graph/|{tmp_path}", str(failure.value))
    bad_options = {
        "split_index= chooses among stored splits": {"split_index": 1},
        "add up to 1.2": {"split_fractions": (0.8, 0.2, 0.2)},
        "add split_fractions": {"split_seed": 1},
        "missing= must be .* not 'median'": {"missing": "median"},
    }
    for words, options in bad_options.items():
        with pytest.raises(hg.Error, match=words):
            labelled(split={"train": [0]}).save(tmp_path / "graph.h5", **options)
    assert not os.listdir(tmp_path)


def test_nothing_is_replaced_unasked(tmp_path):
    path, other = tmp_path / "graph.h5", tmp_path / "other.h5"
    labelled().save(path)
    other.write_text("mine")
    before = path.read_bytes()
    with pytest.raises(FileExistsError, match="overwrite=True"):
        hg.from_arrays(PAIR).save(path)
    with pytest.raises(hg.Error):
        labelled(x=[0, 1, np.inf]).save(path, overwrite=True)
    with pytest.raises(FileExistsError, match="other.h5"):
        labelled().save(other, overwrite=True)
    with pytest.raises(FileNotFoundError):
        labelled().save(tmp_path / "absent" / "graph.h5")
    with pytest.raises(FileNotFoundError):
        labelled().save(tmp_path / "new.h5", like=tmp_path / "absent")
    assert (path.read_bytes(), other.read_text()) == (before, "mine")
    assert sorted(tmp_path.iterdir()) == [path, other]
