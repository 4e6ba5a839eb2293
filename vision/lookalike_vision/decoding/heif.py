"""HEIF and AVIF, which share a container, and may name their colour space by numbers."""

import io
import struct
from collections.abc import Iterator

from PIL import Image, ImageFile

from lookalike_core.errors import UnreadablePictureError
from lookalike_vision.decoding.boxes import boxes, first_box
from lookalike_vision.decoding.color_spaces import ColorSpace
from lookalike_vision.decoding.files import Loaded, PillowFile


def open_heif_or_avif(data: bytes) -> PillowFile:
    brands = bytes(first_box(data, b"ftyp"))
    if b"avif" in brands or b"avis" in brands:
        from PIL.AvifImagePlugin import AvifImageFile

        return HeifFile("avif", AvifImageFile(io.BytesIO(data)), data)
    from pillow_heif import HeifImageFile

    return HeifFile("heif", HeifImageFile(io.BytesIO(data)), data)  # type: ignore[no-untyped-call]


class HeifFile(PillowFile):
    bytes_per_pixel = 14

    def __init__(self, format: str, image: ImageFile.ImageFile, data: bytes) -> None:
        super().__init__(image)
        self.format = format
        self.bits = image.info.get("bit_depth", 8)
        labels = image.info.get("nclx_profile")
        self._space = labels and ColorSpace.from_codes(
            labels["color_primaries"], labels["transfer_characteristics"]
        )
        for kind, body in _main_properties(data):
            if kind == b"colr" and bytes(body[:4]) == b"nclx":
                self._space = ColorSpace.from_codes(*struct.unpack_from(">HH", body, 4))
            elif kind == b"pixi" and len(body) > 5:
                self.bits = body[5]

    def load(self, factor: int) -> Loaded:
        try:
            return super().load(factor)
        except RuntimeError as error:
            # Pillow 13.1 holds AVIF to half of its limit, and reports a larger picture as a damaged one.
            most = (Image.MAX_IMAGE_PIXELS or 0) // 2
            if self.format == "avif" and 0 < most < self.size.width * self.size.height:
                raise UnreadablePictureError(
                    f"the picture is over the limit of {most:,} pixels for AVIF "
                    "(half of PIL.Image.MAX_IMAGE_PIXELS): shrink it"
                ) from error
            raise

    def colors(self) -> bytes | ColorSpace | None:
        """A profile wins over the numbers, unless they say HDR, which profiles describe badly."""
        return self._space if self._space and self._space.is_hdr else super().colors() or self._space


def _main_properties(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """The property boxes of the main picture. A gain map in the same file has others, which say HDR."""
    meta = first_box(data, b"meta")[4:]
    main, group = int.from_bytes(first_box(meta, b"pitm")[4:]), first_box(meta, b"iprp")
    properties, links = list(boxes(first_box(group, b"ipco"))), io.BytesIO(first_box(group, b"ipma"))
    version, _, _, flags = links.read(8)[:4].ljust(4, b"\0")
    width = 1 + flags % 2
    while item := links.read(4 if version else 2):
        for _ in range(int.from_bytes(links.read(1))):
            number = int.from_bytes(links.read(width)) % 2 ** (8 * width - 1)  # The top bit says "essential".
            if int.from_bytes(item) == main and 0 < number <= len(properties):
                yield properties[number - 1]
