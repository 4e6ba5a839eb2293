"""Admission control. Each kind of call has a lane with its own concurrency limit, so none starves another."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from lookalike.v1 import collections_pb2, records_pb2
from lookalike_core.errors import ExhaustedError
from lookalike_core.memory import MEGABYTE
from lookalike_server import memory, quotas

LANES = {
    "quick": quotas.QUICK_CALLS,
    "slow": quotas.SLOW_CALLS,
    "writing": quotas.SLOW_CALLS,
    "streams": quotas.STREAMS,
}
THREADS = sum(LANES.values()) + 16
"""One for every call that the lanes admit, and spare ones for health checks and refusals."""
STALLED_SECONDS = 2.0
"""A stream that has waited this long for its caller is cancelled if its slot or memory is needed."""

_LOOK_UPS = (
    records_pb2.GetRequest,
    records_pb2.ListRequest,
    records_pb2.CountRequest,
    records_pb2.InfoRequest,
    collections_pb2.ListCollectionsRequest,
)


@dataclass(eq=False)
class Slot:
    """One admitted call, which counts against its lane's limit."""

    lane: str
    account: memory.Account
    cancel: Callable[[], object]
    waiting_since: float | None = None
    """Set while a stream waits for its caller to send or to read."""

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """For as long as the caller takes to read a part of the reply."""
        self.waiting_since = time.monotonic()
        yield
        self.waiting_since = None


class Admission:
    def __init__(self) -> None:
        self.in_flight = dict.fromkeys(LANES, 0)
        self._streams: set[Slot] = set()
        self._lock = threading.Lock()

    def enter(self, slot: Slot) -> None:
        """Raises ``ExhaustedError`` if the lane is full."""
        lane = slot.lane
        if lane == "streams" and self.in_flight[lane] >= LANES[lane]:
            self._cancel(self._stalled()[:1])
        with self._lock:
            if self.in_flight[lane] >= LANES[lane]:
                kind = lane if lane == "streams" else f"{lane} calls"
                raise ExhaustedError(
                    f"the server has {LANES[lane]} {kind} in flight, which is its limit: try again"
                )
            self.in_flight[lane] += 1
            if lane == "streams":
                self._streams.add(slot)

    def leave(self, slot: Slot) -> None:
        with self._lock:
            if slot.lane != "streams" or slot in self._streams:
                self._streams.discard(slot)
                self.in_flight[slot.lane] -= 1

    def free_memory(self) -> None:
        """Cancel the stalled streams that hold memory."""
        self._cancel([slot for slot in self._stalled() if slot.account.size > MEGABYTE])

    def _stalled(self) -> list[Slot]:
        """The streams that have waited too long for their callers, the longest wait first."""
        with self._lock:
            waits = {slot: slot.waiting_since or float("inf") for slot in self._streams}
        cutoff = time.monotonic() - STALLED_SECONDS
        return sorted((slot for slot, since in waits.items() if since < cutoff), key=waits.__getitem__)

    def _cancel(self, slots: list[Slot]) -> None:
        for slot in slots:
            slot.cancel()
            self.leave(slot)


def lane_of(request: object, *, is_quick_search: bool, writes: bool, streams: bool) -> str:
    if streams:
        return "streams"
    return "writing" if writes else "quick" if is_quick_search or isinstance(request, _LOOK_UPS) else "slow"
