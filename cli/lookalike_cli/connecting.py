"""``--index``, ``--server`` and their settings in the environment, as a ``lookalike`` object."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import lookalike
from lookalike_core.errors import InvalidInputError


def database(index: str | None, server: str | None, collection: str | None) -> "lookalike.Database":
    if index and server:
        raise InvalidInputError("give only one of --index and --server")
    if not (index or server):
        index, server = os.environ.get("LOOKALIKE_INDEX"), os.environ.get("LOOKALIKE_SERVER")
    if server:
        return _remote(server, collection or os.environ.get("LOOKALIKE_COLLECTION"))
    if not index:
        raise InvalidInputError("say where the pictures are: --index DIR or --server ADDR")
    if collection:
        raise InvalidInputError("--collection chooses among a server's collections, so it needs --server")
    return opened(index)


def toolkit(
    index: str | None, server: str | None, collection: str | None, models: Path | None, *, stored: bool
) -> "lookalike.Database | lookalike.Toolkit":
    """A command that uses no ``stored`` pictures needs neither an index nor a server."""
    if models and (index or server):
        raise InvalidInputError(
            "give only one of --index, --server and --models: an index has its own models"
        )
    if index or server or collection or stored:
        return database(index, server, collection)
    return lookalike.Toolkit(models)


def opened(index: str | Path) -> "lookalike.Database":
    with index_required():
        return lookalike.open(index)


@contextmanager
def index_required() -> Iterator[None]:
    """A missing index gets the exit status of a wrong call, not that of a failed input."""
    try:
        yield
    except lookalike.NotFoundError as error:
        raise InvalidInputError(str(error)) from None


def _remote(server: str, collection: str | None) -> "lookalike.Database":
    """Secrets come from the environment, where other users of the machine can't see them."""
    tls = lookalike.Tls(*(os.environ.get(f"LOOKALIKE_CLIENT_{name}") for name in ("CA", "CERT", "KEY")))
    key = os.environ.get("LOOKALIKE_API_KEY", "").strip()
    return lookalike.connect(server, collection=collection, api_key=key, tls=any(tls) and tls, timeout=3_600)
