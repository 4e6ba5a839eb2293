"""PNG. Pillow is given only the chunks of the pixels: it refuses a file for a long or a damaged text."""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from PIL import Image, ImageSequence
from PIL.PngImagePlugin import PngImageFile

from lookalike_vision.decoding.color_spaces import ColorSpace
from lookalike_vision.decoding.files import Loaded, PillowFile
from lookalike_vision.decoding.tags import LONGEST_BLOCK, Tags, iptc_in_resources

_SIGNATURE_BYTES = 8
_PIXEL_CHUNKS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND"}
_FRAME_CHUNKS = _PIXEL_CHUNKS | {b"acTL", b"fcTL", b"fdAT"}
_XMP, _EXIF, _IPTC = b"XML:com.adobe.xmp", b"Raw profile type exif", b"Raw profile type iptc"
"""The keywords of the text chunks that hold tags. The last two are ImageMagick's."""


class PngFile(PillowFile):
    format = "png"
    lossless = True

    def __init__(self, data: bytes) -> None:
        self._data = data
        kept: list[bytes | memoryview] = [data[:_SIGNATURE_BYTES]]
        self._others: dict[bytes, memoryview] = {}
        """The first of each other kind of chunk, and of each keyword among the text chunks."""
        for kind, chunk in _chunks(data):
            if kind in _PIXEL_CHUNKS:
                kept.append(chunk)
            else:
                keyword = bytes(chunk[8:88]).partition(b"\0")[0]
                self._others.setdefault(keyword if kind.endswith(b"Xt") else kind, chunk)
        image = PngImageFile(io.BytesIO(b"".join(kept) if self._others else data))
        blocks = {"exif": self._content(b"eXIf") or self._content(_EXIF), "xmp": self._content(_XMP)}
        image.info.update({name: block for name, block in blocks.items() if block})
        super().__init__(image)
        self.bits = data[24]

    def load(self, factor: int) -> Loaded:
        layout, info = self.image.tile[0].args, self.image.info
        loaded = super().load(factor)
        # Pillow brings pixels of 2, 4 and 16 bits to 8, but not the one colour that is to be transparent.
        if (key := info.get("transparency")) is not None:
            if layout == "RGB;16B":
                info["transparency"] = tuple(level >> 8 for level in key)
            elif layout in ("L;2", "L;4") and key < 16:
                info["transparency"] = key * (85 if layout == "L;2" else 17)
        return loaded

    def later_frames(self) -> Iterator[Image.Image]:
        chunks = (chunk for kind, chunk in _chunks(self._data) if kind in _FRAME_CHUNKS)
        animation = PngImageFile(io.BytesIO(b"".join([self._data[:_SIGNATURE_BYTES], *chunks])))
        yield from islice(ImageSequence.Iterator(animation), 1, None)

    def colors(self) -> bytes | ColorSpace | None:
        codes = self._content(b"cICP")
        return (len(codes) == 4 and ColorSpace.from_codes(*codes[:2])) or self._content(b"iCCP")

    def read_tags(self) -> Tags:
        return Tags(self.exif, self.image.info.get("xmp"), iptc_in_resources(self._content(_IPTC)))

    def frames(self) -> int:
        return max(1, int.from_bytes(self._content(b"acTL")[:4]))

    def _content(self, name: bytes) -> bytes:
        """What a chunk holds, unpacked. It is empty where the chunk is missing, damaged or too long."""
        chunk = self._others.get(name)
        if chunk is not None and len(chunk) <= LONGEST_BLOCK:
            with suppress(zlib.error, ValueError, IndexError):
                content = _unpacked(bytes(chunk[4:8]), bytes(chunk[8:-4]))
                if name in (_EXIF, _IPTC):  # A name and a length on lines of their own, and then hex digits.
                    return bytes.fromhex(content.split(b"\n", 3)[3].decode())
                return content
        return b""


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Each chunk's kind, and all its bytes: the length, the kind, the content and the checksum."""
    place, view, kind = _SIGNATURE_BYTES, memoryview(data), b""
    while place + 8 <= len(data) and kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", data, place)
        start, place = place, place + length + 12
        yield kind, view[start:place]


def _unpacked(kind: bytes, body: bytes) -> bytes:
    if kind not in (b"tEXt", b"zTXt", b"iTXt", b"iCCP"):
        return body
    content = body.partition(b"\0")[2]
    compressed = kind != b"tEXt"
    if kind == b"iTXt":  # Two bytes about compression, a language and a translated keyword come first.
        compressed, content = bool(content[0]), content[2:].split(b"\0", 2)[2]
    elif compressed:
        content = content[1:]
    return zlib.decompressobj().decompress(content, LONGEST_BLOCK) if compressed else content
