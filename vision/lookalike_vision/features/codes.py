"""Codes: the compact forms in which vectors are stored. ``metrics`` measures distances on them.

A code's bytes are part of the storage format, so a change to one needs a new name.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
import simsimd
import zstandard

from lookalike_core.arrays import Bytes, Floats, Ints, Pixels


def _pairs(levels: Floats) -> Floats:
    """For each byte, its two of 16 float32 levels as one item, so that one look-up gives both."""
    return np.column_stack([np.repeat(levels, 16), np.tile(levels, 16)]).view(np.float64)


class Code(ABC):
    """Vectors are float32 (vectors, length). A table is uint8 (vectors, bytes): codes side by side."""

    rows_at_once = 192
    """The best size of a table for ``products``. So many vectors stay in the processor's cache as floats."""

    @abstractmethod
    def encode(self, vectors: Floats, *, unit: bool) -> list[bytes]:
        """One code for each vector. With ``unit``, the vectors have length 1 and keep it despite rounding."""

    @abstractmethod
    def decode(self, table: Bytes, length: int) -> Floats:
        """The vectors, as far as their codes keep them, in a new array."""

    def table(self, codes: Sequence[bytes]) -> Bytes:
        """From one or more codes of vectors of the same length."""
        return np.frombuffer(b"".join(codes), np.uint8).reshape(len(codes), -1)

    def prepare(self, queries: Floats) -> Floats:
        """One query, or (queries, length), in the form that ``products`` takes."""
        return queries.T

    def products(self, table: Bytes, prepared: Floats) -> Floats:
        """(vectors,) or (vectors, queries) dot products."""
        return self.decode(table, len(prepared)) @ prepared


class Float32(Code):
    """The numbers themselves."""

    def encode(self, vectors: Floats, *, unit: bool) -> list[bytes]:
        return _rows_as_bytes(vectors.astype("<f4", order="C").view(np.uint8))

    def decode(self, table: Bytes, length: int) -> Floats:
        return table.view("<f4").copy()

    def products(self, table: Bytes, prepared: Floats) -> Floats:
        products: Floats = table.view("<f4") @ prepared
        return products


class Int8(Code):
    """For embeddings: a float32 scale, then a signed byte for each number of the rotated vector.

    Many embeddings have a few numbers that are far larger than the rest, and those would set a coarse step
    for all. A fixed rotation spreads them evenly, so every vector comes back within about 0.8% of its length.
    """

    _BLOCK = 32
    """Vectors are padded with zeros to a multiple of this, and rotated as a matrix with this many columns."""
    rows_at_once = 4_096

    def encode(self, vectors: Floats, *, unit: bool) -> list[bytes]:
        rotated = self._rotated(vectors)
        scales = np.abs(rotated).max(axis=1, keepdims=True) / 127
        levels = np.rint(rotated / np.where(scales > 0, scales, 1))
        if unit:
            scales = 1 / np.sqrt(np.einsum("ij,ij->i", levels, levels)[:, None].clip(1))
        return _rows_as_bytes(np.hstack([scales.astype("<f4").view(np.int8), levels.astype(np.int8)]))

    def decode(self, table: Bytes, length: int) -> Floats:
        signs, across, down = _rotation(-(-length // self._BLOCK), self._BLOCK)
        rotated = self._levels(table) * table[:, :4].view("<f4")
        blocks = (rotated.reshape(-1, self._BLOCK) @ across).reshape(len(table), -1, self._BLOCK)
        vectors: Floats = (down @ blocks).reshape(len(table), -1)[:, :length] * signs[:length]
        return vectors

    def prepare(self, queries: Floats) -> Floats:
        return self._rotated(queries).T

    def products(self, table: Bytes, prepared: Floats) -> Floats:
        products: Floats
        if Code.rows_at_once < len(table) <= self.rows_at_once:
            products = _integer_products(table.view(np.int8)[:, 4:], prepared)
        else:
            products = self._levels(table).dot(prepared)
        products *= _number_at(table, 0, like=products)
        return products

    def _levels(self, table: Bytes) -> Floats:
        return table.view(np.int8)[:, 4:].astype(np.float32)

    def _rotated(self, vectors: Floats) -> Floats:
        *count, length = vectors.shape
        if padding := -length % self._BLOCK:
            vectors = np.concatenate([vectors, np.zeros((*count, padding), np.float32)], axis=-1)
        signs, across, down = _rotation((length + padding) // self._BLOCK, self._BLOCK)
        blocks = (vectors * signs).reshape(-1, self._BLOCK).dot(across)
        rotated: Floats = down @ blocks.reshape(*count, -1, self._BLOCK) if count else down.dot(blocks)
        return rotated.reshape(*count, -1)


class Normal4(Int8):
    """For many embeddings a record: as ``Int8``, but with 4 bits a number. A cosine errs by about 0.004.

    Rotated numbers are normally distributed, and the 16 levels are the best for that (Max, 1960).
    """

    _POSITIVE = np.array([0.1284, 0.3881, 0.6568, 0.9424, 1.2562, 1.6181, 2.0690, 2.7326], np.float32)
    _LEVELS = np.concatenate([-_POSITIVE[::-1], _POSITIVE])
    _PAIRS = _pairs(_LEVELS)
    rows_at_once = Code.rows_at_once

    def encode(self, vectors: Floats, *, unit: bool) -> list[bytes]:
        rotated = self._rotated(vectors)
        lengths = np.linalg.norm(rotated, axis=1, keepdims=True)
        standard = rotated * (rotated.shape[1] ** 0.5 / lengths.clip(1e-30))
        levels = ((self._LEVELS[1:] + self._LEVELS[:-1]) / 2).searchsorted(standard).astype(np.uint8)
        scales = (lengths / np.linalg.norm(self._LEVELS[levels], axis=1, keepdims=True)).astype("<f4")
        return _rows_as_bytes(np.hstack([scales.view(np.uint8), levels[:, ::2] << 4 | levels[:, 1::2]]))

    def _levels(self, table: Bytes) -> Floats:
        return cv2.LUT(table[:, 4:], self._PAIRS).view(np.float32)


class Skewed4(Code):
    """For histograms under the cosine: two float32s, a scale and an offset, then 4 bits a number.

    The 16 levels crowd round the median, where most of a histogram's bins are. Evenly spaced ones cost
    0.01 of mean average precision. Vectors always come back with length 1.
    """

    _LEVELS = np.copysign((np.abs(np.arange(-5, 11)) / 10) ** 1.4, np.arange(-5, 11)).astype(np.float32)
    _PAIRS = _pairs(_LEVELS)
    _NEAREST = np.abs(np.arange(1024)[:, None] / 512 - 0.5 - _LEVELS).argmin(axis=1).astype(np.uint8)
    """The level for each 512th from -0.5 up."""

    def encode(self, vectors: Floats, *, unit: bool) -> list[bytes]:
        return [self._encoded(vector) for vector in vectors]

    def decode(self, table: Bytes, length: int) -> Floats:
        header, vectors = table[:, :8].view("<f4"), self._levels(table, length)
        vectors *= header[:, :1]
        vectors += header[:, 1:]
        return vectors

    def prepare(self, queries: Floats) -> Floats:
        """Each query with its sum as one more number, for the offsets."""
        return np.concatenate([queries, np.add.reduce(queries, -1, keepdims=True)], axis=-1).T

    def products(self, table: Bytes, prepared: Floats) -> Floats:
        products: Floats = self._levels(table, len(prepared) - 1) @ prepared[:-1]
        products *= _number_at(table, 0, like=products)
        products += _number_at(table, 4, like=products) * prepared[-1]
        return products

    def _levels(self, table: Bytes, length: int) -> Floats:
        return cv2.LUT(table[:, 8:], self._PAIRS).view(np.float32)[:, :length]

    def _encoded(self, vector: Floats) -> bytes:
        ordered = np.sort(vector)
        lowest, median, highest = ordered[0], ordered[len(vector) // 2], ordered[-1]
        scale = max(highest - median, (lowest - median) / self._LEVELS[0]) or np.float32(1)
        levels = np.zeros(len(vector) + len(vector) % 2, np.uint8)
        levels[: len(vector)] = self._NEAREST.take(((vector - median) / scale * 512 + 256.5).astype(np.intp))
        kept = self._LEVELS.take(levels[: len(vector)]) * scale + median
        header = np.array([scale, median], "<f4") / (np.sqrt(kept @ kept) or np.float32(1))
        return b"".join([header.tobytes(), (levels[::2] << 4 | levels[1::2]).tobytes()])


class Root8(Code):
    """For sparse numbers from 0 to 1: 8-bit square roots, compressed with Zstandard."""

    _SQUARES = np.square(np.arange(256, dtype=np.float32) / 255)

    def encode(self, vectors: Floats, *, unit: bool) -> list[bytes]:
        roots = np.rint(255 * np.sqrt(vectors)).astype(np.uint8)
        return [zstandard.compress(one.tobytes(), 1) for one in roots]

    def table(self, codes: Sequence[bytes]) -> Bytes:
        """It holds the roots uncompressed."""
        return super().table(list(map(zstandard.ZstdDecompressor().decompress, codes)))

    def decode(self, table: Bytes, length: int) -> Floats:
        vectors: Pixels = cv2.LUT(table, self._SQUARES)
        return vectors


CODES: dict[str, Code] = {
    "float32": Float32(),
    "int8": Int8(),
    "normal4": Normal4(),
    "skewed4": Skewed4(),
    "root8": Root8(),
}


def _integer_products(levels: Ints, prepared: Floats) -> Floats:
    """``levels @ prepared`` to about five digits, without turning the many int8 levels into floats.

    Each query is split into two of 8 bits: its rounded numbers, and what the rounding has left.
    """
    queries = np.atleast_2d(prepared.T)
    steps = np.abs(queries).max(axis=1, keepdims=True).clip(1e-30) / 127
    coarse = np.rint(scaled := queries / steps)
    both = np.ascontiguousarray(np.concatenate([coarse, np.rint((scaled - coarse) * 254)]), np.int8)
    dots = np.asarray(simsimd.cdist(levels, both, "dot", out_dtype="float32")).T
    products: Floats = ((dots[: len(queries)] + dots[len(queries) :] / 254) * steps).T
    return products if prepared.ndim == 2 else products[:, 0]


def _number_at(table: Bytes, offset: int, like: Floats) -> Floats:
    """The float32 at an offset of each code, shaped to multiply the rows of ``like``."""
    numbers: Floats = np.ndarray(len(table), "<f4", table, offset, table.strides[:1])
    return numbers if like.ndim == 1 else numbers[:, None]


def _rows_as_bytes(table: Pixels) -> list[bytes]:
    codes: list[bytes] = table.view(f"V{table.shape[1]}").ravel().tolist()
    return codes


@lru_cache(maxsize=64)
def _rotation(rows: int, columns: int) -> tuple[Floats, Floats, Floats]:
    """Signs to flip, then a cosine transform across and one down. Each of the three is its own inverse.

    The signs come from a standard hash, since NumPy's random numbers may change between its releases.
    """
    random = np.frombuffer(hashlib.shake_128(b"lookalike int8").digest(rows * columns), np.uint8)
    return np.where(random & 1, 1, -1).astype(np.float32), _dct4(columns), _dct4(rows)


def _dct4(size: int) -> Floats:
    halves = np.arange(size) + 0.5
    matrix: Floats = np.sqrt(2 / size) * np.cos(np.pi / size * np.outer(halves, halves))
    return matrix.astype(np.float32)
