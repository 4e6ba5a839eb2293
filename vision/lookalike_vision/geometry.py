"""Sizes and boxes, in whole pixels of an upright picture with the origin at its top left."""

from typing import NamedTuple


class Size(NamedTuple):
    width: int
    height: int

    def within(self, long_side: int) -> "Size":
        """The same shape, shrunk where needed so that no side exceeds ``long_side``."""
        scale = min(1.0, long_side / max(self))
        return Size(max(1, round(self.width * scale)), max(1, round(self.height * scale)))


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @property
    def right(self) -> int:
        """One past the last column."""
        return self.x + self.width

    @property
    def bottom(self) -> int:
        """One past the last row."""
        return self.y + self.height

    @property
    def size(self) -> Size:
        return Size(self.width, self.height)
