"""The last step of a sync: turns a server's records into those that a build has made from a copy of them.

A server has no transactions across records. So a record is overwritten only once its picture, metadata and
vectors are stored under another id, and a sync that is killed at any point loses nothing.
"""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, Protocol, TypeAlias

from msgspec.structs import replace

from lookalike_core.errors import InvalidInputError, NotFoundError
from lookalike_indexer.building.summary import Summary
from lookalike_indexer.records import Record, content_hash, path_text
from lookalike_indexer.records.metadata import Metadata
from lookalike_indexer.sources.files import read_file
from lookalike_indexer.sources.presence import Presence
from lookalike_indexer.sources.walking import Failure
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.syncing.mirror import RemoteRecord, remote_metadata

_DELETED_AT_ONCE = 1_000
_UPLOAD_FILES = 64
_UPLOAD_BYTES = 32 * 2**20

Vectors: TypeAlias = Mapping[str, Sequence[float]]


class Upload(NamedTuple):
    id: str
    image: bytes
    metadata: Metadata
    vectors: Vectors


class Target(Protocol):
    """The calls that a sync makes on a server."""

    def records(self) -> Iterable[RemoteRecord]:
        """All of them."""

    def own_vectors(self, id: str) -> Vectors:
        """Those of a record's vectors that callers have given. It is empty for an unknown id."""

    def upload(self, batch: Sequence[Upload]) -> Sequence[str | None]:
        """Add or replace records. For each, None or the reason why it was refused."""

    def update_metadata(self, id: str, set: Mapping[str, Any], remove: Sequence[str]) -> object: ...

    def delete(self, ids: Sequence[str]) -> object: ...


class Mirror(NamedTuple):
    """The copy of the server's records. A record that takes another id keeps its row."""

    before: Reader
    after: Reader
    """After the build."""
    versions: Sequence[int]
    """Each row's ``RemoteRecord.version``."""
    left_over: set[int]
    """The rows whose pictures a stopped sync has already stored under other ids."""


class Sender:
    def __init__(self, target: Target, mirror: Mirror, summary: Summary, presence: Presence) -> None:
        self._target, self._summary, self._presence = target, summary, presence
        self._before, self._after, self._versions, self._left_over = mirror
        self._unsent: set[bytes] = set()
        """The hashes of the pictures that did not arrive. Their old records stay."""
        self._parked: dict[int, RemoteRecord] = {}
        """By row, the temporary records that have broken swaps open."""

    def send(self, progress: Callable[[int], object]) -> None:
        """Update, upload and delete, in that order. Failures go into the summary."""
        uploads = []
        for row, record in self._after.records():
            old = self._old(record.id)
            if old is None or old.content_hash != record.content_hash:
                uploads.append(row)
            elif old != record:
                self._update(old, record)
        self._upload_in_order(uploads, progress)
        gone = (
            record.id
            for _, record in self._before.records()
            if self._after.find(record.id) is None and record.content_hash not in self._unsent
        )
        while ids := list(islice(gone, _DELETED_AT_ONCE)):
            self._target.delete(ids)

    def _old(self, id: str) -> Record | None:
        return None if (row := self._before.find(id)) is None else self._before.record(row)

    def _update(self, old: Record, record: Record) -> None:
        was, now = remote_metadata(old), remote_metadata(record)
        # A record that was not synced before, or has no stamp, may lack the fields that go with a file.
        is_whole = old.file_bytes and old.stamp
        changes = {field: value for field, value in now.items() if not is_whole or was.get(field) != value}
        try:
            self._target.update_metadata(record.id, changes, [field for field in was if field not in now])
        except (InvalidInputError, NotFoundError) as error:
            self._fail(record, error)

    def _upload_in_order(self, rows: list[int], progress: Callable[[int], object]) -> None:
        """A picture waits until the one that has its id has been stored under its own new id."""
        ready, pending = deque[int](), set(rows)
        successors: dict[int, int] = {}
        for row in rows:
            holder = self._before.find(self._after.record(row).id)
            if holder is not None and holder != row and holder in pending:
                successors[holder] = row
            else:
                ready.append(row)
        done = self._summary.added + self._summary.updated + self._summary.unchanged - len(rows)
        while ready or successors:
            if ready:
                stored = self._upload(batch := self._next_batch(ready))
                progress(done := done + len(batch))
            else:  # Only swaps are left, in which every picture waits for another.
                batch = [next(reversed(successors))]
                stored = self._park(batch[0])
            for row in batch:
                if row not in stored:
                    self._hold_back(row, successors)
                elif row in successors:
                    ready.append(successors.pop(row))

    def _next_batch(self, ready: deque[int]) -> list[int]:
        batch, size = list[int](), 0
        while ready and len(batch) < _UPLOAD_FILES and size < _UPLOAD_BYTES:
            batch.append(row := ready.popleft())
            size += self._after.record(row).file_bytes
        return batch

    def _hold_back(self, failed: int, successors: dict[int, int]) -> None:
        """Fail the pictures that wait, directly or not, for one that could not be stored."""
        row, cause = failed, path_text(self._after.record(failed).path or b"")
        while (row := successors.pop(row, failed)) != failed:
            error = InvalidInputError(f"its id is not free until {cause} has been synced")
            self._fail(self._after.record(row), error)

    def _upload(self, rows: list[int]) -> set[int]:
        """Returns the rows that were stored."""
        uploads = {row: one for row in rows if (one := self._prepared(row, self._after.record(row)))}
        stored = self._send(uploads)
        if parked := [self._parked.pop(row).id for row in stored if row in self._parked]:
            self._target.delete(parked)
        return stored

    def _park(self, row: int) -> set[int]:
        """Store a picture under a temporary id, which frees its old one. Returns its row unless that fails.

        The record names a file that does not exist, so after a kill the next sync finds its picture moved.
        """
        record = self._after.record(row)
        path = (record.path or b"") + b".moving"
        while self._before.find(path_text(path)) is not None:
            path += b".moving"
        upload = self._prepared(row, replace(record, id=path_text(path), path=path))
        if upload is None or not self._send({row: upload}):
            return set()
        self._parked[row] = RemoteRecord(upload.id, record.content_hash, upload.metadata)
        return {row}

    def _prepared(self, row: int, stored_as: Record) -> Upload | None:
        """A row's picture with all that its last record had, or None if its file can't be read."""
        try:
            image = self._read(self._after.record(row))
        except (OSError, InvalidInputError) as error:
            self._fail(self._after.record(row), error)
            return None
        vectors: Vectors = {}
        replaces = 0
        if parked := self._parked.get(row):
            vectors, replaces = self._target.own_vectors(parked.id), parked.version
        elif row < len(self._versions):
            vectors, replaces = self._target.own_vectors(self._before.record(row).id), self._versions[row]
        if self._would_inherit(stored_as.id, vectors, is_moved=row < len(self._versions)):
            self._target.delete([stored_as.id])
        return Upload(stored_as.id, image, remote_metadata(stored_as, replaces), vectors)

    def _read(self, record: Record) -> bytes:
        # Other paths come from the server, which must not be able to ask for any file here.
        is_named = self._presence.is_below_roots(record.path or b"")
        if not (is_named or len(self._before.rows_with_content(record.content_hash))):
            raise InvalidInputError("it has changed, but lies outside the named paths: name it too")
        image = read_file(record.path or b"", record.file_bytes)
        if content_hash(image) != record.content_hash:
            raise InvalidInputError("it changed during the sync: run it again")
        return image

    def _would_inherit(self, id: str, vectors: Vectors, *, is_moved: bool) -> bool:
        """Whether an upload would keep another picture's vectors, as it does the ones that it leaves out."""
        if (old := self._before.find(id)) is None:
            return False
        is_edit = not (is_moved or self._after.has(old) or old in self._left_over)
        return not is_edit and not self._target.own_vectors(id).keys() <= vectors.keys()

    def _send(self, uploads: dict[int, Upload]) -> set[int]:
        stored = set()
        refusals = self._target.upload(list(uploads.values())) if uploads else ()
        for row, refusal in zip(uploads, refusals, strict=True):
            if refusal:
                self._fail(self._after.record(row), InvalidInputError(refusal))
            else:
                stored.add(row)
        return stored

    def _fail(self, record: Record, error: Exception) -> None:
        """The build has counted the record as stored, so that is taken back."""
        summary = self._summary
        self._unsent.add(record.content_hash)
        summary.failed.append(Failure.of(record.path or b"", error))
        if self._old(record.id) is None and summary.added:
            summary.added -= 1
        elif summary.updated:
            summary.updated -= 1
        else:
            summary.unchanged -= 1
