"""Reads HTTP requests, within their limits and the memory budget."""

import numpy as np
from starlette.requests import ClientDisconnect, Request

from lookalike_core import limits
from lookalike_core.errors import AbandonedError, ExhaustedError
from lookalike_server import quotas
from lookalike_server.hosting.gate import COLLECTION_HEADER
from lookalike_server.memory import Account

JSON, FORM = "application/json", "multipart/form-data"
BODY_BYTES = quotas.UPLOAD_BYTES * 4 // 3 + 2**20
"""The largest upload in base64, and the rest of its request."""

_BODY_COPIES = 4
"""A body is held as it came, as JSON's text, decoded from base64, and inside protobuf."""


def collection(request: Request) -> str | None:
    return request.query_params.get("collection") or request.headers.get(COLLECTION_HEADER)


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def read_body(request: Request, account: Account) -> bytearray:
    _require_body_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async for chunk in request.stream():
            account.hold(_BODY_COPIES * len(chunk))
            body += chunk
            _require_body_size(len(body))
    except ClientDisconnect:
        raise AbandonedError("the request was cut short") from None
    return body


def count_values(json: bytes | bytearray, most: int) -> int:
    """About how many values some JSON holds, without parsing it. More than ``most`` are refused."""
    text = np.frombuffer(json, np.uint8)
    values = sum(int(np.count_nonzero(text == mark)) for mark in b",[{")
    limits.require_between("the number of values in the request", values, 0, most)
    return values


def _require_body_size(size: int) -> None:
    if size > BODY_BYTES:
        raise ExhaustedError(f"a request may have {BODY_BYTES:,} bytes: send a smaller picture")
