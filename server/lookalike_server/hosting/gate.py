"""What every call passes through, from gRPC or from the web: its key, lane, deadline and timer."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import cv2

from lookalike_indexer.schema.columns import SCENE
from lookalike_server.hosting import monitoring
from lookalike_server.hosting.access import Keys
from lookalike_server.hosting.admission import Admission
from lookalike_server.messages import status
from lookalike_server.service import Service
from lookalike_vision import threads
from lookalike_vision.errors import ExhaustedError, LookalikeError, UnavailableError


class Gate:
    def __init__(self, service: Service, keys: Keys | None = None) -> None:
        self.service = service
        self.keys = keys or Keys()
        self.admission = Admission(lambda: SCENE in service.collection.settings.columns)
        self.monitor = monitoring.Monitor(service.collection.count, self.admission.in_flight)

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
            with _without_details(), self.admission.admitted(request):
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
    except UnavailableError as error:
        monitoring.logger.warning("%s", error)  # Such as a full disk, which only the operator can mend.
        raise
    except LookalikeError:
        raise
    except Exception as error:
        if isinstance(error, MemoryError) or (
            isinstance(error, cv2.error) and error.code == cv2.Error.StsNoMem
        ):
            raise ExhaustedError("the server has too little memory for this: ask for less") from None
        threads.stop_if_abandoned()  # A stream fails in its own way when its caller goes.
        monitoring.log_fault(error)
        raise LookalikeError("an internal error: the server's log says where") from None
