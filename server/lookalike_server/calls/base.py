"""The base class of each group of RPCs: the collection, the models, the cache and the threads."""

from dataclasses import dataclass, field
from typing import Any

from lookalike.v1 import mask_pb2, picture_pb2
from lookalike_core.batching import Batcher
from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_core.threads import PixelPool
from lookalike_indexer.backend import Backend
from lookalike_indexer.collection import Collection
from lookalike_server.enrichment.cache import ResultCache
from lookalike_server.enrichment.masks import Masker
from lookalike_server.enrichment.pictures import IndexedPicture, SourcePicture
from lookalike_server.messages import parsing
from lookalike_vision.models import Models


@dataclass(frozen=True)
class Resources:
    """What the services of one process share, however many collections it serves."""

    cache: ResultCache = field(default_factory=ResultCache)
    pool: PixelPool = field(default_factory=PixelPool)


class Calls:
    def __init__(
        self,
        collection: Backend | None = None,
        models: Models | None = None,
        resources: Resources | None = None,
    ) -> None:
        """Without a collection it serves only sent pictures. With one, it uses that index's own models."""
        self._collection, self._models = collection, models
        resources = resources or Resources()
        self._cache, self._pool = resources.cache.partition(), resources.pool
        # Searches in Milvus mostly wait for the network, so they gain nothing from batching.
        self._batcher: Batcher[Any, Any] = Batcher() if isinstance(collection, Collection) else Batcher(0)

    @property
    def collection(self) -> Backend:
        if self._collection is None:
            raise InvalidInputError("stored pictures need an index")
        return self._collection

    @property
    def is_published(self) -> bool:
        return not isinstance(self.collection, Collection)

    @property
    def writable(self) -> Collection:
        if not isinstance(self.collection, Collection):
            raise UnavailableError(
                "a published index only answers searches and look-ups: do this in the index's folder,"
                " and publish any change"
            )
        return self.collection

    @property
    def models(self) -> Models:
        return self._collection.models if self._collection else self._models or Models.find()

    def _picture(self, source: picture_pb2.Source) -> SourcePicture:
        focus = parsing.box(source.focus) if source.HasField("focus") else None
        if source.HasField("id"):
            return IndexedPicture.of(source.id, self.collection).focused(focus)
        if not source.HasField("image"):
            raise InvalidInputError("the source needs an image or an id")
        return SourcePicture(source.image, self.models, self._cache).focused(focus)

    def _masker(self, options: mask_pb2.MaskOptions) -> Masker:
        backdrop = self._picture(options.backdrop) if options.HasField("backdrop") else None
        trimap = self._picture(options.trimap) if options.HasField("trimap") else None
        return Masker(options, backdrop, self._cache, trimap)
