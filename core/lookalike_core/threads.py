"""Threads for work on pixels, and stopping work that nobody waits for any more."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import TypeVar

import loky

from lookalike_core import forking
from lookalike_core.errors import AbandonedError

_In = TypeVar("_In")
_Out = TypeVar("_Out")

CORES: int = loky.cpu_count()
"""Those that this process may use, within its affinity and its container's quota."""

is_wanted: ContextVar[Callable[[], bool]] = ContextVar("is_wanted", default=lambda: True)
"""Tells whether the caller of this thread's work is still waiting."""

deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)
"""When the caller of this thread's work stops waiting, on the clock of ``time.monotonic``."""


def stop_if_abandoned() -> None:
    if not is_wanted.get()():
        raise AbandonedError("the call was cancelled, or its deadline has passed")


class PixelPool:
    """One thread for each core, which also bounds how many pictures are in memory at once.

    The decoders and the networks release the GIL.
    """

    def __init__(self) -> None:
        self._size = CORES
        self._threads = ThreadPoolExecutor(self._size, "pixels")
        forking.register(self)

    def after_fork(self) -> None:
        self._threads = ThreadPoolExecutor(self._size, "pixels")

    def run(self, work: Callable[[_In], _Out], item: _In) -> _Out:
        return self._submit(work, item).result()

    def map(self, work: Callable[[_In], _Out], items: Iterable[_In]) -> Iterator[_Out]:
        """In order, and only a little ahead of the consumer, so callers take turns and memory is bounded."""
        running: deque[Future[_Out]] = deque()
        try:
            for item in items:
                running.append(self._submit(work, item))
                if len(running) > 2 * self._size:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            for future in running:
                future.cancel()

    def _submit(self, work: Callable[[_In], _Out], item: _In) -> Future[_Out]:
        def task() -> _Out:
            stop_if_abandoned()
            return work(item)

        return self._threads.submit(copy_context().run, task)
