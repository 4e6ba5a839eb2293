"""Bounds the work in flight. Searches, slow calls and writes each have a lane, so none starves another."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lookalike.v1 import records_pb2, search_pb2
from lookalike_server import quotas
from lookalike_vision.errors import ExhaustedError

LANES = {"quick": quotas.QUICK_CALLS, "slow": quotas.SLOW_CALLS, "writing": quotas.SLOW_CALLS}

_LOOK_UPS = (
    records_pb2.GetRequest,
    records_pb2.ListRequest,
    records_pb2.CountRequest,
    records_pb2.InfoRequest,
)
_WRITES = (
    records_pb2.UpsertRequest,
    records_pb2.UpdateMetadataRequest,
    records_pb2.DeleteRequest,
    Iterator,  # Of upserts.
)
_QUICK_EXAMPLES = 10
_QUICK_HITS_OR_CROPS = 1_000


class Admission:
    def __init__(self, has_scenes: Callable[[], bool]) -> None:
        """``has_scenes`` tells whether hits can be cropped without reading their files."""
        self.in_flight = dict.fromkeys(LANES, 0)
        self._counting = threading.Lock()
        self._has_scenes = has_scenes

    @contextmanager
    def admitted(self, request: object) -> Iterator[None]:
        lane = self.lane_of(request)
        with self._counting:
            if self.in_flight[lane] >= LANES[lane]:
                raise ExhaustedError(
                    f"the server has {LANES[lane]} {lane} calls in flight, which is its limit: try again"
                )
            self.in_flight[lane] += 1
        try:
            yield
        finally:
            with self._counting:
                self.in_flight[lane] -= 1

    def lane_of(self, request: object) -> str:
        if isinstance(request, search_pb2.SearchRequest):
            return "quick" if self._is_quick(request) else "slow"
        if isinstance(request, _LOOK_UPS):
            return "quick"
        return "writing" if isinstance(request, _WRITES) else "slow"

    def _is_quick(self, search: search_pb2.SearchRequest) -> bool:
        """It is small, scans nothing, lays nothing out, and reads no hit's file."""
        return not (
            search.exact
            or search.palette
            or search.HasField("mask")
            or search.HasField("relations")
            or search.HasField("collage")
            or len(search.examples) > _QUICK_EXAMPLES
            or (search.k or 10) * (len(search.crop.shapes) or 1) > _QUICK_HITS_OR_CROPS
            or (search.HasField("crop") and (search.crop.format or not self._has_scenes()))
        )
