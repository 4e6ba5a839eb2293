"""From what a search found to its reply."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lookalike.v1 import collage_pb2, search_pb2
from lookalike_core.errors import NotFoundError, UnreadablePictureError
from lookalike_core.threads import PixelPool, stop_if_abandoned
from lookalike_indexer.queries import Hit
from lookalike_server import memory
from lookalike_server.costs import Cost
from lookalike_server.enrichment import contents
from lookalike_server.enrichment.collages import Collager
from lookalike_server.enrichment.contents import Relater
from lookalike_server.enrichment.crops import Cropper
from lookalike_server.enrichment.masks import Masker
from lookalike_server.enrichment.pictures import SourcePicture
from lookalike_server.messages import replies, status
from lookalike_vision.collage import rank_weights

_CROPPED_TOGETHER = 32


@dataclass(frozen=True)
class Presenter:
    """The enrichment that one search asked for."""

    cropper: Cropper | None
    masker: Masker | None
    collager: Collager | None
    relater: Relater | None
    palette_size: int
    cost: Cost
    pool: PixelPool

    @property
    def needs_subjects(self) -> bool:
        return bool(self.collager or self._adds_to_hits)

    @property
    def _adds_to_hits(self) -> bool:
        return bool(self.cropper or self.masker or self.relater or self.palette_size)

    def hits(self, hits: Sequence[Hit], subjects: Sequence[SourcePicture]) -> Iterator[search_pb2.Hit]:
        messages = map(_message, hits)
        if not self._adds_to_hits:
            return messages
        pairs = zip(messages, self._with_crops_chosen(subjects), strict=True)
        return (self.pool.map if self.cost is Cost.HIT_FILES else map)(self._enriched, pairs)

    def collage(self, subjects: Sequence[SourcePicture]) -> collage_pb2.Collage | None:
        if not self.collager or not subjects:
            return None
        return self.collager.make(subjects, rank_weights(len(subjects), self.collager.options.layout))

    def _with_crops_chosen(self, subjects: Sequence[SourcePicture]) -> Iterator[SourcePicture]:
        for start in range(0, len(subjects), _CROPPED_TOGETHER):
            some = subjects[start : start + _CROPPED_TOGETHER]
            if self.cropper:
                self.cropper.choose_ahead(some)
            yield from some

    def _enriched(self, pair: tuple[search_pb2.Hit, SourcePicture]) -> search_pb2.Hit:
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
    message = replies.hit(hit)
    memory.add_to_reply(message.ByteSize())
    return message
