"""What every call passes through, from gRPC or from the web: its key, collection, lane, memory and timer."""

import errno
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import cv2
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.descriptor_pb2 import MethodOptions

from lookalike.v1.service_pb2 import DESCRIPTOR
from lookalike_core import threads
from lookalike_core.errors import ExhaustedError, LookalikeError, StoppingError, UnavailableError
from lookalike_indexer.search import code_cache
from lookalike_indexer.search.machine import memory_limit
from lookalike_server import memory
from lookalike_server.costs import Search
from lookalike_server.hosting import monitoring
from lookalike_server.hosting.access import Grant, Keys
from lookalike_server.hosting.admission import Admission, Slot, lane_of
from lookalike_server.hosting.registry import Registry, name_collection_in
from lookalike_server.service import Service, method_name
from lookalike_vision import decoding

API = DESCRIPTOR.services_by_name["Lookalike"]
COLLECTION_HEADER = "lookalike-collection"
DRAIN_SECONDS = 20

_DISK_ERRORS = errno.ENOSPC, errno.EDQUOT, errno.EROFS


class Method(NamedTuple):
    """What admission and authorization need to know of an RPC."""

    name: str
    writes: bool = False
    streams: bool = False

    @classmethod
    def of(cls, rpc: MethodDescriptor) -> "Method":
        writes = rpc.GetOptions().idempotency_level != MethodOptions.NO_SIDE_EFFECTS
        return cls(rpc.name, writes, rpc.server_streaming)


class Caller(NamedTuple):
    grant: Grant
    collection: str | None
    """The collection that the call names, if any."""


class Gate:
    """Authorizes and admits calls, finds their collection, and records their outcome."""

    def __init__(
        self, served: Service | Registry, keys: Keys | None = None, budget: memory.Budget | None = None
    ) -> None:
        self.registry = served if isinstance(served, Registry) else Registry({"default": served})
        self.keys = keys or Keys()
        self.budget = budget or memory.Budget.within(memory_limit())
        self.admission = Admission()
        self.monitor = monitoring.Monitor(self.admission.in_flight)
        self.stopping = threading.Event()
        self._accounts: set[memory.Account] = set()
        decoding.set_memory_budget(memory.reserve)
        code_cache.set_limit(self.budget.codes)

    def authorize(self, method: Method, authorization: str | None, collection: str | None) -> Caller:
        """Check a call's key, before its request is read."""
        try:
            if self.stopping.is_set():
                raise StoppingError("the server is stopping")
            return Caller(self.keys.check(authorization, writes=method.writes), collection)
        except LookalikeError as error:
            self.refused(method, error)
            raise

    def refused(self, method: Method, error: LookalikeError) -> None:
        """Count a call that failed before it reached ``call``."""
        self.monitor.finished(method.name, error.status, 0)

    def is_ready(self) -> bool:
        return self.registry.is_ready and not self.stopping.is_set()

    def open_account(self) -> memory.Account:
        """Start counting a new call's memory. Give it to ``close_account`` once the reply has left."""
        self._accounts.add(account := memory.Account(self.budget, self.admission.free_memory))
        return account

    def close_account(self, account: memory.Account) -> None:
        account.close()
        self._accounts.discard(account)

    def wait_until_idle(self, deadline: float) -> None:
        """Wait until no call is running. ``deadline`` is on the clock of ``time.monotonic``."""
        while self._accounts and time.monotonic() < deadline:
            time.sleep(0.02)

    @contextmanager
    def call(
        self,
        method: Method,
        caller: Caller,
        request: object,
        account: memory.Account,
        is_wanted: Callable[[], bool],
        cancel: Callable[[], object] = lambda: None,
        seconds_left: float | None = None,
    ) -> Iterator["Call"]:
        """Admit an authorized call for the block. Any exception in it is raised as a ``LookalikeError``.

        ``seconds_left`` is the time until its deadline, if it has one.
        """
        start, code = time.perf_counter(), "CANCELLED"
        name, service = "", None
        threads.is_wanted.set(is_wanted)
        threads.deadline.set(math.inf if seconds_left is None else time.monotonic() + seconds_left)
        account.streams = method.streams
        memory.current.set(account)
        try:
            with hiding_internal_errors():
                if registry_method := getattr(self.registry, method_name(method.name), None):
                    registry_method = partial(registry_method, grant=caller.grant)
                else:
                    name, service = self.registry.find(caller.collection, caller.grant)
                is_quick = bool(service and isinstance(request, Search) and service.is_quick(request))
                lane = lane_of(
                    request, is_quick_search=is_quick, writes=method.writes, streams=method.streams
                )
                self.admission.enter(slot := Slot(lane, account, cancel))
                try:
                    threads.stop_if_abandoned()
                    yield Call(name, service, slot, registry_method, method)
                finally:
                    self.admission.leave(slot)
            code = "OK"
        except LookalikeError as error:
            code = error.status
            if self.registry.is_shared and (isinstance(error, UnavailableError) or code == "INTERNAL"):
                name_collection_in(error, name)
            if isinstance(error, UnavailableError):  # Such as a full disk, which only the operator can mend.
                monitoring.logger.warning("%s", error, extra={"collection": name})
            raise
        finally:
            self.monitor.finished(method.name, code, time.perf_counter() - start)


class Call(NamedTuple):
    """An admitted call, ready to be answered."""

    collection: str
    service: Any
    """The collection's ``Service``. The RPCs that manage collections have a ``registry_method`` instead."""
    slot: Slot
    registry_method: Callable[[Any], Any] | None
    method: Method

    def answer(self, request: Any) -> Any:
        return (self.registry_method or self.service.method(self.method.name))(request)

    def stream(
        self, request: Any, serialize: Callable[[Any], bytes], is_idle: Callable[[], bool] = lambda: False
    ) -> Iterator[bytes]:
        """The replies of a stream, each counted until its caller has taken it.

        ``is_idle`` tells whether the stream then has nothing to do until its caller sends more.
        """
        for reply in self.answer(request):
            threads.stop_if_abandoned()
            size, data = reply.ByteSize(), serialize(reply)
            self.slot.waiting_since = time.monotonic()
            yield data
            self.slot.waiting_since = time.monotonic() if is_idle() else None
            self.slot.account.sent(size)


@contextmanager
def hiding_internal_errors() -> Iterator[None]:
    """Log an unexpected exception, and tell the caller nothing of it: it may quote another's data."""
    try:
        yield
    except LookalikeError:
        raise
    except Exception as error:
        if isinstance(error, MemoryError) or (
            isinstance(error, cv2.error) and error.code == cv2.Error.StsNoMem
        ):
            raise ExhaustedError("the server has too little memory for this: ask for less") from None
        if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
            raise UnavailableError(f"the server can't write to its disk: {error.strerror}") from None
        threads.stop_if_abandoned()  # A stream whose caller has gone raises gRPC's errors, which are no bug.
        monitoring.log_internal_error(error)
        raise LookalikeError("an internal error: the server's log says where") from None
