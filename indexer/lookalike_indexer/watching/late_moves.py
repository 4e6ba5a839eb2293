"""Completes the moves that a watch has seen in two halves: first the copy, and later the deletion.

One build after both would have moved the record. So the copy's new record takes over the old one.
"""

from collections.abc import Iterable, Iterator

from lookalike_indexer.building import BuildOptions, Destination
from lookalike_indexer.records import Record, path_text
from lookalike_indexer.sources.files import is_gone
from lookalike_indexer.sources.presence import Presence, State
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.writing.changes import Change
from lookalike_indexer.writing.commit import Refused


def complete_moves(
    destination: Destination,
    presence: Presence,
    options: BuildOptions,
    missing: Iterable[bytes],
    since_ns: int,
) -> int:
    """Returns how many records were taken over.

    Args:
        missing: The paths of records whose files may be gone.
        since_ns: When the watch began. Older records are pictures in their own right.
    """

    def heir_of(reader: Reader, old: Record) -> Record | None:
        copies = (one for _, one in reader.records_of(reader.rows_with_content(old.content_hash).tolist()))
        newer = (one for one in copies if one.created_ns > max(since_ns, old.created_ns))
        return next((one for one in newer if one.path and not is_gone(one.path)), None)

    with destination.store.read() as reader:
        held = (record for records in reader.records_at(list(missing)).values() for _, record in records)
        copied = [record for record in held if heir_of(reader, record)]

    def decide(reader: Reader) -> Iterator[list[Change]]:
        for old in copied:
            state, heir = presence.of(old).state, heir_of(reader, old)
            if heir and state in (State.GONE, State.DOUBTFUL):  # As in a build, a doubtful record stays.
                yield [Change(heir.id, inherits=old.id, absorbs=state is State.GONE, alone=True)]
                has_own_id = old.id != path_text(old.path or b"") and not options.id_from
                if has_own_id and heir.id == path_text(heir.path or b"") and reader.find(old.id) is None:
                    yield [Change(heir.id, new_id=old.id, product=old.product)]

    outcomes = destination.commit(decide) if copied else []
    return sum("removed" in one.values() for one in outcomes if not isinstance(one, Refused))
