"""What each cell of the face head should say."""

import numpy as np

from lookalike_core.arrays import Floats

_LEAST_WIDTH = 0.9
"""In cells. A narrower face is a few pixels of blur, and is neither taught nor penalised."""
_MIRRORED = [0, 1, 3, 2, 4, 6, 5]


def face_targets(faces: Floats, sure: Floats, cells: tuple[int, int], mirrored: bool) -> dict[str, Floats]:
    """Targets for (faces, 7, 2) corners and landmarks, in cells, that may have been turned or mirrored.

    ``face`` falls from 1 around each face's centre, ``face_trust`` is 0 on doubtful faces, ``points`` are
    offsets from each cell's centre, and ``points_trust`` sums to 1 over each face.
    """
    centres = np.stack(np.meshgrid(np.arange(cells[1]), np.arange(cells[0])), axis=-1) + 0.5
    chance, trust, weights = np.zeros(cells), np.ones(cells), np.zeros(cells)
    points = np.zeros((*cells, 7, 2))
    for face, certain in zip(faces[:, _MIRRORED] if mirrored else faces, sure, strict=True):
        middle, extent = face[:2].mean(axis=0), abs(face[1] - face[0])
        outside = np.maximum(extent / 2 - np.minimum(middle, cells[::-1] - middle), 0) / extent
        if outside.max() >= 1:
            continue
        distance = np.square((centres - middle) / np.maximum(0.2 * extent, 0.6)).sum(axis=-1)
        if not certain or extent[0] < _LEAST_WIDTH or outside.max() > 0.3:
            trust[distance < 6] = 0
            continue
        bump = np.exp((distance.min() - distance) / 2)
        own = (bump > chance) & (bump > 0.2)
        chance = np.maximum(chance, np.minimum(1, 1.3 * bump) * (bump > 0.05))
        upright = np.vstack([middle - extent / 2, middle + extent / 2, face[2:]])
        points[own] = upright - centres[own, None]
        weights[own] = bump[own] / bump[own].sum()
    trust[chance > 0.5] = 1
    return {"face": chance, "face_trust": trust, "points": points, "points_trust": weights}
