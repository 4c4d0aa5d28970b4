"""Writes small folders in the layouts of MUTAG and ogbn-mag, and reads typed datasets by name."""

import gzip
from dataclasses import dataclass

import h5py
import numpy as np

CARCINOGENESIS = "http://dl-learner.org/carcinogenesis#"
RDF_TYPE = "<http://www.w3.org/1999/02/22-rdf-syntax-ns#type>"
DOUBLE = "<http://www.w3.org/2001/XMLSchema#double>"


def write_by_hand(path, arrays, classes=2):
    with h5py.File(path, "w") as file:
        file.attrs.update(halograph_format="dataset", format_version=1)
        file.attrs.update(features=0, classes=classes, labels="single", mirrored=0)
        for name, values in arrays.items():
            if values is not None:
                file[name] = values
    return path


def write_mutag(folder, compounds=40, seed=0):
    """Compounds whose class shows in their atoms' elements, two hops away.

    Returns the triples, and each compound's class and split by its term.
    """
    rng = np.random.default_rng(seed)
    triples, labelled = [], {}

    def iri(name):
        return f"<{CARCINOGENESIS}{name}>"

    for number in range(compounds):
        compound, label = iri(f"d{number}"), number % 2
        labelled[compound] = (label, "test" if number % 5 == 0 else "train")
        triples.append((compound, RDF_TYPE, iri("Compound")))
        for place in range(3):
            atom = iri(f"d{number}_{place}")
            element = "Carbon-22" if place == 0 else ["Oxygen-40", "Nitrogen-38"][label]
            triples.append((compound, iri("hasAtom"), atom))
            triples.append((atom, RDF_TYPE, iri(element)))
            triples.append((atom, iri("charge"), f'"{rng.integers(-3, 4) / 10}"^^{DOUBLE}'))

    folder.mkdir(parents=True)
    text = "".join(" ".join(triple) + " .\n" for triple in triples) + "\n"
    (folder / "mutag_stripped.nt.gz").write_bytes(gzip.compress(text.encode()))
    rows = [(term[1:-1], i + 1, *fate) for i, (term, fate) in enumerate(labelled.items())]
    for name, wanted in (("trainingSet", "train"), ("testSet", "test")):
        lines = [f"{bond}\t{i}.0\t{label}.0" for bond, i, label, split in rows if split == wanted]
        text = "\r\n".join(["bond\tid\tlabel_mutagenic", *lines, ""])
        (folder / f"{name}.tsv").write_bytes(text.encode())
    lines = ["id\tbond\tlabel_mutagenic"] + [f"{i}\t{bond}\t{label}" for bond, i, label, _ in rows]
    (folder / "completeDataset.tsv").write_bytes("\r\n".join(lines).encode())
    return triples, labelled


@dataclass
class Mag:
    nodes: dict  # counts by type
    relations: dict  # [2, edges] by (head, relation, tail)
    x: np.ndarray
    y: np.ndarray
    split: dict  # papers by train, valid and test


def draw_mag(seed=0):
    """Nodes of every type have one of three classes, and most edges stay within it."""
    rng = np.random.default_rng(seed)
    nodes = {"author": 90, "field_of_study": 12, "institution": 6, "paper": 60}
    relations = {}
    for head, name, tail, count in (
        ("author", "affiliated_with", "institution", 80),
        ("author", "writes", "paper", 200),
        ("paper", "cites", "paper", 150),
        ("paper", "has_topic", "field_of_study", 150),
    ):
        heads = rng.integers(0, nodes[head] - 1, count)  # the last author has no edge
        tails = 3 * rng.integers(0, nodes[tail] // 3, count)
        tails += (heads + (rng.random(count) < 0.1)) % 3
        relations[head, name, tail] = np.unique(np.stack([heads, tails]), axis=1)
    y = np.arange(nodes["paper"]) % 3
    x = (rng.standard_normal((len(y), 8)) + np.eye(3, 8)[y]).round(4).astype(np.float32)
    lists = np.split(rng.permutation(len(y)), [36, 48])
    return Mag(nodes, relations, x, y, dict(zip(("train", "valid", "test"), lists, strict=True)))


def write_mag(folder, seed=0, binary=False):
    """OGB's CSV form, or its binary one. Returns what the folder holds."""
    mag = draw_mag(seed)
    kinds = list(mag.nodes)
    papers_only = [kinds, [kind == "paper" for kind in kinds]]
    tables = {f"split/time/paper/{name}": ids[:, None] for name, ids in mag.split.items()}
    tables["split/time/nodetype-has-split"] = tables["raw/nodetype-has-label"] = papers_only
    edges = {"___".join(triplet): pairs for triplet, pairs in mag.relations.items()}
    (folder / "raw").mkdir(parents=True)
    (folder / "RELEASE_v2.txt").write_text("This is the second release.\n")
    if binary:
        for name, arrays in {
            "num_nodes_dict": {kind: [count] for kind, count in mag.nodes.items()},
            "num_edges_dict": {key: [pairs.shape[1]] for key, pairs in edges.items()},
            "edge_index_dict": edges,
            "node_feat_dict": {"paper": mag.x},
            "node_year": {"paper": 2010 + mag.y[:, None]},
            "node-label": {"paper": mag.y[:, None]},
        }.items():
            np.savez_compressed(folder / "raw" / name, **arrays)
    else:
        tables["raw/num-node-dict"] = [kinds, mag.nodes.values()]
        tables["raw/triplet-type-list"] = list(mag.relations)
        tables["raw/node-feat/paper/node-feat"] = mag.x
        tables["raw/node-feat/paper/node_year"] = 2010 + mag.y[:, None]
        tables["raw/node-label/paper/node-label"] = mag.y[:, None]
        for number, (key, pairs) in enumerate(edges.items()):
            tables[f"raw/relations/{key}/edge"] = pairs.T
            tables[f"raw/relations/{key}/num-edge-list"] = [[pairs.shape[1]]]
            tables[f"raw/relations/{key}/edge_reltype"] = [[number]] * pairs.shape[1]
    for name, rows in tables.items():
        path = folder / f"{name}.csv.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        text = "".join(",".join(map(str, row)) + "\n" for row in rows)
        path.write_bytes(gzip.compress(text.encode()))
    return mag


def node_names(data):
    """Each node's id, or its type and id where nodes are typed."""
    ids = np.asarray(data["node_id"]).tolist()
    if "node_type" not in data:
        return ids
    kinds = [data["node_type_names"][kind] for kind in data["node_type"]]
    return list(zip(kinds, ids, strict=True))


def named_edges(data):
    """The sorted (source, relation, target) of a dataset, all by name."""
    nodes, relations = node_names(data), data["edge_type_names"]
    edges = zip(*data["edge_index"].tolist(), data["edge_type"].tolist(), strict=True)
    return sorted((nodes[source], relations[kind], nodes[target]) for source, target, kind in edges)


def with_reverses(edges, mirrored=()):
    reverses = {(t, name if name in mirrored else f"rev_{name}", s) for s, name, t in edges}
    return sorted({*edges, *reverses})
