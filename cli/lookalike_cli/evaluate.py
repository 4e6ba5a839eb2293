"""``lookalike evaluate``."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

import lookalike
from lookalike_cli import options
from lookalike_cli.connecting import database
from lookalike_cli.progress import progress_bar
from lookalike_cli.reporting import Report, note, say, table, warn


def evaluate(
    same: Annotated[
        str,
        Option(metavar="FIELD", help="Records that share a value of it are right answers. It may be id."),
    ],
    queries: Annotated[
        Path | None,
        Option(metavar="DIR", help="Search by these pictures, each labelled by the name of its subfolder."),
    ] = None,
    metadata: Annotated[
        Path | None, Option(metavar="FILE", help="Take the labels of --queries from this CSV or JSON Lines.")
    ] = None,
    encoding: options.Encoding = None,
    where: options.Where = None,
    by: Annotated[
        str | None,
        Option(metavar="NAME[=WEIGHT],...", help="The ranking to evaluate.  [default: the index's]"),
    ] = None,
    sample: Annotated[
        int | None, Option(metavar="N", min=1, help="How many queries.  [default: 1,000, within 30 s]")
    ] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a page with the pictures.")] = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    as_json: options.Json = False,
) -> None:
    """Measure how good search is on your own pictures.

    In the folder of --queries, a picture outside any subfolder is labelled by its own name. A query whose
    label no record has stands for a thing that you don't stock, and counts only for the threshold.

    With --json it prints same, records, labels, queries, depth, map, first, features, recall, threshold,
    worst, mislabelled and notices.
    """
    with database(index, server, collection) as db:
        with progress_bar() as bar:
            found = db.evaluate(
                same,
                folder=queries,
                metadata=metadata,
                encoding=encoding,
                where=where,
                by=by,
                sample=sample,
                progress=bar,
            )
        Report(as_json).result(found.to_dict(), partial(_show, found))
        if html:
            warn(f"The page is {found.save(html)}")


def _show(found: "lookalike.Evaluation") -> None:
    header, *rows = found.table()
    table(header, rows)
    for line in ("", *found.summary()):
        say(line)
    if found.worst:
        say("")
        table(
            ["worst queries", "label", "first hit's label", "first right rank"],
            (
                (one.id, one.label, one.hits[0].label, one.rank or f"over {found.depth}")
                for one in found.worst
            ),
        )
    if found.mislabelled:
        say("")
        table(
            ["perhaps mislabelled", "label", "looks like"],
            ((one.id, one.label, one.better_label) for one in found.mislabelled),
        )
    note(*found.notices)
