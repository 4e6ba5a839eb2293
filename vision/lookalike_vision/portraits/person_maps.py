"""One pass of each of the two networks that find people.

The portrait network takes ``pixels``, uint8 RGB (1, rows, columns, 3), and ``guide`` (see
``canonical_face``). Its ``mean_mask`` property holds the mean mask. The context decoder takes ``tokens`` and
``pixels`` as the subject network does (see ``subject_inputs``). The first two outputs of both are logits:
``person``, (1, 1, rows, columns) at some size, and ``anybody``, (1, 1).
"""

from typing import NamedTuple

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_vision.geometry import RelativeBox, Size
from lookalike_vision.masks.segmentation import relative_to, slices
from lookalike_vision.masks.subject_inputs import BACKBONE, at_cells, patch_grid, patch_tokens
from lookalike_vision.network import Network
from lookalike_vision.portraits.canonical_face import guide_channels, mean_mask_from_text
from lookalike_vision.scene_network import input_size
from lookalike_vision.shrinking import shrink, size_of

_PORTRAIT_PIXELS = 192 * 256
_CONTEXT_PATCHES = 315


class PersonMap(NamedTuple):
    """A network's answer for one window of a picture."""

    window: RelativeBox
    logits: Floats
    """(rows, columns): that a pixel belongs to the people whom the picture is of."""
    presence: float
    """The logit that anybody is in the window."""

    def logits_in(self, window: RelativeBox, size: Size) -> Floats:
        """``logits`` resampled to ``size``, for a window that lies inside this one."""
        start, end = relative_to(np.reshape(window, (2, 2)), self.window) * size_of(self.logits)
        step = (end - start) / size
        matrix = np.column_stack([np.diag(step), start + step / 2 - 0.5])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        warped = cv2.warpAffine(self.logits, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(warped, np.float32)


def portrait_map(network: Network, pixels: Pixels, landmarks: Floats, window: RelativeBox) -> PersonMap:
    """The portrait network's answer. ``landmarks`` is (faces, 5, 2) in fractions of the whole picture."""
    pixels = pixels[slices(window, size_of(pixels))]
    size = input_size(size_of(pixels), _PORTRAIT_PIXELS)
    inside = relative_to(landmarks, window)
    inside = inside[(np.abs(inside.mean(axis=1) - 0.5) < 0.5).all(axis=1)]
    guide = guide_channels(inside * size, size, mean_mask_from_text(network.metadata["mean_mask"]))
    person, presence, *_ = network.run(pixels=shrink(pixels, size)[None], guide=guide[None])
    return PersonMap(window, np.asarray(cv2.resize(person[0, 0], size), np.float32), presence.item())


def context_map(decoder: Network, pixels: Pixels, window: RelativeBox) -> PersonMap:
    """The answer of DINOv2 and the context decoder."""
    pixels = pixels[slices(window, size_of(pixels))]
    grid = patch_grid(size_of(pixels), _CONTEXT_PATCHES)
    seen = at_cells(pixels, grid)
    person, presence, *_ = decoder.run(tokens=patch_tokens(BACKBONE, pixels, grid)[None], pixels=seen[None])
    return PersonMap(window, person[0, 0], presence.item())
