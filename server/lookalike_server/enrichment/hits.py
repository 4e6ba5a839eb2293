"""From what a search found to its reply."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lookalike import values
from lookalike.v1 import collage_pb2, search_pb2
from lookalike_indexer.queries import Hit
from lookalike_server.enrichment import contents
from lookalike_server.enrichment.collages import Collager
from lookalike_server.enrichment.contents import Relater
from lookalike_server.enrichment.crops import Cropper
from lookalike_server.enrichment.masks import Masker
from lookalike_server.enrichment.subjects import Subject
from lookalike_server.messages import status
from lookalike_vision.collage import rank_weights
from lookalike_vision.errors import NotFoundError, UnreadablePictureError
from lookalike_vision.threads import PixelPool, stop_if_abandoned


@dataclass(frozen=True)
class Presenter:
    """The enrichment that one search asked for."""

    cropper: Cropper | None
    masker: Masker | None
    collager: Collager | None
    relater: Relater | None
    palette_size: int
    pool: PixelPool

    @property
    def needs_subjects(self) -> bool:
        return bool(self.cropper or self.collager or self._is_slow)

    @property
    def _is_slow(self) -> bool:
        return bool(
            self.masker or self.relater or self.palette_size or (self.cropper and self.cropper.format)
        )

    def hits(self, hits: Sequence[Hit], subjects: Sequence[Subject]) -> Iterator[search_pb2.Hit]:
        messages = map(_message, hits)
        if not (self.cropper or self._is_slow):
            return messages
        unseen = any(subject.known_scene is None for subject in subjects)
        pairs = zip(messages, subjects, strict=True)
        return self.pool.map(self._enriched, pairs) if self._is_slow or unseen else map(self._enriched, pairs)

    def collage(self, subjects: Sequence[Subject]) -> collage_pb2.Collage | None:
        if not self.collager or not subjects:
            return None
        return self.collager.make(subjects, rank_weights(len(subjects), self.collager.options.layout))

    def _enriched(self, pair: tuple[search_pb2.Hit, Subject]) -> search_pb2.Hit:
        stop_if_abandoned()
        hit, subject = pair
        try:
            if self.relater:
                hit.relations.CopyFrom(self.relater.describe(subject))
            if self.cropper:
                self.cropper.fill(subject, hit.crops)
            if self.masker:
                hit.mask.CopyFrom(self.masker.mask(subject))
            if self.palette_size:
                hit.palette.CopyFrom(contents.colors(subject, self.palette_size))
        except (NotFoundError, UnreadablePictureError) as error:
            hit.error.CopyFrom(status.item_error(error))
        return hit


def _message(hit: Hit) -> search_pb2.Hit:
    record = hit.record
    message = search_pb2.Hit(
        id=record.id,
        distance=hit.distance,
        feature_distances=hit.feature_distances,
        width=record.width,
        height=record.height,
    )
    values.fill(message.metadata, record.metadata)
    return message
