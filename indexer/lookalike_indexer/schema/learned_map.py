"""How a derived feature is made from a record's other features: by a learned map, with no picture."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
import xxhash
from cachetools import LRUCache

from lookalike_core.arrays import Floats
from lookalike_core.errors import UnavailableError
from lookalike_indexer.schema.settings import FeatureSpec
from lookalike_vision.features.metrics import unit

_CACHED_BYTES = 2**27


class _PackedInput(msgspec.Struct, array_like=True):
    mean: bytes
    """As float32."""
    matrix: bytes
    """As float16, each row over its scale, since a caller's numbers may be in very different units."""
    scales: bytes
    """As float32."""


class _Packed(msgspec.Struct, array_like=True):
    inputs: dict[str, _PackedInput]
    prototypes: bytes
    """Their two arrays, one after the other, as float32. It is empty if there are none."""


class Prototypes(NamedTuple):
    """Two (labels, length) arrays."""

    centres: Floats
    """The softmax of a unit vector's products with them says how likely it is to have each label."""
    anchors: Floats
    """Each is added to the vector in proportion to that."""


def pulled(vectors: Floats, prototypes: Prototypes | None) -> Floats:
    """(vectors, length) scaled to length 1, and drawn towards the labels that they are likely to have."""
    vectors = unit(vectors)
    if prototypes is None:
        return vectors
    odds = np.exp(vectors @ prototypes.centres.T)
    return unit(vectors + odds @ prototypes.anchors / odds.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class LearnedMap:
    """Sums ``(vector - mean) @ matrix`` over its inputs, and gives that ``pulled``.

    A missing input counts as its mean.
    """

    means: dict[str, Floats]
    """By input: (input's length,)."""
    matrices: dict[str, Floats]
    """By input: (input's length, length)."""
    prototypes: Prototypes | None = None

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
        return pulled(sum(others, first), self.prototypes)

    def pack(self) -> bytes:
        packed = {}
        for name, matrix in self.matrices.items():
            scales = np.abs(matrix).max(axis=1, keepdims=True).clip(1e-30).astype("<f4")
            arrays = self.means[name].astype("<f4"), (matrix / scales).astype("<f2"), scales
            packed[name] = _PackedInput(*(array.tobytes() for array in arrays))
        return msgspec.msgpack.encode(_Packed(packed, np.array(self.prototypes or (), "<f4").tobytes()))

    @classmethod
    def unpack(cls, data: bytes) -> "LearnedMap":
        packed, means, matrices = msgspec.msgpack.decode(data, type=_Packed), {}, {}
        for name, one in packed.inputs.items():
            means[name], scales = np.frombuffer(one.mean, "<f4"), np.frombuffer(one.scales, "<f4")
            matrices[name] = np.frombuffer(one.matrix, "<f2").reshape(len(scales), -1) * scales[:, None]
        arrays = np.frombuffer(packed.prototypes, "<f4").reshape(2, -1, matrices[name].shape[1])
        return cls(means, matrices, Prototypes(*arrays) if arrays.size else None)


def linearised(spec: FeatureSpec, vectors: Floats) -> Floats:
    """Vectors as a map takes them. Unlike ``Metric.embed``, it depends on nothing that is measured again."""
    return np.sqrt(vectors) if spec.distance == "chi_squared" else vectors


def fingerprint_of(packed: bytes) -> str:
    """That of the column which a packed map makes."""
    return xxhash.xxh3_128_hexdigest(packed)


_unpacked = LRUCache[str, LearnedMap](
    _CACHED_BYTES, lambda one: min(_CACHED_BYTES, sum(matrix.nbytes for matrix in one.matrices.values()))
)
_unpacked_lock = threading.Lock()


def cached(fingerprint: str, read: Callable[[], bytes]) -> LearnedMap:
    """The map with a fingerprint. ``read`` gives it packed, and is called only if it is not in memory."""
    with _unpacked_lock:
        if (found := _unpacked.get(fingerprint)) is None:
            if fingerprint_of(packed := read()) != fingerprint:
                raise UnavailableError(
                    "the tuned ranking is damaged: run `lookalike tune --undo`, and tune again"
                )
            found = _unpacked[fingerprint] = LearnedMap.unpack(packed)
    return found
