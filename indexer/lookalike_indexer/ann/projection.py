"""Shortens long vectors for FAISS, keeping their distances as well as it can."""

from dataclasses import dataclass

import numpy as np

from lookalike_vision.arrays import Floats

_LOST_SHARE = 0.7
"""How much of what the projection drops from a stored vector is added to its distances.

Plain PCA drops it all, which draws unusual pictures towards every query. Adding it back in one more
coordinate raises the share of true neighbours in a shortlist of 32 from 0.93 to 0.99.
"""


@dataclass(frozen=True, eq=False)
class Projection:
    """Principal components, then a random rotation, so that each coordinate deserves the same few bits."""

    mean: Floats
    basis: Floats
    """(long, short), column by column: a single query goes through that twice as fast."""
    lost_axis: Floats
    """(short,): a unit vector at right angles to everything that ``basis`` gives."""

    @classmethod
    def fit(cls, sample: Floats, dimensions: int) -> "Projection":
        """Randomised PCA of (vectors, long), which it overwrites."""
        random = np.random.default_rng(0)
        mean = sample.mean(axis=0)
        sample -= mean
        span: Floats = random.standard_normal((sample.shape[1], dimensions + 32), np.float32)
        for _ in range(2):
            span = np.linalg.qr(sample.T @ (sample @ span))[0]
        inside = sample @ span
        components = (span @ np.linalg.eigh(inside.T @ inside)[1][:, ::-1])[:, : dimensions - 1]
        rotation = np.linalg.qr(random.standard_normal((dimensions, dimensions), np.float32))[0]
        return cls(mean, np.asfortranarray(components @ rotation[: components.shape[1]]), rotation[-1])

    def of_queries(self, points: Floats) -> Floats:
        return (points - self.mean) @ self.basis

    def of_stored(self, points: Floats) -> Floats:
        """It overwrites ``points``."""
        points -= self.mean
        short = points @ self.basis
        lost = np.einsum("ij,ij->i", points, points) - np.einsum("ij,ij->i", short, short)
        short += np.sqrt(_LOST_SHARE * lost.clip(0))[:, None] * self.lost_axis
        return short
