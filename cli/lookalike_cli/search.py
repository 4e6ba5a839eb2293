"""``lookalike search``."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from lookalike_cli import options
from lookalike_cli.reporting import Report, box_text, say, table, warn

if TYPE_CHECKING:
    from lookalike.v1.search_pb2 import SearchStreamResponse


def search(
    images: options.Images = None,
    ids: options.Ids = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    k: Annotated[int, Option("-k", metavar="N", min=1, max=10_000, help="How many hits.")] = 10,
    by: Annotated[str | None, Option(metavar="NAME[=WEIGHT],...", help="The features to rank by.")] = None,
    exact: Annotated[bool, Option("--exact", help="Compare with every record.")] = False,
    max_distance: Annotated[
        float | None, Option(metavar="D", help="Leave out hits farther than this.")
    ] = None,
    where: options.Where = None,
    exclude: Annotated[list[str] | None, Option(metavar="ID", help="An id to leave out. Repeatable.")] = None,
    group_by: Annotated[
        str | None, Option(metavar="FIELD", help="One hit for each value of a field.")
    ] = None,
    crop: Annotated[
        list[str] | None,
        Option(metavar="W:H", help="Crop each hit to a shape, or to WxH pixels. Repeatable."),
    ] = None,
    mask: Annotated[bool, Option("--mask", help="Find the people in each hit.")] = False,
    collage: Annotated[str | None, Option(metavar="WxH", help="Lay the hits out on a canvas.")] = None,
    layout: options.Layout = "mosaic",
    out: options.OptionalOutFolder = None,
    long_side: options.LongSide = None,
    as_json: options.Json = False,
) -> None:
    """Find the stored pictures most like each example."""
    from lookalike_cli import inputs, messages, outputs
    from lookalike_cli.connecting import connect
    from lookalike_client import plain_metadata

    examples, report = inputs.inputs_of(images, ids), Report(as_json)
    folder = outputs.OutputFolder(out, examples)
    with inputs.checked_options():
        masking = messages.mask_options(["alpha"] if out else [], long_side) if mask else None
        request: dict[str, Any] = {
            "k": k,
            "weights": messages.weights(by) if by is not None else {},
            "exact": exact,
            "max_distance": max_distance,
            "where": where,
            "exclude_ids": exclude or (),
            "group_by": group_by or "",
            "crop": crop and messages.crop_options(crop, "jpeg" if out else None, long_side),
            "mask": masking,
            "collage": collage and messages.collage_options(collage, layout, "jpeg" if out else None),
        }

    def found(stem: str, replies: list["SearchStreamResponse"]) -> dict[str, Any]:
        result: dict[str, Any] = {"hits": []}
        for rank, reply in enumerate(replies, 1):
            if reply.HasField("collage"):
                file = folder.write(stem, "collage", reply.collage.image)
                result["collage"] = outputs.collage_fields(
                    reply.collage, [one["id"] for one in result["hits"]], file
                )
                continue
            hit = reply.hit
            name = f"{stem}-{rank:02}-{inputs.Input(hit.id, True).stem}"
            result["hits"].append(
                {
                    "id": hit.id,
                    "distance": hit.distance,
                    "feature_distances": dict(sorted(hit.feature_distances.items())),
                }
                | {"width": hit.width, "height": hit.height, "metadata": plain_metadata(hit.metadata)}
                | {"crops": folder.crops(name, crop or (), hit.crops)}
                | ({"mask": folder.mask(name, masking, hit.mask)} if masking and hit.HasField("mask") else {})
                | ({"error": hit.error.message} if hit.HasField("error") else {})
            )
        return result

    with connect(index, server) as client:
        replies = inputs.answered(
            examples, lambda one: list(client.search_stream(one.picture, **request)), report
        )
        for example, reply in replies:
            result = found(example.stem, reply)
            report.result(example.fields | result, partial(_show, example.name, result, crop or [], mask))
    if out and not as_json:
        say(
            f"The pictures are in {out}"
            if crop or mask or collage
            else "No --crop, --mask or --collage to write"
        )
    report.finish()


def _show(example: str, result: dict[str, Any], shapes: list[str], masks: bool) -> None:
    say(f"Like {example}:" if result["hits"] else f"Nothing matches {example}.")
    rows = []
    for rank, hit in enumerate(result["hits"], 1):
        boxes = [box_text(crop["box"]) for crop in hit["crops"]] or ["-"] * len(shapes)
        people = ["-" if "mask" not in hit else "yes" if hit["mask"]["found"] else "no"] * masks
        rows.append(
            [rank, f"{hit['distance']:.4f}", f"{hit['width']}x{hit['height']}", *boxes, *people, hit["id"]]
        )
    if rows:
        table(["#", "distance", "size", *shapes, *["people"] * masks, "id"], rows)
    parts = [*result["hits"], *result.get("collage", {}).get("tiles", ())]
    for error in dict.fromkeys(part["error"] for part in parts if "error" in part):
        warn(error)
