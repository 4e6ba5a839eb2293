"""Chooses crop boxes from a scene alone: no pixels and no model."""

import math
from collections.abc import Sequence
from itertools import islice, starmap
from typing import NamedTuple

from lookalike_core import limits
from lookalike_vision.crops.importance import Worth, worth_of
from lookalike_vision.crops.options import Aspect, Crop, CropOptions, require_aspect
from lookalike_vision.crops.regions import Region, kept_regions, ranked_faces, salient_box, subject_box
from lookalike_vision.crops.sliding import Span, Window, slide
from lookalike_vision.geometry import Box, Size
from lookalike_vision.scene import Scene

_DEFAULTS = CropOptions()


class _Sliding(NamedTuple):
    """A box whose place along one axis is still to be chosen."""

    window: Window
    fixed: int
    """Where it starts on the other axis."""
    size: Size


def choose_crops(
    scene: Scene, size: Size, aspects: Sequence[Aspect | None], options: CropOptions = _DEFAULTS
) -> list[Crop]:
    """A crop for each shape, in pixels of a picture of ``size``. The shape None gives the salient box."""
    return choose_many([(scene, size)], aspects, options)[0]


def choose_many(
    pictures: Sequence[tuple[Scene, Size]], aspects: Sequence[Aspect | None], options: CropOptions = _DEFAULTS
) -> list[list[Crop]]:
    """``choose_crops`` for each of some pictures, more quickly than one by one."""
    limits.require_between("the number of shapes", len(aspects), 0, limits.SHAPES)
    for aspect in filter(None, aspects):
        require_aspect(aspect)
    framed = iter(_settled([one for picture in pictures for one in _framed(*picture, aspects, options)]))
    return [
        [Crop(box, worth.retained(box), frame) for box, frame in islice(framed, len(aspects))]
        for worth in starmap(worth_of, pictures)
    ]


def largest_boxes(pictures: Sequence[tuple[Scene, Size]], aspects: Sequence[Aspect]) -> list[Box]:
    """For each picture, the box of its default crop to a shape of its own."""
    each = zip(pictures, aspects, strict=True)
    return [box for box, _ in _settled([_framed(*one, [aspect], _DEFAULTS)[0] for one, aspect in each])]


def _settled(framed: Sequence[tuple[Box, Box] | _Sliding]) -> list[tuple[Box, Box]]:
    """Each crop's box and frame."""
    starts = iter(slide([one.window for one in framed if isinstance(one, _Sliding)]))
    settled = []
    for one in framed:
        if isinstance(one, _Sliding):
            corner = (one.fixed, next(starts)) if one.window.axis else (next(starts), one.fixed)
            one = (Box(*corner, *one.size),) * 2
        settled.append(one)
    return settled


def _framed(
    scene: Scene, size: Size, aspects: Sequence[Aspect | None], options: CropOptions
) -> list[tuple[Box, Box] | _Sliding]:
    """For each shape its box and frame, as far as they are known before sliding."""
    kept, (faces, bystanders) = kept_regions(options.keep, size), ranked_faces(scene, size)
    whole = salient = Box(0, 0, *size)
    if options.method == "zoom" or (None in aspects and options.method != "center"):
        salient = salient_box(scene, size, options, kept + faces)
    target = salient if options.method == "zoom" else whole
    uncut = None
    if options.pad:
        uncut = salient if options.method == "zoom" else subject_box(scene, size, kept + faces)

    framed: list[tuple[Box, Box] | _Sliding] = []
    for aspect in aspects:
        if aspect is None:
            framed.append((salient, salient))
            continue
        largest = _largest(size, aspect)
        if options.method == "center":
            framed.append((_centred(largest, whole),) * 2)
        elif uncut and (uncut.width > largest.width or uncut.height > largest.height):
            framed.append(_padded(uncut, size, aspect))
        else:
            # Grow the target to the shape along one axis. If it leaves the picture, slide the largest box.
            box = _covering(target.size, aspect)
            if box.width <= size.width and box.height <= size.height:
                axis = int(box.height > target.height)
                fixed = target[1 - axis]
            else:
                box, axis, fixed = largest, int(largest.height < size.height), 0
            regions, band = (kept, faces, bystanders), (fixed, fixed + box[1 - axis])
            window = _window(
                worth_of(scene, size), axis, size[axis], box[axis], band, uncut or target, regions
            )
            framed.append(_Sliding(window, fixed, box))
    return framed


def _largest(size: Size, aspect: Aspect) -> Size:
    scale = min(size.width / aspect[0], size.height / aspect[1])
    return Size(max(1, round(aspect[0] * scale)), max(1, round(aspect[1] * scale)))


def _covering(size: Size, aspect: Aspect) -> Size:
    """The smallest size of the shape that covers ``size``. One of its sides is that of ``size``."""
    scale = max(size.width / aspect[0], size.height / aspect[1])
    return Size(math.ceil(aspect[0] * scale - 0.5), math.ceil(aspect[1] * scale - 0.5))


def _centred(size: Size, on: Box) -> Box:
    return Box(on.x + (on.width - size.width) // 2, on.y + (on.height - size.height) // 2, *size)


def _window(
    worth: Worth,
    axis: int,
    side: int,
    length: int,
    band: tuple[int, int],
    uncut: Box,
    regions: Sequence[Sequence[Region]],
) -> Window:
    """It must hold ``uncut`` if it can, and else the regions. ``band`` is its extent on the other axis."""
    start, end = uncut[axis], uncut[axis] + uncut[2 + axis]
    if end - start <= length:
        needs = [[Span(start, end, start, end)]]
    else:
        needs = [[region[axis] for region in group] for group in regions if group]
    return Window(axis, side, length, worth.running_total(axis, band), worth.peaks(axis), needs)


def _padded(uncut: Box, size: Size, aspect: Aspect) -> tuple[Box, Box]:
    """The part of the picture inside the least frame of the shape around ``uncut``, and that frame."""
    frame = _covering(uncut.size, aspect)
    across = frame.width > size.width
    box = uncut._replace(x=0, width=size.width) if across else uncut._replace(y=0, height=size.height)
    return box, _centred(frame, box)
