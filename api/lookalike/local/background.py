"""Runs a watch in a thread, beside a server."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Self

from lookalike.results.reports import BuildReport
from lookalike_core.errors import AbandonedError, LookalikeError
from lookalike_server.hosting.monitoring import logger


class BackgroundWatch:
    """For a ``with`` block, which begins as soon as the index exists. Reports go to the log."""

    def __init__(self, index: Callable[..., object]) -> None:
        """``index`` is ``Database.index`` with all its arguments but ``watch`` and ``progress``."""
        self._index, self._stop, self._started = index, threading.Event(), Future[None]()
        self._thread = threading.Thread(target=self._run, name="watch", daemon=True)

    def __enter__(self) -> Self:
        """Raises the error of a build that can't start."""
        self._thread.start()
        self._started.result()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _run(self) -> None:
        try:
            self._index(watch=_log, progress=self._progress)
        except Exception as error:
            if not self._started.done():
                self._started.set_exception(error)
            elif not self._stop.is_set():
                is_expected = isinstance(error, LookalikeError)
                logger.error("the folders are no longer watched: %s", error, exc_info=not is_expected)

    def _progress(self, *_: object) -> None:
        if not self._started.done():
            self._started.set_result(None)
        if self._stop.is_set():
            raise AbandonedError("the server has stopped")


def _log(report: BuildReport) -> None:
    logger.info("%s", report)
    for warning in report.warnings:
        logger.warning("%s", warning)
