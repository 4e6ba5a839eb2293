"""Brings a server's index up to date with local folders, sending only what has changed.

The server's records are copied into a temporary index that has no features. An ordinary build runs on that,
so moves, catalogues and pruning follow the same rules as ever. Then the difference is sent.
"""

import os
import tempfile
from array import array
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.building import BuildOptions, Summary, build, checked_roots
from lookalike_indexer.building.workers import Outcome, Reading, Request, Workers
from lookalike_indexer.describing import ComputedColumns, Describer
from lookalike_indexer.records import content_hash
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.sources.files import read_file, sidecar_fields
from lookalike_indexer.sources.presence import Presence
from lookalike_indexer.sources.walking import Failure, File
from lookalike_indexer.storage.store import Store
from lookalike_indexer.syncing.mirror import RemoteRecord, local_record
from lookalike_indexer.syncing.sending import Mirror, Sender, Target, Upload, Vectors
from lookalike_vision.embedded import read_tags
from lookalike_vision.features import Bins
from lookalike_vision.geometry import Size

__all__ = ["RemoteRecord", "Target", "Upload", "Vectors", "sync"]

_BATCH_RECORDS = 1_000
_READERS = 4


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
                sender = Sender(target, Mirror(before, after, versions, left_over), summary, presence)
                sender.send(options.progress)
    return summary


def _fill(mirror: Store, records: Iterable[RemoteRecord]) -> tuple[Sequence[int], set[int]]:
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
    return versions, {row for row, version in enumerate(versions) if version in replaced}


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
        return Reading(
            digest, {**position, **sidecar}, ComputedColumns(digest, len(data), Size(0, 0), None, {})
        )
