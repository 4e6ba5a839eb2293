"""Crops and attention maps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lookalike.v1 import crop_pb2, picture_pb2
from lookalike_core import limits
from lookalike_core.threads import stop_if_abandoned
from lookalike_server import memory, quotas
from lookalike_server.enrichment import drawing
from lookalike_server.enrichment.cache import ResultCache
from lookalike_server.enrichment.pictures import SourcePicture
from lookalike_server.messages import parsing, replies
from lookalike_vision import crops, decoding, encoding, scene_network
from lookalike_vision.geometry import Box, Size

_CROP_BYTES = 40
"""A crop without pixels, in a reply."""


class Cropper:
    """Checks its options once, and then serves many pictures."""

    def __init__(self, options: crop_pb2.CropOptions, cache: ResultCache) -> None:
        self._aspects, self._sizes = zip(*parsing.shapes(options), strict=True)
        self._options = parsing.crop_options(options)
        self._background = parsing.color(options.background)
        self._long_side = options.long_side
        self._cache = cache
        self._chosen: dict[SourcePicture, list[crops.Crop]] = {}
        self.format = parsing.image_format(options.format)

    def choose(self, picture: SourcePicture) -> list[crops.Crop]:
        chosen = self._chosen.pop(picture, None)
        return chosen or crops.choose_crops(picture.scene, picture.size, self._aspects, self._options)

    def choose_ahead(self, pictures: Sequence[SourcePicture]) -> None:
        """Make ``choose`` quicker for those whose scenes are stored, by choosing their crops together."""
        known = [one for one in pictures if one.known_scene]
        chosen = crops.choose_many([(one.scene, one.size) for one in known], self._aspects, self._options)
        self._chosen.update(zip(known, chosen, strict=True))

    def fill(self, picture: SourcePicture, messages: Any) -> None:
        """Add to a repeated ``Crop`` field. The boxes stay there even if the pixels can't be had."""
        chosen = self.choose(picture)
        for crop in chosen:
            replies.set_box((message := messages.add(retained=crop.retained)).box, crop.box)
            if crop.frame != crop.box:
                replies.set_box(message.frame, crop.frame)
        memory.add_to_reply(_CROP_BYTES * len(chosen))
        if self.format:
            sizes = [
                size or crop.frame.size.within(self._long_side or max(crop.frame.size))
                for crop, size in zip(chosen, self._sizes, strict=True)
            ]
            pixels = sum(size.width * size.height for size in sizes)
            limits.require_between(
                "the pixel count of one picture's crops", pixels, 0, quotas.RENDERED_PIXELS
            )
            key = picture.key(data := picture.data())
            for message, crop, size in zip(messages, chosen, sizes, strict=True):
                stop_if_abandoned()
                image = self._rendered(key, data, picture.size, crop, size, self.format)
                memory.add_to_reply(image.ByteSize())
                message.image.CopyFrom(image)

    def _rendered(
        self, key: bytes, data: bytes, whole: Size, crop: crops.Crop, size: Size, format: encoding.Format
    ) -> picture_pb2.Image:
        def render() -> picture_pb2.Image:
            with drawing.reserve_memory(
                data, size, long_side=max(whole) * size.width // crop.frame.width + 1
            ):
                return replies.image(
                    crops.render_crop(data, crop, size, format, self._background), format, size
                )

        return self._cache.get(picture_pb2.Image, (key, crop, size, format, self._background), render)


def saliency(
    request: crop_pb2.SaliencyRequest, picture: SourcePicture, cache: ResultCache
) -> crop_pb2.SaliencyResponse:
    format = parsing.image_format(request.format)
    scene, size = picture.scene, picture.size
    corners = np.rint(scene.faces * (size * 2)).astype(int).tolist()
    reply = crop_pb2.SaliencyResponse(
        width=size.width,
        height=size.height,
        cells=scene.attention.tobytes(),
        grid=picture_pb2.Size(width=scene.attention.shape[1], height=scene.attention.shape[0]),
        faces=[
            replies.box(Box(left, top, right - left, bottom - top)) for left, top, right, bottom in corners
        ],
    )
    if format:
        drawn = size.within(request.long_side or max(size))
        if request.overlay:
            chosen = Cropper(request.crop, cache).choose(picture) if request.HasField("crop") else []
            with drawing.reserve_memory(data := picture.data(), drawn):
                pixels = crops.draw_overlay(decoding.decode(data, max(drawn)).pixels, scene, size, chosen)
                reply.image.CopyFrom(replies.encoded(pixels, format))
        else:
            with memory.reserve(3 * drawn.width * drawn.height):
                reply.image.CopyFrom(replies.encoded(scene_network.attention_map(scene, drawn), format))
        memory.add_to_reply(reply.image.ByteSize())
    return reply
