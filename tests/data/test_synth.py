"""The generator: sizes, structure, and the same bytes on any number of threads."""

import numpy as np
import pytest

from importing import refusal, run_import


@pytest.fixture
def synth(halograph, tmp_path):
    def run(like, scale, *options, threads=2):
        arguments = ["--like", like, "--scale", scale, *options]
        env = {"OMP_NUM_THREADS": threads}
        return run_import(halograph, tmp_path, *arguments, command="synth", env=env)

    return run


def assert_simple_and_symmetric(data):
    nodes = len(data["split"])
    sources, targets = data["edge_index"].astype(np.int64)
    keys = targets * nodes + sources
    assert (np.diff(keys) > 0).all()
    assert np.array_equal(np.sort(sources * nodes + targets), keys)
    assert (sources != targets).all()


@pytest.mark.parametrize(
    ("like", "scale", "nodes", "edges", "features", "classes", "train", "val"),
    [
        ("arxiv", 0.1, 169_343, 2_315_598, 128, 40, 0.54, 0.18),
        ("reddit", 0.01, 232_965, 114_615_892, 602, 41, 0.66, 0.10),
        ("products", 0.004, 2_449_029, 123_718_280, 100, 47, 0.08, 0.016),
        ("yelp", 0.01, 716_847, 13_954_819, 300, 100, 0.75, 0.10),
    ],
)
def test_sizes(synth, like, scale, nodes, edges, features, classes, train, val):
    data = synth(like, scale)
    assert data["x"].shape == (int(nodes * scale), features)
    assert 0.99 * edges * scale - 2 <= data["edge_index"].shape[1] <= edges * scale
    assert_simple_and_symmetric(data)
    shares = np.bincount(data["split"]) / len(data["split"])
    np.testing.assert_allclose(shares, [0, train, val, 1 - train - val], atol=0.03)
    if like == "yelp":
        assert data["y"].shape[1] == classes
        assert data["y"].mean() == pytest.approx(0.108, abs=0.015)
    else:
        assert set(data["y"]) == set(range(classes))


def test_structure(synth):
    data = synth("arxiv", 0.1)
    (sources, targets), x, y = data["edge_index"], data["x"], data["y"]
    degrees = np.bincount(targets)
    assert degrees.max() > 15 * degrees.mean() > 15 * 1.2 * np.median(degrees)
    # Most edges stay in a community, and both ends follow its class 64% of the time.
    assert 0.4 < (y[sources] == y[targets]).mean() < 0.55
    assert (y[1:] == y[:-1]).mean() < 0.04
    centres = np.stack([x[y == label].mean(0) for label in range(40)])
    noise = x - centres[y]
    assert noise.std() == pytest.approx(1, abs=0.01)
    assert (noise**4).mean() == pytest.approx(3, abs=0.05)
    assert np.abs(np.corrcoef(noise.T) - np.eye(128)).max() < 0.05
    assert np.linalg.norm(centres, axis=1).mean() == pytest.approx(1.6, abs=0.1)


def test_only_the_seed_changes_the_bytes(synth):
    one = synth("yelp", 0.012, threads=1).path.read_bytes()
    assert synth("yelp", 0.012, threads=3).path.read_bytes() == one
    assert synth("yelp", 0.012, "--seed", 1).path.read_bytes() != one


@pytest.mark.parametrize("scale", [1e-12, 1e-4, 1e-3])
def test_tiny_graphs_are_capped(synth, scale):
    data = synth("reddit", scale)
    nodes = len(data["split"])
    assert nodes <= data["edge_index"].shape[1] <= nodes * (nodes - 1) / 2
    assert_simple_and_symmetric(data)
    assert 1 in data["split"]
    assert "so the graph has" in data.stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "--like"),
        ("--like cora", "arxiv"),
        ("--like arxiv --scale 0", "--scale"),
        ("--like products --scale 1000", "nodes"),
    ],
)
def test_bad_options(halograph, tmp_path, options, words):
    assert words in refusal(halograph, tmp_path, *options.split(), command="synth")
