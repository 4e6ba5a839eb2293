"""Crops, masks, attention maps and collages. Each checks its options once, and then serves many pictures."""

import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from lookalike.v1 import collage_pb2, crop_pb2, mask_pb2, picture_pb2
from lookalike_server import parsing, replies, status
from lookalike_server.cache import ResultCache
from lookalike_server.subjects import Subject
from lookalike_vision import collage, crops, decoding, encoding, limits, portraits, scene_network
from lookalike_vision.errors import InvalidInputError, LookalikeError, NotFoundError, UnreadablePictureError
from lookalike_vision.geometry import Box, Size
from lookalike_vision.scene import Scene
from lookalike_vision.threads import CORES, stop_if_abandoned

_BLANK_SCENE = Scene(
    np.ones((2, 2), np.uint8), np.zeros((2, 2), np.uint8), np.empty((0, 4)), np.empty((0, 5, 2))
)
"""Holds the place of a picture whose file is gone."""
_NO_PIXELS = np.zeros((1, 1, 3), np.uint8)
"""Holds the place of a backdrop until its size is known."""

_canvases = threading.Semaphore(CORES)
"""Bounds the memory of collages being drawn. They can't wait in the pool that their tiles need."""


class Cropper:
    def __init__(self, options: crop_pb2.CropOptions, cache: ResultCache) -> None:
        self._aspects, self._sizes = zip(*parsing.shapes(options), strict=True)
        self._options = parsing.crop_options(options)
        self._background = parsing.color(options.background)
        self._long_side = options.long_side
        self._cache = cache
        self.format = parsing.image_format(options.format)

    def choose(self, subject: Subject) -> list[crops.Crop]:
        return crops.choose_crops(subject.scene, subject.size, self._aspects, self._options)

    def fill(self, subject: Subject, messages: Any) -> None:
        """Add to a repeated ``Crop`` field. The boxes stay there even if the pixels can't be had."""
        chosen = self.choose(subject)
        for crop in chosen:
            frame = None if crop.frame == crop.box else replies.box(crop.frame)
            messages.add(box=replies.box(crop.box), retained=crop.retained, frame=frame)
        if self.format:
            sizes = [
                size or crop.frame.size.within(self._long_side or max(crop.frame.size))
                for crop, size in zip(chosen, self._sizes, strict=True)
            ]
            pixels = sum(size.width * size.height for size in sizes)
            limits.require_between(
                "the pixel count of one picture's crops", pixels, 0, limits.RENDERED_PIXELS
            )
            data = subject.data()
            for message, crop, size in zip(messages, chosen, sizes, strict=True):
                stop_if_abandoned()
                message.image.CopyFrom(self._rendered(subject.key(data), data, crop, size, self.format))

    def _rendered(
        self, key: bytes, data: bytes, crop: crops.Crop, size: Size, format: encoding.Format
    ) -> picture_pb2.Image:
        return self._cache.get(
            picture_pb2.Image,
            (key, crop, size, format, self._background),
            lambda: replies.image(
                crops.render_crop(data, crop, size, format, self._background), format, size
            ),
        )


class Masker:
    def __init__(self, options: mask_pb2.MaskOptions, backdrop: Subject | None, cache: ResultCache) -> None:
        self._long_side = options.long_side or None
        self._options, self._backdrop = options, backdrop
        self._outputs = parsing.portrait_options(options, _NO_PIXELS if backdrop else None)
        self._format = parsing.image_format(options.format) or "png"
        if self._format == "jpeg" and options.OUTPUT_CUTOUT in options.outputs:
            raise InvalidInputError("JPEG can't hold a cut-out's transparency: ask for PNG or WebP")
        self._cache = cache
        settings = tuple((one.output, one.matting, one.blur, one.color) for one in self._outputs)
        self._key = settings, self._long_side, self._format, backdrop and backdrop.key(backdrop.data())

    def mask(self, subject: Subject) -> mask_pb2.Mask:
        data = subject.data()
        key = subject.key(data), *subject.models.paths.values(), self._key
        return self._cache.get(mask_pb2.Mask, key, lambda: self._make(subject, data))

    def _make(self, subject: Subject, data: bytes) -> mask_pb2.Mask:
        wanted = self._long_side if self._outputs else 1
        seen = decoding.decode(data, wanted and max(wanted, portraits.SEGMENT_SIDE))
        people = portraits.segment(subject.models["portrait"], seen.pixels, subject.models.see(seen.pixels))
        box = people.box(seen.size)
        shown = seen.shrunk(self._long_side) if self._long_side else seen
        outputs = self._outputs
        if self._backdrop:
            behind = decoding.decode(self._backdrop.data(), 2 * max(shown.pixels.shape))
            outputs = parsing.portrait_options(self._options, behind.pixels)
        images = [
            replies.encoded(portraits.render(people, shown, output), self._format) for output in outputs
        ]
        return mask_pb2.Mask(found=people.found, box=box and replies.box(box), images=images)


class Collager:
    def __init__(self, options: collage_pb2.CollageOptions, map: Callable[..., Iterable[Any]]) -> None:
        self.options = parsing.collage_options(options)
        self._format = parsing.image_format(options.format)
        self._map = map

    def make(self, subjects: Sequence[Subject], weights: Sequence[float]) -> collage_pb2.Collage:
        self.options.require_room(len(subjects))
        errors: dict[Subject, LookalikeError] = {}

        def unless_gone(subject: Subject, get: Callable[[], Any]) -> Any:
            try:
                return get()
            except NotFoundError as error:
                errors[subject] = error
                return None
            except UnreadablePictureError as error:
                raise UnreadablePictureError(f"picture {subjects.index(subject) + 1}: {error}") from None

        if unseen := [one for one in subjects if self.options.crops and one.known_scene is None]:
            list(self._map(lambda one: unless_gone(one, lambda: one.scene), unseen))
        items = [
            collage.Item(
                unless_gone(one, partial(getattr, one, "size")), one.known_scene or _BLANK_SCENE, weight
            )
            for one, weight in zip(subjects, weights, strict=True)
        ]
        arranged = collage.arrange(items, self.options)
        reply = collage_pb2.Collage(width=arranged.size.width, height=arranged.size.height)
        if self._format:
            sources = [partial(unless_gone, one, one.data) for one in subjects]
            with _canvases:
                drawn = collage.render(arranged, sources, map=self._map)
                reply.image.CopyFrom(replies.encoded(drawn, self._format))
        for subject, tile in zip(subjects, arranged.tiles, strict=True):
            error = status.item_error(errors[subject]) if subject in errors else None
            reply.tiles.add(
                id=subject.id, box=replies.box(tile.box), crop=replies.box(tile.crop), error=error
            )
        return reply


def saliency(
    request: crop_pb2.SaliencyRequest, subject: Subject, cache: ResultCache
) -> crop_pb2.SaliencyResponse:
    format = parsing.image_format(request.format)
    scene, size = subject.scene, subject.size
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
        long_side = request.long_side or max(size)
        if request.overlay:
            chosen = Cropper(request.crop, cache).choose(subject) if request.HasField("crop") else []
            pixels = crops.draw_overlay(
                decoding.decode(subject.data(), long_side).pixels, scene, size, chosen
            )
        else:
            pixels = scene_network.attention_map(scene, size.within(long_side))
        reply.image.CopyFrom(replies.encoded(pixels, format))
    return reply
