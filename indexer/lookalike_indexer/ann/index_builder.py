"""Makes the files of a ``VectorIndex``: a new one, or one with more vectors."""

import uuid
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from lookalike_core.arrays import Bytes, Floats, Ints
from lookalike_indexer.ann import clustering
from lookalike_indexer.ann.int8_matrix import quantised
from lookalike_indexer.ann.inverted_lists import Codes, InvertedLists
from lookalike_indexer.ann.product_codes import codebook_for, with_codebook
from lookalike_indexer.ann.projection import Projection
from lookalike_indexer.ann.vector_index import VectorIndex
from lookalike_indexer.sources.files import replacing
from lookalike_indexer.storage.index_files import file_paths


class IndexBuilder:
    def __init__(self, projection: Projection, centres: Any, codebook: Floats, *, refined: bool) -> None:
        self.projection, self._centres, self._codebook, self._refined = projection, centres, codebook, refined
        self._quantiser = with_codebook(faiss.ProductQuantizer(centres.d, centres.d // 2, 4), codebook)
        self._rows: list[Ints] = []
        self._codes: list[Codes] = []
        self._refinement: list[Bytes] = []

    @classmethod
    def trained(
        cls, projection: Projection, sample: Floats, lists: int, *, refined: bool, threads: int
    ) -> "IndexBuilder":
        """An empty index with up to so many lists, from a sample of projected vectors."""
        faiss.omp_set_num_threads(threads)
        return cls(projection, clustering.fit(sample, lists), codebook_for(sample), refined=refined)

    @classmethod
    def extending(cls, index: VectorIndex) -> "IndexBuilder":
        builder = cls(
            index.projection, index.centres, index.lists.codebook, refined=index.refinement is not None
        )
        builder._rows, builder._codes = [index.rows], [index.lists.codes()]
        builder._refinement = [] if index.refinement is None else [index.refinement]
        return builder

    @property
    def lists(self) -> int:
        count: int = self._centres.ntotal
        return count

    @property
    def rows(self) -> Ints:
        """The row of each vector."""
        return np.concatenate(self._rows)

    def add(self, rows: Sequence[int], projected: Floats, *, threads: int) -> None:
        faiss.omp_set_num_threads(threads)
        projected = projected.astype(np.float32, copy=False)
        # FAISS gives -1 for a vector that is too far out to have a nearest centre.
        lists = self._centres.assign(projected, 1).ravel().clip(0).astype(np.uint16)
        self._codes.append(Codes(lists, self._quantiser.compute_codes(projected)))
        self._rows.append(np.array(rows, np.uint32))
        if self._refined:
            levels, scales = quantised(projected)
            squares = np.einsum("ij,ij->i", levels, levels, dtype=np.float32)[:, None] * scales**2
            header = np.hstack([squares, -2 * np.reshape(scales, (-1, 1))]).astype("<f4")
            self._refinement.append(np.hstack([header.view(np.uint8), levels.view(np.uint8)]))

    def save(self, folder: Path) -> tuple[str, str]:
        """Write its files under a new name. Returns that name and their checksum."""
        self._codes = [Codes(*map(np.concatenate, zip(*self._codes, strict=True)))]
        lists, rows = InvertedLists.of(self._codebook, self._codes[0], self.lists), self.rows
        paths = file_paths(folder, name := uuid.uuid4().hex)
        _save_joined(paths.lists, [lists.blocks])
        with replacing(paths.arrays) as file:
            np.savez(
                file,
                rows=rows,
                centres=faiss.serialize_index(self._centres),
                codebook=lists.codebook,
                numbers=lists.numbers,
                sizes=lists.sizes,
                **{one.name: getattr(self.projection, one.name) for one in fields(Projection)},
            )
        if self._refined:
            _save_joined(paths.refinement, self._refinement)
        return name, paths.checksum(self._refined)


def _save_joined(path: Path, parts: list[Bytes]) -> None:
    """As one array in NumPy's format, without joining them in memory."""
    shape = sum(map(len, parts)), parts[0].shape[1]
    with replacing(path) as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": shape})
        file.writelines(part.data for part in parts)
