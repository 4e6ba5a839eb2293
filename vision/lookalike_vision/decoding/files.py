"""What the decoder asks of a file in any format, and the part that all of Pillow's formats share.

Pillow's classes are used directly, not through ``Image.open``. So the host program's registered formats
neither change nor count.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from PIL import ExifTags, Image, ImageFile, ImageSequence

from lookalike_core import limits
from lookalike_core.errors import UnreadablePictureError
from lookalike_vision.decoding import animations
from lookalike_vision.decoding.color_spaces import ColorSpace
from lookalike_vision.decoding.tags import DAMAGED_TAGS, Tags
from lookalike_vision.geometry import Size
from lookalike_vision.lazy import LazyProperty

# Pillow's plugins obey one limit on pixels for the whole process, and its default would refuse a phone's
# 200-megapixel photo. A limit that the host program has chosen stays.
_PILLOW_DEFAULT_PIXELS = 89_478_485
if Image.MAX_IMAGE_PIXELS == _PILLOW_DEFAULT_PIXELS:
    Image.MAX_IMAGE_PIXELS = limits.PICTURE_PIXELS


@dataclass(frozen=True, kw_only=True)
class FileInfo:
    """How a picture file was saved."""

    format: str
    """One of jpeg, png, webp, avif, heif, jxl, gif, tiff, bmp and raw."""
    size: Size
    """Upright."""
    frames: int
    """1, or at least 2 for an animation or several pages. Thumbnails and gain maps don't count."""
    lossless: bool
    """False where the header does not tell."""
    palette: bool
    bits: int
    """For each channel."""
    has_profile: bool
    """Whether its header names a colour profile or space."""
    quantization: tuple[tuple[int, ...], ...]
    """A JPEG's tables of 64 steps each. Other formats have none."""
    orientation: int
    """The EXIF orientation, 1 to 8, that decoding applies."""
    camera: str
    """Its make and model, or empty."""
    moment: str
    """EXIF's capture time with its fraction of a second, as written, or empty."""


class Loaded(NamedTuple):
    """A file's picture, as its codec gives it."""

    image: Image.Image
    scale: tuple[float, float]
    """Its width and height over those of the full picture."""
    colors: bytes | ColorSpace | None
    """An ICC profile, a colour space, or None for sRGB."""
    orientation: int
    """The EXIF orientation that is still to be applied."""


class PictureFile(ABC):
    """A file whose header has been read. Its pixels can be loaded once."""

    format: str
    size: Size
    """Upright."""
    stored_size: Size
    """Before turning."""
    orientation = 1
    lossless = False
    palette = False
    bits = 8
    quantization: tuple[tuple[int, ...], ...] = ()
    ignore_profile = False
    bytes_per_pixel = 4
    """The peak memory of ``load``, and of reducing its result, for each pixel of the full picture."""

    @abstractmethod
    def load(self, factor: int) -> Loaded:
        """Decode the pixels. A format that can do so cheaply shrinks them, by at most ``factor``."""

    @abstractmethod
    def read_tags(self) -> Tags: ...

    @LazyProperty
    def tags(self) -> Tags:
        return self.read_tags()

    def frames(self) -> int:
        return 1

    def is_cut_off(self) -> bool:
        """Whether it lacks its end, in a format that is read all the same."""
        return False

    def may_be_animated(self) -> bool:
        """A GIF's header does not tell. The pages of a TIFF are no animation."""
        return self.format == "gif" or (self.format in ("webp", "png", "avif") and self.frames() > 1)

    def colors(self) -> bytes | ColorSpace | None:
        return None

    def memory(self, factor: int) -> int:
        """About how many bytes ``load`` needs."""
        return self.bytes_per_pixel * self.size.width * self.size.height

    def info(self) -> FileInfo:
        moment = (self.tags.exif_text(tag) for tag in ("DateTimeOriginal", "SubsecTimeOriginal"))
        return FileInfo(
            format=self.format,
            size=self.size,
            frames=self.frames(),
            lossless=self.lossless,
            palette=self.palette,
            bits=self.bits,
            has_profile=bool(self.colors()),
            quantization=self.quantization,
            orientation=self.orientation,
            camera=self.tags.camera(),
            moment=".".join(filter(None, moment)),
        )

    def set_size(self, stored: tuple[int, int], orientation: object = 1) -> None:
        """Note the size before turning, and the EXIF orientation. One that is not 1 to 8 counts as 1."""
        require_within_limit(*stored)
        self.orientation = orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1
        self.stored_size = Size(*stored)
        self.size = Size(*(stored[::-1] if self.orientation > 4 else stored))


class PillowFile(PictureFile):
    """A file that one of Pillow's plugins decodes."""

    def __init__(self, image: ImageFile.ImageFile) -> None:
        self.image = image
        self.palette = image.mode in ("P", "1")
        if image.mode != "RGB":
            self.bytes_per_pixel += 8  # For a converted copy, and one with premultiplied alpha.
        try:
            self.exif = Image.Image.getexif(image)  # A PNG's own method would decode the pixels.
            orientation = self.exif.get(ExifTags.Base.Orientation)
        except DAMAGED_TAGS:
            self.exif, orientation = Image.Exif(), 1
        self.set_size(image.size, orientation)

    def load(self, factor: int) -> Loaded:
        image: Image.Image = self.image
        width, height = image.size
        drafted = factor > 1 and image.draft(None, (max(1, width // factor), max(1, height // factor)))
        # A draft is a scaled JPEG or the thumbnail inside a HEIC, so its scale need not be a round number.
        scale = (drafted[1][2] / width, drafted[1][3] / height) if drafted else (1.0, 1.0)
        image.load()
        colors = self.colors()
        if self.may_be_animated() and animations.is_faint(image):
            image = animations.clearest_frame(image, self.later_frames())
        return Loaded(image, scale, colors, self.orientation)

    def later_frames(self) -> Iterator[Image.Image]:
        """An animation's frames from the second on. Each is valid only until the next is taken."""
        return islice(ImageSequence.Iterator(self.image), 1, None)

    def colors(self) -> bytes | ColorSpace | None:
        return self.image.info.get("icc_profile")

    def read_tags(self) -> Tags:
        return Tags(self.exif, self.image.info.get("xmp"))

    def frames(self) -> int:
        return 2 if getattr(self.image, "is_animated", False) else 1


def require_within_limit(width: int, height: int) -> None:
    """Refuse a picture that is empty or has too many pixels."""
    if width * height > limits.PICTURE_PIXELS:
        raise UnreadablePictureError(
            f"the picture has {width * height:,} pixels, over the limit of {limits.PICTURE_PIXELS:,}: "
            "shrink it"
        )
    if min(width, height) < 1:
        raise UnreadablePictureError("the picture is damaged: its header gives it no pixels")
