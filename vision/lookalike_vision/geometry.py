"""Sizes and boxes, in whole pixels of an upright picture with the origin at its top left."""

from typing import NamedTuple

from lookalike_core.errors import InvalidInputError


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

    def inside(self, picture: Size) -> "Box":
        """The part that lies in a picture, which must not be empty."""
        x, y = max(self.x, 0), max(self.y, 0)
        part = Box(x, y, min(self.right, picture.width) - x, min(self.bottom, picture.height) - y)
        if min(part.size) < 1:
            raise InvalidInputError(
                f"the region {tuple(self)} misses the {picture.width}x{picture.height} picture"
            )
        return part
