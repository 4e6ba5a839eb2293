"""What the subject network reads. Its trainer and ``segment_subject`` both prepare pictures here.

The ONNX file takes ``tokens``, ``pixels`` and ``prompt`` as the functions below give them, each with a
leading axis of 1. It answers with logits (1, 1, 8 * rows, 8 * columns), where rows and columns count patches.
"""

import math

import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_vision.geometry import Size
from lookalike_vision.network import SHIPPED_WEIGHTS, Network
from lookalike_vision.shrinking import shrink

BACKBONE = Network(SHIPPED_WEIGHTS / "subject_backbone.onnx")
"""DINOv2-small, whose tokens the shipped decoders were trained on."""
PATCHES = 432
PATCH_PIXELS = 14
CELLS = 8
"""The network sees colours, and answers, at this many cells along each side of a patch."""
TOKEN_LIMIT = 16
"""Tokens are clipped to this, so that the trainer can keep them in 8 bits."""

_MOST_PATCHES_A_SIDE = 36


def patch_grid(size: Size, patches: int = PATCHES) -> Size:
    """The columns and rows of about so many patches, in the shape of a picture of ``size``."""
    columns = round(math.sqrt(patches * size.width / size.height))
    columns = min(max(columns, patches // _MOST_PATCHES_A_SIDE), _MOST_PATCHES_A_SIDE)
    return Size(columns, round(patches / columns))


def patch_tokens(backbone: Network, pixels: Pixels, grid: Size) -> Floats:
    """DINOv2's layers 6, 9 and 12 side by side: float32 (1 + rows * columns, 1152), the class token first."""
    seen = shrink(pixels, Size(grid.width * PATCH_PIXELS, grid.height * PATCH_PIXELS))
    return np.concatenate(backbone.run(pixels=seen[None]), axis=1).clip(-TOKEN_LIMIT, TOKEN_LIMIT)


def at_cells(pixels: Pixels, grid: Size) -> Pixels:
    """A picture or a mask at the size of the network's answer."""
    return shrink(pixels, Size(grid.width * CELLS, grid.height * CELLS))


def prompt_planes(grid: Size, place: Floats) -> Floats:
    """float32 (2, rows, columns): the share of each patch inside the box, and a 1 on the point's patch.

    ``place`` holds a box's left, top, right and bottom, a point's x and y, or nothing, in fractions of
    the picture.
    """
    planes = np.zeros((2, grid.height, grid.width), np.float32)
    if len(place) == 4:
        across, down = (
            np.diff(np.clip(np.arange(count + 1), start * count, end * count))
            for count, start, end in zip(grid, place[:2], place[2:], strict=True)
        )
        planes[0] = np.outer(down, across)
    if len(place) == 2:
        column, row = np.minimum(np.multiply(place, grid).astype(int), np.subtract(grid, 1))
        planes[1, row, column] = 1
    return planes
