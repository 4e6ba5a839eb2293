"""Camera RAW: the embedded preview or the developed sensor data, whichever suits and can be read."""

import io
import struct
from contextlib import suppress

import rawpy
from PIL import ExifTags, Image

from lookalike_core import forking
from lookalike_core.errors import UnreadablePictureError
from lookalike_vision.decoding.boxes import first_box
from lookalike_vision.decoding.files import Loaded, PictureFile, require_within_limit
from lookalike_vision.decoding.jpeg import JpegFile
from lookalike_vision.decoding.tags import DAMAGED_TAGS, Tags, read_tiff_tags
from lookalike_vision.decoding.tiff_preview import largest_preview
from lookalike_vision.geometry import Box, Size

_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)
"""EXIF's numbers, by LibRaw's ``flip``."""
_FULL_SIZE = 0.95
"""A preview with this share of the sensor's width is the picture: cameras trim the sensor's edges."""
_SHAPE_TOLERANCE = 0.02
"""A preview that differs more from the sensor's shape is cropped, or has black bars."""
_CANON_TAGS = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
_XMP = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
"""The identifiers of two boxes in a CR3 file."""
_LIBRAW_ERRORS = rawpy.LibRawError, OSError
_UNREADABLE = "the RAW file is damaged or cut off, or LibRaw can't decode this camera's data or preview"


class RawFile(PictureFile):
    format = "raw"
    lossless = True
    bits = 16

    def __init__(self, data: bytes) -> None:
        self._data = data
        sizes, self._jpeg = None, None
        with suppress(*_LIBRAW_ERRORS), self._open() as raw:
            sizes, self._jpeg = raw.sizes, _jpeg_preview(raw)
        self.is_known_to_libraw = sizes is not None
        self._preview: PictureFile | None = self._jpeg or largest_preview(data)
        size = shown = self._preview.stored_size if self._preview else Size(0, 0)
        if sizes:
            require_within_limit(sizes.raw_width, sizes.raw_height)
            sensor = _default_crop(sizes).size
            across, down = shown.width / sensor.width, shown.height / sensor.height
            if self._preview and abs(across / down - 1) <= _SHAPE_TOLERANCE:
                size = shown if across >= _FULL_SIZE else sensor
            elif not self._preview or self._has_readable_sensor_data():
                size, self._preview = sensor, None
            self.set_size(size, _ORIENTATIONS[sizes.flip % 8])
        elif self._preview:
            self.set_size(shown, self.tags.exif.get(ExifTags.Base.Orientation))
        else:
            raise UnreadablePictureError(_UNREADABLE)

    def load(self, factor: int) -> Loaded:
        sources = [self._from_preview, self._from_sensor] if self._preview else [self._from_sensor]
        for source in sources if self._preview_factor(factor) else reversed(sources):
            with suppress(*_LIBRAW_ERRORS):
                return source(factor)
        raise UnreadablePictureError(_UNREADABLE)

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
        return self._jpeg.tags if self._jpeg else Tags()

    def _from_preview(self, factor: int) -> Loaded:
        assert self._preview
        image, (across, down), colors, _ = self._preview.load(self._preview_factor(factor) or 1)
        width, height = self._preview.stored_size
        scale = across * width / self.stored_size.width, down * height / self.stored_size.height
        return Loaded(image, scale, colors, self.orientation)

    def _from_sensor(self, factor: int) -> Loaded:
        with self._open() as raw:
            sizes = raw.sizes
            pixels = forking.run_openmp(
                lambda: raw.postprocess(
                    half_size=factor > 1, use_camera_wb=True, user_flip=0, gamma=(2.4, 12.92)
                )
            )
        crop, across, down = _default_crop(sizes), pixels.shape[1] / sizes.width, len(pixels) / sizes.height
        rows = slice(round(crop.y * down), round(crop.bottom * down))
        image = Image.fromarray(pixels[rows, round(crop.x * across) : round(crop.right * across)])
        scale = image.width / self.stored_size.width, image.height / self.stored_size.height
        return Loaded(image, scale, None, self.orientation)

    def _preview_factor(self, factor: int) -> int:
        """The power of two by which the preview can shrink to serve ``factor``, or 0 if it is too small."""
        width = self._preview.stored_size.width if self._preview else 0
        most = width * factor // self.stored_size.width
        return 1 << (most.bit_length() - 1) if most else 0

    def _has_readable_sensor_data(self) -> bool:
        with suppress(*_LIBRAW_ERRORS), self._open() as raw:
            forking.run_openmp(raw.unpack)
            return True
        return False

    def _open(self) -> rawpy.RawPy:
        raw = rawpy.RawPy()
        raw.open_buffer(io.BytesIO(self._data))
        return raw


def read_cr3_tags(data: bytes) -> Tags:
    """Canon keeps EXIF's main, camera and GPS directories as three small TIFF files."""
    group = first_box(first_box(data, b"moov"), b"uuid", _CANON_TAGS)
    main, camera, gps = (Image.Exif() for _ in range(3))
    for directory, kind in ((main, b"CMT1"), (camera, b"CMT2"), (gps, b"CMT4")):
        directory.load(bytes(first_box(group, kind)))
    return Tags(main, bytes(first_box(data, b"uuid", _XMP)), camera_directory=camera, gps_directory=gps)


def _default_crop(sizes: rawpy.ImageSizes) -> Box:
    """The part of the developed picture that the camera means to be shown."""
    width, height = sizes.crop_width, sizes.crop_height
    if not (0 < width <= sizes.width and 0 < height <= sizes.height):
        return Box(0, 0, sizes.width, sizes.height)
    # The crop is measured from the sensor's corner, and a developed picture lacks the masked margins.
    left = min(max(0, sizes.crop_left_margin - sizes.left_margin), sizes.width - width)
    top = min(max(0, sizes.crop_top_margin - sizes.top_margin), sizes.height - height)
    return Box(left, top, width, height)


def _jpeg_preview(raw: rawpy.RawPy) -> JpegFile | None:
    # rawpy raises NotImplementedError for an HEVC or JPEG XL preview.
    with suppress(*_LIBRAW_ERRORS, NotImplementedError, SyntaxError, struct.error, UnreadablePictureError):
        if (thumbnail := raw.extract_thumb()).format == rawpy.ThumbFormat.JPEG:
            return JpegFile(bytes(thumbnail.data))
    return None
