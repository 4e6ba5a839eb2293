"""Colour spaces that a file names by numbers (ITU-T H.273) instead of a profile, and HDR tone mapping."""

from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike_core.arrays import Floats, Pixels

Chromaticity: TypeAlias = tuple[float, float]
Primaries: TypeAlias = tuple[Chromaticity, Chromaticity, Chromaticity]

D65 = (0.3127, 0.3290)
_P3 = ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060))
PRIMARIES: dict[int, Primaries] = {
    1: ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060)),  # sRGB and BT.709
    9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),  # BT.2020
    11: _P3,
    12: _P3,
}
LINEAR, _SRGB, _PQ, _HLG = 8, 13, 16, 18
"""Transfer functions. Viewers show the others, which are those of ordinary video, as sRGB."""

_WHITE_NITS = 203
"""The brightness of paper white in HDR (ITU-R BT.2408)."""
_KNEE = 0.7
"""Light up to this share of paper white is kept as it is. All that is brighter is pressed into the rest.

The curve is the same for every picture, so that a crop looks like its part of the whole.
"""
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_STRIP_PIXELS = 2**16
_LIGHT_LEVELS = 2**14


@dataclass(frozen=True)
class ColorSpace:
    primaries: Primaries
    white: Chromaticity = D65
    transfer: int = _SRGB
    gamma: float | None = None
    """A plain power law in the place of ``transfer``."""

    @classmethod
    def from_codes(cls, primaries: int, transfer: int) -> "ColorSpace | None":
        """None where H.273's two numbers stand for sRGB, or for nothing that is known."""
        space = cls(PRIMARIES.get(primaries, PRIMARIES[1]), transfer=transfer)
        return space if space.primaries != PRIMARIES[1] or transfer in (LINEAR, _PQ, _HLG) else None

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (_PQ, _HLG)

    def to_srgb(self, pixels: Pixels) -> Pixels:
        """Convert uint8 (height, width, 3). HDR is tone-mapped, and colours outside sRGB are clipped."""
        to_xyz = _to_xyz(self.primaries, self.white)
        matrix = np.linalg.solve(_to_xyz(PRIMARIES[1], D65), to_xyz)
        table = self._light(np.arange(256) / 255).astype(np.float32)
        result, rows = np.empty_like(pixels), max(1, _STRIP_PIXELS // pixels.shape[1])
        for top in range(0, len(pixels), rows):
            light: NDArray[Any] = cv2.LUT(pixels[top : top + rows], table)
            if self.transfer == _HLG:  # Its gamma for a display of 1,000 nits works on the luminance.
                light *= cv2.transform(light, to_xyz[1:2])[..., None] ** 0.2 * (1000 / _WHITE_NITS)
            light = cv2.transform(light, matrix)
            if self.is_hdr:
                light = _tone_mapped(light)
            levels = (light.clip(0, 1) * _LIGHT_LEVELS + 0.5).astype(np.uint16)
            result[top : top + rows] = _srgb_levels().take(levels)
        return result

    def _light(self, signal: Floats) -> Floats:
        """Linear light for signals from 0 to 1. Paper white is 1, except that HLG gives the scene's light."""
        if self.gamma or self.transfer == LINEAR:
            return signal ** (self.gamma or 1)
        if self.transfer == _PQ:
            root = signal ** (32 / 2523)
            ratio = (root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)
            return np.asarray(ratio ** (8192 / 1305) * (10_000 / _WHITE_NITS))
        if self.transfer == _HLG:
            bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
            return np.where(signal <= 0.5, signal**2 / 3, bright)
        return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _tone_mapped(light: NDArray[Any]) -> Floats:
    """Scale each pixel so that its brightest channel stays under 1. One factor keeps the hue."""
    peak = np.maximum(np.maximum(light[..., 0], light[..., 1]), light[..., 2]).clip(_KNEE)
    excess = peak - _KNEE
    factor = (_KNEE + excess / (1 + excess / (1 - _KNEE))) / peak
    return np.asarray(light * factor[..., None])


def _to_xyz(primaries: Primaries, white: Chromaticity) -> Floats:
    """The matrix from linear RGB to CIE XYZ, adapted to the white point D65."""
    columns = np.array([(x, y, 1 - x - y) for x, y in primaries]).T
    own, daylight = (np.array([x, y, 1 - x - y]) / y for x, y in (white, D65))
    adaptation = np.linalg.solve(_BRADFORD, ((_BRADFORD @ daylight) / (_BRADFORD @ own))[:, None] * _BRADFORD)
    result: Floats = adaptation @ (columns * np.linalg.solve(columns, own))
    return result


@cache
def _srgb_levels() -> Pixels:
    """The 8-bit sRGB value of each step of linear light."""
    light = np.arange(_LIGHT_LEVELS + 1) / _LIGHT_LEVELS
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.asarray(np.rint(255 * signal), np.uint8)
