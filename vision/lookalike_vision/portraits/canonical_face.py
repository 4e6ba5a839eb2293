"""The three channels that PortraitFCN+ (Shen et al., 2016) adds to RGB: x, y and the mean mask.

All three live in the frame of a canonical face. Its origin is the face's centre, y points to the chin, and
its unit is the distance between the eyes.
"""

import base64
from collections.abc import Iterable

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_vision.geometry import Size

LANDMARKS = np.array([(-0.5, -0.56), (0.5, -0.56), (0.0, 0.04), (-0.42, 0.54), (0.42, 0.54)])
"""The canonical eyes, nose and corners of the mouth."""
GUIDE_STRIDE = 8
"""The channels are smooth, so they are drawn with one cell for this many pixels a side."""

_MEAN_MASK_SIZE = Size(96, 144)
_TO_MEAN_MASK = np.array([(4.0, 0.0, 47.5), (0.0, 4.0, 23.5), (0.0, 0.0, 1.0)])
"""Four cells a unit: 12 units to each side of the face, 6 above it, and 30 below, past the feet."""
_POSITION_REACH = 8.0
"""x and y are divided by this and clipped to 1, so that a small face does not swamp the colours."""
_MOST_FACES = 8


def fit_face(landmarks: Floats) -> Floats:
    """The 3 x 3 similarity that takes five (x, y) landmarks nearest to the canonical ones.

    It is all zeros but for its last entry when the five coincide.
    """
    seen, wanted = landmarks @ (1, 1j), LANDMARKS @ (1, 1j)
    centred = seen - seen.mean()
    turn = np.vdot(centred, wanted) / (np.vdot(centred, centred).real + 1e-12)
    shift = -turn * seen.mean()
    return np.array([(turn.real, -turn.imag, shift.real), (turn.imag, turn.real, shift.imag), (0, 0, 1)])


def guide_channels(landmarks: Floats, size: Size, mean_mask: Pixels) -> Floats:
    """float32 (3, height / 8, width / 8) for a picture of ``size``; all zero without a face.

    ``landmarks`` is (faces, 5, 2) in pixels, the largest face first. x and y follow that face. The mean mask
    is laid on every face, which the paper's single portraits did not need.
    """
    columns, rows = size.width // GUIDE_STRIDE, size.height // GUIDE_STRIDE
    channels = np.zeros((3, rows, columns), np.float32)
    from_cell = np.array([(1, 0, 0.5), (0, 1, 0.5), (0, 0, 1 / GUIDE_STRIDE)]) * GUIDE_STRIDE
    fits = [fit_face(face) @ from_cell for face in landmarks[:_MOST_FACES] if np.ptp(face, axis=0).any()]
    if not fits:
        return channels
    x, y, constant = fits[0][:2].T[..., None, None] / _POSITION_REACH
    channels[:2] = np.clip(x * np.arange(columns) + y * np.arange(rows)[:, None] + constant, -1, 1)
    for fit in fits:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        laid = cv2.warpAffine(mean_mask, (_TO_MEAN_MASK @ fit)[:2], (columns, rows), flags=flags)
        np.maximum(channels[2], laid / np.float32(255), out=channels[2])
    return channels


def average_masks(portraits: Iterable[tuple[Pixels, Floats]]) -> Pixels:
    """The mean mask of (uint8 mask, five landmarks) pairs. A cell counts only the pictures that cover it."""
    sums = np.zeros((*_MEAN_MASK_SIZE[::-1], 2))
    for mask, landmarks in portraits:
        to_cells = (_TO_MEAN_MASK @ fit_face(landmarks))[:2]
        sums += cv2.warpAffine(np.dstack([mask, np.full_like(mask, 255)]), to_cells, _MEAN_MASK_SIZE)
    mean: Pixels = np.rint(255 * sums[..., 0] / np.maximum(sums[..., 1], 255)).astype(np.uint8)
    return mean


def mean_mask_to_text(mean_mask: Pixels) -> str:
    """The form in which the model's metadata carries it."""
    return base64.b64encode(mean_mask.tobytes()).decode()


def mean_mask_from_text(text: str) -> Pixels:
    return np.frombuffer(base64.b64decode(text), np.uint8).reshape(_MEAN_MASK_SIZE[::-1])
