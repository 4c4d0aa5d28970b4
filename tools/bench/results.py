"""The measurements, the ratios between them, and their file."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from commands import BenchError
from suites import SUITES
from workloads import WORKLOADS


@dataclass
class Measurement:
    """One program on one workload. Each list has an entry per round, from the first on."""

    round_seconds: list[float] = field(default_factory=list)  # of the round's median step
    version: str = ""
    peak_rss_mb: float | None = None
    peak_device_mb: float | None = None
    note: str = ""
    # halograph only
    partition_seconds: float = 0
    preparation_seconds: list[float] = field(default_factory=list)
    evaluation_seconds: list[float] = field(default_factory=list)
    # the floor only: what floor.c printed
    rates: list[dict[str, Any]] = field(default_factory=list)

    def time_over(self, other: "Measurement") -> float:
        """The median ratio of the rounds in which both ran."""
        rounds = zip(self.round_seconds, other.round_seconds, strict=False)
        return statistics.median(own / others for own, others in rounds)


@dataclass
class Result:
    suite: str
    workload: str
    variants: dict[str, Measurement]
    peers: dict[str, Measurement]
    floor: Measurement | None

    def speedup(self, variant: str) -> tuple[float, str] | None:
        """Over the fastest peer, with its name."""
        own = self.variants[variant]
        if not own.round_seconds:
            return None
        timed = ((name, peer) for name, peer in self.peers.items() if peer.round_seconds)
        return min(((peer.time_over(own), name) for name, peer in timed), default=None)


@dataclass
class Record:
    processor: str
    scale: float
    threads: int = 0
    results: list[Result] = field(default_factory=list)

    @property
    def conditions(self) -> str:
        scale = f", graphs scaled by {self.scale:g}" if self.scale != 1 else ""
        return f"{self.processor}, {self.threads} thread{'s' * (self.threads != 1)}{scale}"

    def of_suite(self, suite: str) -> list[Result]:
        """In the workloads' order. Of two results for one workload, the later counts."""
        found = {result.workload: result for result in self.results if result.suite == suite}
        return [found[name] for name in SUITES[suite].workloads if name in found]

    def save(self, path: Path) -> None:
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(asdict(self), indent=1) + "\n")
        draft.replace(path)


def parse_result(fields: dict[str, Any]) -> Result:
    if fields["suite"] not in SUITES or fields["workload"] not in WORKLOADS:
        raise ValueError(f"there is no {fields['workload']} in a suite {fields['suite']}")
    variants, peers = (
        {name: Measurement(**measured) for name, measured in fields[group].items()}
        for group in ("variants", "peers")
    )
    floor = Measurement(**fields["floor"]) if fields["floor"] else None
    return Result(fields["suite"], fields["workload"], variants, peers, floor)


def load_record(path: Path) -> Record:
    try:
        fields = json.loads(path.read_text())
        return Record(**fields | {"results": [parse_result(each) for each in fields["results"]]})
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise BenchError(f"{path} is no results.json of this benchmark: {error!r}") from error


def load_records(paths: list[Path]) -> Record:
    joined = load_record(paths[0])
    for path in paths[1:]:
        record = load_record(path)
        if record.conditions != joined.conditions:
            raise BenchError(
                f"{path} ({record.conditions}) and {paths[0]} ({joined.conditions}) do not belong "
                "in one table; render them one by one"
            )
        joined.results += record.results
    return joined
