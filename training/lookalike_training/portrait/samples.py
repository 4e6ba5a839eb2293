"""What a training batch holds: which kinds of picture, how often, and at what size."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lookalike_core.arrays import Floats, Pixels
from lookalike_training.portrait.composites import (
    add_people,
    add_thing,
    carve,
    on_backdrop,
    paste,
    pick_person,
)
from lookalike_training.portrait.photos import Photo, Photos, without_people
from lookalike_training.portrait.views import degrade, frame, frame_head, frame_people, log_uniform, relight
from lookalike_training.sampling import pick
from lookalike_vision.geometry import Size
from lookalike_vision.portraits.canonical_face import LANDMARKS, guide_channels

_UPRIGHT_COUNTS, _WIDE_COUNTS = (5, 5, 3, 1, 0, 2), (1, 1, 8, 1, 2, 3)
"""How many views of each kind a batch holds, in the order of ``kinds`` in ``Sampler.batch``.

They add up to 16: with fewer, PyTorch on one thread takes a slow path for 1 x 1 convolutions.
"""

_SIZES = ((0.25, Size(128, 160)), (0.7, Size(160, 224)), (1.0, Size(192, 256)))
"""The size of an upright sample, until each share of the run."""


class Sampler:
    """Makes random views of the photos. Each public method but ``batch`` makes one kind, of ``size``."""

    def __init__(self, photos: Photos) -> None:
        self._photos = photos
        self._drawn, self._everyday = photos.drawn or photos.everyday, photos.everyday or photos.drawn
        self._with_gaps = [one for one in photos.drawn if enclosed_background(one.mask).mean() > 0.25]

    def batch(self, rng: Generator, progress: float, mean_mask: Pixels) -> dict[str, NDArray[Any]]:
        """``pixels`` and ``guide`` for the network, and ``mask``, ``trust`` and ``gaps`` at half size."""
        size = next(size for until, size in _SIZES if progress <= until)
        kinds: list[Callable[[Generator, Size], Photo]] = [
            self.close_up,
            self.full_body,
            self.real_scene,
            self.composite,
            self.small_figure,
            self.nobody,
        ]
        counts = _UPRIGHT_COUNTS
        if rng.random() < 0.35:
            size, counts = Size(size.height, size.width), _WIDE_COUNTS
        samples = [
            relight(rng, kind(rng, size), 0.9)
            for kind, count in zip(kinds, counts, strict=True)
            for _ in range(count)
        ]
        faces = [_as_detected(rng, sample.landmarks, size) for sample in samples]
        return {
            "pixels": np.stack([degrade(rng, sample.pixels) for sample in samples]),
            "guide": np.stack([guide_channels(landmarks, size, mean_mask) for landmarks in faces]),
            "mask": np.stack([_halved(sample.mask) for sample in samples]),
            "trust": np.stack([_halved(sample.trust) for sample in samples]),
            "gaps": np.stack([_halved(enclosed_background(sample.mask)) for sample in samples]),
        }

    def close_up(self, rng: Generator, size: Size) -> Photo:
        choice, photos = rng.random(), self._photos
        if choice < 0.35:
            return frame_head(rng, pick(rng, photos.large or self._everyday), size)
        if choice < 0.68:
            return frame_head(rng, pick(rng, self._drawn), size)
        person = relight(rng, frame_head(rng, pick_person(rng, photos), size), 0.6)
        return on_backdrop(rng, person, self._backdrop(rng, size))

    def full_body(self, rng: Generator, size: Size) -> Photo:
        if self._with_gaps and rng.random() < 0.45:
            photo = pick(rng, self._with_gaps)
            view = frame_people(rng, photo, size) if rng.random() < 0.4 else frame(rng, photo, size, (1.2, 2))
            # New backgrounds show through the gaps, so that the few real ones can't be learned by heart.
            if rng.random() < 0.55:
                return on_backdrop(rng, view, self._backdrop(rng, size))
            return view
        photo = pick(rng, self._drawn)
        if rng.random() < 0.4:
            return frame_people(rng, photo, size)
        return frame(rng, photo, size, (0.95, 1.15) if rng.random() < 0.3 else (1.15, 2.2))

    def real_scene(self, rng: Generator, size: Size) -> Photo:
        photo = pick(rng, self._everyday)
        # An upright photo would leave half of a wide view to its mirror image.
        if rng.random() < 0.45 or (size.width > size.height and photo.mask.shape[0] > photo.mask.shape[1]):
            return frame_people(rng, photo, size)
        return frame(rng, photo, size, (0.95, 1.4))

    def composite(self, rng: Generator, size: Size) -> Photo:
        scene = self._backdrop(rng, size)
        if self._photos.things and rng.random() < 0.3:
            scene = add_thing(rng, scene, pick(rng, self._photos.things), (0.2, 0.7))
        scene = add_people(rng, scene, self._photos)
        if self._photos.things and rng.random() < 0.15:
            scene = add_thing(rng, scene, pick(rng, self._photos.things), (0.15, 0.4))
        return scene

    def small_figure(self, rng: Generator, size: Size) -> Photo:
        height = log_uniform(rng, 0.14, 0.35)
        foot = (rng.uniform(0.05, 0.95), rng.uniform(height, 1.0))
        figure = pick_person(rng, self._photos)
        return paste(rng, self._backdrop(rng, size), figure, height, foot, person=True)

    def nobody(self, rng: Generator, size: Size) -> Photo:
        choice, things = rng.random(), self._photos.things
        if things and choice < 0.4:
            return without_people(frame_people(rng, pick(rng, things), size))
        scene = self._backdrop(rng, size)
        if choice < 0.75:
            return scene
        if things and choice < 0.88:
            return add_thing(rng, scene, pick(rng, things), (0.4, 1.1))
        model = pick_person(rng, self._photos)
        model = frame_head(rng, model, size) if rng.random() < 0.4 else model
        return add_thing(rng, scene, carve(rng, model), (0.4, 1.1))

    def _backdrop(self, rng: Generator, size: Size) -> Photo:
        return frame(rng, pick(rng, self._photos.empty), size, (0.95, 2.0))


def enclosed_background(mask: Pixels) -> Pixels:
    """255 on background that the people enclose, as an arm and the body do."""
    outside = np.pad(mask >> 7, 1)
    cv2.floodFill(outside, None, (0, 0), (1,))
    return cv2.compare(outside[1:-1, 1:-1], np.zeros_like(mask), cv2.CMP_EQ)


def _as_detected(rng: Generator, landmarks: Floats, size: Size) -> Floats:
    """The faces as a small detector reports them: inexact, often missed, now and then false."""
    if rng.random() < 0.35:
        return landmarks[:0]
    kept = landmarks[rng.random(len(landmarks)) < 0.9]
    extent = np.ptp(kept, axis=1).mean(axis=1)[:, None, None]
    kept = kept + extent * (rng.normal(0, 0.07, kept.shape) + rng.normal(0, 0.08, (len(kept), 1, 2)))
    if rng.random() < 0.1:
        false = LANDMARKS * size.height * rng.uniform(0.02, 0.18) + rng.uniform(0.2, 0.8, 2) * size
        kept = np.concatenate([false[None], kept])
    return np.asarray(kept)


def _halved(plane: Pixels) -> Floats:
    halved = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.asarray(halved, np.float32)[None] / 255
