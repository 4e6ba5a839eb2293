"""The fixed views that the decoder learns from. DINOv2 sees each once, so they can't vary by step."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lookalike_core.arrays import Pixels
from lookalike_training.labelling.features import cached_tokens, grid_of
from lookalike_training.labelling.folders import labelled_pairs, read_pair
from lookalike_training.labelling.instances import Instances
from lookalike_training.subject.composites import in_scene, in_studio, made_up_object
from lookalike_vision.geometry import Size
from lookalike_vision.masks.subject_inputs import at_cells
from lookalike_vision.morphology import components
from lookalike_vision.shrinking import shrink, size_of

_SMALLEST_SUBJECT = 0.03
_SMALLEST_OBJECT = 0.008
"""Shares of a view."""
_LEAST_QUALITY = 0.8
_CLOSE_UP_BELOW = 0.3
_STUDIO_SHARE = 0.24
_MADE_UP_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class View:
    grid: Size
    tokens: NDArray[np.int8]
    pixels: Pixels
    """Like the masks, at the size of the decoder's answer."""
    subject: Pixels
    objects: list[Pixels]
    """What a box or a point may pick."""


def load_views(folder: Path, work: Path) -> list[View]:
    """The views of each photo in a folder of labels. Their tokens are kept in ``work``."""
    views, pairs = [], labelled_pairs(folder, "subjects")
    for image, mask in pairs:
        pixels, subject = read_pair(image, mask)
        objects = _objects(folder / "instances" / f"{image.stem}.npz", subject)
        if objects is not None:
            rng = np.random.default_rng(list(image.stem.encode()))
            views += [_view(*one, work) for one in _framings(rng, pixels, [subject, *objects])]
    for seed in range(round(_MADE_UP_SHARE * len(pairs))):
        rng = np.random.default_rng(seed)
        (skin, _), (_, outline), scene = (read_pair(*pairs[at]) for at in rng.integers(len(pairs), size=3))
        made_up = made_up_object(rng, skin, outline)
        pixels, subject = in_studio(rng, *made_up) if seed % 2 else in_scene(rng, *made_up, *scene)
        views.append(_view(pixels, [subject, subject], work))
    return views


def _objects(path: Path, subject: Pixels) -> list[Pixels] | None:
    """The teachers' objects, or else the subject's separate parts. None if its label is too poor to use."""
    if not path.exists():
        count, labels = components(subject >> 7)
        largest = np.argsort(-np.bincount(labels.ravel(), minlength=count)[1:])[:8] + 1
        return [(labels == label) * np.uint8(255) for label in largest]
    instances = Instances.load(path)
    masks = np.array([shrink(mask * np.uint8(255), size_of(subject)) for mask in instances.masks])
    shares = ((masks > 127) & (subject > 127)).mean(axis=(1, 2))
    if shares.sum() < _SMALLEST_SUBJECT or shares @ instances.qualities < _LEAST_QUALITY * shares.sum():
        return None
    return list(masks[instances.qualities >= _LEAST_QUALITY])


def _framings(rng: Generator, pixels: Pixels, masks: list[Pixels]) -> Iterator[tuple[Pixels, list[Pixels]]]:
    """The photo; a mirrored close-up, as people frame one thing; and now and then a studio shot."""
    yield pixels, masks
    x, y, width, height = cv2.boundingRect(masks[0] >> 7)
    rows, columns = masks[0].shape
    if 0 < masks[0].mean() < 255 * _CLOSE_UP_BELOW and width * height < 0.5 * rows * columns:
        left, top, right, bottom = np.rint(rng.uniform(0.03, 0.3, 4) * max(width, height)).astype(int)
        window = np.s_[max(0, y - top) : y + height + bottom, max(0, x - left) : x + width + right]
        yield pixels[window][:, ::-1].copy(), [mask[window][:, ::-1].copy() for mask in masks]
    whole = width and min(x, y) > 2 and x + width < columns - 2 and y + height < rows - 2
    if rng.random() < _STUDIO_SHARE and whole:
        window = np.s_[y : y + height, x : x + width]
        shot, mask = in_studio(rng, pixels[window], masks[0][window])
        yield shot, [mask]


def _view(pixels: Pixels, masks: list[Pixels], work: Path) -> View:
    grid = grid_of(pixels)
    subject, *objects = (at_cells(mask, grid) for mask in masks)
    objects = [mask for mask in objects if (mask > 127).mean() >= _SMALLEST_OBJECT]
    return View(grid, cached_tokens(pixels, grid, work), at_cells(pixels, grid), subject, objects)
