import numpy as np
import pytest

from lookalike_vision.scene import Scene


@pytest.fixture(scope="session")
def scene_of():
    """Makes a scene whose subject is a box of fractions (left, top, right, bottom)."""

    def make(subject=(0.25, 0.25, 0.75, 0.75), faces=()):
        left, top, right, bottom = (round(32 * edge) for edge in subject)
        cells = np.zeros((32, 32), np.uint8)
        cells[top:bottom, left:right] = 255
        return Scene(cells, cells, np.reshape(faces, (-1, 4)), np.zeros((len(faces), 5, 2)))

    return make
