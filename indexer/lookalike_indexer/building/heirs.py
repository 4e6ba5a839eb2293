"""Hands a pruned record's fields to the file that its picture has become, if that was edited and renamed.

The old file is gone, and signatures can't tell an edit from the next page of a form. So the two must also
share their capture time, or else the new name must hold the old one, and no third record may fit as well.
"""

import os
import re

from lookalike_core.arrays import Floats
from lookalike_indexer.copies.layouts import similar_layouts
from lookalike_indexer.records import Record
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.sources.presence import Presence, State
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store
from lookalike_vision import signature

_RECENT_ROWS = 10_000
"""An heir was added by this build, or among this many records before it."""
_EDITED = 0.95
"""The cosine of layouts that a change of tone, size or compression keeps."""
_EDIT_MARKS = re.compile(rb"([a-z]+[ ._-]+)*\0([ ._-]+[a-z]+\d?)*")
"""The old name, here a NUL, amid words. A number alone, as in "scan-2", rather names the next of a series."""
_MOST_ALIKE = 50


class Heirs:
    """Finds a pruned record's heir among the recent records that have no fields of their own."""

    def __init__(self, store: Store, first_row: int, presence: Presence) -> None:
        """``first_row`` is the first that the build has written."""
        self._store, self._presence = store, presence
        self._start = max(0, first_row - _RECENT_ROWS)
        self._shapes: Floats | None = None

    def of(self, reader: Reader, row: int, record: Record) -> Record | None:
        """The record that shows an edit of this one's picture, if there is exactly one."""
        if not record.given or record.product or len(reader.rows_of_product(record.id)):
            return None
        code = reader.code(SIGNATURE, row)
        # This spares nearly every record the scan of the whole index.
        if not (code and (signature.layout_similarities(code, self._bare(reader)) > _least(record)).any()):
            return None
        edits = [
            other
            for one in similar_layouts(self._store, reader, code, None, _MOST_ALIKE)
            if _is_edit(record, other := reader.record(one.row), one.similarity)
        ]
        if len(edits) != 1 or (heir := edits[0]).given or heir.created_ns <= record.created_ns:
            return None
        is_here = heir.path and self._presence.is_below_roots(heir.path)
        states = (self._presence.of(one).state for one in (record, heir))
        return heir if is_here and tuple(states) == (State.GONE, State.PRESENT) else None

    def _bare(self, reader: Reader) -> Floats:
        if self._shapes is None:
            rows = (row for row, record in reader.records(self._start) if not record.given)
            self._shapes = signature.shapes(b"".join(reader.code(SIGNATURE, row) for row in rows))
        return self._shapes


def _least(record: Record) -> float:
    """The least similarity of an edit. It is lower where a capture time can confirm the match."""
    return signature.SIMILAR_LAYOUT if record.taken else _EDITED


def _is_edit(old: Record, new: Record, similarity: float) -> bool:
    if old.content_hash == new.content_hash:
        return False
    if old.taken and new.taken:
        return old.taken == new.taken
    before, after = (os.path.splitext(os.path.basename(one.source_path))[0].lower() for one in (old, new))
    return similarity >= _EDITED and bool(_EDIT_MARKS.fullmatch(after.replace(before, b"\0", 1)))
