"""Brings a decoded picture of any depth, colour space and transparency to 8-bit sRGB."""

import io
import struct
from functools import cache, lru_cache

import numpy as np
from PIL import Image, ImageCms
from PIL.PngImagePlugin import PngImageFile

_P3_PRIMARIES = {
    b"rXYZ": (0.51512, 0.24120, -0.00105),
    b"gXYZ": (0.29198, 0.69225, 0.04189),
    b"bXYZ": (0.15710, 0.06657, 0.78407),
}
"""As ICC profiles hold them: adapted to the white point D50."""


def load_png(image: PngImageFile) -> None:
    """Pillow brings pixels of 2, 4 and 16 bits to 8, but not the one colour that is to be transparent."""
    layout = image.tile[0].args
    image.load()
    if (key := image.info.get("transparency")) is not None:
        if layout == "RGB;16B":
            image.info["transparency"] = tuple(level >> 8 for level in key)
        elif layout in ("L;2", "L;4") and key < 16:
            image.info["transparency"] = key * (85 if layout == "L;2" else 17)


def eight_bit(image: Image.Image) -> Image.Image:
    """The picture as L, LA, RGB, RGBA or CMYK, still in its own colour space."""
    if image.mode.startswith("I") or image.mode == "F":
        return _deep_grey(image)
    grey = image.mode in ("1", "L", "LA", "La")
    if image.has_transparency_data:
        mode = "LA" if grey else "RGBA"
    else:
        mode = "L" if grey else "CMYK" if image.mode == "CMYK" else "RGB"
    return image if image.mode == mode else image.convert(mode)


def flattened(image: Image.Image, profile: bytes | None) -> tuple[Image.Image, Image.Image | None]:
    """A result of ``eight_bit`` as sRGB over white, and its alpha unless it is opaque."""
    alpha = None
    if image.mode in ("LA", "RGBA"):
        alpha, image = image.getchannel("A"), image.convert(image.mode[:-1])
    if profile and (transform := _transform(profile, image.mode)):
        image = transform.apply(image)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    if alpha is None or alpha.getextrema()[0] == 255:
        return image, None
    return Image.composite(image, Image.new("RGB", image.size, "white"), alpha), alpha


@cache
def display_p3() -> bytes:
    """Its ICC profile, which is that of sRGB with other primaries."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for tag, primary in _P3_PRIMARIES.items():
        [place] = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, place + 8, *(round(part * 2**16) for part in primary))
    return bytes(profile)


def _deep_grey(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips 16-bit and float grey at 255 where it should scale."""
    levels = np.asarray(image)
    scaled = np.nan_to_num(levels) * 255 if image.mode == "F" else levels >> 8
    grey = Image.fromarray(scaled.clip(0, 255).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(levels != image.info["transparency"]))
    return grey


@lru_cache(maxsize=32)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None where there is nothing to do: the profile is sRGB, or is unusable, which viewers ignore too."""
    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(profile),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            flags=ImageCms.Flags.NOCACHE,  # Its one-pixel cache is not safe to share between threads.
        )
    except ImageCms.PyCMSError:
        return None
    if mode == "RGB":
        lattice = np.indices((6, 6, 6), dtype=np.uint8).reshape(3, 1, -1).T * np.uint8(51)
        if np.abs(np.asarray(transform.apply(Image.fromarray(lattice)), dtype=int) - lattice).max() <= 1:
            return None
    return transform
