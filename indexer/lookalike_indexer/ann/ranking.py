"""A weighted blend of features: its exact distances, and the space in which FAISS looks for them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.storage.store import Reader
from lookalike_vision.arrays import Floats
from lookalike_vision.errors import InvalidInputError
from lookalike_vision.features import FEATURES, Bins


class Target(NamedTuple):
    """What a search measures distances to."""

    vectors: dict[str, Floats]
    """(examples, dimensions) for each feature."""
    weights: Floats
    """(examples,). The positive ones add up to 1."""


class Measured(NamedTuple):
    rows: list[int]
    distances: Floats
    by_feature: dict[str, Floats]

    @classmethod
    def joined(cls, chunks: Sequence["Measured"]) -> "Measured":
        if len(chunks) < 2:
            return chunks[0] if chunks else cls([], np.empty(0), {})
        rows, distances, parts = zip(*chunks, strict=True)
        by_feature = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return cls(list(chain.from_iterable(rows)), np.concatenate(distances), by_feature)


@dataclass(frozen=True)
class Ranking:
    shares: tuple[tuple[str, float], ...]
    """What each feature's distance is multiplied by. They add up to 1."""
    bins: Bins

    @classmethod
    def of(cls, settings: Settings, weights: Mapping[str, float] | None = None) -> "Ranking":
        weights = weights or settings.default_weights
        return _ranking(tuple(weights.items()), tuple(settings.features), settings.bins)

    @cached_property
    def features(self) -> list[str]:
        return [name for name, _ in self.shares]

    @cached_property
    def name(self) -> str:
        return "+".join(f"{name}={share:.3g}" for name, share in self.shares)

    @cached_property
    def short_dimensions(self) -> int:
        """In its index. Features overlap, so a blend needs less than their sum."""
        each = [FEATURES[name].short_dimensions for name in self.features]
        return each[0] if len(each) == 1 else sum(each) * 3 // 4

    @cached_property
    def unclustered(self) -> list[str]:
        return [name for name in self.features if not FEATURES[name].clustered]

    def unpack(self, name: str, codes: Sequence[bytes]) -> Floats:
        return FEATURES[name].metric.unpack(codes, FEATURES[name].dimensions(self.bins))

    def points(self, reader: Reader, rows: Sequence[int]) -> tuple[list[int], Floats]:
        """Those rows that still exist, and their places in the space."""
        found, codes = reader.codes(self.features, rows)
        if not found:
            return [], np.empty(
                (0, sum(FEATURES[name].dimensions(self.bins) for name in self.features)), np.float32
            )
        parts = [FEATURES[name].metric.embed(self.unpack(name, codes[name])) for name in self.features]
        for part, (_, share) in zip(parts, self.shares, strict=True):
            part *= math.sqrt(share)
        return found, parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def point_of(self, target: Target) -> Floats:
        """The place in the space whose neighbours are near the target."""
        parts = []
        for name, share in self.shares:
            examples = FEATURES[name].metric.embed(target.vectors[name])
            part = examples[0]
            if len(examples) > 1:
                part = target.weights @ examples
                part *= np.linalg.norm(examples[0]) / (np.linalg.norm(part) + 1e-6)
            parts.append(part * math.sqrt(share))
        return np.concatenate(parts)


def indexed_rankings(settings: Settings) -> list[Ranking]:
    """The default ranking, and then each feature alone."""
    singles = (Ranking.of(settings, {name: 1}) for name in settings.features)
    return list(dict.fromkeys([Ranking.of(settings), *singles]))


@lru_cache(maxsize=256)
def _ranking(weights: tuple[tuple[str, float], ...], held: tuple[str, ...], bins: Bins) -> Ranking:
    for name, weight in weights:
        if name not in held:
            raise InvalidInputError(f"the index has no feature {name!r}; it has {', '.join(held)}")
        if not 0 <= weight < math.inf:
            raise InvalidInputError(f"the weight of {name} is {weight}, but must be finite and 0 or more")
    if not (largest := max(weight for _, weight in weights)):
        raise InvalidInputError("at least one feature needs a weight above 0")
    scaled = {name: weight / largest / FEATURES[name].spread for name, weight in sorted(weights) if weight}
    total = sum(scaled.values())
    return Ranking(tuple((name, round(share / total, 9)) for name, share in scaled.items()), bins)
