"""Vectors as 4-bit product codes, list by list, in one array that can be mapped from a file.

FAISS scans such codes with SIMD table look-ups. Its own inverted lists are copied into each process, and it
waits for memory at the start of each. Here a query's lists are first copied side by side and then scanned as
one, which among a million vectors takes half as long.
"""

from typing import Any, NamedTuple

import faiss
import numpy as np

from lookalike_core.arrays import Bytes, Flags, Floats, Ints
from lookalike_indexer.ann.product_codes import with_codebook

BLOCK = 32
"""FAISS interleaves the codes of so many vectors. Each list fills whole blocks."""

_LANES = np.arange(16).reshape(2, 8).T.ravel()
"""A block has 16 bytes for each 4-bit number of a code. Byte ``i`` holds that number of vector ``_LANES[i]``
in its low half, and that of the vector 16 further on in its high half."""
_BLOCKS_AT_ONCE = 1_024


class Codes(NamedTuple):
    """Vectors in the order in which they were added."""

    lists: Ints
    """uint16 (vectors,)."""
    codes: Bytes
    """(vectors, bytes), as ``faiss.ProductQuantizer`` makes them."""


class InvertedLists:
    """A vector's number is its place in ``Codes``, and its slot is its place among the blocks."""

    def __init__(self, codebook: Floats, blocks: Bytes, numbers: Ints, sizes: Ints) -> None:
        """``numbers`` has an item for each slot, and ``sizes`` one for each list."""
        self.codebook, self.blocks, self.numbers, self.sizes = codebook, blocks, numbers, sizes
        self.spans = np.append(-(-sizes // BLOCK), 0)
        """How many blocks each list has. The last is for the -1 that stands for no list."""
        self._ends = self.spans.cumsum()
        self._scanners: list[_Scanner] = []
        """Those that no thread is using."""
        self.everything = self.bitmap(self.is_filled())

    @classmethod
    def of(cls, codebook: Floats, added: Codes, count: int) -> "InvertedLists":
        """With so many lists."""
        sizes = np.bincount(added.lists, minlength=count)
        is_filled = _filled_slots(sizes)
        numbers = np.zeros(len(is_filled), np.uint32)
        numbers[is_filled] = added.lists.argsort(kind="stable")
        blocks = np.empty((len(numbers) // BLOCK, BLOCK * added.codes.shape[1]), np.uint8)
        for start in range(0, len(blocks), _BLOCKS_AT_ONCE):
            some = numbers[start * BLOCK :][: _BLOCKS_AT_ONCE * BLOCK]
            blocks[start:][:_BLOCKS_AT_ONCE] = _interleaved(added.codes.take(some, axis=0))
        return cls(codebook, blocks, numbers, sizes)

    def codes(self) -> Codes:
        """What it was made of."""
        is_filled = self.is_filled()
        codes = np.empty((self.sizes.sum(), self.blocks.shape[1] // BLOCK), np.uint8)
        for start in range(0, len(self.blocks), _BLOCKS_AT_ONCE):
            slots = slice(start * BLOCK, (start + _BLOCKS_AT_ONCE) * BLOCK)
            some = _separated(self.blocks[start:][:_BLOCKS_AT_ONCE])
            codes[self.numbers[slots][is_filled[slots]]] = some[is_filled[slots]]
        return Codes(self.list_of(), codes)

    def list_of(self) -> Ints:
        """By number."""
        lists = np.empty(self.sizes.sum(), np.uint16)
        lists[self.numbers[self.is_filled()]] = np.arange(len(self.sizes), dtype=np.uint16).repeat(self.sizes)
        return lists

    def is_filled(self) -> Flags:
        """By slot."""
        return _filled_slots(self.sizes)

    @staticmethod
    def bitmap(by_slot: Flags) -> Ints:
        """A uint32 for each block."""
        return np.packbits(by_slot, bitorder="little").view("<u4")

    def blocks_of(self, lists: Ints) -> Ints:
        """The numbers of some lists' blocks, list after list."""
        spans = self.spans.take(lists)
        blocks: Ints = (self._ends.take(lists) - spans.cumsum()).repeat(spans)
        blocks += np.arange(len(blocks))
        return blocks

    def nearest(self, query: Floats, lists: Ints, bitmap: Ints, count: int) -> tuple[Floats, Ints]:
        """Squared distances and numbers of up to ``count`` of some lists' vectors, the nearest first."""
        blocks = self.blocks_of(lists)
        if bitmap is not self.everything:
            blocks = blocks[bitmap.take(blocks) != 0]
        try:
            scanner = self._scanners.pop()
        except IndexError:
            scanner = _Scanner(self.codebook, self.blocks.shape[1] // 16)
        if len(blocks) <= _BLOCKS_AT_ONCE:
            distances, slots = scanner.scan(self.blocks, bitmap, blocks, query, count)
        else:
            parts = np.array_split(blocks, len(blocks) // _BLOCKS_AT_ONCE + 1)
            found = [scanner.scan(self.blocks, bitmap, part, query, count) for part in parts]
            distances, slots = map(np.concatenate, zip(*found, strict=True))
            order = distances.argsort()[:count]
            distances, slots = distances[order], slots[order]
        self._scanners.append(scanner)
        return distances, self.numbers.take(slots)


class _Scanner:
    """A flat FAISS index, into which each scan copies its blocks."""

    def __init__(self, codebook: Floats, numbers: int) -> None:
        self._index: Any = faiss.IndexPQFastScan(2 * numbers, numbers, 4)
        with_codebook(self._index.pq, codebook)
        self._index.is_trained = True
        self._index.codes.resize(size := _BLOCKS_AT_ONCE * numbers * 16)
        self._blocks = faiss.rev_swig_ptr(self._index.codes.get(), size).reshape(_BLOCKS_AT_ONCE, -1)
        self._bitmap = np.zeros(_BLOCKS_AT_ONCE, "<u4")
        self._parameters = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(self._bitmap.view(np.uint8)))

    def scan(
        self, blocks: Bytes, bitmap: Ints, chosen: Ints, query: Floats, count: int
    ) -> tuple[Floats, Ints]:
        """Distances and slots."""
        index, pointer, size = self._index, faiss.swig_ptr, len(chosen)
        if not size:
            return np.empty(0, np.float32), chosen
        blocks.take(chosen, 0, self._blocks[:size], "clip")  # In another mode, NumPy would copy twice.
        bitmap.take(chosen, 0, self._bitmap[:size], "clip")
        index.ntotal = index.ntotal2 = size * BLOCK
        distances, places = np.empty(count, np.float32), np.empty(count, np.int64)
        index.search_c(1, pointer(query), count, pointer(distances), pointer(places), self._parameters)
        if places.item(-1) < 0:  # FAISS pads a short result with -1.
            distances, places = distances[places >= 0], places[places >= 0]
        return distances, chosen.take(places >> 5) << 5 | places & 31


def _filled_slots(sizes: Ints) -> Flags:
    lengths = np.column_stack([sizes, -sizes % BLOCK]).ravel()
    return np.tile([True, False], len(sizes)).repeat(lengths)


def _interleaved(codes: Bytes) -> Ints:
    """From (blocks * 32, bytes) to (blocks, 32 * bytes)."""
    first, second = codes.reshape(-1, 2, 16, codes.shape[1])[:, :, _LANES].transpose(1, 0, 3, 2)
    return np.stack(_exchanged(first, second), axis=2).reshape(len(first), -1)


def _separated(blocks: Bytes) -> Ints:
    """The inverse of ``_interleaved``."""
    even, odd = blocks.reshape(len(blocks), -1, 2, 16).transpose(2, 0, 3, 1)
    return np.stack(_exchanged(even, odd), axis=1)[:, :, _LANES.argsort()].reshape(len(blocks) * BLOCK, -1)


def _exchanged(one: Ints, other: Ints) -> tuple[Ints, Ints]:
    """The bytes of the two arrays' low halves, and those of their high halves."""
    return one & 15 | other << 4, one >> 4 | other & 240
