"""Finished masks and crops, kept while there is room."""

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

    def get(self, kind: type[_Message], key: Hashable, make: Callable[[], _Message]) -> _Message:
        with self._lock:
            data = self._held.get((kind, key))
        if data is not None:
            return kind.FromString(data)
        made = make()
        if made.ByteSize() < self._held.maxsize / 8:  # One huge result must not push out all the rest.
            with self._lock:
                self._held[kind, key] = made.SerializeToString()
        return made
