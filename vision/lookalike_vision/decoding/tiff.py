"""TIFF. Pillow misreads deep, float and planar samples, so tifffile reads those."""

import io
from contextlib import suppress
from itertools import islice

import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import TiffImageFile

from lookalike_core.errors import UnreadablePictureError
from lookalike_vision.decoding import srgb
from lookalike_vision.decoding.files import Loaded, PictureFile, require_within_limit
from lookalike_vision.decoding.tags import Tags, read_tiff_tags

_TAG = ExifTags.Base
_WHITE_IS_ZERO, _PALETTE, _SENSOR_MOSAIC = 0, 3, 32803
_MODES = {_WHITE_IS_ZERO: "L", 1: "L", 2: "RGB", 5: "CMYK"}
"""By photometric interpretation."""
_JPEG_COMPRESSIONS = (6, 7, 34892)
_PREMULTIPLIED, _ALPHA = 1, 2


def open_tiff_or_raw(data: bytes) -> PictureFile:
    """Most RAW files are TIFFs whose first picture is a thumbnail or the sensor's own values."""
    tags = read_tiff_tags(data)
    first = tags.exif
    surely_raw = _TAG.DNGVersion in first or data[8:10] == b"CR"
    surely_raw |= first.get(_TAG.PhotometricInterpretation) == _SENSOR_MOSAIC
    hides_more = first.get(_TAG.NewSubfileType) == 1 or _TAG.SubIFDs in first or _TAG.ImageWidth not in first
    if surely_raw or (hides_more and _TAG.Make in first):
        from lookalike_vision.decoding.raw import RawFile

        if surely_raw:
            return RawFile(data)
        with suppress(UnreadablePictureError):
            if (raw := RawFile(data)).is_known_to_libraw:
                return raw
    return TiffFile(data, tags)


class TiffFile(PictureFile):
    format = "tiff"

    def __init__(self, data: bytes, tags: Tags) -> None:
        self._data, self._tags, first = data, tags, tags.exif
        if _TAG.ImageWidth not in first or _TAG.ImageLength not in first:
            raise UnreadablePictureError("the picture is damaged or cut off: its size is missing")
        self.set_size((first[_TAG.ImageWidth], first[_TAG.ImageLength]), first.get(_TAG.Orientation))
        require_within_limit(first.get(_TAG.TileWidth, 1), first.get(_TAG.TileLength, 1))
        self._kind = first.get(_TAG.PhotometricInterpretation, _WHITE_IS_ZERO)
        self.bits = int(np.max(first.get(_TAG.BitsPerSample, 1)))
        self.palette = self._kind == _PALETTE or self.bits == 1
        self.lossless = first.get(_TAG.Compression) not in _JPEG_COMPRESSIONS
        samples = first.get(_TAG.SamplesPerPixel, 1)
        planar = samples > 1 and first.get(_TAG.PlanarConfiguration) == 2 and self.bits == 8
        unsigned = np.max(first.get(_TAG.SampleFormat, 1)) == 1
        self._unusual = self._kind in _MODES and (self.bits > 8 or planar or not unsigned)
        self.bytes_per_pixel = (6 if samples == 3 else 12) + self._unusual * samples * (1 + self.bits // 4)
        if samples > 16:
            raise UnreadablePictureError(
                f"the picture has {samples:,} channels: save it as grey, RGB or CMYK"
            )

    def load(self, factor: int) -> Loaded:
        profile = self._tags.exif_bytes("InterColorProfile")
        if self._unusual:
            return Loaded(self._unusual_image(), (1, 1), profile, self.orientation)
        image = TiffImageFile(io.BytesIO(self._data))
        image.load()
        return Loaded(image, (1, 1), profile, 1)  # Pillow turns a TIFF upright by itself.

    def read_tags(self) -> Tags:
        return self._tags

    def frames(self) -> int:
        import tifffile

        with tifffile.TiffFile(io.BytesIO(self._data)) as file:
            pages = (page for page in file.pages if not page.aspage().is_reduced)
            return max(1, len(list(islice(pages, 2))))

    def _unusual_image(self) -> Image.Image:
        import tifffile

        with tifffile.TiffFile(io.BytesIO(self._data)) as file:
            page = file.pages.first
            if page.imagedepth > 1:
                raise UnreadablePictureError("the file holds a volume, not a picture")
            planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # (planes, rows, columns, samples)
        samples = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, 2)
        mode, extra = _MODES[self._kind], (*page.extrasamples, _ALPHA)[0]
        has_alpha = samples.shape[2] > len(mode) and mode != "CMYK" and extra in (_PREMULTIPLIED, _ALPHA)
        levels = srgb.eight_bit_levels(samples[..., : len(mode) + has_alpha], self.bits)
        if self._kind == _WHITE_IS_ZERO:
            levels[..., 0] = ~levels[..., 0]
        if has_alpha:
            mode += "a" if extra == _PREMULTIPLIED else "A"
        return Image.frombytes(mode, self.stored_size, levels)
