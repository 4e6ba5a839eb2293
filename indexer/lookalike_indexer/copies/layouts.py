"""Finds the records whose coarse layout of light and dark is a picture's, in any tone and orientation."""

import threading
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from lookalike_core.arrays import Flags, Floats, Ints
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store
from lookalike_vision import signature
from lookalike_vision.copies.orientations import ORIENTATIONS, Orientation


class Similar(NamedTuple):
    row: int
    similarity: float
    """The cosine of the two layouts."""
    orientation: Orientation
    """What makes the picture look like the record."""


class _Table(NamedTuple):
    rows: Ints
    shapes: Floats


_tables: WeakKeyDictionary[Store, _Table] = WeakKeyDictionary()
_lock = threading.Lock()


def similar_layouts(
    store: Store, reader: Reader, code: bytes, passing: Flags | None, count: int
) -> list[Similar]:
    """Scan all signatures for those nearest to one.

    Args:
        store: The index.
        reader: A transaction on it.
        code: The picture's signature.
        passing: For each row number, whether it may be returned. None allows all.
        count: How many to return at most, the most similar first.
    """
    rows, shapes = _table(store, reader)
    similarities = signature.layout_similarities(code, shapes)
    best = similarities.max(axis=0)
    places = np.flatnonzero(best > signature.SIMILAR_LAYOUT)
    places = places[rows[places] < reader.next_row]
    if passing is not None:
        places = places[passing[rows[places]]]
    found = []
    for place in places[np.argsort(-best[places], kind="stable")].tolist():
        if reader.has(row := rows.item(place)):
            found.append(Similar(row, best.item(place), ORIENTATIONS[similarities[:, place].argmax()]))
            if len(found) == count:
                break
    return found


def _table(store: Store, reader: Reader) -> _Table:
    """The cached layouts of all rows. A row's picture never changes, so only new rows are read."""
    with _lock:
        table = _tables.get(store)
        if table is None or len(table.rows) > 2 * reader.count():
            table = _Table(np.empty(0, np.int64), signature.shapes(b""))
        if pairs := list(reader.scan(SIGNATURE, table.rows.item(-1) + 1 if len(table.rows) else 0)):
            keys, codes = map(b"".join, zip(*pairs, strict=True))
            rows = np.concatenate([table.rows, np.frombuffer(keys, ">u4")])
            table = _Table(rows, np.concatenate([table.shapes, signature.shapes(codes)]))
        _tables[store] = table
        return table
