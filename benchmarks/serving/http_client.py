"""A caller of the HTTP API, made of ``http.client`` and msgspec."""

import http.client
import inspect
import threading
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import msgspec
import numpy as np

import lookalike
from lookalike.v1.picture_pb2 import Source

KEY = "a-key-for-the-benchmark"

_signature = cache(inspect.signature)


class Http:
    """Takes the calls of ``Database``, and gives their parsed JSON. Each thread keeps one connection."""

    def __init__(self, address: str, collection: str) -> None:
        self._address, self._collection, self._local = address, collection, threading.local()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: object, **options: object) -> Any:
            given = _signature(getattr(lookalike.Database, name)).bind_partial(None, *arguments, **options)
            fields = {key: _as_json(value) for key, value in list(given.arguments.items())[1:]}
            return self._post(name, msgspec.json.encode(fields), "application/json")

        return call

    def upload(self, name: str, field: str, file: bytes) -> Any:
        """A call whose picture goes as a file in a form."""
        head = f'--boundary-of-a-part\r\nContent-Disposition: form-data; name="{field}"; filename="a"\r\n\r\n'
        body = b"".join((head.encode(), file, b"\r\n--boundary-of-a-part--\r\n"))
        return self._post(name, body, "multipart/form-data; boundary=boundary-of-a-part")

    def fetch(self, path: str) -> bytes:
        return self._request("GET", path, None, {})

    def close(self) -> None:
        """The connection of this thread."""
        self._local.connection.close()

    def _post(self, name: str, body: bytes, kind: str) -> Any:
        path = f"/v1/{name}?collection={self._collection}"
        return msgspec.json.decode(self._request("POST", path, body, {"content-type": kind}))

    def _request(self, verb: str, path: str, body: bytes | None, headers: dict[str, str]) -> bytes:
        if not hasattr(self._local, "connection"):
            self._local.connection = http.client.HTTPConnection(self._address, timeout=120)
        self._local.connection.request(verb, path, body, headers | {"authorization": f"Bearer {KEY}"})
        reply = self._local.connection.getresponse()
        if reply.status != 200:
            raise RuntimeError(reply.read())
        return reply.read()


def _as_json(value: object) -> object:
    if isinstance(value, bytes):
        return {"image": value}
    if isinstance(value, Source):
        return {"id": value.id}
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple | Iterator):
        # A dict of arrays in a list is an example.
        return [{"vectors": _as_json(one)} if isinstance(one, dict) else _as_json(one) for one in value]
    if isinstance(value, dict):
        return {name: _as_json(one) for name, one in value.items()}
    return value
