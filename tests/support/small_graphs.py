"""Small graphs in tables, which a test rewrites from week to week."""

import numpy as np

from importing import read_arrays, run_import
from training import SMALL_MODEL

NODES = 24
SHORT = (*SMALL_MODEL, "--epochs", 2)
RGCN = ("--model", "rgcn", *SHORT)
NODE_TABLE = ("--features", "nodes.csv", "--label-column", "label")
TYPED = ("--edges", "edges.csv", "--type-column", "relation", *NODE_TABLE)
PLAIN = ("--edges", "edges.csv", *NODE_TABLE)


def draw(seed):
    pairs = np.random.default_rng(seed).integers(0, NODES, (50, 2))
    return sorted({(source, target) for source, target in pairs.tolist()})


def back(pairs):
    return [(target, source) for source, target in pairs]


def both_ways(pairs):
    return sorted({*pairs, *back(pairs)})


class Graphs:
    """Runs commands in one folder, whose graph is rewritten by `write`."""

    def __init__(self, halograph, folder):
        self.halograph, self.folder = halograph, folder
        x = np.random.default_rng(0).standard_normal((NODES, 2)).round(3)
        rows = [f"{i},{a},{b},{'xyz'[i % 3]}\n" for i, (a, b) in enumerate(x)]
        (folder / "nodes.csv").write_text("id,a,b,label\n" + "".join(rows))

    def write(self, pairs=(), **relations):
        rows = [f"{s},{t}\n" for s, t in pairs]
        rows += [f"{s},{t},{name}\n" for name, own in relations.items() for s, t in own]
        header = "source,target,relation\n" if relations else "source,target\n"
        (self.folder / "edges.csv").write_text(header + "".join(rows))

    def __call__(self, *args, to, **how):
        self.said = self.halograph(*args, "-o", to, cwd=self.folder, **how).stderr
        return self.folder / to

    def error(self, *args):
        return self.halograph.error(*args, "-o", "refused.h5", cwd=self.folder)

    def logits(self, *args, **how):
        path = self("predict", *args, "--from", "run", "--force", to="logits.h5", **how)
        return read_arrays(path)["logits"]

    def imported(self, *args):
        return run_import(self.halograph, self.folder, *args)


def assert_same(found, wanted):
    np.testing.assert_allclose(found, wanted, atol=1e-5)
