"""From a segmentation and a picture of any size to masks, a cut-out or a new background."""

from dataclasses import KW_ONLY, dataclass
from enum import StrEnum

import cv2
import numpy as np

from lookalike_core import limits
from lookalike_core.arrays import Pixels
from lookalike_core.errors import InvalidInputError
from lookalike_vision.decoding import Picture, resize_to_cover
from lookalike_vision.geometry import Box, Size
from lookalike_vision.masks import backgrounds
from lookalike_vision.masks.cut_outs import snapped_to_parts
from lookalike_vision.masks.edges import decontaminate
from lookalike_vision.masks.matting import matte, matte_trimap
from lookalike_vision.masks.packshot import VISIBLE, packshot
from lookalike_vision.masks.segmentation import NOTHING, Segmentation, slices
from lookalike_vision.masks.trimap import trimap
from lookalike_vision.morphology import dilate
from lookalike_vision.network import SHIPPED_WEIGHTS, Network
from lookalike_vision.shrinking import size_of

_MATTING = Network(SHIPPED_WEIGHTS / "matting.onnx")


class Output(StrEnum):
    ALPHA = "alpha"
    """Grey: how much of each pixel is foreground."""
    MASK = "mask"
    """Grey: 255 where the alpha is at least a half, else 0."""
    TRIMAP = "trimap"
    """Grey: the mask, with 128 near its outline."""
    CUTOUT = "cutout"
    """RGBA, not premultiplied. Nothing of the background stays under its transparent parts."""
    BLUR = "blur"
    """RGB, as are the rest: the foreground on a new background."""
    GREY = "grey"
    COLOR = "color"
    PICTURE = "picture"
    PACKSHOT = "packshot"
    """RGB: the cut-out, scaled to fit a canvas of one colour and centred on it."""


@dataclass(frozen=True, eq=False)
class PortraitOptions:
    """What to draw of a segmentation, of people or of a subject."""

    output: Output = Output.ALPHA
    _: KW_ONLY
    blur: float = 0.015
    """For ``BLUR``: sigma, as a share of the picture's long side."""
    color: tuple[int, int, int] = (255, 255, 255)
    """For ``COLOR`` and ``PACKSHOT``: red, green and blue."""
    backdrop: Pixels | None = None
    """For ``PICTURE``: uint8 RGB of any size, scaled and cropped to cover the picture."""
    packshot_size: Size | None = None
    """For ``PACKSHOT``: the canvas. By default, the smallest square that holds the subject unscaled."""
    packshot_margin: float = 0.05
    """For ``PACKSHOT``: the least space on each side, as a share of the canvas's short side."""
    trimap: Pixels | None = None
    """The caller's own, from ``read_trimap``. The alpha then comes from it, not from the segmentation."""

    def __post_init__(self) -> None:
        if self.output not in list(Output):
            raise InvalidInputError(f"the output is {self.output!r}, but must be one of {', '.join(Output)}")
        limits.require_between("the blur", self.blur, 0.001, 0.25)
        limits.require_between("the packshot's margin", self.packshot_margin, 0, 0.45)
        if self.packshot_size is not None:
            limits.require_output_size("the packshot", *self.packshot_size)
        for level in self.color:
            limits.require_between("a level of the background colour", level, 0, 255)
        if self.output == Output.PICTURE and self.backdrop is None:
            raise InvalidInputError("the output 'picture' needs a picture for the background")


def render(
    segmentation: Segmentation, picture: Picture, options: PortraitOptions, *, matting: Network = _MATTING
) -> Pixels:
    """Draw one output of a segmentation. With nothing found, all is background.

    Args:
        segmentation: From ``segment`` or ``segment_subject``.
        picture: The same picture, decoded at any size.
        options: The output and its settings.
        matting: The model ``matting``, by default the shipped one.

    Returns:
        uint8 grey, RGB or RGBA, as ``Output`` says. All but a packshot have the size of ``picture.pixels``.
    """
    if options.trimap is not None:  # The segmentation's window would cut into the trimap's alpha.
        segmentation = NOTHING
    return draw(segmentation, picture, alpha_of(matting, segmentation, picture, options.trimap), options)


def draw(segmentation: Segmentation, picture: Picture, alpha: Pixels, options: PortraitOptions) -> Pixels:
    """The second half of ``render``, so that several outputs can share one ``alpha_of``."""
    if options.output == Output.TRIMAP:
        return _trimap(segmentation, picture, alpha)
    if options.output == Output.ALPHA:
        return alpha
    if options.output == Output.MASK:
        return _binary(alpha)
    foreground = _cut_out(segmentation, picture, alpha)
    if options.output == Output.CUTOUT:
        return foreground
    if options.output == Output.PACKSHOT:
        return packshot(foreground, options.packshot_size, options.packshot_margin, options.color)
    return backgrounds.lay_over(foreground, _background(picture.pixels, alpha, options))


def alpha_of(
    matting: Network, segmentation: Segmentation, picture: Picture, regions: Pixels | None
) -> Pixels:
    """uint8 (height, width). It never exceeds the picture's own alpha. ``regions`` is a trimap."""
    segmentation = snapped_to_parts(segmentation, picture)
    alpha = np.zeros(picture.pixels.shape[:2], np.uint8)
    window = slices(segmentation.window, size_of(alpha))
    pixels = picture.pixels[window]
    if regions is not None:
        alpha = matte_trimap(matting, regions, picture.pixels)
    elif segmentation.keeps_alpha:
        around = dilate(segmentation.probability, 5)
        alpha[window] = cv2.resize(around, size_of(pixels))
    elif segmentation.found:
        alpha[window] = matte(matting, segmentation.probability, pixels)
    return alpha if picture.alpha is None else np.minimum(alpha, picture.alpha, out=alpha)


def visible_box(alpha: Pixels, size: Size) -> Box | None:
    """The box round what an alpha shows, in pixels of a picture of ``size``."""
    return Segmentation(cv2.inRange(alpha, (VISIBLE,), (255,))).box(size)


def _trimap(segmentation: Segmentation, picture: Picture, alpha: Pixels) -> Pixels:
    """uint8 (height, width): 0 background, 128 unknown, 255 foreground. Small figures get a narrower band."""
    regions = _binary(alpha)
    window = slices(segmentation.window, size_of(regions))
    regions[window] = trimap(regions[window])
    if picture.alpha is not None:
        regions[picture.alpha == 0] = 0
    return regions


def _cut_out(segmentation: Segmentation, picture: Picture, alpha: Pixels) -> Pixels:
    """uint8 RGBA (height, width, 4), with the old background's colour taken out of the soft edge."""
    if snapped_to_parts(segmentation, picture).keeps_alpha:
        return cv2.copyTo(np.dstack([picture.own_colors(), alpha]), alpha)
    foreground = np.zeros((*alpha.shape, 4), np.uint8)
    window = slices(segmentation.window, size_of(alpha))
    foreground[window] = decontaminate(picture.own_colors()[window], alpha[window])
    return foreground


def _binary(alpha: Pixels) -> Pixels:
    return cv2.threshold(alpha, 127, 255, cv2.THRESH_BINARY)[1]


def _background(pixels: Pixels, alpha: Pixels, options: PortraitOptions) -> Pixels:
    if options.output == Output.BLUR:
        return backgrounds.blurred(pixels, alpha, options.blur)
    if options.output == Output.GREY:
        return backgrounds.greyed(pixels)
    if options.output == Output.PICTURE and options.backdrop is not None:
        return resize_to_cover(options.backdrop, size_of(pixels)).copy()
    return backgrounds.plain(options.color, size_of(pixels))
