"""Training patches: a shape that is filled with a piece of one photo, over a piece of another."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from lookalike_core.arrays import Floats, Ints, Pixels
from lookalike_training.matting.shapes import SIDE, Shape
from lookalike_vision.masks.colour_evidence import colour_evidence, colour_histograms
from lookalike_vision.morphology import erode

PATCH = 96


def composite(rng: Generator, shape: Shape, photos: Sequence[Pixels]) -> Pixels:
    """uint8 (PATCH, PATCH, 7): RGB, rough mask, colour evidence, true alpha, and 1 where that is unknown."""
    planes = patch_at(rng, shape.planes, shape.outline)
    alpha, shade = (planes[..., plane] / np.float32(255) for plane in (0, 1))
    first, second, *others = (photos[number] for number in rng.integers(len(photos), size=4))
    front, back = _piece(rng, first), _piece(rng, first if rng.random() < 0.15 else second)
    if rng.random() < (0.85 if shape.hairy else 0.3):
        front = _flattened(rng, front, rng.uniform(0.1, 0.7))
    if rng.random() < 0.25:
        back = _flattened(rng, back, rng.uniform(0, 1) ** 2)
    if rng.random() < 0.35:
        back = np.asarray(cv2.GaussianBlur(back, (0, 0), rng.uniform(0.5, 2.5)), np.float32)
    if rng.random() < 0.25:
        shadow = cv2.blur(alpha, rng.integers(3, 20, 2).tolist())
        back *= cv2.merge([1 - rng.uniform(0.1, 0.7) * shadow] * 3)
    front *= cv2.merge([2 * shade] * 3)
    if rng.random() < 0.45:
        front = _with_decoys(rng, front, back, planes[..., 0])
    if rng.random() < 0.25:
        back = _with_decoys(rng, back, front, ~planes[..., 0])
    if rng.random() < 0.7:  # A camera mixes light, which is about the square of the stored level.
        mixed = np.sqrt(cv2.blendLinear(front * front, back * back, alpha, 1 - alpha))
    else:
        mixed = cv2.blendLinear(front, back, alpha, 1 - alpha)
    grain = (rng.random(mixed.shape, np.float32) - 0.5) * rng.exponential(4)
    pixels = cv2.convertScaleAbs(mixed * min(1, rng.uniform(0.45, 1.5)) + grain)
    if rng.random() < 0.4:
        jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 96))])[1]
        pixels = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8)
    prior = planes[..., rng.integers(2, planes.shape[2])]
    evidence = colour_evidence(pixels, _whole_histograms(rng, pixels, prior, others))
    return np.dstack([pixels, prior, evidence, planes[..., 0], np.zeros_like(prior)])


def _with_decoys(rng: Generator, piece: Floats, other: Floats, cover: Pixels) -> Floats:
    """With spots and stripes of the other side's colours, inside its solid ``cover``.

    The white of an eye before a white wall is no gap, and a twig beside a head is no hair.
    """
    marks = np.zeros((PATCH, PATCH), np.uint8)
    for _ in range(rng.integers(1, 12)):
        axes = np.exp(rng.uniform(0.5, (3, 4.2))).tolist()
        cv2.ellipse(marks, (rng.uniform(0, PATCH, 2).tolist(), axes, rng.uniform(0, 180)), (255,), cv2.FILLED)
    solid = erode(cover, int(rng.integers(5, 16))) > 250
    share = cv2.GaussianBlur((marks * solid).astype(np.float32), (0, 0), rng.uniform(0.4, 1.5)) / 255
    decoy = other[::-1, ::-1] * np.float32(rng.uniform(0.8, 1.1))
    return np.asarray(cv2.blendLinear(decoy, piece, share, 1 - share), np.float32).clip(0, 255)


def _whole_histograms(rng: Generator, pixels: Pixels, prior: Pixels, others: Sequence[Pixels]) -> Floats:
    """As if the patch were part of a picture, whose two sides have other colours too, and share some."""
    own = colour_histograms(pixels, prior)
    rest = np.hstack([cv2.resize(photo, (PATCH, PATCH), interpolation=cv2.INTER_NEAREST) for photo in others])
    halves = np.hstack([np.full_like(prior, 255), np.zeros_like(prior)])
    kept, shared = (
        (10 ** rng.uniform(low, high, (2, 1, 1, 1))).astype(np.float32)
        for low, high in ((-1.3, 0), (-4, -0.3))
    )
    mixed: Floats = kept * own + shared * own[::-1] + (1 - kept) * colour_histograms(rest, halves)
    return mixed


def patch_at(rng: Generator, planes: Pixels, outline: Ints) -> Pixels:
    """A patch of ``planes`` round one of the points of ``outline``, mirrored and turned at random."""
    top, left = (rng.choice(outline) - PATCH // 2 + rng.integers(-20, 21, 2)).clip(0, SIDE - PATCH)
    patch = planes[top : top + PATCH, left : left + PATCH]
    return np.rot90(patch[:: 1 if rng.random() < 0.5 else -1], int(rng.integers(4)))


def _piece(rng: Generator, photo: Pixels) -> Floats:
    """A square of the photo, enlarged or shrunk."""
    side = min(round(PATCH * 2 ** rng.uniform(-1.6, 0.9)), *photo.shape[:2])
    top, left = (rng.integers(length - side + 1) for length in photo.shape[:2])
    square = photo[top : top + side, left : left + side]
    piece = cv2.resize(square, (PATCH, PATCH), interpolation=cv2.INTER_CUBIC).astype(np.float32)
    saturation = rng.uniform(0.8, 1.8)
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * rng.uniform(0.6, 1.15)
    return np.asarray(cv2.transform(piece, mixing), np.float32).clip(0, 255)


def _flattened(rng: Generator, piece: Floats, contrast: float) -> Floats:
    """With less contrast, round its own mean colour or a tinted one."""
    mean = np.array(cv2.mean(piece)[:3])
    colour = mean + rng.random() * (rng.uniform(0, 255, 3) - mean) * (rng.random() < 0.5)
    mixing = np.column_stack([contrast * np.eye(3), colour - contrast * mean])
    return np.asarray(cv2.transform(piece, mixing), np.float32).clip(0, 255)
