"""``lookalike palette``, ``tag``, ``ocr`` and ``relations``: what is in a picture."""

from functools import partial
from typing import Annotated, Any

from typer import Option

from lookalike_cli import options, outputs, parsing
from lookalike_cli.connecting import toolkit
from lookalike_cli.inputs import answered, inputs_of
from lookalike_cli.reporting import Report, box_text, say, table, warn


def palette(
    images: options.Images = None,
    count: Annotated[int, Option("-k", metavar="N", min=1, max=32, help="The most colours.")] = 5,
    ids: options.Ids = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    as_json: options.Json = False,
) -> None:
    """Show the dominant colours of pictures.

    With --json each picture is a line with image and palette: [{color, share}].
    """
    pictures, report = inputs_of(images, ids), Report(as_json)
    with toolkit(index, server, collection, None, stored=bool(ids)) as tools:
        for picture, reply in answered(pictures, lambda one: tools.palette(one.picture, count), report):
            colors = outputs.palette_fields(reply)
            report.result(picture.fields | {"palette": colors}, f"{picture.name}  {palette_text(colors)}")
    report.finish()


def tag(
    labels: Annotated[list[str], Option("--label", metavar="TEXT", help="A word or a phrase. Repeatable.")],
    images: options.Images = None,
    ids: options.Ids = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    models: options.ModelFolder = None,
    as_json: options.Json = False,
) -> None:
    """Score pictures against your own labels."""
    pictures, report = inputs_of(images, ids), Report(as_json)
    with toolkit(index, server, collection, models, stored=bool(ids)) as tools:
        for picture, scored in answered(pictures, lambda one: tools.tag(one.picture, labels), report):
            line = "  ".join([picture.name, *(f"{one.label} {one.score:.0%}" for one in scored)])
            report.result(picture.fields | {"labels": [one._asdict() for one in scored]}, line)
    report.finish()


def ocr(
    images: options.Images = None,
    ids: options.Ids = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    models: options.ModelFolder = None,
    as_json: options.Json = False,
) -> None:
    """Read the words that pictures show.

    With --json each picture is a line with image, text, lines: [{text, box, score}] and truncated.
    """
    pictures, report = inputs_of(images, ids), Report(as_json)
    with toolkit(index, server, collection, models, stored=bool(ids)) as tools:
        for picture, reply in answered(pictures, lambda one: tools.ocr(one.picture), report):
            fields = reply.to_dict()
            report.result(picture.fields | fields, partial(show_text, picture.name, fields))
    report.finish()


def relations(
    images: options.Images = None,
    k: Annotated[int, Option("-k", metavar="N", min=1, max=10_000, help="How many relationships.")] = 10,
    subject: Annotated[
        str | None, Option(metavar="X,Y,W,H", help="Only those of the object in this box.")
    ] = None,
    out: options.OptionalOutFolder = None,
    long_side: options.LongSide = None,
    ids: options.Ids = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    models: options.ModelFolder = None,
    as_json: options.Json = False,
) -> None:
    """Find who does what to what in pictures.

    With --json each picture is a line with image, objects, file and relations: [{subject: {label, box},
    predicate, object: {label, box}, score}].
    """
    pictures, report = inputs_of(images, ids), Report(as_json)
    folder = outputs.OutputFolder(out, pictures)
    asked: dict[str, Any] = {
        "subject": parsing.box(subject),
        "long_side": long_side,
        "format": out and "jpeg",
    }
    with toolkit(index, server, collection, models, stored=bool(ids)) as tools:
        for picture, reply in answered(
            pictures, lambda one: tools.relations(one.picture, k, **asked), report
        ):
            fields = folder.relations(folder.stems[picture], reply)
            fields["file"] = fields.pop("relations_file")
            report.result(picture.fields | fields, partial(_show, picture.name, fields))
    report.finish()


def show_text(name: str, fields: dict[str, Any]) -> None:
    say(f"{name}:" if fields["lines"] else f"{name}  no text")
    for line in fields["lines"]:
        say(f"  {line['text']}")
    if fields["truncated"]:
        warn(f"{name} has more text than is read from one picture: its smallest print is left out")


def palette_text(colors: list[dict[str, Any]]) -> str:
    return "  ".join(f"{one['color']} {one['share']:.0%}" for one in colors)


def relation_text(relation: dict[str, Any]) -> str:
    return f"{relation['subject']['label']} {relation['predicate']} {relation['object']['label']}"


def _show(name: str, fields: dict[str, Any]) -> None:
    say("  ".join(filter(None, [name, fields["file"], "" if fields["relations"] else "no relationships"])))
    rows = [
        (
            f"{one['score']:.2f}",
            relation_text(one),
            box_text(one["subject"]["box"]),
            box_text(one["object"]["box"]),
        )
        for one in fields["relations"]
    ]
    if rows:
        table(["score", "relationship", "subject", "object"], rows)
