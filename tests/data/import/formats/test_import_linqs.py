"""LINQS's NAME.content and NAME.cites."""

import numpy as np

from importing import canonical, refusal, run_import


def test_the_real_cora(halograph, shared_data, tmp_path):
    folder = shared_data / "cora-linqs"
    data = run_import(halograph, tmp_path, folder)
    rows = [line.split() for line in (folder / "cora.content").read_text().splitlines()]
    assert data["node_id"].tolist() == [int(row[0]) for row in rows]
    np.testing.assert_array_equal(data["x"], [list(map(int, row[1:-1])) for row in rows])
    assert [data["class_names"][c] for c in data["y"]] == [row[-1] for row in rows]
    node = {row[0]: index for index, row in enumerate(rows)}
    cites = [line.split() for line in (folder / "cora.cites").read_text().splitlines()]
    assert data.edges == canonical((node[citing], node[cited]) for cited, citing in cites)
    assert len({frozenset(edge) for edge in data.edges}) == 5278
    assert data["x"].shape == (2708, 1433) and len(data["class_names"]) == 7


def test_papers_without_a_row_are_dropped(halograph, tmp_path):
    """As in Citeseer, some ids are text. Even the first row of citations has no other kind."""
    (tmp_path / "papers").mkdir()
    content = "100\t0\t1\tAgents\nlee99\t1\t1\tIR\n7\t1\t0\tML\nkim01\t0\t0\tIR\n"
    (tmp_path / "papers" / "citeseer.content").write_text(content)
    assert "citeseer.cites is missing" in refusal(halograph, tmp_path, "papers")

    for first_rows in ["lee99\tkim01\nghost\tlost\n", "ghost\tlost\nlee99\tkim01\n"]:
        (tmp_path / "papers" / "citeseer.cites").write_text(first_rows + "100\t7\n7\t555\n")
        data = run_import(halograph, tmp_path, "papers/citeseer.cites")
        assert data["node_id"] == ["100", "lee99", "7", "kim01"]
        assert data.edges == [(2, 0), (3, 1)] and "left out" in data.stderr
        assert data["x"].tolist() == [[0, 1], [1, 1], [1, 0], [0, 0]]
        assert data["y"].tolist() == [0, 1, 2, 1]


def test_small_ids_in_the_first_rows_are_no_header(halograph, tmp_path):
    (tmp_path / "g.content").write_text("1\t1\t0\ta\n2\t0\t1\tb\n4\t1\t1\tb\n")
    (tmp_path / "g.cites").write_text("2\t1\n1\t4\n")
    data = run_import(halograph, tmp_path, "g.content")
    assert data["node_id"].tolist() == [1, 2, 4] and data.edges == [(2, 0), (0, 1)]
