"""Lists a published index by position, as ``storage.listing`` does a folder."""

from collections.abc import Iterator
from operator import itemgetter

from lookalike_indexer.milvus.connection import Connection
from lookalike_indexer.milvus.entities import FIRST_ROW, MOVED
from lookalike_indexer.milvus.expressions import has_token
from lookalike_indexer.milvus.filtering import Condition
from lookalike_indexer.milvus.limits import SAFE_HITS
from lookalike_indexer.milvus.view import OUTPUTS, decoded
from lookalike_indexer.records import Record
from lookalike_indexer.storage.listing import Span, position_of


def listed(
    connection: Connection, collection: str, span: Span, condition: Condition | None, batch: int
) -> Iterator[tuple[int, Record]]:
    """Lazily, the positions in a span with their records, from replies of about ``batch`` entities."""
    passes, first_row = f" and ({condition.possible})" if condition else "", f'bounds["{FIRST_ROW}"]'
    start, batch = span.start, min(max(batch, 2), SAFE_HITS)
    while start < span.stop:
        # A publisher adds a record's new row before it deletes the old one, so this order misses none.
        expression = f"row < {span.stop} and not {has_token(MOVED)}{passes}"
        in_place = next(connection.scan(collection, expression, OUTPUTS, start, batch), [])
        stop = in_place[-1]["row"] + 1 if in_place else span.stop
        while True:  # Milvus can't sort by position, so the window shrinks until one reply holds it all.
            expression = f"{has_token(MOVED)} and {first_row} >= {start} and {first_row} < {stop}{passes}"
            moved = list(decoded(connection.query(collection, expression, OUTPUTS, batch)))
            if len(moved) < batch or stop == start + 1:
                break
            furthest = max(position_of(row, one.record) for row, one in moved)
            stop = max(start + 1, min((start + stop) // 2, furthest))
        latest_last = sorted([*decoded(in_place), *moved], key=itemgetter(0))
        by_position = {position_of(row, one.record): one for row, one in latest_last}
        found = [(position, by_position[position]) for position in sorted(by_position) if position < stop]
        yield from (
            (position, one.record) for position, one in (condition.passing(found) if condition else found)
        )
        start = stop
