"""An LRU cache of finished masks, crops and scenes."""

import copy
import threading
from collections.abc import Callable, Hashable
from typing import TypeVar

from cachetools import LRUCache
from google.protobuf.message import Message

_Message = TypeVar("_Message", bound=Message)

CACHE_BYTES = 256 * 2**20
_ENTRY_BYTES = 500


class ResultCache:
    def __init__(self, capacity: int = CACHE_BYTES) -> None:
        self._held = LRUCache[object, bytes](capacity, lambda data: len(data) + _ENTRY_BYTES)
        self._lock = threading.Lock()
        self._owner = object()

    def partition(self) -> "ResultCache":
        """A cache that shares this one's capacity but no entries, so timing reveals nothing about those."""
        other = copy.copy(self)
        other._owner = object()
        return other

    def get(self, kind: type[_Message], key: Hashable, make: Callable[[], _Message]) -> _Message:
        return kind.FromString(self.get_bytes((kind, key), lambda: make().SerializeToString()))

    def get_bytes(self, key: object, make: Callable[[], bytes]) -> bytes:
        with self._lock:
            held = self._held.get((self._owner, key))
        if held is not None:
            return held
        if len(data := make()) < self._held.maxsize / 8:  # One huge result must not push out all the rest.
            # A copy, since the bytes that Zstandard returns keep a buffer as large as its input.
            kept = bytes(memoryview(data))
            with self._lock:
                self._held[self._owner, key] = kept
        return data
