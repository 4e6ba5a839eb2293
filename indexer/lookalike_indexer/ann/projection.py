"""Shortens long vectors for FAISS, keeping their distances as well as it can."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lookalike_core.arrays import Floats
from lookalike_indexer.ann.int8_matrix import Int8Matrix, quantised

_LOST_DISCOUNT = 0.3
"""How much of what the projection drops from a stored vector is left out of its distances.

Plain PCA leaves it all out, which draws unusual pictures towards every query. Adding the rest back in one
more coordinate raises the share of true neighbours in a shortlist of 32 from 0.93 to 0.99.
"""
_COSINE_STRETCH = 1.5
"""Among unit vectors, a longer query has the same neighbours, and the errors in the lengths of quantised
vectors count for less. Up to this much is added: 0.984 of true neighbours are then in a shortlist of 32,
not 0.972. It is less where the vectors' mean is long, since the stretched mean only adds noise."""
_DOT_STRETCH = 100
"""From this many radii away, the nearest vectors are those with the largest dot product."""


@dataclass(frozen=True, eq=False)
class Projection:
    """Principal components, then a random rotation, so that each coordinate deserves the same few bits."""

    mean: Floats
    radius: Floats
    """(): the root mean square distance from the mean. Projected vectors are measured in this unit."""
    basis: Floats
    """(long, short)."""
    lost_axis: Floats
    """(short,): a unit vector at right angles to everything that ``basis`` gives."""
    stretch: Floats
    """(): what queries are multiplied by."""

    @classmethod
    def fit(cls, sample: Floats, dimensions: int, *, unit: bool) -> "Projection":
        """Randomised PCA of (vectors, long), which it overwrites. ``unit`` says that they have length 1."""
        random = np.random.default_rng(0)
        mean = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
        sample -= mean
        radius = np.sqrt(np.einsum("ij,ij->", sample, sample, dtype=np.float64) / len(sample)) or 1
        sample /= np.float32(radius)
        span: Floats = random.standard_normal((sample.shape[1], dimensions + 32), np.float32)
        for _ in range(2):
            span = np.linalg.qr(sample.T @ (sample @ span))[0]
        inside = sample @ span
        components = (span @ np.linalg.eigh(inside.T @ inside)[1][:, ::-1])[:, : dimensions - 1]
        rotation = np.linalg.qr(random.standard_normal((dimensions, dimensions), np.float32))[0]
        basis = np.asfortranarray(components @ rotation[: components.shape[1]] / np.float32(radius))
        stretch = 1 + _COSINE_STRETCH * (1 - mean @ mean) ** 2 if unit else 1
        return cls(mean, np.array(radius, np.float32), basis, rotation[-1], np.array(stretch, np.float32))

    def of_queries(self, points: Floats, *, by_dot: bool) -> Floats:
        """From (queries, long) points. With ``by_dot`` only their directions count."""
        if not by_dot:
            short = self._matrix.products(points - self._origin)
            return short if self._is_of_unit_vectors else _drawn_in(short)
        short = self._matrix.products(quantised(points)[0].astype(np.float32)) * self.radius
        short *= _DOT_STRETCH / np.linalg.norm(short, axis=1, keepdims=True).clip(1e-9)
        return short

    def of_stored(self, points: Floats) -> Floats:
        """From (vectors, long) points, which it overwrites."""
        points -= self.mean
        short = points @ self.basis
        lost = np.einsum("ij,ij->i", points, points) / self.radius**2 - np.einsum("ij,ij->i", short, short)
        short += np.sqrt((1 - _LOST_DISCOUNT * self.stretch) * lost.clip(0))[:, None] * self.lost_axis
        return _drawn_in(short)

    @cached_property
    def _is_of_unit_vectors(self) -> bool:
        return bool(self.stretch > 1)

    @cached_property
    def _matrix(self) -> Int8Matrix:
        return Int8Matrix(self.basis.T * self.stretch)

    @cached_property
    def _origin(self) -> Floats:
        """(1, long): the query that stretching takes to the mean."""
        return self.mean[None] / self.stretch


def _drawn_in(short: Floats) -> Floats:
    """Outliers keep just their direction, since codes and float arithmetic would lose even that."""
    lengths = np.sqrt(np.einsum("ij,ij->i", short, short, dtype=np.float64))[:, None]
    short /= (lengths / _DOT_STRETCH).clip(1)
    return short
