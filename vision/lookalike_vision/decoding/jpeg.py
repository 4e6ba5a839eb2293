"""JPEG, with the first picture of an MPO or an Ultra HDR file."""

import io

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from lookalike_vision.decoding import jpeg_scans
from lookalike_vision.decoding.files import Loaded, PillowFile
from lookalike_vision.decoding.tags import IPTC_RESOURCE, Tags

_MOST_MISSING = 0.05
"""The share of its rows that a cut-off file may lack."""


class JpegFile(PillowFile):
    format = "jpeg"

    def __init__(self, data: bytes) -> None:
        self._data = data
        image = JpegImageFile(io.BytesIO(data))
        super().__init__(image)
        self._progressive = bool(image.info.get("progressive"))
        self._samples = [across * down for _, across, down, _ in image.layer]
        self.quantization = tuple(tuple(table) for _, table in sorted(image.quantization.items()))

    def load(self, factor: int) -> Loaded:
        try:
            return self._load(self._data, factor)
        except OSError:  # Some phones leave out the end marker, and some copies lose their last bytes.
            if (mended := jpeg_scans.with_end_marker(self._data, len(self._samples))) is None:
                raise
            loaded = self._load(mended, factor)
            if _grey_rows_at_end(loaded.image) > _MOST_MISSING * loaded.image.height:
                raise
            return loaded

    def is_cut_off(self) -> bool:
        return jpeg_scans.is_cut_off(self._data)

    def read_tags(self) -> Tags:
        info = self.image.info
        return Tags(self.exif, info.get("xmp"), info.get("photoshop", {}).get(IPTC_RESOURCE))

    def memory(self, factor: int) -> int:
        reduced = super().memory(factor) // min(factor, 8) ** 2
        # A progressive file is first unpacked whole, to two bytes for each sample.
        samples = self.size.width * self.size.height * sum(self._samples) // max(1, *self._samples)
        return reduced + 2 * samples * self._progressive

    def _load(self, data: bytes, factor: int) -> Loaded:
        if self._progressive and factor >= 8 and min(self.size) >= 8:
            data = jpeg_scans.without_detail(data)
        if data is not self._data:
            self.image = JpegImageFile(io.BytesIO(data))
        return super().load(factor)


def _grey_rows_at_end(image: Image.Image) -> int:
    """How many rows the decoder had no data for: it fills them with middle grey."""
    rows = np.asarray(image).reshape(image.height, -1)
    filled = (rows.min(axis=1) >= 127) & (rows.max(axis=1) <= 128)
    return int(np.logical_and.accumulate(filled[::-1]).sum())
