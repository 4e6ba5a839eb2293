"""Reads lines of text, whichever way up they are."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_core.threads import stop_if_abandoned
from lookalike_vision.geometry import Size
from lookalike_vision.network import Network
from lookalike_vision.ocr.strips import Strip

_HEIGHT, _STEP = 48, 8
"""The network's rows, and its columns for each output."""
_WIDTHS = (32, 6_144)
"""A longer line is squeezed, which bounds the memory. It stays legible up to about 500 characters."""
_LONGER = 0.4
"""A strip is lengthened by this many line heights: the detector often cuts into its first or last letter."""
_SURE = 0.9
"""A reading with this score is not tried upside down."""
_SETTLED = 4
"""With a lead of so many lines for one way up, the other is no longer tried."""


class Reading(NamedTuple):
    text: str
    score: float
    strip: Strip


class LineReader:
    """Reads one picture's lines. Each is read the way up that most before it were, and in doubt both ways."""

    def __init__(self, network: Network, pixels: Pixels) -> None:
        self._network, self._pixels = network, pixels
        self._leads = {False: 0, True: 0}
        """For level strips and for upright ones: how many more read well as given than upside down."""

    def read(self, strip: Strip) -> Reading:
        stop_if_abandoned()
        lead = self._leads[upright := abs(strip.angle) > math.pi / 4]
        likelier, other = (strip, strip.upside_down()) if lead >= 0 else (strip.upside_down(), strip)
        best = self._as_given(likelier)
        if best.score < _SURE and abs(lead) < _SETTLED:
            turned = self._as_given(other)
            if turned.score > best.score and len(turned.text) >= len(best.text):
                best = turned
        if best.score >= _SURE and len(best.text) > 3:
            self._leads[upright] += 1 if best.strip is strip else -1
        return best

    def _as_given(self, strip: Strip) -> Reading:
        longer = strip._replace(length=strip.length + _LONGER * strip.height)
        steps = round(_HEIGHT * longer.length / longer.height / _STEP)
        width = min(max(steps * _STEP, _WIDTHS[0]), _WIDTHS[1])
        line = cv2.cvtColor(longer.cut_from(self._pixels, Size(width, _HEIGHT)), cv2.COLOR_RGB2RGBA)
        [chances] = self._network.run(pixels=line[None])
        symbols, alphabet = chances.argmax(axis=1), self._network.metadata["alphabet"]
        starts = (symbols > 0) & (np.diff(symbols, prepend=0) != 0)  # In CTC, a run is one character.
        text = " ".join("".join(alphabet[symbol - 1] for symbol in symbols[starts].tolist()).split())
        return Reading(text, float(chances[starts, symbols[starts]].mean()) if text else 0, strip)
