"""JPEG XL, through libjxl."""

from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lookalike_core.errors import UnreadablePictureError
from lookalike_core.extras import missing_extra
from lookalike_vision.decoding import srgb
from lookalike_vision.decoding.boxes import boxes
from lookalike_vision.decoding.color_spaces import LINEAR, PRIMARIES, ColorSpace
from lookalike_vision.decoding.files import Loaded, PictureFile
from lookalike_vision.decoding.jpeg import JpegFile
from lookalike_vision.decoding.jxl_header import read_header, with_twelve_bits
from lookalike_vision.decoding.tags import DAMAGED_TAGS, LONGEST_BLOCK, Tags

_MODES = ("L", "LA", "RGB", "RGBA")


class JxlFile(PictureFile):
    format = "jxl"

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._boxes = [] if data.startswith(b"\xff\x0a") else list(boxes(data))
        # A container holds the codestream whole, or in parts that each start with their number.
        parts = [body[4 * (kind == b"jxlp") :] for kind, body in self._boxes if kind in (b"jxlc", b"jxlp")]
        self._codestream = b"".join(parts) or data
        self._header = header = read_header(self._codestream)
        self.set_size(header.size, header.orientation)
        self.bits = header.bits
        self._holds_jpeg = any(kind == b"jbrd" for kind, _ in self._boxes)
        self.lossless = not header.xyb and not self._holds_jpeg
        self.bytes_per_pixel = (3 + header.extra_channels) * (4 + header.bits // 4)

    def load(self, factor: int) -> Loaded:
        samples, bits, colors = self._decode()
        samples = samples.reshape(self.size.height, self.size.width, -1)
        mode = _MODES[samples.shape[2] - 1]
        if self._header.premultiplied:
            mode = mode.replace("A", "a")
        elif isinstance(colors, ColorSpace) and colors.transfer == LINEAR:
            # Eight bits of linear light would turn shadows into bands, so the square root is kept instead.
            samples = samples.astype(np.float32) / (1 if samples.dtype.kind == "f" else 2**bits - 1)
            color = samples[..., : len(mode.rstrip("A"))]
            np.sqrt(color.clip(0, 1), out=color)
            colors = replace(colors, gamma=2)
        image = Image.frombytes(mode, self.size, srgb.eight_bit_levels(samples, bits))
        return Loaded(image, (1, 1), colors, 1)  # libjxl turns it upright by itself.

    def read_tags(self) -> Tags:
        exif, block = Image.Exif(), self._block(b"Exif")
        try:
            exif.load(block[4 + int.from_bytes(block[:4]) :])
        except DAMAGED_TAGS:
            exif = Image.Exif()
        return Tags(exif, self._block(b"xml "))

    def frames(self) -> int:
        return 1 + self._header.animated

    def _decode(self) -> tuple[NDArray[Any], int, bytes | ColorSpace | None]:
        """The first frame's samples, how many of their bits are used, and their colour space or profile."""
        header, stream = self._header, self._codestream
        colors: bytes | ColorSpace | None
        bits, colors = header.bits, header.space
        if header.has_profile and header.xyb:  # libjxl gives these in linear sRGB, whatever the profile.
            colors = ColorSpace(PRIMARIES[1], transfer=LINEAR)
            if bits == 8:
                stream, bits = with_twelve_bits(stream, header), 12
        if header.has_profile and self._holds_jpeg:  # The JPEG that it was made from has the profile.
            colors = JpegFile(bytes(imagecodecs.jpegxl_decode_jpeg(self._data, numthreads=1))).colors()
        elif header.other_channels or (header.has_profile and not header.xyb and not header.animated):
            # Only pylibjxl gives the ICC profile and leaves out other channels. But it has only 8 bits, and
            # of an animation it gives the last frame.
            if not find_spec("pylibjxl"):
                raise UnreadablePictureError(
                    missing_extra("jxl", "A JPEG XL file with extra channels, or lossless with a profile,")
                )
            import pylibjxl

            with pylibjxl.JXL(threads=1, pool_size=1) as codec:
                samples, blocks = codec.decode(stream, metadata=True)
            return samples, 8, colors or blocks.get("icc")
        return imagecodecs.jpegxl_decode(stream, 0, numthreads=1), bits, colors

    def _block(self, wanted: bytes) -> bytes:
        for kind, body in self._boxes:
            if kind == wanted:
                return bytes(body)
            if kind == b"brob" and body[:4] == wanted:
                with suppress(imagecodecs.BrotliError):
                    return bytes(imagecodecs.brotli_decode(bytes(body[4:]), out=LONGEST_BLOCK))
        return b""
