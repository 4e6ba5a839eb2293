"""Verdicts on pairs of records, each computed once: they are cached by the hashes of the two files."""

import threading
from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np
from cachetools import LRUCache, cached

from lookalike_core import memory
from lookalike_core.arrays import Pixels
from lookalike_core.errors import NotFoundError, UnreadablePictureError
from lookalike_core.threads import CORES, stop_if_abandoned
from lookalike_indexer.copies.reading import Unchecked
from lookalike_indexer.records import Record
from lookalike_indexer.sources import files
from lookalike_vision.copies import comparing
from lookalike_vision.copies.comparing import Verdict
from lookalike_vision.copies.planes import THUMBNAIL_SIDE, ComparedFile

_RESULT_BYTES = 32 * 2**20
_PICTURE_BYTES = 256 * 2**20
_WORKING_BYTES = 20
"""What a comparison holds for each pixel of each file."""

_decode_verdict = msgspec.msgpack.Decoder(Verdict | None).decode
_decoding = threading.Semaphore(CORES)
"""Bounds how many pictures are in memory at full size, however many searches run."""


class Checker:
    """Compares records on their pixels. Safe to share between threads."""

    def __init__(self, folder: Path, stored: Callable[[bytes], bytes | None]) -> None:
        """``stored`` looks a key up in the index's cache."""
        self.folder, self._stored = folder, stored
        self.used: set[bytes] = set()
        """The keys of all results that it needed."""
        self.unsaved: dict[bytes, bytes] = {}
        """Those results that the index's cache lacks."""
        self.unchecked: Unchecked = {}

    def verdict(self, first: Record, second: Record) -> Verdict | None:
        """None where two different files are not copies, or can't be checked."""
        if first.taken and second.taken and first.taken != second.taken:
            return None
        pair = sorted((first, second), key=lambda record: record.content_hash)

        def compare() -> bytes:
            working = _WORKING_BYTES * sum(one.width * one.height for one in pair)
            memory.hold(working)
            try:
                return msgspec.msgpack.encode(comparing.compare(*(_opened(self.folder, one) for one in pair)))
            finally:
                memory.hold(-working)

        packed = self._of_pixels(b"verdict", pair, compare)
        verdict: Verdict | None = _decode_verdict(packed) if packed else None
        return verdict

    def thumbnail(self, record: Record) -> Pixels | None:
        packed = self._of_pixels(
            b"thumbnail", [record], lambda: _opened(self.folder, record).planes.thumbnail.tobytes()
        )
        return np.frombuffer(packed, np.uint8).reshape(THUMBNAIL_SIDE, -1) if packed else None

    def result(self, key: bytes, compute: Callable[[], bytes]) -> bytes:
        """The cached value, or else the computed one."""
        self.used.add(key)
        if (value := self._stored(key)) is None:
            stop_if_abandoned()
            value = self.unsaved[key] = _computed(key, compute)
        return value

    def _of_pixels(self, kind: bytes, records: list[Record], compute: Callable[[], bytes]) -> bytes | None:
        """None where a file can't be read."""
        key = b"%b%d" % (kind, comparing.VERSION) + b"".join(record.content_hash for record in records)
        try:
            return self.result(key, compute)
        except (NotFoundError, UnreadablePictureError) as error:
            self.unchecked.update({record.id: str(error) for record in records})
            return None


@cached(
    LRUCache(_RESULT_BYTES, lambda value: 250 + len(value)),
    key=lambda key, compute: key,
    condition=threading.Condition(),
)
def _computed(key: bytes, compute: Callable[[], bytes]) -> bytes:
    """Threads that need the same result wait for the first of them."""
    with _decoding:
        stop_if_abandoned()
        return compute()


@cached(
    LRUCache(_PICTURE_BYTES, lambda file: file.memory),
    key=lambda folder, record: record.content_hash,
    lock=threading.Lock(),
)
def _opened(folder: Path, record: Record) -> ComparedFile:
    return ComparedFile(files.read_picture(folder, record))
