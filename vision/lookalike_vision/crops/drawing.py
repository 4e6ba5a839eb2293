"""Draws what the scene network saw, and the chosen crops, over the picture."""

from collections.abc import Sequence
from itertools import cycle

import cv2
import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_vision.crops.options import Crop
from lookalike_vision.geometry import Size
from lookalike_vision.scene import Scene
from lookalike_vision.scene_network import attention_map
from lookalike_vision.shrinking import size_of

_FACE_COLOR = (255, 255, 255)
_CROP_COLORS = ((0, 230, 118), (0, 176, 255), (255, 64, 129), (255, 234, 0))
_HEAT_OPACITY = 0.6


def draw_overlay(pixels: Pixels, scene: Scene, size: Size, crops: Sequence[Crop] = ()) -> Pixels:
    """RGB ``pixels`` under the heat map, with faces in white and each crop in a colour of its own.

    ``size`` is the full picture's, which the crops refer to. ``pixels`` may be a reduced copy.
    """
    shown = size_of(pixels)
    attention = attention_map(scene, shown)
    heat = cv2.cvtColor(cv2.applyColorMap(attention, cv2.COLORMAP_TURBO), cv2.COLOR_BGR2RGB)
    opacity = np.sqrt(attention.astype(np.float32) / 255) * _HEAT_OPACITY
    drawn = cv2.blendLinear(pixels, heat, 1 - opacity, opacity)

    line = max(1, round(max(shown) / 500))
    for face, landmarks in zip(scene.faces, scene.landmarks, strict=True):
        start, end = (face.reshape(2, 2) * shown).astype(int).tolist()
        cv2.rectangle(drawn, start, end, _FACE_COLOR, line)
        for point in (landmarks * shown).astype(int).tolist():
            cv2.circle(drawn, point, line, _FACE_COLOR, cv2.FILLED)
    for crop, color in zip(crops, cycle(_CROP_COLORS)):
        corners = np.array([crop.box[:2], (crop.box.right - 1, crop.box.bottom - 1)]) * shown // size
        cv2.rectangle(drawn, corners[0].tolist(), corners[1].tolist(), color, 2 * line)
    return drawn
