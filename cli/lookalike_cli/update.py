"""``lookalike update``."""

from collections.abc import Iterable
from typing import Annotated, Any

from typer import Argument, Option

import lookalike
from lookalike_cli import options
from lookalike_cli.connecting import database
from lookalike_cli.reporting import Report
from lookalike_core.errors import InvalidInputError


def update(
    more: Annotated[list[str] | None, Argument(metavar="[FIELD=VALUE]...", help="More of --set.")] = None,
    ids: options.Ids = None,
    where: options.Where = None,
    set: Annotated[
        list[str] | None,
        Option(
            metavar="FIELD=VALUE", help="A value is read as a CSV cell is, in its field's type. Repeatable."
        ),
    ] = None,
    remove: Annotated[
        list[str] | None, Option(metavar="FIELD", help="A field to remove. Repeatable.")
    ] = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    as_json: options.Json = False,
) -> None:
    """Set or remove metadata fields. The other fields stay.

    With --json it prints the number of records as updated.
    """
    if bool(ids) == (where is not None):
        raise InvalidInputError("say which records to change: either --id ID or --where FILTER")
    if not (set or remove):
        raise InvalidInputError("say what to change: --set FIELD=VALUE or --remove FIELD")
    with database(index, server, collection) as db:
        fields = _fields([*(set or ()), *(more or ())], db.info())
        removed = [*(remove or ()), *(name for name, value in fields.items() if value is None)]
        given = {name: value for name, value in fields.items() if value is not None}
        if where is None:
            updated = len([db.update_metadata(id, given, remove=removed) for id in ids or ()])
        else:
            updated = db.update(where, given, remove=removed)
    Report(as_json).result({"updated": updated}, f"{updated:,} updated")


def _fields(assignments: Iterable[str], info: "lookalike.Info") -> dict[str, Any]:
    """An empty value gives None."""
    from lookalike_indexer.metadata_files import cells

    types: dict[str, list[str]] = {}
    for field in info.fields:
        types.setdefault(field.name.lower(), []).append(field.type)
    fields: dict[str, Any] = {}
    for assignment in assignments:
        heading, sign, text = (part.strip() for part in assignment.partition("="))
        if not (heading and sign):
            raise InvalidInputError(f"{assignment!r} should be written like in_stock=no")
        name, kind = cells.field_and_kind(heading)
        held = types.get(name.lower(), [])
        kind = kind or (held[0] if len(held) == 1 and held[0] in cells.KINDS else None)
        value = cells.typed(name.lower(), kind, {1: text}, comma_separated=True).get(1) if text else None
        if isinstance(value, cells.BadCell):
            raise InvalidInputError(f"{value.reason}: to store it all the same, write {name}:text={text}")
        fields[name] = value
    return fields
