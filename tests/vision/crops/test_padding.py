import cv2
import numpy as np
import pytest

from lookalike_vision.crops import CropOptions, choose_crops
from lookalike_vision.decoding import decode
from lookalike_vision.geometry import Size
from lookalike_vision.models import Models
from lookalike_vision.scene import Scene


@pytest.mark.parametrize("method", ["largest", "zoom"])
@pytest.mark.parametrize("ground", [(255, 255, 255), (10, 10, 40)])
@pytest.mark.parametrize("turns", [0, 1])
def test_padding_keeps_all_of_a_logo(method, ground, turns):
    pixels = np.full((200, 900, 3), ground, np.uint8)
    cv2.circle(pixels, (80, 100), 60, (255, 0, 0), -1)
    cv2.putText(pixels, "ACME Corporation", (160, 125), 0, 2.4, (120, 120, 160), 3)
    pixels = np.rot90(pixels, turns).copy()
    x, y, width, height = cv2.boundingRect(np.uint8((pixels != ground).any(axis=2)))
    scene = Scene.from_bytes(Models.find().see(pixels).to_bytes())
    box = choose_crops(scene, Size(*pixels.shape[1::-1]), [(1, 1)], CropOptions(method=method, pad=True))[
        0
    ].box
    assert box.x <= x and box.y <= y and box.right >= x + width and box.bottom >= y + height


def test_a_photo_has_no_plain_ground(samples):
    assert Models.find().see(decode(samples / "coffee.png").pixels).foreground is None
