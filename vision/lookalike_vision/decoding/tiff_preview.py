"""The previews in a TIFF-based RAW file that LibRaw gives no JPEG for: bitmaps, and JPEG XL in a DNG."""

import io
from contextlib import suppress

import tifffile
from PIL import Image

from lookalike_vision.decoding import srgb
from lookalike_vision.decoding.files import Loaded, PictureFile
from lookalike_vision.decoding.tags import Tags

_COLOR = tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR
_MOST_PAGES = 16


def largest_preview(data: bytes) -> PictureFile | None:
    """None if the file is no TIFF, or holds no colour picture whose bytes are all there."""
    with suppress(Exception):  # A damaged TIFF raises many unrelated types.
        file = tifffile.TiffFile(io.BytesIO(data))
        first = file.pages.first
        pages = [first, *(page.aspage() for page in (first.pages or [])[:_MOST_PAGES])]
        whole = (
            page
            for page in pages
            if page.photometric in _COLOR
            and page.shape[2:] == (3,)
            and max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) <= len(data)
        )
        return _Page(max(whole, key=lambda page: page.size))
    return None


class _Page(PictureFile):
    format = "tiff"
    bytes_per_pixel = 16

    def __init__(self, page: tifffile.TiffPage) -> None:
        self._page = page
        self.set_size((page.imagewidth, page.imagelength))

    def load(self, factor: int) -> Loaded:
        try:
            samples = self._page.asarray(maxworkers=1)
        except (ValueError, RuntimeError) as error:
            raise OSError(f"its preview can't be decoded: {error}") from error
        levels = srgb.eight_bit_levels(samples, self._page.bitspersample)
        return Loaded(Image.frombytes("RGB", self.size, levels), (1, 1), None, 1)

    def read_tags(self) -> Tags:
        return Tags()
