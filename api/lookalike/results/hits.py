"""The result of a search, and its hits."""

from collections.abc import Iterator
from functools import cached_property
from itertools import repeat
from types import SimpleNamespace
from typing import Any

from lookalike.results.base import Box, Result, box_of, paragraphs, strip
from lookalike.results.pictures import Collage, Crop, Mask, Palette, Relations
from lookalike.results.records import StoredPicture
from lookalike.results.text import PictureText, TextLine, line_of
from lookalike.session import Options, Session
from lookalike.v1 import collage_pb2, crop_pb2, mask_pb2, picture_pb2, relations_pb2, search_pb2
from lookalike_client.pictures import box_message

_NO_ADDITIONS = search_pb2.Hit()


class Hit(StoredPicture):
    """``distance`` is 0 for the same picture, and grows as pictures differ.

    ``crops``, ``mask``, ``palette``, ``relations`` and ``ocr`` are empty or None unless they were asked for.
    """

    _FOUND_FIELDS = ("id", "distance", "feature_distances", "width", "height", "metadata")
    """Those that the indexer's ``Hit`` and the ``Hit`` message both have."""
    _FIELDS = (*_FOUND_FIELDS, "crops")
    _OPTIONAL_FIELDS = ("box", "mask", "palette", "relations", "ocr", "line", "error", "photo")

    distance: float
    crops: list[Crop]
    """In the order of the shapes."""
    mask: Mask | None = None
    palette: Palette | None = None
    relations: Relations | None = None
    ocr: PictureText | None = None
    error: str | None = None
    """Why what needed its pixels is missing: its file is gone or has changed."""

    def __init__(self, session: Session, asked: Options, found: Any, additions: search_pb2.Hit) -> None:
        self._session, self._found = session, found
        self.id, self.distance, self.crops = found.id, found.distance, []
        if asked:
            self._add(asked, additions)

    def _add(self, asked: Options, additions: search_pb2.Hit) -> None:
        session, source = self._session, self._source
        if additions.crops:
            cropping = crop_pb2.CropRequest(source=source, options=asked["crop"])
            self.crops = [Crop(session, cropping, *one) for one in enumerate(additions.crops)]
        if additions.HasField("mask"):
            self.mask = Mask(
                session, mask_pb2.MaskRequest(source=source, options=asked["mask"]), additions.mask
            )
        if additions.HasField("palette"):
            self.palette = Palette.of(additions.palette)
        if additions.HasField("relations"):
            relating = relations_pb2.RelationsRequest(source=source, options=asked["relations"])
            self.relations = Relations(session, relating, additions.relations)
        if additions.HasField("ocr"):
            self.ocr = PictureText(additions.ocr)
        self.error = additions.error.message or None

    def __getstate__(self) -> dict[str, Any]:
        """It holds none of the indexer's types, so that the small client can load it too."""
        found = SimpleNamespace(
            **{name: getattr(self, name) for name in (*self._FOUND_FIELDS, "box", "line", "photo")}
        )
        return super().__getstate__() | {"_found": found}

    @property
    def _source(self) -> picture_pb2.Source:
        return picture_pb2.Source(id=self.id, focus=self._focus)

    @property
    def _focus(self) -> picture_pb2.Box | None:
        return box_message(box) if (box := self.box) and self.width else None

    @property
    def box(self) -> Box | None:
        """In an index with ``objects`` or other parts: the part that matched, or the whole picture."""
        return box_of(box) if (box := self._found.box) and box.width else None

    @property
    def feature_distances(self) -> dict[str, float]:
        return dict(sorted(self._found.feature_distances.items()))

    @property
    def line(self) -> TextLine | None:
        """The line of the picture's text that the keywords match best, if they match any."""
        return line_of(line) if (line := self._found.line) and line.text else None

    @property
    def photo(self) -> str:
        """The id of the photo that matched. It differs from ``id`` only for a product with several photos."""
        return str(self._found.photo or self.id)

    def _values(self) -> dict[str, Any]:
        values = super()._values()
        if values["photo"] == self.id:
            del values["photo"]
        return values


class _HitList(Result):
    """The ``hits``, nearest first. Iterating over it gives them too."""

    hits: list[Hit]

    def __init__(self, session: Session, asked: Options, reply: Any) -> None:
        self._session, self._asked, self._reply = session, asked, reply
        hits = reply.hits[:]
        additions = getattr(reply, "additions", hits)  # A ``Hit`` message holds its own.
        self.hits = list(map(Hit, repeat(session), repeat(asked), hits, additions or repeat(_NO_ADDITIONS)))

    def __getstate__(self) -> dict[str, Any]:
        """It keeps none of the indexer's types."""
        return vars(self) | {"_reply": search_pb2.SearchResponse(collage=self._reply.collage)}

    @cached_property
    def collage(self) -> Collage | None:
        """None unless one was asked for and there are hits."""
        if not (self.hits and "collage" in self._asked and self._reply.collage):
            return None
        sources = [hit._source for hit in self.hits]
        request = collage_pb2.CollageRequest(sources=sources, options=self._asked["collage"], by_rank=True)
        return Collage(self._session, request, self._reply.collage)

    def __iter__(self) -> Iterator[Hit]:
        return iter(self.hits)

    def __len__(self) -> int:
        return len(self.hits)

    def __getitem__(self, place: int) -> Hit:
        return self.hits[place]

    def _repr_html_(self) -> str:
        shown = strip(
            (next(iter(hit.crops), hit.mask or hit), f"{hit.distance:.3f} {hit.id}") for hit in self
        )
        return shown + (self.collage._repr_html_() if self.collage else "")


class ObjectHits(_HitList):
    """The ``hits`` for one object of the example, with its ``box`` there.

    ``kind`` is "top", "bottom", "dress", "shoes", "bag" or "object", or "whole" if no object is clear.
    """

    _FIELDS = ("box", "kind", "hits")
    _OPTIONAL_FIELDS = ("collage",)

    box: Box
    kind: str

    def __init__(self, session: Session, asked: Options, reply: Any) -> None:
        super().__init__(session, asked, reply)
        self.box, self.kind = box_of(reply.box), reply.kind

    def _repr_html_(self) -> str:
        return paragraphs([f"{self.kind} at {tuple(self.box)}"]) + super()._repr_html_()


class SearchResult(_HitList):
    """The ``hits``, nearest first. Iterating over it gives them too."""

    _FIELDS = ("hits", "collage", "next_page", "notices")
    _OPTIONAL_FIELDS = ("objects",)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state["objects"] = self.objects
        state["_reply"].next_page_token = self._reply.next_page_token
        state["_reply"].notices.extend(self.notices)
        return state

    @cached_property
    def objects(self) -> list[ObjectHits]:
        """With ``each_object``: the hits for each object of the example, the most prominent first."""
        return [ObjectHits(self._session, self._asked, one) for one in self._reply.objects]

    @property
    def next_page(self) -> str | None:
        """Pass it as ``page`` to the same search. None after the last page."""
        return self._reply.next_page_token or None

    @property
    def notices(self) -> list[str]:
        """Likely mistakes in the search, such as a field that no record has."""
        return list(self._reply.notices)

    def _repr_html_(self) -> str:
        objects = "".join(one._repr_html_() for one in self.objects)
        return paragraphs(self.notices) + (objects or super()._repr_html_())
