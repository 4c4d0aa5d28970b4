"""A dataset keeps all the splits of its source."""

import json

import h5py
import numpy as np
import pytest

from importing import read_arrays, refusal, run_import

NODES, PARTS = 30, ("train", "val", "test")
CODES = np.random.default_rng(0).integers(0, 4, (3, NODES))
RING = np.array([np.arange(NODES), (np.arange(NODES) + 1) % NODES])
CLASSES = np.arange(NODES) % 2


def as_npz(folder, y=CLASSES, **changes):
    masks = {f"{name}_mask": code == CODES.T for code, name in enumerate(PARTS, 1)}
    np.savez(folder / "graph.npz", edge_index=RING, y=y, **masks | changes)
    return ["graph.npz"]


def write_table(path, columns):
    rows = zip(*([name, *values] for name, values in columns.items()), strict=True)
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path.name


def as_tables(folder, **columns):
    edges = write_table(folder / "edges.csv", {"source": RING[0], "target": RING[1]})
    labels = write_table(folder / "labels.csv", {"id": RING[0], "label": CLASSES} | columns)
    return ["--edges", edges, "--labels", labels]


def masks_of(code):
    return {f"{PARTS[code - 1]}_mask_{at}": 1 * (row == code) for at, row in enumerate(CODES)}


def as_masks(folder):
    return as_tables(folder, **masks_of(1), **masks_of(2), **masks_of(3))


def as_words(folder):
    words = np.array(["none", *PARTS])
    return as_tables(folder, **{f"split_{at}": words[row] for at, row in enumerate(CODES)})


def as_lists(folder):
    words = as_tables(folder)
    for code, name in enumerate(PARTS, 1):
        words += [
            f"--{name}",
            write_table(folder / f"{name}.csv", {"id": RING[0]} | masks_of(code)),
        ]
    return words


def info(halograph, path):
    return json.loads(halograph("info", path, "--json").stdout)


@pytest.mark.parametrize("write", [as_npz, as_masks, as_words, as_lists])
def test_all_are_kept(halograph, tmp_path, write):
    data = run_import(halograph, tmp_path, *write(tmp_path), "--split-index", 1).path
    arrays = read_arrays(data)
    assert arrays["splits"].tolist() == CODES.tolist()
    assert arrays["split"].tolist() == CODES[1].tolist()
    halograph("partition", data, "--parts", 2, "-o", tmp_path / "parts")
    for path in (data, tmp_path / "parts"):
        assert (info(halograph, path)["splits"], info(halograph, path)["split_index"]) == (3, 1)
        assert "splits       3, of which that is split 1" in halograph("info", path).stdout


def test_the_others_are_no_part_of_the_fingerprint(halograph, tmp_path):
    several = info(halograph, run_import(halograph, tmp_path, *as_npz(tmp_path)).path)
    first = {f"{name}_mask": CODES[0] == code for code, name in enumerate(PARTS, 1)}
    one = info(halograph, run_import(halograph, tmp_path, *as_npz(tmp_path, **first)).path)
    assert (several["fingerprint"], one["splits"]) == (one["fingerprint"], 1)


def test_a_single_mask_serves_all_and_a_faulty_split_is_left_empty(halograph, tmp_path):
    train, test = np.eye(NODES, 3, dtype=bool), np.arange(NODES) >= 2
    words = as_npz(tmp_path, train_mask=train, val_mask=np.zeros(NODES, bool), test_mask=test)
    done = halograph("import", *words, "-o", "data.h5", cwd=tmp_path)
    assert done.stderr.count("split 2 is left empty") == 1
    expected = [*(train.T + 3 * test)[:2].tolist(), [0] * NODES]
    assert read_arrays(tmp_path / "data.h5")["splits"].tolist() == expected
    assert "overlap" in refusal(halograph, tmp_path, *words, "--split-index", 2)


def test_a_mark_that_a_later_split_uses_is_asked_about(halograph, tmp_path):
    y = np.where(CODES[0] == 0, -1, CLASSES)
    assert "--unlabelled" in refusal(halograph, tmp_path, *as_npz(tmp_path, y))


def test_an_edited_split_is_the_only_one(halograph, tmp_path):
    data = run_import(halograph, tmp_path, *as_npz(tmp_path)).path
    with h5py.File(data, "r+") as file:
        file["split"][:] = CODES[2]
    assert info(halograph, data)["split_index"] == 2
    with h5py.File(data, "r+") as file:
        file["split"][:] = 1
    assert info(halograph, data)["splits"] == 1
    with h5py.File(data, "r+") as file:
        file["splits"][1, 4] = 7
    assert "splits[1, 4] is 7" in halograph.error("info", data)
