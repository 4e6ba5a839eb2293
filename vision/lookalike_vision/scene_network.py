"""Runs the scene network: one pass for attention, the subject, faces and what the picture shows.

The ONNX file takes ``pixels``, uint8 RGB (1, rows, columns, 3), and gives four arrays with a value for each
cell of 8 x 8 pixels: ``attention`` (peak 1), ``subject`` and ``face`` (probabilities), each (1, rows,
columns), and ``points``, (1, rows, columns, 7, 2): x and y of a face's two corners and five landmarks, in
cells from the cell's centre. A fifth output, ``content``, (1, CONTENT_LENGTH), is an embedding of the whole
picture; older files lack it. The file's ``area`` property is the number of pixels that it expects.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from lookalike_core import limits
from lookalike_core.arrays import Floats, Pixels
from lookalike_core.errors import UnavailableError
from lookalike_vision.geometry import RelativeBox, Size
from lookalike_vision.ground import bare_ground, ground_color
from lookalike_vision.network import Network
from lookalike_vision.scene import MOST_FACES, Scene
from lookalike_vision.shrinking import shrink, size_of

CELL = 8
BLOCK = 32
"""The network's coarsest stride: each side of its input is a multiple."""
_FACE_THRESHOLD, _DOUBTFUL_FACE_THRESHOLD = 0.5, 0.3
CONTENT_LENGTH = 320

_LONGEST_ASPECT = 5.0
_SAME_FACE_OVERLAP = 0.3


class Analysis(NamedTuple):
    """All that one pass of the network gives."""

    scene: Scene
    """Exactly as it will be once stored."""
    content: Floats | None
    """(CONTENT_LENGTH,), not yet of unit length. None from a network without that output."""


def has_content(network: Network) -> bool:
    """Whether the network gives the embedding that the feature ``content`` stores."""
    return [(port.name, port.shape[-1]) for port in network.outputs[4:]] == [("content", CONTENT_LENGTH)]


def see(network: Network, pixels: Pixels) -> Scene:
    """The scene in uint8 RGB (height, width, 3) of any size, exactly as it will be once stored."""
    return analyse(network, pixels).scene


def analyse(network: Network, pixels: Pixels) -> Analysis:
    """Run the network once on uint8 RGB (height, width, 3) of any size.

    Raises:
        UnavailableError: The file is not a scene model.
    """
    if "area" not in network.metadata:
        raise UnavailableError(f"{network.path.name} is not a scene model: make one with the scene trainer")
    size = input_size(size_of(pixels), int(network.metadata["area"]))
    seen = shrink(pixels, size)
    outputs = network.run(pixels=seen[None])
    attention, subject, face, points, *content = (output[0] for output in outputs)
    found = _faces(face, points, _FACE_THRESHOLD)
    doubtful = None
    if not len(found) and len(weak := _faces(face, points, _DOUBTFUL_FACE_THRESHOLD)):
        left, top, right, bottom = weak[0, :2].ravel().tolist()
        doubtful = left, top, right, bottom
    attention, subject = (cv2.convertScaleAbs(values, alpha=255) for values in (attention, subject))
    boxes, landmarks = found[:, :2].reshape(-1, 4), found[:, 2:]
    scene = Scene(attention, subject, boxes, landmarks, foreground=_foreground(seen), doubtful_face=doubtful)
    return Analysis(scene.rounded(), content[0] if content else None)


def attention_map(scene: Scene, size: Size) -> Pixels:
    """Attention as a smooth grey picture, uint8 (height, width)."""
    limits.require_between("the pixel count of the map", size.width * size.height, 1, limits.PICTURE_PIXELS)
    return cv2.resize(scene.attention, size, interpolation=cv2.INTER_CUBIC)


def input_size(picture: Size, area: int) -> Size:
    """The size in whole blocks that is nearest to ``area`` pixels in the picture's shape."""
    blocks = area / BLOCK**2
    aspect = min(max(picture) / min(picture), _LONGEST_ASPECT)
    short = max(1, round(math.sqrt(blocks / aspect)))
    long = max(short, int(blocks / short))
    width, height = (long, short) if picture.width >= picture.height else (short, long)
    return Size(width * BLOCK, height * BLOCK)


def _foreground(pixels: Pixels) -> RelativeBox | None:
    """The bounds of all that is not the colour of the border, or None if the border has no one colour."""
    if (ground := ground_color(pixels)) is None:
        return None
    ink = cv2.bitwise_not(bare_ground(pixels, ground))
    x, y, width, height = cv2.boundingRect(ink)
    rows, columns = pixels.shape[:2]
    # A pixel more on each side takes in a faint edge that shrinking has thinned out.
    left, right = max(0, x - 1) / columns, min(columns, x + width + 1) / columns
    return (left, max(0, y - 1) / rows, right, min(rows, y + height + 1) / rows) if width else None


def _faces(probability: Floats, points: Floats, threshold: float) -> Floats:
    """(faces, 7, 2) fractions of the picture's sides, the largest face first."""
    rows, columns = np.nonzero(probability >= threshold)
    if not rows.size:
        return np.empty((0, 7, 2), np.float32)
    centres = np.stack([columns, rows], axis=1) + 0.5
    boxes = (points[rows, columns] + centres[:, None]) / probability.shape[::-1]
    starts, ends = boxes[:, 0], boxes[:, 1]
    areas = (ends - starts).prod(axis=1)
    shared = (np.minimum(ends[:, None], ends) - np.maximum(starts[:, None], starts)).clip(0).prod(axis=2)
    same = shared > _SAME_FACE_OVERLAP * np.minimum(areas[:, None], areas)
    # Weighted non-maximum suppression: a face is the mean of the boxes that overlap the likeliest one.
    unused = probability[rows, columns]
    faces = []
    while unused[likeliest := unused.argmax()]:
        agreeing = unused * same[likeliest]
        faces.append(agreeing @ boxes.reshape(-1, 14) / agreeing.sum())
        unused -= agreeing
        unused[likeliest] = 0
    faces.sort(key=lambda face: (face[0] - face[2]) * (face[3] - face[1]))
    return np.array(faces[:MOST_FACES]).reshape(-1, 7, 2).clip(0, 1)
