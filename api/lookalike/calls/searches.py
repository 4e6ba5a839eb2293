"""The calls that search."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any, Literal, TypeVar

from lookalike import inputs
from lookalike.calls.base import Calls
from lookalike.inputs import Canvas, Format, Layout, Shape, enum, positive, weighted
from lookalike.results.hits import SearchResult
from lookalike.session import Options, SearchReply, Session
from lookalike.v1 import collage_pb2, crop_pb2, mask_pb2, relations_pb2, search_pb2
from lookalike_client.examples import ExampleFields, Vectors, WeightedExample, example_fields, vector_rows
from lookalike_client.pictures import Picture, Rectangle
from lookalike_core.checking import checked, require_type
from lookalike_core.errors import LookalikeError, NotFoundError

_UNLIKE_WEIGHT = -0.5

_Method = TypeVar("_Method", bound=Callable[..., Any])


class _Unsent(Session):
    """Keeps what a search asks, so that a batch can ask the same for each of its examples."""

    def __init__(self, crosses_network: bool) -> None:
        self.crosses_network = crosses_network

    def search(
        self, examples: Sequence[ExampleFields], options: Options, enrichment: Options, *, pixels: bool
    ) -> SearchReply:
        self.examples, self.options, self.enrichment = examples, options, enrichment
        return search_pb2.SearchResponse()


def _with_keywords_of(other: Callable[..., Any]) -> Callable[[_Method], _Method]:
    """Show another method's keywords in the place of ``**options``, to ``help`` and to the HTTP API."""

    def decorate(method: _Method) -> _Method:
        signature = inspect.signature(method)
        *own, _ = signature.parameters.values()
        added = [
            one
            for one in inspect.signature(other).parameters.values()
            if one.kind is one.KEYWORD_ONLY and one.name not in signature.parameters
        ]
        vars(method)["__signature__"] = signature.replace(parameters=[*own, *added])
        method.__annotations__ |= {one.name: one.annotation for one in added}
        return method

    return decorate


class SearchCalls(Calls):
    @checked
    def search(
        self,
        *examples: Picture | WeightedExample,
        k: int = 10,
        describe: str | Mapping[str, float] | None = None,
        vectors: Vectors | None = None,
        unlike: Sequence[Picture] = (),
        region: Rectangle | None = None,
        each_object: bool = False,
        colors: str | Sequence[str] = (),
        text: str | None = None,
        boost: str | None = None,
        typed: str | None = None,
        relation: str | None = None,
        where: str | None = None,
        by: str | Mapping[str, float] | None = None,
        exclude: str | Sequence[str] = (),
        group_by: str | None = None,
        exclude_own_group: bool = False,
        collapse_duplicates: bool = False,
        diversity: float | None = None,
        max_distance: float | None = None,
        exact: bool = False,
        effort: float | None = None,
        page: str | None = None,
        crop: Shape | Sequence[Shape] | None = None,
        mask: bool | Literal["people", "subject"] = False,
        palette: int = 0,
        relations: bool = False,
        ocr: bool = False,
        collage: Canvas | None = None,
        layout: Layout = "mosaic",
        long_side: int | None = None,
        format: Format | None = None,
    ) -> SearchResult:
        """Find the stored pictures nearest to examples, a sentence, vectors, colours or keywords.

        Args:
            examples: Paths, bytes, open files, Pillow images, RGB arrays, ``stored(id)``s, hits, or
                ``example(...)``s with weights. A stored example is left out of the hits.
            k: How many hits, up to 10,000.
            describe: A sentence, or several with weights: ``{"in red": 1, "at night": -0.5}``. The index
                needs the feature "description".
            vectors: Vectors by feature. With one picture, they are that picture's own.
            unlike: Pictures that the hits should be less like.
            region: Use only this ``(x, y, width, height)`` of each example.
            each_object: Also search for each object that the picture shows, with the same other options. The
                results are in ``.objects``.
            colors: CSS colours, each with a share if you like: ``["#c0392b=0.7", "navy"]``.
            text: Keywords that must all be in a record's file name, folders, text or tags. A minus leaves a
                word out, and quotes ask for a phrase: ``'cat -dog "new york"'``.
            boost: Keywords that raise the hits that have some of them, and leave out no others.
            typed: What someone typed into a search box. It is matched with all that the index has, in one
                ranking: descriptions, the text in pictures, and keywords.
            relation: A relationship that the hits must show, such as "person ride horse".
            where: A filter, such as ``"brand = acme and price < 20"``.
            by: The features to rank by, as a dict of weights or as ``"content=2,color=1"``. By default the
                index's own blend.
            exclude: Ids to leave out.
            group_by: A metadata field, of whose values each gets one hit.
            exclude_own_group: With ``group_by``, also leave out the examples' own groups.
            collapse_duplicates: Give one hit for each set of copies.
            diversity: From 0 to 1: trade nearness for variety. 0.5 suits a collage. The nearest hit stays
                first, and each next one is also unlike those before it. It chooses up to 1,000 hits.
            max_distance: Leave out hits farther than this.
            exact: Compare with every record, rather than through the search index.
            effort: From 0.1 to 100, by default 1. More finds more of the true neighbours, more slowly.
            page: The ``next_page`` of the same search's result before.
            crop: Crop each hit to ``"16:9"``, to a size such as ``(320, 180)``, or to a list of these.
            mask: Mask each hit's "people", which True means too, or its "subject".
            palette: Give this many dominant colours of each hit.
            relations: Give each hit's relationships.
            ocr: Give all the text that each hit shows.
            collage: Lay the hits out on a canvas of ``(width, height)``.
            layout: The collage's layout.
            long_side: Shrink crops, masks and drawings to this many pixels.
            format: Get all their pixels at once in this format, and masks as the alpha in PNG. Otherwise
                each is drawn when it is first asked for.

        Returns:
            ``.hits``, ``.collage``, ``.next_page``, and ``.notices`` about likely mistakes.
        """
        given = [self._read(one, region) for one in examples] if examples else []
        if vectors:
            if not (len(given) == 1 and "image" in given[0]):
                given += [{}]
            given[-1]["vectors"] = vector_rows(vectors)
        for picture in unlike:
            given.append(self._read(picture, None) | {"weight": _UNLIKE_WEIGHT})
        if describe:
            given += [{"description": text, "weight": weight} for text, weight in weighted(describe).items()]
        # Each goes to the field of that name in ``Query`` or in ``SearchRequest``, unless it is None.
        options = _options(
            k,
            where=where,
            weights=inputs.weights(by),
            colors=inputs.one_or_many(colors) if colors else None,
            text=text,
            boost=boost,
            typed=typed,
            relation=relation,
            exclude_ids=inputs.one_or_many(exclude) if exclude else None,
            group_by=group_by,
            exclude_own_group=exclude_own_group,
            collapse_duplicates=collapse_duplicates,
            diversity=diversity,
            max_distance=max_distance,
            exact=exact,
            effort=effort,
            page_token=page,
        )
        enrichment: Options = {"palette": int(palette)} if palette else {}
        if ocr:
            enrichment["ocr"] = True
        if each_object:
            enrichment["each_object"] = True
        if crop or mask or relations or collage:
            enrichment |= _drawable(crop, mask, relations, collage, layout, long_side, format)
        reply = self._session.search(given, options, enrichment, pixels=bool(format))
        return SearchResult(self._session, enrichment, reply)

    @checked
    @_with_keywords_of(search)
    def search_many(
        self, /, examples: Iterable[Picture | WeightedExample | Vectors], k: int = 10, **options: Any
    ) -> list[SearchResult | LookalikeError]:
        """Search by each of up to 1,000 examples, more quickly than one by one.

        Args:
            examples: Pictures as for ``search``, or dicts of vectors by feature.
            k: How many hits each gets.
            options: All the others of ``search``. They hold for every one of the searches.

        Returns:
            For each example its result, or the error that its search failed with.

        Raises:
            InvalidRequestError: The batch as a whole is too large.
        """
        shared = _Unsent(self._session.crosses_network)
        SearchCalls(shared).search(k=k, **options)
        if not isinstance(examples, Collection):  # ``checked`` can't look into an iterator.
            require_type(
                "examples", examples := list(examples), Iterable[Picture | WeightedExample | Vectors]
            )
        given, unread = [], {}
        for place, one in enumerate(examples):
            try:
                given.append([self._read(one, options.get("region")), *shared.examples])
            except OSError as error:
                unread[place] = NotFoundError(str(error))
        results = [
            reply
            if isinstance(reply, LookalikeError)
            else SearchResult(self._session, shared.enrichment, reply)
            for reply in self._session.search_many(given, shared.options, shared.enrichment)
        ]
        for place, failure in unread.items():
            results.insert(place, failure)
        return results

    def _read(self, example: Picture | WeightedExample | Vectors, region: Rectangle | None) -> ExampleFields:
        try:
            return example_fields(example, compress=self._session.crosses_network, region=region)
        except FileNotFoundError as error:
            if isinstance(example, str) and not PurePath(example).suffix:
                error.add_note("To search by words, pass describe= or text=")
            raise


def _options(k: int, **options: object) -> Options:
    return {"k": positive("k", int(k))} | {name: one for name, one in options.items() if one is not None}


def _drawable(
    crop: Shape | Sequence[Shape] | None,
    mask: bool | str,
    relations: bool,
    collage: Canvas | None,
    layout: Layout,
    long_side: int | None,
    format: Format | None,
) -> Options:
    """The options of the additions that have pixels."""
    side, drawn = positive("long_side", long_side), enum("format", format)
    asked: Options = {}
    if crop:
        asked["crop"] = crop_pb2.CropOptions(shapes=inputs.shapes(crop), long_side=side, format=drawn)
    if mask:
        outputs = [mask_pb2.MaskOptions.OUTPUT_ALPHA] if format else []
        of = enum("of", mask if isinstance(mask, str) else "people")
        asked["mask"] = mask_pb2.MaskOptions(of=of, outputs=outputs, long_side=side)
    if relations:
        asked["relations"] = relations_pb2.RelationsOptions(long_side=side, format=drawn)
    if collage:
        sides = inputs.sides(collage)
        asked["collage"] = collage_pb2.CollageOptions(layout=enum("layout", layout), format=drawn, **sides)
    return asked
