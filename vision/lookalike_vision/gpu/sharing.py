"""Lets the worker processes of one machine use one ``Owner``."""

import os
import threading
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path
from typing import Any

from lookalike_core.arrays import Floats, Pixels
from lookalike_core.errors import UnavailableError
from lookalike_vision.gpu.owner import Owner, current_owner

_BACKLOG = 128
_own = threading.local()


@dataclass(frozen=True)
class Remote:
    """A ``GpuRunner`` that can be sent to a worker. Each of its threads has a connection of its own."""

    address: Any
    key: bytes

    def __call__(self, path: Path, pixels: Pixels) -> list[Floats]:
        try:
            if getattr(_own, "remote", None) != self:
                _own.connection, _own.remote = Client(self.address, authkey=self.key), self
            _own.connection.send((path, pixels))
            answer: list[Floats] | UnavailableError = _own.connection.recv()
        except (EOFError, OSError) as error:  # A build would take an OSError for a fault of the picture.
            raise UnavailableError(f"the GPU can't be reached, so use --device cpu: {error!r}") from None
        if isinstance(answer, UnavailableError):
            raise answer
        return answer


class SharedOwner:
    """An owner in this process, behind a local socket or pipe that needs a random key."""

    def __init__(self) -> None:
        self._listener = Listener(backlog=_BACKLOG, authkey=(key := os.urandom(32)))
        self.remote, self._is_closed = Remote(self._listener.address, key), False
        threading.Thread(target=self._accept, args=[current_owner()], name="gpu", daemon=True).start()

    def close(self) -> None:
        """The networks leave the GPU once the workers have gone."""
        self._is_closed = True
        with suppress(OSError):  # The thread that waits for connections is woken, unless it has ended.
            Client(self.remote.address).close()

    def _accept(self, owner: Owner) -> None:
        with self._listener:
            while not self._is_closed:
                with suppress(AuthenticationError, EOFError, OSError):  # A worker died as it connected.
                    connection = self._listener.accept()
                    threading.Thread(target=_answer, args=[connection, owner], daemon=True).start()


def _answer(connection: "Connection[Any, Any]", owner: Owner) -> None:
    with connection, suppress(EOFError, OSError):  # The worker has ended.
        while True:
            try:
                connection.send(owner.run(*connection.recv()))
            except UnavailableError as error:
                connection.send(error)
