"""Training, partitioning and predicting, and the run that training returns."""

import csv
import html
import operator
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from halograph._files import PathLike
from halograph._graph import Graph, checked, has_inputs, is_for_import
from halograph._keywords import Traits, as_options, is_list, traits_of
from halograph._launcher import find_launcher, launch
from halograph._library import call
from halograph._messages import Error, Status, require, reworded
from halograph._notes import read_notes, with_own_classes
from halograph._predictions import read_predictions
from halograph._runs import (
    model_folders,
    parse_object,
    read_classes,
    read_metrics,
    read_options,
    read_targets,
    read_trials,
    result_file,
)

if TYPE_CHECKING:
    from pandas import DataFrame

Source = Graph | PathLike | None
REPORT_STYLE = "width: 100%; height: 720px; border: 0; resize: vertical; overflow: auto"


def count_ranks(ranks: Any) -> int:
    if ranks is None:
        return 1
    if not hasattr(ranks, "__index__") or ranks < 1:
        raise Error(f"ranks must be a whole number from 1, not {ranks!r}")
    if ranks > 1:
        find_launcher(ranks)  # before a long import
    return operator.index(ranks)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="halograph-") as folder:
        yield Path(folder)


@contextmanager
def saved(
    graph: Graph, folder: Path, options: Mapping[str, Any], like: Path | None
) -> Iterator[Path]:
    """A temporary dataset, whose name no message shows."""
    path = folder / "graph.h5"
    with reworded(lambda text: text.replace(str(path), str(graph._path or "the graph"))):
        graph.save(path, like=like, **options)
        yield path


def perform(
    command: str, source: Source, options: Mapping[str, Any], ranks: int, like: Path | None = None
) -> None:
    """A graph in memory is first imported into a temporary dataset, with import's options."""
    if not isinstance(source, Graph | str | os.PathLike | None):
        raise Error(
            f"{command} takes a Graph or a path, not a {type(source).__name__}; make a Graph with "
            "from_frames, from_arrays, from_pyg or from_dgl"
        )
    graph = source if isinstance(source, Graph) else Graph({}, path=source)
    rest = {keyword: value for keyword, value in options.items() if not is_for_import(keyword)}
    reading = graph._options | checked({k: v for k, v in options.items() if k not in rest})
    with scratch_folder() as folder, ExitStack() as stack:
        path = graph._path
        if graph._prepare or has_inputs(reading):
            path = stack.enter_context(saved(graph, folder, reading, like))
            reading = {
                k: v for k, v in reading.items() if like and Traits.FITS_DATASET in traits_of(k)
            }
        arguments = as_options(reading | rest) + ([] if path is None else ["--", os.fspath(path)])
        if ranks > 1:
            launch(ranks, command, arguments)
        else:
            call(command, arguments)


def as_cells(values: Any) -> list[Any]:
    return [*(values.tolist() if hasattr(values, "tolist") else values)]


def id_file(ids: Any, path: Path) -> Any:
    """What --only takes for a list or a frame of ids, or for a dict of those by node type."""
    if isinstance(ids, Mapping):
        return {
            kind: id_file(ids[kind], path.with_stem(f"only-{at}")) for at, kind in enumerate(ids)
        }
    if hasattr(ids, "columns"):  # as with many graphs, whose nodes have two names
        header = [*getattr(ids, "column_names", ids.columns)]
        columns = [as_cells(ids[name]) for name in header]
    elif is_list(ids):
        header, columns = ["node"], [as_cells(ids)]
    else:
        return ids
    if not columns or not columns[0] or any(isinstance(cell, bool) for cell in columns[0]):
        raise Error("only takes one or more ids; for a mask, give those where it is true")
    with path.open("w", newline="", encoding="utf-8", errors="surrogateescape") as file:
        rows = zip(*columns, strict=True)
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows([header, *rows])
    return path


def remove_folder(folder: Path, process: int) -> None:
    if process == os.getpid():  # a forked child owns none
        shutil.rmtree(folder, ignore_errors=True)


class Run:
    """A run folder. `train` returns one, and Run(path) opens an earlier one.

    It serves wherever the folder's path does, as in load_model(run). In a notebook it shows its
    report.

    path: the folder.
    """

    __module__ = "halograph"
    _stopped: "Run | None" = None  # the last one without an output that was stopped

    def __init__(self, path: PathLike) -> None:
        read_options(Path(path))
        self._begin(path)

    def _begin(self, path: PathLike, temporary: bool = False) -> "Run":
        self.path = Path(path).absolute()
        self._temporary = temporary
        self._removal: weakref.finalize[Any, Any] | None = None
        self._source: Source = None
        self._options: dict[str, Any] | None = None
        self._graph: weakref.ref[Graph] | None = None
        self._remove_with_self()
        return self

    def _keep(self) -> None:
        if self._removal is not None:
            self._removal.detach()

    def _remove_with_self(self) -> None:
        if self._temporary:
            self._keep()
            self._removal = weakref.finalize(self, remove_folder, self.path.parent, os.getpid())

    def _train(self, source: Source, options: dict[str, Any]) -> "Run":
        ranks = count_ranks(options.get("ranks"))
        try:
            perform("train", source, options | {"output": self.path, "ranks": None}, ranks)
        except (KeyboardInterrupt, Error) as failure:
            if (self.path / "run.json").exists():
                self._note_failure(failure, source, options)
            raise
        # A stopped run was kept until now, so that a refused attempt to resume it loses nothing.
        self._remove_with_self()
        if Run._stopped is self:
            Run._stopped = None
        self._remember(source, options)
        return self

    def _remember(self, source: Source, options: dict[str, Any]) -> None:
        if isinstance(source, Graph):
            self._graph = weakref.ref(source)
        if (self.path / "parts").is_dir():
            source = self.path / "parts"
            options = {k: v for k, v in options.items() if not is_for_import(k)}
        self._source = Path(source).absolute() if isinstance(source, str | os.PathLike) else source
        self._options = options

    def _note_failure(self, failure: Any, source: Source, options: dict[str, Any]) -> None:
        failure.run = self
        if isinstance(failure, Error) and failure.status != Status.STOPPED:
            return
        self._remember(source, options)
        if self._temporary:
            self._keep()
            Run._stopped = self
            where = f"After this process has ended, also give output={str(self.path)!r}"
            failure.args = (". ".join([*map(str, failure.args), where]),)

    def __fspath__(self) -> str:
        return str(self.path)

    def __reduce__(self) -> tuple[Any, ...]:
        self._keep()  # for the process that gets it
        return Run, (self.path,)

    @property
    def finished(self) -> bool:
        return (self.path / "summary.json").exists()

    @property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json, such as summary["test"]["micro_f1"].

        With several seeds or splits, "train", "val" and "test" have the mean scores.
        """
        path = result_file(self.path, "summary.json")
        summary = parse_object(path.read_bytes(), path)
        return dict(summary.get("mean", {}) | summary)

    @property
    def metrics(self) -> "DataFrame":
        """As read_metrics: a row for each epoch."""
        return read_metrics(self.path)

    @property
    def classes(self) -> "DataFrame":
        """As read_classes: the scores of each class."""
        return with_own_classes(read_classes(self.path), self.path)

    @property
    def targets(self) -> "DataFrame":
        """As read_targets: the scores of each target of a regression."""
        return read_targets(self.path)

    @property
    def trials(self) -> "DataFrame":
        """As read_trials: a row for each trial of a search."""
        return read_trials(self.path)

    def predict(
        self,
        graph: Source = None,
        *,
        output: PathLike | None = None,
        logits: bool = False,
        ranks: int | None = None,
        **options: Any,
    ) -> "DataFrame":
        """A row for each node, as from read_predictions.

        graph: a Graph, which is read as the training data was, or a path. The one that was trained
            on is not read again, and is the default: the run's own copy serves, with its split.
        output: a .csv or .h5 file that keeps the predictions.
        logits: add the columns logit_NAME.
        options: those of `halograph predict`, such as sort="fraud", limit=100, top_k=3,
            only_split="unlabelled" or embeddings=True. `only` takes ids, a frame of them or a file.
        """
        require("pandas", "predict")
        is_own = self._graph is not None and graph is self._graph()
        if (is_own or graph is None) and not any(map(is_for_import, options)):
            graph = self._source or self.path / "parts"
            if isinstance(graph, Path) and not graph.exists():
                raise Error(f"{self.path} has no copy of its data; give predict the graph")
        like = result_file(model_folders(self.path)[0][1], "model.h5")
        if isinstance(options.get("sort"), bool) and read_notes(like).get("classes") == "bool":
            options["sort"] = int(options["sort"])
        with scratch_folder() as folder, reworded(lambda text: self._named(text, folder)):
            output = output or folder / "predictions.h5"
            options["only"] = id_file(options.get("only"), folder / "only.csv")
            options |= {"from": self.path, "output": output}
            perform("predict", graph, options, count_ranks(ranks), like)
            frame = read_predictions(output, logits=logits, raw_text=bool(options.get("raw_text")))
        return with_own_classes(frame, like)

    def _named(self, message: str, scratch: Path) -> str:
        """Without the files that the caller never named."""
        message = re.sub(
            rf"{re.escape(str(scratch))}/only[-\d]*\.csv(, line \d+)?", "only", message
        )
        return message.replace(str(self.path / "parts"), "the graph")

    def resume(self, **changes: Any) -> "Run":
        """Goes on from the checkpoint. epochs=N trains a finished run further."""
        if self._options is None:
            raise Error(
                f"this Run did not start {self.path}; call train as at its start, with "
                f"output={str(self.path)!r} and resume=True"
            )
        return self._train(self._source, self._options | {"force": None, "resume": True} | changes)

    def save(self, path: PathLike) -> "Run":
        """Copies the folder to a new one, which outlasts a run that had no output."""
        return Run(shutil.copytree(self.path, Path(path)))

    def __repr__(self) -> str:
        if not self.finished:
            return f"<halograph.Run {self.path}, unfinished>"
        summary = self.summary
        metric = summary.get("select")
        found = {split: (summary.get(split) or {}).get(metric) for split in ("val", "test")}
        shown = [f"{k} {metric} {score:.4f}" for k, score in found.items() if score is not None]
        return f"<halograph.Run {', '.join([str(self.path), *shown])}>"

    def _repr_html_(self) -> str | None:
        """In a sandbox, which keeps the report's styles and the notebook's apart."""
        if not (self.finished and (self.path / "report.html").exists()):
            return None
        page = (self.path / "report.html").read_text("utf-8", "replace")
        # Without this base, a link to a section would load the notebook's own page in the frame.
        page = html.escape(page.replace("<head>", '<head><base href="about:srcdoc">', 1))
        return f'<iframe sandbox="" title="Report" style="{REPORT_STYLE}" srcdoc="{page}"></iframe>'


def train(
    graph: Source = None,
    *,
    output: PathLike | None = None,
    ranks: int | None = None,
    **options: Any,
) -> Run:
    """Trains a model, and with no option that describes one, tries a few and keeps the best.

    graph: a Graph, or the path of a dataset, a partition set or a source. Leave it out to name
        tables with edges=, features= and so on.
    output: the run's folder. Without one it is temporary, and goes with the Run.
    ranks: train in so many processes, under Open MPI's mpirun.
    options: those of `halograph train --help`, with _ for -, such as model="sage", epochs=100,
        residual=True, fanouts=[10, 5] or search={"lr": [0.01, 0.1]}.

    Ctrl-C writes a checkpoint and raises KeyboardInterrupt. The same call with resume=True goes on.
    """
    if options.get("dry_run"):
        raise Error("a dry run gives no Run; use the command 'halograph train PARTS --dry-run'")
    if output is not None:
        run = Run.__new__(Run)._begin(output)
    elif options.get("resume") and Run._stopped is not None:
        run = Run._stopped
    else:
        count_ranks(ranks)
        run = Run.__new__(Run)._begin(Path(tempfile.mkdtemp(prefix="halograph-")) / "run", True)
    return run._train(graph, options | {"ranks": ranks})


def partition(
    graph: Source = None, parts: int | None = None, *, output: PathLike, **options: Any
) -> Path:
    """Writes a partition set, which trains on any number of ranks up to `parts`, and returns it.

    graph: as for train.
    options: those of `halograph partition --help`, with _ for -.
    """
    perform("partition", graph, options | {"parts": parts, "output": output}, 1)
    return Path(output)
