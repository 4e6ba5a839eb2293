"""What a training batch holds: which kinds of picture, how often, and at what size."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lookalike_training.portrait.composites import add_people, add_thing, carve, pick
from lookalike_training.portrait.photos import Photo, Photos, without_people
from lookalike_training.portrait.views import degrade, frame, frame_people, relight
from lookalike_vision.arrays import Floats, Pixels
from lookalike_vision.geometry import Size
from lookalike_vision.portraits.canonical_face import LANDMARKS, guide_channels

BATCH = 16
"""Below this, PyTorch on one thread takes a slow path for 1 x 1 convolutions."""

_SIZES = ((0.4, Size(128, 192)), (0.75, Size(160, 224)), (1.0, Size(192, 256)))
"""The size of an upright sample, until each share of the run."""


class Sampler:
    def __init__(self, photos: Photos, taught: list[Photo], mean_mask: Pixels) -> None:
        """``taught`` holds the unlabelled photos with the teacher's masks."""
        self._photos = photos
        self._mean_mask = mean_mask
        self._peopled = [photo for photo in taught if (photo.mask > 200).mean() > 0.005]
        self._empty = [without_people(photo) for photo in taught if photo.mask.max() < 100]
        self._things = [without_people(photo) for photo in photos.things + 3 * photos.statues]

    def batch(self, chance: Generator, progress: float) -> dict[str, NDArray[Any]]:
        """``pixels`` and ``guide`` for the network, and ``mask`` and ``trust`` from 0 to 1 at half size."""
        size = next(size for until, size in _SIZES if progress <= until)
        kinds: list[Callable[[Generator, Size], Photo]] = [
            self.close_up,
            self.full_body,
            self.real_scene,
            self.composite,
            self.nobody,
        ]
        counts = (6, 4, 2, 2, 2)
        if chance.random() < 0.4:
            size, counts = Size(size.height, size.width), (1, 1, 5, 5, 4)
        samples = [
            relight(chance, kind(chance, size), 0.8)
            for kind, count in zip(kinds, counts, strict=True)
            for _ in range(count)
        ]
        faces = [_as_detected(chance, sample.landmarks, size) for sample in samples]
        return {
            "pixels": np.stack([degrade(chance, sample.pixels) for sample in samples]),
            "guide": np.stack([guide_channels(landmarks, size, self._mean_mask) for landmarks in faces]),
            "mask": np.stack([_halved(sample.mask) for sample in samples]),
            "trust": np.stack([_halved(sample.trust) for sample in samples]),
        }

    def close_up(self, chance: Generator, size: Size) -> Photo:
        return frame(chance, pick(chance, self._photos.close_ups), size, (0.92, 1.3))

    def full_body(self, chance: Generator, size: Size) -> Photo:
        photo = pick(chance, self._photos.full_bodies)
        if chance.random() < 0.45:
            return frame_people(chance, photo, size)
        return frame(chance, photo, size, (0.95, 1.15) if chance.random() < 0.65 else (1.15, 2.0))

    def real_scene(self, chance: Generator, size: Size) -> Photo:
        photo = pick(chance, self._photos.everyday_people if chance.random() < 0.15 else self._peopled)
        if chance.random() < 0.4:
            return frame_people(chance, photo, size)
        return frame(chance, photo, size, (0.95, 1.5))

    def composite(self, chance: Generator, size: Size) -> Photo:
        scene = self._backdrop(chance, size)
        if chance.random() < 0.25:
            scene = add_thing(chance, scene, pick(chance, self._photos.things), (0.2, 0.7))
        scene = add_people(chance, scene, self._photos)
        if chance.random() < 0.15:
            scene = add_thing(chance, scene, pick(chance, self._photos.things), (0.15, 0.4))
        return scene

    def nobody(self, chance: Generator, size: Size) -> Photo:
        choice = chance.random()
        if choice < 0.35:
            return frame(chance, pick(chance, self._things), size, (0.85, 2.0))
        scene = self._backdrop(chance, size)
        if choice < 0.7:
            return scene
        if choice < 0.83:
            thing = pick(chance, self._photos.things)
        elif choice < 0.88:
            thing = pick(chance, self._photos.statues)
        else:
            models = self._photos.close_ups if chance.random() < 0.4 else self._photos.full_bodies
            thing = carve(chance, pick(chance, models))
        return add_thing(chance, scene, thing, (0.4, 1.1))

    def _backdrop(self, chance: Generator, size: Size) -> Photo:
        choice = chance.random()
        if choice < 0.18:
            return frame(chance, pick(chance, self._photos.places), size, (0.9, 1.2))
        return frame(chance, pick(chance, self._things if choice < 0.28 else self._empty), size, (0.9, 1.7))


def _as_detected(chance: Generator, landmarks: Floats, size: Size) -> Floats:
    """The faces as a small detector reports them: inexact, often missed, now and then false."""
    if chance.random() < 0.35:
        return landmarks[:0]
    kept = landmarks[chance.random(len(landmarks)) < 0.9]
    extent = np.ptp(kept, axis=1).mean(axis=1)[:, None, None]
    kept = kept + extent * (chance.normal(0, 0.07, kept.shape) + chance.normal(0, 0.08, (len(kept), 1, 2)))
    if chance.random() < 0.1:
        false = LANDMARKS * size.height * chance.uniform(0.02, 0.18) + chance.uniform(0.2, 0.8, 2) * size
        kept = np.concatenate([false[None], kept])
    return np.asarray(kept)


def _halved(plane: Pixels) -> Floats:
    halved = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.asarray(halved, np.float32)[None] / 255
