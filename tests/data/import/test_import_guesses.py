"""Files that look like something else, most of them as pandas writes by default."""

import json

import numpy as np
import pytest

from importing import canonical, refusal, run_import
from tables import write_tables

PAIRS = [(0, 2), (1, 2), (2, 3), (3, 4), (4, 5)]
X = np.arange(12).reshape(6, 2) + 0.5
Y = [1, 0, 2, 1, 0, 2]
Y_ROWS = [[label] for label in Y]


def text(header, rows, delimiter=","):
    lines = [delimiter.join(map(str, row)) for row in rows]
    return "\n".join([header, *lines] if header else lines) + "\n"


def indexed(rows):
    return [(number, *row) for number, row in enumerate(rows)]


EDGES = text("source,target", PAIRS)


def test_numbered_headers_unlike_their_rows(load):
    tables = {
        "edges": text("0,1,2", [(*pair, 0.5) for pair in PAIRS]),
        "features": text("0,1", X),
        "labels": text("0", "bacbac"),
        "train": text("0", [[label == 0] for label in Y]),
    }
    data = load(tables, "--weight-column", "3")
    assert (data.edges, data["x"].tolist()) == (PAIRS, X.tolist())
    assert (data["y"].tolist(), data["split"].tolist()) == (Y, [0, 1, 0, 0, 1, 0])


def test_numbered_headers_like_their_rows(halograph, tmp_path, load):
    tables = {"edges": text("0,1", PAIRS), "labels": text("0", Y_ROWS), "train": "0\n3\n4\n"}
    files = write_tables(tmp_path, tables)
    assert "--header train" in refusal(halograph, tmp_path, *files)
    assert "--header labels" in refusal(halograph, tmp_path, *files, "--no-header=train")
    as_data = load(tables, "--no-header=train,labels")
    assert (as_data.edges, as_data["y"].tolist()) == ([(0, 1), *PAIRS], [0, *Y])
    data = load(tables, "--header", "edges,labels,train")
    assert "--header" not in data.stderr
    assert (data.edges, data["y"].tolist()) == (PAIRS, Y)
    assert data["split"].tolist() == [0, 0, 0, 1, 1, 0]


def test_indices_and_masks_beside_ids(load):
    tables = {
        "edges": text(",Unnamed: 0,u,v", indexed(indexed(PAIRS))),
        "features": text(",Unnamed: 0,0,1", indexed(indexed(X)[::-1])),
        "labels": text(",id,0", indexed(indexed(Y_ROWS)[::-1])),
        "train": text(",0", [(node, node < 2) for node in range(5, -1, -1)]),
        "val": text("id,val", [(node, int(node == 2)) for node in range(6)]),
        "test": "id,label\n4,0\n5,1\n",
    }
    data = load(tables)
    assert (data.edges, data["x"].tolist(), data["y"].tolist()) == (PAIRS, X.tolist(), Y)
    assert data["split"].tolist() == [1, 1, 2, 0, 3, 3]


def test_spaces_with_decimal_commas(load):
    tables = {
        "edges": "#Edges: 2 weighted\n0 2 0,5\n1 2 1,25\n",
        "features": text("", X, " ").replace(".", ","),
        "labels": "id,label,weeks\n0,1 2,3\n1,0 2,4\n",
    }
    data = load(tables, "--weight-column", "3", "--lists", "indices")
    assert (data.edges, data["edge_weight"].tolist()) == (PAIRS[:2], [0.5, 1.25])
    assert data["x"].tolist() == X.tolist()
    assert data["y"][:2].tolist() == [[0, 1, 1], [1, 0, 1]]


def test_names_that_look_like_columns_or_headers(load):
    tables = {
        "edges": "Ann Lee,Bob Ray\nBob Ray,Cy Po\n",
        "nodes": "Cy Po\nAnn Lee\nBob Ray\n",
        "labels": "Ann Lee,node\nBob Ray,edge\nCy Po,node\n",
        "train": "Ann Lee\nCy Po\n",
    }
    data = load(tables)
    assert (data["node_id"], data.edges) == (
        ["Cy Po", "Ann Lee", "Bob Ray"],
        canonical([(1, 2), (2, 0)]),
    )
    assert (data["y"].tolist(), data["split"].tolist()) == ([1, 1, 0], [1, 1, 0])


def test_linqs_has_no_header(halograph, tmp_path):
    (tmp_path / "a.content").write_text("7\t1\t0\tlabel\n8\t0\t1\tother\n")
    (tmp_path / "a.cites").write_text("7\t8\n")
    data = run_import(halograph, tmp_path, ".")
    assert (data["node_id"].tolist(), data["class_names"]) == ([7, 8], ["label", "other"])


def test_missing_labels_as_python_writes_them(load):
    data = load({"edges": "0,3\n", "labels": 'label\n1\n""\n0\n""\n'})
    assert data["y"].tolist() == [1, -1, 0, -1]
    data = load({"edges": "0,2\n", "labels": "id,label\n0,\"{'a', 'b'}\"\n1,set()\n2,{'a'}\n"})
    assert data["y"].tolist() == [[1, 1], [0, 0], [1, 0]]


def test_ids_that_may_count_from_one_are_asked_about(halograph, tmp_path, load):
    tables = {"edges": "1,2\n", "features": X[:3], "labels": np.eye(3), "train": "1\n0\n0\n"}
    assert "--first-id 1" in refusal(halograph, tmp_path, *write_tables(tmp_path, tables))
    assert load(tables, "--first-id=0").edges == [(1, 2)]
    assert load(tables, "--first-id=1").edges == [(0, 1)]
    assert load(tables | {"labels": "id,label\n0,a\n1,b\n"}).edges == [(1, 2)]


def test_rows_without_ids_beside_shuffled_ids_are_asked_about(halograph, tmp_path, load):
    tables = {"edges": "1,2\n", "nodes": "2\n0\n1\n", "features": X[:3], "labels": "a\nb\na\n"}
    assert "--row-order listed" in refusal(halograph, tmp_path, *write_tables(tmp_path, tables))
    by_id, listed = load(tables, "--row-order=ids"), load(tables, "--row-order=listed")
    assert ("node_id" in by_id, by_id.edges) == (False, [(1, 2)])
    assert (listed["node_id"].tolist(), listed.edges) == ([2, 0, 1], [(2, 0)])
    assert by_id["x"].tolist() == listed["x"].tolist() == X[:3].tolist()


RING = np.eye(5, dtype=int)[[1, 2, 3, 4, 0]]
DOUBTS = {
    "--id-column 'paper_id'": {"labels": ",paper_id,label\n0,5,a\n1,4,b\n"},
    "with --header": {"features": X, "labels": text("0", Y_ROWS)},
    "looks like a matrix": {"edges": text(",0,1,2,3,4", indexed(RING))},
    "--edge-columns 2,3": {"edges": text("edge_id,u,v", indexed(PAIRS))},
    "numbers the rows": {"edges": text("", indexed(PAIRS * 5))},
    "a title or an edge": {"edges": text("Table 1", PAIRS, " ")},
    "keyed by column": {"edges": '{"source": {"0": 3, "1": 4}, "target": {"0": 5, "1": 6}}'},
    "orient='records'": {"edges": '{"source": [3, 4], "target": [5, 6]}'},
    "too large for float32": {"edges": np.float32([[2**24 + 1, 5], [2**24, 6], [1, 2]])},
}


@pytest.mark.parametrize("words", DOUBTS)
def test_doubts_are_refused(halograph, tmp_path, words):
    tables = write_tables(tmp_path, {"edges": EDGES} | DOUBTS[words])
    assert words in refusal(halograph, tmp_path, *tables)


def test_header_needs_a_text_table(halograph, tmp_path):
    tables = write_tables(tmp_path, {"edges": EDGES, "features": X})
    assert "'features' is none" in refusal(halograph, tmp_path, *tables, "--header", "features")


def test_json_that_may_be_keyed_by_column_is_asked_about(halograph, tmp_path, load):
    def tables(columns):
        rows = {node: dict.fromkeys(columns, 0.5) for node in "01"}
        return {"edges": "source,target\n0,1\n", "features": json.dumps(rows)}

    files = write_tables(tmp_path, tables("01"))
    assert 'orient="index"' in refusal(halograph, tmp_path, *files)
    assert load(tables("01"), "--id-column=id")["x"].shape == load(tables("xy"))["x"].shape
