"""The server's side of a sync."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from msgspec.structs import replace

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.describing import ComputedColumns, Describer
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store
from lookalike_indexer.storage.writer import FeaturesChangedError
from lookalike_indexer.writing.changes import Change
from lookalike_indexer.writing.commit import Outcome, commit

Map: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""As the built-in ``map``, but perhaps on several threads."""


class SentChange(NamedTuple):
    change: Change
    """Without a picture. Its source's ``path`` is the file's on the sending machine."""
    expected: bytes
    """The record's content hash when the change was decided. Empty if it had none, or did not exist."""
    image: int | None
    """The place of the record's file among the batch's images, if it comes with the change."""


class Batch(NamedTuple):
    groups: Sequence[Sequence[SentChange]]
    images: Sequence[bytes]


def receive(store: Store, batch: Batch, map: Map) -> list[Outcome]:
    """Apply each group, unless a picture of it is unreadable or someone else has replaced one meanwhile."""
    while True:
        try:
            return _receive(store, batch, map)
        except FeaturesChangedError:  # A rebuild has switched over, so the pictures are described again.
            continue


def _receive(store: Store, batch: Batch, map: Map) -> list[Outcome]:
    with store.read() as reader:
        settings = reader.settings

    def described(image: bytes) -> ComputedColumns | InvalidInputError:
        try:
            return Describer.of(settings, store.folder).describe(image)
        except InvalidInputError as error:
            return error.with_traceback(None)

    pictures = list(map(described, batch.images))
    refusals: dict[int, Outcome] = {}

    def completed(reader: Reader, sent: SentChange) -> Change:
        change, expected, image = sent
        held = None if (row := reader.find(change.id)) is None else reader.record(row)
        if (held.content_hash if held else b"") != expected:
            raise InvalidInputError(f"someone else has changed {change.id!r} during the sync: run it again")
        if image is not None:
            if isinstance(picture := pictures[image], InvalidInputError):
                raise picture
            change = replace(change, picture=picture, upload=batch.images[image])
        # A file that this machine has indexed itself goes on being read from where it is.
        if (source := change.source) and not (image is None and held and held.path == source.path):
            change = replace(change, source=replace(source, path=None, synced_path=source.path))
        return change

    def decide(reader: Reader) -> Iterator[list[Change]]:
        for place, group in enumerate(batch.groups):
            try:
                yield [completed(reader, sent) for sent in group]
            except InvalidInputError as error:
                refusals[place] = error

    applied = iter(commit(store, decide, settings))
    return [refusals[place] if place in refusals else next(applied) for place in range(len(batch.groups))]
