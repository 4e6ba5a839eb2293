"""One client for ``--server`` and ``--index`` alike."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lookalike_cli.inputs import checked_options
from lookalike_client import Client, Tls
from lookalike_client.errors import error_for
from lookalike_vision.errors import InvalidInputError, LookalikeError, NotFoundError

if TYPE_CHECKING:
    from lookalike_indexer.collection import Collection


def connect(
    index: Path | None, server: str | None, models: Path | None = None, *, stored: bool = True
) -> Client:
    """A command that uses no ``stored`` pictures needs neither an index nor a server."""
    if sum(given is not None for given in (index, server, models)) > 1:
        raise InvalidInputError(
            "give only one of --index, --server and --models: an index has its own models"
        )
    if stored and not (index or server):
        server = os.environ.get("LOOKALIKE_SERVER")
        if not server and "LOOKALIKE_INDEX" not in os.environ:
            raise InvalidInputError("say where the pictures are: --index DIR or --server ADDR")
        index = None if server else Path(os.environ["LOOKALIKE_INDEX"])
    return _remote(server) if server else _InProcess(index, models)


def open_collection(index: Path) -> "Collection":
    from lookalike_indexer.collection import Collection

    try:
        return Collection(index)
    except NotFoundError as error:
        raise InvalidInputError(str(error)) from None


def _remote(server: str) -> Client:
    """Secrets come from the environment, where other users of the machine can't see them."""
    tls = Tls(*(os.environ.get(f"LOOKALIKE_CLIENT_{name}") for name in ("CA", "CERT", "KEY")))
    secure = server.startswith("tls://") or any(tls)
    key = os.environ.get("LOOKALIKE_API_KEY", "").strip()
    with checked_options():
        return Client(server.removeprefix("tls://"), timeout=600, api_key=key, tls=tls if secure else None)


class _InProcess(Client):
    """Hands the client's requests straight to a service, and fails as a server would."""

    def __init__(self, index: Path | None, models: Path | None) -> None:
        from lookalike_server.service import Service
        from lookalike_vision.models import Models

        self.timeout = None
        self._service = Service(open_collection(index)) if index else Service(models=Models.find(models))

    def close(self) -> None:
        del self._service

    def _invoke(self, method: str, request: object, timeout: float | None) -> Any:
        with _as_call_error():
            reply = self._service.method(method)(request)
        return _streamed(reply) if isinstance(reply, Iterator) else reply


def _streamed(replies: Iterator[Any]) -> Iterator[Any]:
    with _as_call_error():
        yield from replies


@contextmanager
def _as_call_error() -> Iterator[None]:
    from lookalike_server.messages import status

    try:
        yield
    except LookalikeError as error:
        raise error_for(status.code_of(error), status.message_of(error), status.trailers_of(error)) from None
