"""Prometheus metrics and JSON logs. Neither holds anything that a caller sent."""

import logging
import math
import threading
import traceback
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import PurePath

import prometheus_client as prometheus
from pythonjsonlogger.json import JsonFormatter

from lookalike_core.errors import UnavailableError
from lookalike_server.hosting.access import split_address

logger = logging.getLogger("lookalike")

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Monitor:
    def __init__(self, record_count: Callable[[], int], in_flight: Mapping[str, int]) -> None:
        self.registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=self.registry)
        prometheus.Gauge("lookalike_records", "Stored pictures.", registry=self.registry).set_function(
            partial(_count_or_nan, record_count)
        )
        running = prometheus.Gauge(
            "lookalike_calls_in_flight", "Running calls.", ["lane"], registry=self.registry
        )
        for lane in in_flight:
            running.labels(lane).set_function(partial(in_flight.__getitem__, lane))
        seconds = prometheus.Histogram(
            "lookalike_call_seconds",
            "Finished calls.",
            ["method", "code"],
            registry=self.registry,
            buckets=_BUCKETS,
        )
        self._timer = cache(seconds.labels)

    def finished(self, method: str, code: str, seconds: float) -> None:
        self._timer(method, code).observe(seconds)
        level = logging.DEBUG if code == "OK" else logging.INFO
        logger.log(level, "call", extra={"method": method, "code": code, "seconds": round(seconds, 6)})

    def serve_metrics(self, address: str) -> int:
        """Serve the metrics over HTTP. Returns the port."""
        host, port = split_address(address)
        try:
            return prometheus.start_http_server(port, host, self.registry)[0].server_port
        except OSError as error:
            raise UnavailableError(f"can't serve metrics on {address}: {error.strerror}") from None


def _count_or_nan(count: Callable[[], int]) -> float:
    """The other metrics matter most just when a collection can't answer."""
    try:
        return count()
    except UnavailableError:
        return math.nan


def log_internal_error(error: BaseException) -> None:
    logger.error("internal error", extra=_type_and_location(error))


def log_as_json(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(
        JsonFormatter("%(levelname)s %(message)s", rename_fields={"levelname": "level"}, timestamp=True)
    )
    handler.addFilter(_without_traceback)
    threading.excepthook = lambda failed: log_internal_error(failed.exc_value or failed.exc_type())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    logger.setLevel(level.upper())


def _without_traceback(record: logging.LogRecord) -> bool:
    """A log filter that replaces a library's traceback, which might quote a request."""
    if record.exc_info and (error := record.exc_info[1]):
        vars(record).update(
            _type_and_location(error), msg="internal error", args=(), exc_info=None, exc_text=None
        )
    return True


def _type_and_location(error: BaseException) -> dict[str, str]:
    """An error's type and its last line in our code. Its message is left out: it might quote a request."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if "lookalike_" in frame.filename] or frames
    place = f"{PurePath(own[-1].filename).name}:{own[-1].lineno}" if own else ""
    return {"type": type(error).__name__, "at": place}
