"""Lets one thread cancel the blocking calls that another makes."""

import threading
from contextvars import ContextVar
from functools import partial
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

    def start(self, rpc: "partial[Any]", request: Any) -> Any:
        method: Any = rpc.func
        is_unary = isinstance(method, grpc.UnaryUnaryMultiCallable)
        with self._lock:
            self.raise_if_cancelled()
            self._running.add(running := (method.future if is_unary else method)(request, **rpc.keywords))
        return running.result() if is_unary else running


current: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)
"""The one that the blocking client's calls in this context obey."""


def start(rpc: "partial[Any]", request: Any) -> Any:
    """``rpc(request)`` for a blocking stub's method, under the current ``Cancellation`` if there is one."""
    return cancellation.start(rpc, request) if (cancellation := current.get()) else rpc(request)
