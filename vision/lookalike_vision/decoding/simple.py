"""WebP, GIF and BMP, which need little beyond Pillow's plugins."""

import io
import struct

from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.WebPImagePlugin import WebPImageFile

from lookalike_vision.decoding.files import PillowFile, require_within_limit


class WebpFile(PillowFile):
    format = "webp"
    bytes_per_pixel = 17

    def __init__(self, data: bytes) -> None:
        super().__init__(WebPImageFile(io.BytesIO(data)))
        place = 12
        while (kind := data[place : place + 4]) in (b"VP8X", b"ICCP", b"ALPH"):
            length = int.from_bytes(data[place + 4 : place + 8], "little")
            place += 8 + length + length % 2
        self.lossless = kind == b"VP8L"


class GifFile(PillowFile):
    format = "gif"
    lossless = True

    def __init__(self, data: bytes) -> None:
        # Pillow fills the canvas while it is still opening the file.
        require_within_limit(*(max(1, side) for side in struct.unpack_from("<HH", data, 6)))
        super().__init__(GifImageFile(io.BytesIO(data)))


class BmpFile(PillowFile):
    format = "bmp"
    lossless = True

    def __init__(self, data: bytes) -> None:
        super().__init__(BmpImageFile(io.BytesIO(data)))
