"""Lets a server count the memory that the layers below it take: for a call, and for what stays loaded."""

import math
import sys
import threading
import weakref
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Protocol

from lookalike_core.errors import ExhaustedError

MEGABYTE = 2**20


class Accountant(Protocol):
    def hold(self, size: int) -> None: ...
    def hold_record(self, size: int) -> None: ...


accountant: ContextVar[Accountant | None] = ContextVar("accountant", default=None)
"""That of the call which this thread works for."""


def hold(size: int) -> None:
    """Count bytes that the call holds, or with a negative size has freed. Raises ``ExhaustedError``."""
    if account := accountant.get():
        account.hold(size)


def hold_record(size: int) -> None:
    """Count a record that is loaded for the reply. Raises ``ExhaustedError`` once that can't hold them."""
    if account := accountant.get():
        account.hold_record(size)


class Lease:
    """Some bytes of ``Residents``, which count for as long as this object lives."""


class Residents:
    """Counts what stays loaded between calls, such as models, for all the collections of a process."""

    def __init__(self) -> None:
        self.size = 0
        self.limit = math.inf
        """Only a server sets one."""
        self._lock = threading.RLock()  # The garbage collector may end a lease while it is held.

    def lease(self, size: int, what: str) -> Lease:
        """Keep the result beside the thing that is loaded. Raises ``ExhaustedError`` past the limit."""
        with self._lock:
            if self.size + size > self.limit:
                raise ExhaustedError(
                    f"the server has too little memory to load {what}: start it with a higher --memory"
                )
            self._add(size)
        weakref.finalize(lease := Lease(), self._add, -size)
        return lease

    def _add(self, size: int) -> None:
        with self._lock:
            self.size += size


residents = Residents()


def go_first_when_memory_ends() -> None:
    """Have Linux kill this process before its parent. It suits a helper whose work is tried again."""
    if sys.platform == "linux":
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_bytes(b"1000")
