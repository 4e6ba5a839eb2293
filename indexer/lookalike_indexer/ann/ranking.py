"""Weighted blends of features, and which of them get a vector index."""

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lookalike_core.arrays import Floats
from lookalike_core.errors import InvalidInputError
from lookalike_indexer.schema.settings import FeatureSpec, Settings
from lookalike_indexer.storage.reader import Reader
from lookalike_vision.features.parts import BestPart

EMBEDDING_CODES = ("int8", "normal4", "float32")
_EMBEDDING_DIMENSIONS = 128, 384
"""The fewest and the most that an embedding's index keeps, unless its feature asks for more."""
_BLEND_DIMENSIONS = 192, 512


@dataclass(frozen=True, eq=False)
class Ranking:
    """The distance of a blend is the sum of its features' distances, each multiplied by its share."""

    shares: tuple[tuple[str, float], ...]
    """By feature, in the order of their names. They add up to 1."""
    specs: Mapping[str, FeatureSpec]
    """Of at least those features."""

    @classmethod
    def of(cls, settings: Settings, weights: Mapping[str, float] | None = None) -> "Ranking":
        """Each share is the feature's weight over its spread, so that equal weights give equal influence.

        A feature's name may be in any case, unless another feature has just that spelling.

        Raises:
            InvalidInputError: A weight is out of range, or is for a feature that the index lacks.
        """
        key = tuple((weights or settings.default_weights).items())
        ranking: Ranking = settings.rankings.get(key) or settings.rankings.keep(
            key, _ranking(key, settings.specs)
        )
        return ranking

    @cached_property
    def features(self) -> list[str]:
        return [name for name, _ in self.shares]

    @cached_property
    def name(self) -> str:
        return "+".join(f"{name}={share:.3g}" for name, share in self.shares)

    @cached_property
    def key(self) -> str:
        """Names its vector index, which also serves other shares of the same features."""
        return "+".join(self.features)

    @cached_property
    def centres(self) -> int:
        """A checksum of its features' centres, on which its points depend."""
        return zlib.crc32(b"".join(self.specs[name].centre for name in self.features))

    @cached_property
    def spread(self) -> float:
        """About the standard deviation of its distances."""
        return sum(share * self.specs[name].spread for name, share in self.shares)

    @cached_property
    def influences(self) -> dict[str, float]:
        """Each feature's share of the spread of distances, the largest first. They add up to 1."""
        return {name: share * self.specs[name].spread / self.spread for name, share in self.by_influence}

    @cached_property
    def by_influence(self) -> list[tuple[str, float]]:
        """``shares`` in the order of ``influences``."""
        return sorted(self.shares, key=lambda pair: -pair[1] * self.specs[pair[0]].spread)

    @cached_property
    def distance(self) -> str:
        """The distance that its features share, or ``mixed``."""
        first, *others = {self.specs[name].distance for name in self.features}
        return "mixed" if others else first

    @cached_property
    def refined(self) -> bool:
        """Whether its index keeps 8-bit vectors too. That pays for a blend, whose rows are slow to read."""
        return len(self.features) > 1

    @cached_property
    def clustered(self) -> bool:
        return any(self.specs[name].clustered for name in self.features)

    @cached_property
    def short_dimensions(self) -> int:
        """How many its index keeps. Features overlap, so a blend needs fewer than their sum."""
        first, *others = (self.specs[name] for name in self.features)
        if others:
            fewest, most = _BLEND_DIMENSIONS
            count = max(fewest, min(sum(one.short_dimensions for one in (first, *others)) * 5 // 7, most))
        elif first.code in EMBEDDING_CODES:
            fewest, most = _EMBEDDING_DIMENSIONS
            count = max(fewest, min(first.length, most), first.short_dimensions)
        else:
            count = 2 * first.short_dimensions  # It is not refined, so it needs more than in a blend.
        return -(-count // 4) * 4

    def unpack(self, name: str, codes: Sequence[bytes]) -> Floats:
        return self.specs[name].metric.unpack(codes, self.specs[name].length)

    def points(self, reader: Reader, rows: Sequence[int]) -> tuple[list[int], Floats]:
        """Those of the rows that have all its features, and their vectors, scaled and joined end to end.

        The squared distance between two such points follows the blend's distance.
        """
        found, codes = reader.codes(self.features, rows)
        if not found:
            return [], np.empty((0, sum(self.specs[name].length for name in self.features)), np.float32)
        parts = [self.specs[name].metric.embed(self.unpack(name, codes[name])) for name in self.features]
        if len(parts) == 1:
            return found, parts[0]
        for part, (_, share) in zip(parts, self.shares, strict=True):
            part *= math.sqrt(share)
        return found, np.concatenate(parts, axis=1)

    def indexed_points(self, reader: Reader, rows: Sequence[int]) -> tuple[list[int], Floats]:
        """What its vector index holds: ``points``, but a row with parts comes once for each."""
        name = self.features[0]
        if not isinstance(metric := self.specs[name].metric, BestPart):
            return self.points(reader, rows)
        found, codes = reader.codes([name], rows)
        if not found:
            return self.points(reader, [])
        counts, vectors = metric.unpack_all(codes[name])
        return np.repeat(found, counts).tolist(), metric.embed(vectors)


def indexed_rankings(settings: Settings) -> list[Ranking]:
    """The blend of the default features, and then each feature alone.

    Only cosine features without parts can share an index. One whose vectors the caller gives stays out of a
    blend of picture features, since a search by a picture has no vector for it. A tuned index keeps the blend
    that it had, for examples that lack an input of the tuned feature, and for an undo.
    """
    specs, defaults = settings.specs, settings.untuned.default_weights
    cosine = {
        name: one
        for name, one in defaults.items()
        if specs[name].distance == "cosine" and not specs[name].parts
    }
    of_pictures = {name: weight for name, weight in cosine.items() if name not in settings.caller_features}
    blends = [weights for weights in (of_pictures, cosine) if len(weights) > 1][:1]
    return [Ranking.of(settings, weights) for weights in blends + [{name: 1.0} for name in specs]]


def _ranking(weights: tuple[tuple[str, float], ...], specs: Mapping[str, FeatureSpec]) -> Ranking:
    if not specs:
        raise InvalidInputError("the index has no features yet: index pictures or import vectors first")
    any_case = {name.casefold(): name for name in specs}
    weights = tuple(
        (name if name in specs else any_case.get(name.casefold(), name), weight) for name, weight in weights
    )
    for name, weight in weights:
        if name not in specs:
            raise InvalidInputError(f"the index has no feature {name!r}; it has {', '.join(specs)}")
        if not 0 <= weight < math.inf:
            raise InvalidInputError(f"the weight of {name} is {weight}, but must be finite and 0 or more")
    if not (largest := max(weight for _, weight in weights)):
        raise InvalidInputError("at least one feature needs a weight above 0")
    scaled = {name: weight / largest / specs[name].spread for name, weight in sorted(weights) if weight}
    total = sum(scaled.values())
    return Ranking(tuple((name, float(f"{share / total:.9g}")) for name, share in scaled.items()), specs)
