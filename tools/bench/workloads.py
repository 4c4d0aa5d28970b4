"""The benchmark's workloads: a graph, and a model to train on it."""

from dataclasses import dataclass, fields, replace


@dataclass(frozen=True)
class Workload:
    graph: str  # a shape of `halograph synth`, or one of IMPORTS
    scale: float
    model: str
    layers: int
    hidden: int
    dropout: float
    heads: int | None = None
    aggregate: str | None = None
    input_dropout: float | None = None
    embedding_dim: int | None = None
    norm: str | None = None  # comes with residuals
    fanouts: str | None = None  # makes a step that of one batch
    steps: int = 1  # multiplies --epochs, where a step is very short

    def model_options(self) -> list[str]:
        """Understood alike by `halograph train` and by peer.py."""
        names = [item.name for item in fields(self) if item.name not in ("graph", "scale", "steps")]
        values = {name.replace("_", "-"): getattr(self, name) for name in names}
        options = [f"--{name}={value}" for name, value in values.items() if value is not None]
        return options + ["--residual"] * (self.norm is not None)

    def train_options(self) -> list[str]:
        """The peers take the features as they are."""
        return [*self.model_options(), "--normalize-features=none"]


CORA, WEB = "cora-planetoid", "cnr-2000"
# Folders of real data, and what `halograph import` takes in each.
IMPORTS = {
    CORA: ". --undirected",
    "facebook": "--edges facebook_edges.csv --features facebook.json --labels facebook_target.csv "
    "--label-column page_type --undirected",
    "minesweeper": "minesweeper.npz --undirected",
    "tolokers": "tolokers.npz --undirected",
    "actor": "actor.npz --undirected",
    "humloc": "--edges edge_list.csv --features features.csv --labels labels.csv --split split.csv "
    "--undirected",
    "blogcatalog": "--edges edges.csv --labels group-edges.csv --nodes nodes.csv --id-column 1 "
    "--undirected",
}

MAIN = {
    "arxiv-gcn": Workload("arxiv", 1, "gcn", 3, 256, 0.5),
    "arxiv-sage": Workload("arxiv", 1, "sage", 3, 256, 0.5),
    "arxiv-gat": Workload("arxiv", 1, "gat", 3, 128, 0.5, heads=4),
    "reddit-small": Workload("reddit", 0.25, "gcn", 2, 16, 0),
    "reddit-gcn": Workload("reddit", 0.25, "gcn", 3, 256, 0.5),
    "products-gcn": Workload("products", 0.125, "gcn", 3, 256, 0.5),
    "yelp-sage": Workload("yelp", 0.25, "sage", 3, 256, 0.1),
}
WIDE = {
    "facebook-gcn": Workload("facebook", 1, "gcn", 2, 64, 0.5, steps=4),
    "facebook-sage": Workload("facebook", 1, "sage", 3, 256, 0.5, norm="layer"),
    "facebook-gat": Workload("facebook", 1, "gat", 2, 64, 0.5, heads=4, input_dropout=0.5, steps=4),
    "minesweeper-gcn": Workload("minesweeper", 1, "gcn", 12, 64, 0.2, norm="batch", steps=6),
    "minesweeper-gat": Workload(
        "minesweeper", 1, "gat", 15, 64, 0.2, heads=4, norm="batch", steps=4
    ),
    "tolokers-sage": Workload("tolokers", 1, "sage", 3, 32, 0.2, norm="layer", steps=20),
    "blogcatalog-gcn": Workload("blogcatalog", 1, "gcn", 2, 128, 0.5, embedding_dim=128, steps=20),
    "arxiv-gcn-deep": Workload("arxiv", 1, "gcn", 5, 512, 0.5, norm="batch"),
    "arxiv-sage-norm": Workload("arxiv", 1, "sage", 3, 256, 0.5, norm="layer"),
}
# Drawn at random after the kernels were tuned. Draw new ones after tuning on these.
HELD_OUT = {
    "products-gat": Workload("products", 0.05, "gat", 4, 48, 0, heads=4),
    "reddit-sage": Workload("reddit", 0.1, "sage", 6, 128, 0.3, norm="batch"),
    "actor-gat": Workload("actor", 1, "gat", 6, 96, 0, heads=4, steps=4),
    "yelp-gcn": Workload("yelp", 0.1, "gcn", 3, 384, 0.2, norm="layer"),
    "cnr-gat": Workload(WEB, 0.5, "gat", 2, 48, 0.3, heads=4, norm="layer"),
    "humloc-gcn": Workload("humloc", 1, "gcn", 6, 384, 0.2, norm="batch", steps=4),
}
# The same layers on a small graph and a large one.
LAYERS = {
    f"{graph}-{name}": Workload(
        graph,
        1,
        model,
        3,
        min(hidden, 128) if heads else hidden,
        0.5,
        heads,
        aggregate,
        steps=steps,
    )
    for graph, hidden, steps in [("tolokers", 64, 6), ("arxiv", 256, 1)]
    for name, model, heads, aggregate in [
        ("gatv2", "gatv2", 4, None),
        ("gin", "gin", None, None),
        ("sage-sum", "sage", None, "sum"),
        ("sage-max", "sage", None, "max"),
    ]
}
SMALL = {
    "cora-gcn": Workload(CORA, 1, "gcn", 2, 16, 0.5, steps=100),
    "cora-gcn-input-dropout": Workload(CORA, 1, "gcn", 2, 16, 0.5, input_dropout=0.5, steps=100),
}
SHAPES = {
    f"{name}-gcn-{hidden}": replace(MAIN["arxiv-gcn"], graph=graph, hidden=hidden)
    for name, graph, widths in [
        ("arxiv", "arxiv", (100, 200, 300)),
        ("cnr", WEB, (100, 200, 256, 300)),
    ]
    for hidden in widths
}
SAMPLED = {
    "products-sampled": Workload("products", 0.125, "sage", 3, 256, 0.5, fanouts="15,10,5", steps=4)
}
TYPED = {"mag-rgcn": Workload("mag", 0.125, "rgcn", 2, 64, 0.5, embedding_dim=128)}
WORKLOADS = MAIN | WIDE | HELD_OUT | LAYERS | SMALL | SHAPES | SAMPLED | TYPED
