"""The calls that search."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import PurePath
from typing import Any, Literal, TypeAlias

from lookalike import inputs
from lookalike.calls.base import Calls
from lookalike.inputs import (
    Canvas,
    Format,
    Layout,
    Picture,
    Rectangle,
    Shape,
    Vectors,
    Weighted,
    enum,
    positive,
)
from lookalike.results.pictures import changed
from lookalike.results.records import SearchResult
from lookalike.session import Options
from lookalike.v1 import collage_pb2, crop_pb2, mask_pb2, relations_pb2, search_pb2
from lookalike_client import CallError, NotFoundError, requests
from lookalike_core.checking import checked

Example: TypeAlias = Picture | Weighted

_UNLIKE_WEIGHT = -0.5
_PLAIN = (dict, inputs.Stored)


class SearchCalls(Calls):
    @checked
    def search(
        self,
        *examples: Example,
        k: int = 10,
        describe: str | Mapping[str, float] | None = None,
        vectors: Vectors | None = None,
        unlike: Sequence[Picture] = (),
        region: Rectangle | None = None,
        colors: str | Sequence[str] = (),
        text: str | None = None,
        relation: str | None = None,
        where: str | None = None,
        by: str | Mapping[str, float] | None = None,
        exclude: str | Sequence[str] = (),
        group_by: str | None = None,
        exclude_own_group: bool = False,
        collapse_duplicates: bool = False,
        max_distance: float | None = None,
        exact: bool = False,
        effort: float | None = None,
        page: str | None = None,
        crop: Shape | Sequence[Shape] | None = None,
        mask: bool | Literal["people", "subject"] = False,
        palette: int = 0,
        relations: bool = False,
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
            colors: CSS colours, each with a share if you like: ``["#c0392b=0.7", "navy"]``.
            text: Keywords that must all be in a record's file name, folders, text or tags.
            relation: A relationship that the hits must show, such as "person ride horse".
            where: A filter, such as ``"brand = acme and price < 20"``.
            by: The feature to rank by, or several with weights. By default the index's own blend.
            exclude: Ids to leave out.
            group_by: A metadata field, of whose values each gets one hit.
            exclude_own_group: With ``group_by``, also leave out the examples' own groups.
            collapse_duplicates: Give one hit for each set of copies.
            max_distance: Leave out hits farther than this.
            exact: Compare with every record, rather than through the search index.
            effort: From 0.1 to 100, by default 1. More finds more of the true neighbours, more slowly.
            page: The ``next_page`` of the same search's result before.
            crop: Crop each hit to ``"16:9"``, to a size such as ``(320, 180)``, or to a list of these.
            mask: Mask each hit's "people", which True means too, or its "subject".
            palette: Give this many dominant colours of each hit.
            relations: Give each hit's relationships.
            collage: Lay the hits out on a canvas of ``(width, height)``.
            layout: The collage's layout.
            long_side: Shrink crops, masks and drawings to this many pixels.
            format: Get all their pixels at once in this format, and masks as the alpha in PNG. Otherwise
                each is drawn when it is first asked for.

        Returns:
            ``.hits``, ``.collage``, ``.next_page``, and ``.notices`` about likely mistakes.

        Raises:
            UnreadablePictureError, NotFoundError, InvalidRequestError: See ``lookalike.CallError``.
        """
        options = _options(k, where, tuple(_weighted(by).items()), exact, effort)
        grouped = group_by or exclude_own_group or collapse_duplicates
        narrowed = colors or text or relation or exclude or grouped or page or palette
        enriched = crop or mask or relations or collage
        if not (describe or unlike or region or narrowed or enriched or format) and max_distance is None:
            given = (*examples, vectors) if vectors else examples
            if len(given) == 1 and (results := self._directly(options, given)):
                if isinstance(result := results[0], CallError):
                    raise result
                return result
        request = changed(options.request)
        for one in examples:
            self._add_example(request, one, region)
        if vectors:
            self._add_vectors(request, vectors)
        for picture in unlike:
            self._add_example(request, Weighted(picture, _UNLIKE_WEIGHT, None), None)
        for sentence, weight in _weighted(describe).items():
            request.examples.add(description=sentence, weight=weight)
        if narrowed:
            narrowing: dict[str, Any] = {
                "colors": colors and map(requests.swatch, inputs.one_or_many(colors)),
                "text": text,
                "relation": relation,
                "exclude_ids": exclude and inputs.one_or_many(exclude),
                "group_by": group_by,
                "exclude_own_group": exclude_own_group,
                "collapse_duplicates": collapse_duplicates,
                "page_token": page,
                "palette": palette,
            }
            request.MergeFrom(
                search_pb2.SearchRequest(**{name: one for name, one in narrowing.items() if one})
            )
        if max_distance is not None:
            request.max_distance = max_distance
        if enriched:
            request.MergeFrom(_enrichment(crop, mask, relations, collage, layout, long_side, format))
        ask = self._session.search_with_pixels if format else self._session.search
        return SearchResult(self._session, request, ask(request))

    @checked
    def search_many(
        self,
        examples: Iterable[Example | Vectors],
        k: int = 10,
        *,
        where: str | None = None,
        by: str | Mapping[str, float] | None = None,
        exact: bool = False,
        effort: float | None = None,
    ) -> list[SearchResult | CallError]:
        """Search by each of up to 1,000 examples, more quickly than one by one.

        Args:
            examples: Pictures as for ``search``, or dicts of vectors by feature.
            k, where, by, exact, effort: As for ``search``.

        Returns:
            For each example its result, or the error that its search failed with.

        Raises:
            InvalidRequestError: The batch as a whole is too large.
        """
        options, examples = _options(k, where, tuple(_weighted(by).items()), exact, effort), list(examples)
        if results := self._directly(options, examples):
            return results
        asked: list[search_pb2.SearchRequest] = []
        unsent: dict[int, CallError] = {}
        for place, one in enumerate(examples):
            request = changed(options.request)
            try:
                if isinstance(one, Mapping):
                    self._add_vectors(request, one)
                else:
                    self._add_example(request, one, None)
                asked.append(request)
            except OSError as error:
                unsent[place] = NotFoundError(str(error))
        results = [
            reply if isinstance(reply, CallError) else SearchResult(self._session, request, reply)
            for request, reply in zip(asked, self._session.search_many(asked), strict=True)
        ]
        for place, failure in unsent.items():
            results.insert(place, failure)
        return results

    def _directly(self, options: Options, examples: Sequence[Any]) -> list[SearchResult | CallError]:
        """The quick way for ids and vectors. It gives nothing if the session has no such way."""
        session = self._session
        for one in examples:
            if not isinstance(one, _PLAIN):
                return []
        replies = session.search_directly(options, examples) or ()
        return [
            one if isinstance(one, CallError) else SearchResult(session, options.request, one)
            for one in replies
        ]

    def _add_example(
        self, request: search_pb2.SearchRequest, example: Example, region: Rectangle | None
    ) -> None:
        picture, weight, part = example if isinstance(example, Weighted) else (example, None, None)
        part = part or region
        added = request.examples.add(weight=weight, region=part and inputs.box(part))
        if isinstance(picture, inputs.Stored):
            added.id = picture.id
            return
        try:
            added.image = self._session.source(picture).image
        except FileNotFoundError as error:
            if isinstance(picture, str) and not PurePath(picture).suffix:
                error.add_note("To search by words, pass describe= or text=")
            raise

    def _add_vectors(self, request: search_pb2.SearchRequest, vectors: Vectors) -> None:
        of_picture = len(request.examples) == 1 and request.examples[0].HasField("image")
        target = request.examples[0].own_vectors if of_picture else request.examples.add().vectors.features
        requests.fill_vectors(target, vectors)


@lru_cache(maxsize=32)
def _options(
    k: int, where: str | None, weights: tuple[tuple[str, float], ...], exact: bool, effort: float | None
) -> Options:
    request = search_pb2.SearchRequest(
        k=positive("k", k),
        filter=requests.filter_of(where),
        weights=dict(weights),
        exact=exact,
        effort=effort,
    )
    return Options(request)


def _weighted(names: str | Mapping[str, float] | None) -> Mapping[str, float]:
    return {names: 1} if isinstance(names, str) else names or {}


def _enrichment(
    crop: Shape | Sequence[Shape] | None,
    mask: bool | str,
    relations: bool,
    collage: Canvas | None,
    layout: Layout,
    long_side: int | None,
    format: Format | None,
) -> search_pb2.SearchRequest:
    side, drawn = positive("long_side", long_side), enum("format", format)
    request = search_pb2.SearchRequest()
    if crop:
        request.crop.CopyFrom(crop_pb2.CropOptions(shapes=inputs.shapes(crop), long_side=side, format=drawn))
    if mask:
        outputs = [mask_pb2.MaskOptions.OUTPUT_ALPHA] if format else []
        of = enum("of", mask if isinstance(mask, str) else "people")
        request.mask.CopyFrom(mask_pb2.MaskOptions(of=of, outputs=outputs, long_side=side))
    if relations:
        request.relations.CopyFrom(relations_pb2.RelationsOptions(long_side=side, format=drawn))
    if collage:
        canvas = collage_pb2.CollageOptions(
            layout=enum("layout", layout), format=drawn, **inputs.sides(collage)
        )
        request.collage.CopyFrom(canvas)
    return request
