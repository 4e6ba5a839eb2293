"""DINOv2's patch tokens, computed once for each picture and kept on disk in one byte a number."""

from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray

from lookalike_core.arrays import Pixels
from lookalike_training.files import written_whole
from lookalike_vision.geometry import Size
from lookalike_vision.masks.subject_inputs import BACKBONE, TOKEN_LIMIT, patch_tokens

STEP = TOKEN_LIMIT / 128
"""What one unit of a stored token stands for."""
WIDE, UPRIGHT = Size(24, 18), Size(18, 24)
"""Training uses only these grids of patches, so that pictures can share a batch."""


def grid_of(pixels: Pixels) -> Size:
    return WIDE if pixels.shape[1] >= pixels.shape[0] else UPRIGHT


def cached_tokens(pixels: Pixels, grid: Size, work: Path) -> NDArray[np.int8]:
    """``patch_tokens`` in units of ``STEP``, mapped from a file under ``work``."""
    path = work / "tokens" / f"{xxhash.xxh3_64_hexdigest(pixels.tobytes())}-{grid.width}x{grid.height}.npy"
    if not path.exists():
        tokens = np.rint(patch_tokens(BACKBONE, pixels, grid) / STEP).clip(-127, 127)
        with written_whole(path) as file:
            np.save(file, tokens.astype(np.int8))
    stored: NDArray[np.int8] = np.load(path, mmap_mode="r")
    return stored
