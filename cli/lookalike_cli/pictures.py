"""``lookalike crop``, ``saliency``, ``mask`` and ``collage``."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from lookalike_cli import options
from lookalike_cli.reporting import Report, box_fields, box_text, say, table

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
    models: options.ModelFolder = None,
    as_json: options.Json = False,
) -> None:
    """Crop pictures around their subject and faces."""
    from lookalike_cli import inputs, messages, outputs
    from lookalike_cli.connecting import connect

    pictures, report = inputs.inputs_of(images, ids), Report(as_json)
    folder = outputs.OutputFolder(out, pictures)
    with inputs.checked_options():
        if zoom and center:
            raise ValueError("give --zoom or --center, not both")
        request = messages.crop_options(
            shapes or (),
            format if out else None,
            long_side,
            method=messages.enum("method", "zoom" if zoom else "center" if center else None),
            threshold=threshold,
            min_size=min_size,
            keep=map(messages.box, keep or ()),
            pad=pad,
            background=background,
        )

    def show(name: str, crops: list[dict[str, Any]]) -> None:
        for shape, one in zip(shapes or ["salient"], crops, strict=True):
            line = f"{name}  {shape}  {box_text(one['box'])}  keeps {one['retained']:.0%}"
            say(f"{line}  {one['file']}" if one["file"] else line)

    with connect(index, server, models, stored=bool(ids)) as client:
        for picture, reply in inputs.answered(
            pictures, lambda one: client.crop(one.picture, request), report
        ):
            crops = folder.crops(picture.stem, shapes or (), reply.crops)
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
    models: options.ModelFolder = None,
    as_json: options.Json = False,
) -> None:
    """Map where people look in pictures."""
    from lookalike_cli import inputs, messages, outputs
    from lookalike_cli.connecting import connect

    pictures, report = inputs.inputs_of(images, ids), Report(as_json)
    folder = outputs.OutputFolder(out, pictures)
    with inputs.checked_options():
        if shapes and not overlay:
            raise ValueError("crops are only drawn with --overlay")
        request: dict[str, Any] = {"format": "jpeg" if overlay else "png", "overlay": overlay}
        request |= {"long_side": long_side or 0, "crop": messages.crop_options(shapes or (), None, None)}
    with connect(index, server, models, stored=bool(ids)) as client:
        for picture, reply in inputs.answered(
            pictures, lambda one: client.saliency(one.picture, **request), report
        ):
            file = folder.write(picture.stem, "overlay" if overlay else "saliency", reply.image)
            fields = {"file": file, "faces": [box_fields(face) for face in reply.faces]}
            report.result(picture.fields | fields, partial(say, f"{picture.name}  {file}"))
    report.finish()


def mask(
    out: options.OutFolder,
    images: options.Images = None,
    kinds: Annotated[
        list[MaskOutput] | None, Option("--output", help="What to write. Repeatable.  [default: alpha]")
    ] = None,
    background: Annotated[
        str | None, Option(metavar="blur|grey|COLOR|FILE", help="Write the people on a new background.")
    ] = None,
    blur: Annotated[
        float | None, Option(help="Its sigma, as a share of the long side.  [default: 0.015]")
    ] = None,
    matting: Annotated[bool, Option("--matting", help="Solve for a finer outline. Slower.")] = False,
    format: Annotated[options.Format, Option(help="Of the files.")] = "png",
    long_side: options.LongSide = None,
    ids: options.Ids = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    models: options.ModelFolder = None,
    as_json: options.Json = False,
) -> None:
    """Mask the people in pictures, cut them out, or give them a new background."""
    from lookalike_cli import inputs, messages, outputs
    from lookalike_cli.connecting import connect

    pictures, report = inputs.inputs_of(images, ids), Report(as_json)
    folder = outputs.OutputFolder(
        out, [*pictures, *([inputs.Input(background, False)] if background else [])]
    )
    with inputs.checked_options():
        style, more = messages.background(background) if background else ([], {})
        wanted = list(dict.fromkeys([*(kinds or ()), *style])) or ["alpha"]
        more |= {"blur": blur, "matting": matting, "format": messages.enum("format", format)}
        request = messages.mask_options(wanted, long_side, **more)
    with connect(index, server, models, stored=bool(ids)) as client:
        for picture, reply in inputs.answered(
            pictures, lambda one: client.mask(one.picture, request), report
        ):
            fields = folder.mask(picture.stem, request, reply)
            line = "  ".join([picture.name, "people" if reply.found else "nobody", *fields["files"].values()])
            report.result(picture.fields | fields, partial(say, line))
    report.finish()


def collage(
    size: Annotated[str, Option(metavar="WxH", help="The canvas. For rows, a width alone will do.")],
    images: options.Images = None,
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
    out: Annotated[Path | None, Option(metavar="FILE", help="Write it as .jpg, .png or .webp.")] = None,
    ids: options.Ids = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    models: options.ModelFolder = None,
    as_json: options.Json = False,
) -> None:
    """Lay pictures out on one canvas."""
    from lookalike_cli import inputs, messages, outputs
    from lookalike_cli.connecting import connect
    from lookalike_client import UnreadablePictureError

    pictures, report = inputs.inputs_of(images, ids), Report(as_json)
    with inputs.checked_options():
        if out and outputs.OutputFolder(None, pictures).holds_input(out):
            raise ValueError(f"{out} is one of the pictures: name another file")
        more = {
            "gap": gap,
            "margin": margin,
            "background": background,
            "seed": seed,
            "row_height": row_height,
        }
        template = map(messages.box, cells or ())
        request = messages.collage_options(
            size, layout, messages.format_of(out) if out else None, template=template, **more
        )
        shares = [float(weight) for weight in weights.split(",")] if weights else []
    with connect(index, server, models, stored=bool(ids)) as client:
        try:
            made = client.collage([picture.picture for picture in pictures], request, weights=shares)
        except UnreadablePictureError as error:
            raise inputs.named(error, pictures) from None
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_bytes(made.image.data)
    fields = outputs.collage_fields(made, (picture.name for picture in pictures), str(out) if out else None)
    rows = [
        (box_text(tile["box"]), box_text(tile["crop"]), tile.get("error", tile["id"]))
        for tile in fields["tiles"]
    ]
    report.result(fields, lambda: table(["on the canvas", "crop", "picture"], rows))
    report.finish(failed=any("error" in tile for tile in fields["tiles"]))
