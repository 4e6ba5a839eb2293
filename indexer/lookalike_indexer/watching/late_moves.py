"""Gives a record back its file where a watch has seen one step in two halves.

A move can be a copy and, later, the deletion of the original. An edit can be a rename, a new file under the
old name and, later, the deletion of the renamed one. One build after the deletion would have kept the record.
A watch has by then made another, the newcomer, so the old record takes over the newcomer's file and fields.
"""

from collections.abc import Iterable, Iterator
from collections.abc import Set as AbstractSet

from lookalike_indexer.building import BuildOptions, Destination
from lookalike_indexer.building.labels import Held, Labeller
from lookalike_indexer.building.workers import stored_columns
from lookalike_indexer.records import Record
from lookalike_indexer.sources.files import is_gone
from lookalike_indexer.sources.presence import Presence, State
from lookalike_indexer.sources.walking import File
from lookalike_indexer.storage.listing import position_of
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.writing.changes import Change, Source
from lookalike_indexer.writing.commit import Refused, steady_time_ns

_EDIT_NS = 600 * 10**9
"""A renamed file that lasts longer than this is a picture in its own right."""


class LateMoves:
    def __init__(self) -> None:
        self._since_ns = steady_time_ns()
        """Records from before the watch are no newcomers."""
        self._renamed: dict[bytes, tuple[bytes, int]] = {}
        """For each file that was renamed, its former path and the time."""

    def note_move(self, former: bytes, path: bytes) -> None:
        self._renamed[path] = former, steady_time_ns()

    def complete(
        self,
        destination: Destination,
        presence: Presence,
        options: BuildOptions,
        missing: AbstractSet[bytes],
        gone: AbstractSet[bytes],
    ) -> int:
        """Returns how many records have got a file. ``missing`` and ``gone`` are as in ``sweeping.News``."""
        if not (missing or gone):
            return 0
        labeller, now = Labeller(options.id_from, options.catalog, options.only_listed), steady_time_ns()
        self._renamed = {path: one for path, one in self._renamed.items() if now - one[1] < _EDIT_NS}

        def newcomer_for(reader: Reader, row: int, old: Record) -> Record | None:
            found = [
                copy
                for its_row, copy in reader.records_of(reader.rows_with_content(old.content_hash).tolist())
                if copy.created_ns > self._since_ns and position_of(its_row, copy) > position_of(row, old)
            ]
            # A file that only one sweep has missed may have been renamed once more.
            if old.path in gone and old.path in self._renamed:
                former, renamed_at = self._renamed[old.path]
                held = reader.records_at([former]).get(former, ())
                found += [one for _, one in held if one.created_ns > renamed_at]
            watched = (one for one in found if one.path and presence.is_below_roots(one.path))
            return next((one for one in watched if not is_gone(one.source_path)), None)

        def pairs(reader: Reader, paths: Iterable[bytes]) -> Iterator[tuple[Held, Record]]:
            for held in reader.records_at(list(paths)).values():
                if newcomer := newcomer_for(reader, *held[0]):
                    yield held, newcomer

        def decide(reader: Reader) -> Iterator[list[Change]]:
            for held, newcomer in pairs(reader, paths):
                state = presence.of(held[0][1]).state
                if state is State.GONE:
                    yield list(_taking_over(reader, labeller, held, newcomer))
                elif state is State.DOUBTFUL and (same := _same_thing(labeller, held, newcomer)):
                    yield [Change(newcomer.id, inherits=same.id, alone=True)]  # As in a build, it stays.

        with destination.store.read() as reader:  # Most often there is none, and then no write is needed.
            paths = [held[0][1].source_path for held, _ in pairs(reader, missing | gone)]
        outcomes = destination.commit(decide) if paths else []
        return sum(list(one.values()).count("updated") for one in outcomes if not isinstance(one, Refused))


def _same_thing(labeller: Labeller, held: Held, newcomer: Record) -> Record | None:
    """The old record that the newcomer merges with. Two that each have a row in the catalogue stay two."""
    catalog = labeller.catalog
    if catalog and catalog.gives(newcomer.id):
        return next((old for _, old in held if not catalog.mentions(old.id)), None)
    return held[0][1]


def _taking_over(reader: Reader, labeller: Labeller, held: Held, newcomer: Record) -> Iterator[Change]:
    same = _same_thing(labeller, held, newcomer)
    ids = labeller.ids(File(newcomer.source_path, 0, 0, newcomer.root), held)
    for (_, old), id in zip(held, ids, strict=True):
        change = Change(old.id, source=Source.of(newcomer), alone=True)
        if old.content_hash != newcomer.content_hash:
            change.picture = stored_columns(reader, newcomer.content_hash)
        if id != old.id:
            change.new_id, change.product = id, ""
        if old is same:
            change.inherits, change.prefers_inherited, change.absorbs = newcomer.id, True, True
            if labeller.catalog and labeller.catalog.gives(newcomer.id):
                change.new_id, change.product = newcomer.id, newcomer.product
        yield change
