"""Tells from its spectrum whether a picture was enlarged from a grid of a given size.

Interpolation echoes the frequencies just below the old grid's limit just above it, with the opposite sign. In
a photo that is merely soft, the two are unrelated.
"""

import math

import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_vision.copies.compression import BLOCK
from lookalike_vision.geometry import Size

FAINT_ECHO, CLEAR_ECHO = 0.12, 0.2
"""Nine in ten enlargements have the first, and few pictures that were not enlarged have the second."""

_SAMPLED_LINES = 64
_OTHER_LENGTHS = -13, -8, -5, -3, 4, 7
_BLOCKING_MARGIN = 1.5
_HUGE_PIXELS = 25_000_000


def is_huge(large: Size, small: Size) -> bool:
    """Whether enlarging the smaller picture, to compare the two at the larger size, would take too long."""
    return math.prod(large) > max(_HUGE_PIXELS, 2 * math.prod(small))


def echo(large: Pixels, size: Size) -> float:
    """About 0 for a plane that was not enlarged from this size, and at most 1."""
    return _echo(_spectra(large), size)


def echoes_clearly(large: Pixels, size: Size) -> bool:
    """Whether the echo is beyond what chance and the edges of a JPEG's blocks account for."""
    spectra = _spectra(large)
    # A picture with few edges echoes by chance, but then it does so for slightly other sizes too.
    chance = max(abs(_echo(spectra, Size(size.width + step, size.height + step))) for step in _OTHER_LENGTHS)
    blocking = sum(_blocking(spectrum, length) for spectrum, length in zip(spectra, size, strict=True))
    return _echo(spectra, size, less=_BLOCKING_MARGIN * blocking) > CLEAR_ECHO + chance


def is_on_block_grid(length: int, full: int) -> bool:
    """Whether a length is some eighths of the full one, where the edges of a codec's blocks echo too."""
    return abs(length - round(BLOCK * length / full) * full / BLOCK) < 1


def _spectra(plane: Pixels) -> list[Floats]:
    """(lines, frequencies) for a sample of the rows, and for one of the columns."""
    from scipy.fft import dct  # Slow to import. OpenCV's takes only even lengths.

    samples = (lines[:: max(1, len(lines) // _SAMPLED_LINES)] for lines in (plane, plane.T))
    return [dct(lines.astype(np.float32), norm="ortho") for lines in samples]


def _echo(spectra: list[Floats], size: Size, less: float = 0) -> float:
    echoed, power = np.sum(
        [_around(spectrum, length) for spectrum, length in zip(spectra, size, strict=True)], axis=0
    )
    return float((echoed - less) / (power + 1e-4))


def _around(spectrum: Floats, length: int) -> tuple[float, float]:
    """The mean echoed power and the mean power of the frequencies on both sides of a grid's limit."""
    if (reach := min(length // 6, spectrum.shape[1] - length - 1)) < 1:
        return 0, 0
    below, above = spectrum[:, length - reach : length][:, ::-1], spectrum[:, length + 1 : length + reach + 1]
    return -float(np.mean(below * above)), math.sqrt(np.mean(below**2) * np.mean(above**2))


def _blocking(spectrum: Floats, length: int) -> float:
    """The edges of blocks echo at every eighth of the full size. Near the top, nothing else is left to."""
    full = spectrum.shape[1]
    if not is_on_block_grid(length, full):
        return 0
    highest = max(_around(spectrum, round(eighths * full / BLOCK))[0] for eighths in (6, 7))
    return max(0, highest) / math.sin(math.pi / 2 * length / full) ** 2
