"""``lookalike duplicates``, ``match`` and ``leaks``."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lookalike_cli import options
from lookalike_cli.connecting import database
from lookalike_cli.inputs import answered, inputs_of
from lookalike_cli.progress import progress_bar
from lookalike_cli.reporting import Report, box_text, say, table

if TYPE_CHECKING:
    from lookalike.results.copies import Findings


def duplicates(
    where: options.Where = None,
    exact: Annotated[bool, Option("--exact", help="List only identical files.")] = False,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    as_json: options.Json = False,
) -> None:
    """Group exact and near copies, and suggest which to keep. It deletes nothing.

    With --json each group is a line with keep, reason, copies: [{id, exact, how}], ids (of keep and copies)
    and also_keep: [{id, exact, how, has}]. If some files could not be checked, a last line has only unchecked
    and notices, and the exit status is 1.

    how is empty for an identical file. Otherwise it lists some of: resized (perhaps squashed), mirrored,
    turned (by right angles), recompressed (saved again with loss), converted (the same pixels in another
    format), metadata (the same pixels and format) and profile (one has lost its colour profile).
    """

    def show(fields: dict[str, Any]) -> None:
        say(f"keep     {fields['keep']}  ({fields['reason']})")
        for copy in fields["copies"]:
            how = f"  ({', '.join(copy['how'])})" if copy["how"] else ""
            say(f"  {'exact' if copy['exact'] else 'near '}  {copy['id']}{how}")
        for copy in fields["also_keep"]:
            say(f"keep too {copy['id']}  (it has {', '.join(copy['has'])})")

    with database(index, server, collection) as db, progress_bar("Comparing"):
        groups = db.duplicates(where=where, exact=exact)
    report = Report(as_json)
    for group in groups:
        ids = [one.id for one in (group.keep, *group.copies)]
        fields = {
            "keep": ids[0],
            "reason": group.reason,
            "copies": [one.to_dict() for one in group.copies],
            "ids": ids,
            "also_keep": [one.to_dict() for one in group.also_keep],
        }
        report.result(fields, partial(show, fields))
    no_group: dict[str, Any] = {"keep": None, "reason": "", "copies": [], "ids": [], "also_keep": []}
    _finish(report, groups, "group of copies" if len(groups) == 1 else "groups of copies", no_group)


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
    """Tell whether pictures are edited copies of stored ones.

    With --json each picture is a line with image, matches: [{id, score, box, query_box, mirrored,
    differences}], unchecked and notices. The exit status is 1 if a likely match could not be checked.
    """

    def show(name: str, matches: list[dict[str, Any]], unchecked: list[str]) -> None:
        if matches:
            say(f"{name} is a copy of:")
            table(["score", "in the original", "in the copy", "differs in the copy", "id"], map(row, matches))
        elif not unchecked:
            say(f"{name} is a copy of nothing in the index.")
        if unchecked:
            say(f"{name} may be a copy of these, which could not be checked: {', '.join(unchecked)}")

    def row(one: dict[str, Any]) -> tuple[str, ...]:
        differences = " ".join(box_text(part["query_box"]) for part in one["differences"])
        return f"{one['score']:.2f}", box_text(one["box"]), box_text(one["query_box"]), differences, one["id"]

    pictures, report, incomplete = inputs_of(images, ids), Report(as_json), False
    with database(index, server, collection) as db:
        for picture, found in answered(pictures, lambda one: db.match(one.picture, k, where=where), report):
            matches = [one.to_dict() for one in found]
            fields = {"matches": matches, "unchecked": found.unchecked, "notices": found.notices}
            report.result(picture.fields | fields, partial(show, picture.name, matches, found.unchecked))
            incomplete |= bool(found.unchecked)
    report.finish(failed=incomplete)


def leaks(
    first: Annotated[str, Argument(help="An indexed folder or a filter, such as a test set.")],
    second: Annotated[str, Argument(help="Another, such as a training set.")],
    one_way: Annotated[
        bool, Option("--one-way", help="Look only for edits in FIRST of pictures in SECOND. It is quicker.")
    ] = False,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    as_json: options.Json = False,
) -> None:
    """List the pictures of one set that are copies or edits of pictures in another.

    With --json each pair is a line with first, second, score and exact. If some files could not be checked, a
    last line has only unchecked and notices.
    """
    with database(index, server, collection) as db, progress_bar("Comparing"):
        pairs = db.leaks(first, second, one_way=one_way)
    report = Report(as_json)
    for pair in pairs:
        fields = {"first": pair.first.id, "second": pair.second.id, "score": pair.score, "exact": pair.exact}
        likeness = "exact" if pair.exact else f"{pair.score:.2f}"
        report.result(fields, f"{likeness:5}  {pair.first.id}  {pair.second.id}")
    _finish(report, pairs, "pair" if len(pairs) == 1 else "pairs", {"first": None, "second": None})


def _finish(report: Report, found: "Findings[Any]", noun: str, empty: dict[str, Any]) -> None:
    """End a listing with what could not be checked. For scripts, that has the keys of the other lines too."""

    def show() -> None:
        for id in found.unchecked:
            say(f"unchecked  {id}")

    if found.unchecked:
        report.result(empty | {"unchecked": found.unchecked, "notices": found.notices}, show)
    if not report.as_json:
        among = " among the pictures that could be checked" if found.unchecked else ""
        say(f"{len(found):,} {noun}{among}")
    report.finish(failed=bool(found.unchecked))
