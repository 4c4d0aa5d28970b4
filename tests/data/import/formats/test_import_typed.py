"""Imports typed graphs, and compares them by name with what plain Python reads."""

import csv
import gzip
import json

import numpy as np
import pytest
from scipy import sparse

from importing import refusal, run_import
from typed_graphs import named_edges, node_names, with_reverses, write_mag, write_mutag

SPLITS = {"train": 1, "valid": 2, "val": 2, "test": 3}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def labelled_nodes(data):
    rows = zip(node_names(data), data["y"].tolist(), data["split"].tolist(), strict=True)
    return {name: (label, split) for name, label, split in rows if label >= 0 or split > 0}


def as_edges(triples):
    return [(subject, predicate[1:-1], thing) for subject, predicate, thing in triples]


def test_aifb(halograph, tmp_path, shared_data):
    folder = shared_data / "aifb"
    data = run_import(halograph, tmp_path, folder)
    with gzip.open(folder / "aifb_stripped.nt.gz", "rt") as file:
        triples = [line.removesuffix(" .\n").split(" ", 2) for line in file if line.strip()]
    terms = {term for subject, _, thing in triples for term in (subject, thing)}
    assert (len(terms), len(triples), len(data["edge_type_names"])) == (8285, 29043, 86)

    # A long term keeps its start, so the order of the terms tells which is which.
    ids = data["node_id"]
    assert len(set(ids)) == 8285 and max(map(len, ids)) <= 235
    short = {term for term in terms if len(term) <= 200}
    assert short <= set(ids)
    edges_of = {}
    for source, name, target in named_edges(data):
        edges_of.setdefault(target, []).append((source, name))
    wanted = {}
    paired = ("#carriedOutBy", "#carriesOut", "#hasProject", "#projectInfo")
    for source, name, target in with_reverses(as_edges(triples)):
        if not (name.startswith("rev_") and name.endswith(paired)):
            wanted.setdefault(target, []).append((source, name))

    def by_start(rows):
        return sorted(
            (node[:200], sorted((source[:200], name) for source, name in row))
            for node, row in rows.items()
        )

    assert by_start(edges_of) == by_start(wanted)

    people = {}
    for name, split in (("trainingSet", 1), ("testSet", 3)):
        with open(folder / f"{name}.tsv", newline="") as file:
            for row in csv.DictReader(file, delimiter="\t"):
                label = data["class_names"].index(row["label_affiliation"])
                people[f"<{row['person']}>"] = (label, split)
    assert labelled_nodes(data) == people
    assert np.bincount(data["split"]).tolist()[1:] == [140, 0, 36]
    assert len(data["class_names"]) == 4 and "x" not in data and "node_type" not in data


def test_acm(halograph, tmp_path, shared_data):
    folder = shared_data / "acm"
    data = run_import(
        halograph,
        tmp_path,
        f"--edges=paper:written_by:author={folder}/pa.txt",
        f"--edges=paper:about:subject={folder}/ps.txt",
        f"--features=paper={folder}/p_feat.npz",
        f"--labels=paper={folder}/labels.npy",
        *(f"--{split}={folder}/{split}_60.npy" for split in ("train", "val", "test")),
    )
    counts = {"paper": 4019, "author": 7167, "subject": 60}
    assert node_names(data) == [(kind, i) for kind, count in counts.items() for i in range(count)]
    edges = [
        (("paper", paper), name, (kind, other))
        for file, name, kind in (("pa", "written_by", "author"), ("ps", "about", "subject"))
        for paper, other in np.loadtxt(folder / f"{file}.txt", dtype=int).tolist()
    ]
    assert named_edges(data) == with_reverses(edges)
    assert np.bincount(data["edge_type"]).tolist() == [13407, 4019] * 2
    features = sparse.load_npz(folder / "p_feat.npz").astype(np.float32).toarray()
    assert features.shape == (4019, 1902) and np.array_equal(data["x_by_type/paper"], features)
    assert np.array_equal(data["y"], [*np.load(folder / "labels.npy"), *[-1] * 7227])
    for split in ("train", "val", "test"):
        listed = sorted(np.load(folder / f"{split}_60.npy"))
        assert np.flatnonzero(data["split"] == SPLITS[split]).tolist() == listed
    assert np.bincount(data["split"]).tolist()[1:] == [180, 1000, 1000]


def test_the_layouts_of_mutag_and_bgs(halograph, tmp_path):
    folder = tmp_path / "mutag"
    triples, labelled = write_mutag(folder)
    data = run_import(halograph, tmp_path, folder)
    assert named_edges(data) == with_reverses(as_edges(triples))
    wanted = {term: (label, SPLITS[split]) for term, (label, split) in labelled.items()}
    assert labelled_nodes(data) == wanted
    assert halograph("info", data.path).stdout.split()[-1] == data.fingerprint
    for name in ("trainingSet", "testSet"):
        (folder / f"{name}.tsv").rename(folder / f"{name}(lith).tsv")
    assert run_import(halograph, tmp_path, folder).fingerprint == data.fingerprint


def test_terms_are_told_apart_by_their_whole_text(halograph, tmp_path):
    long = "é" * 100_000
    things = ["<a>", '"a"', '"a"@en', '"a"@en-GB', '"a"^^<t>', '""', r'"a \" . # b\\"', "_:a.b"]
    lines = [f"_:s\t<p>  {thing}. # note" for thing in things]
    lines += [f'<a> <q> "{long}{end}" .' for end in "xyx"]
    text = "".join(line + ("\r", "\r\n", "\n")[i % 3] for i, line in enumerate(lines))
    write(tmp_path, {"g.nt": "# comment\r\n\r\n" + text.rstrip()})
    data = run_import(halograph, tmp_path, "g.nt", "--no-reverse-relations")
    edges = named_edges(data)
    assert edges[2:] == sorted(("_:s", "p", thing) for thing in things)
    assert [(source, name, target[:100]) for source, name, target in edges[:2]] == [
        ("<a>", "q", '"' + "é" * 99)
    ] * 2
    assert edges[0] != edges[1] and data.path.stat().st_size < 50_000
    assert "merged 1 repeated" in data.stderr


def test_classes_of_entities_that_look_alike_are_asked_about(halograph, tmp_path):
    write(tmp_path, {"g.nt": "<a> <p> <b> .", "completeDataset.tsv": "id\tlabel\na\tx\nb\tX\n"})
    assert "'X' and 'x' look alike" in refusal(halograph, tmp_path, "g.nt")


HEAD = "rock\tid\tlabel_x\n"


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"g.nt": '<a> <p> <b> .\r\n<a> <p> "open .\n'}, "g.nt, line 2: expected <iri>, _:name or"),
        ({"g.nt": "<a> <p> <b> . <c> <p> <d> .\n"}, "expected the end of the line"),
        ({"g.nt": b'<a> <p> "\xe9" .\n'}, "line 1 is not text in UTF-8"),
        ({"trainingSet.tsv": HEAD + "c\t1\tx\n"}, "line 2, column 1 (rock): 'c' is in no triple"),
        ({"testSet.tsv": HEAD + "a\t1\tx\n"}, "in another split"),
    ],
)
def test_faulty_triples_are_refused(halograph, tmp_path, files, words):
    sound = {"g.nt": "<a> <p> <b> .\n", "trainingSet.tsv": HEAD + "a\t1\tx\n", "testSet.tsv": HEAD}
    write(tmp_path / "rdf", sound | files)
    assert words in refusal(halograph, tmp_path, "rdf")


def test_the_layout_of_mag(halograph, tmp_path):
    mag = write_mag(tmp_path / "mag")
    data = run_import(halograph, tmp_path, "mag", "--undirected")
    assert node_names(data) == [(kind, i) for kind, n in mag.nodes.items() for i in range(n)]
    edges = [
        ((head, source), name, (tail, target))
        for (head, name, tail), pairs in mag.relations.items()
        for source, target in pairs.T.tolist()
    ]
    assert named_edges(data) == with_reverses(edges, mirrored=["cites"])
    assert len(data["edge_type_names"]) == 7
    assert np.array_equal(data["x_by_type/paper"], mag.x)
    assert labelled_nodes(data) == {
        ("paper", i): (mag.y[i], SPLITS[name]) for name, ids in mag.split.items() for i in ids
    }
    info = json.loads(halograph("info", data.path, "--json").stdout)
    assert info["mirrored"] and info["reversed"] and info["fingerprint"] == data.fingerprint

    write_mag(tmp_path / "binary", binary=True)
    binary = run_import(halograph, tmp_path, "binary", "--undirected")
    assert binary.fingerprint == data.fingerprint
    (tmp_path / "binary/split/time/paper").rename(tmp_path / "lists")
    (tmp_path / "binary/split/time/split_dict.pt").write_text("PK")
    assert "for t, v in d.items()" in refusal(halograph, tmp_path, "binary")
    cites = tmp_path / "mag/raw/relations/paper___cites___paper/edge.csv.gz"
    cites.write_bytes(gzip.compress(b"0,1\n"))
    assert "has 1 rows, which is not the one count" in refusal(halograph, tmp_path, "mag")


def test_a_type_column(halograph, tmp_path):
    rows = "ann,likes,bob,1\nann,knows,bob,2\nbob,likes,cy,4\nann,likes,bob,8\n"
    write(tmp_path, {"kg.csv": "head,rel,tail,w\n" + rows})
    data = run_import(
        halograph, tmp_path, "--edges=kg.csv", "--type-column=rel", "--weight-column=w"
    )
    assert data["edge_type_names"] == ["knows", "likes", "rev_knows", "rev_likes"]
    assert named_edges(data) == with_reverses([tuple(r.split(",")[:3]) for r in rows.split()])
    assert data["edge_weight"].tolist() == [2, 9, 2, 9, 4, 4]


@pytest.mark.parametrize("table", ["tail,w,rel,head\nb,2,r,a", "w,one,rel,other\n2,a,r,b"])
def test_the_ends_of_triples_are_found_in_any_order(halograph, tmp_path, load, table):
    rows = f"{table}\n{table.split()[1].replace('r', 'R')}\n"
    options = ("--type-column=rel", "--weight-column=w", "--directed")
    data = load({"edges": rows}, *options, "--allow=similar-names")
    assert named_edges(data) == [("a", "R", "b"), ("a", "r", "b")]
    assert "'R' and 'r' look alike" in refusal(halograph, tmp_path, "--edges=edges.csv", *options)


def test_columns_that_are_named_for_the_types_are_the_ends(halograph, tmp_path):
    write(tmp_path, {"buys.csv": "item_id,User\n1,group a\n2,group\N{NO-BREAK SPACE}a\n"})
    options = ("--edges=user:buys:item=buys.csv", "--directed")
    data = run_import(halograph, tmp_path, *options, "--allow=similar-names")
    assert named_edges(data)[0] == (("user", "group a"), "buys", ("item", "1"))
    assert "two nodes" in refusal(halograph, tmp_path, *options)


SHOP = {
    "buys.csv": "user_id,item_id\nann,7\nbob,7\nann,9\n",
    "follows.txt": "bob ann\n",
    "users.csv": "id,age,rank,kind,split\nbob,1,2,x,train\nann,3,4,y,test\ncy,5,6,x,train\n",
    "items.csv": "id,age,rank\n9,7,8\n7,9,10\n",
}
BUYS = ["--edges=user:buys:item=buys.csv", "--features=user=users.csv"]
LABELS = ["--labels=user=users.csv", "--label-column=kind", "--split-column=split"]


def test_a_file_for_each_relation(halograph, tmp_path):
    write(tmp_path, SHOP)
    options = [*BUYS, *LABELS, "--edges=user:follows:user=follows.txt"]
    data = run_import(halograph, tmp_path, *options, "--features=item=items.csv", "--undirected")
    ann, bob, cy = (("user", name) for name in ("ann", "bob", "cy"))
    seven, nine = ("item", "7"), ("item", "9")
    assert node_names(data) == [bob, ann, cy, nine, seven]
    bought = [(ann, "buys", seven), (bob, "buys", seven), (ann, "buys", nine)]
    assert named_edges(data) == with_reverses([*bought, (bob, "follows", ann)], ["follows"])
    assert data["x"].tolist() == np.arange(1, 11).reshape(5, 2).tolist()
    assert data["feature_names"] == ["age", "rank"]
    assert labelled_nodes(data) == {bob: (0, 1), ann: (1, 3), cy: (0, 1)}


def test_relations_in_arrays(halograph, tmp_path):
    sparse.save_npz(tmp_path / "ab.npz", sparse.csr_matrix([[0, 2.5, 0], [1, 0, 0]]))
    np.save(tmp_path / "bc.npy", [[2, 2, 0], [50, 10, 50]])
    options = ["--edges=a:to:b=ab.npz", "--edges=b:to:c=bc.npy", "--no-reverse-relations"]
    data = run_import(halograph, tmp_path, *options)
    assert named_edges(data) == [
        (("a", 0), "a:to:b", ("b", 1)),
        (("a", 1), "a:to:b", ("b", 0)),
        (("b", 0), "b:to:c", ("c", 50)),
        (("b", 2), "b:to:c", ("c", 10)),
        (("b", 2), "b:to:c", ("c", 50)),
    ]
    assert data["edge_weight"].tolist() == [1, 2.5, 1, 1, 1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--edges=buys.csv", "--edges=follows.txt"], "--edges is given twice"),
        (["--edges=user:item=buys.csv"], "write SRC:REL:DST=FILE"),
        ([BUYS[0], "--features=users=users.csv"], "with a node type of --edges, such as user"),
        ([*BUYS, "--train=users.csv"], "name it with --labels TYPE=FILE"),
        (
            ["--edges=item:r:user=buys.csv", "--edge-columns=1,2", BUYS[1], *LABELS],
            "2 (item_id): '7' is not among",
        ),
    ],
)
def test_faulty_typed_options_are_refused(halograph, tmp_path, options, words):
    write(tmp_path, SHOP)
    assert words in refusal(halograph, tmp_path, *options)


def test_no_relation_is_replaced_by_the_output(halograph, tmp_path):
    write(tmp_path, SHOP)
    options = [BUYS[0], "--edges=user:follows:user=follows.txt", "--force", "-o", "follows.txt"]
    assert "input" in halograph.error("import", *options, cwd=tmp_path)
    assert (tmp_path / "follows.txt").read_text() == SHOP["follows.txt"]


def test_synth_like_mag(halograph, tmp_path):
    data = run_import(halograph, tmp_path, "--like=mag", "--scale=0.005", command="synth")
    assert data["node_type_names"] == ["author", "field_of_study", "institution", "paper"]
    assert np.bincount(data["node_type"]).tolist() == [5673, 299, 43, 3681]
    assert np.bincount(data["split"]).tolist()[1:] == [3147, 324, 210]
    affiliated, writes, cites, topic = 0.005 * np.array([1043998, 7145660, 5416271, 7505078])
    wanted = [affiliated, writes, 2 * cites, topic, affiliated, writes, topic]
    np.testing.assert_allclose(np.bincount(data["edge_type"]), wanted, rtol=0.011)
    papers, y = data["node_type"] == 3, data["y"]
    assert np.array_equal(y >= 0, papers) and len(set(y[papers])) == 349
    assert data["x_by_type/paper"].shape == (3681, 128)
    sources, targets = data["edge_index"]
    for kind in (0, 1, 3):
        degrees = np.bincount(targets)[data["node_type"] == kind]
        assert degrees.max() > 8 * np.median(degrees)
    citing = data["edge_type"] == data["edge_type_names"].index("cites")
    assert np.mean(y[sources[citing]] == y[targets[citing]]) > 30 / 349
