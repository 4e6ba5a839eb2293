"""The largest crops of many pictures at once, from their scenes' profiles."""

from collections.abc import Sequence

import numpy as np

from lookalike_vision.arrays import Floats
from lookalike_vision.geometry import Box, Size
from lookalike_vision.scene import Scene

_CELLS = 32


class Profiles:
    def __init__(self, scenes: Sequence[Scene]) -> None:
        import cv2

        maps = np.array(
            [[cv2.resize(m, (_CELLS, _CELLS)) for m in (s.attention, s.subject)] for s in scenes], np.float32
        )
        maps += 0.01
        worth = (maps / maps.sum(axis=(2, 3), keepdims=True)).mean(axis=1)
        self.sums = np.zeros((len(scenes), 2, _CELLS + 1))
        self.sums[:, 0, 1:] = worth.sum(axis=1).cumsum(axis=1)
        self.sums[:, 1, 1:] = worth.sum(axis=2).cumsum(axis=1)
        self.face_spans = np.zeros((len(scenes), 2))

    def kept(self, fractions: Floats) -> Floats:
        lengths = np.rint(fractions * _CELLS).astype(int).clip(1)
        return np.stack([(self.sums[..., k:] - self.sums[..., :-k]).max(axis=2) for k in lengths], axis=2)

    def crops(self, sizes: Sequence[Size], shapes: Sequence[Size]) -> list[Box]:
        boxes = []
        for sums, size, shape in zip(self.sums, sizes, shapes, strict=True):
            scale = min(size.width / shape.width, size.height / shape.height)
            width, height = max(1, round(shape.width * scale)), max(1, round(shape.height * scale))
            axis = int(height < size.height)
            length, side = (width, height)[axis], size[axis]
            starts = np.linspace(0, side - length, 17)
            edges = np.linspace(0, side, _CELLS + 1)
            held = np.interp(starts + length, edges, sums[axis]) - np.interp(starts, edges, sums[axis])
            at = round(starts[held.argmax()])
            boxes.append(Box(0, at, width, height) if axis else Box(at, 0, width, height))
        return boxes
