"""The options of a crop, and the crop that is chosen."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from lookalike_core import limits
from lookalike_core.errors import InvalidInputError
from lookalike_vision.geometry import Box

Aspect: TypeAlias = tuple[float, float]
"""Width to height, such as ``(16, 9)``. A ``Size`` is one."""
CropMethod: TypeAlias = Literal["largest", "zoom", "center"]


@dataclass(frozen=True, kw_only=True)
class CropOptions:
    method: CropMethod = "largest"
    """``largest``: the largest box of the aspect ratio, at its best place. ``zoom``: the smallest that holds
    what is salient. ``center``: the largest, in the middle."""
    threshold: float = 0.3
    """What counts as salient, as a share of the map's peak: for ``zoom`` and for a crop with no shape."""
    min_size: int = 200
    """The least side of the salient box in pixels, where the picture allows."""
    keep: tuple[Box, ...] = ()
    """Regions to hold whole. They come before faces."""
    pad: bool = False
    """Where no box of the shape holds the subject, faces and kept regions, pad rather than cut."""

    def __post_init__(self) -> None:
        if self.method not in get_args(CropMethod):
            known = ", ".join(get_args(CropMethod))
            raise InvalidInputError(f"the crop method is {self.method!r}, but must be one of {known}")
        limits.require_between("the threshold", self.threshold, 0, 1)
        limits.require_between("the minimum size", self.min_size, 0, limits.PICTURE_PIXELS)
        limits.require_between("the number of regions to keep", len(self.keep), 0, limits.KEPT_REGIONS)
        for region in self.keep:
            limits.require_between("the shorter side of a region to keep", min(region.size), 1, 2**31)
        if self.method == "center" and (self.keep or self.pad):
            raise InvalidInputError("a centre crop can't keep regions or pad: choose another method")


@dataclass(frozen=True)
class Crop:
    box: Box
    """The part of the picture that is shown. It lies inside the picture."""
    retained: float
    """The share of the attention map inside ``box``, from 0 to 1."""
    frame: Box
    """The box with its padding, which reaches outside the picture. With no padding, the box itself."""


def require_aspect(aspect: Aspect) -> None:
    for side in aspect:
        limits.require_between("a side of the shape", side, 0.001, 1_000_000)
