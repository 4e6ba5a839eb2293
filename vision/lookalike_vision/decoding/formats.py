"""Tells a file's format from its first bytes, opens it, and turns the codecs' errors into ours."""

import pkgutil
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from PIL import Image

from lookalike_core import limits
from lookalike_core.errors import LookalikeError, UnreadablePictureError
from lookalike_vision.decoding.files import PictureFile

Source: TypeAlias = bytes | Path

_ORDINARY = ".jpg .jpeg .jpe .jfif .mpo .png .webp .avif .heic .heif .hif .jxl .gif .tif .tiff .bmp"
_RAW = (
    ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .iiq .kdc .mef .mos .mrw .nef .nrw .orf .pef .raf .rw2 .rwl "
    ".sr2 .srf .srw"
)
RAW_EXTENSIONS = frozenset(_RAW.split())
EXTENSIONS = RAW_EXTENSIONS.union(_ORDINARY.split())
"""The endings, in lower case, of the names of files that are worth trying to decode."""

_SIGNATURES = {
    rb"\xff\xd8\xff": "jpeg:JpegFile",
    rb"\x89PNG\r\n\x1a\n": "png:PngFile",
    rb"RIFF....WEBP": "simple:WebpFile",
    rb"GIF8[79]a": "simple:GifFile",
    rb"BM": "simple:BmpFile",
    rb"\xff\x0a|\0\0\0\x0cJXL ": "jxl:JxlFile",
    rb"IIR[OS]|MMOR|IIU\0|FUJIFILM|\0MRM|....ftypcrx |II....HEAPCCDR": "raw:RawFile",
    rb"....ftyp(avi[fs]|he[iv][cxms]|m[is]f1)": "heif:open_heif_or_avif",
    rb"II[*+]\0|MM\0[*+]": "tiff:open_tiff_or_raw",
}
"""What opens each kind of file, as ``module:name`` in this package. A codec is imported when first needed."""
_SIGNATURE_BYTES = 32


@contextmanager
def opened(source: Source) -> Iterator[PictureFile]:
    """The file, with its header read. A codec's error inside the block becomes UnreadablePictureError."""
    try:
        data = source if isinstance(source, bytes) else _read(source)
        yield _opener(data)(data)
    except (LookalikeError, MemoryError, ImportError):
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise UnreadablePictureError(
            f"the picture is over the limit of {Image.MAX_IMAGE_PIXELS:,} pixels "
            "(PIL.Image.MAX_IMAGE_PIXELS): shrink it"
        ) from error
    except Exception as error:  # Damaged files raise a dozen unrelated types from inside the codecs.
        reason = getattr(error, "strerror", None) or f"the picture is damaged or cut off: {error}".strip()
        raise UnreadablePictureError(reason) from error


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        if (size := path.stat().st_size) > limits.FILE_BYTES:
            raise UnreadablePictureError(
                f"the file has {size:,} bytes, over the limit of {limits.FILE_BYTES:,}"
            )
        _opener(file.peek(_SIGNATURE_BYTES))  # A video is refused before it is read.
        return file.read()


def _opener(data: bytes) -> Callable[[bytes], PictureFile]:
    for signature, name in _SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            opener: Callable[[bytes], PictureFile] = pkgutil.resolve_name(f"{__package__}.{name}")
            return opener
    if not data:
        raise UnreadablePictureError("the file is empty")
    raise UnreadablePictureError(
        "not a picture in any of JPEG, PNG, WebP, AVIF, HEIF, JPEG XL, GIF, TIFF, BMP and camera RAW, "
        "or cut off"
    )
