"""--normalize-features quantile."""

import h5py
import numpy as np
import pytest
from scipy.stats import norm
from sklearn.preprocessing import QuantileTransformer

from training import BARE_MODEL, model_inputs, save_graph

pytestmark = pytest.mark.optimised


def with_features(path, x):
    """Every third node is for validation."""
    at = np.arange(len(x))
    masks = {"train_mask": at % 3 > 0, "val_mask": at % 3 == 0}
    edges = np.array([at, np.roll(at, 1)])
    return save_graph(path, {"edge_index": edges, "x": np.float32(x), "y": at % 7, **masks})


def scaled(halograph, folder, x, **how):
    source, run = with_features(folder / "graph.npz", x), folder / "run"
    options = (*BARE_MODEL, "--normalize-features", "quantile")
    halograph("train", source, *options, "-o", run, "--force", **how)
    return model_inputs(halograph, source, run)


def skewed(nodes):
    rng = np.random.default_rng(0)
    columns = [rng.lognormal(0, 3, nodes), 2000 + rng.random(nodes), -rng.exponential(1e9, nodes)]
    return np.float32(columns).T


def test_columns_are_near_those_of_scikit_learn(halograph, tmp_path):
    x = skewed(3000)
    theirs = QuantileTransformer(output_distribution="normal").fit(x[np.arange(3000) % 3 > 0])
    ours = scaled(halograph, tmp_path, x)
    np.testing.assert_allclose(norm.cdf(ours), norm.cdf(theirs.transform(x)), atol=0.006)
    for column in range(3):
        assert (np.diff(ours[np.argsort(x[:, column]), column]) >= 0).all()
    assert np.abs(ours).max() < 3


def test_ties_take_their_middle_and_sparse_columns_stay_sparse(halograph, tmp_path):
    at = np.arange(768)
    x = np.array([at % 2, at % 8 == 0, at % 4, at * 0 + 7, at == 1]).T
    ours = scaled(halograph, tmp_path, x)
    middle = norm.ppf
    expected = [
        middle(0.25 + at % 2 / 2),
        x[:, 1] * (middle(15 / 16) - middle(7 / 16)),
        middle(1 / 8 + at % 4 / 4),
        at * 0,
        x[:, 4] * (middle(511 / 512) - middle(255 / 512)),
    ]
    np.testing.assert_allclose(ours, np.array(expected).T, atol=1e-6)


def test_only_train_nodes_count_and_others_stay_in_their_range(halograph, tmp_path):
    x = skewed(300)
    before = scaled(halograph, tmp_path, x)
    x[::3] = [3e38, -3e38, 3e38]
    after, trains = scaled(halograph, tmp_path, x), np.arange(300) % 3 > 0
    np.testing.assert_array_equal(after[trains], before[trains])
    ends = [before[trains, 0].max(), before[trains, 1].min(), before[trains, 2].max()]
    assert (after[::3] == ends).all()


def test_a_sample_is_the_same_on_any_ranks_and_misses_no_flag(halograph, tmp_path):
    x = np.hstack([skewed(30000), np.eye(30000, 9)[:, [1, 2, 4, 5, 7, 8]]])
    alone = scaled(halograph, tmp_path, x)
    np.testing.assert_array_equal(scaled(halograph, tmp_path, x, ranks=3), alone)
    np.testing.assert_array_equal(alone[:, 3:] > 0, x[:, 3:])
    np.testing.assert_allclose(alone[:, :3].std(axis=0), 1, atol=0.03)


@pytest.mark.parametrize(
    ("name", "value"), [("feature_quantiles", 1e30), ("feature_scores", np.nan)]
)
def test_a_damaged_model_is_refused(halograph, tmp_path, name, value):
    scaled(halograph, tmp_path, skewed(30))
    with h5py.File(tmp_path / "run" / "model.h5", "r+") as model:
        model[name][1, 5] = value
    command = ("predict", tmp_path / "graph.npz", "--from", tmp_path / "run")
    assert f"row 1 of {name}" in halograph.error(*command, "-o", tmp_path / "out.h5")
