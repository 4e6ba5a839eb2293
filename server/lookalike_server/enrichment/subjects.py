"""A picture to enrich, sent or stored. Its file is read, and a network run, only if something needs it."""

from lookalike_indexer.collection import Collection
from lookalike_indexer.records import Record, content_hash
from lookalike_indexer.schema.columns import SCENE
from lookalike_vision import decoding
from lookalike_vision.geometry import Size
from lookalike_vision.models import Models
from lookalike_vision.scene import Scene


class Subject:
    """A picture that came with the request."""

    id = ""

    def __init__(self, image: bytes, models: Models) -> None:
        self.models = models
        self.known_scene: Scene | None = None
        self._image = image
        self._size: Size | None = None

    def data(self) -> bytes:
        return self._image

    def key(self, data: bytes) -> bytes:
        """What results are cached under. It takes ``data`` so that a changed file is noticed first."""
        return content_hash(data)

    def stored(self, column: str) -> bytes | None:
        return None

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


class StoredSubject(Subject):
    def __init__(self, record: Record, collection: Collection, models: Models) -> None:
        super().__init__(b"", models)
        self._record, self._collection = record, collection
        self.id, self._size = record.id, record.size
        if scene := self.stored(SCENE):
            self.known_scene = Scene.from_bytes(scene)

    def data(self) -> bytes:
        """Read anew each time, so that many subjects don't hold many files in memory."""
        return self._collection.read(self._record)

    def key(self, data: bytes) -> bytes:
        return self._record.content_hash

    def stored(self, column: str) -> bytes | None:
        return self._collection.column(column, self._record)
