"""Pictures that everyday photos lack: products laid on a scene, catalogue pages, and shelves."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from scipy import ndimage

from lookalike_core.arrays import Pixels
from lookalike_training.detector.labelling import Labelled, unlabelled
from lookalike_training.sampling import pick
from lookalike_training.subject.composites import made_up_object
from lookalike_vision.decoding import Picture
from lookalike_vision.geometry import Box, Size
from lookalike_vision.masks.subject import SUBJECT_MODELS, segment_subject
from lookalike_vision.models import Models
from lookalike_vision.relations.boxes import iou
from lookalike_vision.shrinking import shrink, size_of

_SIZES = (Size(336, 252), Size(336, 252), Size(252, 336), Size(294, 294), Size(392, 224))
_SMALLEST_CUT_OUT = 45


class Thing(NamedTuple):
    pixels: Pixels
    mask: Pixels
    kind: int = 0


def cut_outs(photos: Sequence[Labelled], most: int) -> list[Thing]:
    """Whole things that the teacher is sure of, outlined by the subject network."""
    models, things = Models({}).including(SUBJECT_MODELS), list[Thing]()
    backbone, decoder = (models[name] for name in SUBJECT_MODELS)
    for photo in photos:
        size = size_of(photo.pixels)
        sides = (photo.boxes[:, 2:] - photo.boxes[:, :2]) * size
        whole = (np.abs(photo.boxes - 0.5) < 0.49).all(axis=1) & (sides.min(axis=1) > _SMALLEST_CUT_OUT)
        for at in np.flatnonzero(whole & (photo.certainties > 0.9))[:2]:
            edges = photo.boxes[at]
            box = Box.from_relative(tuple(edges.tolist()), size)
            mask = segment_subject(backbone, decoder, Picture(photo.pixels, None, size), box).whole(size)
            if mask[box.slices].mean() > 110:
                things.append(Thing(photo.pixels[box.slices], mask[box.slices], int(photo.kinds[at])))
        if len(things) >= most:
            break
    return things


def composite(rng: Generator, photos: Sequence[Labelled], things: Sequence[Thing]) -> Labelled:
    size, behind = pick(rng, _SIZES), pick(rng, photos)
    pixels = behind.pixels
    if rng.random() < 0.25:
        pixels = shrink(pixels, size_of(pixels).within(int(rng.integers(60, 200))))
    scene = behind._replace(pixels=cv2.resize(pixels, size))
    choice = rng.random()
    if choice < 0.2:
        return _shelves(rng, scene.pixels, photos, things)
    if is_page := choice < 0.32:
        colour = rng.uniform(0, 255, 3) if rng.random() < 0.4 else np.full(3, 255)
        scene = unlabelled(np.full_like(scene.pixels, colour))
    are_tiles, count = rng.random() < 0.35 and not is_page, rng.choice((1, 1, 1, 2, 3, 3, 4, 5, 6))
    largest = rng.uniform(*((0.6, 0.99) if count == 1 else (0.2, 0.6))) * min(size)
    placed = np.zeros((0, 4))
    for _ in range(20 * count):
        thing = _any_thing(rng, photos, things)
        thing = _tilted(rng, thing) if rng.random() < 0.25 else thing
        thing = _as_tile(rng, thing) if are_tiles else thing
        length = largest * rng.uniform(0.7, 1)
        width, height = (math.ceil(side / max(thing.mask.shape) * length) for side in size_of(thing.mask))
        x, y = rng.integers((size.width - width + 1, size.height - height + 1)).tolist()
        box = Box(x, y, width, height)
        if not (iou(edges := np.array(box.to_relative(size)), placed) > 0.04).any():
            scene, placed = _drawn(scene, thing, box), np.vstack([placed, edges])
        if len(placed) == count:
            break
    return scene


def _shelves(rng: Generator, pixels: Pixels, photos: Sequence[Labelled], things: Sequence[Thing]) -> Labelled:
    """Rows of things that touch, often several of one, before a dim wall."""
    size, rows = size_of(pixels), int(rng.integers(1, 4))
    wall = cv2.resize(shrink(pixels, Size(4, 4)), size) * rng.uniform(0.2, 1.1)
    scene = unlabelled(wall.clip(0, 255).astype(np.uint8))
    board = rng.uniform(60, 255) + rng.uniform(-20, 0, 3)
    for row in range(rows):
        floor, x = round((row + 0.88) * size.height / rows), int(rng.integers(12))
        scene.pixels[floor : floor + size.height // (9 * rows)] = board
        while x < size.width:
            thing = _any_thing(rng, photos, things, packets=0.65)
            height = round(rng.uniform(0.55, 0.85) * size.height / max(rows, 1.4))
            width = min(max(8, height * thing.mask.shape[1] // thing.mask.shape[0]), size.width // 3)
            for _ in range(rng.choice((1, 1, 2, 3))):
                if x + width <= size.width:
                    scene = _drawn(scene, thing, Box(x, floor - height, width, height))
                x += width + int(rng.choice((0, 1, 3, 10)))
    return scene


def _any_thing(
    rng: Generator, photos: Sequence[Labelled], things: Sequence[Thing], packets: float = 0.4
) -> Thing:
    skin, choice = pick(rng, photos).pixels, rng.random()
    if choice < packets or not things:
        return _packet(rng, photos, things)
    if choice < packets + 0.15:
        return _fruit(rng, skin)
    pixels, mask, kind = pick(rng, things)
    step = -1 if rng.random() < 0.5 else 1
    return Thing(pixels[:, ::step].copy(), mask[:, ::step].copy(), kind)


def _packet(rng: Generator, photos: Sequence[Labelled], things: Sequence[Thing]) -> Thing:
    """A printed box, or a tall carton with a gable, several panels and a picture of what it holds."""
    skins = (photos[at].pixels for at in rng.integers(len(photos), size=rng.choice((1, 2, 2, 3))))
    panels = [Thing(*made_up_object(rng, skin, np.zeros((1, 1), np.uint8))) for skin in skins]
    if len(panels) == 1:
        return panels[0]
    width, gable = int(rng.integers(80, 140)), int(rng.integers(40))
    pixels = cv2.resize(np.vstack([cv2.resize(one.pixels, (120, 120)) for one in panels]), (width, 260))
    tint = rng.uniform(0.5, 1)
    pixels = cv2.addWeighted(pixels, tint, np.full_like(pixels, pixels[0, -1]), 1 - tint, 0)
    if things and rng.random() < 0.6:
        contents, side = pick(rng, things), int(0.7 * width)
        _drawn(unlabelled(pixels), contents, Box(width // 7, int(rng.integers(40, 260 - side)), side, side))
    mask = np.zeros((260, width), np.uint8)
    outline = [(0, 260), (0, gable), (gable // 2, 0), (width - gable // 3, 0), (width, gable), (width, 260)]
    cv2.fillPoly(mask, [np.array(outline)], (255,))
    return Thing(pixels, mask)


def _tilted(rng: Generator, thing: Thing) -> Thing:
    angle = rng.normal(0, 14)
    pixels, mask = (ndimage.rotate(plane, angle, order=1) for plane in thing[:2])
    tight = Box(*cv2.boundingRect(mask)).slices
    return Thing(pixels[tight], mask[tight], thing.kind)


def _fruit(rng: Generator, skin: Pixels) -> Thing:
    """A shaded, mottled ellipsoid of one colour, at any angle."""
    places = np.dstack(np.meshgrid(*[np.linspace(-1, 1, 100)] * 2))
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 180), 1)[:, :2]
    squares = ((places @ turn / (1, rng.choice((1, 0.9, 0.7, 0.3)))) ** 2).sum(axis=2)
    light = 0.55 + 0.45 * np.sqrt((1 - squares).clip(0)) + places @ rng.uniform(-0.15, 0.15, 2)
    colour = cv2.cvtColor(np.array([[rng.uniform((0, 60, 70), (50, 255, 255))]], np.uint8), cv2.COLOR_HSV2RGB)
    pixels = light[..., None] * (0.88 * colour + 0.12 * cv2.resize(skin, (100, 100)))
    mask = (squares < 1) * np.uint8(255)
    tight = Box(*cv2.boundingRect(mask)).slices
    return Thing(pixels.clip(0, 255).astype(np.uint8)[tight], mask[tight])


def _as_tile(rng: Generator, thing: Thing) -> Thing:
    """As a whole catalogue picture: mostly on a white square, and otherwise with what lay around it."""
    if rng.random() < 0.15:
        return thing._replace(mask=np.full_like(thing.mask, 255))
    side = round(max(thing.mask.shape) * rng.uniform(1, 1.2))
    tile = unlabelled(np.full((side, side, 3), 255, np.uint8))
    _drawn(tile, thing, Box(0, 0, side, side).centered(size_of(thing.mask)))
    return Thing(tile.pixels, np.full((side, side), 255, np.uint8), thing.kind)


def _drawn(scene: Labelled, thing: Thing, box: Box) -> Labelled:
    """It draws on the scene's own pixels."""
    pixels, mask = (cv2.resize(plane, box.size, interpolation=cv2.INTER_AREA) for plane in thing[:2])
    over, area = mask[..., None] / 255, scene.pixels[box.slices]
    area[:] = over * pixels + (1 - over) * area
    return scene.under(np.array(box.to_relative(size_of(scene.pixels))), thing.kind)
