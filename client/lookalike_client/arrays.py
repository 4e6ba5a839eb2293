"""Writes whole arrays of vectors as bytes, which is several times as quick as a message for each."""

import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lookalike.v1 import values
from lookalike.v1.records_pb2 import UpsertVectorsRequest
from lookalike_client.calls import Rpcs

_MOST_ROWS = 20_000
_MOST_BYTES = 16 * 2**20
"""A request ends with the row that takes it past this."""


@dataclass
class WriteCounts:
    added: int = 0
    updated: int = 0
    failed: list[tuple[int, str, str]] = field(default_factory=list)
    """The position, id and reason of each record that was not stored."""


class _Table(NamedTuple):
    """One feature's vectors."""

    length: int
    pack: Callable[[list[int]], bytes]
    """From the positions of rows to their little-endian float32s."""


def upsert_arrays(
    client: Rpcs,
    ids: Sequence[str],
    vectors: Mapping[str, Any],
    metadata: Sequence[Mapping[str, Any] | None] | None,
) -> WriteCounts | None:
    """Store a record for each id, in as many calls as their size needs.

    Returns:
        None, with nothing stored, unless each feature has a row of numbers of one length for each record.
    """
    tables = {name: table for name, rows in vectors.items() if (table := _table(rows))}
    if not tables or len(tables) < len(vectors):
        return None
    done = WriteCounts()
    vector_bytes = sum(4 * table.length for table in tables.values())
    for request, positions in _requests(ids, metadata, vector_bytes, done.failed):
        for name, table in tables.items():
            request.vectors[name] = table.pack(positions)
        reply = client.call("UpsertVectors", request)
        done.added += reply.added
        done.updated += reply.updated
        done.failed += [(at := positions[one.position], ids[at], one.reason) for one in reply.failed]
    done.failed.sort()
    return done


def _table(rows: Any) -> _Table | None:
    """From a NumPy array, or from lists of numbers as JSON gives them."""
    if getattr(rows, "ndim", 0) == 2 and rows.dtype.kind in "fiub":
        return _Table(rows.shape[1], lambda positions: rows[positions].astype("<f4", copy=False).tobytes())
    if not (isinstance(rows, list) and rows and all(isinstance(row, list) and row for row in rows)):
        return None
    layout = struct.Struct(f"<{len(rows[0])}f")
    try:
        packed = [layout.pack(*row) for row in rows]
    except (struct.error, OverflowError):  # Parts, or wrong rows, which are then refused one by one.
        return None
    return _Table(len(rows[0]), lambda positions: b"".join(packed[at] for at in positions))


def _requests(
    ids: Sequence[str],
    metadata: Sequence[Mapping[str, Any] | None] | None,
    vector_bytes: int,
    failed: list[tuple[int, str, str]],
) -> Iterator[tuple[UpsertVectorsRequest, list[int]]]:
    """Requests that lack only their vectors, each with its rows' positions. Wrong rows go to ``failed``."""
    request, positions, size = UpsertVectorsRequest(), [], 0
    for position, id in enumerate(ids):
        row = request.rows.add()
        try:
            row.id = id
            if metadata is not None and (given := metadata[position]):
                values.fill(row.metadata, given)
        except (ValueError, TypeError) as error:
            del request.rows[-1]
            failed.append((position, id, str(error)))
            continue
        positions.append(position)
        size += row.ByteSize() + vector_bytes
        if size > _MOST_BYTES or len(positions) == _MOST_ROWS:
            yield request, positions
            request, positions, size = UpsertVectorsRequest(), [], 0
    if positions:
        yield request, positions
