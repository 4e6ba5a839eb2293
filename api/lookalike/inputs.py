"""What callers pass as pictures, shapes and boxes, and those as parts of request messages."""

import io
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias, runtime_checkable

from lookalike.v1 import crop_pb2, picture_pb2
from lookalike_client import requests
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


@known_as("stored(id), a hit")
class Stored:
    """A picture that the index holds. Records and hits are such too."""

    def __init__(self, id: str) -> None:
        self.id = id

    def __repr__(self) -> str:
        return f"stored({self.id!r})"


FilePath: TypeAlias = str | os.PathLike[str]
File: TypeAlias = FilePath | bytes | bytearray | OpenFile | PillowImage | Array
Picture: TypeAlias = File | Stored
Rectangle: TypeAlias = tuple[int, int, int, int]
"""x, y, width and height in pixels of the upright picture."""
Shape: TypeAlias = str | tuple[int, int]
"""``"16:9"`` is a shape. ``"320x180"`` and ``(320, 180)`` are an exact size in pixels."""
Canvas: TypeAlias = tuple[int, int] | int | str
"""``(1600, 900)`` or ``"1600x900"``. The layout "rows" can do with a width alone."""
Vectors: TypeAlias = Mapping[str, Array | Sequence[float]]
Format: TypeAlias = Literal["jpeg", "png", "webp"]
Layout: TypeAlias = Literal["mosaic", "rows", "scatter"]
Progress: TypeAlias = Callable[[str, int, int | None], object]
"""Is told the stage, how many of its pictures are done, and their total once that is known."""


@known_as("example(...)")
class Weighted(NamedTuple):
    """What ``example`` returns."""

    picture: Picture
    weight: float
    region: Rectangle | None


@checked
def stored(id: str) -> Stored:
    """The picture that the index holds under an id, for any call that takes a picture."""
    return Stored(id)


@checked
def example(picture: Picture, *, weight: float = 1.0, region: Rectangle | None = None) -> Weighted:
    """One of a search's examples.

    Args:
        picture: A path, bytes, an open file, a Pillow image, an RGB array, ``stored(id)`` or a hit.
        weight: Its say beside the other examples. Negative means "less like this".
        region: Use only this ``(x, y, width, height)`` of the picture.
    """
    return Weighted(picture, weight, region)


def source_of(picture: Picture, *, compress: bool) -> picture_pb2.Source:
    if isinstance(picture, Stored):
        return picture_pb2.Source(id=picture.id)
    return picture_pb2.Source(image=file_bytes(picture, compress=compress))


def file_bytes(picture: File, *, compress: bool) -> bytes:
    """The bytes of a picture file. Pixels are written without loss, and compressed only if that is asked."""
    require_type("a picture", picture, File)
    if isinstance(picture, bytes | bytearray):
        return bytes(picture)
    if isinstance(picture, str | os.PathLike):
        return path_of(picture).read_bytes()
    if isinstance(picture, PillowImage | Array):
        return _written(picture, compress)
    if isinstance(picture, io.IOBase) and picture.seekable():
        picture.seek(0)  # As Pillow does. One that has just been written stands at its end.
    require_type("what an open file gives (open it with 'rb')", data := picture.read(), bytes)
    return data


def path_of(path: FilePath) -> Path:
    return Path(expanded(path))


def expanded(path: FilePath) -> str:
    """With ``~`` for the home folder, as a shell would have it. A URL stays as it is."""
    return os.path.expanduser(path)  # noqa: PTH111 - Path raises for a name such as "~copy.jpg"


def box(rectangle: Rectangle) -> picture_pb2.Box:
    x, y, width, height = rectangle
    return picture_pb2.Box(x=x, y=y, width=width, height=height)


def shapes(asked: Shape | Sequence[Shape] | None) -> list[crop_pb2.CropOptions.Shape]:
    is_one = isinstance(asked, str) or (asked and not isinstance(asked[0], str | tuple | list))
    listed: Any = [asked] if is_one else asked or ()
    return [requests.shape(one if isinstance(one, str) else "{}x{}".format(*one)) for one in listed]


def sides(canvas: Canvas) -> dict[str, Any]:
    """The fields ``width`` and, if there is one, ``height``."""
    parts: Any = canvas.lower().split("x") if isinstance(canvas, str) else canvas
    try:
        numbers = [int(part) for part in parts] if isinstance(parts, tuple | list) else [parts]
        return dict(zip(("width", "height")[: len(numbers)], numbers, strict=True))
    except ValueError:
        raise InvalidInputError(f"{canvas!r} should be written like 1600x900") from None


def one_or_many(texts: str | Sequence[str]) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts


def feature_names(features: str | Sequence[str]) -> list[str]:
    """From a list, or from text such as ``"color,words"``."""
    listed = features.split(",") if isinstance(features, str) else features
    return [name.strip().lower() for name in listed if name.strip()]


def enum(kind: str, word: str | None) -> Any:
    """An enum's value by its name, as protobuf takes it."""
    return f"{kind}_{word or 'unspecified'}".upper()


def positive(name: str, number: int | None) -> int:
    """In a request 0 means the default, so a caller's own 0 is refused here."""
    if number is not None and number < 1:
        raise InvalidInputError(f"{name} is {number}, but must be 1 or more")
    return number or 0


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
