"""The objects that the teachers found in one photo, and the file in which they are kept."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lookalike_core.arrays import Floats
from lookalike_training.files import written_whole


@dataclass(frozen=True, eq=False)
class Instances:
    """Detections. Only the first ``len(masks)`` have a mask."""

    names: NDArray[np.str_]
    """(objects,): COCO's class names."""
    scores: Floats
    """(objects,): the detector's confidence."""
    boxes: Floats
    """(objects, 4): left, top, right and bottom in fractions of the photo."""
    masks: NDArray[np.bool_]
    """(masked objects, height, width)."""
    qualities: Floats
    """(masked objects,): the segmenter's own estimate of each mask's IoU."""

    def save(self, path: Path) -> None:
        with written_whole(path) as file:
            np.savez_compressed(file, **vars(self))

    @classmethod
    def load(cls, path: Path) -> "Instances":
        with np.load(path) as arrays:
            return cls(**arrays)
