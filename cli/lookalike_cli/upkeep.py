"""``lookalike verify``, ``snapshot``, ``repoint`` and ``export``: work on an index folder itself."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lookalike_cli import options
from lookalike_cli.reporting import Report, say


def verify(index: options.Index, as_json: options.Json = False) -> None:
    """Check that an index is whole. It changes nothing."""
    from lookalike_cli.connecting import open_collection

    collection, report = open_collection(index), Report(as_json)
    problems, size = collection.verify(), collection.count()
    fields = {"ok": not problems, "count": size, "problems": problems}
    if problems:
        report.failure(fields, str(index), "; ".join(problems))
    else:
        report.result(fields, partial(say, f"{index} is whole: {size:,} pictures"))
    report.finish()


def snapshot(
    index: options.Index,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the copy.")],
    as_json: options.Json = False,
) -> None:
    """Copy an index, even while it is in use."""
    from lookalike_cli.connecting import open_collection

    open_collection(index).snapshot(out)
    size = open_collection(out).count()
    Report(as_json).result({"index": str(out), "count": size}, partial(say, f"{out} holds {size:,} pictures"))


def repoint(
    old: Annotated[str, Argument(metavar="OLD", help="Where the photo folder was.")],
    new: Annotated[str, Argument(metavar="NEW", help="Where it is now.")],
    index: options.Index,
    as_json: options.Json = False,
) -> None:
    """Tell an index that a photo folder has moved. Ids stay as they are."""
    from lookalike_cli.connecting import open_collection

    moved = open_collection(index).repoint(old, new)
    Report(as_json).result({"moved": moved}, partial(say, f"{moved:,} records now point into {new}"))


def export(
    index: options.Index,
    out: Annotated[Path, Option(metavar="FILE", dir_okay=False, help="The .parquet file to write.")],
    as_json: options.Json = False,
) -> None:
    """Write ids, metadata and vectors as Parquet."""
    from lookalike_cli.connecting import open_collection
    from lookalike_vision.errors import InvalidInputError

    if out.suffix.lower() != ".parquet":
        raise InvalidInputError(f"{out} must end in .parquet")
    size = open_collection(index).export(out)
    Report(as_json).result({"file": str(out), "count": size}, partial(say, f"{out} holds {size:,} records"))
