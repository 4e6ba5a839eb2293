"""Sizes and boxes, in whole pixels of an upright picture with the origin at its top left."""

from typing import NamedTuple, TypeAlias

from lookalike_core.errors import InvalidInputError

RelativeBox: TypeAlias = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the picture's sides."""


class Size(NamedTuple):
    width: int
    height: int

    def scaled(self, factor: float) -> "Size":
        """Rounded to whole pixels, and never empty."""
        return Size(max(1, round(self.width * factor)), max(1, round(self.height * factor)))

    def within(self, long_side: int) -> "Size":
        """The same shape, shrunk where needed so that no side exceeds ``long_side``."""
        return self.scaled(min(1.0, long_side / max(self)))

    def cropped_to(self, aspect: tuple[float, float]) -> "Size":
        """The largest size with this ratio of width to height that fits inside."""
        scale = min(self.width / aspect[0], self.height / aspect[1])
        return Size(max(1, round(aspect[0] * scale)), max(1, round(aspect[1] * scale)))


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @classmethod
    def from_relative(cls, box: RelativeBox, picture: Size) -> "Box":
        """The nearest box of whole pixels that is not empty."""
        left, top, right, bottom = (round(edge * side) for edge, side in zip(box, picture * 2, strict=True))
        x, y = min(left, picture.width - 1), min(top, picture.height - 1)
        return cls(x, y, max(1, right - x), max(1, bottom - y))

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

    @property
    def slices(self) -> tuple[slice, slice]:
        """Its rows and columns, to index pixels with."""
        return slice(self.y, self.bottom), slice(self.x, self.right)

    def centered(self, size: Size) -> "Box":
        """A box of ``size`` with the same centre."""
        return Box(self.x + (self.width - size.width) // 2, self.y + (self.height - size.height) // 2, *size)

    def to_relative(self, picture: Size) -> RelativeBox:
        """The part that lies in a picture, in fractions of its sides."""
        part, (width, height) = self.inside(picture), picture
        return part.x / width, part.y / height, part.right / width, part.bottom / height

    def inside(self, picture: Size) -> "Box":
        """The part that lies in a picture, which must not be empty."""
        x, y = max(self.x, 0), max(self.y, 0)
        part = Box(x, y, min(self.right, picture.width) - x, min(self.bottom, picture.height) - y)
        if min(part.size) < 1:
            raise InvalidInputError(
                f"the region {tuple(self)} misses the {picture.width}x{picture.height} picture"
            )
        return part
