"""Photos and plain pages with lettering on them, drawn from a seed."""

import random
import string
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_vision.decoding import decode

_TILE = (320, 224)
_LINE_HEIGHT = 48
_FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_TRIPLEX)
_ALPHABETS = (string.ascii_lowercase, string.ascii_lowercase, string.ascii_uppercase, string.digits)


def lettered_pictures(photos: Sequence[Path], count: int) -> Iterator[tuple[Pixels, list[Pixels]]]:
    """RGBA pictures, each with some of its lines cut out for the recogniser. Every fourth is a page."""
    rng = random.Random(0)
    for number in range(count):
        tiles = [cv2.resize(decode(rng.choice(photos)).pixels, _TILE) for _ in range(4)]
        picture = np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])
        if is_page := number % 4 == 3:
            picture[:] = rng.choice([255, 235, 30])
        rows = range(40, picture.shape[0] - 16, 24 if is_page else 64)
        boxes = [_write(picture, rng, y, rng.randint(3, 8) if is_page else rng.randint(1, 2)) for y in rows]
        picture = cv2.cvtColor(cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.3, 0.9)), cv2.COLOR_RGB2RGBA)
        yield picture, [_at_line_height(picture[box]) for box in rng.sample(boxes, len(boxes))]


def _write(picture: Pixels, rng: random.Random, y: int, words: int) -> tuple[slice, slice]:
    """Write a line, on a sign half of the time. Returns its rows and columns."""
    letters = rng.choice(_ALPHABETS)
    text = " ".join("".join(rng.choices(letters, k=rng.randint(3, 8))) for _ in range(words))
    font, scale, weight = rng.choice(_FONTS), rng.uniform(0.3, 0.6 if words > 2 else 1), rng.randint(1, 2)
    (width, height), _ = cv2.getTextSize(text, font, scale, weight)
    x = rng.randint(8, max(8, picture.shape[1] - width))
    box = slice(max(0, y - height - 3), y + height // 3 + 2), slice(x - 4, x + width + 4)
    if words <= 2 and rng.random() < 0.5:
        picture[box] = [rng.randint(0, 255) for _ in range(3)]
    ink = [rng.randint(0, 70) + 185 * int(picture[box].mean() < 128) for _ in range(3)]
    cv2.putText(picture, text, (x, y), font, scale, ink, weight, cv2.LINE_AA)
    return box


def _at_line_height(line: Pixels) -> Pixels:
    steps = round(_LINE_HEIGHT * line.shape[1] / line.shape[0] / 8)
    return cv2.resize(line, (8 * min(max(steps, 4), 60), _LINE_HEIGHT))
