"""Brings an index's copy in Milvus up to date.

A publisher keeps nothing of its own. Each commit gives the blocks of rows that it changes new stamps, and the
head holds the stamps that were sent. A block whose stamp differs is compared row by row, and its new stamp
is stored last. So a run that is killed loses at most one block's work.
"""

import logging
import os
import re
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from itertools import islice
from typing import Self

from filelock import FileLock, Timeout
from msgspec.structs import replace

from lookalike_core.errors import InvalidInputError, LookalikeError, UnavailableError, UnreachableError
from lookalike_indexer.milvus import entities, head, keyword_blocks, limits
from lookalike_indexer.milvus.address import Address
from lookalike_indexer.milvus.administration import Administrator, Configuration
from lookalike_indexer.milvus.connection import Connection, MissingCollectionError, NotLoadedError
from lookalike_indexer.milvus.entities import Packed, Payload
from lookalike_indexer.milvus.head import Manifest
from lookalike_indexer.milvus.options import ClusterOptions
from lookalike_indexer.milvus.spaces import FIELD_PREFIX, spaces_for
from lookalike_indexer.milvus.uploads import SharedUploads
from lookalike_indexer.milvus.view import fetch
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.search.partial import Coverage
from lookalike_indexer.sources import files
from lookalike_indexer.storage.layout import BLOCK_ROWS, stamp_key
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store

Progress = Callable[[int, int], object]
"""Is told how many rows have been compared, and of how many."""

logger = logging.getLogger(__name__)

_FOLLOW_SECONDS = 1.0
_RETRY_SECONDS = 0.25, 1, 2, 4, 8, 16
"""The pauses after failures in a row. Then a single run gives up, and a following one repeats the last."""
_MOST_ROUNDS = 3
"""Each round sends what was committed during the one before."""
_UNFINISHED = -1
"""The stamp of a block while it is being sent."""
_FILTER_BYTES = 2 * limits.JSON_BYTES


@dataclass
class Publication:
    """What one run did."""

    sent: int = 0
    deleted: int = 0
    records: int = 0
    """How many the index held at the end."""
    switched: bool = False
    """Whether readers were moved to a new edition."""


class _RebuiltError(Exception):
    """The index switched to other features during the run."""


class Publisher:
    """Sends an index to one address. Use it in a ``with`` block, which keeps other publishers out."""

    def __init__(
        self, store: Store, address: Address, options: ClusterOptions, *, uploads: str | None, replace: bool
    ) -> None:
        """``uploads`` is by default the place of the last run. ``replace`` allows replacing another index."""
        self._store, self._address, self._options, self._may_replace = store, address, options, replace
        self._connection = Connection(address, "Strong")
        self._milvus = Administrator(self._connection)
        self._place = uploads and os.fsdecode(files.absolute(uploads))
        self._opened, self._coverage = ExitStack(), Coverage()
        self._generation, self._collection = -1, ""
        """The commit that the last run began at, and its edition."""

    def __enter__(self) -> Self:
        with ExitStack() as opened:
            if not self._store.read_only:
                lock = f"publish-{entities.key_of(str(self._address).encode()):x}.lock"
                try:
                    opened.enter_context(FileLock(self._store.folder / lock, blocking=False))
                except Timeout:
                    raise UnavailableError(
                        f"another process is publishing this index to {self._address}"
                    ) from None
                with self._store.write() as writer:
                    writer.ensure_identity()
            opened.enter_context(closing(self._connection))
            self._opened = opened.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def runs(self, progress: Progress, *, follow: bool) -> Iterator[Publication]:
        """One run that sends all changes. With ``follow``, another after each commit to the index."""
        done, failures = Publication(), 0
        while True:
            sent_before = done.sent
            try:
                if self._is_behind():
                    self._run(done, progress)
                    yield done
                    if not follow:
                        return
                    done, progress = Publication(), lambda done, total: None
                failures = 0
                time.sleep(_FOLLOW_SECONDS)
            except _RebuiltError:
                continue
            except UnreachableError as error:
                failures = 0 if done.sent > sent_before else failures
                gives_up = failures >= len(_RETRY_SECONDS) or isinstance(error, NotLoadedError)
                if not self._connection.has_answered or (gives_up and not follow):
                    raise
                logger.warning("%s; trying again", error)
                time.sleep(_RETRY_SECONDS[min(failures, len(_RETRY_SECONDS) - 1)])
                failures += 1

    def _is_behind(self) -> bool:
        """Whether the index has changed since the last run, or Milvus has lost what that run left."""
        if not self._store.is_in_place:
            raise UnavailableError(
                f"{self._store.folder} was moved, replaced or removed: publish it where it is now"
            )
        with self._store.read() as reader:
            if reader.generation != self._generation:
                return True
        try:
            self._connection.query(self._collection, "row in [0]", ["row"])
            return head.live_stamp(self._connection, strong=False) is None
        except MissingCollectionError:
            return True

    def _run(self, done: Publication, progress: Progress) -> None:
        with self._store.read() as reader:
            generation = reader.generation
        key, manifest = self._edition()
        run = _Run(self._store, self._connection, key, manifest, done)
        for _ in range(_MOST_ROUNDS):
            if not run.send_changes(progress):
                break
        if key == head.DRAFT:
            for collection in manifest.collections:
                self._milvus.finish_indexes(collection)
            run.send_changes(progress)  # Indexing may have taken hours.
            run.uploads.sweep()
        run.make_live(self._coverage)
        done.records, done.switched = run.manifest.records, done.switched or key == head.DRAFT
        self._drop_editions(but=[manifest.collection])
        if key == head.DRAFT:
            self._milvus.delete(self._address.name, [head.DRAFT])
        self._generation, self._collection = generation, manifest.collection

    def _edition(self) -> tuple[int, Manifest]:
        """The edition that suits the index and the options, and its key in the head. It may be a new one."""
        with self._store.read() as reader:
            settings, identity = reader.settings, reader.meta(b"identity") or b""
        spaces, milvus = spaces_for(settings), self._milvus
        milvus.ensure_head(self._options.index_type)
        live, draft = (head.read_manifest(self._connection, key) for key in (head.LIVE, head.DRAFT))
        served = live[1].collection if live else None
        if draft and draft[1].collection == served:  # A run stopped just after it made that draft live.
            draft = None
        held = {key: found[1] for key, found in ((head.DRAFT, draft), (head.LIVE, live)) if found}
        if live and live[1].identity != identity and not self._may_replace:
            raise InvalidInputError(
                f"{self._address} holds another index: publish under another name, or give --replace"
            )
        place = self._place if self._place is not None else next((one.uploads for one in held.values()), "")
        # Only the first run applies the options, so that an operator's later changes in Milvus stay.
        options = ClusterOptions() if self._collection else self._options
        present, configuration = milvus.collections(), Configuration({}, {}, {}).with_options(self._options)
        for key, manifest in held.items():
            if not set(manifest.collections) <= set(present):
                continue
            found = milvus.configuration(manifest.collection)
            configuration = found.with_options(options)
            is_usable = key == head.LIVE or len(manifest.spaces) == sum(
                len(milvus.configuration(one).indexes) for one in manifest.collections
            )
            is_same = manifest.identity == identity and _same_columns(manifest.settings, settings)
            if is_usable and is_same and found.satisfies(options):
                if options.replicas:
                    for collection in (*manifest.collections, self._address.name):
                        milvus.set_replicas(collection, options.replicas)
                elif key == head.DRAFT:
                    for collection in manifest.collections:
                        milvus.ensure_loaded(collection)
                return key, replace(manifest, uploads=place)
        self._drop_editions(but=[served] if served else [])
        name = f"{self._address.name}__{secrets.token_hex(6)}"
        try:
            milvus.create_edition(name, spaces, configuration)
            if not milvus.configuration(name).satisfies(options):
                raise InvalidInputError(
                    f"Milvus at {self._address.server} chose its own index type or mmap: leave that out"
                )
        except LookalikeError:
            with suppress(UnavailableError):  # The next run drops it too.
                self._drop_editions(but=[served] if served else [])
            raise
        if options.replicas:
            milvus.set_replicas(self._address.name, options.replicas)
        manifest = Manifest(
            collection=name,
            identity=identity,
            settings=settings,
            spaces=spaces,
            uploads=place,
            uploads_folder=next((one.uploads_folder for one in held.values()), name),
        )
        milvus.upsert(self._address.name, [head.manifest_entity(head.DRAFT, manifest)])
        return head.DRAFT, manifest

    def _drop_editions(self, *, but: Sequence[str]) -> None:
        for name in self._milvus.collections():
            edition = re.fullmatch(rf"({self._address.name}__[0-9a-f]{{12}})(_{FIELD_PREFIX}\d+)?", name)
            if edition and edition[1] not in but:
                keys = keyword_blocks.keys_of(edition[1])
                self._milvus.delete_where(self._address.name, f"key >= {keys.start} and key < {keys.stop}")
                self._milvus.drop(name)


class _Run:
    """The work of one run on one edition."""

    def __init__(
        self, store: Store, connection: Connection, key: int, manifest: Manifest, done: Publication
    ) -> None:
        self._store, self._connection, self._milvus = store, connection, Administrator(connection)
        self._key, self.manifest, self._done = key, manifest, done
        self._head = connection.address.name
        self.uploads = SharedUploads(store, manifest.uploads, manifest.uploads_folder)
        self._sent = head.sent_stamps(connection)
        self._was_empty = not connection.count(manifest.collection)
        if _UNFINISHED in self._sent.values():
            self.uploads.sweep()

    def send_changes(self, progress: Progress) -> bool:
        """Send each block that has changed. Returns whether there was any."""
        with self._store.read() as reader:
            # An index that was restored from a backup may have fewer blocks than were sent.
            blocks = {*range(-(-reader.next_row // BLOCK_ROWS)), *self._sent}
            changed = [block for block in blocks if self._sent.get(block) != self._stamp(reader, block)]
        # A changed picture gets a new row. With the last block first, it is never absent in between.
        for done, block in enumerate(sorted(changed, reverse=True), 1):
            self._send_block(block)
            progress(done * BLOCK_ROWS, len(changed) * BLOCK_ROWS)
        self._was_empty = False
        return bool(changed)

    def make_live(self, coverage: Coverage) -> None:
        """Store the manifest, with the index's current figures, as the one that readers use."""
        with self._store.read() as reader:
            self._require_same_columns(reader)
            self.manifest = self.manifest.describing(reader, coverage)
        stamp = entities.key_of(repr(sorted(self._sent.items())).encode())
        self.manifest = replace(self.manifest, keywords_stamp=stamp)
        entity = head.manifest_entity(head.LIVE, self.manifest)
        if entity["stamp"] != head.live_stamp(self._connection, strong=True):
            self._milvus.upsert(self._head, [entity])

    def _send_block(self, block: int) -> None:
        collection, start = self.manifest.collection, block * BLOCK_ROWS
        with self._store.read() as reader:
            self._require_same_columns(reader)
            stamp, rows = self._stamp(reader, block), self._packed(reader, start)
        held: dict[int, int] = {}
        if not self._was_empty:
            found = self._connection.query(
                collection, f"row >= {start} and row < {start + BLOCK_ROWS}", ["row", "digest"]
            )
            held = {one["row"]: one["digest"] for one in found}
        changed = [one for one in rows if held.get(one.row) != one.digest]
        gone = sorted(held.keys() - {one.row for one in rows})
        self._milvus.upsert(self._head, [head.entity(block, _UNFINISHED)])
        if self.uploads.are_copied:
            outdated = gone + [one.row for one in changed if one.row in held]
            for _, old in fetch(self._connection, self.manifest, outdated):
                self.uploads.withdraw(old.record)
            for one in changed:
                self.uploads.share(one.payload.record)
        if (largest := max((len(one.data) for one in changed), default=0)) > self.manifest.largest_payload:
            self.manifest = replace(self.manifest, largest_payload=largest * 5 // 4)
            self._milvus.upsert(self._head, [head.manifest_entity(self._key, self.manifest)])
        self._send_parts(changed, gone)  # First, since a record's digest says that all of it was sent.
        for batch in self._batches(changed):
            self._milvus.upsert(
                collection, entities.entities_of(batch, self.manifest.settings, self.manifest.spaces)
            )
            self._done.sent += len(batch)
        if gone:
            self._milvus.delete(collection, gone)
            self._done.deleted += len(gone)
        self._milvus.upsert(self._head, [keyword_blocks.entity_of(self.manifest, block, rows)])
        self._milvus.upsert(self._head, [head.entity(block, stamp)])
        self._sent[block] = stamp

    def _send_parts(self, changed: list[Packed], gone: list[int]) -> None:
        """Update the collections of parts. Each part repeats its record's fields, for filters."""
        manifest = self.manifest
        for space in (one for one in manifest.spaces if one.by_part):
            collection = space.collection(manifest.collection)
            each = min(8 * manifest.largest_payload, _FILTER_BYTES) + 4 * space.dimensions
            parts = (
                part for one in changed for part in entities.part_entities(one, manifest.settings, space)
            )
            while batch := list(islice(parts, max(1, 2 * limits.BATCH_BYTES // each))):
                self._milvus.upsert(collection, batch)
            if gone:
                self._milvus.delete_where(collection, f"row in {gone}")

    def _packed(self, reader: Reader, start: int) -> list[Packed]:
        records = reader.records_of(range(start, start + BLOCK_ROWS))
        keys = [row.to_bytes(4) for row, _ in records]
        columns = {name: dict(reader.values(name, keys)) for name in sorted(reader.settings.columns)}
        return [
            Packed.of(
                row,
                Payload(
                    replace(record, location=self.uploads.location(record)),
                    {name: codes[key] for name, codes in columns.items() if key in codes},
                ),
            )
            for key, (row, record) in zip(keys, records, strict=True)
        ]

    def _batches(self, rows: list[Packed]) -> Iterator[list[Packed]]:
        payload = self.manifest.largest_payload
        each = (
            2 * payload
            + min(8 * payload, _FILTER_BYTES)
            + 4 * sum(one.dimensions for one in self.manifest.spaces)
        )
        size = max(1, 2 * limits.BATCH_BYTES // each)
        return (rows[at : at + size] for at in range(0, len(rows), size))

    def _stamp(self, reader: Reader, block: int) -> int:
        """A block's stamp in the head. A new edition or place for uploads changes it, as a commit does."""
        own = reader.meta(stamp_key(block)) or b""
        return entities.key_of(self.manifest.collection.encode() + self.uploads.root + own + b"postings")

    def _require_same_columns(self, reader: Reader) -> None:
        if not _same_columns(reader.settings, self.manifest.settings):
            raise _RebuiltError


def _same_columns(first: Settings, second: Settings) -> bool:
    """Whether their vectors compare. Weights and spreads may differ, since only queries use those."""

    def shape(settings: Settings) -> object:
        specs = {
            name: (spec.length, spec.distance, spec.code, spec.parts, spec.centre)
            for name, spec in settings.specs.items()
        }
        return settings.columns, specs

    return shape(first) == shape(second)
