"""A picture to enrich, sent or stored. Its file is read, and the network run, only if something needs it."""

from collections.abc import Callable, Sequence
from functools import partial

from lookalike_indexer.collection import Collection
from lookalike_indexer.describing import content_hash
from lookalike_indexer.records import Record
from lookalike_vision import decoding
from lookalike_vision.geometry import Size
from lookalike_vision.models import Models
from lookalike_vision.scene import Scene


class Subject:
    def __init__(
        self, models: Models, read: Callable[[], bytes], record: Record | None, scene: Scene | None
    ) -> None:
        self.models = models
        self.id = record.id if record else ""
        self.known_scene = scene
        self._read = read
        self._record = record
        self._size = record.size if record else None

    def data(self) -> bytes:
        """The file. It is read anew each time, so that many subjects don't hold many files in memory."""
        return self._read()

    def key(self, data: bytes) -> bytes:
        """What results are cached under. It takes ``data`` so that a changed file is noticed first."""
        return self._record.content_hash if self._record else content_hash(data)

    @property
    def size(self) -> Size:
        self._size = self._size or decoding.measure(self.data())
        return self._size

    @property
    def scene(self) -> Scene:
        if self.known_scene is None:
            picture = decoding.preview(self.data())
            self.known_scene, self._size = self.models.see(picture.pixels), picture.size
        return self.known_scene


def sent(image: bytes, models: Models) -> Subject:
    return Subject(models, lambda: image, None, None)


def stored(records: Sequence[Record], collection: Collection, models: Models) -> list[Subject]:
    scenes = collection.scenes(records)
    return [
        Subject(models, partial(collection.read, record), record, scene)
        for record, scene in zip(records, scenes, strict=True)
    ]
