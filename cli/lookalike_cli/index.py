"""``lookalike index``."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from lookalike_cli import options
from lookalike_cli.reporting import Report, say, warn

if TYPE_CHECKING:
    from lookalike_indexer.building import Summary


def index(
    index: options.Index,
    paths: Annotated[
        list[str] | None,
        Argument(metavar="PATH...", help="Folders, files and URLs; - reads a list from standard input."),
    ] = None,
    features: Annotated[
        str | None, Option(metavar="NAME,...", help="Features to hold, or to add.  [default: color,salient]")
    ] = None,
    prune: Annotated[bool, Option("--prune", help="Remove the records of files that are gone.")] = False,
    yes: Annotated[bool, Option("--yes", help="Prune even if that removes most records.")] = False,
    id_from: Annotated[
        Literal["path", "relative", "stem"] | None, Option(help="What a file's id is.  [default: path]")
    ] = None,
    metadata: Annotated[
        Path | None, Option(metavar="FILE", help="Metadata and ids for the files, as CSV or JSON Lines.")
    ] = None,
    bins: Annotated[str | None, Option(metavar="H,S,V", help="Histogram bins.  [default: 8,12,3]")] = None,
    models: options.ModelFolder = None,
    rebuild: Annotated[
        bool,
        Option("--rebuild", help="Move an index to this version's models and features, or to other bins."),
    ] = False,
    workers: Annotated[
        int | None, Option(metavar="N", min=1, help="Processes.  [default: every core]")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="tcp://HOST:PORT", help="Use a Dask cluster's workers.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Add folders of pictures to an index, or bring it up to date with them."""
    from lookalike_cli.parsing import numbers
    from lookalike_indexer.building import BuildOptions, Summary, checked_roots
    from lookalike_indexer.collection import Collection
    from lookalike_indexer.metadata_files.catalog import Catalog
    from lookalike_indexer.schema.columns import columns_for
    from lookalike_indexer.sources.walking import walk
    from lookalike_vision.errors import InvalidInputError
    from lookalike_vision.features import DEFAULT_FEATURES, Bins
    from lookalike_vision.models import Models

    if not (paths or rebuild or features or models):
        raise InvalidInputError("name a folder or a file to index")
    paths = [path for given in paths or () for path in (_listed() if given == "-" else [given])]
    roots = checked_roots(paths, prune=prune)
    names = [name.strip().lower() for name in (features or "").split(",") if name.strip()]
    columns_for(names)
    counts = Bins(*numbers(bins, ",", 3, "8,12,3")) if bins else None
    networks = Models.find(models) if models or rebuild else None
    catalog = Catalog(metadata) if metadata else None
    collection = Collection.create(index, features=names or DEFAULT_FEATURES, bins=counts, models=networks)
    if counts not in (None, held := collection.settings.bins) and not rebuild:
        raise InvalidInputError(
            f"the index has the bins {','.join(map(str, held))}: add --rebuild to change them"
        )

    def confirm(gone: int, total: int) -> bool:
        question = f"Remove {gone:,} of {total:,} records, whose files are gone?"
        return yes or (sys.stdin.isatty() and typer.confirm(question, err=True))

    chosen = BuildOptions(
        id_from=id_from, catalog=catalog, prune=prune, confirm=confirm, workers=workers, scheduler=scheduler
    )
    summary = Summary()
    if paths:
        with _progress("Indexing", lambda: sum(1 for _ in walk(roots))) as advance:
            summary = collection.index(*paths, options=replace(chosen, progress=advance))
    if catalog and (unused := catalog.unused()):
        warn(f"{metadata}: {len(unused):,} rows fit no picture, the first on line {unused[0]}")
    if names or counts or networks:
        with _progress("Computing features", collection.count) as advance:
            blocked = collection.reconfigure(
                features=names, bins=counts, models=networks, options=replace(chosen, progress=advance)
            )
        if blocked:
            summary.failed += blocked
            warn("The features stay as they were until every picture can be read. The work so far is kept.")

    report = Report(as_json)
    report.result(
        vars(summary) | {"failed": [one._asdict() for one in summary.failed]}, lambda: _show(summary)
    )
    report.finish(failed=bool(summary.failed))


def _listed() -> list[str]:
    """One path a line, or separated by NULs as from ``find -print0``."""
    data = sys.stdin.buffer.read()
    return [
        os.fsdecode(path)
        for path in (data.split(b"\0") if b"\0" in data else data.splitlines())
        if path.strip()
    ]


def _show(summary: "Summary") -> None:
    for path, reason in summary.failed:
        warn(f"{path}: {reason}")
    counts = vars(summary) | {"failed": len(summary.failed)}
    say(", ".join(f"{count:,} {name}" for name, count in counts.items()))


@contextmanager
def _progress(label: str, count: Callable[[], int]) -> Iterator[Callable[[int], object]]:
    """A bar on a terminal. Its total is counted beside the work, so that the work starts at once."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        threading.Thread(target=lambda: bar.update(task, total=count()), daemon=True).start()
        yield lambda done: bar.update(task, completed=done)
