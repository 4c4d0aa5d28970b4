"""Which labels are the targets of a regression, in each kind of source."""

import json

import h5py
import numpy as np
import pytest
import scipy.sparse

from arrow_files import need_pyarrow, write
from importing import refusal, run_import
from node_columns import as_csv, ring

NODES = 90
RNG = np.random.default_rng(0)
X = RNG.normal(size=(NODES, 2)).round(3)
PRICE = np.exp(RNG.normal(size=NODES) + X[:, 0]).round(3) + 0.0004
AGE = RNG.integers(20, 9000, NODES)
ENDS = np.array([range(NODES), np.roll(range(NODES), -1)])


def tables(labels, more=None, **form):
    features = {"id": range(NODES), "a": X[:, 0], "b": X[:, 1], **(more or {})}
    labels = as_csv({"id": range(NODES), **labels}, **form) if isinstance(labels, dict) else labels
    return {"edges": ring(NODES), "features": as_csv(features), "labels": labels}


def marked(values, mark):
    """Every ninth is the mark."""
    return [mark if node % 9 == 0 else value for node, value in enumerate(values)]


def assert_targets(data, values, names=None):
    assert data["y"].dtype == np.float32 and data.arrays.get("class_names") == names
    np.testing.assert_array_equal(data["y"], np.float32(values), strict=True)


GAPS = marked(PRICE, np.nan)
BOTH = np.stack([GAPS, -PRICE[::-1]], axis=1)


@pytest.mark.parametrize("mark", ["", "NA", "?"])
def test_fractions_are_a_target(load, mark):
    data = load(tables({"price": marked(PRICE, mark)}))
    assert_targets(data, GAPS, ["price"])
    assert np.bincount(data["split"]).tolist() == [10, 48, 16, 16]
    assert not data["split"][::9].any() and "class" not in data.stderr + data.stdout


def test_every_form_of_several_targets(load, halograph, tmp_path):
    data = load(tables({"p": BOTH[:, 0], "q": BOTH[:, 1]}))
    assert_targets(data, BOTH, ["p", "q"])
    first = json.loads(halograph("info", data.path, "--json").stdout)["targets"][0]
    known = np.float64(np.float32(PRICE))[np.isfinite(GAPS)]
    assert (first["name"], first["nodes"], first["max"]) == ("p", 80, known.max())
    assert [first["mean"], first["deviation"]] == pytest.approx([known.mean(), known.std()])

    assert_targets(load(tables({"y": [str(row) for row in BOTH.tolist()]})), BOTH)
    assert_targets(load(tables(BOTH)), BOTH)
    few = np.where(BOTH > 1, BOTH, 0)
    assert_targets(load(tables(scipy.sparse.csr_matrix(few))), few)
    np.savez(tmp_path / "g.npz", edge_index=ENDS, x=X, y=BOTH, class_names=["p", "q"])
    assert_targets(run_import(halograph, tmp_path, "g.npz"), BOTH, ["p", "q"])


def test_a_graph_file_and_an_array_of_texts(halograph, tmp_path):
    nodes = [{"id": i, "a": X[i, 0]} | ({"price": PRICE[i]} if i % 9 else {}) for i in range(NODES)]
    links = [{"source": source, "target": target} for source, target in ENDS.T.tolist()]
    (tmp_path / "g.json").write_text(json.dumps({"nodes": nodes, "links": links}))
    data = run_import(halograph, tmp_path, "g.json", "--label-column", "price")
    assert_targets(data, GAPS, ["price"])
    np.savez(tmp_path / "g.npz", edge_index=ENDS, x=X, y=[*map(str, marked(PRICE, "NA"))])
    assert_targets(run_import(halograph, tmp_path, "g.npz", "--task", "regression"), GAPS)


def test_parquet(load, halograph, tmp_path):
    pyarrow = need_pyarrow(halograph)
    given = tables(None)
    del given["labels"]
    for column, values, names in (marked(PRICE, None), GAPS, ["y"]), (BOTH.tolist(), BOTH, None):
        write(tmp_path / "y.parquet", pyarrow.table({"id": range(NODES), "y": column}))
        assert_targets(load(given, "--labels", "y.parquet"), values, names)


@pytest.mark.parametrize(
    ("labels", "values"),
    [
        ({"age": AGE}, AGE),
        (AGE * 1000, AGE * 1000),
        ({"y": [1.5, *AGE[1:] % 3]}, [1.5, *AGE[1:] % 3]),
        ({"kind": AGE % 3, "trust": PRICE}, np.stack([AGE % 3, PRICE], axis=1)),
    ],
    ids=["quantities", "large", "one fraction", "classes beside numbers"],
)
def test_two_readings_are_asked(load, asked, labels, values):
    assert "--task regression" in asked(tables(labels))
    names = [*labels] if isinstance(labels, dict) else None
    assert_targets(load(tables(labels), "--task", "regression"), values, names)


def test_counts_without_gaps_are_told_from_class_numbers_by_their_spread(load, asked):
    def labelled(sizes):
        y = np.repeat(range(len(sizes)), sizes)
        return {"edges": ring(len(y)), "labels": as_csv({"id": range(len(y)), "y": y})}

    bell = np.array([2, 9, 21, 44, 60, 57, 62, 41, 30, 14, 16, 5, 3, 2])
    assert "--task regression" in asked(labelled(bell))
    assert load(labelled(bell), "--task", "classes")["y"].max() == 13
    shuffled, one_large = np.random.default_rng(0).permutation(bell), [9] * 6 + [90] + [9] * 7
    for sizes in shuffled, sorted(bell), sorted(bell)[::-1], one_large:
        assert load(labelled(sizes))["y"].dtype == np.int32


def test_entities_of_a_knowledge_graph(halograph, tmp_path):
    values = np.where(np.arange(NODES) == 1, -2, PRICE - 3)
    (tmp_path / "g.nt").write_text("".join(f"<e{a}> <p> <e{b}> .\n" for a, b in ENDS.T))
    columns = {"id": [f"e{i}" for i in range(NODES)], "label": marked(values, "NA")}
    (tmp_path / "completeDataset.tsv").write_text(as_csv(columns, delimiter="\t"))
    assert "--task regression" in refusal(halograph, tmp_path, "g.nt")
    data = run_import(halograph, tmp_path, "g.nt", "--task", "regression")
    order = [int(name.strip("<e>")) for name in data["node_id"]]
    assert_targets(data, np.array(marked(values, np.nan))[order])


def test_decimal_commas(load, asked):
    def commas(values):
        return [str(value).replace(".", ",") for value in values]

    given = tables({"price": commas(PRICE)}, delimiter=";")
    assert "--task regression" in asked(given)
    some_whole = tables({"price": marked(commas(PRICE), 3)}, delimiter=";")
    assert "--task regression or --task multilabel" in asked(some_whole)
    assert_targets(load(given, "--task", "regression"), PRICE, ["price"])
    given["features"] = as_csv({"id": range(NODES), "a": commas(X[:, 0])}, delimiter=";")
    assert_targets(load(given), PRICE, ["price"])


@pytest.mark.parametrize("values", [AGE * 100 + 100_000, AGE + 0.25], ids=["whole", "fractions"])
def test_thousands_separators_make_no_lists(load, asked, values):
    given = tables({"price": [f"{value:,}" for value in values]})
    assert "--task regression --decimal point" in asked(given)
    assert_targets(load(given, "--task=regression", "--decimal=point"), values, ["price"])


@pytest.mark.parametrize("mark", [-1, -999, 9999])
def test_a_number_that_may_mean_unknown(load, asked, mark):
    given = tables({"price": marked(PRICE, mark)})
    assert f"--unlabelled='{mark}'" in asked(given)
    assert f"--unlabelled='7,{mark}'" in asked(given, "--unlabelled", "7")
    assert_targets(load(given, f"--unlabelled={mark}"), GAPS, ["price"])
    assert_targets(load(given, "--unlabelled", "none"), marked(PRICE, mark), ["price"])
    split = as_csv({"id": [1, 2, 3], "split": ["train", "train", "val"]})
    assert_targets(load(given | {"split": split}), GAPS, ["price"])


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        ({"y": [*PRICE[1:], "inf"]}, "line 91, column 2 (y): 'inf'"),
        ({"y": [*PRICE[1:], "1e39"]}, "below 3.4e38"),
        ({"y": ["#DIV/0!", *PRICE[1:]]}, "'#DIV/0!' is no number"),
        ({"y": PRICE + 1e8}, "subtract a constant"),
        (as_csv({"id": [*range(NODES), 4], "y": [*PRICE, 0.5]}), "another value"),
        (np.append(PRICE[1:], np.inf), "finite"),
    ],
    ids=range(6),
)
def test_what_is_no_target(asked, labels, words):
    assert words in asked(tables(labels))


BANDS = np.digitize(PRICE, np.quantile(PRICE, [0.25, 0.5, 0.75]))


@pytest.mark.parametrize(
    "column",
    [-np.log(PRICE), BANDS, np.array(["low", "fair", "high", "dear"])[BANDS]],
    ids=["logarithm", "bands", "named bands"],
)
def test_a_feature_that_was_made_from_the_target(asked, column):
    assert "--drop-columns 'made'" in asked(tables({"price": PRICE}, {"made": column}))


def test_a_good_feature_passes(load):
    last_year = PRICE * np.random.default_rng(1).normal(1, 0.05, NODES)
    assert load(tables({"price": PRICE}, {"last_year": last_year}))["x"].shape == (NODES, 3)


def test_a_relation_that_states_the_target_is_left_out(halograph, tmp_path):
    stars = AGE % 9 / 2
    (tmp_path / "y.csv").write_text(as_csv({"id": range(NODES), "stars": stars}))
    (tmp_path / "rated.csv").write_text(as_csv({"source": range(NODES), "target": stars * 1.0}))
    (tmp_path / "near.csv").write_text(ring(NODES))
    options = "--edges shop:near:shop=near.csv --edges shop:rated:mark=rated.csv"
    data = run_import(halograph, tmp_path, *options.split(), "--labels", "shop=y.csv")
    assert data["dropped_relations"] == ["rated"]
    np.testing.assert_array_equal(data["y"][:NODES], stars)


def test_an_edited_dataset(load, halograph, tmp_path):
    data = load(tables({"price": GAPS}))
    with h5py.File(data.path, "r+") as file:
        del file["y"]
        file["y"] = np.float32(GAPS)  # with another NaN than import's
    assert halograph("info", data.path).stdout.split()[-1] == data.fingerprint
    with h5py.File(data.path, "r+") as file:
        file["y"][5] = np.inf
    assert "inf for node 5" in refusal(
        halograph, tmp_path, data.path, "--parts", 2, command="partition"
    )
