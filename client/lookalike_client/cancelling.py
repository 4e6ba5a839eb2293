"""Lets one thread cancel the blocking calls that another makes."""

import threading
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

import grpc

from lookalike_core.errors import AbandonedError


class Cancellation:
    """Cancels the RPCs that were started through it, and any that are started later."""

    def __init__(self) -> None:
        self.is_cancelled = False
        self._running: WeakSet[Any] = WeakSet()
        self._lock = threading.Lock()

    def cancel(self) -> None:
        with self._lock:
            self.is_cancelled = True
            for call in self._running:
                call.cancel()

    def raise_if_cancelled(self) -> None:
        if self.is_cancelled:
            raise AbandonedError("the call was cancelled")

    def call(self, rpc: Any, request: Any, **options: Any) -> Any:
        """The same as ``rpc(request, **options)``, for a method of a blocking stub."""
        is_unary = isinstance(rpc, grpc.UnaryUnaryMultiCallable)
        with self._lock:
            self.raise_if_cancelled()
            self._running.add(running := (rpc.future if is_unary else rpc)(request, **options))
        return running.result() if is_unary else running


current: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)
"""The one that the blocking client's calls in this context obey."""
