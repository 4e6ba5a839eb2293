"""Random training batches: shifted, zoomed, turned and tiled views of the photos, with their labels."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import center_of_mass
from torch.nn import functional

from lookalike_core.arrays import Floats, Pixels
from lookalike_training.sampling import retoned
from lookalike_training.scene.examples import Example
from lookalike_training.scene.face_targets import face_targets
from lookalike_training.scene.light import TEACHER_FEATURES
from lookalike_vision.geometry import Box, Size
from lookalike_vision.scene_network import BLOCK, CELL, input_size

Arrays: TypeAlias = dict[str, NDArray[Any]]

# Each layer's channels, and the pixels to a side of its cells.
_LAYERS = {"attention": (1, CELL), "subject": (1, CELL), "features": (TEACHER_FEATURES, 2 * CELL)}


class Views:
    """Call it for a batch of one shape. Each layer comes with ``NAME_trust``, a weight for each cell.

    Three pictures in ten show nearly all of a photo with a recorded attention map, since where people look
    depends on the frame. Four show a subject from nearer or off centre, and three tile faces of every size.
    """

    def __init__(self, examples: Sequence[Example], area: int, batch: int) -> None:
        self._examples, self._area, self._batch = examples, area, batch
        self._shapes = np.log([example.size.width / example.size.height for example in examples])
        watched, masked = (
            np.array([name in each.layers and each.layers[name].trust == 1 for each in examples])
            for name in ("attention", "subject")
        )
        self._watched = watched * 1.0 if watched.any() else masked * 1.0
        alike = np.array([each.is_street_fashion for each in examples])
        self._subjects = (masked + ~watched * 0.5) * np.where(alike, 0.2, 1)
        # Close-ups of faces are rare in the photos, and common in people's own.
        widest = np.array([_face_widths(each).max(initial=0) for each in examples])
        known = np.array([each.faces_known for each in examples])
        self._faces = (
            known * (0.25 + np.minimum(widest / 30, 3) ** 2) * np.where(alike, 0.5, 1) * widest.any()
        )
        # The heads of animals are most often taken for faces.
        self._faces += 1.5 * (known & masked & ~watched & (widest == 0) & ~alike) * widest.any()

    def __call__(self, rng: Generator) -> Arrays:
        if rng.random() < 0.85:
            shape = self._pick(self._watched + self._subjects, rng).size
        else:
            shape = Size(round(100 * 3 ** rng.uniform(-1, 1)), 100)
        size = input_size(shape, self._area)
        kinds = (np.arange(self._batch) + rng.random()) / self._batch
        pictures = [self._picture(size, kind, rng) for kind in kinds]
        return {name: np.stack([picture[name] for picture in pictures]) for name in pictures[0]}

    def _picture(self, size: Size, kind: float, rng: Generator) -> Arrays:
        whole = Box(0, 0, *size)
        if kind < 0.3 and self._faces.any():
            tiles = [(tile, self._pick(self._faces, rng)) for tile in _tiles(whole, rng)]
            picture = _compose(size, [(box, each, _face_view(each, box.size, rng)) for box, each in tiles])
            picture["attention_trust"] *= 0.2 if len(tiles) == 1 else 0
        elif kind < 0.7 and self._subjects.any():
            example = self._pick(self._subjects, rng)
            zoom = rng.uniform(0.5, 1.2)
            view = _view(example.size, size, zoom, _place_near(example, "subject", rng), 5, rng)
            picture = _compose(size, [(whole, example, view)])
            picture["attention_trust"] *= min(zoom, 1) ** 2
        else:
            likeness = np.exp(-3 * abs(self._shapes - math.log(size.width / size.height)))
            example = self._pick(self._watched * likeness, rng)
            view = _view(example.size, size, rng.uniform(0.85, 1.15), rng.random(2), 1.5, rng)
            picture = _compose(size, [(whole, example, view)])
        return picture | {"pixels": _relit(picture["pixels"], rng)}

    def _pick(self, weights: Floats, rng: Generator) -> Example:
        return self._examples[rng.choice(len(weights), p=weights / weights.sum())]


def _tiles(box: Box, rng: Generator) -> list[Box]:
    """Cut the longer side at random, and perhaps the parts too."""
    blocks = max(box.size) // BLOCK
    if blocks < 4 or rng.random() < 0.25:
        return [box]
    cut = BLOCK * int(rng.integers(2, blocks - 1))
    if box.width >= box.height:
        parts = box._replace(width=cut), box._replace(x=box.x + cut, width=box.width - cut)
    else:
        parts = box._replace(height=cut), box._replace(y=box.y + cut, height=box.height - cut)
    return [tile for part in parts for tile in (_tiles(part, rng) if rng.random() < 0.6 else [part])]


def _view(photo: Size, tile: Size, zoom: float, place: Floats, degrees: float, rng: Generator) -> Floats:
    """The (2, 3) affine map from fractions of the tile to fractions of the photo.

    ``zoom`` is the view's side over the largest view's, and ``place`` its offset, from 0 to 1 on each axis.
    """
    ratio = tile.width / tile.height * photo.height / photo.width
    ratio = np.clip(1, ratio / 1.12, ratio * 1.12) * math.exp(rng.uniform(-0.06, 0.06))
    extent = np.minimum(1, [ratio, 1 / ratio]) * min(zoom, 1)
    centre = extent / 2 + place * (1 - extent)
    angle = math.radians(rng.normal(0, degrees))
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    linear = turn * (extent * photo * [rng.choice([-1, 1]), 1]) / np.array(photo)[:, None]
    return np.column_stack([linear, centre - linear.sum(axis=1) / 2])


def _place_near(example: Example, layer: str, rng: Generator) -> Floats:
    """A ``place`` for ``_view`` that leans towards a layer's high values, so that close views show them."""
    if layer not in example.layers or not (weights := example.layers[layer].values[0] ** 4).any():
        return rng.random(2)
    centre = np.array(center_of_mass(weights)[::-1]) / weights.shape[::-1]
    place: Floats = (2 * centre - 0.5 + rng.normal(0, 0.25, 2)).clip(0, 1)
    return place


def _face_widths(example: Example) -> Floats:
    """In pixels of the photo, and 0 for a doubtful face."""
    widths: Floats = (example.faces[:, 1, 0] - example.faces[:, 0, 0]) * example.size.width * example.sure
    return widths


def _face_view(example: Example, tile: Size, rng: Generator) -> Floats:
    """A view with one of the faces at a random size and place, as far as the photo allows."""
    if not example.sure.any():
        return _view(example.size, tile, rng.uniform(0.3, 1), _place_near(example, "attention", rng), 8, rng)
    widths = _face_widths(example).astype(np.float64) ** 2
    start, end = example.faces[rng.choice(len(widths), p=widths / widths.sum()), :2]
    widest = min(example.size.width, example.size.height * tile.width / tile.height)
    least = max(0.12, tile.width / widest / 3)  # Further in, there is only blur to see.
    zoom = (end - start)[0] * example.size.width * tile.width / (14 * 8 ** rng.random()) / widest
    place = ((start + end) / 2 + rng.normal(0, 0.12, 2)).clip(0, 1)
    return _view(example.size, tile, max(zoom, least), place, 10, rng)


def _compose(size: Size, tiles: Sequence[tuple[Box, Example, Floats]]) -> Arrays:
    picture: Arrays = {"pixels": np.empty((size.height, size.width, 3), np.uint8)}
    for name, (channels, stride) in _LAYERS.items():
        cells = size.height // stride, size.width // stride
        picture[name] = np.zeros((channels, *cells), np.float32)
        picture[f"{name}_trust"] = np.zeros(cells, np.float32)
    for box, example, view in tiles:
        picture["pixels"][_cells(box, 1)] = _warp_pixels(example, view, box.size)
        for name, layer in example.layers.items():
            where = _cells(box, _LAYERS[name][1])
            picture[f"{name}_trust"][where] = layer.trust
            picture[name][:, *where] = _warp_layer(layer.values, view, picture[name][0][where].shape)
        back = cv2.invertAffineTransform(view)
        faces = (example.faces @ back[:, :2].T + back[:, 2]) * box.size / CELL
        targets = face_targets(faces, example.sure, (box.height // CELL, box.width // CELL), view[0, 0] < 0)
        targets["face_trust"] *= example.faces_known
        for name, values in targets.items():
            empty = np.zeros((size.height // CELL, size.width // CELL, *values.shape[2:]), np.float32)
            picture.setdefault(name, empty)[_cells(box, CELL)] = values
    return picture | {name: picture[name][0] for name in ("attention", "subject")}


def _cells(box: Box, stride: int) -> tuple[slice, slice]:
    return slice(box.y // stride, box.bottom // stride), slice(box.x // stride, box.right // stride)


def _warp_pixels(example: Example, view: Floats, tile: Size) -> Pixels:
    pixels = example.pixels
    while abs(view[0, 0]) * pixels.shape[1] > 1.9 * tile.width and min(pixels.shape[:2]) > 1:
        pixels = cv2.resize(
            pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2), interpolation=cv2.INTER_AREA
        )
    scaled = view * np.array(pixels.shape[1::-1])[:, None] / [*tile, 1]
    scaled[:, 2] += scaled[:, :2].sum(axis=1) / 2 - 0.5  # OpenCV counts from the centres of pixels.
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, scaled, tile, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _warp_layer(values: Floats, view: Floats, cells: tuple[int, ...]) -> Floats:
    centred = np.column_stack([view[:, :2], view[:, :2].sum(axis=1) + 2 * view[:, 2] - 1])
    grid = functional.affine_grid(torch.tensor(centred[None]).float(), [1, 1, *cells], align_corners=False)
    source = torch.from_numpy(values)[None]
    return functional.grid_sample(source, grid, padding_mode="border", align_corners=False)[0].numpy()


def _relit(pixels: Pixels, rng: Generator) -> Pixels:
    """Change gamma, exposure and tint a little; now and then take the colour away."""
    if rng.random() < 0.06:
        pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return retoned(rng, pixels, gamma=0.2, exposure=0.08, tint=0.03)
