"""Chooses the records to remove: those whose files are gone, and those that the metadata file has dropped."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.building.destination import Destination
from lookalike_indexer.building.heirs import Heirs
from lookalike_indexer.building.summary import Summary, Unreachable
from lookalike_indexer.metadata_files.catalog import Catalog
from lookalike_indexer.records import Record, path_text
from lookalike_indexer.sources.presence import Presence, State
from lookalike_indexer.sources.scope import Scope
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.writing.changes import Change
from lookalike_indexer.writing.commit import Refused

_MASS_REMOVAL = 0.5, 20
"""More than this share of the records under the named paths, and more than this many."""
_BATCH_ROWS = 1_000


class Chosen:
    """Rows to remove, packed, since there may be millions."""

    def __init__(self) -> None:
        self.rows = array("I")
        self.places = array("q")
        """Hashes of their ids and paths, to spare a record that another writer moves meanwhile."""

    def add(self, row: int, record: Record) -> None:
        self.rows.append(row)
        self.places.append(_place(record))


@dataclass(frozen=True)
class Pruner:
    presence: Presence
    prune: bool
    listed_in: Catalog | None
    """The metadata file, where it decides what stays."""
    confirm: Callable[[int, int], bool]
    confirm_unreachable: Callable[[list[Unreachable]], bool]
    scope: Scope | None = None
    """The paths that may be gone, if not all."""

    def choose(
        self, records: Iterable[tuple[int, Record, bool]], summary: Summary, unread_sizes: set[int]
    ) -> Chosen:
        """The rows to remove. Those that stay although their files are missing go into the summary.

        Args:
            records: Each record with its row, and whether the build has found its file.
            unread_sizes: The sizes of the files that failed. Any of them may be a moved picture.

        Raises:
            InvalidInputError: They are most of the records, and ``confirm`` has refused.
        """
        failed = {failure.path for failure in summary.failed}
        total, chosen, doubtful = 0, Chosen(), Chosen()
        kept = {state: Counter[tuple[bytes, str]]() for state in (State.DOUBTFUL, State.UNREACHABLE)}
        for row, record, is_found in records:
            if not record.path or not self.presence.is_below_roots(record.path):
                continue
            total += 1
            if self.listed_in and not self.listed_in.lists(record):
                if path_text(record.path) not in failed:
                    chosen.add(row, record)
            elif self.prune and not is_found and (not self.scope or record.path in self.scope):
                state, place, reason, _ = self.presence.of(record)
                if state is State.GONE and record.file_bytes in unread_sizes:
                    state, place = State.DOUBTFUL, record.path.rpartition(b"/")[0]
                    reason = "a file that could not be read has the size of a missing one"
                if state is State.GONE:
                    chosen.add(row, record)
                elif state is not State.PRESENT:
                    kept[state][place, reason] += 1
                    if state is State.DOUBTFUL:
                        doubtful.add(row, record)

        places = {
            state: [Unreachable(path_text(place), count, reason) for (place, reason), count in counts.items()]
            for state, counts in kept.items()
        }
        if self.listed_in and self.listed_in.unmatched():
            # A row that was garbled or mistyped may mean any of the records.
            summary.spared, chosen, doubtful = len(chosen.rows), Chosen(), Chosen()
        if doubtful.rows and self.confirm_unreachable(places[State.DOUBTFUL]):
            chosen.rows += doubtful.rows
            chosen.places += doubtful.places
            del places[State.DOUBTFUL]
        summary.unreachable = sorted(place for found in places.values() for place in found)
        share, least = _MASS_REMOVAL
        if (count := len(chosen.rows)) > max(share * total, least) and not self.confirm(count, total):
            raise InvalidInputError(
                f"pruning would remove {count:,} of {total:,} records, so none were: confirm it with --yes"
            )
        return chosen


def prune(
    destination: Destination,
    pruner: Pruner,
    is_found: Callable[[int], bool],
    summary: Summary,
    unread_sizes: set[int],
    heirs: Heirs,
) -> Iterator[list[str]]:
    """Remove what the pruner chooses, a batch to a commit. Yields the ids of each batch."""
    store = destination.store

    def records() -> Iterator[tuple[int, Record, bool]]:
        for rows in store.row_chunks():
            with store.read() as reader:
                found = reader.records_of(rows)
            yield from ((row, record, is_found(row)) for row, record in found)

    def removals(batch: slice, reader: Reader) -> Iterator[list[Change]]:
        for row, place in zip(chosen.rows[batch], chosen.places[batch], strict=True):
            if reader.has(row) and _place(record := reader.record(row)) == place:
                heir = heirs.of(reader, row, record)
                bequest = [Change(heir.id, inherits=record.id, alone=True)] if heir else []
                yield [*bequest, Change(record.id, delete=True, alone=True)]

    chosen = pruner.choose(records(), summary, unread_sizes)
    for start in range(0, len(chosen.rows), _BATCH_ROWS):
        outcomes = destination.commit(partial(removals, slice(start, start + _BATCH_ROWS)))
        groups = [list(one) for one in outcomes if not isinstance(one, Refused)]
        summary.inherited |= {ids[0]: ids[1] for ids in groups if ids[1:]}
        yield [ids[-1] for ids in groups]


def _place(record: Record) -> int:
    return hash((record.id, record.path))
