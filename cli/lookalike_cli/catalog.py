"""``lookalike info``, ``list``, ``count``, ``duplicates`` and ``delete``."""

from functools import partial
from itertools import islice
from typing import Annotated, Any

from typer import Option

from lookalike_cli import options
from lookalike_cli.reporting import Report, say, table


def info(
    index: options.LocalIndex = None, server: options.Server = None, as_json: options.Json = False
) -> None:
    """Show the size and features of an index."""
    from lookalike_cli.connecting import connect

    with connect(index, server) as client:
        reply = client.info()
    details = {
        one.name: {
            "dimensions": one.dimensions,
            "default_weight": one.default_weight,
            "fingerprint": one.fingerprint,
        }
        for one in reply.features
    }

    def show() -> None:
        say(f"{reply.count:,} pictures, with {' x '.join(map(str, reply.bins))} bins")
        header = ["feature", "dimensions", "default weight", "fingerprint"]
        table(header, ([name, *detail.values()] for name, detail in details.items()))

    fields = {"count": reply.count, "features": list(details), "bins": list(reply.bins), "details": details}
    Report(as_json).result(fields | {"version": reply.version}, show)


def list_records(
    where: options.Where = None,
    limit: Annotated[int | None, Option(metavar="N", min=0, help="Stop after this many.")] = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """List the stored ids; with --json, their sizes and metadata too."""
    from lookalike_cli.connecting import connect
    from lookalike_client import plain_metadata

    with connect(index, server) as client:
        for record in islice(client.records(where=where), limit):
            fields = {"id": record.id, "width": record.width, "height": record.height}
            Report(as_json).result(
                fields | {"metadata": plain_metadata(record.metadata)}, partial(say, record.id)
            )


def count(
    where: options.Where = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Count the records that match."""
    from lookalike_cli.connecting import connect

    with connect(index, server) as client:
        matching = client.count(where=where).count
    Report(as_json).result({"count": matching}, partial(say, str(matching)))


def duplicates(
    where: options.Where = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Group exact and near copies, and suggest which to keep. It deletes nothing."""
    from lookalike_cli.connecting import connect

    def show(keep: str, copies: list[dict[str, Any]]) -> None:
        say(f"keep     {keep}")
        for copy in copies:
            say(f"  {'exact' if copy['exact'] else 'near '}  {copy['id']}")

    groups = 0
    with connect(index, server) as client:
        for group in client.duplicates(where=where):
            keep, copies = group.keep.id, [{"id": one.record.id, "exact": one.exact} for one in group.copies]
            fields = {"keep": keep, "copies": copies, "ids": [keep, *(one["id"] for one in copies)]}
            Report(as_json).result(fields, partial(show, keep, copies))
            groups += 1
    if not as_json:
        say(f"{groups:,} groups of copies")


def delete(
    ids: options.Ids = None,
    where: options.Where = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Remove records. Indexed files stay where they are."""
    from lookalike_cli.connecting import connect
    from lookalike_vision.errors import InvalidInputError

    if not ids and where is None:
        raise InvalidInputError("say what to remove: --id ID or --where FILTER")
    with connect(index, server) as client:
        deleted = client.delete(*ids or (), where=where).deleted
    Report(as_json).result({"deleted": deleted}, partial(say, f"{deleted:,} removed"))
