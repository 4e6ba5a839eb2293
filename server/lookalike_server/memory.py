"""One memory budget for a server's process. Work waits for its share or is refused, and is never killed."""

import re
import threading
from collections import deque
from collections.abc import Callable, Container, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from contextvars import ContextVar, copy_context
from typing import Self, TypeVar, cast

import psutil

from lookalike_core.errors import ExhaustedError, InvalidInputError
from lookalike_core.memory import MEGABYTE, Residents, accountant
from lookalike_core.threads import CORES, stop_if_abandoned
from lookalike_indexer.search import code_cache
from lookalike_server import allocator, quotas

_CODE_BYTES, _SHIPPED_MODEL_BYTES = 150 * MEGABYTE, 200 * MEGABYTE
"""What each process has beside its budget."""
_COUNTED_SHARE = 0.8
"""Of the rest. The remainder is for what the allocator keeps back, and for estimates that fall short."""
_SMALLEST_BUDGET = 128 * MEGABYTE
_FREE_BYTES = MEGABYTE
"""What each call may hold uncounted, so that small calls are answered however full the budget is."""
_LARGE_BYTES = 128 * MEGABYTE
"""More large pictures at once than there are cores would only take more memory."""
_COPIES = 3
"""A message is held as Python's bytes, inside protobuf and inside gRPC."""
_RELEASED_FROM = 64 * MEGABYTE
_SMALL_BUDGET = 2_048 * MEGABYTE
"""Up to this size, large pictures need all that there is."""
_POLL_SECONDS = 0.1

_Result = TypeVar("_Result")

_is_working: ContextVar[bool] = ContextVar("is_working", default=False)
current = cast("ContextVar[Account | None]", accountant)
"""That of the call which this thread works for. The layers below report to it too. None outside a server."""


class Budget:
    """Splits the bytes that a process may use beyond its code and the shipped models.

    Work on pixels waits for its share, in the order of arrival. Requests and replies can't wait, since they
    already hold memory that others wait for, so they have a share of their own and are refused past it. Both
    shares shrink by what else is in ``residents``, such as pretrained models, and by what the process's
    helpers take: a merge, or the workers of a watch.
    """

    def __init__(self, size: int, residents: Residents | None = None) -> None:
        self._size, self._residents = size, residents or Residents()
        self.cache = min(256 * MEGABYTE, size // 16)
        self.codes = min(code_cache.MOST_BYTES, max(0, size - _SMALL_BUDGET) // 8)
        """For the codes that searches keep in memory."""
        self.receivers = max(2, size // 6 // (_COPIES * quotas.UPLOAD_BYTES))
        """How many requests of the largest size may be arriving at once."""
        self._spare = max(0, size - self.cache - self.codes - _SMALLEST_BUDGET)
        self._residents.limit = _SHIPPED_MODEL_BYTES + self._spare / _COUNTED_SHARE
        self.held = self.working = self._helpers = 0
        self._changed = threading.Condition()
        self._queue: deque[object] = deque()
        self._large = threading.Semaphore(CORES)

    @classmethod
    def within(cls, limit: int, residents: Residents | None = None) -> Self:
        """The budget that keeps the whole process under ``limit`` bytes."""
        size = int(_COUNTED_SHARE * (limit - _CODE_BYTES - _SHIPPED_MODEL_BYTES))
        return cls(max(_SMALLEST_BUDGET, size), residents)

    @property
    def size(self) -> int:
        taken = max(0, self._residents.size - _SHIPPED_MODEL_BYTES) + self._helpers
        return self._size - min(self._spare, int(_COUNTED_SHARE * taken))

    def measure_helpers(self, but: Container[int | None] = ()) -> None:
        """Count the child processes as they are now. ``but`` has the ids of those with their own budgets."""
        size = 0
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                if child.pid not in but:
                    counts = child.memory_info()  # Linux tells the mapped files, which it can take back.
                    size += counts.rss - getattr(counts, "shared", 0)
        self._helpers = size

    @property
    def messages(self) -> int:
        return self.size // 4

    @property
    def work(self) -> int:
        """What the caches, the messages and the requests that are still arriving leave for pixels."""
        return self.size - self.cache - self.codes - self.messages - self.size // 6

    @property
    def is_tight(self) -> bool:
        """Whether requests and replies have used half of their share."""
        return self.held > self.messages // 2

    @contextmanager
    def reserve(self, size: int) -> Iterator[None]:
        """Wait until ``size`` bytes are free, and keep them for the block.

        A block inside another draws on the outer one's bytes, so that no thread waits while it holds some.
        """
        if size <= _FREE_BYTES or _is_working.get():
            yield
            return
        self._require_room(size)
        with self._large if size > _LARGE_BYTES else nullcontext():
            self._wait_for(size)
            token = _is_working.set(True)
            try:
                yield
            finally:
                _is_working.reset(token)
                _after_freeing(size)
                with self._changed:
                    self.working -= size
                    self._changed.notify_all()

    def change_held(self, change: int) -> bool:
        """Whether there was room."""
        with self._changed:
            fits = change <= 0 or self.held + change <= self.messages
            self.held += change if fits else 0
        return fits

    def _require_room(self, size: int) -> None:
        if size > self.work:
            raise ExhaustedError(
                f"this needs {size // MEGABYTE:,} MB, and the server has {self.work // MEGABYTE:,} MB"
                " of memory for pictures: send a smaller picture, or ask for a smaller one"
            )

    def _wait_for(self, size: int) -> None:
        with self._changed:
            self._queue.append(ticket := object())
            try:
                # Small work may pass the queue: it is soon done, and searches by picture must not stall.
                while self.working + size > self.work or not (
                    size < self.work // 32 or self._queue[0] is ticket
                ):
                    self._changed.wait(_POLL_SECONDS)
                    stop_if_abandoned()
                    self._require_room(size)  # A model may have been loaded meanwhile.
                self.working += size
            finally:
                self._queue.remove(ticket)
                self._changed.notify_all()


class Account:
    """The memory that one call's request and reply hold."""

    def __init__(self, budget: Budget, on_shortage: Callable[[], object] = lambda: None) -> None:
        self.budget, self._on_shortage = budget, on_shortage
        self.size = self._reply = self._records = self._most = 0
        self.streams = False
        """Whether the reply leaves in parts, so that the limit on its size holds for each part."""
        self._closed = False
        self._lock = threading.Lock()

    def hold(self, size: int) -> None:
        """Count more bytes, or with a negative size fewer."""
        with self._lock:
            self._most = max(self._most, self.size + size)
            counted = max(self.size + size, _FREE_BYTES) - max(self.size, _FREE_BYTES)
            if self._closed or not counted or self.budget.change_held(counted):
                self.size += size
                return
        self._on_shortage()
        raise ExhaustedError(
            f"the server has {self.budget.messages // MEGABYTE:,} MB of memory for requests and replies,"
            " and too little of that is free: try again, or ask for less"
        )

    def hold_message(self, size: int) -> None:
        self.hold(_COPIES * size)

    def hold_record(self, size: int) -> None:
        """A reply that would be too large is refused before the rest of its records are loaded."""
        self._require_room_in_reply(self._records, size)
        self.hold(size)
        self._records += size

    def add_to_reply(self, size: int) -> None:
        self._require_room_in_reply(self._reply, size)
        self.hold_message(size)
        self._reply += size

    def sent(self, size: int) -> None:
        """One message of a stream has left."""
        size = min(size, self._reply)
        self._reply -= size
        self.hold_message(-size)

    def close(self) -> None:
        with self._lock:
            if not self._closed and self.size > _FREE_BYTES:
                self.budget.change_held(_FREE_BYTES - self.size)
            self._closed = True
        _after_freeing(self._most)

    def _require_room_in_reply(self, before: int, size: int) -> None:
        if size + (0 if self.streams else before) > quotas.REPLY_BYTES:
            raise ExhaustedError(
                f"the reply would pass {quotas.REPLY_BYTES:,} bytes: ask for less, or use SearchStream"
            )


def parse_size(text: str) -> int:
    """Bytes from a size as Docker and Kubernetes write it, such as ``2g``, ``1.5GB`` or ``512Mi``."""
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) *([mgt])i?b?", text.strip().lower())):
        raise InvalidInputError(f"{text!r} should be written like 2GB or 512MB")
    return int(float(found[1]) * MEGABYTE * 1024 ** "mgt".index(found[2]))


def _after_freeing(size: int) -> None:
    """Smaller amounts are soon used again, and fresh pages would only cost time."""
    if size > _RELEASED_FROM:
        allocator.release_freed()


def reserve(size: int) -> AbstractContextManager[None]:
    """``Budget.reserve`` of the call that this thread works for."""
    account = current.get()
    return account.budget.reserve(size) if account else nullcontext()


def add_to_reply(size: int) -> None:
    """Count bytes of the reply that this thread works on. Raises ``ExhaustedError`` past a limit."""
    if account := current.get():
        account.add_to_reply(size)


def uncounted(work: Callable[[], _Result]) -> _Result:
    """Do work for several calls, and charge none of them.

    Raises:
        ExhaustedError: It would hold more than one call may without being counted.
    """
    context = copy_context()
    context.run(current.set, Account(_NO_BUDGET))
    return context.run(work)


def for_a_moment(work: Callable[[], _Result]) -> _Result:
    """Do work whose records don't go into the reply, so that they count only while it lasts."""
    if (account := current.get()) is None:
        return work()
    context = copy_context()
    context.run(current.set, own := Account(account.budget))
    with closing(own):
        return context.run(work)


_NO_BUDGET = Budget(0)
