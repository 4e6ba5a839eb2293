"""Writes whole arrays of vectors as bytes, so that no number passes through Python."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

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


def are_arrays(vectors: Mapping[str, Any]) -> bool:
    """Whether there are vectors, and each feature's are a (records, length) NumPy array of numbers."""
    return bool(vectors) and all(
        getattr(array, "ndim", 0) == 2 and array.dtype.kind in "fiub" for array in vectors.values()
    )


def upsert_arrays(
    client: Rpcs,
    ids: Sequence[str],
    vectors: Mapping[str, Any],
    metadata: Sequence[Mapping[str, Any] | None] | None,
) -> WriteCounts:
    """Store a record for each id, in as many calls as their size needs. The vectors pass ``are_arrays``."""
    done = WriteCounts()
    vector_bytes = sum(4 * array.shape[1] for array in vectors.values())
    for request, positions in _requests(ids, metadata, vector_bytes, done.failed):
        for name, array in vectors.items():
            request.vectors[name] = array[positions].astype("<f4", copy=False).tobytes()
        reply = client.call("UpsertVectors", request)
        done.added += reply.added
        done.updated += reply.updated
        done.failed += [(at := positions[one.position], ids[at], one.reason) for one in reply.failed]
    done.failed.sort()
    return done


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
