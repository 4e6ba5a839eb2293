"""The eight ways in which a picture can be turned by right angles and mirrored."""

from itertools import product
from typing import NamedTuple

import cv2

from lookalike_core.arrays import Pixels
from lookalike_vision.geometry import Size


class Orientation(NamedTuple):
    """The steps are taken in this order."""

    transposed: bool
    flipped_across: bool
    """Left and right change places."""
    flipped_down: bool

    @property
    def mirrors(self) -> bool:
        return sum(self) % 2 == 1

    @property
    def turns(self) -> bool:
        """False where the picture is only left alone or flipped about one axis."""
        return self.transposed or (self.flipped_across and self.flipped_down)

    def size_of(self, size: Size) -> Size:
        return Size(*size[::-1]) if self.transposed else size

    def apply(self, pixels: Pixels) -> Pixels:
        if self.transposed:
            pixels = cv2.transpose(pixels)
        if self.flipped_across:
            return cv2.flip(pixels, -1 if self.flipped_down else 1)
        return cv2.flip(pixels, 0) if self.flipped_down else pixels

    @property
    def inverse(self) -> "Orientation":
        return Orientation(True, self.flipped_down, self.flipped_across) if self.transposed else self


ORIENTATIONS = tuple(Orientation(*steps) for steps in product((False, True), repeat=3))
"""The first changes nothing."""

UNDO_EXIF = {
    1: Orientation(False, False, False),
    2: Orientation(False, True, False),
    3: Orientation(False, True, True),
    4: Orientation(False, False, True),
    5: Orientation(True, False, False),
    6: Orientation(True, False, True),
    7: Orientation(True, True, True),
    8: Orientation(True, True, False),
}
"""For each value of the EXIF tag, what takes the upright picture back to the way in which it is stored."""
