"""Reads lines of text, whichever way up they are."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_core.threads import stop_if_abandoned
from lookalike_vision.geometry import Size
from lookalike_vision.network import Network
from lookalike_vision.ocr.strips import Strip

_HEIGHT, _STEP = 48, 8
_WIDTHS = (32, 4_096)
_SQUEEZE = 0.8
_SURE = 0.9
_SETTLED = 4


class Reading(NamedTuple):
    text: str
    score: float
    strip: Strip


def readings(network: Network, pixels: Pixels, strips: Iterable[Strip]) -> Iterator[Reading]:
    """Lazily, what each strip says.

    A line is read the way up that the lines before it were, and the other way too if that reads badly.
    """
    votes = {False: 0, True: 0}  # For reading strips as they are given: the level ones, and the upright ones.
    for strip in strips:
        stop_if_abandoned()
        upright = abs(strip.angle) > np.pi / 4
        best = _read(network, pixels, strip if votes[upright] >= 0 else strip.upside_down())
        if best.score < _SURE and abs(votes[upright]) < _SETTLED:
            other = _read(network, pixels, strip.upside_down() if best.strip is strip else strip)
            best = (
                other
                if other.score * len(other.text) > best.score * len(best.text) and other.score > best.score
                else best
            )
        if best.score >= _SURE and len(best.text) > 3:
            votes[upright] += 1 if best.strip is strip else -1
        yield best


def _read(network: Network, pixels: Pixels, strip: Strip) -> Reading:
    steps = round(_SQUEEZE * _HEIGHT * strip.length / strip.height / _STEP)
    width = min(max(steps * _STEP, _WIDTHS[0]), _WIDTHS[1])
    line = cv2.cvtColor(strip.cut_from(pixels, Size(width, _HEIGHT)), cv2.COLOR_RGB2RGBA)
    [chances] = network.run(pixels=line[None])
    symbols = chances.argmax(axis=1)
    starts = (symbols > 0) & (np.diff(symbols, prepend=0) != 0)  # CTC: a run of one symbol is one character.
    alphabet = network.metadata["alphabet"]
    text = " ".join("".join(alphabet[symbol - 1] for symbol in symbols[starts].tolist()).split())
    return Reading(text, float(chances[starts, symbols[starts]].mean()) if text else 0, strip)
