"""``GET /thumbnail``: a stored picture's saliency crop, for any site's ``<img>``."""

import asyncio
from functools import partial
from typing import Annotated, Any
from urllib.parse import urlencode

import msgspec
import xxhash
from starlette.requests import Request
from starlette.responses import Response

from lookalike.v1 import crop_pb2, picture_pb2, records_pb2
from lookalike_indexer import limits
from lookalike_server import quotas
from lookalike_server.errors import ForbiddenError
from lookalike_server.hosting.gate import Gate
from lookalike_server.web.answering import IsWanted, in_thread
from lookalike_vision.encoding import Format
from lookalike_vision.errors import InvalidInputError

LONGEST_SIDE = 4_096
FRESH_SECONDS = 300

_METHOD = "Thumbnail"
_Side = Annotated[int, msgspec.Meta(ge=1, le=LONGEST_SIDE)]


class ThumbnailRequest(msgspec.Struct, frozen=True, omit_defaults=True):
    """A side of 0 follows from the other and the picture's shape."""

    id: Annotated[str, msgspec.Meta(min_length=1, max_length=limits.ID_CHARACTERS)]
    width: _Side = 0
    height: _Side = 0
    format: Format = "jpeg"

    def __post_init__(self) -> None:
        if not (self.width or self.height):
            raise ValueError("give a width, a height or both")

    def __str__(self) -> str:
        """What is signed."""
        return f"thumbnail/{self.width}x{self.height}/{self.format}/{self.id}"

    def size_for(self, record: records_pb2.Record) -> picture_pb2.Size:
        def following(side: float) -> int:
            return min(max(round(side), 1), LONGEST_SIDE)

        return picture_pb2.Size(
            width=self.width or following(self.height * record.width / record.height),
            height=self.height or following(self.width * record.height / record.width),
        )


class Thumbnails:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._version = gate.service.info(records_pb2.InfoRequest()).version
        # An <img> never tries again, so a burst waits here rather than overflow the slow lane.
        self._serial = asyncio.Semaphore(quotas.SLOW_CALLS // 2)

    async def answer(self, request: Request) -> Response:
        try:
            asked = msgspec.convert(dict(request.query_params), ThumbnailRequest, strict=False)
        except msgspec.ValidationError as error:
            raise InvalidInputError(
                f"a thumbnail needs an id, sides from 1 to {LONGEST_SIDE:,}, and jpeg, png or webp: {error}"
            ) from None
        headers = self._admitted(request, asked)
        held = request.headers.get("if-none-match", "")
        async with self._serial:
            return await in_thread(request.receive, partial(self._reply, asked, held, headers))

    def _admitted(self, request: Request, asked: ThumbnailRequest) -> dict[str, str]:
        """Check the signature or the key. Returns the reply's headers."""
        keys, signature = self._gate.keys, request.query_params.get("signature")
        headers = {
            "cache-control": f"public, max-age={FRESH_SECONDS}",
            "cross-origin-resource-policy": "cross-origin",
        }
        query = msgspec.to_builtins(asked)
        if keys and signature is not None:
            if not keys.signed(str(asked), signature):
                self._gate.monitor.finished(_METHOD, "PERMISSION_DENIED", 0)
                raise ForbiddenError("the signature does not fit this thumbnail and any of the server's keys")
            query["signature"] = signature
        elif keys:
            authorization = request.headers.get("authorization", "")
            self._gate.check_key(_METHOD, authorization, writes=False)
            query["signature"] = keys.sign(authorization, str(asked))
            headers |= {"cache-control": f"private, max-age={FRESH_SECONDS}", "vary": "authorization"}
        if request.method == "HEAD":  # Only there: proxies refuse a reply with a long id in its head.
            headers["content-location"] = f"thumbnail?{urlencode(query)}"
        return headers

    def _reply(
        self, asked: ThumbnailRequest, held: str, headers: dict[str, str], is_wanted: IsWanted
    ) -> Response:
        service = self._gate.service
        with self._gate.call(_METHOD, asked, is_wanted):
            record = service.get(records_pb2.GetRequest(id=asked.id)).record
            causes = f"{asked} {record.content_hash} {service.models['scene'].fingerprint} {self._version}"
            headers["etag"] = f'"{xxhash.xxh3_128_hexdigest(causes.encode())}"'
            if headers["etag"] in held or held == "*":
                return Response(status_code=304, headers=headers)
            format: Any = f"FORMAT_{asked.format.upper()}"
            shape = crop_pb2.CropOptions.Shape(size=asked.size_for(record))
            options = crop_pb2.CropOptions(shapes=[shape], format=format)
            reply = service.crop(
                crop_pb2.CropRequest(source=picture_pb2.Source(id=asked.id), options=options)
            )
            return Response(reply.crops[0].image.data, headers=headers, media_type=f"image/{asked.format}")
