"""What callers can pass as a picture, and how that becomes an id or a file's bytes."""

import io
import os
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

from lookalike.v1.picture_pb2 import Box, Source
from lookalike_core.checking import checked, known_as, require_type
from lookalike_core.errors import InvalidInputError

_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")


@known_as("an open file")
@runtime_checkable
class OpenFile(Protocol):
    def read(self) -> bytes: ...


@known_as("a Pillow image")
@runtime_checkable
class PillowImage(Protocol):
    def getbands(self) -> tuple[str, ...]: ...


@known_as("a NumPy array")
@runtime_checkable
class Array(Protocol):
    def __array__(self) -> Any: ...


@known_as("a hit")
class Stored:
    """A result that stands for a stored picture, such as a hit or a record."""

    id: str

    @property
    def _focus(self) -> Box | None:
        """The thing in it that crops, tiles and cut-outs keep."""
        return None


known_as("stored(id)")(Source)

File: TypeAlias = str | os.PathLike[str] | bytes | bytearray | OpenFile | PillowImage | Array
Picture: TypeAlias = File | Source | Stored
Rectangle: TypeAlias = tuple[int, int, int, int]
"""x, y, width and height in pixels of the upright picture."""


@checked
def stored(id: str) -> Source:
    """The picture that the index holds under an id, for any call that takes a picture."""
    return Source(id=id)


def source(picture: Picture, *, compress: bool = True) -> Source:
    if isinstance(picture, Source):
        return picture
    focus = picture._focus if isinstance(picture, Stored) else None
    return Source(**id_or_image(picture, compress=compress), focus=focus)


def id_or_image(picture: Picture, *, compress: bool) -> dict[str, Any]:
    """A stored picture's ``id``, or else the bytes of its file as ``image``."""
    if isinstance(picture, Stored):
        return {"id": picture.id}
    if isinstance(picture, Source):
        return {"id": picture.id} if picture.HasField("id") else {"image": picture.image}
    return {"image": file_bytes(picture, compress=compress)}


def file_bytes(picture: File, *, compress: bool = True) -> bytes:
    """The bytes of a picture file. Pixels are written without loss, and compressed only if that is asked."""
    if isinstance(picture, bytes | bytearray):
        return bytes(picture)
    if isinstance(picture, str | os.PathLike):
        return Path(os.path.expanduser(picture)).read_bytes()  # noqa: PTH111 - Path raises for "~copy.jpg"
    require_type("a picture", picture, File)
    if isinstance(picture, PillowImage | Array):
        return _written(picture, compress)
    if isinstance(picture, io.IOBase) and picture.seekable():
        picture.seek(0)  # As Pillow does. One that has just been written stands at its end.
    require_type("what an open file gives (open it with 'rb')", data := picture.read(), bytes)
    return data


def box_message(rectangle: Rectangle) -> Box:
    x, y, width, height = rectangle
    return Box(x=x, y=y, width=width, height=height)


def _written(picture: Any, compress: bool) -> bytes:
    from PIL import Image, ImageOps

    if isinstance(picture, PillowImage):
        pixels: Any = picture
        image = ImageOps.exif_transpose(pixels)
    else:
        array = picture.__array__()
        if array.dtype != "uint8" or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
            raise InvalidInputError(
                "an array must be uint8 grey, RGB or RGBA, shaped (height, width) or (height, width, 3 or 4),"
                f" not {array.dtype} shaped {array.shape}. Pass an embedding as vectors={{NAME: array}}"
            )
        image = Image.fromarray(array)
    file = io.BytesIO()
    if image.mode == "HSV":  # No file holds it.
        image = image.convert("RGB")
    if image.mode in _PNG_MODES:
        image.save(file, "PNG", compress_level=int(compress), exif=image.info.get("exif"))
    else:
        image.save(file, "TIFF", compression="tiff_adobe_deflate" if compress else "raw")
    return file.getvalue()
