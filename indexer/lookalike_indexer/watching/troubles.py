"""Chooses when to tell of failures: each only once, and not while its file may still be being written."""

import os
import time
from contextlib import suppress
from dataclasses import replace

from lookalike_indexer.building import Summary, Unreachable
from lookalike_indexer.records import path_bytes
from lookalike_indexer.sources.remote import is_url
from lookalike_indexer.sources.scope import Scope
from lookalike_indexer.sources.walking import Failure

PATIENCE_SECONDS = 20.0
"""How long a file that can't be read has to stay unchanged to count as failed."""


class Troubles:
    def __init__(self) -> None:
        self.failed: dict[bytes, Failure] = {}
        """By path, the files whose latest build failed."""
        self._due: dict[bytes, float] = {}
        """When to report each failure that is still held back."""
        self._unreachable: set[Unreachable] = set()

    def sifted(self, summary: Summary, scope: Scope | None) -> Summary:
        """A build's summary without its failures, which ``due`` gives, and without what was told before."""
        latest = {path_bytes(failure.path): failure for failure in summary.failed}
        if scope:  # A file that was moved or deleted while it was being built is no failure.
            latest = {path: one for path, one in latest.items() if is_url(path) or os.path.lexists(path)}
        for path in [path for path in self.failed if path not in latest and (scope is None or path in scope)]:
            del self.failed[path]
            self._due.pop(path, None)
        for path, failure in latest.items():
            if self.failed.get(path) != failure or path in self._due:
                self.failed[path], self._due[path] = failure, time.monotonic() + _patience_left(path)
        unreachable = [one for one in summary.unreachable if one not in self._unreachable]
        self._unreachable.update(unreachable)
        return replace(summary, failed=[], unreachable=unreachable)

    def due(self) -> list[Failure]:
        paths = [path for path, when in self._due.items() if when <= time.monotonic()]
        for path in paths:
            del self._due[path]
        return [self.failed[path] for path in paths]


def _patience_left(path: bytes) -> float:
    with suppress(OSError):
        status = os.stat(path)
        return 0 if os.path.isdir(path) else PATIENCE_SECONDS - abs(time.time() - status.st_ctime)
    return 0
