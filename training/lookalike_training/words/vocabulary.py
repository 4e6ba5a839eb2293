"""Visual words by k-means, each with a whitening of the descriptors that fall to it."""

import numpy as np
import torch
from scipy.cluster.vq import kmeans2
from torch import Tensor, nn
from torch.nn import functional

from lookalike_core.arrays import Floats
from lookalike_vision.features.words import WORD_COUNT, WORD_LENGTH

_CLUSTERED_LENGTH = 48


class Vocabulary(nn.Module):
    def __init__(self, descriptors: Floats) -> None:
        """Learn from (descriptors, length)."""
        super().__init__()
        # Half a whitening spreads the descriptors more evenly over the words.
        space = whitening(descriptors, _CLUSTERED_LENGTH, 0.25)
        centres = kmeans2(descriptors @ space, WORD_COUNT, minit="points", rng=np.random.default_rng(0))[0]
        planes, offsets = space @ centres.T, np.square(centres).sum(axis=1) / 2
        words = (descriptors @ planes - offsets).argmax(axis=1)
        members = [descriptors[words == word] for word in range(WORD_COUNT)]
        means = [one.mean(axis=0) for one in members]
        axes = [whitening(one, WORD_LENGTH, 0.5) for one in members]
        self.planes, self.offsets, self.means, self.axes = (
            nn.Parameter(torch.tensor(np.array(one, np.float32)), requires_grad=False)
            for one in (planes, offsets, means, axes)
        )

    def forward(self, descriptors: Tensor, weights: Tensor) -> Tensor:
        """From the results of ``keypoints`` to (WORD_COUNT * WORD_LENGTH,)."""
        words = (descriptors @ self.planes - self.offsets).argmax(1)
        residuals = functional.normalize(descriptors - self.means[words])
        sums = ((words == torch.arange(WORD_COUNT)[:, None]) * weights) @ residuals
        parts = (sums[:, None] @ self.axes)[:, 0]
        # A repeated texture fills one word, and must not outweigh the others.
        damped: Tensor = parts / (parts.square().sum(1, keepdim=True) + 1e-12) ** 0.25
        return damped.flatten()


def whitening(points: Floats, length: int, power: float) -> Floats:
    """The main axes as columns, each divided by a power of its variance."""
    variances, axes = np.linalg.eigh(np.cov(points.T))
    scaled: Floats = (axes[:, -length:] / variances[-length:] ** power).astype(np.float32)
    return scaled
