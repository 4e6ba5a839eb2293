"""Threads for work on pixels. The decoders and the networks release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_In = TypeVar("_In")
_Out = TypeVar("_Out")


class PixelPool:
    def __init__(self) -> None:
        self._size = os.cpu_count() or 1
        self._threads = ThreadPoolExecutor(self._size, "pixels")

    def map(self, work: Callable[[_In], _Out], items: Iterable[_In]) -> Iterator[_Out]:
        """In order, and only a little ahead of the consumer, so callers take turns and memory is bounded."""
        running: deque[Future[_Out]] = deque()
        try:
            for item in items:
                running.append(self._threads.submit(work, item))
                if len(running) > 2 * self._size:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            for future in running:
                future.cancel()
