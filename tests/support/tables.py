"""What the tests of tables share: one small graph, and writing and loading tables."""

import io

import numpy as np
import scipy.sparse

CLEAN = {
    "edges": "source,target\n10,30\n30,20\n20,20\n40,10\n",
    "features": "id,age,score\n30,3,0.5\n10,1,-1.5\n20,2,2e-3\n40,4,8\n",
    "labels": "node,label\n10,fox\n20,bee\n30,fox\n40,ant\n",
    "split": "node,split\n10,train\n20,val\n30,test\n",
}
PLAIN = {"edges": "0,1\n1,2\n", "features": "0.5,1\n1.5,2\n2.5,3\n"}


def as_bytes(content):
    """Text is saved as it is, an array as .npy, and a sparse matrix as scipy's .npz."""
    if isinstance(content, str | bytes):
        return content if isinstance(content, bytes) else content.encode()
    file = io.BytesIO()
    (scipy.sparse.save_npz if scipy.sparse.issparse(content) else np.save)(file, content)
    return file.getvalue()


def write_tables(folder, tables):
    """All files are named .csv, since their content tells what they are."""
    options = []
    for name, content in tables.items():
        (folder / f"{name}.csv").write_bytes(as_bytes(content))
        options += [f"--{name}", f"{name}.csv"]
    return options


def assert_is_clean_graph(data):
    assert data["node_id"].tolist() == [30, 10, 20, 40]
    assert data.edges == [(1, 0), (3, 1), (0, 2), (2, 2)]
    np.testing.assert_array_equal(data["x"], np.float32([[3, 0.5], [1, -1.5], [2, 2e-3], [4, 8]]))
    assert data["feature_names"] == ["age", "score"]
    assert data["class_names"] == ["ant", "bee", "fox"]
    assert data["y"].tolist() == [2, 2, 1, 0]
    assert data["split"].tolist() == [3, 1, 2, 0]
