"""``lookalike info``, ``list``, ``count``, ``facets`` and ``delete``."""

from functools import partial
from itertools import islice
from typing import Annotated, Any

from typer import Argument, Option

from lookalike_cli import options
from lookalike_cli.connecting import database
from lookalike_cli.reporting import Report, say, table
from lookalike_core.errors import InvalidInputError


def info(
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    as_json: options.Json = False,
) -> None:
    """Show the size, features and metadata fields of an index.

    With --json it prints count, features, bins, details, fields, recall, advice and published.
    """
    with database(index, server, collection) as db:
        about = db.info()

    def show() -> None:
        say(f"{about.count:,} pictures, with {' x '.join(map(str, about.bins))} bins")
        say(
            "Every search is exact"
            if about.recall is None
            else f"The search index measures a recall of {about.recall:.3f}"
        )
        features = about.features.items()
        rows = (
            (name, one.dimensions, one.distance, f"{one.default_weight:g}", one.fingerprint)
            for name, one in features
        )
        table(["feature", "dimensions", "distance", "default weight", "fingerprint"], rows)
        if about.fields:
            say("")
            table(["field", "type", "records"], about.fields)
        for advice in about.advice:
            say(f"Note: {advice}")

    fields = about.to_dict()
    Report(as_json).result(fields | {"features": list(about.features), "details": fields["features"]}, show)


def list_records(
    where: options.Where = None,
    limit: Annotated[int | None, Option(metavar="N", min=0, help="Stop after this many.")] = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    as_json: options.Json = False,
) -> None:
    """List the stored ids; with --json, their sizes and metadata too."""
    with database(index, server, collection) as db:
        for record in islice(db.records(where), limit):
            Report(as_json).result(record.to_dict(), record.id)


def count(
    where: options.Where = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    as_json: options.Json = False,
) -> None:
    """Count the records that match."""
    with database(index, server, collection) as db:
        matching = db.count(where)
    Report(as_json).result({"count": matching}, str(matching))


def facets(
    fields: Annotated[list[str], Argument(metavar="FIELD...", help="Metadata fields.")],
    where: options.Where = None,
    limit: Annotated[int, Option(metavar="N", min=1, help="The most values for each field.")] = 20,
    text: Annotated[str, Option(metavar="WORDS", help="Count only what `search --text` can find.")] = "",
    typed: Annotated[str, Option(metavar="TEXT", help="Count only what `search --typed` can find.")] = "",
    relation: Annotated[str, Option(metavar="TRIPLE", help="Count only pictures that show this.")] = "",
    with_example: Annotated[
        bool, Option("--with-example", help="The search has an example too, so --typed narrows less.")
    ] = False,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    as_json: options.Json = False,
) -> None:
    """Show the commonest values of metadata fields, or their ranges.

    With --json each field is a line with field, records, values: [{value, records}], more, min and max.
    """

    def show(facet: dict[str, Any]) -> None:
        span = "" if facet["min"] is None else f", from {facet['min']} to {facet['max']}"
        say(f"{facet['field']}: {facet['records']:,} records{span}")
        if facet["values"]:
            table(["records", "value"], ((one["records"], one["value"]) for one in facet["values"]))

    with database(index, server, collection) as db:
        for facet in db.facets(
            *fields,
            where=where,
            limit=limit,
            text=text,
            typed=typed,
            relation=relation,
            with_example=with_example,
        ):
            Report(as_json).result(facet.to_dict(), partial(show, facet.to_dict()))


def delete(
    ids: options.Ids = None,
    where: options.Where = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    as_json: options.Json = False,
) -> None:
    """Remove records. Indexed files stay where they are."""
    if not ids and where is None:
        raise InvalidInputError("say what to remove: --id ID or --where FILTER")
    with database(index, server, collection) as db:
        deleted = db.delete(*ids or (), where=where)
    Report(as_json).result({"deleted": deleted}, f"{deleted:,} removed")
