"""Augmentations of one photo: its framing and its light. The labels move with the pixels."""

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from lookalike_core.arrays import Floats, Pixels
from lookalike_training.portrait.photos import Photo
from lookalike_vision.geometry import Size


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def warp(photo: Photo, matrix: Floats, size: Size, border: int) -> Photo:
    """Move the pixels, the labels and the landmarks by one 2 x 3 matrix."""
    landmarks = photo.landmarks @ matrix[:, :2].T + matrix[:, 2]
    determinant = np.linalg.det(matrix[:, :2])
    if determinant < 0:
        landmarks = landmarks[:, [1, 0, 2, 4, 3]]
    planes = [photo.pixels, photo.mask, photo.trust]
    if abs(determinant) < 0.25:  # Bilinear sampling alone would alias.
        planes = [cv2.pyrDown(plane) for plane in planes]
        matrix = matrix * (2, 2, 1)
    sharp = cv2.INTER_CUBIC if abs(determinant) > 2 else cv2.INTER_LINEAR
    pixels = cv2.warpAffine(planes[0], matrix, size, flags=sharp, borderMode=border)
    mask, trust = (cv2.warpAffine(plane, matrix, size, borderMode=border) for plane in planes[1:])
    seen = ((landmarks.mean(axis=1) >= 0) & (landmarks.mean(axis=1) < size)).all(axis=1)
    return Photo(photo.name, pixels, mask, trust, landmarks[seen])


def placement(rng: Generator, source: Floats, target: Floats, scale: float, tilt: float) -> Floats:
    """A matrix that takes the point ``source`` to ``target``, maybe mirrored, tilted by about ``tilt``°."""
    angle = math.radians(rng.normal(0, tilt))
    stretch = log_uniform(rng, 0.92, 1.08)
    turn = np.array([(math.cos(angle), -math.sin(angle)), (math.sin(angle), math.cos(angle))])
    linear = scale * turn * (rng.choice((-1, 1)) * stretch, 1 / stretch)
    return np.column_stack([linear, target - linear @ source])


def frame(rng: Generator, photo: Photo, size: Size, zooms: tuple[float, float]) -> Photo:
    """A view of ``size``. At zoom 1 the photo's height fills it; what lies beyond is mirrored."""
    sides = np.array(photo.mask.shape[::-1])
    scale = size.height / sides[1] * log_uniform(rng, *zooms)
    slack = np.abs(sides - np.array(size) / scale) / 2 + 0.03 * sides
    centre = sides / 2 + rng.uniform(-1, 1, 2) * slack
    tilt = rng.choice((0, 4, 15), p=(0.35, 0.45, 0.2))
    return warp(photo, placement(rng, centre, np.array(size) / 2, scale, tilt), size, cv2.BORDER_REFLECT)


def frame_people(rng: Generator, photo: Photo, size: Size) -> Photo:
    """A view that closes in on the mask, as the second look at small figures does."""
    x, y, width, height = cv2.boundingRect((photo.mask > 127).astype(np.uint8))
    scale = min(size.width / (width + 1), size.height / (height + 1), 3.5) * rng.uniform(0.7, 1.0)
    centre = np.array([x + width / 2, y + height / 2])
    target = np.array(size) * rng.normal(0.5, (0.08, 0.03))
    return warp(photo, placement(rng, centre, target, scale, 3), size, cv2.BORDER_REFLECT)


def frame_head(rng: Generator, photo: Photo, size: Size) -> Photo:
    """A head-and-shoulders view of the topmost person, which stands in for a portrait."""
    solid = photo.mask > 127
    _, top, _, height = cv2.boundingRect(solid.view(np.uint8))
    # A standing figure is seven heads tall, and any figure about three heads wide.
    head = max(height / 7, min(np.percentile(solid.sum(axis=1)[top : top + height], 80) / 2.6, height / 2), 8)
    crown = np.array([np.nonzero(solid[top : top + round(0.7 * head)])[1].mean(), top])
    scale = size.height / (head * log_uniform(rng, 1.6, 3.4))
    target = np.array(size) * (rng.normal(0.5, 0.07), rng.uniform(-0.02, 0.22))
    matrix = placement(rng, crown, target, scale, rng.choice((3, 12), p=(0.7, 0.3)))
    view = warp(photo, matrix, size, cv2.BORDER_REPLICATE)
    # Enlarging blurs the outline, which in a real portrait is crisp.
    firm = np.clip((cv2.GaussianBlur(view.mask, (0, 0), scale / 2) - 127.5) * max(scale, 1) + 127.5, 0, 255)
    return replace(view, mask=firm.astype(np.uint8))


def relight(rng: Generator, photo: Photo, strength: float = 1.0) -> Photo:
    """Another gamma, exposure, white balance and saturation."""
    levels = np.linspace(0, 1, 256)[:, None] ** math.exp(rng.normal(0, 0.22 * strength))
    gain = np.exp(strength * (rng.normal(-0.03, 0.13) + rng.normal(0, 0.04, 3)))
    table = np.clip(255 * (levels * gain + rng.normal(0, 0.02 * strength)), 0, 255).astype(np.uint8)
    saturation = 0.0 if rng.random() < 0.06 * strength else math.exp(rng.normal(0, 0.25 * strength))
    mix = saturation * np.eye(3) + (1 - saturation) * np.array([0.299, 0.587, 0.114])
    return replace(photo, pixels=cv2.transform(cv2.LUT(photo.pixels, table[:, None]), mix))


def degrade(rng: Generator, pixels: Pixels) -> Pixels:
    """Now and then: soft focus, sharpening or sensor noise."""
    choice = rng.random()
    if choice < 0.1:
        return cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 1.1))
    if choice < 0.35:
        amount = rng.uniform(0.2, 1.0)
        return cv2.addWeighted(pixels, 1 + amount, cv2.GaussianBlur(pixels, (3, 3), 0), -amount, 0)
    if choice < 0.45:
        reach = int(rng.integers(3, 14))
        return cv2.add(pixels, rng.integers(-reach, reach + 1, pixels.shape, np.int16), dtype=cv2.CV_8U)
    return pixels
