"""The figures of a run folder, as frames."""

import csv
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from halograph._files import PathLike, check_format
from halograph._messages import Error, require
from halograph._predictions import typed_classes, unguard

if TYPE_CHECKING:
    from pandas import DataFrame

SCORE_PREFIXES = ("loss", "train_", "val_", "test_", "baseline_", "without_graph_")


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


def members(run: Path, kind: str) -> dict[int, Path]:
    """The seeds or splits that have begun, by number."""
    read_options(run)
    names = (re.fullmatch(rf"{kind}-(\d+)", path.parent.name) for path in run.glob("*/run.json"))
    return dict(sorted((int(name[1]), run / name[0]) for name in names if name))


def split_folders(run: PathLike) -> list[tuple[dict[str, int], Path]]:
    """The run itself, or those of its --splits, each with the columns that name it."""
    splits = members(Path(run), "split")
    return [({"split_index": k}, folder) for k, folder in splits.items()] or [({}, Path(run))]


def model_folders(run: PathLike) -> list[tuple[dict[str, int], Path]]:
    """The same for each split and seed."""
    found = []
    for columns, split in split_folders(run):
        for folder in members(split, "seed").values() or [split]:
            found.append((columns | {"seed": read_options(folder).get("seed", 0)}, folder))
    return found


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
    columns, first = model_folders(run)[0]
    if first != Path(run):
        kind = "split" if "split_index" in columns else "seed"
        raise Error(f"{run} has a model for each {kind}; name one, such as {first}")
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
    scores = [name for name in frame if name.startswith(SCORE_PREFIXES)]
    return frame.astype(dict.fromkeys(scores, float))


def read_metrics(run: PathLike) -> "DataFrame":
    """A row for each seed and epoch, also of a run that is still going.

    Scores have columns such as val_accuracy, which are NaN for epochs without an evaluation.
    After a search, these are the winner's epochs. With --splits, this frame and those of the other
    readers have rows for each split, which the column split_index tells apart.
    """
    rows = []
    for columns, folder in model_folders(run):
        path = folder / "metrics.jsonl"
        lines = path.read_bytes().split(b"\n") if path.exists() else []
        for number, line in enumerate(lines[:-1], 1):  # the last is empty, or still being written
            rows.append(columns | flatten(parse_object(line, f"line {number} of {path}")))
    frame = as_frame(rows, "read_metrics")
    return frame if rows else frame.reindex(columns=["seed", "epoch", "loss"])


def summary_rows(run: PathLike) -> list[dict[str, Any]]:
    rows = []
    for columns, folder in model_folders(run):
        path = result_file(folder, "summary.json")
        summary = parse_object(path.read_bytes(), path)
        # The seeds of a search's winner leave the search to the summary above them.
        above = folder.parent / "summary.json"
        if folder != Path(run) and above.exists():
            summary.setdefault("search", parse_object(above.read_bytes(), above).get("search"))
        rows.append(columns | flatten(summary))
    return rows


def read_summary(*runs: PathLike | Iterable[PathLike]) -> "DataFrame":
    """A row for each seed, with columns such as best_epoch, test_accuracy and options_lr.

    Several runs, or a list of them, give one frame whose column `run` has the folder of each.
    """
    if len(runs) == 1 and isinstance(runs[0], str | os.PathLike):
        return as_frame(summary_rows(runs[0]), "read_summary")
    listed = [
        run for some in runs for run in ([some] if isinstance(some, str | os.PathLike) else some)
    ]
    if not listed:
        raise Error("read_summary was given no run; name one or more")
    rows = [{"run": os.fspath(run)} | row for run in listed for row in summary_rows(run)]
    return as_frame(rows, "read_summary")


SCORE_TABLES = {
    "class": ("classes.csv", "read_classes"),
    "target": ("target_scores.csv", "read_targets"),
}


def score_rows(run: PathLike, key: str) -> list[dict[str, Any]]:
    rows = []
    for columns, folder in model_folders(run):
        for other, (name, reader) in SCORE_TABLES.items():
            if other != key and (folder / name).exists():
                raise Error(f"{folder} has scores by {other}, and none by {key}; use {reader}")
        path = result_file(folder, SCORE_TABLES[key][0])
        with path.open(newline="", encoding="utf-8-sig", errors="surrogateescape") as file:
            try:
                for cells in csv.DictReader(file):
                    row: dict[str, Any] = {**columns, "split": cells.pop("split")}
                    row |= {key: unguard(cells.pop(key))}
                    row |= {"support": int(cells.pop("support"))}
                    rows.append(row | {k: float("nan" if v == "" else v) for k, v in cells.items()})
            except (KeyError, TypeError, ValueError, csv.Error) as error:
                raise Error(f"{path} is damaged: {error!r}") from error
    return rows


def read_targets(run: PathLike) -> "DataFrame":
    """Of a regression: a row for each seed, split and target, with support, rmse, mae and r2."""
    return as_frame(score_rows(run, "target"), "read_targets")


def read_classes(run: PathLike) -> "DataFrame":
    """A row for each seed, split and class, with its support, precision, recall and f1."""
    frame = as_frame(score_rows(run, "class"), "read_classes")
    if len(frame):
        frame["class"] = typed_classes(frame["class"].to_numpy(object), [])
    return frame


def read_trials(run: PathLike) -> "DataFrame":
    """A row for each trial of a search, also of one that is still going.

    The columns are those of trials.csv: trial, status, the options in which the trials differ, and
    scores such as val_accuracy.
    """
    pandas = require("pandas", "read_trials")
    frames = []
    for columns, folder in split_folders(run):
        path = folder / "trials.csv"
        if not path.exists():
            continue
        try:
            frame = pandas.read_csv(path, keep_default_na=False, na_values=[""])
            frame = frame.astype({"trial": int, "epochs_run": int, "best_epoch": "Int64"})
        except (KeyError, TypeError, ValueError) as error:
            raise Error(f"{path} is damaged: {error!r}") from error
        for name in frame.select_dtypes(exclude=["number", "bool"]):
            frame[name] = frame[name].map(unguard, na_action="ignore")
        frames.append(frame.assign(**columns)[[*columns, *frame]])
    if not frames:
        raise Error(
            f"{run} has no trials.csv, so it made no search, or has only just begun; "
            "--model auto, --trials and --search make one"
        )
    return cast("DataFrame", pandas.concat(frames, ignore_index=True))
