"""A folder of labels: ``images/STEM.*`` beside a folder of masks ``STEM.png`` for each kind."""

from pathlib import Path

import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_core.errors import InvalidInputError
from lookalike_training.files import mask_in, pictures_in, read_picture
from lookalike_vision.shrinking import shrink, size_of

LONG_SIDE = 512
"""Larger photos are shrunk to this for labelling and training."""


def labelled_pairs(folder: Path, kind: str) -> list[tuple[Path, Path]]:
    """Each picture that has a mask, with it. Masks are in the subfolder ``kind``, or else in ``masks``."""
    where = folder / kind if (folder / kind).is_dir() else folder / "masks"
    masks = {path.stem: path for path in pictures_in(where)}
    pairs = [(path, masks[path.stem]) for path in pictures_in(folder / "images") if path.stem in masks]
    if not pairs:
        raise InvalidInputError(f"{folder} holds no labels: it needs images/STEM.jpg with masks/STEM.png")
    return pairs


def read_pair(image: Path, mask: Path) -> tuple[Pixels, Pixels]:
    """uint8 RGB, and a uint8 mask of its size."""
    picture, label = read_picture(image, LONG_SIDE), read_picture(mask, LONG_SIDE)
    if abs(np.log(np.divide(*picture.size) / np.divide(*label.size))) > 0.02:
        raise InvalidInputError(f"the mask {mask} has another shape than its picture {image}")
    return picture.pixels, shrink(mask_in(label), size_of(picture.pixels))
