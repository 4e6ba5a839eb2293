"""Pictures as the planes that codecs work on: brightness, two of colour, and opacity."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike_core.arrays import Pixels
from lookalike_vision import decoding
from lookalike_vision.copies.orientations import Orientation
from lookalike_vision.geometry import Size
from lookalike_vision.lazy import LazyProperty
from lookalike_vision.shrinking import size_of

Plane: TypeAlias = NDArray[Any]
"""float32 (height, width). The element type is left open, as OpenCV's stubs leave it."""

THUMBNAIL_SIDE = 60


@dataclass(frozen=True, eq=False)
class Planes:
    """All are uint8 (height, width), in JPEG's YCbCr, beside the RGB pixels that they come from."""

    rgb: Pixels
    luma: Pixels
    chroma: tuple[Pixels, ...]
    alpha: Pixels | None

    @classmethod
    def of(cls, rgb: Pixels, alpha: Pixels | None) -> "Planes":
        luma, *chroma = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
        return cls(rgb, luma, tuple(chroma), alpha)

    @property
    def size(self) -> Size:
        return size_of(self.luma)

    def map(self, change: Callable[[Pixels], Pixels]) -> "Planes":
        return Planes.of(change(self.rgb), None if self.alpha is None else change(self.alpha))

    def with_halved_chroma(self) -> "Planes":
        """As most JPEGs store it. Colour that bleeds into white or black is clipped, so some is lost."""
        size = (self.size.width + 1) // 2, (self.size.height + 1) // 2
        half = [cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in self.chroma]
        chroma = [cv2.resize(plane, self.size) for plane in half]
        rgb = cv2.cvtColor(cv2.merge([self.luma, *chroma]), cv2.COLOR_YCrCb2RGB)
        return replace(Planes.of(rgb, self.alpha), rgb=self.rgb, luma=self.luma)

    def equals(self, other: "Planes") -> bool:
        if self.alpha is None or other.alpha is None:
            return self.alpha is other.alpha and np.array_equal(self.rgb, other.rgb)
        return np.array_equal(self.alpha, other.alpha) and np.array_equal(self.rgb, other.rgb)

    def oriented(self, orientation: Orientation) -> "Planes":
        return self.map(orientation.apply) if any(orientation) else self

    @LazyProperty
    def half_luma(self) -> Pixels:
        """Blurred by a Gaussian of one pixel, and halved."""
        return cv2.pyrDown(self.luma)

    @LazyProperty
    def half_chroma(self) -> list[Pixels]:
        return [cv2.pyrDown(plane) for plane in self.chroma]

    @LazyProperty
    def thumbnail(self) -> Pixels:
        """uint8 (THUMBNAIL_SIDE, THUMBNAIL_SIDE) brightness, squashed."""
        return cv2.resize(self.luma, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)


class ComparedFile:
    """A file's header, and its pixels at full size, which are decoded when first asked for."""

    def __init__(self, data: bytes, *, ignore_profile: bool = False) -> None:
        self._data, self._ignore_profile = data, ignore_profile
        self.info, self.file_bytes = decoding.inspect(data), len(data)

    def without_profile(self) -> "ComparedFile":
        """The file with its stored colour values taken for sRGB."""
        return ComparedFile(self._data, ignore_profile=True) if self.info.has_profile else self

    @property
    def memory(self) -> int:
        """About how many bytes it holds once it has been compared."""
        return self.file_bytes + 7 * math.prod(self.info.size)

    @LazyProperty
    def planes(self) -> Planes:
        picture = decoding.decode(self._data, ignore_profile=self._ignore_profile)
        return Planes.of(picture.pixels, picture.alpha)


class Aligned(NamedTuple):
    """A guess at how one file was made from another, which puts the two on the same grid of pixels."""

    source: ComparedFile
    target: ComparedFile
    orientation: Orientation
    planes: Planes
    """Those of ``source``, in that orientation and at the size of ``target``."""

    @property
    def source_size(self) -> Size:
        """In that orientation."""
        return self.orientation.size_of(self.source.planes.size)

    @property
    def resized(self) -> bool:
        return self.source_size != self.planes.size

    @property
    def has_same_pixels(self) -> bool:
        return not self.resized and self.planes.equals(self.target.planes)

    @property
    def step(self) -> float:
        """How many pixels of ``source`` lie along one of ``target``."""
        return math.sqrt(self.source.planes.luma.size / self.planes.luma.size)


def thumbnail_tolerance(size: Size) -> float:
    """The most by which the thumbnails of copies differ anywhere, if the smaller of the two has this size."""
    return 16 + 200 * THUMBNAIL_SIDE / math.sqrt(math.prod(size))


def rms(values: Plane) -> float:
    """The root of the mean square."""
    return cv2.norm(values) / math.sqrt(values.size)
