"""What is compared with what."""

from dataclasses import dataclass, field, replace

from workloads import HELD_OUT, LAYERS, MAIN, SAMPLED, SHAPES, SMALL, TYPED, WIDE


@dataclass(frozen=True)
class Variant:
    """A way to run halograph. Its name says all that sets it apart."""

    name: str
    options: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    ranks: int = 1
    threads: int | None = None  # of a rank
    size: int = 1  # multiplies the graph's
    device: str | None = None  # the only one that has it


@dataclass(frozen=True)
class Suite:
    title: str
    workloads: list[str]
    variants: list[Variant]  # the others are held against the first
    peers: tuple[str, ...] = ()
    floor: bool = False
    peer_memory: bool = False
    device: str | None = None  # the only one on which it says something


PLAIN = Variant("halograph")
TF32 = Variant("halograph tf32", ("--precision=tf32",), device="cuda")
BF16 = Variant("halograph bf16", ("--precision=bf16",))
FP16 = Variant("halograph fp16", ("--precision=fp16",))
THREADS = Variant("1 rank of 2 threads", threads=2)
RANKS = Variant("2 ranks of 1 thread", ranks=2, threads=1)
AVX2 = Variant("halograph avx2", env={"HALOGRAPH_KERNELS": "avx2"})
TENFOLD = Variant("halograph x10", size=10)
UNFUSED = Variant("halograph --no-fuse", ("--no-fuse",))

BOTH = ("dgl", "pyg")
SUITES = {
    "main": Suite("fp32 against the peers and the floor", [*MAIN], [PLAIN], BOTH, True, True),
    "wide": Suite("Norms, residuals, sparse features and embeddings", [*WIDE], [PLAIN], BOTH),
    "held-out": Suite("Models and graphs that nothing was tuned on", [*HELD_OUT], [PLAIN], BOTH),
    "layers": Suite(
        "GATv2, GIN, and SAGE's sum and max", [*LAYERS], [PLAIN], BOTH, peer_memory=True
    ),
    "precision": Suite(
        "Fewer bits against the peers' fp32", [*MAIN], [PLAIN, TF32, BF16, FP16], BOTH
    ),
    "ranks": Suite("Ranks against threads", ["arxiv-gcn"], [THREADS, RANKS], device="cpu"),
    "avx2": Suite(
        "AVX2 forced, against DGL at its best", ["arxiv-gcn"], [PLAIN, AVX2], ("dgl",), device="cpu"
    ),
    "sampled": Suite("One batch of 1,024 seeds", [*SAMPLED], [PLAIN], ("dgl",)),
    "typed": Suite("Full-batch R-GCN", [*TYPED], [PLAIN], ("dgl",), peer_memory=True),
    "cora": Suite("A small graph", [*SMALL], [PLAIN], ("dgl",)),
    "shapes": Suite("Other widths, and a web graph", [*SHAPES], [PLAIN], floor=True),
    "scaling": Suite("Ten times the nodes and edges", ["arxiv-gcn"], [PLAIN, TENFOLD]),
    "fusion": Suite("Plain operations against fused ones", [*MAIN], [PLAIN, UNFUSED]),
}


def suite_on(device: str, name: str) -> Suite:
    """As much of it as applies there. The floor and the allocator's tuning are the processor's."""
    suite = SUITES[name]
    variants = [variant for variant in suite.variants if variant.device in (None, device)]
    on_cpu = device == "cpu"
    floor, peer_memory = suite.floor and on_cpu, suite.peer_memory and on_cpu
    return replace(suite, variants=variants, floor=floor, peer_memory=peer_memory)
