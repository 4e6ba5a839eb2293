"""Resizes a picture in the ways in which a copy of it may have been resized."""

from functools import partial
from typing import Protocol

import cv2
import numpy as np
from PIL import Image

from lookalike_vision.arrays import Pixels
from lookalike_vision.copies.planes import Plane
from lookalike_vision.geometry import Size


class Resampler(Protocol):
    def __call__(self, plane: Pixels, size: Size) -> Pixels: ...


_MOST_SHIFT = 0.5
"""In pixels of the smaller picture. Resizers round their grids by up to this much."""
_MOST_BLUR = 0.4
"""Half the variance, in square pixels, by which two filters differ, a little sharpening included."""
_FITTED_POINTS = 20_000


def _pillow(method: Image.Resampling, plane: Pixels, size: Size) -> Pixels:
    return np.asarray(Image.fromarray(plane).resize(size, method))


def _opencv(method: int, plane: Pixels, size: Size) -> Pixels:
    return cv2.resize(plane, size, interpolation=method)


RESAMPLERS: tuple[Resampler, ...] = (
    *(
        partial(_pillow, Image.Resampling[name])
        for name in ("LANCZOS", "BICUBIC", "BILINEAR", "BOX", "NEAREST")
    ),
    *(
        partial(_opencv, one)
        for one in (cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_NEAREST)
    ),
)
"""The most common first. The closer one comes to the filter that was used, the less has to be tolerated."""


def adapted(plane: Pixels, target: Pixels) -> Pixels:
    """``plane`` after the slight shift, stretch and change of sharpness that brings it closest to ``target``.

    This stands in for resizers that are not in the list. One fit holds for the whole picture, so it hides no
    local change.
    """
    result: Plane = plane.astype(np.float32)
    across = cv2.Sobel(result, -1, 1, 0, ksize=1, scale=1 / 2)
    down = cv2.Sobel(result, -1, 0, 1, ksize=1, scale=1 / 2)
    height, width = plane.shape
    x, y = np.linspace(0, 1, width, dtype=np.float32), np.linspace(0, 1, height, dtype=np.float32)[:, None]
    terms = [across * x, across * (1 - x), down * y, down * (1 - y), cv2.Laplacian(result, -1)]

    def sample(values: Plane) -> Plane:
        """Blurred, since compression would make fine detail look softer than the filter left it."""
        half = cv2.pyrDown(values)
        return half.ravel()[:: half.size // _FITTED_POINTS | 1]

    samples = np.array([sample(term) for term in terms])
    weights = np.linalg.solve(samples @ samples.T + np.eye(len(terms)), samples @ sample(target - result))
    limits = np.array([*[_MOST_SHIFT] * 4, _MOST_BLUR])
    for term, weight in zip(terms, weights.clip(-limits, limits).tolist(), strict=True):
        result = cv2.scaleAdd(term, weight, result)
    return cv2.convertScaleAbs(np.maximum(result, 0))
