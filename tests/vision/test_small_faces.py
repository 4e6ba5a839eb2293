import cv2
import numpy as np

from lookalike_vision.decoding import decode
from lookalike_vision.models import Models


def test_a_face_that_one_pass_doubts_is_found_by_a_second_look(samples):
    """One pass alone finds none of these."""
    models, portrait = Models.find(), decode(samples / "astronaut.png").pixels
    for side in (140, 160, 180):
        pixels = cv2.resize(decode(samples / "grass.png").pixels, (800, 600))
        pixels[300 : 300 + side, 500 : 500 + side] = cv2.resize(
            portrait, (side, side), interpolation=cv2.INTER_AREA
        )
        [face] = models.see(pixels).faces * (800, 600, 800, 600)
        np.testing.assert_allclose((face[:2] + face[2:]) / 2, (500 + 0.44 * side, 300 + 0.23 * side), atol=6)
