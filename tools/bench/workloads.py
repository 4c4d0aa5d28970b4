"""The benchmark's workloads: a generated graph, and a model to train on it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Workload:
    like: str  # for `halograph synth`
    scale: float
    model: str
    layers: int
    hidden: int
    dropout: float
    heads: int | None = None

    def model_options(self) -> list[str]:
        """Understood alike by `halograph train` and by peer.py."""
        names = ("model", "layers", "hidden", "dropout", "heads")
        values = {name: getattr(self, name) for name in names}
        return [f"--{name}={value}" for name, value in values.items() if value is not None]


WORKLOADS = {
    "arxiv-gcn": Workload("arxiv", 1, "gcn", 3, 256, 0.5),
    "arxiv-sage": Workload("arxiv", 1, "sage", 3, 256, 0.5),
    "arxiv-gat": Workload("arxiv", 1, "gat", 3, 128, 0.5, heads=4),
    "reddit-small": Workload("reddit", 0.25, "gcn", 2, 16, 0),
    "reddit-gcn": Workload("reddit", 0.25, "gcn", 3, 256, 0.5),
    "products-gcn": Workload("products", 0.125, "gcn", 3, 256, 0.5),
    "yelp-sage": Workload("yelp", 0.25, "sage", 3, 256, 0.1),
}
