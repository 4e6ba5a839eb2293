"""The sending side of a sync."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from lookalike_core.errors import InvalidInputError
from lookalike_core.threads import CORES
from lookalike_indexer.building import BuildOptions, Destination, Summary, build, checked_roots
from lookalike_indexer.building.destination import NotSentError
from lookalike_indexer.building.workers import ReadOutcome, Request, Workers, run_task
from lookalike_indexer.configuring import planning
from lookalike_indexer.describing import ComputedColumns, Describer
from lookalike_indexer.records import Record, content_hash
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.sources.files import read_file
from lookalike_indexer.sources.presence import Presence
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store
from lookalike_indexer.syncing.receiving import Batch, SentChange
from lookalike_indexer.writing.changes import Change
from lookalike_indexer.writing.commit import Decide, Outcome, Refused
from lookalike_vision.features import Bins
from lookalike_vision.geometry import Size
from lookalike_vision.models import Models

_MIRRORED_AT_ONCE = 1_000
_IMAGES_IN_A_BATCH = 32
_BYTES_IN_A_BATCH = 16 * 2**20


class Server(Protocol):
    """The calls that a sync makes."""

    def records(self) -> Iterable[tuple[Record, bytes]]:
        """Every record, with its picture's signature."""

    def apply(self, batch: Batch) -> Sequence[str | None]:
        """For each group, None or the reason why it was refused."""


def sync(server: Server, paths: Sequence[str | os.PathLike[str]], options: BuildOptions) -> Summary:
    """Do on a server what ``build`` does in an index folder. A stopped sync resumes when it is run again.

    Raises:
        InvalidInputError: No path exists, pruning was refused, or a scheduler is named.
    """
    if options.scheduler:
        raise InvalidInputError("a server describes its pictures itself: leave out --scheduler")
    roots = checked_roots(paths, prune=options.prune)
    with mirrored(server, roots) as mirror:
        return build(mirror, paths, _SyncOptions(**vars(options), decodes=mirror.rows > 0))


@contextmanager
def mirrored(
    server: Server, roots: list[bytes], created: dict[str, int] | None = None
) -> Iterator["_Mirror"]:
    """A destination that holds the server's records, and passes each change on to it.

    Args:
        created: By id, the ``created_ns`` of the records that earlier mirrors added. This one reads and
            adds to it, so that a watch still knows which records it has added after it has reconnected.
    """
    with tempfile.TemporaryDirectory() as folder:
        yield _Mirror(planning.create(Path(folder), (), Bins(), Models({})), server, roots, created)


class _Decided(NamedTuple):
    """A change to the mirror, as the server is to get it."""

    change: Change
    expected: bytes
    content: bytes | None
    """The hash of the file that has to go with it."""
    is_known: bool
    """Whether the server had its picture before the sync."""


class _Mirror(Destination):
    """A local copy of the server's records. A refused change stays in it, which makes it stale."""

    def __init__(
        self, store: Store, server: Server, roots: list[bytes], created: dict[str, int] | None
    ) -> None:
        super().__init__(store)
        self._server, self._created = server, created
        self._named = Presence([*roots, *map(os.path.realpath, roots)])
        self.rows, records = 0, iter(server.records())
        while batch := list(islice(records, _MIRRORED_AT_ONCE)):
            with store.write() as writer:
                for record, signature in batch:
                    if (renamed_since := writer.find(record.id)) is not None:
                        writer.delete(renamed_since)
                    local = _as_seen_from_here(record, created.get(record.id, 0) if created else 0)
                    writer.put(None, local, {SIGNATURE: signature})
            self.rows += len(batch)

    def commit(self, decide: Decide, described_with: Settings | None = None) -> list[Outcome]:
        groups: list[list[_Decided]] = []

        def recorded(reader: Reader) -> Iterator[Sequence[Change]]:
            for group in decide(reader):
                groups.append([self._decided(reader, change) for change in group])
                yield group

        outcomes = super().commit(recorded, described_with)
        self._note_created(outcomes)  # Before sending, since the server may apply them and fail to answer.
        taken = [(place, one) for place, one in enumerate(groups) if not isinstance(outcomes[place], Refused)]
        self._send(taken, outcomes)
        self.is_stale |= any(isinstance(outcome, NotSentError) for outcome in outcomes)
        return outcomes

    def _note_created(self, outcomes: list[Outcome]) -> None:
        if self._created is not None:
            ids = (id for outcome in outcomes if not isinstance(outcome, Refused) for id in outcome)
            with self.store.read() as reader:
                records = reader.records_of(row for row in map(reader.find, ids) if row is not None)
            self._created.update((one.id, one.created_ns) for _, one in records if one.created_ns)

    def _decided(self, reader: Reader, change: Change) -> _Decided:
        held = None if (row := reader.find(change.id)) is None else reader.record(row)
        expected = held.content_hash if held else b""
        content = change.picture.content_hash if change.picture else expected
        # The server has no file for a discarded upload, nor for a record of its own that moves here.
        lacks_file = held and not held.kept and change.source and held.path != change.source.path
        needs_file = content != expected or (lacks_file and change.source and change.source.stamp)
        is_known = content == expected or bool((reader.rows_with_content(content) < self.rows).any())
        return _Decided(replace(change, picture=None), expected, content if needs_file else None, is_known)

    def _send(self, groups: list[tuple[int, list[_Decided]]], outcomes: list[Outcome]) -> None:
        """Put the server's refusals into ``outcomes``."""
        places: list[int] = []
        sent: list[list[SentChange]] = []
        images: dict[bytes, tuple[int, bytes]] = {}

        def flush() -> None:
            batch = Batch(sent, [image for _, image in images.values()])
            refusals = self._server.apply(batch) if sent else ()
            for place, refusal in zip(places, refusals, strict=True):
                if refusal:
                    outcomes[place] = NotSentError(refusal)
            for gathered in (places, sent, images):
                gathered.clear()

        for place, group in groups:
            try:
                files = self._files(group)
            except (OSError, InvalidInputError) as error:
                outcomes[place] = NotSentError(getattr(error, "strerror", None) or str(error))
                continue
            size = sum(len(image) for _, image in images.values()) + sum(map(len, files.values()))
            if files and (size > _BYTES_IN_A_BATCH or len(images) >= _IMAGES_IN_A_BATCH):
                flush()
            for content, image in files.items():
                images.setdefault(content, (len(images), image))
            places.append(place)
            sent.append(
                [
                    SentChange(one.change, one.expected, images[one.content][0] if one.content else None)
                    for one in group
                ]
            )
        flush()

    def _files(self, group: list[_Decided]) -> dict[bytes, bytes]:
        """The files that a group's changes need, by their hashes."""
        files = {}
        for change, _, content, is_known in group:
            path = (change.source and change.source.path) or b""
            # Other paths come from the server, which must not be able to ask for any file here.
            if path and not (is_known or self._named.is_below_roots(path)):
                raise InvalidInputError("it has changed, but lies outside the named paths: name it too")
            if content and content not in files:
                files[content] = read_file(path, 0)
                if content_hash(files[content]) != content:
                    raise InvalidInputError("it changed during the sync: run it again")
        return files


def _as_seen_from_here(record: Record, created_ns: int) -> Record:
    """The record that a local build would hold. It has no path unless it stands for a file here."""
    # The server may have indexed a folder itself that both machines mount.
    shared = record.path if record.path and os.path.isfile(record.path) else None
    return replace(record, path=record.synced_path or shared, synced_path=None, created_ns=created_ns)


@dataclass(frozen=True, kw_only=True)
class _SyncOptions(BuildOptions):
    decodes: bool
    """Whether to decode files, to recognise renamed and retagged ones. An empty server has none."""

    def start_workers(self, describer: Describer, known_index: Path | None) -> Workers:
        if self.decodes:
            return super().start_workers(describer, known_index)
        return _Threads(_Hasher(describer.bins, (), describer.models), self.workers or CORES)


class _Hasher(Describer):
    def describe(self, data: bytes) -> ComputedColumns:
        return ComputedColumns(content_hash(data), len(data), Size(0, 0), None, {})


class _Threads:
    """Workers for tasks that decode nothing, and so can't crash."""

    def __init__(self, describer: Describer, size: int) -> None:
        self.size, self._describer = size, describer
        self._pool = ThreadPoolExecutor(size, "hash")

    def submit(self, task: list[Request]) -> Future[list[ReadOutcome]]:
        return self._pool.submit(run_task, task, self._describer)

    def crashed(self, future: Future[list[ReadOutcome]]) -> bool:
        return False

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
