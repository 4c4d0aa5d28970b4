"""A regression in Python answers in the user's units."""

import numpy as np
import pytest

from conftest import is_sanitized

if is_sanitized():
    pytest.skip("the Python package is tested on the optimised build", allow_module_level=True)

import pandas as pd

import halograph as hg
from training import load_graph

SMALL = {"model": "sage", "layers": 2, "hidden": 8, "epochs": 4, "threads": 1, "label_input": 0.5}


@pytest.mark.parametrize("targets", [["price"], ["price", "rate"]])
def test_frames_in_and_out(tmp_path, targets):
    arrays = load_graph("three-targets")
    edges = pd.DataFrame(arrays["edge_index"].T, columns=["source", "target"])
    nodes = pd.DataFrame({"id": range(100), "f": arrays["x"][:, 0]})
    nodes[targets] = arrays["y"][:, : len(targets)]
    run = hg.train(hg.from_frames(edges, nodes, label_column=targets), **SMALL)
    frame = run.predict()
    pd.testing.assert_frame_equal(frame, run.predict(output=tmp_path / "out.csv"))
    ending = "_price" if len(targets) > 1 else ""
    np.testing.assert_array_equal(frame[f"label{ending}"], nodes.price)
    errors = (frame[f"prediction{ending}"] - nodes.price)[frame.split == "test"]
    scores = run.targets.set_index(["split", "target"])
    assert errors.abs().mean() == pytest.approx(scores.mae["test", "price"], rel=1e-5)
    assert run.predict(sort="price")[f"prediction{ending}"].is_monotonic_decreasing
    with pytest.raises(hg.Error, match="read_targets"):
        hg.read_classes(run)


@pytest.mark.parametrize("name", ["one-target", "three-targets"])
def test_the_torch_module_gives_the_predictions(name):
    pyg = pytest.importorskip("torch_geometric", reason="no PyG: make test-python installs it")
    torch = pytest.importorskip("torch")
    graph = hg.from_pyg(
        pyg.data.Data(**{k: torch.from_numpy(v) for k, v in load_graph(name).items()})
    )
    run = hg.train(graph, **SMALL)
    model = hg.load_model(run)
    expected = run.predict().filter(like="prediction").to_numpy()
    own = model(**model.read_inputs(graph)).detach().numpy()
    assert model.regression
    np.testing.assert_allclose((own - expected) / expected.std(axis=0), 0, atol=1e-3)


def test_targets_from_dgl():
    dgl = pytest.importorskip("dgl", reason="no DGL: make test-python installs it")
    torch, arrays = pytest.importorskip("torch"), load_graph("three-targets")
    graph = dgl.graph(tuple(torch.from_numpy(arrays["edge_index"])), num_nodes=100)
    graph.ndata["feat"], graph.ndata["label"] = (torch.from_numpy(arrays[k]) for k in "xy")
    frame = hg.train(hg.from_dgl(graph), **SMALL).predict()
    np.testing.assert_array_equal(frame.filter(like="label_"), arrays["y"])
