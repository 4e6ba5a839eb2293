"""The options and the items of a collage, checked as they are made, and the collage that results."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from lookalike_core import limits
from lookalike_core.errors import InvalidInputError
from lookalike_vision.geometry import Box, Size
from lookalike_vision.scene import Scene

Layout: TypeAlias = Literal["mosaic", "rows", "scatter"]
LAYOUTS: tuple[Layout, ...] = get_args(Layout)

_LEAST_SIDE = 4
"""The canvas must have room for a square of this many pixels for each picture."""


@dataclass(frozen=True)
class Item:
    """One picture to lay out."""

    size: Size
    """Upright and at full size."""
    scene: Scene | None = None
    """Needed where ``CollageOptions.crops`` is true."""
    weight: float = 1.0
    """The area that it should get, relative to the others."""

    def __post_init__(self) -> None:
        if min(self.size) < 1:
            raise InvalidInputError(
                f"a picture's size is {self.size[0]}x{self.size[1]}, but must be 1x1 or more"
            )
        if not 0 < self.weight < math.inf:
            raise InvalidInputError(f"a picture's weight is {self.weight}, but must be finite and above 0")


@dataclass(frozen=True, kw_only=True)
class CollageOptions:
    """Lengths are in pixels of the canvas."""

    layout: Layout = "mosaic"
    width: int
    height: int | None = None
    """Only ``rows`` can go without: it is then as tall as the uncropped pictures make it."""
    gap: int = 4
    margin: int = 0
    background: tuple[int, int, int] = (255, 255, 255)
    seed: int = 0
    template: tuple[Box, ...] | None = None
    """For ``mosaic``: one cell for each picture, in any order, used as it is."""
    row_height: int | None = None
    """For ``rows`` without a height: the height to aim at. By default the collage comes out near 4:3."""

    def __post_init__(self) -> None:
        if self.layout not in LAYOUTS:
            raise InvalidInputError(f"the layout is {self.layout!r}, but must be one of {', '.join(LAYOUTS)}")
        if self.height is None and self.layout != "rows":
            raise InvalidInputError(f"the layout {self.layout} needs a height; only rows can go without")
        limits.require_output_size("the collage", self.width, 1 if self.height is None else self.height)
        limits.require_between("the gap", self.gap, 0, limits.OUTPUT_SIDE)
        short_side = min(self.width, self.height or self.width)
        limits.require_between("the margin", self.margin, 0, (short_side - 1) // 2)
        limits.require_between("the seed", self.seed, 0, 2**64 - 1)
        for channel in self.background:
            limits.require_between("a channel of the background", channel, 0, 255)
        if self.row_height is not None:
            if self.height is not None:
                raise InvalidInputError("a row height is only for the layout rows without a height")
            limits.require_between("the row height", self.row_height, 1, limits.OUTPUT_SIDE)
        if self.template is not None:
            self._check_template(self.template)

    @property
    def crops(self) -> bool:
        """Whether pictures get cropped, so that each item needs its scene."""
        return self.layout != "scatter" and self.height is not None

    @property
    def inner(self) -> Box:
        """The canvas less its margin. Without a height, its height is 0."""
        height = 0 if self.height is None else self.height - 2 * self.margin
        return Box(self.margin, self.margin, self.width - 2 * self.margin, height)

    @property
    def log_aspect(self) -> float:
        """The log of the aspect ratio of ``inner``, with one gap added on its right and below."""
        return math.log((self.inner.width + self.gap) / (self.inner.height + self.gap))

    def require_room(self, count: int) -> None:
        """Refuse a number of pictures that these options can't hold."""
        limits.require_between("the number of pictures in a collage", count, 1, limits.COLLAGE_PICTURES)
        if self.template is not None:
            if len(self.template) != count:
                raise InvalidInputError(
                    f"the template has {len(self.template):,} cells for {count:,} pictures; give one for each"
                )
        elif self.height is not None and count > math.prod(self.densest_grid):
            raise InvalidInputError(
                f"too many tiles for the canvas: {self.width}x{self.height} with a gap of {self.gap} and a "
                f"margin of {self.margin} holds {math.prod(self.densest_grid):,}, not {count:,}; "
                "use fewer pictures, a larger canvas or a smaller gap"
            )

    @property
    def densest_grid(self) -> Size:
        """How many of the smallest tiles fit across and down."""
        return Size(*((side + self.gap) // (_LEAST_SIDE + self.gap) for side in self.inner.size))

    def _check_template(self, cells: tuple[Box, ...]) -> None:
        if self.layout != "mosaic":
            raise InvalidInputError(f"a template is only for the layout mosaic, not for {self.layout}")
        limits.require_between("the number of cells in the template", len(cells), 1, limits.COLLAGE_PICTURES)
        for cell in cells:
            overhang = max(-cell.x, -cell.y, cell.right - self.width, cell.bottom - (self.height or 0))
            if min(cell.size) < 1 or overhang > 0:
                raise InvalidInputError(
                    f"the template's cell {cell} is empty or leaves the {self.width}x{self.height} canvas"
                )
        boxes = np.array(cells)
        starts_before_end = (boxes[:, None, :2] < boxes[:, :2] + boxes[:, 2:]).all(axis=2)
        overlaps = np.argwhere(np.triu(starts_before_end & starts_before_end.T, 1))
        if len(overlaps):
            first, second = overlaps[0]
            raise InvalidInputError(f"the template's cells {cells[first]} and {cells[second]} overlap")


class Tile(NamedTuple):
    box: Box
    """On the canvas."""
    crop: Box
    """In the upright, full-size picture."""


@dataclass(frozen=True)
class Collage:
    size: Size
    tiles: tuple[Tile, ...]
    """One for each item, in the items' order."""
    background: tuple[int, int, int]
