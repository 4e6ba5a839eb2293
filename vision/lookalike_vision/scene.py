"""What the scene network saw in a picture, small enough to store with its record."""

import threading
from dataclasses import dataclass

import numpy as np
import zstandard

from lookalike_core.arrays import Floats, Pixels
from lookalike_vision.geometry import Box, RelativeBox

MOST_FACES = 16
"""A scene holds the largest faces, up to this many."""

_NO_BOX = (0.0, 0.0, 0.0, 0.0)

# A stored cell is one byte: five bits of attention, on a square-root scale, and three of subject.
_BYTES = np.arange(256)
_ATTENTION_OF = np.rint(255 * ((_BYTES >> 3) / 31) ** 2).astype(np.uint8)
_SUBJECT_OF = np.rint(255 * (_BYTES & 7) / 7).astype(np.uint8)
_ATTENTION_BITS = np.rint(31 * np.sqrt(_BYTES / 255)).astype(np.uint8) << 3
_SUBJECT_BITS = np.rint(7 * _BYTES / 255).astype(np.uint8)


class _Decompressors(threading.local):
    """One for each thread, since making one takes longer than decompressing a scene."""

    def __init__(self) -> None:
        self.own = zstandard.ZstdDecompressor()


_decompressors = _Decompressors()


@dataclass(frozen=True, eq=False)
class Scene:
    """Maps are stretched over the whole upright picture; coordinates are fractions of its sides."""

    attention: Pixels
    """uint8 (rows, columns), peak 255: where people look."""
    subject: Pixels
    """uint8, the shape of ``attention``: the probability that a cell belongs to the subject, times 255."""
    faces: Floats
    """(faces, 4) left, top, right, bottom; the largest face first."""
    landmarks: Floats
    """(faces, 5, 2) x, y of the eyes, the nose and the mouth's corners, the picture's left first."""
    focus: Box | None = None
    """In pixels of the full-size picture: a thing to show before all else, such as the part that a search
    matched. It is not stored."""
    foreground: RelativeBox | None = None
    """On a ground of one colour, as a logo or a chart has, the bounds of all that differs from it."""
    doubtful_face: RelativeBox | None = None
    """Without ``faces``, what may yet be one: a profile, a far face or an animal's. Crops hold it whole."""

    def rounded(self) -> "Scene":
        """With no more precision than is stored."""
        return self._of(*self._stored())

    def to_bytes(self) -> bytes:
        """Compressed: two bytes of shape, the cells delta-coded, 28 bytes a face, and 8 a further box."""
        cells, points = self._stored()
        steps = np.diff(cells.ravel(), prepend=np.uint8(0))
        return zstandard.compress(bytes(cells.shape) + steps.tobytes() + points.tobytes(), 1)

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Scene":
        plain = _decompressors.own.decompress(stored)
        rows, columns = plain[:2]
        cells = np.add.accumulate(np.frombuffer(plain, np.uint8, rows * columns, 2), dtype=np.uint8)
        return cls._of(cells.reshape(rows, columns), np.frombuffer(plain[2 + cells.size :], "<f2"))

    def _stored(self) -> tuple[Pixels, Floats]:
        cells = _ATTENTION_BITS.take(self.attention) | _SUBJECT_BITS.take(self.subject)
        faces = np.concatenate([self.faces, self.landmarks.reshape(-1, 10)], axis=1)
        boxes = (
            (*(self.foreground or _NO_BOX), *self.doubtful_face) if self.doubtful_face else self.foreground
        )
        return cells, np.append(faces, boxes or ()).astype("<f2")

    @classmethod
    def _of(cls, cells: Pixels, points: Floats) -> "Scene":
        end = len(points) - len(points) % 14
        boxes = tuple(points[end:].tolist())
        foreground, doubtful = (box if any(box) else None for box in (boxes[:4], boxes[4:]))
        points = points[:end].astype(np.float32).reshape(-1, 7, 2)
        faces = points[:, :2].reshape(-1, 4)
        attention, subject = _ATTENTION_OF.take(cells), _SUBJECT_OF.take(cells)
        return cls(attention, subject, faces, points[:, 2:], None, foreground, doubtful)
