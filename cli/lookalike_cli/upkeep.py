"""``lookalike verify``, ``snapshot``, ``repoint``, ``export`` and ``import``: work on a folder."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import lookalike
from lookalike_cli import options
from lookalike_cli.connecting import opened
from lookalike_cli.progress import progress_bar
from lookalike_cli.reporting import Report, note, say, warn


def verify(index: options.Index, as_json: options.Json = False) -> None:
    """Check that an index is whole. It changes nothing."""
    collection, report = opened(index), Report(as_json)
    problems, size = collection.verify(), collection.count()
    fields = {"ok": not problems, "count": size, "problems": problems}
    if problems:
        report.failure(fields, str(index), "; ".join(problems))
    else:
        report.result(fields, f"{index} is whole: {size:,} pictures")
    report.finish()


def snapshot(
    index: options.Index,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the copy.")],
    as_json: options.Json = False,
) -> None:
    """Copy an index, even while it is in use."""
    opened(index).snapshot(out)
    size = opened(out).count()
    Report(as_json).result({"index": str(out), "count": size}, f"{out} holds {size:,} pictures")


def repoint(
    old: Annotated[str, Argument(metavar="OLD", help="Where the photo folder was.")],
    new: Annotated[str, Argument(metavar="NEW", help="Where it is now.")],
    index: options.Index,
    as_json: options.Json = False,
) -> None:
    """Tell an index that a photo folder has moved. Ids stay as they are."""
    moved = opened(index).repoint(old, new)
    Report(as_json).result({"moved": moved}, f"{moved:,} records now point into {new}")


def export(
    index: options.Index,
    out: Annotated[Path, Option(metavar="FILE", dir_okay=False, help="The .parquet file to write.")],
    as_json: options.Json = False,
) -> None:
    """Write ids, metadata and vectors as Parquet."""
    size = opened(index).export(out)
    Report(as_json).result({"file": str(out), "count": size}, f"{out} holds {size:,} records")


def import_records(
    file: Annotated[Path, Argument(metavar="FILE", help="A Parquet file with ids and vectors.")],
    index: options.Index,
    as_json: options.Json = False,
) -> None:
    """Add records from Parquet. It makes the index if need be.

    The file has a column id, and a list of floats for each feature. Other columns become metadata fields. If
    it is stopped, run it again. With --json it prints added, updated, failed: [{position, id, reason}] and
    notices.
    """
    with lookalike.open(index, create="on_first_build") as db, progress_bar() as bar:
        done = db.import_parquet(file, progress=bar)

    def show() -> None:
        for row, id, reason in done.failed:
            warn(f"row {row + 1:,} ({id}): {reason}")
        say(f"{done.added:,} added, {done.updated:,} updated, {len(done.failed):,} failed")

    note(*done.notices)
    report = Report(as_json)
    report.result(done.to_dict(), show)
    report.finish(failed=bool(done.failed))
