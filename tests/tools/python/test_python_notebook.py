"""The example notebook and the manual's code run, and a kernel shows progress and stops."""

import json
import re

import pytest

from conftest import ROOT, is_sanitized

if is_sanitized():
    pytest.skip("the Python package is tested on the optimised build", allow_module_level=True)

import pandas as pd

import halograph as hg

NOTEBOOK = ROOT / "examples" / "fraud.ipynb"
LATER = "make test-python installs it"


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tools" / "python"))
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    for name in "IPYTHONDIR", "JUPYTER_DATA_DIR", "TMPDIR":
        monkeypatch.setenv(name, str(tmp_path))


def code_cells():
    return [
        cell for cell in json.loads(NOTEBOOK.read_text())["cells"] if cell["cell_type"] == "code"
    ]


def code_under(page, heading):
    """The first block of Python after it."""
    text = (ROOT / page).read_text().split(f"{heading}\n", 1)[1]
    return re.search(r"```python\n(.*?)```", text, re.DOTALL)[1]


@pytest.fixture
def tables():
    """The notebook's."""
    names = {}
    exec("\n".join("".join(cell["source"]) for cell in code_cells()[:2]), names)
    return names["generate"](600)


def test_the_notebook_stores_no_outputs():
    assert {(cell["execution_count"], *cell["outputs"]) for cell in code_cells()} == {(None,)}


def test_the_notebook_runs():
    nbclient = pytest.importorskip("nbclient", reason=f"no nbclient: {LATER}")
    import nbformat

    notebook = nbformat.read(NOTEBOOK, 4)
    checks = """
assert run.summary["test"]["roc_auc"] > max(0.9, alone.summary["test"]["roc_auc"] + 0.1)
assert (suspects.prediction == "fraud").sum() == len(suspects) == 10 == suspects.label.isna().sum()
before, after = (run.predict(week, only=[customer]).p_fraud[0] for week in (graph, next_week))
assert after > before
"""
    notebook.cells.append(nbformat.v4.new_code_cell(checks))
    nbclient.NotebookClient(notebook, timeout=300).execute()
    (report,) = next(cell.outputs for cell in notebook.cells if cell.source == "run")
    assert report.data["text/html"].startswith("<iframe sandbox")


def test_a_kernel_shows_progress_and_survives_an_interrupt(tables):
    manager = pytest.importorskip("jupyter_client.manager", reason=f"no Jupyter: {LATER}")
    hg.from_frames(*tables, label_column="kind").save("graph.h5")
    kernel, client = manager.start_new_kernel()
    shown = []

    def watch(message):
        if page := message["content"].get("data", {}).get("text/html"):
            shown.append(page)
            if len(shown) == 2:
                kernel.interrupt_kernel()

    def execute(code):
        return client.execute_interactive(code, output_hook=watch, timeout=120)["content"]

    try:
        train = "halograph.train('graph.h5', hidden=8, epochs={}, resume=True)"
        stop = execute(f"import halograph; {train.format(10**8)}")
        assert stop["ename"] == "KeyboardInterrupt" and re.match("training <progress", shown[1])
        epoch = int(re.search(r"after epoch (\d+)", stop["evalue"])[1])
        resumed = f"log = ({train.format(epoch + 1)}.path / 'rank-0.log').read_text()"
        checks = "assert log.count('epoch 1: ') == 1 and 'stopped by' in log"
        assert execute(f"{resumed}; {checks}")["status"] == "ok"
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)


def test_the_readme_and_the_manual(tables):
    pytest.importorskip("pyarrow", reason=f"no pyarrow: {LATER}")
    for name, table in zip(["payments", "accounts"], tables, strict=True):
        table.to_parquet(f"{name}.parquet")
    for page, heading in ("README.md", "# halograph"), ("docs/python.md", "# Python"):
        names = {}
        exec(code_under(page, heading), names)
        assert names["suspects"].p_fraud.is_monotonic_decreasing and len(names["suspects"]) == 100


def test_explaining_a_prediction(tables):
    pytest.importorskip("torch_geometric", reason=f"no PyG: {LATER}")
    payments, accounts = tables
    names = {"halograph": hg, "pd": pd, "accounts": accounts}
    names["graph"] = hg.from_frames(payments, accounts, label_column="kind")
    exec(code_under("docs/python.md", "## Explaining a prediction"), names)
    explanation, node = names["explanation"], names["node"]
    predicted = names["run"].predict().prediction
    assert [names["model"].class_names[c] for c in explanation.target] == predicted.tolist()
    assert names["features"].max() > 0 and "age_days" in names["features"]
    # Two layers reach two hops, and no other edge can have a part in the prediction.
    sources, targets = explanation.edge_index
    near = {accounts.id[int(n)] for n in [node, *sources[targets == node]]}
    assert len(names["edges"]) == 5 and {*names["edges"].target} <= near
