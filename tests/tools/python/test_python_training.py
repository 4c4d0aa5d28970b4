"""The Python package trains, partitions and predicts in the calling process."""

import gc
import html
import json
import logging
import os
import pickle
import pty
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

from conftest import ROOT, is_sanitized

if is_sanitized():
    pytest.skip("the Python package is tested on the optimised build", allow_module_level=True)

import pandas as pd

import halograph as hg
from halograph import _progress
from halograph._keywords import as_options, in_keywords
from halograph._library import call, library

SMALL = {"model": "sage", "layers": 2, "hidden": 8, "epochs": 6, "threads": 1}
ENDLESS = SMALL | {"epochs": 10**8}


def tables(classes=(3, 10, 200), count=90):
    rng = np.random.default_rng(0)
    kinds = np.arange(count) % len(classes)
    nodes = pd.DataFrame({"id": [f"n{i:03}" for i in range(count)]})
    nodes[["a", "b"]] = rng.normal(size=(count, 2)) + kinds[:, None]
    nodes["label"] = pd.Series(
        [classes[k] if i >= 6 else None for i, k in enumerate(kinds)], dtype=object
    )
    return pd.DataFrame(rng.choice(nodes.id, (400, 2)), columns=["src", "dst"]), nodes


def weights(run):
    with h5py.File(os.path.join(run, "model.h5")) as file:
        found = {name: file[name][()].tobytes() for name in file if name.startswith("convs")}
    assert found
    return found


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "graph.h5"
    hg.from_frames(*tables()).save(path)
    return path


@pytest.fixture
def with_mpi(halograph, monkeypatch):
    for name, value in halograph.environment.items():
        if "MCA" in name or name == "OMP_WAIT_POLICY":
            monkeypatch.setenv(name, value)


@pytest.fixture
def python(halograph, tmp_path, dataset):
    """Starts a script that has `hg`, `dataset` and `ENDLESS`."""
    started = []

    def start(script, **streams):
        head = f"import halograph as hg\ndataset, ENDLESS = {str(dataset)!r}, {ENDLESS}\n"
        env = halograph.environment | {"TMPDIR": str(tmp_path), "TERM": "xterm"}
        env["PYTHONPATH"] = str(ROOT / "tools" / "python")
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        words = [sys.executable, "-c", head + script]
        started.append(subprocess.Popen(words, cwd=tmp_path, env=env, text=True, **streams))
        return started[-1]

    yield start
    for process in started:
        process.kill()


def printed(process):
    out, errors = process.communicate(timeout=120)
    assert process.returncode == 0, out + (errors or "")
    return out.splitlines()


def interrupt_once(process, is_due):
    while not is_due():
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)


def has_epochs(folder):
    try:
        return any(path.stat().st_size for path in folder.glob("**/run/metrics.jsonl"))
    except FileNotFoundError:  # the run's folder was just renamed
        return False


def test_python_and_the_program_give_the_same_bits(halograph, tmp_path):
    edges, nodes = tables()
    options = SMALL | {"undirected": True, "split_seed": 4, "residual": True, "weight_decay": 1e-05}
    graph = hg.from_frames(edges, nodes)
    run = hg.train(graph, **options)
    edges.to_csv(tmp_path / "e.csv", index=False)
    nodes.to_csv(tmp_path / "n.csv", index=False)
    words = (
        "--edges e.csv --features n.csv --model sage --layers 2 --hidden 8 --epochs 6 --threads 1"
    )
    words += " --undirected --split-seed 4 --residual --weight-decay 0.00001 -o run"
    halograph("train", *words.split(), cwd=tmp_path)
    halograph("predict", "run/dataset.h5", "--from", "run", "-o", "all.h5", cwd=tmp_path)
    files = hg.train(edges=tmp_path / "e.csv", features=tmp_path / "n.csv", **options)
    assert weights(run) == weights(tmp_path / "run") == weights(files)
    assert run.summary["test"] == hg.Run(tmp_path / "run").summary["test"]
    expected = hg.read_predictions(tmp_path / "all.h5", logits=True)
    pd.testing.assert_frame_equal(run.predict(graph, logits=True), expected, check_exact=True)
    pd.testing.assert_frame_equal(hg.Run(tmp_path / "run").predict(logits=True), expected)
    assert run.metrics.epoch.tolist() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("classes, dtype", [((3, 10, 200), "int64"), (("7", "07", "b"), None)])
def test_classes_come_back_in_their_own_type(tmp_path, classes, dtype):
    edges, nodes = tables(classes)
    run = hg.train(hg.from_frames(edges, nodes), allow=["similar-names"], **SMALL)
    frame = run.predict(top_k=2)
    assert frame.node.tolist() == nodes.id.tolist()
    assert frame.label[6:].tolist() == nodes.label[6:].tolist() and frame.label[:6].isna().all()
    assert {*frame.prediction, *frame.class_2} <= {*classes}
    assert run.classes["class"].tolist() == [*classes] * 3
    if dtype:
        assert frame.prediction.dtype == frame.class_2.dtype == run.classes["class"].dtype == dtype
    for at, options in enumerate([{}, {"top_k": 2}]):
        from_csv = run.predict(output=tmp_path / f"{at}.csv", **options)
        pd.testing.assert_frame_equal(from_csv, run.predict(**options), atol=1e-5)
    ranked = run.predict(sort=classes[1], limit=5)
    assert ranked.node.tolist() == run.predict().nlargest(5, f"p_{classes[1]}").node.tolist()


def test_next_weeks_graph():
    edges, nodes = tables()
    run = hg.train(hg.from_frames(edges, nodes), undirected=True, **SMALL)
    nodes = nodes[::-1][["b", "id", "a"]]
    frame = run.predict(hg.from_frames(edges, nodes), only=["n007", "n050"]).set_index("node")
    expected = run.predict().set_index("node").loc[["n050", "n007"], [*frame]]
    pd.testing.assert_frame_equal(frame, expected, atol=1e-5)
    with pytest.raises(hg.Error, match="for a mask"):
        run.predict(only=nodes.a > 0)


def test_a_run_without_output_goes_with_its_object(dataset, tmp_path):
    run = hg.train(dataset, **SMALL)
    kept, folder = run.save(tmp_path / "kept"), run.path.parent
    longer = hg.train(dataset, **SMALL | {"epochs": 9})
    assert weights(run.resume(epochs=9)) == weights(longer) != weights(kept)
    del run
    gc.collect()
    assert not folder.exists() and len(kept.predict()) == 90
    with pytest.raises(hg.Error, match="resume=True"):
        kept.resume()
    copy = pickle.loads(pickle.dumps(longer))
    del longer
    assert copy.finished
    shutil.rmtree(copy.path.parent)


def test_the_report_stays_in_its_frame(dataset):
    run = hg.train(dataset, **SMALL)
    inner = re.fullmatch(
        r'<iframe sandbox="" [^<>]* srcdoc="([^"<>]*)"></iframe>', run._repr_html_()
    )
    parts = html.unescape(inner[1]).split('<base href="about:srcdoc">')
    assert len(parts) == 2 and "".join(parts) == (run.path / "report.html").read_text()
    assert f"test micro_f1 {run.summary['test']['micro_f1']:.4f}" in repr(run)


def test_summaries_of_several_runs(dataset):
    seeds = hg.train(dataset, runs=2, **SMALL)
    grid = hg.train(dataset, search={"lr": [0.1, 0.01], "dropout": [0, 0.5]}, **SMALL)
    assert len(grid.trials) == 4 and len(seeds.predict(hg.from_frames(*tables()))) == 90
    frame = hg.read_summary(seeds, grid)
    assert frame.run.tolist() == [str(seeds.path)] * 2 + [str(grid.path)]
    assert frame.test_loss[2] == grid.summary["test"]["loss"]
    pd.testing.assert_frame_equal(hg.read_summary([seeds, grid.path]), frame)
    assert "run" in hg.read_summary([grid]) and "run" not in hg.read_summary(grid)


def test_keywords_become_options():
    given = {
        "fanouts": np.array([10, -1]),
        "residual": False,
        "clip": None,
        "only_type": ["a", "b"],
    }
    given |= {"edges": {("a", "r", "b"): ROOT}, "skip_rows": {"edges": 1, "labels": 2}}
    assert as_options(given) == [
        *"--fanouts=10,-1 --residual=false --only-type=a --only-type=b".split(),
        f"--edges=a:r:b={ROOT}",
        "--skip-rows=edges=1,labels=2",
    ]
    row = pd.Series({"hidden": 64, "lr": 0.01, "clip": 1e30, "dropout": np.nan})
    assert as_options({**row}) == "--hidden=64 --lr=0.01 --clip=1e+30 --dropout=nan".split()


@pytest.mark.parametrize(
    "message, expected",
    [
        ("give --missing mean or --missing zero.", "give missing='mean' or missing='zero'."),
        (
            "add --force to replace it, or --resume",
            "add overwrite=True to replace it, or resume=True",
        ),
        ("--only-column needs --only, the table", "only_column= needs only=, the table"),
        (
            "try --lr 0.01; did you mean --no-bias=false?",
            "try lr=0.01; did you mean no_bias=False?",
        ),
        (
            "a node's id is '--lr 3'; give --id-column C",
            "a node's id is '--lr 3'; give id_column=C",
        ),
        ("give mpirun --bind-to none for a/--lr", "give mpirun --bind-to none for a/--lr"),
        (
            "add --drop-columns 'first name' --undirected",
            "add drop_columns='first name' undirected=True",
        ),
    ],
)
def test_messages_name_keywords(message, expected):
    assert in_keywords(message, {"force": "overwrite"}) == expected


@pytest.mark.parametrize(
    "options, status, words",
    [
        ({"epoch": 3}, "BAD_INPUT", r"no option epoch; did you mean epochs=\?"),
        ({"dropout": 2}, "BAD_INPUT", "dropout= must be"),
        ({"model": "a\0b"}, "BAD_INPUT", "NUL"),
        ({"ranks": 1.5}, "BAD_INPUT", "ranks must be a whole number"),
        ({"device": "cuda", "precision": "fp8"}, "BAD_INPUT", "precision= must be"),
        ({"lr": 1e30}, "FAILED", "lr="),
        ({"time_limit": 1e-9}, "STOPPED", "the same call with resume=True"),
    ],
)
def test_failures_are_errors(dataset, tmp_path, options, status, words):
    with pytest.raises(hg.Error, match=words) as failure:
        hg.train(dataset, output=tmp_path / "run", **SMALL | options)
    assert failure.value.status.name == status and "--" not in str(failure.value)
    if status != "BAD_INPUT":
        assert len(failure.value.run.metrics) >= 1 and not failure.value.run.finished


def test_an_earlier_run_is_kept(dataset, tmp_path):
    before = weights(hg.train(dataset, output=tmp_path / "run", **SMALL))
    with pytest.raises(FileExistsError, match="force=True .* resume=True") as failure:
        hg.train(dataset, output=tmp_path / "run", seed=1, **SMALL)
    assert failure.value.status == hg.Status.OUTPUT_EXISTS and weights(tmp_path / "run") == before
    with pytest.raises(hg.Error, match="takes a Graph or a path, not a DataFrame"):
        hg.train(tables()[0])


def test_the_interpreter_outlives_a_full_disk_and_a_huge_model(python):
    script = f"""
import os, re, resource
def attempt(**options):
    try:
        return hg.train(dataset, **{SMALL} | options).finished
    except hg.Error as error:
        return error.status.name
resource.setrlimit(resource.RLIMIT_AS, (16 << 30, -1))
print(attempt(layers=3, hidden=60000), attempt(model="gat", layers=30, hidden=16384))
for size in 2000, 20000, 100000, -1:
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, -1))
    print(attempt(hidden=4096 if size > 0 else 8), flush=True)
# Where h5py has started the same HDF5, as Debian's does, its clean-up would meet the failed files.
if len(set(re.findall("/libhdf5(?!.*_hl).*", open("/proc/self/maps").read()))) == 1:
    os._exit(0)
"""
    assert printed(python(script)) == ["NO_MEMORY NO_MEMORY", *["FAILED"] * 3, "True"]


def test_the_process_is_left_as_it_was(python):
    """OpenMP would hang in a forked child whose thread had had a team."""
    script = f"""
import os, threading
before = os.sched_getaffinity(0), os.listdir("/proc/self/fd"), threading.active_count()
options = {SMALL} | {{"threads": 2}}
hg.train(dataset, **options)
assert before == (os.sched_getaffinity(0), os.listdir("/proc/self/fd"), threading.active_count())
assert float("5e-324") * 1.0 > 0
run = hg.train(dataset, **options)
if (child := os.fork()) == 0:
    del run
    os._exit(not hg.train(dataset, **options).finished)
print(os.waitpid(child, 0)[1], run.finished)
"""
    assert printed(python(script)) == ["0 True"]


def test_threads_take_turns(dataset):
    with ThreadPoolExecutor(3) as pool:
        runs = [*pool.map(lambda seed: hg.train(dataset, seed=seed, **SMALL), [0, 1, 0])]
    assert weights(runs[0]) == weights(runs[2]) != weights(runs[1])


def test_messages_go_to_the_logger(dataset, caplog, capfd):
    with caplog.at_level(logging.INFO, "halograph"):
        hg.train(dataset, heads=2, **SMALL)
    notices = [record for record in caplog.records if record.levelno == logging.WARNING]
    assert any("heads=" in record.message for record in notices)
    assert {record.thread for record in caplog.records} == {threading.get_ident()}
    assert "report.html" in caplog.text and capfd.readouterr() == ("", "")


RESUME = """
try:
    hg.train(dataset, **ENDLESS, {more})
except KeyboardInterrupt as stop:
    print(stop)
    options = ENDLESS | {{"epochs": len(stop.run.metrics) + 3}}
try:
    hg.train(dataset, resume=True, **options | {{"hidden": 9}})
except hg.Error:
    pass
else:
    print("another model was resumed")
import gc; gc.collect()
runs = [hg.train(dataset, resume=resume, **options, {more}) for resume in (True, False)]
print(runs[0].metrics.loss.equals(runs[1].metrics.loss))
print("checkpoint" in (runs[0].path / "rank-0.log").read_text().split("stopped by")[1])
"""


@pytest.mark.parametrize("more", ["", "ranks=2"])
def test_ctrl_c_leaves_a_run_that_resumes(python, tmp_path, more):
    process = python(RESUME.format(more=more))
    interrupt_once(process, lambda: has_epochs(tmp_path))
    message, *checks = printed(process)
    assert "the same call with resume=True" in message and "give output='" in message
    assert message.startswith("stopped by the caller")
    assert checks == ["True", "True"] and not [*tmp_path.glob("halograph-*")]


def test_ctrl_c_stops_a_search(python, tmp_path):
    process = python("hg.train(dataset, output='run', search={'lr': [0.1, 0.01]}, **ENDLESS)")
    interrupt_once(process, (tmp_path / "run" / "run.json").exists)
    errors = process.communicate(timeout=120)[1]
    assert re.search("KeyboardInterrupt: stopped by the caller during the search", errors), errors
    assert json.loads((tmp_path / "run" / "search.json").read_text())


def test_a_terminal_shows_progress(python):
    terminal, other_end = pty.openpty()
    process = python("hg.train(dataset, output='run', **ENDLESS)", stderr=other_end)
    os.close(other_end)
    shown = b""
    while not re.search(rb"\rtraining \[-+\] 0%, [\d:]+ left, loss \d", shown):
        shown += os.read(terminal, 1000)
    process.send_signal(signal.SIGINT)
    while b"\r\033[KTraceback" not in shown:
        shown += os.read(terminal, 1000)
    os.close(terminal)


def test_a_stop_that_takes_time_is_shown(monkeypatch, capsys):
    monkeypatch.setattr(_progress, "terminal_columns", lambda: 99)
    monkeypatch.setattr(_progress, "FIRST_SECONDS", 0)
    with _progress.Display() as display:
        display.stopping = True
        display.show(None)
    assert re.match(r"\rstopping .* interrupt again", capsys.readouterr().err)


@pytest.mark.parametrize("command", ["import", "partition", "predict", "train"])
def test_other_work_stops_and_leaves_nothing(dataset, tmp_path, command):
    tables()[0].to_csv(edges := tmp_path / "edges.csv", index=False)
    run = hg.train(dataset, **SMALL)
    words = {
        "import": [f"--edges={edges}"],
        "partition": [str(dataset), "--parts=2"],
        "predict": [str(run.path / "parts"), f"--from={run.path}"],
        "train": [str(dataset), *as_options(SMALL)],
    }[command] + [f"--output={tmp_path / 'out.h5'}"]
    library().halograph_request_stop(0)
    with pytest.raises(hg.Error, match="before anything was written") as failure:
        call(command, words)
    assert failure.value.status == hg.Status.STOPPED and [*tmp_path.iterdir()] == [edges]
    call(command, words)


def test_several_ranks(with_mpi, dataset, tmp_path, monkeypatch):
    parts = hg.partition(hg.from_frames(*tables()), 3, output=tmp_path / "parts")
    one, two = hg.train(dataset, **SMALL), hg.train(parts, ranks=2, **SMALL)
    assert two.summary["ranks"] == 2
    np.testing.assert_allclose(two.metrics.loss, one.metrics.loss, atol=1e-4)
    pd.testing.assert_frame_equal(two.predict(ranks=2), two.predict(), atol=1e-4)
    with pytest.raises(hg.Error, match="^dropout= must be") as failure:
        hg.train(parts, ranks=2, dropout=2)
    assert failure.value.status == hg.Status.BAD_INPUT
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(hg.Error, match="needs Open MPI's mpirun, and there is none"):
        hg.train(parts, ranks=2)


@pytest.mark.parametrize("graphs", [np.arange(6), np.uint64(2**63) + np.arange(6, dtype="u8")])
def test_predictions_name_the_graph(halograph, tmp_path, graphs):
    nodes = pd.DataFrame({"graph": graphs.repeat(3), "id": [0, 1, 2] * 6, "label": [*"xy"] * 9})
    nodes.assign(a=np.arange(18) % 5 / 2).to_csv(tmp_path / "n.csv", index=False)
    pd.DataFrame({"graph": graphs, "src": 0, "dst": 2}).to_csv(tmp_path / "e.csv", index=False)
    files = ["--edges", "e.csv", "--features", "n.csv", "--graph-column", "graph"]
    halograph("train", *files, "--model", "gcn", "--epochs", 1, "-o", "run", cwd=tmp_path)
    for name in ("p.csv", "p.h5"):
        halograph("predict", *files, "--from", "run", "-o", name, cwd=tmp_path)
        frame = hg.read_predictions(tmp_path / name)
        assert frame.graph.equals(nodes.graph) and frame.node.equals(nodes.id)
