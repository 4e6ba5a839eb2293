"""``lookalike search``."""

from functools import partial
from typing import Annotated, Any

from typer import Option

from lookalike_cli import options
from lookalike_cli.reporting import Report, say


def _repeated(*names: str, metavar: str, help: str) -> Any:
    return Option(*names, metavar=metavar, help=f"{help} Repeatable.")


def search(
    images: options.Images = None,
    ids: options.Ids = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    k: Annotated[int, Option("-k", metavar="N", min=1, max=10_000, help="How many hits.")] = 10,
    region: Annotated[
        str | None, Option(metavar="X,Y,W,H", help="Use only this part of each example.")
    ] = None,
    like: Annotated[list[str] | None, _repeated(metavar="FILE[=W]", help="Also like this picture.")] = None,
    unlike: Annotated[list[str] | None, _repeated(metavar="FILE[=W]", help="Less like this picture.")] = None,
    like_id: Annotated[
        list[str] | None, _repeated(metavar="ID[=W]", help="Also like this stored one.")
    ] = None,
    unlike_id: Annotated[
        list[str] | None, _repeated(metavar="ID[=W]", help="Less like this stored one.")
    ] = None,
    color: Annotated[list[str] | None, _repeated(metavar="COLOR[=SHARE]", help="A colour to find.")] = None,
    text: Annotated[str, Option(metavar="WORDS", help="Words of the file name, tags or captions.")] = "",
    relation: Annotated[str, Option(metavar="TRIPLE", help="Such as 'person ride horse'; * is any.")] = "",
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
    collapse: Annotated[
        bool, Option("--collapse-duplicates", help="One hit for each set of copies.")
    ] = False,
    crop: Annotated[
        list[str] | None,
        Option(metavar="W:H", help="Crop each hit to a shape, or to WxH pixels. Repeatable."),
    ] = None,
    mask: Annotated[bool, Option("--mask", help="Find the people in each hit.")] = False,
    palette: Annotated[int, Option(metavar="N", min=0, max=32, help="Show N colours of each hit.")] = 0,
    relations: Annotated[bool, Option("--relations", help="Show each hit's relationships.")] = False,
    collage: Annotated[str | None, Option(metavar="WxH", help="Lay the hits out on a canvas.")] = None,
    layout: options.Layout = "mosaic",
    out: options.OptionalOutFolder = None,
    long_side: options.LongSide = None,
    as_json: options.Json = False,
) -> None:
    """Find the stored pictures most like each example, or those with colours, words or a relationship."""
    from lookalike_cli import inputs, messages, outputs
    from lookalike_cli.connecting import connect
    from lookalike_cli.hits import Results
    from lookalike_client import example, search_request

    more = ((like, False, 1), (unlike, False, -1), (like_id, True, 1), (unlike_id, True, -1))
    if images or ids or not (like or like_id or color or text or relation):
        queries = inputs.inputs_of(images, ids)
    else:
        queries = [inputs.NO_PICTURE]
    files = [inputs.Input(name, False) for name in (*(like or ()), *(unlike or ()))]
    with inputs.checked_options():
        others = [messages.weighted(one, stored, sign) for given, stored, sign in more for one in given or ()]
        part = messages.box(region) if region else None
        masking = messages.mask_options(["alpha"] if out else [], long_side) if mask else None
        request: dict[str, Any] = {
            "k": k,
            "colors": color or (),
            "text": text,
            "relation": relation,
            "weights": messages.weights(by) if by is not None else {},
            "exact": exact,
            "max_distance": max_distance,
            "where": where,
            "exclude_ids": exclude or (),
            "group_by": group_by or "",
            "collapse_duplicates": collapse,
            "crop": crop and messages.crop_options(crop, "jpeg" if out else None, long_side),
            "mask": masking,
            "palette": palette,
            "relations": relations and messages.relations_options(bool(out), long_side),
            "collage": collage and messages.collage_options(collage, layout, "jpeg" if out else None),
        }
        search_request(**request)  # Finds a wrong value before the first search does.
    results, report = (
        Results(outputs.OutputFolder(out, [*queries, *files]), crop or (), masking),
        Report(as_json),
    )

    def ask(query: inputs.Input) -> list[Any]:
        own = [] if query is inputs.NO_PICTURE else [example(query.picture, region=part)]
        return list(client.search_stream(*own, *others, **request))

    with connect(index, server) as client:
        for query, replies in inputs.answered(queries, ask, report):
            result = results.fields(query.stem, replies)
            report.result(query.fields | result, partial(results.show, query.name, result))
    if out and not as_json:
        wrote = crop or mask or collage or relations
        say(f"The pictures are in {out}" if wrote else "There is no --crop, --mask or --collage to write")
    report.finish()
