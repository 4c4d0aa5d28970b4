"""Edge features from frames, arrays, PyG and DGL, and in the torch module."""

import numpy as np
import pytest

from conftest import is_sanitized

if is_sanitized():
    pytest.skip("the Python package is tested on the optimised build", allow_module_level=True)

import pandas as pd

import halograph as hg
from edge_features import NODES, featured_graph, partly_featured_graph
from importing import read_arrays
from training import predict_logits, save_graph

SMALL = {"hidden": 8, "epochs": 2, "threads": 1}
NAMES = ["a", "b", "c"]


@pytest.fixture
def stored(tmp_path):
    def save(graph):
        graph.save(tmp_path / "graph.h5", overwrite=True)
        arrays = read_arrays(tmp_path / "graph.h5")
        return {
            key: np.array(own).tolist() for key, own in arrays.items() if key.startswith("edge_")
        }

    return save


def of_arrays(graph, **options):
    return hg.from_arrays(
        graph["edge_index"], graph["x"], graph["y"], edge_attr=graph["edge_attr"], **options
    )


def test_frames_and_arrays_agree(stored):
    graph = featured_graph()
    edges = pd.DataFrame(graph["edge_index"].T, columns=["source", "target"])
    edges[NAMES] = graph["edge_attr"]
    wanted = stored(of_arrays(graph, edge_feature_names=NAMES))
    assert wanted["edge_feature_names"] == NAMES
    assert stored(hg.from_frames(edges, edge_feature_columns=NAMES)) == wanted
    assert stored(of_arrays(graph, edge_feature_columns=[1]))["edge_attr"] == [
        row[1:2] for row in wanted["edge_attr"]
    ]


def test_pyg(stored):
    pyg = pytest.importorskip("torch_geometric", reason="no PyG: make test-python installs it")
    torch, graph = pytest.importorskip("torch"), featured_graph()
    data = pyg.data.Data(**{key: torch.tensor(own) for key, own in graph.items()})
    wanted = stored(of_arrays(graph))
    assert stored(hg.from_pyg(data)) == wanted
    assert "edge_attr" not in stored(hg.from_pyg(data, edge_features=None))

    typed = pyg.data.HeteroData()
    typed["p"].x, typed["q"].x = data.x, data.x
    for key, factor in (("p", "r", "p"), 1), (("p", "s", "q"), 2):
        typed[key].update({"edge_index": data.edge_index, "edge_attr": factor * data.edge_attr})
    assert stored(hg.from_pyg(typed.to_homogeneous())) == stored(hg.from_pyg(typed))
    assert stored(hg.from_pyg(typed, edge_feature_names=NAMES))["edge_feature_names"] == NAMES

    data.edge_attr = data.edge_attr[:, 0].abs()
    with pytest.raises(hg.Error, match="weight=None if it is an edge feature"):
        stored(hg.from_pyg(data))
    assert stored(hg.from_pyg(data, weight="edge_attr")).keys() == {"edge_index", "edge_weight"}
    assert "edge_attr" in stored(hg.from_pyg(data, weight=None))
    assert "edge_attr" in stored(hg.from_pyg(data, edge_features="edge_attr"))


def test_dgl(stored):
    dgl = pytest.importorskip("dgl", reason="no DGL: make test-python installs it")
    torch, graph = pytest.importorskip("torch"), featured_graph()
    own = dgl.graph(tuple(torch.tensor(graph["edge_index"])), num_nodes=NODES)
    own.edata["feat"] = torch.tensor(graph["edge_attr"])
    assert stored(hg.from_dgl(own)) == stored(of_arrays(graph))


@pytest.mark.parametrize(
    ("options", "form"),
    [
        ({"model": "gat"}, "plain"),
        ({"model": "gatv2", "out_heads": 2}, "plain"),
        ({"model": "sage", "self_loops": True, "normalize_features": "quantile"}, "bare"),
        ({"model": "gcn", "structure": "degree"}, "typed"),
        ({"model": "rgcn", "normalize_features": "standard"}, "typed"),
    ],
)
def test_the_module_gives_the_logits_of_predict(halograph, tmp_path, options, form):
    pytest.importorskip("torch_geometric", reason="no PyG: make test-python installs it")
    torch, graph = pytest.importorskip("torch"), featured_graph()
    graph["edge_attr"][:, 0] *= 1e4
    graph["edge_attr"][::7, 1] = np.nan
    graph["x"], more = None if form == "bare" else graph["x"], {}
    if form == "typed":
        graph["edge_index"][:, 1::2] = graph["edge_index"][:, :-1:2]
        more["edge_type"] = np.arange(len(graph["edge_attr"])) % 2
    source, run, dataset = of_arrays(graph, **more), tmp_path / "run", tmp_path / "graph.h5"
    hg.train(source, output=run, **options, **SMALL)
    source.save(dataset)
    wanted, model = predict_logits(halograph, dataset, run), hg.load_model(run)
    for given in source, dataset:
        np.testing.assert_allclose(model(**model.read_inputs(given)).detach(), wanted, atol=1e-4)
    if form == "plain":
        x, ends, values = (torch.tensor(graph[key]) for key in ("x", "edge_index", "edge_attr"))
        np.testing.assert_allclose(model(x, ends, edge_attr=values).detach(), wanted, atol=1e-4)
        with pytest.raises(hg.Error, match="give edge_attr of the shape"):
            model(x, ends)


def test_the_module_puts_the_means_beside_embeddings_and_projections(halograph, tmp_path):
    pytest.importorskip("torch_geometric", reason="no PyG: make test-python installs it")
    source = save_graph(tmp_path / "graph.npz", partly_featured_graph())
    run, dataset = tmp_path / "run", tmp_path / "graph.h5"
    halograph("import", source, "-o", dataset)
    hg.train(dataset, output=run, model="rgcn", label_input=0.5, **SMALL)
    wanted, model = predict_logits(halograph, dataset, run), hg.load_model(run)
    logits = model(**model.read_inputs(dataset)).detach()
    np.testing.assert_allclose(logits[:NODES], wanted[:NODES], atol=1e-4)
