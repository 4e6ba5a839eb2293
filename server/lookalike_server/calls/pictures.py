"""The RPCs on pictures that are sent or stored."""

from functools import partial

from lookalike.v1 import collage_pb2, crop_pb2, mask_pb2, ocr_pb2, palette_pb2, relations_pb2, tag_pb2
from lookalike_core.errors import InvalidInputError
from lookalike_server.calls.base import Calls
from lookalike_server.enrichment import contents, crops
from lookalike_server.enrichment.collages import Collager
from lookalike_vision.collage import rank_weights


class PictureCalls(Calls):
    def crop(self, request: crop_pb2.CropRequest) -> crop_pb2.CropResponse:
        cropper, picture = crops.Cropper(request.options, self._cache), self._picture(request.source)
        reply = crop_pb2.CropResponse()
        self._pool.run(partial(cropper.fill, picture), reply.crops)
        reply.width, reply.height = picture.size
        return reply

    def saliency(self, request: crop_pb2.SaliencyRequest) -> crop_pb2.SaliencyResponse:
        return self._pool.run(
            partial(crops.saliency, request, cache=self._cache), self._picture(request.source)
        )

    def mask(self, request: mask_pb2.MaskRequest) -> mask_pb2.Mask:
        return self._pool.run(self._masker(request.options).mask, self._picture(request.source))

    def collage(self, request: collage_pb2.CollageRequest) -> collage_pb2.Collage:
        count, collager = len(request.sources), Collager(request.options, self._pool.map)
        collager.options.require_room(count)
        if len(request.weights) not in ((0,) if request.by_rank else (0, count)):
            raise InvalidInputError(
                f"there are {len(request.weights)} weights for {count} pictures: give one each, or none"
            )
        usual = rank_weights(count, collager.options.layout) if request.by_rank else [1] * count
        return collager.make([self._picture(source) for source in request.sources], request.weights or usual)

    def palette(self, request: palette_pb2.PaletteRequest) -> palette_pb2.Palette:
        return self._pool.run(partial(contents.colors, count=request.count), self._picture(request.source))

    def relations(self, request: relations_pb2.RelationsRequest) -> relations_pb2.Relations:
        return self._pool.run(contents.Relater(request.options).describe, self._picture(request.source))

    def ocr(self, request: ocr_pb2.OcrRequest) -> ocr_pb2.PictureText:
        return self._pool.run(contents.text, self._picture(request.source))

    def tag(self, request: tag_pb2.TagRequest) -> tag_pb2.TagResponse:
        return self._pool.run(partial(contents.tags, labels=request.labels), self._picture(request.source))
