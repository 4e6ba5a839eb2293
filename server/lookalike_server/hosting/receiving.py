"""Bounds how many large requests arrive at once. gRPC tells a request's size only when all of it is here."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from lookalike_server.memory import MEGABYTE

_GLANCE_SECONDS = 0.05
_LONGEST_SECONDS = 2.0


class Receivers:
    """Small requests pass in an instant, and large ones take turns.

    A slow or idle sender must hold nobody up. So the longest-standing one gives up its place, though not
    its request, as soon as the process's memory stops growing.
    """

    def __init__(self, places: int) -> None:
        self._places = places
        self._since: dict[object, float] = {}
        self._changed = threading.Condition()
        self._process = psutil.Process()
        self._glance = 0.0, 0
        """When the process's memory was last looked at, and what it was."""

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._changed:
            while len(self._since) >= self._places:
                if not self._changed.wait(_GLANCE_SECONDS):
                    self._drop_a_slow_sender()
            self._since[ticket := object()] = time.monotonic()
        try:
            yield
        finally:
            with self._changed:
                self._since.pop(ticket, None)
                self._changed.notify()

    def _drop_a_slow_sender(self) -> None:
        now, (then, before) = time.monotonic(), self._glance
        if self._since and now - then >= _GLANCE_SECONDS:
            self._glance = now, (resident := self._process.memory_info().rss)
            first, since = next(iter(self._since.items()))
            if (since < then and abs(resident - before) < MEGABYTE) or now - since > _LONGEST_SECONDS:
                del self._since[first]
