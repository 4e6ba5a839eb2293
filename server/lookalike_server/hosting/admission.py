"""Bounds the work in flight. Each kind of call has a lane, so that none starves another."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from lookalike.v1 import collections_pb2, records_pb2
from lookalike_core.errors import ExhaustedError
from lookalike_server import memory, quotas
from lookalike_server.costs import Cost

LANES = {
    "quick": quotas.QUICK_CALLS,
    "slow": quotas.SLOW_CALLS,
    "writing": quotas.SLOW_CALLS,
    "streams": quotas.STREAMS,
}
STALLED_SECONDS = 2.0
"""A stream that has waited this long for its caller gives way when its place or its memory is needed."""

_LOOK_UPS = (
    records_pb2.GetRequest,
    records_pb2.ListRequest,
    records_pb2.CountRequest,
    records_pb2.InfoRequest,
    collections_pb2.ListCollectionsRequest,
)


@dataclass(eq=False)
class Place:
    """A call's place in a lane."""

    lane: str
    account: memory.Account
    cancel: Callable[[], object]
    waiting_since: float | None = None
    """Set while a stream waits for its caller to send or to read."""


class Admission:
    def __init__(self) -> None:
        self.in_flight = dict.fromkeys(LANES, 0)
        self._streams: set[Place] = set()
        self._counting = threading.Lock()

    def enter(self, place: Place) -> None:
        """Raises ``ExhaustedError`` if the lane is full."""
        lane = place.lane
        if lane == "streams" and self.in_flight[lane] >= LANES[lane]:
            self._end(self._stalled()[:1])
        with self._counting:
            if self.in_flight[lane] >= LANES[lane]:
                kind = lane if lane == "streams" else f"{lane} calls"
                raise ExhaustedError(
                    f"the server has {LANES[lane]} {kind} in flight, which is its limit: try again"
                )
            self.in_flight[lane] += 1
            if lane == "streams":
                self._streams.add(place)

    def leave(self, place: Place) -> None:
        with self._counting:
            if place.lane != "streams" or place in self._streams:
                self._streams.discard(place)
                self.in_flight[place.lane] -= 1

    def free_memory(self) -> None:
        """End the stalled streams that hold memory."""
        self._end([place for place in self._stalled() if place.account.size > memory.MEGABYTE])

    def _stalled(self) -> list[Place]:
        """The one that has waited longest first."""
        with self._counting:
            waits = {place: place.waiting_since or float("inf") for place in self._streams}
        long_ago = time.monotonic() - STALLED_SECONDS
        return sorted((place for place, since in waits.items() if since < long_ago), key=waits.__getitem__)

    def _end(self, places: list[Place]) -> None:
        for place in places:
            place.cancel()
            self.leave(place)


def lane_of(request: object, cost: Cost | None, *, writes: bool, streams: bool) -> str:
    """``cost`` is that of a search, and None for other requests."""
    if streams:
        return "streams"
    if cost is not None:
        return "quick" if cost <= Cost.EXAMPLES else "slow"
    return "writing" if writes else "quick" if isinstance(request, _LOOK_UPS) else "slow"
