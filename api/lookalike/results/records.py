"""Stored pictures as results: records, and the hits of a search."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar

from lookalike.inputs import Stored
from lookalike.results.base import Drawable, Result, paragraphs, plain, strip
from lookalike.results.pictures import Collage, Crop, Mask, Palette, Relations, whole_picture
from lookalike.session import SearchReply, Session
from lookalike.v1 import collage_pb2, picture_pb2, records_pb2, relations_pb2, search_pb2
from lookalike.v1.values import plain_metadata


class StoredPicture(Stored, Drawable):
    """It can be passed to any call as a picture. ``image`` is the whole of it, upright and in sRGB."""

    _session: Session
    _message: Any
    _received = None

    @property
    def width(self) -> int:
        """0 for a record that holds only vectors."""
        return int(self._message.width)

    @property
    def height(self) -> int:
        return int(self._message.height)

    @cached_property
    def metadata(self) -> dict[str, Any]:
        return plain_metadata(self._message.metadata)

    def _draw(self, format: str | None, long_side: int | None) -> picture_pb2.Image:
        return whole_picture(self._session, self.id, self.width, self.height)(format, long_side)

    __repr__ = Result.__repr__


class Record(StoredPicture):
    """``content_hash`` is the file's 128-bit XXH3 in hexadecimal."""

    _FIELDS: ClassVar[tuple[str, ...]] = ("id", "width", "height", "metadata")

    def __init__(self, session: Session, message: records_pb2.Record) -> None:
        self._session, self._message = session, message
        self.id, self.content_hash = message.id, message.content_hash


class Hit(StoredPicture):
    """``distance`` is 0 for the same picture, and grows as pictures differ.

    ``crops``, ``mask``, ``palette`` and ``relations`` are empty or None unless the search asked for them.
    """

    _FIELDS = ("id", "distance", "feature_distances", "width", "height", "metadata", "crops")

    def __init__(self, session: Session, request: search_pb2.SearchRequest, found: Any) -> None:
        self._session, self._request, self._found = session, request, found
        self.id = found.id
        self.distance: float = found.distance

    def __getstate__(self) -> dict[str, Any]:
        """It holds only messages, so that the small client can load it too."""
        return super().__getstate__() | {"_found": self._message}

    @cached_property
    def _message(self) -> search_pb2.Hit:
        return self._session.hit_message(self._found)

    @property
    def _source(self) -> picture_pb2.Source:
        return picture_pb2.Source(id=self.id)

    @property
    def feature_distances(self) -> dict[str, float]:
        return dict(sorted(self._message.feature_distances.items()))

    @cached_property
    def crops(self) -> list[Crop]:
        """In the order of the shapes."""
        return [
            Crop(self._session, self._source, self._request.crop, *one)
            for one in enumerate(self._message.crops)
        ]

    @cached_property
    def mask(self) -> Mask | None:
        if not self._message.HasField("mask"):
            return None
        return Mask(self._session, self._source, self._request.mask, self._message.mask)

    @cached_property
    def palette(self) -> Palette | None:
        return Palette.of(self._message.palette) if self._message.HasField("palette") else None

    @cached_property
    def relations(self) -> Relations | None:
        if not self._message.HasField("relations"):
            return None
        request = relations_pb2.RelationsRequest(source=self._source, options=self._request.relations)
        return Relations(self._session, request, self._message.relations)

    @property
    def error(self) -> str | None:
        """Why what needed its pixels is missing: its file is gone or has changed."""
        return self._message.error.message or None

    def to_dict(self) -> dict[str, Any]:
        asked = {
            name: value
            for name in ("mask", "palette", "relations", "error")
            if (value := getattr(self, name))
        }
        return super().to_dict() | {name: plain(value) for name, value in asked.items()}


class SearchResult(Result):
    """The ``hits``, nearest first. Iterating over it gives them too."""

    _FIELDS = ("hits", "collage", "next_page", "notices")

    def __init__(self, session: Session, request: search_pb2.SearchRequest, reply: SearchReply) -> None:
        self._session, self._request, self._reply = session, request, reply
        self.hits = [Hit(session, request, hit) for hit in reply.hits]

    def __getstate__(self) -> dict[str, Any]:
        reply = search_pb2.SearchResponse(
            collage=self._reply.collage, next_page_token=self._reply.next_page_token, notices=self.notices
        )
        return vars(self) | {"_reply": reply}

    @cached_property
    def collage(self) -> Collage | None:
        """None unless one was asked for and there are hits."""
        if not (self.hits and self._request.HasField("collage")):
            return None
        sources = [hit._source for hit in self.hits]
        request = collage_pb2.CollageRequest(sources=sources, options=self._request.collage, by_rank=True)
        return Collage(self._session, request, self._reply.collage)

    @property
    def next_page(self) -> str | None:
        """Pass it as ``page`` to the same search. None after the last page."""
        return self._reply.next_page_token or None

    @property
    def notices(self) -> list[str]:
        """Likely mistakes in the search, such as a field that no record has."""
        return list(self._reply.notices)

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
        return paragraphs(self.notices) + shown + (self.collage._repr_html_() if self.collage else "")
