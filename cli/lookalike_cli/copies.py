"""``lookalike duplicates`` and ``match``."""

from functools import partial
from typing import Annotated, Any

from typer import Option

from lookalike_cli import options
from lookalike_cli.reporting import Report, box_text, say, table


def duplicates(
    where: options.Where = None,
    exact: Annotated[bool, Option("--exact", help="List only identical files.")] = False,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    as_json: options.Json = False,
) -> None:
    """Group exact and near copies, and suggest which to keep. It deletes nothing."""
    from lookalike_cli.connecting import database

    def show(fields: dict[str, Any]) -> None:
        say(f"keep     {fields['keep']}  ({fields['reason']})")
        for copy in fields["copies"]:
            how = f"  ({', '.join(copy['how'])})" if copy["how"] else ""
            say(f"  {'exact' if copy['exact'] else 'near '}  {copy['id']}{how}")

    with database(index, server, collection) as db:
        groups = db.duplicates(where=where, exact=exact)
    for group in groups:
        ids = [one.id for one in (group.keep, *group.copies)]
        fields = {
            "keep": ids[0],
            "reason": group.reason,
            "copies": [one.to_dict() for one in group.copies],
            "ids": ids,
        }
        Report(as_json).result(fields, partial(show, fields))
    if not as_json:
        say(f"{len(groups):,} {'group' if len(groups) == 1 else 'groups'} of copies")


def match(
    images: options.Images = None,
    ids: options.Ids = None,
    k: Annotated[int, Option("-k", metavar="N", min=1, help="The most matches.")] = 10,
    where: options.Where = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    as_json: options.Json = False,
) -> None:
    """Tell whether pictures are edited copies of stored ones."""
    from lookalike_cli import inputs
    from lookalike_cli.connecting import database

    def show(name: str, matches: list[dict[str, Any]]) -> None:
        say(f"{name} is a copy of:" if matches else f"{name} is a copy of nothing in the index.")
        rows = [
            (f"{one['score']:.2f}", box_text(one["box"]), box_text(one["query_box"]), one["id"])
            for one in matches
        ]
        if rows:
            table(["score", "in the original", "in the copy", "id"], rows)

    pictures, report = inputs.inputs_of(images, ids), Report(as_json)
    with database(index, server, collection) as db:
        for picture, found in inputs.answered(
            pictures, lambda one: db.match(one.picture, k, where=where), report
        ):
            matches = [one.to_dict() for one in found]
            report.result(picture.fields | {"matches": matches}, partial(show, picture.name, matches))
    report.finish()
