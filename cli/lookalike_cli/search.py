"""``lookalike search``."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import lookalike
from lookalike_cli import options, outputs, parsing
from lookalike_cli.connecting import database
from lookalike_cli.hits import Results
from lookalike_cli.inputs import NO_PICTURE, Input, answered, inputs_of
from lookalike_cli.reporting import Report, note, say
from lookalike_cli.vectors import read_vectors


def _repeated(*names: str, metavar: str, help: str) -> Any:
    return Option(*names, metavar=metavar, help=f"{help} Repeatable.")


def search(
    images: options.Images = None,
    ids: options.Ids = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    k: Annotated[int, Option("-k", metavar="N", min=1, max=10_000, help="How many hits.")] = 10,
    describe: Annotated[
        list[str] | None,
        _repeated(metavar="TEXT", help="A sentence about what to find, as a search of its own."),
    ] = None,
    vector: Annotated[
        list[str] | None,
        _repeated(metavar="NAME=FILE", help="A feature's vector, in a .npy or JSON file; - reads JSON."),
    ] = None,
    region: Annotated[
        str | None, Option(metavar="X,Y,W,H", help="Use only this part of each example.")
    ] = None,
    each_object: Annotated[
        bool, Option("--each-object", help="Find the objects of each example, and search for each.")
    ] = False,
    like: Annotated[list[str] | None, _repeated(metavar="FILE[=W]", help="Also like this picture.")] = None,
    unlike: Annotated[list[str] | None, _repeated(metavar="FILE[=W]", help="Less like this picture.")] = None,
    like_id: Annotated[
        list[str] | None, _repeated(metavar="ID[=W]", help="Also like this stored one.")
    ] = None,
    unlike_id: Annotated[
        list[str] | None, _repeated(metavar="ID[=W]", help="Less like this stored one.")
    ] = None,
    like_text: Annotated[
        list[str] | None, _repeated(metavar="TEXT[=W]", help="Also like this sentence.")
    ] = None,
    unlike_text: Annotated[
        list[str] | None, _repeated(metavar="TEXT[=W]", help="Less like this sentence.")
    ] = None,
    color: Annotated[list[str] | None, _repeated(metavar="COLOR[=SHARE]", help="A colour to find.")] = None,
    text: Annotated[
        str, Option(metavar="WORDS", help="""Keywords that hits must have, such as 'cat -dog "new york"'.""")
    ] = "",
    boost: Annotated[str, Option(metavar="WORDS", help="Keywords that raise the hits that have them.")] = "",
    typed: Annotated[
        str, Option(metavar="TEXT", help="As in a search box: a sentence and keywords in one ranking.")
    ] = "",
    relation: Annotated[str, Option(metavar="TRIPLE", help="Such as 'person ride horse'; * is any.")] = "",
    by: Annotated[str | None, Option(metavar="NAME[=WEIGHT],...", help="The features to rank by.")] = None,
    exact: Annotated[bool, Option("--exact", help="Compare with every record.")] = False,
    effort: Annotated[
        float | None,
        Option(metavar="E", help="From 0.1 to 100: more finds more true neighbours.  [default: 1]"),
    ] = None,
    max_distance: Annotated[
        float | None, Option(metavar="D", help="Leave out hits farther than this.")
    ] = None,
    where: options.Where = None,
    exclude: Annotated[list[str] | None, Option(metavar="ID", help="An id to leave out. Repeatable.")] = None,
    group_by: Annotated[
        str | None, Option(metavar="FIELD", help="One hit for each value of a field.")
    ] = None,
    exclude_own_group: Annotated[
        bool, Option("--exclude-own-group", help="With --group-by, leave out the example's own group.")
    ] = False,
    collapse: Annotated[
        bool, Option("--collapse-duplicates", help="One hit for each set of copies.")
    ] = False,
    diversity: Annotated[
        float | None, Option(metavar="0..1", help="Trade nearness for variety. 0.5 suits a collage.")
    ] = None,
    crop: Annotated[
        list[str] | None,
        Option(metavar="W:H", help="Crop each hit to a shape, or to WxH pixels. Repeatable."),
    ] = None,
    mask: Annotated[bool, Option("--mask", help="Mask each hit.")] = False,
    of: Annotated[options.Of, Option(help="What --mask finds.")] = "people",
    palette: Annotated[int, Option(metavar="N", min=0, max=32, help="Show N colours of each hit.")] = 0,
    relations: Annotated[bool, Option("--relations", help="Show each hit's relationships.")] = False,
    ocr: Annotated[bool, Option("--ocr", help="Show all the text in each hit.")] = False,
    collage: Annotated[str | None, Option(metavar="WxH", help="Lay the hits out on a canvas.")] = None,
    layout: options.Layout = "mosaic",
    out: options.OptionalOutFolder = None,
    long_side: options.LongSide = None,
    as_json: options.Json = False,
) -> None:
    """Find the stored pictures most like each example or sentence, or those with colours or keywords.

    Each file, each --id and each --describe is a search of its own. A search by a file finds that file too if
    it is indexed, while a search by an id leaves that record out. The --like options have the weight 1 and
    the --unlike options 0.5, unless =W gives another.

    With --json each search is a line with hits: [{id, distance, feature_distances, width, height, metadata,
    crops, mask, palette, relations, line, ocr}], collage and notices. A hit also has box if the index holds
    objects, photo if its product matched by a further photo, and error if its file is gone. --each-object
    adds objects: [{box, kind, hits}].
    """
    sentences = [Input(sentence, "describe") for sentence in describe or ()]
    needs_no_picture = sentences or like or like_id or like_text or vector or color or text or relation
    if images or ids or not (needs_no_picture or boost or typed):
        queries = [*inputs_of(images, ids), *sentences]
    else:
        queries = sentences or [NO_PICTURE]

    files = parsing.weighted(like, unlike)
    stored: list[Any] = [
        (lookalike.stored(id), weight) for id, weight in parsing.weighted(like_id, unlike_id)
    ]
    others = [lookalike.example(picture, weight=weight) for picture, weight in (*files, *stored)]
    phrases, part = dict(parsing.weighted(like_text, unlike_text)), parsing.box(region)
    asked: dict[str, Any] = {
        "k": k,
        "vectors": read_vectors(vector or ()),
        "colors": color or (),
        "text": text,
        "boost": boost,
        "typed": typed,
        "relation": relation,
        "by": by,
        "exact": exact,
        "effort": effort,
        "max_distance": max_distance,
        "where": where,
        "exclude": exclude or (),
        "group_by": group_by,
        "exclude_own_group": exclude_own_group,
        "collapse_duplicates": collapse,
        "each_object": each_object,
        "diversity": diversity,
        "crop": crop,
        "mask": mask and of,
        "palette": palette,
        "relations": relations,
        "ocr": ocr,
        "collage": collage,
        "layout": layout,
        "long_side": long_side,
        "format": "jpeg" if out else None,
    }
    folder = outputs.OutputFolder(out, [*queries, *(Input(name, "image") for name, _ in files)])
    results, report, told = Results(folder, crop or (), of), Report(as_json), set[str]()

    def ask(query: Input) -> Any:
        own = [lookalike.example(query.picture, region=part)] if query.kind in ("image", "id") else []
        words = phrases | {query.name: 1} if query.kind == "describe" else phrases
        try:
            return db.search(*own, *others, describe=words, **asked)
        except FileNotFoundError as error:
            if not Path(error.filename).suffix:
                error.add_note("to search by words, use --describe or --text")
            raise

    with database(index, server, collection) as db:
        for query, found in answered(queries, ask, report):
            result = results.fields(folder.stems[query], found)
            report.result(query.fields | result, partial(results.show, query.name, result))
            note(*(notice for notice in found.notices if notice not in told))
            told.update(found.notices)
    if out and not as_json:
        if not (crop or mask or collage or relations):
            say("There is no --crop, --mask or --collage to write")
        elif folder.has_written:
            say(f"The pictures are in {out}")
    elif collage and not as_json:
        note("add --out DIR to write the collage, or --json for its layout")
    report.finish()
