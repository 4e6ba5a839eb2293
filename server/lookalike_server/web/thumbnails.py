"""``GET /thumbnail``: a stored picture's saliency crop, for any site's ``<img>``."""

import asyncio
import time
from collections.abc import Callable
from typing import Annotated, Any, Literal, NoReturn
from urllib.parse import quote, urlencode

import msgspec
import xxhash
from starlette.requests import Request
from starlette.responses import Response

from lookalike.v1 import crop_pb2, mask_pb2, picture_pb2
from lookalike_core.errors import ForbiddenError, InvalidInputError
from lookalike_indexer import limits
from lookalike_server import quotas
from lookalike_server.calls.records import version
from lookalike_server.hosting.gate import Caller, Gate, Method
from lookalike_server.messages import replies
from lookalike_server.service import Service
from lookalike_server.web.responses import IsWanted, in_thread
from lookalike_vision.colors import parse_color
from lookalike_vision.geometry import Box, Size
from lookalike_vision.models import EVERYDAY

LONGEST_SIDE = 4_096
FRESH_SECONDS = 300

_DEFAULT_WIDTH = 320
_METHOD = Method("Thumbnail")
_Side = Annotated[int, msgspec.Meta(ge=1, le=LONGEST_SIDE)]
_ALWAYS_SIGNED = ("id", "width", "height", "format")


class Thumbnail(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """How the `thumbnail` URLs of a reply draw their pictures. By default 320 pixels wide.

    With both sides a picture is cropped, or with `pad` padded on the CSS colour `background`. A URL is
    refused after `expires`, in seconds since 1970.
    """

    width: _Side | None = None
    height: _Side | None = None
    format: Literal["jpeg", "png", "webp", "avif"] = "jpeg"
    pad: bool = False
    background: Annotated[str, msgspec.Meta(max_length=100)] = ""
    cutout: Literal["people", "subject"] | None = None
    expires: Annotated[int, msgspec.Meta(le=2**53)] | None = None

    def __post_init__(self) -> None:
        parse_color(self.background or "white")

    def urls(self, root: str, collection: str, sign: Callable[[str], str] | None) -> Callable[[str], str]:
        """A function that gives an id's URL. What all ids share is worked out once."""
        fields: dict[str, Any] = msgspec.structs.asdict(self) | {"id": "", "collection": collection}
        if not (self.width or self.height):
            fields["width"] = _DEFAULT_WIDTH
        shared = ThumbnailRequest(**fields)
        query = urlencode({name: one for name, one in shared.query().items() if name != "id"})
        if sign is None:
            return lambda id: f"{root}thumbnail?id={quote(id)}&{query}"
        signed = str(shared)
        return lambda id: f"{root}thumbnail?id={quote(id)}&{query}&signature={sign(signed + id)}"


class ThumbnailRequest(Thumbnail, frozen=True, kw_only=True):
    """The parameters of a URL. A side that is not given follows from the other and the picture's shape."""

    id: Annotated[str, msgspec.Meta(min_length=1, max_length=limits.ID_CHARACTERS)]
    collection: str = ""
    focus: Annotated[str, msgspec.Meta(pattern=r"^([0-9]{1,6}(,[0-9]{1,6}){3})?\Z")] = ""
    """The x, y, width and height of a thing that a crop or a cut-out keeps."""

    def __post_init__(self) -> None:
        if not (self.width or self.height):
            raise ValueError("give a width, a height or both")

    def __str__(self) -> str:
        """What is signed. The id comes last, so that no id can pass for other parameters."""
        further = urlencode(sorted(item for item in self.query().items() if item[0] not in _ALWAYS_SIGNED))
        size = f"{self.width or 0}x{self.height or 0}"
        return f"thumbnail{further and '?'}{further}/{size}/{self.format}/{self.id}"

    def query(self) -> dict[str, Any]:
        return {name: "true" if one is True else one for name, one in msgspec.to_builtins(self).items()}

    def source(self) -> picture_pb2.Source:
        focus = replies.box(Box(*map(int, self.focus.split(",")))) if self.focus else None
        return picture_pb2.Source(id=self.id, focus=focus)

    def size_for(self, picture: Size) -> Size:
        """With one side given, the picture's own shape, shrunk if need be to the longest side allowed."""
        scale = (self.width / picture.width) if self.width else ((self.height or 0) / picture.height)
        width, height = (max(1, round(scale * side)) for side in picture)
        return Size(self.width or width, self.height or height).within(LONGEST_SIDE)


class Thumbnails:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        # An <img> never tries again, so a burst waits here rather than overflow the slow lane.
        self._slots = asyncio.Semaphore(quotas.SLOW_CALLS // 2)

    async def answer(self, request: Request) -> Response:
        parameters = {name: one for name, one in request.query_params.items() if one or name != "cutout"}
        signature = parameters.pop("signature", None)
        if "format" in parameters:
            parameters["format"] = parameters["format"].lower().replace("jpg", "jpeg")
        try:
            asked = msgspec.convert(parameters, ThumbnailRequest, strict=False)
        except msgspec.ValidationError as error:
            raise InvalidInputError(
                f"a thumbnail needs an id, sides from 1 to {LONGEST_SIDE:,}, and jpeg, png, webp or avif:"
                f" {error}"
            ) from None
        keys, authorization = self._gate.keys, request.headers.get("authorization", "")
        signature = signature if keys else None
        caller, headers = self._authorized(asked, authorization, signature)

        def reply(is_wanted: IsWanted) -> Response:
            if signature and not asked.collection and self._gate.registry.offers_several(caller.grant):
                self._refuse("this key can use several collections, so its signed URLs must name one")
            with self._gate.call(_METHOD, caller, asked, request.scope["account"], is_wanted) as call:
                if request.method == "HEAD":  # Not for GET: proxies refuse a reply with a very long header.
                    headers["content-location"] = location(call.collection)
                return _reply(call.service, asked, request.headers.get("if-none-match", ""), headers)

        def location(collection: str) -> str:
            """The URL for an ``<img>``. A new signature always covers the collection's name."""
            if keys and not signature:
                return asked.urls("", collection, keys.signer(authorization))(asked.id)
            return f"thumbnail?{urlencode(asked.query() | ({'signature': signature} if signature else {}))}"

        async with self._slots:
            return await in_thread(request.receive, reply)

    def _authorized(
        self, asked: ThumbnailRequest, authorization: str, signature: str | None
    ) -> tuple[Caller, dict[str, str]]:
        """Check the expiry, and the signature or else the key. Also returns the reply's cache headers."""
        keys, audience = self._gate.keys, "public"
        headers = {"cross-origin-resource-policy": "cross-origin"}
        fresh = (
            FRESH_SECONDS if asked.expires is None else min(FRESH_SECONDS, asked.expires - int(time.time()))
        )
        if fresh <= 0:
            self._refuse("this thumbnail's URL has expired")
        if signature is not None:
            if (grant := keys.signed(str(asked), signature)) is None:
                self._refuse("the signature does not fit this thumbnail and any of the server's keys")
            caller = Caller(grant, asked.collection)
        else:
            caller = self._gate.authorize(_METHOD, authorization, asked.collection)
            if keys:
                audience, headers["vary"] = "private", "authorization"
        headers["cache-control"] = f"{audience}, max-age={fresh}"
        return caller, headers

    def _refuse(self, reason: str) -> NoReturn:
        self._gate.refused(_METHOD, error := ForbiddenError(reason))
        raise error


def _reply(service: Service, asked: ThumbnailRequest, held: str, headers: dict[str, str]) -> Response:
    record = service.collection.get(asked.id)
    models = [service.models[name].fingerprint for name in EVERYDAY]
    causes = f"{asked} {record.content_hash.hex()} {models} {version()}"
    headers["etag"] = f'"{xxhash.xxh3_128_hexdigest(causes.encode())}"'
    if headers["etag"] in held or held == "*" or not record.has_picture:
        service.collection.read(record)  # It raises unless the file is still what was indexed.
        return Response(status_code=304, headers=headers)
    draw = _cutout if asked.cutout else _crop
    return Response(draw(service, asked, record.size), headers=headers, media_type=f"image/{asked.format}")


def _crop(service: Service, asked: ThumbnailRequest, picture: Size) -> bytes:
    size = asked.size_for(picture)
    across, down = size if asked.width and asked.height else picture
    shape = crop_pb2.CropOptions.Shape(width=across, height=down, size=picture_pb2.Size(**size._asdict()))
    format: Any = f"FORMAT_{asked.format.upper()}"
    options = crop_pb2.CropOptions(
        shapes=[shape],
        pad=asked.pad,
        background=asked.background,
        format=format,
    )
    request = crop_pb2.CropRequest(source=asked.source(), options=options)
    return service.crop(request).crops[0].image.data


def _cutout(service: Service, asked: ThumbnailRequest, picture: Size) -> bytes:
    """With both sides a packshot. With one, the whole picture on the background, or on none."""
    width, height = size = asked.size_for(picture)
    fields: dict[str, Any] = {"of": f"OF_{asked.cutout}".upper(), "format": f"FORMAT_{asked.format.upper()}"}
    if asked.width and asked.height:
        fields |= {"outputs": ["OUTPUT_PACKSHOT"], "packshot_size": {"width": width, "height": height}}
    else:
        is_opaque = asked.background or asked.format == "jpeg"
        fields |= {"outputs": ["OUTPUT_COLOR" if is_opaque else "OUTPUT_CUTOUT"], "long_side": max(size)}
    options = mask_pb2.MaskOptions(color=asked.background, **fields)
    return service.mask(mask_pb2.MaskRequest(source=asked.source(), options=options)).images[0].data
