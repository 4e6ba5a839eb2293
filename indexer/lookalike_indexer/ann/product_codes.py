"""Product quantisation (Jégou et al., 2011): each pair of a projected vector's numbers becomes 4 bits."""

from typing import Any

import faiss
import numpy as np

from lookalike_core.arrays import Floats


def codebook_for(sample: Floats) -> Floats:
    """(16, 2). After the random rotation all pairs of numbers are alike, so one codebook serves all."""
    means = faiss.Kmeans(2, 16, niter=10, min_points_per_centroid=1, max_points_per_centroid=300)
    means.train(sample[:: len(sample) // 200 + 1].astype(np.float32).reshape(-1, 2))
    codebook: Floats = means.centroids
    return codebook


def with_codebook(quantiser: Any, codebook: Floats) -> Any:
    """Makes a ``faiss.ProductQuantizer`` use it, and returns that."""
    faiss.copy_array_to_vector(np.tile(codebook.ravel(), quantiser.M), quantiser.centroids)
    return quantiser
