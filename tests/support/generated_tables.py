"""A seeded graph as tables, whose columns tests add to, rename and spoil."""

import numpy as np


def table(columns, header=True, delimiter=","):
    """`columns` maps each name to its cells."""
    rows = [list(columns)] * header + list(zip(*columns.values(), strict=True))
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


class Graph:
    """Every node has edges. The features hint at the class, and do not decide it."""

    def __init__(self, nodes=90, classes=3, seed=0):
        self.rng = rng = np.random.default_rng(seed)
        self.ids = np.arange(nodes)
        self.y = rng.permutation(self.ids % classes)
        self.x = (rng.standard_normal((nodes, 2)) + 0.3 * self.y[:, None]).round(2)
        self.sources = np.tile(self.ids, 2)
        self.targets = (self.sources + rng.integers(5, nodes - 5, 2 * nodes)) % nodes
        self.edges = {"source": self.sources, "target": self.targets}
        self.features = {"id": self.ids, "a": self.x[:, 0], "b": self.x[:, 1]}
        self.labels = {"id": self.ids, "label": self.y}

    def tables(self, **changes):
        """Each table is given as columns, as its content, or as None to leave it out."""
        given = {"edges": self.edges, "features": self.features, "labels": self.labels} | changes
        return {
            role: table(content) if isinstance(content, dict) else content
            for role, content in given.items()
            if content is not None
        }

    def arrays(self, **changes):
        return {"edge_index": [self.sources, self.targets], "x": self.x, "y": self.y} | changes
