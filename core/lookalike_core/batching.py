"""Dynamic batching: calls that wait together are answered together, and a lone call is not delayed."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from lookalike_core import forking

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_LARGEST_BATCH = 64
_GATHER_FROM = 4
"""The number of waiting callers from which a batch pauses for more."""
_PAUSES = 4
_PAUSE_SECONDS = 0.001


class _Ticket(Generic[_Item, _Result]):
    """A waiting caller. It is woken with its result, or as the leader that runs the next batch."""

    def __init__(self, item: _Item) -> None:
        self.item = item
        self.results: list[_Result] = []
        self.leads = False
        self.asleep = threading.Lock()
        self.asleep.acquire()


class Batcher(Generic[_Item, _Result]):
    """One thread works at a time, on all the items that gathered while the last one worked.

    Short jobs that are mostly Python would otherwise pass the GIL to and fro at every NumPy or LMDB call. The
    work must only read, since an item may be worked on twice.
    """

    def __init__(self, longest_wait: float = 0.2) -> None:
        """After ``longest_wait`` seconds a caller goes ahead alone, so that a long job holds up no others."""
        self._longest_wait = longest_wait
        self.after_fork()
        forking.register(self)

    def after_fork(self) -> None:
        self._waiting: list[_Ticket[_Item, _Result]] = []
        self._is_busy = False
        self._lock = threading.Lock()

    def run(
        self, item: _Item, work: Callable[[Sequence[_Item]], Sequence[_Result]], *, gather: bool = False
    ) -> _Result:
        """``work`` gives a result for each item. If it raises, the others in its batch try again alone.

        With ``gather``, a batch waits a few milliseconds while its number of callers is still growing. A
        server's threads then read requests and send replies without contending with the batch for the GIL.
        """
        ticket: _Ticket[_Item, _Result] | None = None
        with self._lock:
            if self._is_busy:
                self._waiting.append(ticket := _Ticket(item))
            self._is_busy = True
        if ticket is None:
            try:
                return work([item])[0]
            finally:
                self._hand_over()
        try:
            ticket.asleep.acquire(timeout=self._longest_wait)
        finally:
            with self._lock:
                if not ticket.leads and ticket in self._waiting:
                    self._waiting.remove(ticket)
            if ticket.leads:  # Even if it was interrupted, or nobody would ever lead again.
                self._lead(work, _PAUSES if gather else 0)
        return ticket.results[0] if ticket.results else work([item])[0]

    def _lead(self, work: Callable[[Sequence[_Item]], Sequence[_Result]], pauses: int) -> None:
        gathered = _GATHER_FROM - 1
        for _ in range(pauses):
            if len(self._waiting) <= gathered:
                break
            gathered = len(self._waiting)
            time.sleep(_PAUSE_SECONDS)
        with self._lock:
            batch, self._waiting = self._waiting[:_LARGEST_BATCH], self._waiting[_LARGEST_BATCH:]
        try:
            for ticket, result in zip(batch, work([ticket.item for ticket in batch]), strict=True):
                ticket.results.append(result)
        finally:
            self._hand_over()
            for ticket in batch[1:]:
                ticket.asleep.release()

    def _hand_over(self) -> None:
        """Let the caller that has waited longest lead the next batch."""
        with self._lock:
            self._is_busy = bool(self._waiting)
            if self._waiting:
                self._waiting[0].leads = True
                self._waiting[0].asleep.release()
