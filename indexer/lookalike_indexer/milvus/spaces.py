"""The vector fields from which Milvus takes candidates. Their exact distances come from the stored codes.

All features under the cosine or the dot product lie end to end in one field. A query scales its slots, so one
inner product gives any blend of them. If all are cosines, the stored points have one length, so Euclidean
distance gives the same order. It is then used, since Milvus's 8-bit codes disturb it far less among close
vectors. Each other feature needs a field of its own, and a derived one gets one, since it ranks alone.

Long vectors are shortened by a fixed random projection. That takes more dimensions than principal components
would, but needs no training, so it can't go stale as an index grows from ten pictures to a billion.
"""

import hashlib
import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

import msgspec
import numpy as np

from lookalike_core.arrays import Floats
from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_indexer.ann.ranking import Ranking
from lookalike_indexer.milvus import limits
from lookalike_indexer.schema.settings import FeatureSpec, Settings
from lookalike_vision.features.metrics import unit

FIELD_PREFIX = "vector"

_MOST_DIMENSIONS = 2_048
_HISTOGRAM_DIMENSIONS = 192
_SIGNAL_TO_NOISE = 2.2
"""A cosine in d random dimensions errs by about 1 / sqrt(d). A feature's spread is this many times that."""
_LEADING_INFLUENCE, _LEADING_DIMENSIONS = 0.4, 6
"""A feature with this much influence in the default ranking gets so many times the dimensions."""


class Slot(msgspec.Struct, frozen=True):
    """One feature's place in a vector field."""

    feature: str
    dimensions: int
    scale: float
    """What its stored vectors are multiplied by, so that Milvus's lists follow the default ranking."""


class Space(msgspec.Struct, frozen=True):
    """One vector field."""

    field: str
    metric: str
    """Milvus's name for it: ``IP`` or ``L2``."""
    slots: tuple[Slot, ...] = msgspec.field(name="parts")
    by_part: bool = False
    """Whether its one feature has several vectors for a record. Milvus takes one for an entity, so the field
    is then in a collection of its own, with an entity for each."""

    def collection(self, edition: str) -> str:
        return f"{edition}_{self.field}" if self.by_part else edition

    @property
    def dimensions(self) -> int:
        return max(2, sum(slot.dimensions for slot in self.slots))  # Milvus allows no fewer.

    def stored_points(self, settings: Settings, codes: Sequence[Mapping[str, bytes]]) -> Floats:
        """(records, dimensions), from each record's codes."""
        points, start = np.zeros((len(codes), self.dimensions), np.float32), 0
        for slot in self.slots:
            spec = settings.specs[slot.feature]
            points[:, start] = slot.scale  # So a record that lacks the feature still has the usual length.
            if having := [place for place, held in enumerate(codes) if slot.feature in held]:
                vectors = spec.metric.unpack([codes[place][slot.feature] for place in having], spec.length)
                short = _shortened(spec.metric.embed(vectors), spec, slot.dimensions)
                points[having, start : start + slot.dimensions] = slot.scale * short
            start += slot.dimensions
        return points

    def part_points(self, settings: Settings, code: bytes) -> Floats:
        """(parts, dimensions), from one record's code."""
        [slot] = self.slots
        metric = settings.with_parts[slot.feature]
        points = _shortened(
            metric.embed(metric.parts(code).vectors), settings.specs[slot.feature], slot.dimensions
        )
        return np.pad(points, ((0, 0), (0, self.dimensions - slot.dimensions)))

    def query_point(self, ranking: Ranking, centres: Mapping[str, Floats]) -> Floats:
        """(dimensions,), from a search's ``QueryPoint``."""
        point, start, shares = np.zeros(self.dimensions, np.float32), 0, dict(ranking.shares)
        for slot in self.slots:
            if slot.feature in centres:
                spec = ranking.specs[slot.feature]
                factor = shares.get(slot.feature, 1) / slot.scale if _is_product(spec) else slot.scale
                short = _shortened(centres[slot.feature], spec, slot.dimensions)
                point[start : start + slot.dimensions] = factor * short[0]
            start += slot.dimensions
        if not _is_product(ranking.specs[self.slots[0].feature]):
            return point
        # A longer query has the same neighbours, and errors in the stored points' lengths count for less. A
        # ranking by a minor feature needs that, since the errors come from the major ones.
        return unit(point) / np.float32(max(self.agreement(ranking), 0.1) ** 3)

    def relative_error(self, ranking: Ranking) -> float:
        """An estimate of the error in its distances for a ranking, divided by their spread."""
        errors = dict.fromkeys(ranking.features, 1 / _SIGNAL_TO_NOISE)
        for slot in self.slots:
            if (spec := ranking.specs[slot.feature]).length == slot.dimensions:
                errors[slot.feature] = 0
            elif spec.distance == "cosine":
                errors[slot.feature] = slot.dimensions**-0.5 / spec.spread
        return sum(influence * errors[feature] for feature, influence in ranking.influences.items())

    def agreement(self, ranking: Ranking) -> float:
        """From 0 to 1: how well the order of the stored points agrees with a ranking's."""
        influences = np.array([slot.scale**2 * ranking.specs[slot.feature].spread for slot in self.slots])
        asked = np.array([ranking.influences.get(slot.feature, 0) for slot in self.slots])
        return float(np.sqrt(influences / influences.sum() * asked).sum())


def spaces_for(settings: Settings) -> tuple[Space, ...]:
    """The vector fields of a new edition. Features past Milvus's limit on fields can't be searched by."""
    if not (specs := settings.specs):
        raise InvalidInputError("the index has no features yet: index pictures or import vectors first")
    specs = {name: spec for name, spec in specs.items() if not spec.parts}
    defaults, blended = settings.untuned.default_weights, settings.untuned.specs.keys() & specs.keys()
    weights = {name: defaults.get(name) or max(defaults.values()) / 2 for name in blended}
    shares = {
        name: weights[name] / spec.spread
        for name, spec in specs.items()
        if name in blended and _is_product(spec)
    }
    blend = tuple(
        Slot(name, _dimensions(settings, name), math.sqrt(share / sum(shares.values())))
        for name, share in shares.items()
    )
    others = sorted(
        specs.keys() - shares.keys(),
        key=lambda name: (name in blended, -defaults.get(name, 0), name == "histogram", name),
    )
    blend_metric = "IP" if any(specs[name].distance == "dot" for name in shares) else "L2"
    groups = [(blend_metric, blend)] if blend else []
    groups += [("L2", (Slot(name, _dimensions(settings, name), 1),)) for name in others]
    groups = groups[: limits.VECTOR_FIELDS] or [("L2", ())]  # Every collection needs a vector.
    found = tuple(Space(f"{FIELD_PREFIX}{place}", *group) for place, group in enumerate(groups))
    for place, name in enumerate(settings.with_parts, len(found)):
        slot = Slot(name, _dimensions(settings, name), 1)
        metric = "IP" if settings.specs[name].distance == "dot" else "L2"
        found += (Space(f"{FIELD_PREFIX}{place}", metric, (slot,), by_part=True),)
    if found[0].dimensions > limits.DIMENSIONS:
        raise UnavailableError(
            f"the features need {found[0].dimensions:,} dimensions, and Milvus allows {limits.DIMENSIONS:,}"
        )
    return found


def _is_product(spec: FeatureSpec) -> bool:
    return spec.distance in ("cosine", "dot")


def _dimensions(settings: Settings, feature: str) -> int:
    spec = settings.specs[feature]
    if spec.source != "built_in" or spec.parts:
        enough = spec.length
    elif spec.distance == "chi_squared":
        enough = _HISTOGRAM_DIMENSIONS
    else:
        leads = Ranking.of(settings.untuned).influences.get(feature, 0) >= _LEADING_INFLUENCE
        enough = (
            32 * math.ceil((_SIGNAL_TO_NOISE / spec.spread) ** 2 / 32) * (_LEADING_DIMENSIONS if leads else 1)
        )
    return min(spec.length, enough, _MOST_DIMENSIONS)


def _shortened(vectors: Floats, spec: FeatureSpec, dimensions: int) -> Floats:
    """Project vectors to fewer dimensions. Keeping their lengths cuts the error between near ones."""
    if dimensions == spec.length:
        return vectors
    short = vectors @ _signs(spec.length, dimensions)
    lengths = np.linalg.norm(vectors, axis=1) / np.linalg.norm(short, axis=1).clip(1e-20)
    scaled: Floats = short * lengths[:, None]
    return scaled


@lru_cache(maxsize=16)
def _signs(length: int, dimensions: int) -> Floats:
    """(length, dimensions) of 1 and -1. A hash makes them, since NumPy's generators may change."""
    stream = hashlib.shake_128(b"lookalike %d %d" % (length, dimensions)).digest(length * dimensions // 8 + 1)
    bits = np.unpackbits(np.frombuffer(stream, np.uint8), count=length * dimensions)
    return bits.reshape(length, dimensions).astype(np.float32) * 2 - 1
