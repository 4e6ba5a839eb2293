"""What every call passes through, from gRPC or from the web: its key, lane, deadline and timer."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lookalike_server import monitoring, status
from lookalike_server.access import Keys
from lookalike_server.admission import Admission
from lookalike_server.service import Service
from lookalike_vision import threads
from lookalike_vision.errors import ExhaustedError, LookalikeError


class Gate:
    def __init__(self, service: Service, keys: Keys | None = None) -> None:
        self.service = service
        self.keys = keys or Keys()
        self.monitor = monitoring.Monitor(service.collection.count)
        self._admission = Admission()

    def check_key(self, method: str, authorization: str | None, *, writes: bool) -> None:
        try:
            self.keys.check(authorization, writes=writes)
        except LookalikeError as error:
            self.monitor.finished(method, status.code_of(error).name, 0)
            raise

    @contextmanager
    def call(self, method: str, request: object, is_wanted: Callable[[], bool]) -> Iterator[None]:
        """For a call whose key has been checked. Whatever goes wrong leaves as a ``LookalikeError``."""
        start, code = time.perf_counter(), "CANCELLED"
        threads.is_wanted.set(is_wanted)
        try:
            with _without_details(), self._admission.admitted(request):
                threads.stop_if_abandoned()
                yield
            code = "OK"
        except LookalikeError as error:
            code = status.code_of(error).name
            raise
        finally:
            self.monitor.finished(method, code, time.perf_counter() - start)


@contextmanager
def _without_details() -> Iterator[None]:
    try:
        yield
    except LookalikeError:
        raise
    except MemoryError:
        raise ExhaustedError("the server has too little memory for this: ask for smaller pictures") from None
    except Exception as error:
        threads.stop_if_abandoned()  # A stream fails in its own way when its caller goes.
        monitoring.log_fault(error)
        raise LookalikeError("an internal error: the server's log says where") from None
