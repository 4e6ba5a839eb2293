"""Prometheus metrics and JSON logs. Neither holds anything that a caller sent."""

import json
import logging
import threading
import traceback
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import PurePath

import prometheus_client as prometheus

from lookalike_core.errors import UnavailableError
from lookalike_server.hosting.access import split_address

logger = logging.getLogger("lookalike")

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Monitor:
    def __init__(self, in_flight: Mapping[str, int]) -> None:
        self.registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=self.registry)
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

    def count_records(self, count: Callable[[], int]) -> None:
        """Add the gauge of stored records. Metrics need no key, so this is for servers that need none."""
        prometheus.Gauge("lookalike_records", "Stored pictures.", registry=self.registry).set_function(count)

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


def log_internal_error(error: BaseException) -> None:
    logger.error("internal error", extra=_type_and_location(error))


def log_as_json(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    threading.excepthook = lambda failed: log_internal_error(failed.exc_value or failed.exc_type())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    logger.setLevel(level.upper())


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {"level": record.levelname, "message": record.getMessage()}
        fields |= {name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS}
        if record.exc_info and (error := record.exc_info[1]):  # A library's traceback might quote a request.
            fields |= {"message": "internal error", **_type_and_location(error)}
        fields["timestamp"] = datetime.fromtimestamp(record.created, UTC).isoformat()
        return json.dumps(fields, default=str)


def _type_and_location(error: BaseException) -> dict[str, str]:
    """An error's type and its last line in our code. Its message is left out: it might quote a request."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if "lookalike_" in frame.filename] or frames
    place = f"{PurePath(own[-1].filename).name}:{own[-1].lineno}" if own else ""
    return {"type": type(error).__name__, "at": place}
