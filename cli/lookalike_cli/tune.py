"""``lookalike tune``."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

import lookalike
from lookalike_cli import options
from lookalike_cli.connecting import database
from lookalike_cli.reporting import Report, note, say, table
from lookalike_core.errors import InvalidInputError


def tune(
    same: Annotated[
        str | None,
        Option(metavar="FIELD", help="Learn that records which share a value of it should find each other."),
    ] = None,
    pairs: Annotated[
        Path | None,
        Option(metavar="FILE", help="Learn from pairs of ids, such as clicks: CSV or JSON Lines."),
    ] = None,
    weights: Annotated[
        str | None, Option(metavar="NAME[=WEIGHT],...", help="Save these weights, and learn nothing.")
    ] = None,
    undo: Annotated[bool, Option("--undo", help="Go back to the ranking before.")] = False,
    features: Annotated[
        str | None,
        Option(metavar="NAME,...", help="Learn from these.  [default: the untuned ranking's, and your own]"),
    ] = None,
    where: options.Where = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="That of --pairs.")] = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    as_json: options.Json = False,
) -> None:
    """Learn a better default ranking from your labels or clicks, or save weights.

    A file of pairs has two ids a line, in either order. Among more columns, name theirs first and second, or
    query and clicked.

    With --json it prints changed, ranking, features, records, labels, notices and checks: [{held_out,
    queries, map_before, map_after, first_before, first_after}].
    """
    if sum(map(bool, (same, pairs, weights, undo))) != 1:
        raise InvalidInputError("give one of --same FIELD, --pairs FILE, --weights and --undo")
    with database(index, server, collection) as db:
        done = db.tune(
            same,
            pairs=_read_pairs(pairs, encoding, db) if pairs else None,
            weights=weights or None,
            undo=undo,
            features=features or (),
            where=where,
        )
    Report(as_json).result(done.to_dict(), partial(_show, done))


def _read_pairs(file: Path, encoding: str | None, db: "lookalike.Database") -> list[tuple[str, str]]:
    """A first line that names no record is a header."""
    from lookalike_indexer.metadata_files.pairs import read_pairs

    try:
        pairs = read_pairs(file.read_bytes(), encoding)
    except InvalidInputError as error:
        raise InvalidInputError(f"{file}: {error}") from None
    try:
        db.get(pairs[0][0])
    except lookalike.NotFoundError:
        return pairs[1:] or pairs
    return pairs


def _show(done: "lookalike.Tuning") -> None:
    if done.checks:
        say(f"Learned from {done.records:,} records with {done.labels:,} labels: {', '.join(done.features)}")
        say("")
        rows = (
            (one.held_out, f"{one.queries:,}", *(f"{score:.3f}" for score in one[2:])) for one in done.checks
        )
        table(["held out", "queries", "mAP before", "after", "first right before", "after"], rows)
        say("")
    ranking = ", ".join(f"{name}={weight:g}" for name, weight in done.ranking.items())
    say(f"The default ranking {'is now' if done.changed else 'stays'} {ranking}")
    note(*done.notices)
