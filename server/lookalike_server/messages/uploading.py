"""Groups a stream of uploads into commits."""

import threading
from collections.abc import Iterable, Iterator

from lookalike.v1.records_pb2 import UpsertRequest

_MOST_PICTURES = 64
_MOST_REQUESTS = 2_000
"""Records that are only vectors take no time to describe, so more of them share a commit."""
_MOST_BYTES = 32 * 2**20


def ready_batches(requests: Iterable[UpsertRequest]) -> Iterator[list[UpsertRequest]]:
    """Whatever has arrived. It never waits to fill a batch: the caller may be waiting for an answer."""
    inbox = _Inbox()
    threading.Thread(target=inbox.receive, args=[requests], name="uploads", daemon=True).start()
    try:
        while batch := inbox.take():
            yield batch
    finally:
        inbox.close()


class _Inbox:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: list[UpsertRequest] = []
        self._bytes = 0
        self._closed = False
        self._error: Exception | None = None

    def receive(self, requests: Iterable[UpsertRequest]) -> None:
        try:
            for request in requests:
                size = len(request.image)  # Each look at the field copies the picture.
                with self._changed:
                    self._waiting.append(request)
                    self._bytes += max(size, _MOST_BYTES // (_MOST_PICTURES if size else _MOST_REQUESTS))
                    self._changed.notify_all()
                    self._changed.wait_for(lambda: self._closed or not self._is_full())
                    if self._closed:
                        return
        except Exception as error:
            self._error = error
        finally:
            self.close()

    def take(self) -> list[UpsertRequest]:
        """Empty once the stream has ended."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            batch, self._waiting, self._bytes = self._waiting, [], 0
            self._changed.notify_all()
        if not batch and self._error:
            raise self._error
        return batch

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _is_full(self) -> bool:
        return self._bytes >= _MOST_BYTES
