"""Edge features from each kind of source, and the rules for repeats, reverses and gaps."""

import json
import shutil

import h5py
import numpy as np
import pytest

from arrow_files import need_pyarrow, write
from edge_features import edge_rows, featured_graph
from importing import refusal, run_import
from typed_graphs import write_mag

CHOOSE = "--edge-feature-columns"
EDGES = """source,target,amount,kind,note
a,b,1,card,one
b,a,5,cash,two
b,c,2,card,three
b,c,4,cash,four
c,c,7,card,five
c,d,,cash,six
"""
NAMES = ["amount", "kind=card", "kind=cash", "amount is missing"]
ROWS = {
    ("a", "b"): [1, 1, 0, 0],
    ("b", "a"): [5, 0, 1, 0],
    ("b", "c"): [3, 0.5, 0.5, 0],
    ("c", "c"): [7, 1, 0, 0],
    ("c", "d"): [None, 0, 1, 1],
}


def with_reverses(rows):
    return {(b, a): row for (a, b), row in rows.items()} | rows


def test_repeats_are_averaged_and_only_missing_reverses_copied(halograph, load):
    data = load({"edges": EDGES}, CHOOSE, "amount,kind")
    assert data["edge_feature_names"] == NAMES and edge_rows(data) == ROWS
    assert "averaging their features" in data.stderr and "1 more column is" in data.stderr
    assert "4 features: 'amount', 'kind=card'" in data.stdout
    assert json.loads(halograph("info", data.path, "--json").stdout)["edge_feature_names"] == NAMES
    assert halograph("info", data.path).stdout.split()[-1] == data.fingerprint
    other = load({"edges": EDGES.replace("a,b,1", "a,b,2")}, CHOOSE, "amount,kind")
    assert other.fingerprint != data.fingerprint
    mirrored = load({"edges": EDGES}, CHOOSE, "*", "--drop-columns", "note", "--undirected")
    assert edge_rows(mirrored) == with_reverses(ROWS)
    assert "edge_attr" not in load({"edges": EDGES})


@pytest.mark.parametrize(("rule", "gap"), [("zero", 0), ("mean", None)])
def test_other_rules_for_gaps_add_no_indicator(load, rule, gap):
    data = load({"edges": EDGES + "b,a,NA,cash,x\n"}, CHOOSE, "3", "--missing", rule)
    assert edge_rows(data) == {key: row[:1] for key, row in ROWS.items()} | {("c", "d"): [gap]}


@pytest.mark.parametrize(
    ("edges", "options", "words"),
    [
        (EDGES, ["amount", "--missing", "error"], "line 7, column 3"),
        (EDGES, ["amout"], "has no column 'amout'"),
        (EDGES, ["note"], "--categorical 'note'"),
        (EDGES, ["source"], "leaves no feature"),
        (EDGES.replace(",5,", ",5 kg,"), ["amount"], "column 3 (amount): '5 kg' is not a number"),
        (EDGES.replace(",5,", ",1e39,"), ["amount"], "not finite in float32"),
        ("0,1,0\n1,0,1\n0,1,0\n", ["3", "--edges-as", "matrix"], "has no columns for its edges"),
    ],
)
def test_faults_are_named(asked, edges, options, words):
    assert words in asked({"edges": edges}, CHOOSE, *options)


def test_codes_dates_lists_and_weights(load):
    edges = 'from,to,code,day,pair,weight\n1,2,7,2020-01-03,"[1, 2]",2\n2,3,9,,"[3, 4.5]",3\n'
    data = load({"edges": edges}, CHOOSE, "3:", "--categorical", "code")
    names = data["edge_feature_names"]
    assert names[:3] == ["code=7", "code=9", "day:days"]
    assert names[9:] == ["pair[0]", "pair[1]", "weight", "day:days is missing"]
    rows = edge_rows(data)
    assert rows[1, 2][:3] + rows[1, 2][9:] == [1, 0, 2, 1, 2, 2, 0]
    assert rows[2, 3] == [0, 1, *[None] * 7, 3, 4.5, 3, 1]
    assert data["edge_weight"].tolist() == [2, 3]


def test_rows_keep_their_features_where_some_are_dropped_or_run_both_ways(load):
    edges = "Source,Target,Type,Id,Weight,size\na,b,Undirected,0,1,1\na,x,Undirected,1,1,2\n"
    edges += "b,c,Directed,2,1,3\nc,a,Undirected,3,1,4\n"
    data = load(
        {"edges": edges, "nodes": "id\na\nb\nc\n"}, CHOOSE, "size", "--unknown-nodes", "drop"
    )
    assert edge_rows(data) == with_reverses({("a", "b"): [1], ("c", "a"): [4]}) | {("b", "c"): [3]}


def test_neither_row_order_nor_threads_change_a_bit(halograph, tmp_path):
    rng = np.random.default_rng(0)
    count, nodes = 150_000, 200
    ends = rng.integers(0, nodes, (count, 2))
    values = np.float32(rng.normal(size=count) * 10.0 ** rng.integers(-12, 12, count))
    found = []
    for threads in 1, 3:
        order = rng.permutation(count)
        lines = (
            f"{a},{b},{v:.9g}\n"
            for (a, b), v in zip(ends[order].tolist(), values[order].tolist(), strict=True)
        )
        (tmp_path / "edges.csv").write_text("".join(lines))
        options = "--edges", "edges.csv", CHOOSE, 3, "--undirected"
        found.append(run_import(halograph, tmp_path, *options, env={"OMP_NUM_THREADS": threads}))
    assert found[0].fingerprint == found[1].fingerprint
    assert found[0]["edge_feature_names"] == ["column 3"]
    sums, counts = np.zeros((2, nodes, nodes))
    np.add.at(sums, tuple(ends.T), values)
    np.add.at(counts, tuple(ends.T), 1)
    means = np.where(counts > 0, sums / np.maximum(counts, 1), sums.T / np.maximum(counts.T, 1))
    np.testing.assert_allclose(
        found[0]["edge_attr"][:, 0], means[tuple(found[0]["edge_index"])], rtol=1e-6
    )


def test_parquet_and_graph_files_give_the_same(halograph, tmp_path):
    cells = [line.split(",") for line in EDGES.splitlines()[1:]]
    links = [
        {"source": a, "target": b, "amount": int(amount) if amount else None, "kind": kind}
        for a, b, amount, kind, _ in cells
    ]
    graph = {"directed": True, "nodes": [{"id": node} for node in "abcd"], "links": links}
    (tmp_path / "graph.json").write_text(json.dumps(graph))
    assert edge_rows(run_import(halograph, tmp_path, "graph.json", CHOOSE, "amount,kind")) == ROWS
    write(tmp_path / "edges.parquet", need_pyarrow(halograph).Table.from_pylist(links))
    data = run_import(halograph, tmp_path, "--edges", "edges.parquet", CHOOSE, "amount,kind")
    assert edge_rows(data) == ROWS


def test_relations_share_the_columns_of_one_name(halograph, tmp_path):
    (tmp_path / "buys.csv").write_text("source,target,price,paid\nu,p,3,yes\nv,p,4,no\nv,q,5,no\n")
    (tmp_path / "knows.csv").write_text("source,target,years\nu,v,9\n")
    options = "--edges", "user:buys:item=buys.csv", "--edges", "user:knows:user=knows.csv", CHOOSE
    data = run_import(halograph, tmp_path, *options, "price,paid,years", "--missing", "mean")
    assert data["edge_feature_names"] == ["price", "paid=no", "paid=yes", "years"]
    rows = edge_rows(data)
    assert rows["u", "p", "buys"] == rows["p", "u", "rev_buys"] == [3, 0, 1, None]
    assert rows["q", "v", "rev_buys"] == [5, 1, 0, None]
    assert rows["u", "v", "knows"] == [None, 0, 0, 9]
    assert "no column 'yeras'" in refusal(halograph, tmp_path, *options, "price,yeras")


def test_arrays(halograph, tmp_path):
    graph = featured_graph()
    rows = dict(
        zip(map(tuple, graph["edge_index"].T.tolist()), graph["edge_attr"].tolist(), strict=True)
    )
    np.savez(tmp_path / "graph.npz", **graph | {"edge_attr": np.asfortranarray(graph["edge_attr"])})
    data = run_import(halograph, tmp_path, "graph.npz", "--undirected")
    assert edge_rows(data) == with_reverses(rows)
    assert data["edge_feature_names"] == ["edge_attr[0]", "edge_attr[1]", "edge_attr[2]"]
    np.savez(tmp_path / "named.npz", **graph, edge_feature_names=["a", "b", "c"])
    data = run_import(halograph, tmp_path, "named.npz", CHOOSE, "a,3")
    assert edge_rows(data) == {key: row[::2] for key, row in rows.items()}
    assert "no edge feature 'd'" in refusal(halograph, tmp_path, "named.npz", CHOOSE, "d")

    np.savez(tmp_path / "short.npz", **graph | {"edge_attr": graph.pop("edge_attr")[1:]})
    np.savez(tmp_path / "bare.npz", **graph)
    assert "one row per edge" in refusal(halograph, tmp_path, "short.npz")
    without = run_import(halograph, tmp_path, "short.npz", CHOOSE, "none")
    assert without.fingerprint == run_import(halograph, tmp_path, "bare.npz").fingerprint


def test_typed_arrays_of_other_widths_keep_their_own_columns(halograph, tmp_path):
    arrays = {"a/r/b/edge_index": [[0], [0]], "a/r/b/edge_attr": [1.0]}
    arrays |= {"a/s/b/edge_index": [[0], [0]], "a/s/b/edge_attr": [[2.0, 3.0]]}
    np.savez(tmp_path / "typed.npz", **arrays)
    data = run_import(halograph, tmp_path, "typed.npz", "--missing", "zero", "--directed")
    assert data["edge_feature_names"][:2] == ["a/r/b/edge_attr[0]", "a/s/b/edge_attr[0]"]
    assert edge_rows(data) == {(0, 0, "r"): [1, 0, 0], (0, 0, "s"): [0, 2, 3]}


def test_both_forms_of_a_typed_ogb_folder(halograph, tmp_path):
    mag, key = write_mag(tmp_path / "text"), "paper___cites___paper"
    values = mag.relations["paper", "cites", "paper"].T + 0.5
    np.savetxt(tmp_path / f"text/raw/relations/{key}/edge-feat.csv", values, "%g", ",")
    write_mag(tmp_path / "binary", binary=True)
    np.savez(tmp_path / "binary/raw/edge_feat_dict", **{key: values})
    options = CHOOSE, 2, "--missing", "mean", "--directed"
    data = run_import(halograph, tmp_path, "text", *options)
    for (_, target, relation), row in edge_rows(data).items():
        assert row == [target + 0.5 if relation == "cites" else None]
    assert run_import(halograph, tmp_path, "binary", *options).fingerprint == data.fingerprint
    np.savez(tmp_path / "binary/raw/edge_feat_dict", paper___likes___paper=values)
    assert "does not list as a relation" in refusal(halograph, tmp_path, "binary")


@pytest.mark.parametrize(
    ("stated", "end"),
    [
        (lambda label: ["", "fraud", "fine", "new"][label], "source"),
        (lambda label: "" if label == 1 else 0.25, "target"),
    ],
)
def test_a_column_that_states_a_label_is_asked_about(asked, load, stated, end):
    rng = np.random.default_rng(0)
    labels, ends = rng.integers(0, 4, 200).tolist(), rng.integers(0, 200, (1500, 2)).tolist()
    flags = [stated(label) for label in labels]
    rows = [
        f"{a},{b},{rng.normal(labels[b], 0.3):.3f},{flags[a if end == 'source' else b]}\n"
        for a, b in ends
    ]
    files = {
        "edges": "source,target,noisy,flag\n" + "".join(rows),
        "labels": "id,label\n" + "".join(f"{node},{own}\n" for node, own in enumerate(labels)),
    }
    message = asked(files, CHOOSE, "3:")
    assert f"'flag' alone decides the label of an edge's {end}" in message
    assert "--keep-columns 'flag' if" in message
    load(files, CHOOSE, "3:", "--keep-columns", "flag")


def test_an_edited_dataset_is_checked(halograph, load, tmp_path):
    data = load({"edges": EDGES}, CHOOSE, "amount,kind")
    edited = shutil.copy(data.path, tmp_path / "edited.h5")
    with h5py.File(edited, "r+") as file:
        file["edge_index"][...] = data["edge_index"][:, ::-1]
        file["edge_attr"][...] = data["edge_attr"][::-1]
    assert halograph("info", edited).stdout.split()[-1] == data.fingerprint
    with h5py.File(edited, "r+") as file:
        file["edge_attr"][2, 1] = np.inf
    assert "edge_attr[2, 1] is inf" in halograph.error("info", edited)


def test_memory_counts_them(halograph, tmp_path):
    ends = np.stack(np.divmod(np.arange(40_000), 200))
    np.savez_compressed(
        tmp_path / "wide.npz", edge_index=ends, edge_attr=np.ones((40_000, 600), bool)
    )
    assert "give --memory" in refusal(halograph, tmp_path, "wide.npz", "--memory", "90M")
