"""Reads the trainers' pictures and masks, and writes the files that a later run goes on from."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_core.errors import UnreadablePictureError
from lookalike_vision.decoding import EXTENSIONS, Picture, decode


def pictures_in(folder: Path) -> list[Path]:
    """By name, without hidden files."""
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in EXTENSIONS)


def read_picture(path: Path, long_side: int | None = None) -> Picture:
    """As ``decode``, but an error names the file."""
    try:
        return decode(path, long_side)
    except UnreadablePictureError as error:
        raise UnreadablePictureError(f"{path}: {error}") from error


def mask_in(picture: Picture) -> Pixels:
    """uint8 (height, width), from white on black, from the class numbers 0 and 1, or from an alpha."""
    plane: Pixels = picture.pixels.max(axis=2) if picture.alpha is None else picture.alpha
    return plane * np.uint8(255) if plane.max() == 1 else plane


@contextmanager
def written_whole(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of ``path`` once it is complete, so an interrupted run can resume."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with (partial := path.with_suffix(".partial")).open("wb") as file:
        yield file
    partial.replace(path)
