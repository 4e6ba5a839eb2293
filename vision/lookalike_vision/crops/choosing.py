"""Chooses crop boxes from a scene alone: no pixels and no model."""

import math
from collections.abc import Sequence

from lookalike_vision import limits
from lookalike_vision.crops.model import Aspect, Crop, CropOptions, require_aspect
from lookalike_vision.crops.regions import Region, kept_regions, ranked_faces, salient_box, subject_box
from lookalike_vision.crops.sliding import Span, slide
from lookalike_vision.crops.worth import Worth
from lookalike_vision.geometry import Box, Size
from lookalike_vision.scene import Scene

_DEFAULTS = CropOptions()


def choose_crops(
    scene: Scene, size: Size, aspects: Sequence[Aspect | None], options: CropOptions = _DEFAULTS
) -> list[Crop]:
    """A crop for each shape, in pixels of a picture of ``size``. The shape None gives the salient box."""
    limits.require_between("the number of shapes", len(aspects), 0, limits.SHAPES)
    worth = Worth(scene, size)
    kept, (faces, bystanders) = kept_regions(options.keep, size), ranked_faces(scene, size)
    whole = salient = Box(0, 0, *size)
    if options.method == "zoom" or (None in aspects and options.method != "center"):
        salient = salient_box(scene, size, options, kept + faces)
    target = salient if options.method == "zoom" else whole
    uncut = None
    if options.pad:
        uncut = salient if options.method == "zoom" else subject_box(scene, size, kept + faces)

    crops = []
    for aspect in aspects:
        if aspect is None:
            box = frame = salient
        else:
            require_aspect(aspect)
            window = _largest(size, aspect)
            if options.method == "center":
                box = frame = _centred(window, whole)
            elif uncut and (uncut.width > window.width or uncut.height > window.height):
                box, frame = _padded(uncut, size, aspect)
            else:
                box = frame = _placed(worth, size, aspect, target, uncut or target, (kept, faces, bystanders))
        crops.append(Crop(box, worth.retained(box), frame))
    return crops


def _largest(size: Size, aspect: Aspect) -> Size:
    scale = min(size.width / aspect[0], size.height / aspect[1])
    return Size(max(1, round(aspect[0] * scale)), max(1, round(aspect[1] * scale)))


def _covering(size: Size, aspect: Aspect) -> Size:
    """The smallest size of the shape that covers ``size``. One of its sides is that of ``size``."""
    scale = max(size.width / aspect[0], size.height / aspect[1])
    return Size(math.ceil(aspect[0] * scale - 0.5), math.ceil(aspect[1] * scale - 0.5))


def _centred(size: Size, on: Box) -> Box:
    return Box(on.x + (on.width - size.width) // 2, on.y + (on.height - size.height) // 2, *size)


def _placed(
    worth: Worth, size: Size, aspect: Aspect, target: Box, uncut: Box, regions: Sequence[Sequence[Region]]
) -> Box:
    """Grow ``target`` to the shape along one axis. Where that leaves the picture, slide the largest box.

    Either way one axis is settled, and the window holds ``uncut`` along the other if it can.
    """
    window = _covering(target.size, aspect)
    if window.width <= size.width and window.height <= size.height:
        axis = int(window.height > target.height)
        fixed = target[1 - axis]
    else:
        window = _largest(size, aspect)
        axis, fixed = int(window.height < size.height), 0
    needs = [[region[axis] for region in group] for group in regions]
    start, length = uncut[axis], uncut.size[axis]
    if length <= window[axis]:
        needs = [[Span(start, start + length, start, start + length)]]
    total = worth.running_total(axis, (fixed, fixed + window[1 - axis]))
    place = slide(total, worth.cut_costs(axis), size[axis], window[axis], needs)
    return Box(fixed, place, *window) if axis else Box(place, fixed, *window)


def _padded(uncut: Box, size: Size, aspect: Aspect) -> tuple[Box, Box]:
    """The part of the picture inside the least frame of the shape around ``uncut``, and that frame."""
    frame = _covering(uncut.size, aspect)
    across = frame.width > size.width
    box = uncut._replace(x=0, width=size.width) if across else uncut._replace(y=0, height=size.height)
    return box, _centred(frame, box)
