"""Collages of sent and stored pictures."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from lookalike.v1 import collage_pb2
from lookalike_core.errors import LookalikeError, NotFoundError, UnreadablePictureError
from lookalike_core.memory import MEGABYTE, hold
from lookalike_core.threads import CORES
from lookalike_server import memory
from lookalike_server.enrichment.pictures import SourcePicture
from lookalike_server.messages import parsing, replies, status
from lookalike_vision import collage
from lookalike_vision.geometry import Size
from lookalike_vision.scene import Scene

_BLANK_SCENE = Scene(
    np.ones((2, 2), np.uint8), np.zeros((2, 2), np.uint8), np.empty((0, 4)), np.empty((0, 5, 2))
)
"""A placeholder for the scene of a picture whose file is gone."""

_GONE_SIZE = Size(1, 1)
_CANVAS_PIXEL_BYTES = 10
"""The canvas, a tile as large, the encoder's copy and the file."""

_canvases = threading.Semaphore(CORES)
"""Bounds the memory of collages being drawn. A collage can't run in the pool, since its tiles need that."""
_large_canvas, _LARGE_CANVAS_BYTES = threading.Lock(), 64 * MEGABYTE
"""Large ones take turns, since one that does not fit beside another would be refused."""


class Collager:
    def __init__(self, options: collage_pb2.CollageOptions, map: Callable[..., Iterable[Any]]) -> None:
        self.options = parsing.collage_options(options)
        self._format = parsing.image_format(options.format)
        self._map = map

    def make(self, pictures: Sequence[SourcePicture], weights: Sequence[float]) -> collage_pb2.Collage:
        self.options.require_room(len(pictures))
        errors: dict[SourcePicture, LookalikeError] = {}

        def unless_gone(picture: SourcePicture, get: Callable[[], Any]) -> Any:
            try:
                return get()
            except NotFoundError as error:
                errors[picture] = error
                return None
            except UnreadablePictureError as error:
                raise UnreadablePictureError(f"picture {pictures.index(picture) + 1}: {error}") from None

        if without_scene := [one for one in pictures if self.options.crops and one.known_scene is None]:
            list(self._map(lambda one: unless_gone(one, lambda: one.scene), without_scene))
        items = [
            collage.Item(
                unless_gone(one, partial(getattr, one, "size")) or _GONE_SIZE,
                one.known_scene or _BLANK_SCENE,
                weight,
            )
            for one, weight in zip(pictures, weights, strict=True)
        ]
        arranged = collage.arrange(items, self.options)
        reply = collage_pb2.Collage(width=arranged.size.width, height=arranged.size.height)
        if self._format:
            sources = [partial(unless_gone, one, one.data) for one in pictures]
            # The tiles wait for working memory. If the canvas held some of that, they could wait for ever.
            canvas = _CANVAS_PIXEL_BYTES * reply.width * reply.height
            with _large_canvas if canvas > _LARGE_CANVAS_BYTES else nullcontext(), _canvases:
                hold(canvas)
                drawn = collage.render(arranged, sources, map=self._map)
                reply.image.CopyFrom(replies.encoded(drawn, self._format))
                del drawn
                hold(-canvas)
            memory.add_to_reply(reply.image.ByteSize())
        for picture, tile in zip(pictures, arranged.tiles, strict=True):
            message = reply.tiles.add(id=picture.id)
            replies.set_box(message.box, tile.box)
            replies.set_box(message.crop, tile.crop)
            if picture in errors:
                message.error.CopyFrom(status.item_error(errors[picture]))
        return reply
