"""Local features, and the placement of one picture in another that most of them agree on."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_vision.geometry import Size
from lookalike_vision.shrinking import shrink, size_of

_AREA = 280 * 210
_PATCH = 23
_RATIO = 0.87
"""A match counts if its Hamming distance is below this share of the next best one's."""
_REACH = 0.012
"""Of the picture's diagonal, how far a matched point may lie from where the placement puts it."""
_LEAST_INLIERS = 5


class Keypoints(NamedTuple):
    places: Floats
    """float32 (points, 2): x and y in the picture."""
    descriptors: Floats
    """float32 (points, 256): ORB's bits as -1 and 1, so that one matrix product compares all with all."""
    size: Size

    @classmethod
    def of(cls, grey: Pixels, count: int) -> "Keypoints":
        """ORB on a working copy of fixed area. It takes a fifth of the time of SIFT."""
        size = size_of(grey)
        scale = min(math.sqrt(_AREA / grey.size), 1_000 / max(size))
        working = Size(*(max(_PATCH * 2, round(side * scale)) for side in size))
        # Evened out, dim parts get their share of the points beside a bright caption.
        evened = cv2.createCLAHE(2.0, (4, 4)).apply(shrink(grey, working))
        orb = cv2.ORB.create(count, 1.26, 6, _PATCH // 2 + 2, patchSize=_PATCH, fastThreshold=12)
        points, bits = orb.detectAndCompute(evened, None)
        if not points:
            return cls(np.empty((0, 2), np.float32), np.empty((0, 256), np.float32), size)
        places = np.add(cv2.KeyPoint.convert(points), 0.5) * np.divide(size, working) - 0.5
        return cls(
            places.astype(np.float32), np.unpackbits(bits.view(np.uint8), axis=1) * np.float32(2) - 1, size
        )


def placement(query: Keypoints, stored: Keypoints) -> Floats | None:
    """The (3, 3) shift, turn and scale from query to stored pixels that RANSAC finds."""
    if min(len(query.places), len(stored.places)) < _LEAST_INLIERS:
        return None
    agreements = stored.descriptors @ query.descriptors.T
    rows, nearest = np.arange(len(agreements)), agreements.argmax(axis=1)
    best = 256 - agreements[rows, nearest]
    agreements[rows, nearest] = -256
    clear = np.flatnonzero(best < _RATIO * (256 - agreements.max(axis=1)))
    clear = clear[best[clear].argsort()]
    # Many points that chose the same one would agree on a placement that shrinks the picture to a dot.
    clear = clear[np.unique(nearest[clear], return_index=True)[1]]
    if len(clear) < _LEAST_INLIERS:
        return None
    matrix, inliers = cv2.estimateAffinePartial2D(
        query.places[nearest[clear]],
        stored.places[clear],
        ransacReprojThreshold=_REACH * math.hypot(*stored.size),
        maxIters=400,
    )
    return np.vstack([matrix, [0, 0, 1]]) if inliers.sum() >= _LEAST_INLIERS else None
