"""The fixed views that the decoder learns from. DINOv2 sees each once, so they can't vary by step."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lookalike_training.labelling.features import cached_tokens, grid_of
from lookalike_training.labelling.folders import labelled_pairs, read_pair
from lookalike_training.labelling.instances import Instances
from lookalike_vision.arrays import Pixels
from lookalike_vision.geometry import Size
from lookalike_vision.portraits.subject_inputs import at_cells
from lookalike_vision.shrinking import shrink, size_of

_SMALLEST_SUBJECT = 0.03
_SMALLEST_OBJECT = 0.008
"""Shares of a view."""
_LEAST_QUALITY = 0.8
_CLOSE_UP_BELOW = 0.3
_STUDIO_SHARE = 0.12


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
    views = []
    for image, mask in labelled_pairs(folder, "subjects"):
        pixels, subject = read_pair(image, mask)
        objects = _objects(folder / "instances" / f"{image.stem}.npz", subject)
        if objects is not None:
            chance = np.random.default_rng(list(image.stem.encode()))
            views += [_view(*one, work) for one in _framings(chance, pixels, [subject, *objects])]
    return views


def _objects(path: Path, subject: Pixels) -> list[Pixels] | None:
    """The teachers' objects, or else the subject's separate parts. None if its label is too poor to use."""
    if not path.exists():
        count, labels = cv2.connectedComponents(subject >> 7)
        largest = np.argsort(-np.bincount(labels.ravel(), minlength=count)[1:])[:8] + 1
        return [(labels == label) * np.uint8(255) for label in largest]
    instances = Instances.load(path)
    masks = np.array([shrink(mask * np.uint8(255), size_of(subject)) for mask in instances.masks])
    shares = ((masks > 127) & (subject > 127)).mean(axis=(1, 2))
    if shares.sum() < _SMALLEST_SUBJECT or shares @ instances.qualities < _LEAST_QUALITY * shares.sum():
        return None
    return list(masks[instances.qualities >= _LEAST_QUALITY])


def _framings(
    chance: Generator, pixels: Pixels, masks: list[Pixels]
) -> Iterator[tuple[Pixels, list[Pixels]]]:
    """The photo; a mirrored close-up, as people frame one thing; and now and then a studio shot."""
    yield pixels, masks
    x, y, width, height = cv2.boundingRect(masks[0] >> 7)
    rows, columns = masks[0].shape
    if 0 < masks[0].mean() < 255 * _CLOSE_UP_BELOW and width * height < 0.5 * rows * columns:
        left, top, right, bottom = np.rint(chance.uniform(0.03, 0.3, 4) * max(width, height)).astype(int)
        window = np.s_[max(0, y - top) : y + height + bottom, max(0, x - left) : x + width + right]
        yield pixels[window][:, ::-1].copy(), [mask[window][:, ::-1].copy() for mask in masks]
    whole = width and min(x, y) > 2 and x + width < columns - 2 and y + height < rows - 2
    if chance.random() < 2 * _STUDIO_SHARE and whole:
        window = np.s_[y : y + height, x : x + width]
        yield _in_studio(chance, pixels[window], masks[0][window])


def _in_studio(chance: Generator, pixels: Pixels, mask: Pixels) -> tuple[Pixels, list[Pixels]]:
    """The subject on a plain backdrop, over a soft shadow."""
    margins = np.rint(chance.uniform(0.02, 0.25, (2, 1)) * max(mask.shape)).astype(int).repeat(2, axis=1)
    pixels, mask = np.pad(pixels, (*margins, (0, 0))), np.pad(mask, margins)
    backdrop = chance.uniform(30, 255, 3) if chance.random() < 0.3 else np.full(3, chance.choice((255, 235)))
    shadow = np.roll(cv2.GaussianBlur(mask, (0, 0), chance.uniform(2, 7)), chance.integers(8), axis=0) / 255
    behind = (1 - chance.uniform(0, 0.5) * shadow[..., None]) * backdrop
    over = cv2.GaussianBlur(mask, (3, 3), 0.6)[..., None] / 255
    return np.rint(over * pixels + (1 - over) * behind).astype(np.uint8), [mask]


def _view(pixels: Pixels, masks: list[Pixels], work: Path) -> View:
    grid = grid_of(pixels)
    subject, *objects = (at_cells(mask, grid) for mask in masks)
    objects = [mask for mask in objects if (mask > 127).mean() >= _SMALLEST_OBJECT]
    return View(grid, cached_tokens(pixels, work), at_cells(pixels, grid), subject, objects)
