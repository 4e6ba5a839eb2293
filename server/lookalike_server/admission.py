"""Bounds the work in flight, with slow calls in a lane of their own so that they can't starve the rest."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from lookalike.v1 import records_pb2, search_pb2
from lookalike_vision import limits
from lookalike_vision.errors import ExhaustedError

_QUICK = (
    records_pb2.GetRequest,
    records_pb2.ListRequest,
    records_pb2.CountRequest,
    records_pb2.InfoRequest,
)


class Admission:
    def __init__(self) -> None:
        self._lanes = {
            "quick": (limits.QUICK_CALLS, threading.Semaphore(limits.QUICK_CALLS)),
            "slow": (limits.SLOW_CALLS, threading.Semaphore(limits.SLOW_CALLS)),
        }

    @contextmanager
    def admitted(self, request: object) -> Iterator[None]:
        name = "quick" if is_quick(request) else "slow"
        size, places = self._lanes[name]
        if not places.acquire(blocking=False):
            raise ExhaustedError(
                f"the server has {size} {name} calls in flight, which is its limit: try again"
            )
        try:
            yield
        finally:
            places.release()


def is_quick(request: object) -> bool:
    """Look-ups, and searches that make no pixels and scan nothing."""
    if isinstance(request, search_pb2.SearchRequest):
        pixels = request.crop.format or request.collage.format or request.palette
        return not (request.exact or pixels or request.HasField("mask") or request.HasField("relations"))
    return isinstance(request, _QUICK)
