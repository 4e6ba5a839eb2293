"""Pictures that everyday photos lack: studio shots, and things of no class that the detector knows."""

import cv2
import numpy as np
from numpy.random import Generator

from lookalike_core.arrays import Floats, Pixels
from lookalike_vision.shrinking import size_of

_LETTERS = list("ABCDEFGHIKLMNOPRSTUVaeiourstn0123456789")


def made_up_object(rng: Generator, skin: Pixels, outline: Pixels) -> tuple[Pixels, Pixels]:
    """Pixels and a mask: a printed box, sign or garment, often white, with the photo ``skin`` on it."""
    x, y, width, height = cv2.boundingRect(outline >> 7)
    if min(width, height) > 60 and rng.random() < 0.3:
        mask = outline[y : y + height, x : x + width]
    else:
        width, height = int(rng.integers(70, 220)), 220
        corners = np.abs(np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) - rng.uniform(0, 0.08, (4, 2)))
        mask = np.zeros((height, width), np.uint8)
        cv2.fillPoly(mask, [np.rint(corners * (width, height)).astype(np.int32)], (255,), cv2.LINE_AA)
    ground = np.full(3, rng.uniform(235, 255)) if rng.random() < 0.55 else rng.uniform(0, 255, 3)
    pixels = np.tile(ground.astype(np.uint8), (height, width, 1))
    left, top = (rng.uniform(0, 0.35, 2) * (width, height)).astype(int)
    picture = pixels[top : round(top + rng.uniform(0.3, 0.7) * height), left : width - left]
    picture[:] = cv2.resize(skin, size_of(picture))
    for _ in range(rng.integers(1, 6)):
        text, colour = "".join(rng.choice(_LETTERS, rng.integers(3, 9))), rng.uniform(0, 200, 3)
        start = round(rng.uniform(0.05, 0.3) * width), round(rng.uniform(0.1, 0.95) * height)
        cv2.putText(pixels, text, start, 0, rng.uniform(0.3, 1.1), colour.tolist(), int(rng.integers(1, 3)))
    # A darker side and uneven light make it a solid thing.
    light = np.asarray(cv2.resize(rng.uniform(0.94, 1.01, (3, 3)), (width, height)), float)
    light[:, : round(width * max(0, rng.uniform(-0.15, 0.3)))] *= rng.uniform(0.7, 0.95)
    return np.clip(pixels * light[..., None], 0, 255).astype(np.uint8), mask


def in_studio(rng: Generator, pixels: Pixels, mask: Pixels) -> tuple[Pixels, Pixels]:
    """The subject on a plain backdrop, over a soft shadow."""
    pixels, mask = _padded(rng, pixels, mask)
    backdrop = rng.uniform(30, 255, 3) if rng.random() < 0.3 else np.full(3, rng.choice((255, 235)))
    shadow = np.roll(cv2.GaussianBlur(mask, (0, 0), rng.uniform(2, 7)), rng.integers(8), axis=0) / 255
    return _laid(pixels, mask, (1 - rng.uniform(0, 0.5) * shadow[..., None]) * backdrop), mask


def in_scene(
    rng: Generator, pixels: Pixels, mask: Pixels, scene: Pixels, scene_subject: Pixels
) -> tuple[Pixels, Pixels]:
    """The subject before the quarter of another photo that holds least of that photo's own subject."""
    pixels, mask = _padded(rng, pixels, mask)
    row, column = divmod(cv2.resize(scene_subject, (2, 2), interpolation=cv2.INTER_AREA).argmin(), 2)
    quarter = np.array_split(np.array_split(scene, 2)[row], 2, axis=1)[column]
    return _laid(pixels, mask, cv2.resize(quarter, size_of(mask))), mask


def _padded(rng: Generator, pixels: Pixels, mask: Pixels) -> tuple[Pixels, Pixels]:
    margins = np.rint(rng.uniform(0.02, 0.25, (2, 1)) * max(mask.shape)).astype(int).repeat(2, axis=1)
    return np.pad(pixels, (*margins, (0, 0))), np.pad(mask, margins)


def _laid(pixels: Pixels, mask: Pixels, behind: Floats | Pixels) -> Pixels:
    over = cv2.GaussianBlur(mask, (3, 3), 0.6)[..., None] / 255
    laid: Pixels = np.rint(over * pixels + (1 - over) * behind).astype(np.uint8)
    return laid
