"""What the scene network saw in a picture, small enough to store with its record."""

from dataclasses import dataclass

from lookalike_vision.arrays import Floats, Pixels


@dataclass(frozen=True, eq=False)
class Scene:
    """Maps are stretched over the whole upright picture; coordinates are fractions of its sides."""

    attention: Pixels
    """uint8 (rows, columns), peak 255: where people look."""
    subject: Pixels
    """uint8, the shape of ``attention``: the chance that a cell belongs to the subject, times 255."""
    faces: Floats
    """(faces, 4) left, top, right, bottom; the largest face first."""
    landmarks: Floats
    """(faces, 5, 2) x, y of the eyes, the nose and the mouth's corners, the picture's left first."""
