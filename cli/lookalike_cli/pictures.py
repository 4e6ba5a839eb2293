"""``lookalike crop``, ``saliency``, ``mask`` and ``collage``."""

import re
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import lookalike
from lookalike_cli import options, outputs, parsing
from lookalike_cli.connecting import toolkit
from lookalike_cli.inputs import Input, answered, inputs_of
from lookalike_cli.reporting import Report, box_text, note, say, table
from lookalike_core.errors import InvalidInputError

Shapes = Annotated[
    list[str] | None, Option("--aspect", metavar="W:H", help="A shape, or an exact size as WxH. Repeatable.")
]


class MaskOutput(StrEnum):
    ALPHA = "alpha"
    MASK = "mask"
    TRIMAP = "trimap"
    CUTOUT = "cutout"


def crop(
    images: options.Images = None,
    shapes: Shapes = None,
    zoom: Annotated[bool, Option("--zoom", help="The smallest box around what is salient.")] = False,
    center: Annotated[bool, Option("--center", help="A plain centre crop, for comparison.")] = False,
    threshold: Annotated[
        float | None, Option(help="Salient from this share of the peak.  [default: 0.3]")
    ] = None,
    min_size: Annotated[
        int | None, Option(metavar="PX", help="The least side of a zoom.  [default: 200]")
    ] = None,
    keep: Annotated[list[str] | None, Option(metavar="X,Y,W,H", help="A region to keep. Repeatable.")] = None,
    pad: Annotated[bool, Option("--pad", help="Pad rather than cut the subject.")] = False,
    background: Annotated[str, Option(metavar="COLOR", help="The padding's colour.")] = "white",
    out: options.OptionalOutFolder = None,
    format: Annotated[options.Format, Option(help="Of the files.")] = "jpeg",
    long_side: options.LongSide = None,
    ids: options.Ids = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    models: options.ModelFolder = None,
    as_json: options.Json = False,
) -> None:
    """Crop pictures around their subject and faces.

    Without --aspect, the crop is the box around what is salient. With --json each picture is a line with
    image and crops: [{box, retained, file}], where retained is the share of attention inside the box.
    """
    pictures, report = inputs_of(images, ids), Report(as_json)
    folder = outputs.OutputFolder(out, pictures)
    if zoom and center:
        raise InvalidInputError("give --zoom or --center, not both")
    asked: dict[str, Any] = {
        "method": "zoom" if zoom else "center" if center else "largest",
        "threshold": threshold,
        "min_size": min_size,
        "keep": [parsing.box(region) for region in keep or ()],
        "pad": pad,
        "background": background,
        "long_side": long_side,
        "format": format if out else None,
    }

    def show(name: str, crops: list[dict[str, Any]]) -> None:
        for shape, one in zip(shapes or ["salient"], crops, strict=True):
            line = f"{name}  {shape}  {box_text(one['box'])}  keeps {one['retained']:.0%}"
            say(f"{line}  {one['file']}" if one["file"] else line)

    with toolkit(index, server, collection, models, stored=bool(ids)) as tools:
        for picture, reply in answered(
            pictures, lambda one: tools.crop(one.picture, shapes, **asked), report
        ):
            crops = folder.crops(folder.stems[picture], shapes or (), reply, format)
            fields = {"width": reply.width, "height": reply.height, "crops": crops}
            report.result(picture.fields | fields, partial(show, picture.name, crops))
    report.finish()


def saliency(
    out: options.OutFolder,
    images: options.Images = None,
    overlay: Annotated[
        bool, Option("--overlay", help="Draw the heat map, faces and crops on the picture.")
    ] = False,
    shapes: Shapes = None,
    long_side: options.LongSide = None,
    ids: options.Ids = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    models: options.ModelFolder = None,
    as_json: options.Json = False,
) -> None:
    """Map where people look in pictures.

    With --json each picture is a line with image, file and faces.
    """
    pictures, report = inputs_of(images, ids), Report(as_json)
    folder = outputs.OutputFolder(out, pictures)
    if shapes and not overlay:
        raise InvalidInputError("crops are only drawn with --overlay")
    format: options.Format = "jpeg" if overlay else "png"
    asked: dict[str, Any] = {"overlay": overlay, "crops": shapes, "long_side": long_side, "format": format}
    with toolkit(index, server, collection, models, stored=bool(ids)) as tools:
        for picture, reply in answered(pictures, lambda one: tools.saliency(one.picture, **asked), report):
            file = folder.write(folder.stems[picture], "overlay" if overlay else "saliency", reply, format)
            fields = {"file": file, "faces": [face._asdict() for face in reply.faces]}
            report.result(picture.fields | fields, f"{picture.name}  {file}")
    report.finish()


def mask(
    out: options.OutFolder,
    images: options.Images = None,
    of: Annotated[
        options.Of | None,
        Option(help="The people, or whatever the picture is of.  [default: people; for a packshot, subject]"),
    ] = None,
    box: Annotated[
        str | None, Option(metavar="X,Y,W,H", help="Pick the subject that fills this box.")
    ] = None,
    point: Annotated[str | None, Option(metavar="X,Y", help="Pick the subject at this point.")] = None,
    trimap: Annotated[
        Path | None,
        Option(metavar="FILE", help="Your own outline: black background, white foreground, grey to solve."),
    ] = None,
    kinds: Annotated[
        list[MaskOutput] | None, Option("--output", help="What to write. Repeatable.  [default: alpha]")
    ] = None,
    background: Annotated[
        str | None, Option(metavar="blur|grey|COLOR|FILE", help="Write it on a new background.")
    ] = None,
    blur: Annotated[
        float | None, Option(help="Its sigma, as a share of the long side.  [default: 0.015]")
    ] = None,
    packshot: Annotated[
        str | None,
        Option(metavar="WxH", help="Write it centred and padded to this size, on --background's colour."),
    ] = None,
    margin: Annotated[
        float | None, Option(help="A packshot's margin, as a share of it.  [default: 0.05]")
    ] = None,
    format: Annotated[options.Format, Option(help="Of the files.")] = "png",
    long_side: options.LongSide = None,
    ids: options.Ids = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    models: options.ModelFolder = None,
    as_json: options.Json = False,
) -> None:
    """Mask the people or the subject in pictures, cut them out, or give them a new background.

    The output alpha says how much of each pixel is foreground, and mask is that cut at a half. trimap is the
    mask with grey within 10 px of its outline, for each 800 px of the long side. cutout has a transparent
    background, and the old background's colour is taken out of its edge.

    A file for --trimap may have any size with the picture's proportions, and its clear parts count as black.
    It takes the place of --of, --box and --point.

    With --json each picture is a line with image, found, box, confidence, file, and files by output.
    """
    from lookalike.calls.pictures import main_output, masked_by_default

    pictures, report = inputs_of(images, ids), Report(as_json)
    others = [Input(str(file), "image") for file in (background, trimap) if file]
    folder = outputs.OutputFolder(out, [*pictures, *others])
    styled = [main_output(background, bool(packshot))] if background or packshot else []
    wanted: Any = list(dict.fromkeys([*map(str, kinds or ()), *styled])) or ["alpha"]
    asked: dict[str, Any] = {
        "of": of,
        "box": parsing.box(box),
        "point": parsing.numbers(point, ",", 2, "X,Y") if point else None,
        "trimap": trimap,
        "background": background,
        "blur": blur,
        "packshot": parsing.numbers(packshot, "x", 2, "1000x1000") if packshot else False,
        "margin": margin,
        "long_side": long_side,
        "outputs": wanted,
        "format": format,
    }
    of_people = (of or masked_by_default(bool(packshot))) == "people" and not (box or point or trimap)
    verdicts = ("nobody", "people") if of_people else ("nothing", "subject")
    missed = False
    with toolkit(index, server, collection, models, stored=bool(ids)) as tools:
        for picture, reply in answered(pictures, lambda one: tools.mask(one.picture, **asked), report):
            fields = folder.mask(folder.stems[picture], wanted, reply, format)
            confidence = [f"confidence {reply.confidence:.2f}"] if reply.found else []
            line = "  ".join([picture.name, verdicts[reply.found], *confidence, *fields["files"].values()])
            report.result(picture.fields | fields, line)
            missed |= not reply.found
    if missed and of_people and not of:
        note("masks are of people by default. For a product, an animal or a logo, add --of subject")
    report.finish()


def collage(
    images: options.Images = None,
    size: Annotated[
        str, Option(metavar="WxH", help="The canvas. For rows, a width alone will do.")
    ] = "1600x900",
    layout: options.Layout = "mosaic",
    gap: Annotated[int, Option(metavar="PX", min=0, help="Between tiles.")] = 4,
    margin: Annotated[int, Option(metavar="PX", min=0, help="Around the tiles.")] = 0,
    background: Annotated[str, Option(metavar="COLOR", help="A CSS colour.")] = "white",
    seed: Annotated[int, Option(min=0, help="Another seed gives another layout.")] = 0,
    weights: Annotated[str | None, Option(metavar="W,...", help="Each picture's share of the room.")] = None,
    cells: Annotated[
        list[str] | None,
        Option("--cell", metavar="X,Y,W,H", help="Your own mosaic: repeat it for each picture."),
    ] = None,
    row_height: Annotated[int | None, Option(metavar="PX", help="For rows without a height.")] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write it as .jpg, .png, .webp or .avif.")
    ] = None,
    ids: options.Ids = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    models: options.ModelFolder = None,
    as_json: options.Json = False,
) -> None:
    """Lay pictures out on one canvas.

    With --json it prints width, height, tiles: [{id, box, crop}] and file.
    """
    from lookalike.results.base import format_of

    pictures, report = inputs_of(images, ids), Report(as_json)
    if out and outputs.OutputFolder(None, pictures).holds_input(out):
        raise InvalidInputError(f"{out} is one of the pictures: name another file")
    with toolkit(index, server, collection, models, stored=bool(ids)) as tools:
        try:
            made = tools.collage(
                [picture.picture for picture in pictures],
                size,
                layout=layout,
                weights=parsing.fractions(weights, "2,1,1") if weights else (),
                gap=gap,
                margin=margin,
                background=background,
                seed=seed,
                cells=[parsing.box(cell) for cell in cells or ()],
                row_height=row_height,
                format=format_of(out) if out else None,
            )
        except lookalike.UnreadablePictureError as error:  # The service knows pictures only by their place.
            named = re.sub(r"^picture (\d+)", lambda found: pictures[int(found[1]) - 1].name, str(error))
            raise lookalike.UnreadablePictureError(named) from None
    if out:
        made.save(out)
    fields = outputs.collage_fields(made, (picture.name for picture in pictures), str(out) if out else None)
    rows = [
        (box_text(tile["box"]), box_text(tile["crop"]), tile.get("error", tile["id"]))
        for tile in fields["tiles"]
    ]
    report.result(fields, lambda: table(["on the canvas", "crop", "picture"], rows))
    report.finish(failed=any("error" in tile for tile in fields["tiles"]))
