"""Bounds how many large requests arrive at once. gRPC tells a request's size only when all of it is here."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from lookalike_core.memory import MEGABYTE

_SAMPLE_SECONDS = 0.05
_LONGEST_TURN_SECONDS = 2.0


class ReceiveLimiter:
    """A semaphore around the receipt of a request. Small requests hold it only for an instant.

    A slow or idle sender must not block the others. So when the process's memory stops growing, which means
    that little is arriving, the oldest holder loses its slot. Its request still goes on.
    """

    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._started: dict[object, float] = {}
        self._changed = threading.Condition()
        self._process = psutil.Process()
        self._last_sample = 0.0, 0
        """When the process's resident memory was last measured, and its bytes then."""

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._changed:
            while len(self._started) >= self._slots:
                if not self._changed.wait(_SAMPLE_SECONDS):
                    self._free_slot_of_slow_sender()
            self._started[ticket := object()] = time.monotonic()
        try:
            yield
        finally:
            with self._changed:
                self._started.pop(ticket, None)
                self._changed.notify()

    def _free_slot_of_slow_sender(self) -> None:
        now, (then, before) = time.monotonic(), self._last_sample
        if self._started and now - then >= _SAMPLE_SECONDS:
            self._last_sample = now, (resident := self._process.memory_info().rss)
            first, since = next(iter(self._started.items()))
            if (since < then and abs(resident - before) < MEGABYTE) or now - since > _LONGEST_TURN_SECONDS:
                del self._started[first]
