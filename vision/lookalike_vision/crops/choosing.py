"""Chooses crop boxes from a scene alone: no pixels and no model."""

import math
from collections.abc import Sequence
from itertools import islice, starmap
from typing import NamedTuple

from lookalike_core import limits
from lookalike_vision.crops.importance import importance_of
from lookalike_vision.crops.options import Aspect, Crop, CropOptions, require_aspect
from lookalike_vision.crops.regions import (
    foreground_regions,
    kept_regions,
    ranked_faces,
    salient_box,
    subject_box,
)
from lookalike_vision.crops.sliding import SlidingWindow, Span, slide
from lookalike_vision.geometry import Box, Size
from lookalike_vision.scene import Scene

_DEFAULTS = CropOptions()


class _Unplaced(NamedTuple):
    """A crop whose size is known, but whose position along one axis is still to be chosen."""

    window: SlidingWindow
    fixed: int
    """Where it starts on the other axis."""
    size: Size


def choose_crops(
    scene: Scene, size: Size, aspects: Sequence[Aspect | None], options: CropOptions = _DEFAULTS
) -> list[Crop]:
    """A crop for each aspect ratio, in pixels of a picture of ``size``. None gives the salient box."""
    return choose_many([(scene, size)], aspects, options)[0]


def choose_many(
    pictures: Sequence[tuple[Scene, Size]], aspects: Sequence[Aspect | None], options: CropOptions = _DEFAULTS
) -> list[list[Crop]]:
    """``choose_crops`` for each of some pictures, more quickly than one by one."""
    limits.require_between("the number of shapes", len(aspects), 0, limits.SHAPES)
    for aspect in filter(None, aspects):
        require_aspect(aspect)
    sized = iter(_placed([one for picture in pictures for one in _sized(*picture, aspects, options)]))
    return [
        [Crop(box, importance.retained(box), frame) for box, frame in islice(sized, len(aspects))]
        for importance in starmap(importance_of, pictures)
    ]


def largest_boxes(pictures: Sequence[tuple[Scene, Size]], aspects: Sequence[Aspect]) -> list[Box]:
    """For each picture, the box of its default crop to an aspect ratio of its own."""
    each = zip(pictures, aspects, strict=True)
    return [box for box, _ in _placed([_sized(*one, [aspect], _DEFAULTS)[0] for one, aspect in each])]


def _placed(sized: Sequence[tuple[Box, Box] | _Unplaced]) -> list[tuple[Box, Box]]:
    """Each crop's box and frame, once those that lack a position have one."""
    starts = iter(slide([one.window for one in sized if isinstance(one, _Unplaced)]))
    placed = []
    for one in sized:
        if isinstance(one, _Unplaced):
            corner = (one.fixed, next(starts)) if one.window.axis else (next(starts), one.fixed)
            one = (Box(*corner, *one.size),) * 2
        placed.append(one)
    return placed


def _sized(
    scene: Scene, size: Size, aspects: Sequence[Aspect | None], options: CropOptions
) -> list[tuple[Box, Box] | _Unplaced]:
    """For each aspect ratio, a finished box and frame, or a box that is yet to be positioned."""
    kept = kept_regions((*options.keep, scene.focus) if scene.focus else options.keep, size)
    faces, bystanders = ranked_faces(scene, size)
    shown = kept if scene.focus else kept + faces + (foreground_regions(scene, size) if options.pad else [])
    whole = salient = Box(0, 0, *size)
    if options.method == "zoom" or (None in aspects and options.method != "center"):
        salient = salient_box(scene, size, options, shown)
    target = salient if options.method == "zoom" else whole
    protected = None  # What must be padded rather than cut.
    if options.pad:
        protected = salient if options.method == "zoom" else subject_box(scene, size, shown)

    sized: list[tuple[Box, Box] | _Unplaced] = []
    for aspect in aspects:
        if aspect is None:
            sized.append((salient, salient))
            continue
        largest = size.cropped_to(aspect)
        if options.method == "center":
            sized.append((whole.centered(largest),) * 2)
        elif protected and (protected.width > largest.width or protected.height > largest.height):
            sized.append(_padded(protected, size, aspect))
        else:
            # Grow the target to the aspect ratio. If the picture is too small for that, take the largest.
            box = _covering(target.size, aspect)
            if box.width <= size.width and box.height <= size.height:
                axis = int(box.height > target.height)
                fixed = target[1 - axis]
            else:
                box, axis, fixed = largest, int(largest.height < size.height), 0
            # Hold all of the protected box or the target if it fits, and otherwise the regions in it.
            held = protected or target
            start, end = held[axis], held[axis] + held.size[axis]
            if end - start <= box[axis]:
                required = [[Span(start, end, start, end)]]
            else:
                required = [[region[axis] for region in group] for group in (kept, faces, bystanders)]
            importance = importance_of(scene, size)
            cumulative = importance.cumulative(axis, (fixed, fixed + box[1 - axis]))
            window = SlidingWindow(axis, size[axis], box[axis], cumulative, importance.peaks(axis), required)
            sized.append(_Unplaced(window, fixed, box))
    return sized


def _covering(size: Size, aspect: Aspect) -> Size:
    """The smallest size of this aspect ratio that covers ``size``. One of its sides is that of ``size``."""
    scale = max(size.width / aspect[0], size.height / aspect[1])
    return Size(math.ceil(aspect[0] * scale - 0.5), math.ceil(aspect[1] * scale - 0.5))


def _padded(protected: Box, size: Size, aspect: Aspect) -> tuple[Box, Box]:
    """The box and the frame of the smallest padded crop that holds ``protected``."""
    frame = _covering(protected.size, aspect)
    across = frame.width > size.width
    box = protected._replace(x=0, width=size.width) if across else protected._replace(y=0, height=size.height)
    return box, box.centered(frame)
