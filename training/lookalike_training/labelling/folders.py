"""A folder of labels: ``images/STEM.*`` beside a folder of masks ``STEM.png`` for each kind."""

from pathlib import Path

import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_core.errors import InvalidInputError
from lookalike_vision.decoding import decode
from lookalike_vision.shrinking import shrink, size_of

LONG_SIDE = 512
"""Larger photos are shrunk to this for labelling and training."""


def pictures_in(folder: Path) -> list[Path]:
    """The files that may be pictures, by name."""
    notes = (".md", ".txt", ".json", ".csv", ".db")
    files = (path for path in folder.glob("[!.]*") if path.is_file())
    return sorted(path for path in files if path.suffix.lower() not in notes)


def labelled_pairs(folder: Path, kind: str) -> list[tuple[Path, Path]]:
    """Each picture that has a mask, with it. Masks are in the subfolder ``kind``, or else in ``masks``."""
    where = folder / kind if (folder / kind).is_dir() else folder / "masks"
    masks = {path.stem: path for path in pictures_in(where)}
    pairs = [(path, masks[path.stem]) for path in pictures_in(folder / "images") if path.stem in masks]
    if not pairs:
        raise InvalidInputError(f"{folder} holds no labels: it needs images/STEM.jpg with masks/STEM.png")
    return pairs


def read_pair(image: Path, mask: Path) -> tuple[Pixels, Pixels]:
    """uint8 RGB, and a uint8 mask of its size. A mask file is white on black, or a cut-out with an alpha."""
    picture, label = decode(image, LONG_SIDE), decode(mask, LONG_SIDE)
    if abs(np.log(np.divide(*picture.size) / np.divide(*label.size))) > 0.02:
        raise InvalidInputError(f"the mask {mask} has another shape than its picture {image}")
    plane = label.pixels.max(axis=2) if label.alpha is None else label.alpha
    if plane.max() == 1:  # Labelling tools often store class numbers.
        plane = plane * np.uint8(255)
    return picture.pixels, shrink(plane, size_of(picture.pixels))
