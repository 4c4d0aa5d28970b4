"""Features that are mostly zero are held as sparse rows, and give what dense rows give."""

import json
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest
from scipy.sparse import random as random_sparse
from scipy.sparse import save_npz

import typed_graphs
from emulation import CUDA
from sparse_features import import_matrix, random_features
from training import (
    BARE_MODEL,
    SMALL_MODEL,
    load_graph,
    model_inputs,
    predict_logits,
    read_metrics,
    read_rows,
    read_summary,
    read_tensors,
    result_bits,
    save_graph,
)

WORDS = 203
CUDA_ALLOWANCE = 800e6
SHORT = ("--epochs", 4, "--eval-every", 1, "--seed", 3, "--save-gradients", "--profile")
SAMPLED = "--fanouts 3,3 --batch-size 1000"


def draw_words(nodes):
    """With a node that has no word, a rare word that is large, and a column that auto centres."""
    random = np.random.default_rng(0)
    x = random.uniform(0.5, 2, (nodes, WORDS)) * (random.random((nodes, WORDS)) < 0.04)
    x[:, 5] = np.where(random.random(nodes) < 0.2, 900, 0)
    x[:, 9] = random.normal(12, 2, nodes)
    x[1] = 0
    return x.astype(np.float32)


@pytest.fixture(scope="module")
def graph():
    graph = load_graph("directed")
    return graph | {"x": draw_words(len(graph["y"]))}


@pytest.fixture(scope="module")
def parts(halograph, graph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sparse")
    halograph("import", save_graph(folder / "graph.npz", graph), "-o", folder / "graph.h5")
    halograph("partition", folder / "graph.h5", "--parts", 3, "-o", folder / "parts")
    return folder / "parts"


def was_sparse(run):
    return "sparse_linear" in {row["operation"] for row in read_rows(run / "profile.csv")}


def losses(run):
    return [[line["loss"], line["val"]["loss"]] for line in read_metrics(run)]


def train_both(halograph, source, folder, options, tolerance=1e-4, **how):
    """Returns the sparse run, once it has been found to agree with the dense one."""
    sparse, dense = folder / "sparse", folder / "dense"
    options = (*options, *(() if "--layers" in options else SMALL_MODEL))
    halograph("train", source, *SHORT, *options, "-o", sparse, **how)
    halograph("train", source, *SHORT, *options, "--dense-features", "-o", dense, **how)
    assert was_sparse(sparse) and not was_sparse(dense)
    np.testing.assert_allclose(losses(sparse), losses(dense), rtol=tolerance)
    gradients = read_tensors(sparse / "gradients.h5")
    for name, wanted in read_tensors(dense / "gradients.h5").items():
        bound = tolerance * np.abs(wanted).max() + 1e-7
        np.testing.assert_allclose(gradients[name], wanted, rtol=0, atol=bound, err_msg=name)
    return sparse


@pytest.mark.parametrize(
    ("options", "ranks"),
    [
        ("gcn", 3),
        ("gcn --input-dropout 0.5 --normalize-features row --no-fuse", None),
        ("gcn --layers 1 --normalize-features none", None),
        ("gcn --input-dropout 0.3 --stale 2 --stale-gradients", 3),
        ("sage --norm layer --residual --input-dropout 0.3", 2),
        ("sage --normalize-features quantile --inductive --structure degree", None),
        ("sage --label-input 0.5 --input-dropout 0.4 --structure spectral --structure-dim 4", 2),
        ("gcn --label-input 0.5", None),
        ("gat --residual --input-dropout 0.5 --label-input 0.5", 2),
        ("gat --layers 1 --out-heads 2 --residual", None),
        ("gatv2 --residual --input-dropout 0.5", None),
        ("gatv2 --residual --label-input 0.5", None),
        ("mlp --input-dropout 0.2", None),
        ("gcn --pre-linear --input-dropout 0.2 --label-input 0.5", None),
        ("rgcn --pre-layers 1", None),
        (f"sage {SAMPLED} --input-dropout 0.3 --label-input 0.5", 2),
        (f"gcn {SAMPLED} --features-on host", 3),
        (f"gat {SAMPLED} --eval-fanouts 4,4", None),
    ],
)
def test_sparse_rows_give_what_dense_ones_do(halograph, parts, tmp_path, options, ranks):
    train_both(halograph, parts, tmp_path, ("--model", *options.split()), ranks=ranks)


@pytest.mark.parametrize(
    ("options", "ranks"),
    [
        ("--bases 2 --label-input 0.5 --input-dropout 0.3", 3),
        ("--edge-dropout 0.4", 2),
        ("--layers 1 --residual", None),
        (f"{SAMPLED} --features-on host", 2),
    ],
)
def test_relations_take_their_means_of_products(halograph, tmp_path, options, ranks):
    graph = load_graph("relations")
    source = save_graph(tmp_path / "g.npz", graph | {"x": draw_words(len(graph["y"]))})
    train_both(halograph, source, tmp_path, ("--model", "rgcn", *options.split()), ranks=ranks)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_16_bits_stay_close(halograph, parts, tmp_path, precision):
    options = ("--model", "sage", "--activation", "elu", "--precision", precision)
    train_both(halograph, parts, tmp_path, (*options, "--input-dropout", 0.3), tolerance=0.05)


@pytest.mark.parametrize(("options", "ranks"), [("rgcn", 2), (f"sage {SAMPLED}", None)])
def test_a_type_is_projected_from_sparse_rows(halograph, tmp_path, monkeypatch, options, ranks):
    mag = typed_graphs.draw_mag()
    monkeypatch.setattr(typed_graphs, "draw_mag", lambda _: replace(mag, x=draw_words(len(mag.y))))
    typed_graphs.write_mag(tmp_path / "mag")
    train_both(halograph, tmp_path / "mag", tmp_path, ("--model", *options.split()), ranks=ranks)


@pytest.mark.parametrize(
    ("options", "layout"),
    [("sage --input-dropout 0.3 --label-input 0.5", "nccl"), (f"gat {SAMPLED}", "alone")],
)
def test_a_gpu_gives_what_the_cpu_does(halograph, gpus, parts, tmp_path, options, layout):
    options, how = (*SHORT, *SMALL_MODEL, "--model", *options.split()), gpus(layout)
    halograph("train", parts, *options, *CUDA, "-o", tmp_path / "gpu", **how)
    assert all(process["allocations"] == process["releases"] for process in gpus.counts())
    halograph("train", parts, *options, "-o", tmp_path / "cpu", ranks=how["ranks"])
    assert was_sparse(tmp_path / "gpu")
    np.testing.assert_allclose(losses(tmp_path / "gpu"), losses(tmp_path / "cpu"), rtol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        "gcn --normalize-features standard",
        "gcn --stale 2 --hidden 16",
        "gcn --halo-bits 8",
        "rgcn --stale 2 --input-dropout 0.5 --hidden 16",
        "sage --stale 2 --input-dropout 0.5 --hidden 256",
    ],
)
def test_rows_stay_dense_where_sparse_ones_would_not_serve(halograph, parts, tmp_path, options):
    halograph("train", parts, *SHORT, "--model", *options.split(), "-o", tmp_path / "run")
    assert not was_sparse(tmp_path / "run")


def test_a_large_first_layer_that_was_constant_never_goes_stale(halograph, tmp_path):
    """Dense rows would take too much here, and so the halo of their product is sent each epoch."""
    nodes, words, random = 1100, 1 << 16, np.random.default_rng(0)
    save_npz(tmp_path / "x.npz", random_sparse(nodes, words, 1e-4, "csr", random_state=random))
    np.save(tmp_path / "e.npy", random.integers(nodes, size=(2, 4 * nodes)))
    np.save(tmp_path / "y.npy", np.arange(nodes) % 3)
    arrays = ("--edges", "e.npy", "--labels", "y.npy", "--features", "x.npz")
    halograph("import", *arrays, "-o", "d.h5", cwd=tmp_path)
    halograph("partition", "d.h5", "--parts", 2, "-o", "parts", cwd=tmp_path)
    model = ("parts", *SHORT, "--model", "gcn", "--layers", 1)
    halograph("train", *model, "-o", "exact", cwd=tmp_path)
    halograph("train", *model, "--stale", 3, "--halo-bits", 4, "-o", "run", cwd=tmp_path, ranks=2)
    assert was_sparse(tmp_path / "run")
    np.testing.assert_allclose(losses(tmp_path / "run"), losses(tmp_path / "exact"), rtol=1e-5)


@pytest.mark.parametrize("kind", ["auto", "standard", "quantile"])
def test_statistics_of_the_entries_count_the_zeros(halograph, graph, parts, tmp_path, kind):
    """A few of the same columns alone are dense, and so are surveyed value by value."""
    narrow = save_graph(tmp_path / "narrow.npz", graph | {"x": graph["x"][:, :32]})
    options = (*BARE_MODEL, "--normalize-features", kind)
    halograph("train", parts, *options, "-o", tmp_path / "wide", ranks=2)
    halograph("train", narrow, *options, "-o", tmp_path / "narrow")
    found = model_inputs(halograph, parts, tmp_path / "wide")
    wanted = model_inputs(halograph, narrow, tmp_path / "narrow")
    np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-6)


def test_the_sample_for_quantiles_is_sparse_too(halograph, tmp_path):
    """Its 240 rows would take 96 MB if dense, and rank 0 would have a copy."""
    dataset = import_matrix(halograph, tmp_path, random_features(rows=400)).path
    halograph("partition", dataset, "--parts", 1, "-o", "parts", cwd=tmp_path)

    def peaks(kind):
        options = ("parts", "--model", "gcn", "--layers", 1, "--normalize-features", kind)
        planned = halograph("train", *options, "--dry-run", "--json", cwd=tmp_path).stdout
        halograph("train", *options, "--epochs", 1, "-o", kind, cwd=tmp_path)
        (found,) = read_summary(tmp_path / kind)["peak_rss_mb"]
        return np.array([found, json.loads(planned)["peak_bytes"][0] / 1e6])

    found, planned = peaks("quantile") - peaks("row")
    assert planned < 96
    if not halograph.sanitized:  # which keeps freed memory
        assert found < 96


@pytest.mark.parametrize("options", [(), ("--features-on", "host")])
def test_predict_matches_sparse_columns_by_name(halograph, graph, tmp_path, options):
    def imported(name, order):
        header = ",".join(["id", "label", *(f"w{column}" for column in order)])
        ids = np.arange(len(graph["y"]))
        table = np.column_stack([ids, graph["y"], x[:, order]])
        np.savetxt(tmp_path / "n.csv", table, "%.9g", ",", header=header, comments="")
        np.savetxt(tmp_path / "e.csv", graph["edge_index"].T, "%d", ",")
        halograph("import", "--edges", "e.csv", "--nodes", "n.csv", "-o", name, cwd=tmp_path)
        return tmp_path / name

    x = np.hstack([graph["x"], graph["x"][:, :1] * 3])
    trained = imported("trained.h5", np.arange(WORDS))
    shuffled = imported("shuffled.h5", np.random.default_rng(0).permutation(WORDS + 1))
    run = tmp_path / "run"
    halograph("train", trained, *SHORT, "--model", "sage", "--dense-features", "-o", run)
    logits = predict_logits(halograph, shuffled, run, *options, ranks=2)
    with h5py.File(trained) as data:
        val, y = data["split"][()] == 2, data["y"][()]
    loss = np.mean(np.log(np.exp(logits[val]).sum(1)) - logits[val, y[val]])
    assert loss == pytest.approx(read_summary(run)["val"]["loss"], rel=1e-4)


@pytest.mark.parametrize("model", ["sage", f"gcn {SAMPLED}"])
def test_the_dry_run_bounds_a_gpus_allocations(halograph, gpus, parts, tmp_path, model):
    options = (*SMALL_MODEL, "--model", *model.split(), "--epochs", 1, *CUDA)
    found = halograph("train", parts, *options, "--dry-run", "--json", "--ranks", 1).stdout
    halograph("train", parts, *options, "-o", tmp_path / "run", **gpus())
    (bound,), (peak,) = (
        json.loads(found)["peak_device_bytes"],
        read_summary(tmp_path / "run")["peak_device_mb"],
    )
    assert 0 < peak <= round((bound - CUDA_ALLOWANCE) / 1e6, 1)


def test_a_manifest_without_counts_gives_the_same_bits(halograph, parts, tmp_path):
    old = shutil.copytree(parts, tmp_path / "old")
    with h5py.File(old / "manifest.h5", "r+") as manifest:
        del manifest["feature_entries"]
    for source, run in (parts, "wanted"), (old, "found"):
        halograph("train", source, *SHORT, "--model", "gcn", "-o", tmp_path / run, ranks=2)
    assert was_sparse(tmp_path / "found")
    assert result_bits(tmp_path / "found") == result_bits(tmp_path / "wanted")


@pytest.mark.parametrize("model", ["gcn", "rgcn"])
def test_the_dry_run_counts_sparse_rows_and_their_halo(halograph, parts, tmp_path, model):
    def dry_run(*more):
        return json.loads(halograph("train", parts, *options, *more, "--dry-run", "--json").stdout)

    options = (*SMALL_MODEL, "--model", model, "--plain-halo", "--epochs", 2)
    halograph("train", parts, *options, "-o", tmp_path / "run", ranks=3)
    sparse, dense = dry_run(), dry_run("--dense-features")
    assert sum(sparse["halo_bytes"]) == read_metrics(tmp_path / "run")[1]["halo_bytes"]
    assert sum(sparse["halo_bytes"]) > sum(dense["halo_bytes"])
    assert np.less(sparse["peak_bytes"], dense["peak_bytes"]).all()
