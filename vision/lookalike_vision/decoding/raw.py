"""Camera RAW, through LibRaw: the camera's own preview where that is large enough, or else a development."""

import io
import struct
from contextlib import suppress

import rawpy
from PIL import Image

from lookalike_core.errors import UnreadablePictureError
from lookalike_vision.decoding.boxes import first_box
from lookalike_vision.decoding.files import Loaded, PictureFile
from lookalike_vision.decoding.jpeg import JpegFile
from lookalike_vision.decoding.tags import DAMAGED_TAGS, Tags, read_tiff_tags

_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)
"""EXIF's numbers, by LibRaw's ``flip``."""
_FULL_SIZE = 0.95
"""A preview with this share of the sensor's width is the picture: cameras trim the sensor's edges."""
_SHAPE_TOLERANCE = 0.02
"""A preview that differs more from the sensor's shape is cropped, or has black bars."""
_CANON_TAGS = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
_XMP = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
"""The identifiers of two boxes in a CR3 file."""


class RawFile(PictureFile):
    format = "raw"
    lossless = True

    def __init__(self, data: bytes) -> None:
        self._data = data
        with self._open() as raw:
            sizes, self._preview = raw.sizes, _jpeg_preview(raw)
        self._stored = sizes.width, sizes.height
        self._preview_scale = 0.0
        if self._preview:
            across, down = (
                mine / full for mine, full in zip(self._preview.image.size, self._stored, strict=True)
            )
            self._preview_scale = across if abs(across / down - 1) <= _SHAPE_TOLERANCE else 0
            if self._preview_scale >= _FULL_SIZE:
                self._stored, self._preview_scale = self._preview.image.size, 1
        self.set_size(self._stored, _ORIENTATIONS[sizes.flip % 8])
        self.bits = 16

    def load(self, factor: int) -> Loaded:
        if self._preview and (rest := self._preview_factor(factor)):
            width, height = self._preview.image.size
            with suppress(OSError):  # The sensor's values may be whole though the preview is not.
                image, (across, down), colors, _ = self._preview.load(rest)
                scale = across * width / self._stored[0], down * height / self._stored[1]
                return Loaded(image, scale, colors, self.orientation)
        with self._open() as raw:
            image = Image.fromarray(
                raw.postprocess(half_size=factor > 1, use_camera_wb=True, user_flip=0, gamma=(2.4, 12.92))
            )
        scale = image.width / self._stored[0], image.height / self._stored[1]
        return Loaded(image, scale, None, self.orientation)

    def memory(self, factor: int) -> int:
        if self._preview and (rest := self._preview_factor(factor)):
            return self._preview.memory(rest)
        return (8 if factor > 1 else 20) * self.size.width * self.size.height

    def read_tags(self) -> Tags:
        with suppress(*DAMAGED_TAGS):
            if self._data[4:8] == b"ftyp":
                return read_cr3_tags(self._data)
            if self._data[:2] in (b"II", b"MM") and self._data[6:14] != b"HEAPCCDR":
                return read_tiff_tags(self._data)
        return self._preview.tags if self._preview else Tags()

    def _preview_factor(self, factor: int) -> int:
        """The power of two by which the preview can shrink to serve ``factor``, or 0 if it is too small."""
        return 1 << int(self._preview_scale * factor).bit_length() >> 1

    def _open(self) -> rawpy.RawPy:
        try:
            return rawpy.imread(io.BytesIO(self._data))
        except rawpy.LibRawError as error:
            raise UnreadablePictureError(
                "the RAW file is damaged or cut off, or from a camera that LibRaw does not know"
            ) from error


def read_cr3_tags(data: bytes) -> Tags:
    """Canon keeps EXIF's main, camera and GPS directories as three small TIFF files."""
    group = first_box(first_box(data, b"moov"), b"uuid", _CANON_TAGS)
    main, camera, gps = (Image.Exif() for _ in range(3))
    for directory, kind in ((main, b"CMT1"), (camera, b"CMT2"), (gps, b"CMT4")):
        directory.load(bytes(first_box(group, kind)))
    return Tags(main, bytes(first_box(data, b"uuid", _XMP)), camera_directory=camera, gps_directory=gps)


def _jpeg_preview(raw: rawpy.RawPy) -> JpegFile | None:
    with suppress(rawpy.LibRawError, SyntaxError, OSError, struct.error):
        if (thumbnail := raw.extract_thumb()).format == rawpy.ThumbFormat.JPEG:
            return JpegFile(bytes(thumbnail.data))
    return None
