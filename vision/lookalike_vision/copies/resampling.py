"""Resizes a picture in the ways in which a copy of it may have been resized."""

import math
from dataclasses import replace
from functools import partial
from typing import Protocol

import cv2
import numpy as np
from PIL import Image

from lookalike_core.arrays import Pixels
from lookalike_vision.copies.planes import Plane, Planes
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


_PILLOW_METHODS = ("LANCZOS", "BICUBIC", "BILINEAR", "BOX", "NEAREST")
_OPENCV_METHODS = (cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_NEAREST)
RESAMPLERS: tuple[Resampler, ...] = (
    *(partial(_pillow, Image.Resampling[name]) for name in _PILLOW_METHODS),
    *(partial(_opencv, method) for method in _OPENCV_METHODS),
)
"""The most common first. The closer one comes to the filter that was used, the less has to be tolerated."""


def adapted(source: Planes, resized: Planes, target: Planes) -> Planes:
    """``source`` resized with the slight shift, stretch and sharpness that bring it closest to ``target``.

    This stands in for resizers that are not in the list, or that round their grid. One fit holds for the
    whole picture, so it hides no local change. ``resized`` is a first try, at the size of ``target``.
    """
    luma = resized.half_luma.astype(np.float32)
    across, down = (cv2.Sobel(luma, -1, *order, ksize=1, scale=1 / 4) for order in ((1, 0), (0, 1)))
    y, x = np.meshgrid(
        *(np.linspace(0, 1, side, dtype=np.float32) for side in luma.shape), indexing="ij", sparse=True
    )
    terms = [across * (1 - x), down * (1 - y), across * x, down * y, cv2.Laplacian(luma, -1)]
    shifts = _fit(terms, target.half_luma - luma)[:4]
    steps = np.tile(np.divide(source.size, target.size), 2)
    margin = math.ceil(steps.max())
    box = tuple((margin + shifts.clip(-_MOST_SHIFT, _MOST_SHIFT) * steps + (0, 0, *source.size)).tolist())

    def shifted(plane: Pixels) -> Pixels:
        padded = cv2.copyMakeBorder(plane, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
        return np.asarray(Image.fromarray(padded).resize(target.size, Image.Resampling.BICUBIC, box))

    planes = source.map(shifted)
    curvature = cv2.Laplacian(planes.luma, cv2.CV_32F)
    [blur] = _fit([cv2.pyrDown(curvature)], target.half_luma - planes.half_luma.astype(np.float32))
    sharpened = planes.luma + min(max(blur, -_MOST_BLUR), _MOST_BLUR) * curvature
    return replace(planes, luma=cv2.convertScaleAbs(np.maximum(sharpened, 0)))


def _fit(terms: list[Plane], difference: Plane) -> Plane:
    """Least-squares weights. The planes are halved, since compression softens finer detail."""
    step = difference.size // _FITTED_POINTS | 1
    samples = np.array([term.ravel()[::step] for term in terms])
    return np.linalg.solve(samples @ samples.T + np.eye(len(terms)), samples @ difference.ravel()[::step])
