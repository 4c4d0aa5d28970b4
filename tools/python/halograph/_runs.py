"""The figures of a run folder, as frames."""

import csv
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from halograph._files import PathLike, check_format
from halograph._messages import Error, require
from halograph._predictions import unguard

if TYPE_CHECKING:
    from pandas import DataFrame


def parse_object(text: bytes, place: object) -> dict[str, Any]:
    try:
        content = json.loads(text)
    except ValueError as error:
        raise Error(f"{place} is damaged: {error}") from error
    if not isinstance(content, dict):
        raise Error(f"{place} is damaged: it is no JSON object")
    return content


def read_options(run: Path) -> dict[str, Any]:
    path = run / "run.json"
    run.stat()
    if not path.is_file():
        raise Error(f"{run} is no run folder: it has no run.json")
    marker = parse_object(path.read_bytes(), path)
    check_format(path, "run", marker.get("halograph_format"), marker.get("format_version"))
    return dict(marker.get("options", {}))


def seed_folders(run: PathLike) -> dict[int, Path]:
    """The run itself, or those of its --runs that have begun."""
    options = read_options(Path(run))
    below = [path.parent for path in Path(run).glob("seed-*/run.json")]
    seeds = {read_options(folder)["seed"]: folder for folder in below}
    return dict(sorted(seeds.items())) or {options.get("seed", 0): Path(run)}


def result_file(folder: Path, name: str) -> Path:
    if not (folder / name).exists():
        raise Error(
            f"{folder} has no {name}, so its run has not finished; wait or resume it, or train "
            "with a lower --lr if it diverged, as read_metrics would show"
        )
    return folder / name


def model_path(run: PathLike) -> Path:
    if not Path(run).is_dir():
        return Path(run)
    first, *_ = seed_folders(run).values()
    if first != Path(run):
        raise Error(f"{run} has a model for each seed; name one, such as {first}")
    return result_file(first, "model.h5")


def flatten(content: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in content.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{name}_")
        elif prefix or name == "loss" or value is not None:  # an empty split has no columns
            flat[prefix + name] = value
    return flat


def as_frame(rows: list[dict[str, Any]], purpose: str) -> "DataFrame":
    """Scores are floats, even where JSON has only 0, 1 or null."""
    frame = require("pandas", purpose).DataFrame(rows)
    scores = [name for name in frame if name.startswith(("loss", "train_", "val_", "test_"))]
    return frame.astype(dict.fromkeys(scores, float))


def read_metrics(run: PathLike) -> "DataFrame":
    """A row for each seed and epoch, also of a run that is still going.

    Scores have columns such as val_accuracy, which are NaN for epochs without an evaluation.
    """
    rows = []
    for seed, folder in seed_folders(run).items():
        path = folder / "metrics.jsonl"
        lines = path.read_bytes().split(b"\n") if path.exists() else []
        for number, line in enumerate(lines[:-1], 1):  # the last is empty, or still being written
            rows.append({"seed": seed} | flatten(parse_object(line, f"line {number} of {path}")))
    frame = as_frame(rows, "read_metrics")
    return frame if rows else frame.reindex(columns=["seed", "epoch", "loss"])


def read_summary(run: PathLike) -> "DataFrame":
    """A row for each seed, with columns such as best_epoch, test_accuracy and options_lr."""
    rows = []
    for seed, folder in seed_folders(run).items():
        path = result_file(folder, "summary.json")
        rows.append({"seed": seed} | flatten(parse_object(path.read_bytes(), path)))
    return as_frame(rows, "read_summary")


def read_classes(run: PathLike) -> "DataFrame":
    """A row for each seed, split and class, with its support, precision, recall and f1."""
    rows = []
    for seed, folder in seed_folders(run).items():
        path = result_file(folder, "classes.csv")
        with path.open(newline="", encoding="utf-8-sig", errors="surrogateescape") as file:
            try:
                for cells in csv.DictReader(file):
                    row = {"seed": seed, "split": cells.pop("split")}
                    row |= {"class": unguard(cells.pop("class"))}
                    row |= {"support": int(cells.pop("support"))}
                    rows.append(row | {k: float("nan" if v == "" else v) for k, v in cells.items()})
            except (KeyError, TypeError, ValueError, csv.Error) as error:
                raise Error(f"{path} is damaged: {error!r}") from error
    return as_frame(rows, "read_classes")
