"""What a search can add to its hits: crops, masks, palettes, text, relationships and a collage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lookalike.v1 import collage_pb2, search_pb2
from lookalike_core.errors import NotFoundError, UnreadablePictureError
from lookalike_core.threads import PixelPool, stop_if_abandoned
from lookalike_server.enrichment import contents
from lookalike_server.enrichment.collages import Collager
from lookalike_server.enrichment.contents import Relater
from lookalike_server.enrichment.crops import Cropper
from lookalike_server.enrichment.masks import Masker
from lookalike_server.enrichment.pictures import SourcePicture
from lookalike_server.messages import status
from lookalike_vision.collage import rank_weights

_CROPPED_TOGETHER = 32


@dataclass(frozen=True)
class Enricher:
    """What one search asked for, with its options checked."""

    cropper: Cropper | None
    masker: Masker | None
    collager: Collager | None
    relater: Relater | None
    palette_size: int
    each_object: bool
    with_text: bool
    pool: PixelPool | None
    """None if no file is read, since the work is then quicker than handing it to another thread."""

    def additions(self, pictures: Sequence[SourcePicture]) -> Iterator[search_pb2.Hit]:
        """For each picture, a ``Hit`` with only the added fields. Nothing if only a collage was asked for."""
        if not (self.cropper or self.masker or self.relater or self.palette_size or self.with_text):
            return iter(())
        return (self.pool.map if self.pool else map)(self._additions, self._with_crops_chosen(pictures))

    def collage(self, pictures: Sequence[SourcePicture]) -> collage_pb2.Collage | None:
        if not self.collager or not pictures:
            return None
        return self.collager.make(pictures, rank_weights(len(pictures), self.collager.options.layout))

    def _with_crops_chosen(self, pictures: Sequence[SourcePicture]) -> Iterator[SourcePicture]:
        for start in range(0, len(pictures), _CROPPED_TOGETHER):
            some = pictures[start : start + _CROPPED_TOGETHER]
            if self.cropper:
                self.cropper.choose_ahead(some)
            yield from some

    def _additions(self, picture: SourcePicture) -> search_pb2.Hit:
        stop_if_abandoned()
        hit = search_pb2.Hit()
        try:
            if self.relater:
                hit.relations.CopyFrom(self.relater.describe(picture))
            if self.cropper:
                self.cropper.fill(picture, hit.crops)
            if self.masker:
                hit.mask.CopyFrom(self.masker.mask(picture))
            if self.palette_size:
                hit.palette.CopyFrom(contents.colors(picture, self.palette_size))
            if self.with_text:
                hit.ocr.CopyFrom(contents.text(picture))
        except (NotFoundError, UnreadablePictureError) as error:
            hit.error.CopyFrom(status.item_error(error))
        return hit
