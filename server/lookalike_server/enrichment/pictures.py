"""The picture that a call works on, sent or stored. Files are read and networks run only on demand."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

from lookalike_core.arrays import Floats
from lookalike_indexer.backend import Backend
from lookalike_indexer.queries import Hit
from lookalike_indexer.records import Record, content_hash
from lookalike_indexer.schema.columns import SCENE
from lookalike_server.enrichment.cache import ResultCache
from lookalike_vision import decoding
from lookalike_vision.features.objects import OBJECTS
from lookalike_vision.geometry import Box, Size
from lookalike_vision.models import Models
from lookalike_vision.scene import Scene


class SourcePicture:
    """A picture that came with the request."""

    id = ""
    focus: Box | None = None
    """The thing that its crops, tiles and cut-outs keep, if that is less than the whole picture."""

    def __init__(self, image: bytes, models: Models, cache: ResultCache | None = None) -> None:
        self.models = models
        self.known_scene: Scene | None = None
        self._image, self._cache = image, cache
        self._size: Size | None = None

    def focused(self, box: Box | None) -> Self:
        """Set the focus to the part of a box that lies in the picture."""
        if box and (box := box.inside(self.size)).size != self.size:
            self.focus = box
            self.known_scene = self.known_scene and replace(self.known_scene, focus=box)
        return self

    def has_rough_focus(self) -> bool:
        """Whether the focus is a box that ``objects`` has estimated, and not one that a caller knows."""
        return False

    def data(self) -> bytes:
        return self._image

    def key(self, data: bytes) -> bytes:
        """The cache key of its results. It takes ``data``, so that a changed file is noticed first."""
        return content_hash(data)

    def stored(self, column: str) -> bytes | None:
        """Its value in one of the index's columns, if it has one."""
        return None

    def vector(self, feature: str) -> Floats | None:
        """Its stored vector, if it has one."""
        return None

    @property
    def size(self) -> Size:
        self._size = self._size or decoding.measure(self.data())
        return self._size

    @property
    def scene(self) -> Scene:
        if self.known_scene is None:
            # A caller that chooses a crop first and draws it later sends the picture twice.
            key = SCENE, self.key(self._image), self.models.paths["scene"]
            run = self._run_scene_network
            stored = self._cache.get_bytes(key, run) if self._cache else run()
            self.known_scene = replace(Scene.from_bytes(stored), focus=self.focus)
        return self.known_scene

    def _run_scene_network(self) -> bytes:
        picture = decoding.preview(self.data())
        self._size = picture.size
        return self.models.see(picture.legible().pixels).to_bytes()


class IndexedPicture(SourcePicture):
    """A record's picture."""

    def __init__(self, record: Record, collection: Backend, scene: bytes | None) -> None:
        self._image, self._cache = b"", None
        self._record, self._collection = record, collection
        self.id, self._size = record.id, record.size if record.has_picture else None
        self.known_scene = Scene.from_bytes(scene) if scene else None

    @classmethod
    def of(cls, id: str, collection: Backend) -> "IndexedPicture":
        record = collection.get(id)
        return cls(record, collection, collection.column(SCENE, record))

    @classmethod
    def of_hits(cls, hits: Sequence[Hit], collection: Backend) -> list["IndexedPicture"]:
        scenes = collection.column_of_hits(SCENE, hits)
        return [
            cls(hit.record, collection, scene).focused(hit.box if hit.width else None)
            for hit, scene in zip(hits, scenes, strict=True)
        ]

    @cached_property
    def models(self) -> Models:  # type: ignore[override]
        return self._collection.models

    def has_rough_focus(self) -> bool:
        parts = self._collection.parts(self.id).get(OBJECTS.name) if self.focus else None
        return parts is not None and self.focus in parts.boxes

    def data(self) -> bytes:
        """Read anew each time, so that a search's hits don't all hold their files in memory."""
        return self._collection.read(self._record)

    def key(self, data: bytes) -> bytes:
        return self._record.content_hash

    def stored(self, column: str) -> bytes | None:
        is_vector = column in self._collection.settings.specs  # An older index's own feature may be "ocr".
        return None if is_vector else self._collection.column(column, self._record)

    def vector(self, feature: str) -> Floats | None:
        return self._collection.vectors(self.id).get(feature)
