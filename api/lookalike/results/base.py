"""What results share: plain dicts, pixels on demand, and a strip of pictures in a notebook."""

import base64
import html
import io
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from datetime import datetime
from functools import cached_property
from importlib.util import find_spec
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from lookalike.inputs import FilePath, Format, path_of
from lookalike.session import Session
from lookalike.v1 import picture_pb2
from lookalike_core.checking import checked
from lookalike_core.errors import InvalidInputError, LookalikeError

if TYPE_CHECKING:
    import PIL.Image

_SUFFIXES: dict[str, Format] = {
    ".jpg": "jpeg",
    ".jpeg": "jpeg",
    ".png": "png",
    ".webp": "webp",
    ".avif": "avif",
}
_SCALARS = {str, int, float, bool, type(None)}
_RAW_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_STRIP_PICTURES = 24
_STRIP_HEIGHT = 160
_BACKDROP = "#b4b4ba"
"""Behind transparent pictures, so that white ones show on a white page and black ones on a dark page."""


class Box(NamedTuple):
    """Whole pixels of an upright, full-size picture, from its top left."""

    x: int
    y: int
    width: int
    height: int


def box_of(message: picture_pb2.Box) -> Box:
    return Box(message.x, message.y, message.width, message.height)


def plain(value: Any, convert: Callable[[Any], Any] = methodcaller("to_dict")) -> Any:
    """``value`` in JSON's types. Boxes become dicts, and dates ISO 8601 text.

    ``convert`` is given each result, and each error that stands in the place of one.
    """
    if isinstance(value, (Result, LookalikeError)):
        return convert(value)
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, (list, tuple)):
        return [plain(one, convert) for one in value]
    if isinstance(value, (dict, Mapping)):
        return {key: one if type(one) in _SCALARS else plain(one, convert) for key, one in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    return value.isoformat() if isinstance(value, datetime) else value


def format_of(file: Path) -> Format:
    if file.suffix.lower() not in _SUFFIXES:
        raise InvalidInputError(f"{file} must end in one of {', '.join(_SUFFIXES)}")
    return _SUFFIXES[file.suffix.lower()]


class Result:
    """Each field needs an annotation or a typed property, from which the OpenAPI description is made."""

    _FIELDS: ClassVar[tuple[str, ...]] = ()
    _OPTIONAL_FIELDS: ClassVar[tuple[str, ...]] = ()
    """Those that ``to_dict`` leaves out while they are empty."""

    def to_dict(self) -> dict[str, Any]:
        """Its fields, without pixels, ready for ``json.dumps``."""
        return dict(plain(self._values()))

    def _values(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self._FIELDS}
        for name in self._OPTIONAL_FIELDS:
            if value := getattr(self, name):
                values[name] = value
        return values

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in self._FIELDS)})"
        )


class Drawable(Result):
    """A result with pixels. They are drawn when first asked for, unless they came with the reply."""

    _PREVIEW_SIDE = 2 * _STRIP_HEIGHT
    _received: picture_pb2.Image | None = None

    def __init__(self, session: Session, request: Any, received: picture_pb2.Image | None) -> None:
        """``request`` gives the pixels when it is sent again with a format."""
        self._session, self._request = session, request
        self._received = received if received and received.data else None

    def __getstate__(self) -> dict[str, Any]:
        """A pickled session is closed, so the request and its picture are of no more use."""
        return vars(self) | {"_request": None}

    def _draw(self, format: str | None, long_side: int | None) -> picture_pb2.Image:
        """Ask for the pixels. Without a format they come in the quickest lossless one."""
        client, request = self._session.client, self._drawing_request(long_side)
        options = getattr(request, "options", request)
        options.format = picture_pb2.Format.Value(self._session.format(format))
        if long_side and hasattr(options, "long_side"):
            options.long_side = long_side
        return self._image_in(client.call(request.DESCRIPTOR.name.removesuffix("Request"), request))

    def _drawing_request(self, long_side: int | None) -> Any:
        """A request of its own, which asks for no other pixels."""
        return deepcopy(self._request)

    def _image_in(self, reply: Any) -> picture_pb2.Image:
        image: picture_pb2.Image = reply.crops[0].image if hasattr(reply, "crops") else reply.image
        return image

    @property
    def is_drawn(self) -> bool:
        """Whether its pixels came with the reply."""
        return self._received is not None

    @cached_property
    def image(self) -> "PIL.Image.Image":
        """The pixels, as a Pillow image. Only this needs Pillow, which the small client leaves out."""
        if not find_spec("PIL"):
            raise InvalidInputError(
                "an image needs Pillow: pip install pillow, or take a file's bytes with encode()"
            )
        from PIL import Image

        drawn = self._received or self._draw(None, None)
        if drawn.format != picture_pb2.FORMAT_RAW:
            return Image.open(io.BytesIO(drawn.data))
        data, size = drawn.data, (drawn.width, drawn.height)
        return Image.frombytes(_RAW_MODES[len(data) // (drawn.width * drawn.height)], size, data)

    @checked
    def encode(self, format: Format = "png") -> bytes:
        """The pixels, as the bytes of a picture file."""
        if self._received and picture_pb2.Format.Name(self._received.format) == f"FORMAT_{format.upper()}":
            return self._received.data
        return self._draw(format, None).data

    @checked
    def save(self, path: FilePath) -> Path:
        """Write the pixels to a .jpg, .png, .webp or .avif file, making its folder, and return its path."""
        file = path_of(path)
        data = self.encode(format_of(file))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        return file

    def _repr_html_(self) -> str:
        return strip([(self, "")])


def strip(pictures: Iterable[tuple[Drawable, str]]) -> str:
    """Pictures with captions, side by side, as HTML for a notebook."""
    listed = list(pictures)
    figures = [figure(*one) for one in listed[:_STRIP_PICTURES]]
    if len(listed) > len(figures):
        figures.append(f"<p>and {len(listed) - len(figures):,} more</p>")
    return (
        f'<div style="display:flex;flex-wrap:wrap;gap:8px">{"".join(figures) or "Nothing was found."}</div>'
    )


def paragraphs(texts: Iterable[str]) -> str:
    return "".join(f"<p>{html.escape(text)}</p>" for text in texts)


def figure(picture: Drawable, caption: str) -> str:
    try:
        data = base64.b64encode(picture._draw("webp", picture._PREVIEW_SIDE).data).decode()
        style = f"max-height:{picture._PREVIEW_SIDE // 2}px;max-width:100%;background:{_BACKDROP}"
        shown = f'<img src="data:image/webp;base64,{data}" style="{style}">'
    except LookalikeError as error:
        shown = f"<em>{html.escape(str(error))}</em>"
    words = (
        f'<figcaption style="font-size:small;max-width:16em;overflow-wrap:anywhere">{html.escape(caption)}'
    )
    return f'<figure style="margin:0">{shown}{words}</figcaption></figure>'
