"""The keyword postings of a published index.

Milvus can't list a vocabulary or rank by our scores. So each block of rows has its postings in an entity of
the head, and a server keeps them in memory, where the code that searches a folder reads them.
"""

import heapq
import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from lookalike_core.arrays import Flags, Ints
from lookalike_core.errors import UnavailableError
from lookalike_core.memory import Lease, residents
from lookalike_indexer.filters import keywords
from lookalike_indexer.milvus import entities, head, limits
from lookalike_indexer.milvus.connection import Connection
from lookalike_indexer.milvus.entities import Packed
from lookalike_indexer.milvus.head import Manifest
from lookalike_indexer.schema.columns import RECIPES
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.storage.layout import BLOCK_ROWS, text_prefixes

_BLOCK_BITS = 22
"""Rows have 32 bits, and a block holds 2**10 of them."""
_MOST_RECORDS = 20_000_000
_TERM_BYTES = 48
"""What Python adds to each term that it holds in a list."""


class _Block(msgspec.Struct, array_like=True, gc=False):
    terms: list[bytes]
    """In order."""
    starts: bytes
    """For each term, and for the end, where its rows start. Four bytes each."""
    rows: bytes
    """Counted from the block's first. Two bytes each."""


class _HeldBlock(NamedTuple):
    stamp: int
    block: _Block
    lease: Lease


def keys_of(collection: str) -> range:
    """The keys of an edition's blocks in the head. They lie below the manifests'."""
    start = -(2 + entities.key_of(collection.encode()) % 2**30) * 2**_BLOCK_BITS
    return range(start, start + 2**_BLOCK_BITS)


def entity_of(manifest: Manifest, block: int, packed: Iterable[Packed]) -> dict[str, Any]:
    """The head's entity for the rows of a block."""
    rows = defaultdict[bytes, list[int]](list)
    for one in packed:
        for term in _terms(one.payload, manifest.settings):
            rows[term].append(one.row % BLOCK_ROWS)
    terms = sorted(rows)
    starts = np.cumsum([0, *(len(rows[term]) for term in terms)], dtype="<u4")
    joined = np.array([row for term in terms for row in rows[term]], "<u2")
    data = zlib.compress(msgspec.msgpack.encode(_Block(terms, starts.tobytes(), joined.tobytes())), 1)
    return head.entity(keys_of(manifest.collection)[block], entities.key_of(data), data)


def _terms(payload: entities.Payload, settings: Settings) -> Iterator[bytes]:
    yield from keywords.terms(payload.record)
    for prefix, name in text_prefixes(settings).items():
        if (terms := RECIPES[name].terms) and (value := payload.columns.get(name)):
            yield from (prefix + term for term in terms(value))


class KeywordBlocks:
    """The ``Postings`` of an edition's keywords."""

    def __init__(self, connection: Connection, manifest: Manifest, earlier: "KeywordBlocks | None") -> None:
        """It fetches only the blocks that differ from those of an ``earlier`` state."""
        if not manifest.keywords_stamp:
            raise UnavailableError("an older version published this index without keywords: publish it again")
        if manifest.records > _MOST_RECORDS:
            raise UnavailableError(
                f"a published index of over {_MOST_RECORDS:,} records can't be searched by keywords,"
                " since each server would hold them all: filter by a field, or use the index's folder"
            )
        name, keys = connection.address.name, keys_of(manifest.collection)
        keys = keys[: -(-manifest.next_row // BLOCK_ROWS)]
        known = {held.stamp: held for held in earlier._blocks.values()} if earlier else {}

        def fetch(expression: str, *outputs: str) -> list[dict[str, Any]]:
            return connection.query(name, expression, ["key", *outputs], consistency_level="Strong")

        self._blocks: dict[int, _HeldBlock] = {}
        """By their first rows."""
        for start in keys[:: limits.SAFE_HITS]:
            stop = min(start + limits.SAFE_HITS, keys.stop)
            for one in fetch(f"key >= {start} and key < {stop}", "stamp"):
                first = keys.index(one["key"]) * BLOCK_ROWS
                if one["stamp"] in known:
                    self._blocks[first] = known[one["stamp"]]
                    continue
                for whole in fetch(f"key in [{one['key']}]", "stamp", "payload"):
                    data = zlib.decompress(entities.from_texts(whole["payload"]))
                    block = msgspec.msgpack.decode(data, type=_Block)
                    lease = residents.lease(len(data) + _TERM_BYTES * len(block.terms), "the keywords")
                    self._blocks[first] = _HeldBlock(whole["stamp"], block, lease)
        self.next_row = manifest.next_row

    def rows_in(self, start: bytes, stop: bytes) -> Ints:
        return np.concatenate([np.empty(0, np.intp), *(rows for _, rows in self.postings_in(start, stop))])

    def mark_rows(self, flags: Flags, start: bytes, stop: bytes) -> None:
        flags[self.rows_in(start, stop)] = True

    def postings_in(
        self, start: bytes, stop: bytes, *, reverse: bool = False
    ) -> Iterator[tuple[bytes, Ints]]:
        each = []
        for first, (_, block, _) in self._blocks.items():
            terms = block.terms
            if (at := bisect_left(terms, start)) < len(terms) and terms[at] < stop:
                places = range(at, bisect_left(terms, stop, at))
                each.append(self._postings(block, first, places[::-1] if reverse else places))
        return heapq.merge(*each, key=itemgetter(0), reverse=reverse)

    def _postings(self, block: _Block, first: int, places: range) -> Iterator[tuple[bytes, Ints]]:
        starts, rows = np.frombuffer(block.starts, "<u4"), np.frombuffer(block.rows, "<u2")
        for at in places:
            own = rows[starts[at] : starts[at + 1]].astype(np.intp) + first
            # The last block may have gained rows since the manifest was written.
            yield block.terms[at], own if first + BLOCK_ROWS <= self.next_row else own[own < self.next_row]
