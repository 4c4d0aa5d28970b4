"""The benchmark's workloads: a graph, and a model to train on it."""

from dataclasses import dataclass, fields, replace


@dataclass(frozen=True)
class Workload:
    graph: str  # a shape of `halograph synth`, or a folder of real data
    scale: float
    model: str
    layers: int
    hidden: int
    dropout: float
    heads: int | None = None
    input_dropout: float | None = None
    embedding_dim: int | None = None
    fanouts: str | None = None  # makes a step that of one batch
    steps: int = 1  # multiplies --epochs, where a step is very short

    def model_options(self) -> list[str]:
        """Understood alike by `halograph train` and by peer.py."""
        names = [item.name for item in fields(self) if item.name not in ("graph", "scale", "steps")]
        values = {name.replace("_", "-"): getattr(self, name) for name in names}
        return [f"--{name}={value}" for name, value in values.items() if value is not None]

    def train_options(self) -> list[str]:
        """The peers take the features as they are."""
        return [*self.model_options(), "--normalize-features=none"]


CORA, WEB = "cora-planetoid", "cnr-2000"

MAIN = {
    "arxiv-gcn": Workload("arxiv", 1, "gcn", 3, 256, 0.5),
    "arxiv-sage": Workload("arxiv", 1, "sage", 3, 256, 0.5),
    "arxiv-gat": Workload("arxiv", 1, "gat", 3, 128, 0.5, heads=4),
    "reddit-small": Workload("reddit", 0.25, "gcn", 2, 16, 0),
    "reddit-gcn": Workload("reddit", 0.25, "gcn", 3, 256, 0.5),
    "products-gcn": Workload("products", 0.125, "gcn", 3, 256, 0.5),
    "yelp-sage": Workload("yelp", 0.25, "sage", 3, 256, 0.1),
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
WORKLOADS = MAIN | SMALL | SHAPES | SAMPLED | TYPED
