"""How a derived feature is made from a record's other features: by one affine map, with no picture."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import msgspec
import numpy as np
import xxhash
from cachetools import LRUCache

from lookalike_core.arrays import Floats
from lookalike_core.errors import UnavailableError
from lookalike_indexer.schema.settings import FeatureSpec

_CACHED_BYTES = 2**27


class _PackedInput(msgspec.Struct, array_like=True):
    mean: bytes
    """As float32."""
    matrix: bytes
    """As float16, each row over its scale, since a caller's numbers may be in very different units."""
    scales: bytes
    """As float32."""


@dataclass(frozen=True)
class LinearMap:
    """The sum over its inputs of ``(vector - mean) @ matrix``. A missing input counts as its mean."""

    means: dict[str, Floats]
    """By input: (input's length,)."""
    matrices: dict[str, Floats]
    """By input: (input's length, length)."""

    @property
    def length(self) -> int:
        return int(next(iter(self.matrices.values())).shape[1])

    def term(self, spec: FeatureSpec, vectors: Floats) -> Floats:
        """(vectors, length): what an input's unpacked vectors add to the sum."""
        term: Floats = (linearised(spec, vectors) - self.means[spec.name]) @ self.matrices[spec.name]
        return term

    def apply(self, specs: Mapping[str, FeatureSpec], vectors: Mapping[str, Floats]) -> Floats:
        """(vectors, length), from the vectors of every input."""
        first, *others = (self.term(specs[name], vectors[name]) for name in self.matrices)
        return sum(others, first)

    def pack(self) -> bytes:
        packed = {}
        for name, matrix in self.matrices.items():
            scales = np.abs(matrix).max(axis=1, keepdims=True).clip(1e-30).astype("<f4")
            arrays = self.means[name].astype("<f4"), (matrix / scales).astype("<f2"), scales
            packed[name] = _PackedInput(*(array.tobytes() for array in arrays))
        return msgspec.msgpack.encode(packed)

    @classmethod
    def unpack(cls, data: bytes) -> "LinearMap":
        means, matrices = {}, {}
        for name, one in msgspec.msgpack.decode(data, type=dict[str, _PackedInput]).items():
            means[name], scales = np.frombuffer(one.mean, "<f4"), np.frombuffer(one.scales, "<f4")
            matrices[name] = np.frombuffer(one.matrix, "<f2").reshape(len(scales), -1) * scales[:, None]
        return cls(means, matrices)


def linearised(spec: FeatureSpec, vectors: Floats) -> Floats:
    """Vectors as a map takes them. Unlike ``Metric.embed``, it depends on nothing that is measured again."""
    return np.sqrt(vectors) if spec.distance == "chi_squared" else vectors


def fingerprint_of(packed: bytes) -> str:
    """That of the column which a packed map makes."""
    return xxhash.xxh3_128_hexdigest(packed)


_unpacked = LRUCache[str, LinearMap](
    _CACHED_BYTES, lambda one: min(_CACHED_BYTES, sum(matrix.nbytes for matrix in one.matrices.values()))
)
_unpacked_lock = threading.Lock()


def cached(fingerprint: str, read: Callable[[], bytes]) -> LinearMap:
    """The map with a fingerprint. ``read`` gives it packed, and is called only if it is not in memory."""
    with _unpacked_lock:
        if (found := _unpacked.get(fingerprint)) is None:
            if fingerprint_of(packed := read()) != fingerprint:
                raise UnavailableError("the tuned ranking is damaged: run `lookalike tune` again")
            found = _unpacked[fingerprint] = LinearMap.unpack(packed)
    return found
