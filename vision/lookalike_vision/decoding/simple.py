"""WebP, GIF and BMP, which need little beyond Pillow's plugins."""

import io
from typing import Any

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
        super().__init__(_LimitedGif(io.BytesIO(data)))


class _LimitedGif(GifImageFile):
    """Checks each size that the plugin sets: any frame can enlarge the canvas, which Pillow fills at once."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_size" and all(value):
            require_within_limit(*value)
        super().__setattr__(name, value)


class BmpFile(PillowFile):
    format = "bmp"
    lossless = True

    def __init__(self, data: bytes) -> None:
        super().__init__(BmpImageFile(io.BytesIO(data)))
