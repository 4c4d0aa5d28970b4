"""`partition`: shrinking, the memory budget, and parts that are given."""

import gzip
import re

import h5py
import numpy as np
import pytest

from partition_sets import contents, joined, random_graph, read_file, read_parts, save
from test_partition import assert_parts_hold, is_balanced, planted_graph, split

NODES = 60
IDS = np.array([f"n{i}" if i % 2 else str(i + 100) for i in range(NODES)])


def halos(folder):
    manifest = read_file(folder / "manifest.h5")
    assert is_balanced(manifest["nodes"]) and is_balanced(manifest["edges"])
    return manifest["halo_nodes"].sum()


def owners(folder):
    parts = read_parts(folder)
    numbers = np.repeat(np.arange(len(parts)), [len(part["dataset_index"]) for part in parts])
    return numbers[np.argsort(joined(parts, "dataset_index"))]


def test_shrinking_matches_metis_and_keeps_the_graph(halograph, tmp_path):
    dataset = tmp_path / "g.h5"
    halograph("import", save(tmp_path / "g.npz", planted_graph(4000, 100, 6)), "-o", dataset)
    alone, run = split(halograph, dataset, 4, name="auto")
    assert "method: metis" in run.stderr
    shrunk, run = split(halograph, dataset, 4, "--method", "shrink", "--memory", "1GiB")
    assert "method: shrink" in run.stderr
    assert_parts_hold(read_file(dataset), read_parts(shrunk))
    assert halos(shrunk) <= 1.15 * halos(alone)


@pytest.mark.scores
@pytest.mark.parametrize("parts", [4, 8])
def test_shrinking_keeps_the_halos_of_a_web_graph_small(halograph, shared_data, tmp_path, parts):
    edges = np.loadtxt(shared_data / "cnr-2000" / "edge.csv.gz", np.int32, delimiter=",")
    graph = {"edge_index": edges.T, "x": np.ones((edges.max() + 1, 1), np.float32)}
    source = save(tmp_path / "g.npz", graph)
    found = [
        halos(split(halograph, source, parts, "--undirected", "--method", method, name=method)[0])
        for method in ("metis", "shrink")
    ]
    assert found[1] <= 1.15 * found[0]


@pytest.fixture
def dataset(halograph, tmp_path):
    path = tmp_path / "g.h5"
    halograph("import", save(tmp_path / "g.npz", random_graph(0, NODES, 300)), "-o", path)
    with h5py.File(path, "r+") as file:
        file["node_id"] = IDS.astype("S")
    return path


def test_a_budget_is_refused_with_the_size_that_does(halograph, dataset):
    def refusal(*options):
        return halograph.error("partition", dataset, "--parts", 2, *options, "-o", folder)

    folder = dataset.parent / "set"
    needed = re.search(r"up to (\d+M)", refusal("--memory", "1M"))[1]
    split(halograph, dataset, 2, "--memory", needed, name="fits")
    assert "such as 8G" in refusal("--memory", "8")
    # The chunks cannot be read, so only a refusal from the shapes can name the edges.
    with h5py.File(dataset, "r+") as file:
        del file["edge_index"]
        edges = file.create_dataset(
            "edge_index", (2, 2**32), "i4", chunks=(2, 2**28), compression=1
        )
        for first in range(0, 2**32, 2**28):
            edges.id.write_direct_chunk((0, first), b"no gzip")
    assert re.search(r"4,294,967,296 edges needs [\d.]+G", refusal("--memory", "8G"))
    assert "--method shrink" in refusal("--memory", "1T", "--method", "metis")
    assert not folder.exists()


def test_an_assignment_is_kept_in_every_form(halograph, dataset):
    work = dataset.parent
    owner = np.minimum(np.random.default_rng(0).integers(0, 6, NODES), 2)
    rows = [(IDS[i], owner[i]) for i in reversed(range(NODES))]
    np.save(work / "a.npy", owner)
    np.savetxt(work / "g.part.3", owner, "%d")
    np.savetxt(work / "from1.txt", owner + 1, "%d")
    (work / "named.csv").write_text("Part;Node\n" + "".join(f"{p};{n}\n" for n, p in rows))
    with gzip.open(work / "bare.gz", "wt") as file:
        file.writelines(f"{name}\t{part}\n" for name, part in rows)
    for name in ("a.npy", "g.part.3", "from1.txt", "named.csv", "bare.gz"):
        run = halograph("partition", dataset, "--assignment", work / name, "-o", work / f"{name}.p")
        np.testing.assert_array_equal(owners(work / f"{name}.p"), owner)
        assert "kept as they are" in run.stderr
        assert ("become 0 to 2" in run.stderr) == (name == "from1.txt")
    assert_parts_hold(read_file(dataset), read_parts(work / "a.npy.p"))


def test_a_faulty_assignment_is_refused(halograph, dataset):
    work = dataset.parent
    pairs = [f"{name},{i % 2}" for i, name in enumerate(IDS)]
    for lines, options, words in [
        (["0"] * 59, "", "gives 59 parts, but the dataset has 60 nodes"),
        (["0"] * 59 + ["-1"], "", "line 60"),
        (["0", "1"] * 30, "--parts 3", "does not fit --parts 3"),
        (["1", "3"] * 30, "", "--parts 3 if they count from 1"),
        (pairs[:-1], "", "such as 'n59'"),
        ([*pairs, "n1,0"], "", "listed before"),
        ([*pairs, "n2,0"], "", "no node of the dataset"),
        (pairs, "--method metis", "--method is for finding parts"),
        (pairs, "--reuse .", "leave one out"),
    ]:
        (work / "a.txt").write_text("\n".join(lines) + "\n")
        command = f"partition g.h5 --assignment a.txt {options} -o set"
        assert words in halograph.error(*command.split(), cwd=work)
        assert not (work / "set").exists()


def test_reuse_follows_the_ids_and_refuses_another_graph(halograph, dataset):
    work = dataset.parent
    old, _ = split(halograph, dataset, 3, "--seed", 5, name="old")
    halograph("partition", dataset, "--reuse", old, "-o", work / "same")
    assert contents(work / "same") == contents(old)

    with h5py.File(dataset, "r+") as file:  # new features, with the nodes in reverse
        file["x"][:] = 2 * file["x"][:]
        file["node_id"][:] = file["node_id"][:][::-1]
        edges = NODES - 1 - file["edge_index"][:]
        file["edge_index"][:] = edges = edges[:, np.lexsort(edges)]
    halograph("partition", dataset, "--reuse", old, "--format", "coo", "-o", work / "new")
    before, after = read_parts(old), read_parts(work / "new")
    assert_parts_hold(read_file(dataset), after)
    for one, other in zip(before, after, strict=True):
        np.testing.assert_array_equal(one["node_id"], other["node_id"])

    def refusal(*options):
        return halograph.error("partition", dataset, "--reuse", old, *options, "-o", work / "no")

    assert "has 3 parts, not 4" in refusal("--parts", 4)
    with h5py.File(dataset, "r+") as file:
        file["edge_index"][0, 0] = min(set(range(NODES)) - set(edges[0, edges[1] == edges[1, 0]]))
    assert f"edges into node '{IDS[::-1][edges[1, 0]]}' differ" in refusal()
    with h5py.File(dataset, "r+") as file:
        file["node_id"][0] = b"new"
    assert "has the node 'n59', and the dataset has not" in refusal()
