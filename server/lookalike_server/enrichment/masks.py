"""Masks, cut-outs, new backgrounds and packshots."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache
from typing import TypeAlias

import numpy as np
import zstandard

from lookalike.v1 import mask_pb2
from lookalike_core.arrays import Pixels
from lookalike_core.errors import InvalidInputError
from lookalike_core.limits import require_between
from lookalike_server import memory
from lookalike_server.enrichment import drawing
from lookalike_server.enrichment.cache import ResultCache
from lookalike_server.enrichment.pictures import SourcePicture
from lookalike_server.messages import parsing, replies
from lookalike_vision import decoding, masks, portraits
from lookalike_vision.geometry import Box, Size
from lookalike_vision.masks import Output, PortraitOptions, Segmentation
from lookalike_vision.masks.matting import WORKING_PIXELS
from lookalike_vision.masks.packshot import fitting_scale
from lookalike_vision.masks.rendering import alpha_of, draw, visible_box
from lookalike_vision.masks.trimap import read_trimap, resized
from lookalike_vision.models import Models

_Decode: TypeAlias = Callable[[int], decoding.Picture]
"""Gives the picture within a long side."""
_Alpha: TypeAlias = Callable[[decoding.Picture], Pixels]

_LEAST_BOX_SIDE = 200
"""The least long side of the alpha that gives the box."""
_SUBJECT_SIDE = 1600
"""The long side at which a subject is looked for. One of several may be a small part of the picture."""
_PLAIN_OUTPUTS = frozenset({Output.ALPHA, Output.MASK, Output.TRIMAP, Output.CUTOUT})
_PLAIN_PIXEL_BYTES, _PIXEL_BYTES = 8, 20
"""For each drawn pixel, beside the decode. A background, and the encoders of WebP and AVIF, take the more."""
_PEOPLE_BYTES, _SUBJECT_BYTES = 12 * 2**20, 60 * 2**20
"""The working memory of the networks and of the steps around them."""
_MATTING_BYTES = 110
"""For each pixel of the copy that the matting network sees."""
_NO_PIXELS = np.zeros((1, 1, 3), np.uint8)
"""A placeholder for the backdrop until its size is known."""


class Masker:
    """Answers one ``MaskOptions`` for any number of pictures."""

    def __init__(
        self,
        options: mask_pb2.MaskOptions,
        backdrop: SourcePicture | None,
        cache: ResultCache,
        trimap: SourcePicture | None,
    ) -> None:
        self._long_side = options.long_side or None
        self._box_side = min(max(self._long_side or masks.SEGMENT_SIDE, _LEAST_BOX_SIDE), masks.SEGMENT_SIDE)
        self._backdrop, self._trimap, self._cache = backdrop, trimap, cache
        self._outputs = _outputs(options, has_backdrop=backdrop is not None)
        self._pick = _pick(options)
        of = parsing.choice(options.Of, options.of)
        if trimap and self._pick is not None:
            raise InvalidInputError("a trimap outlines the subject itself: give no box or point with it")
        # A packshot is nearly always of a product, so it looks for people only when told to.
        implied = of is None and options.OUTPUT_PACKSHOT in options.outputs
        self._any_subject = of == "subject" or implied or self._pick is not None
        self._format = parsing.image_format(options.format) or "png"
        if self._format == "jpeg" and options.OUTPUT_CUTOUT in options.outputs:
            raise InvalidInputError("JPEG can't hold a cut-out's transparency: ask for PNG or WebP")
        settings = tuple(
            (one.output, one.blur, one.color, one.packshot_size, one.packshot_margin) for one in self._outputs
        )
        backdrop_key, trimap_key = (one and one.key(one.data()) for one in (backdrop, trimap))
        self._trimap_key = trimap_key and (trimap_key, self._long_side)
        self._key = settings, self._long_side, self._format, backdrop_key, trimap_key

    def mask(self, source: SourcePicture) -> mask_pb2.Mask:
        data = source.data()
        models = source.models.including(
            ["matting", *(masks.SUBJECT_MODELS if self._any_subject else ["portrait_context"])]
        )
        pick = self._pick or (source.focus if self._any_subject else None)
        is_rough = self._any_subject and self._pick is None and source.has_rough_focus()
        key = source.key(data), *models.paths.values(), self._any_subject, pick, is_rough

        def make() -> mask_pb2.Mask:
            size = decoding.measure(data)
            decoded = cache(lambda long_side: decoding.decode(data, long_side))

            def decode(long_side: int) -> decoding.Picture:
                # A large file takes nearly as long to decode small, so the subject's copy serves again.
                if self._any_subject and 2 * long_side <= _SUBJECT_SIDE < max(size):
                    return decoded(_SUBJECT_SIDE).resized(size.within(long_side))
                return decoded(min(long_side, max(size)))

            with self._reserve_memory(data, size):
                regions = None
                if self._trimap:
                    long_side = max(masks.SEGMENT_SIDE, min(self._long_side or max(size), max(size)))
                    regions = read_trimap(decoding.decode(self._trimap.data(), long_side), size)
                    found = Segmentation(resized(regions, size.within(masks.SEGMENT_SIDE)))
                else:
                    # Cached apart from the outputs, which a client may ask for one by one. So is the alpha.
                    kept = self._cache.get_bytes(
                        (Segmentation, key), lambda: self._segment(models, decode, pick, is_rough).to_bytes()
                    )
                    found = Segmentation.from_bytes(kept)

                def alpha(picture: decoding.Picture) -> Pixels:
                    shape = picture.pixels.shape[:2]
                    packed = self._cache.get_bytes(
                        (Output.ALPHA, key, shape, self._trimap_key),
                        lambda: zstandard.compress(
                            alpha_of(models["matting"], found, picture, regions).tobytes(), 1
                        ),
                    )
                    return np.frombuffer(zstandard.decompress(packed), np.uint8).reshape(shape)

                return self._draw(found, size, decode, alpha)

        mask = self._cache.get(mask_pb2.Mask, (key, self._key), make)
        memory.add_to_reply(mask.ByteSize())
        return mask

    def _reserve_memory(self, data: bytes, size: Size) -> AbstractContextManager[None]:
        """Wait for the memory that the largest decode, the network and any packshot's canvas may take."""
        canvases = [one.packshot_size for one in self._outputs if one.output == Output.PACKSHOT]
        long_side = _SUBJECT_SIDE if self._any_subject else masks.SEGMENT_SIDE
        if self._outputs:
            long_side = max(long_side, max(size) if any(canvases) else self._long_side or max(size))
        drawn = size.within(long_side)
        more = (_SUBJECT_BYTES if self._any_subject else _PEOPLE_BYTES) + sum(
            drawing.PIXEL_BYTES * (math.prod(canvas) if canvas else max(drawn) ** 2) for canvas in canvases
        )
        is_plain = self._format not in ("webp", "avif") and all(
            one.output in _PLAIN_OUTPUTS for one in self._outputs
        )
        pixels, pixel_bytes = math.prod(drawn), _PLAIN_PIXEL_BYTES if is_plain else _PIXEL_BYTES
        # Matting has ended before the outputs are drawn, so it can use the half that they will take.
        more += max(0, _MATTING_BYTES * min(pixels, WORKING_PIXELS) - pixel_bytes // 2 * pixels)
        return drawing.reserve_memory(data, drawn, pixel_bytes=pixel_bytes + more / pixels)

    def _segment(self, models: Models, decode: _Decode, pick: masks.Pick, is_rough: bool) -> Segmentation:
        if self._any_subject:
            backbone, decoder = (models[name] for name in masks.SUBJECT_MODELS)
            if is_rough and isinstance(pick, Box):
                return masks.segment_around(backbone, decoder, decode(_SUBJECT_SIDE), pick)
            return masks.segment_subject(backbone, decoder, decode(_SUBJECT_SIDE), pick)
        pixels = decode(masks.SEGMENT_SIDE).pixels
        return portraits.segment(
            models["portrait"], pixels, models.see(pixels), context=models["portrait_context"]
        )

    def _draw(self, found: Segmentation, size: Size, decode: _Decode, alpha: _Alpha) -> mask_pb2.Mask:
        if box := found.box(size):
            # Matting adds hair and leaves, and clears a trimap's grey, so the box is that of an alpha.
            box = visible_box(alpha(decode(self._box_side)), size) or box
        confidence = round(found.confidence, 3) if box else 0
        mask = mask_pb2.Mask(found=found.found, box=box and replies.box(box), confidence=confidence)
        for options in self._outputs:
            long_side = self._long_side or max(size)
            if options.output == Output.PACKSHOT and options.packshot_size:
                scale = fitting_scale(
                    box.size if box else size, options.packshot_size, options.packshot_margin
                )
                long_side = max(masks.SEGMENT_SIDE, math.ceil(scale * max(size)))
            picture = decode(long_side)
            if options.output == Output.PICTURE and self._backdrop:
                behind = decoding.decode(self._backdrop.data(), 2 * max(picture.pixels.shape))
                options = replace(options, backdrop=behind.pixels)
            pixels = draw(found, picture, alpha(picture), options)
            if options.output == Output.PACKSHOT and not options.packshot_size and self._long_side:
                pixels = decoding.resize(pixels, Size(len(pixels), len(pixels)).within(self._long_side))
            mask.images.append(replies.encoded(pixels, self._format))
        return mask


def _outputs(options: mask_pb2.MaskOptions, *, has_backdrop: bool) -> list[PortraitOptions]:
    require_between("the number of outputs", len(options.outputs), 0, len(Output))
    known = {number: name for name, number in options.Output.items() if number}
    if not known.keys() >= set(options.outputs) or len(set(options.outputs)) < len(options.outputs):
        raise InvalidInputError(
            f"each output of a mask must be specified, and only once, as one of {', '.join(known.values())}"
        )
    given = parsing.given_fields(options, "blur", "packshot_margin")
    if options.HasField("packshot_size"):
        given["packshot_size"] = Size(options.packshot_size.width, options.packshot_size.height)
    color, backdrop = parsing.color(options.color), _NO_PIXELS if has_backdrop else None
    return [
        PortraitOptions(
            Output[known[number].removeprefix("OUTPUT_")], color=color, backdrop=backdrop, **given
        )
        for number in options.outputs
    ]


def _pick(options: mask_pb2.MaskOptions) -> masks.Pick:
    if options.HasField("point"):
        return masks.Point(options.point.x, options.point.y)
    return parsing.box(options.box) if options.HasField("box") else None
