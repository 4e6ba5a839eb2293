"""Masks, cut-outs and new backgrounds."""

import numpy as np

from lookalike.v1 import mask_pb2
from lookalike_server.enrichment.cache import ResultCache
from lookalike_server.enrichment.subjects import Subject
from lookalike_server.messages import parsing, replies
from lookalike_vision import decoding, portraits
from lookalike_vision.errors import InvalidInputError

_NO_PIXELS = np.zeros((1, 1, 3), np.uint8)
"""Holds the place of a backdrop until its size is known."""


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
