"""Brings a server's index up to date with local folders, sending only what has changed.

The server's records are copied into a temporary index that has no features. An ordinary build runs on that,
so moves, catalogues and pruning follow the same rules as ever. Then the difference is sent.
"""

import os
import tempfile
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias

from lookalike_indexer.building import BuildOptions, Summary, build, checked_roots
from lookalike_indexer.building.mirror import RemoteRecord, local_record, remote_metadata
from lookalike_indexer.building.workers import Outcome, Reading, Request, Workers
from lookalike_indexer.describing import Describer, Description
from lookalike_indexer.records import Record, content_hash
from lookalike_indexer.records.metadata import Metadata
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.sources.files import read_file, sidecar_fields
from lookalike_indexer.sources.presence import Presence
from lookalike_indexer.sources.walking import Failure, File
from lookalike_indexer.storage.store import Reader, Store
from lookalike_vision.embedded import read_tags
from lookalike_vision.errors import InvalidInputError, NotFoundError
from lookalike_vision.features import Bins
from lookalike_vision.geometry import Size

__all__ = ["RemoteRecord", "Target", "Upload", "sync"]

_BATCH_RECORDS = 1_000
_UPLOAD_FILES = 64
_UPLOAD_BYTES = 32 * 2**20
_READERS = 4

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


def sync(target: Target, paths: Sequence[str | os.PathLike[str]], options: BuildOptions) -> Summary:
    """Do on a server what ``build`` does in an index folder. A stopped sync resumes when it is run again.

    Raises:
        InvalidInputError: No path exists, pruning was refused, or a scheduler is named. Nothing was sent.
    """
    if options.scheduler:
        raise InvalidInputError("a server describes its pictures itself: leave out --scheduler")
    presence = Presence(checked_roots(paths, prune=options.prune))
    with tempfile.TemporaryDirectory() as folder:
        mirror = Store.at(Path(folder))
        versions, left_over = _fill(mirror, target.records())
        with mirror.read() as before:  # It goes on showing the server's side while the build writes.
            with mirror.write() as writer:
                for row, _ in writer.records_of(left_over):
                    writer.delete(row)
            quiet = replace(options, progress=lambda done: options.progress(0))
            summary = build(mirror, paths, _Hashing(**vars(quiet)))
            with mirror.read() as after:
                _Sender(
                    target, before, after, versions, left_over, summary, options.progress, presence
                ).send()
    return summary


def _fill(mirror: Store, records: Iterable[RemoteRecord]) -> tuple[Sequence[int], list[int]]:
    """Copy the server's records. Returns each row's version, and the rows that a stopped sync left over."""
    with mirror.write() as writer:
        writer.save_settings(Settings(Bins(), {}, {}, {}, ()))
    versions, replaced, records = array("Q"), set(), iter(records)
    while batch := list(islice(records, _BATCH_RECORDS)):
        with mirror.write() as writer:
            for remote in batch:
                if (listed_before := writer.find(remote.id)) is not None:  # Replaced during the listing.
                    writer.delete(listed_before)
                writer.put(None, local_record(remote), {})
                versions.append(remote.version)
                replaced.add(remote.replaces)
    return versions, [row for row, version in enumerate(versions) if version in replaced]


@dataclass(frozen=True, kw_only=True)
class _Hashing(BuildOptions):
    def start_workers(self, describer: Describer, twins_in: Path | None) -> Workers:
        return _Hashers(self.workers or _READERS)


class _Hashers:
    """Workers that decode nothing. Of a file's fields they give those that a server can't read itself."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._pool = ThreadPoolExecutor(size, "hash")

    def submit(self, task: list[Request]) -> Future[list[Outcome]]:
        return self._pool.submit(lambda: [self._read(request.file) for request in task])

    def crashed(self, future: Future[list[Outcome]]) -> bool:
        return False

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    @staticmethod
    def _read(file: File) -> Outcome:
        try:
            data = read_file(file.path, file.size)
            sidecar = sidecar_fields(file.sidecar, gps=True)
        except (OSError, InvalidInputError) as error:
            return Failure.of(file.path, error)
        digest, public = content_hash(data), read_tags(data)
        position = {name: value for name, value in read_tags(data, gps=True).items() if name not in public}
        return Reading(digest, {**position, **sidecar}, Description(digest, len(data), Size(0, 0), None, {}))


class _Sender:
    """Turns the server's records, ``before``, into the ones that the build has made, ``after``."""

    def __init__(
        self,
        target: Target,
        before: Reader,
        after: Reader,
        versions: Sequence[int],
        left_over: Iterable[int],
        summary: Summary,
        progress: Callable[[int], object],
        presence: Presence,
    ) -> None:
        self._presence, self._left_over = presence, set(left_over)
        self._target, self._before, self._after = target, before, after
        self._versions, self._summary, self._progress = versions, summary, progress
        self._unsent: set[bytes] = set()
        """The hashes of the pictures that did not arrive. Their old records stay."""

    def send(self) -> None:
        uploads = []
        for row, record in self._after.records():
            old = self._old(record.id)
            if old is None or old.content_hash != record.content_hash:
                uploads.append(row)
            elif old != record:
                self._update(old, record)
        done = self._summary.added + self._summary.updated + self._summary.unchanged - len(uploads)
        for batch in self._batches(uploads):
            self._upload(batch)
            self._progress(done := done + len(batch))
        gone = (
            record.id
            for _, record in self._before.records()
            if self._after.find(record.id) is None and record.content_hash not in self._unsent
        )
        while ids := list(islice(gone, _BATCH_RECORDS)):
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

    def _batches(self, rows: list[int]) -> Iterator[list[Record]]:
        batch: list[Record] = []
        for chain in self._chains(rows):
            if batch and len(batch) + len(chain) > _UPLOAD_FILES:
                yield batch
                batch = []
            for record in chain:
                batch.append(record)
                if len(batch) >= _UPLOAD_FILES or sum(one.file_bytes for one in batch) >= _UPLOAD_BYTES:
                    yield batch
                    batch = []
        if batch:
            yield batch

    def _chains(self, rows: list[int]) -> Iterator[Sequence[Record]]:
        """A moved picture goes before the one that takes its old id, or a kill would lose its metadata."""
        unsent = set(rows)
        for first in rows:
            chain: deque[Record] = deque()
            row: int | None = first
            while row is not None and row in unsent:
                unsent.remove(row)
                chain.appendleft(record := self._after.record(row))
                old = self._old(record.id)
                heirs = self._after.rows_with_content(old.content_hash).tolist() if old else []
                row = next((heir for heir in heirs if heir in unsent), None)
            yield chain

    def _upload(self, records: list[Record]) -> None:
        ready: list[tuple[Record, Upload]] = []
        # A record that takes another id keeps its row. Its vectors are read before a swap overwrites them.
        rows = [self._after.row_of(record.id) for record in records]
        moved = {
            row: self._target.own_vectors(self._before.record(row).id)
            for row in rows
            if row < len(self._versions)
        }
        for row, record in zip(rows, records, strict=True):
            try:
                # Other paths come from the server, which must not be able to ask for any file here.
                is_named = self._presence.is_below_roots(record.path or b"")
                if not (is_named or len(self._before.rows_with_content(record.content_hash))):
                    raise InvalidInputError("it has changed, but lies outside the named paths: name it too")
                image = read_file(record.path or b"", record.file_bytes)
                if content_hash(image) != record.content_hash:
                    raise InvalidInputError("it changed during the sync: run it again")
            except (OSError, InvalidInputError) as error:
                self._fail(record, error)
            else:
                vectors = moved.get(row, {})
                if self._would_inherit(record.id, vectors, is_moved=row in moved):
                    self._send_uploads(ready)  # Among them is the picture that had this id.
                    self._target.delete([record.id])
                    ready = []
                fields = remote_metadata(record, self._versions[row] if row in moved else 0)
                ready.append((record, Upload(record.id, image, fields, vectors)))
        self._send_uploads(ready)

    def _would_inherit(self, id: str, vectors: Vectors, *, is_moved: bool) -> bool:
        """Whether an upload would keep another picture's vectors, as it does the ones that it leaves out."""
        if (old := self._before.find(id)) is None:
            return False
        is_edit = not (is_moved or self._after.has(old) or old in self._left_over)
        return not is_edit and not self._target.own_vectors(id).keys() <= vectors.keys()

    def _send_uploads(self, ready: list[tuple[Record, Upload]]) -> None:
        refusals = self._target.upload([upload for _, upload in ready]) if ready else ()
        for (record, _), refusal in zip(ready, refusals, strict=True):
            if refusal:
                self._fail(record, InvalidInputError(refusal))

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
