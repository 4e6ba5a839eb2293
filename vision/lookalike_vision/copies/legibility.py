"""Tells whether a small copy of a page still shows its print. If not, it fits similar pages too."""

import math

import cv2
import numpy as np

from lookalike_vision.copies.planes import Planes

_PAPER_RANGE, _LEAST_PAPER = 12, 0.4
"""A page has this share of its pixels within so many grey levels of its commonest one."""
_INK = 60
"""Print lies at least this many grey levels from the paper."""
_LEAST_GLYPHS = 10
_GLYPH_HEIGHTS = 4, 0.1
"""A mark counts as a glyph from this many pixels, up to this share of the page's longer side."""
_LEGIBLE = 4.5
"""The height in pixels of a page's smaller glyphs, from which a changed digit shows in a comparison."""


def has_lost_print(page: Planes, small: Planes) -> bool:
    """Whether the first is a page whose print can't be read in its smaller copy."""
    return _glyph_height(page) * math.sqrt(small.luma.size / page.luma.size) < _LEGIBLE


def _glyph_height(page: Planes) -> float:
    """Of its smaller glyphs, in pixels. It is infinite for a picture that is no page."""
    paper = int(cv2.calcHist([page.half_luma], [0], None, [256], [0, 256]).argmax())
    apart = cv2.absdiff(page.luma, np.full_like(page.luma, paper))
    if np.count_nonzero(apart <= _PAPER_RANGE) < _LEAST_PAPER * apart.size:
        return np.inf
    heights = cv2.connectedComponentsWithStats((apart >= _INK).view(np.uint8))[2][1:, cv2.CC_STAT_HEIGHT]
    heights = heights[(heights >= _GLYPH_HEIGHTS[0]) & (heights <= _GLYPH_HEIGHTS[1] * max(page.size))]
    return float(np.quantile(heights, 0.25)) if len(heights) >= _LEAST_GLYPHS else np.inf
