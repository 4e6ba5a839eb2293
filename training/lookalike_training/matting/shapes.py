"""Draws shapes whose alpha is known exactly, and the rough masks that a segmenter would give for them."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from lookalike_core.arrays import Floats, Ints, Pixels
from lookalike_vision.geometry import Size
from lookalike_vision.masks.segmentation import as_probability
from lookalike_vision.masks.trimap import UNKNOWN, ramp
from lookalike_vision.morphology import local_range

SIDE = 224
_FINE = 3
"""Shapes are drawn this many times as large and then shrunk, so that a hair can be thinner than a pixel."""
_PRIORS = 4


class Shape(NamedTuple):
    planes: Pixels
    """uint8 (SIDE, SIDE, 2 + priors): alpha, shading (128 is neutral), and several rough masks."""
    outline: Ints
    """(points, 2): the rows and columns of some pixels on the edge."""
    hairy: bool


def draw_shape(rng: Generator) -> Shape:
    """A solid body with a smooth, angular or petalled outline, or a bush. About half have fur or hair."""
    body = _body(rng)
    canvas = cv2.merge([body, np.full_like(body, 128)])
    kind = rng.choice(("hair", "petals", "bush", "plain"), p=(0.58, 0.15, 0.11, 0.16))
    hairy = kind == "hair"
    if kind == "petals":
        _add_petals(rng, canvas, *_edge_points(body))
    elif kind == "bush":
        canvas = _bush(rng, body)
    sharp = _shrunken(canvas)
    if hairy:
        sharp = _with_hair(rng, sharp, body)
    focus = rng.uniform(0.3, 0.75) if rng.random() < 0.85 else rng.uniform(0.75, 2)
    soft, shade = (
        np.asarray(cv2.GaussianBlur(plane, (0, 0), focus), np.float32) for plane in cv2.split(sharp)
    )
    rim = (1 - cv2.GaussianBlur(soft, (0, 0), rng.uniform(1, 6)) / 255) * rng.normal(-0.15, 0.4)
    shade = (255 * shade + 128) / (soft + 1) * (1 + rim)
    alpha = cv2.convertScaleAbs(soft)
    if kind == "bush":  # A segmenter sees a bush as solid, but is not quite sure of it.
        seen = cv2.morphologyEx(alpha, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
        priors = [
            cv2.convertScaleAbs(rough_mask(rng, seen, 1.3) * (0.87 + 0.09 * _noise(rng, 5)).clip(0.6, 0.98))
            for _ in range(_PRIORS)
        ]
    else:
        priors = [rough_mask(rng, alpha, 0.6 if hairy else 1.3) for _ in range(_PRIORS)]
    outline = np.argwhere(edge_of(alpha, 1))
    if not len(outline):
        return draw_shape(rng)
    return Shape(np.dstack([alpha, cv2.convertScaleAbs(shade), *priors]), rng.choice(outline, 64), hairy)


def edge_of(alpha: Pixels, reach: int) -> Pixels:
    """1 within ``reach`` pixels of the outline, and 0 elsewhere."""
    return local_range(alpha >> 7, 2 * reach + 1)


def _noise(rng: Generator, cells: int, side: int = SIDE) -> Floats:
    """A smooth random field with a deviation of about 1, which varies ``cells`` times across."""
    field = rng.standard_normal((cells, cells), np.float32)
    return np.asarray(cv2.resize(field, (side, side), interpolation=cv2.INTER_CUBIC), np.float32)


def _body(rng: Generator) -> Pixels:
    side = SIDE * _FINE
    if rng.random() < 0.25:
        body = np.zeros((side, side), np.uint8)
        for _ in range(rng.integers(1, 4)):
            corners = rng.uniform(-0.1, 1.1, (rng.integers(3, 7), 2)) * side
            cv2.fillPoly(body, [cv2.convexHull(corners.astype(np.int32))], (255,))
        return body
    field = _noise(rng, int(rng.integers(2, 6)), side)
    field += rng.uniform(0, 0.5) ** 2 * _noise(rng, int(rng.integers(8, 30)), side)
    return (field > np.quantile(field[::16, ::16], rng.uniform(0.35, 0.65))) * np.uint8(255)


def _shrunken(canvas: Pixels) -> Floats:
    """(SIDE, SIDE, 2): a canvas's cover, and its shading times that cover."""
    cover, shade = cv2.split(canvas)
    planes = cv2.merge([cover, cv2.min(shade, cover)])
    return cv2.resize(planes, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)


def _bush(rng: Generator, body: Pixels) -> Pixels:
    """A canvas of leaves that are strewn over ``body``, with gaps between them."""
    canvas = np.zeros((*body.shape, 2), np.uint8)
    length, slimness = rng.uniform(20, 80) * _FINE, 0.08 * 6 ** rng.random()
    places = np.argwhere(body[::8, ::8])[:, ::-1] * 8
    count = rng.uniform(1.2, 3.5) * 64 * len(places) / (0.6 * slimness * length**2)
    heading, tangle, sheen = rng.uniform(0, np.pi), rng.uniform(0.3, 1.5), rng.uniform(10, 40)
    along = np.linspace(-0.5, 0.5, 9)
    side = along + 1j * slimness * (0.5 - 2 * along**2)
    for place in rng.permutation(places)[: int(count) + 1]:
        turn = length * rng.uniform(0.6, 1.2) * np.exp(1j * rng.normal(heading, tangle))
        leaf = np.concatenate([side, -side]) * turn
        corners = np.column_stack([leaf.real, leaf.imag]) + place
        cv2.fillConvexPoly(canvas, corners.astype(np.int32), (255, rng.normal(120, sheen)))
    return canvas


def _with_hair(rng: Generator, planes: Floats, body: Pixels) -> Floats:
    """``planes`` under a few coats of hair. A faint coat stands for hairs far thinner than a pixel."""
    edge, length = _edge_points(body), np.exp(rng.uniform(np.log(5), np.log(100))) * _FINE
    sweep = rng.choice((0, 1.2, -1.2)) + rng.normal(0, 0.25)
    for _ in range(rng.integers(1, 4)):
        canvas = np.zeros((*body.shape, 2), np.uint8)
        _add_hair(rng, canvas, *edge, length * rng.uniform(0.5, 1.2), sweep)
        coat = _shrunken(canvas) * min(1.0, rng.uniform(0.25, 1.2))
        planes = coat + planes * (1 - coat[..., :1] / 255)
    return planes


def _edge_points(body: Pixels) -> tuple[Ints, Floats]:
    """Points (x, y) on the outline, and at each the angle that leads outwards."""
    small = cv2.resize(body, (SIDE, SIDE))
    rows, columns = np.nonzero(local_range(small, 2))
    down, across = np.gradient(cv2.GaussianBlur(small.astype(np.float32), (0, 0), 5))
    return np.column_stack([columns, rows]) * _FINE, np.arctan2(-down, -across)[rows, columns]


def _add_petals(rng: Generator, canvas: Pixels, points: Ints, outwards: Floats) -> None:
    length, slimness = rng.uniform(6, 40) * _FINE, 0.05 * 10 ** rng.random()
    for place in rng.permutation(len(points))[: rng.integers(3, 70)]:
        reach = length * rng.uniform(0.5, 1.3)
        centre = points[place] + rng.normal(0, 0.35 * reach, 2)
        angle = np.degrees(outwards[place] + rng.normal(0, 0.6))
        box = centre.tolist(), (2 * reach, 2 * reach * slimness + 3), float(angle)
        cv2.ellipse(canvas, box, (255, rng.normal(128, 14)), cv2.FILLED)


def _add_hair(
    rng: Generator, canvas: Pixels, points: Ints, outwards: Floats, length: float, sweep: float
) -> None:
    """Locks of curved strands. They start inside the body, so that it has their texture too."""
    curl, tangle, sheen = rng.uniform(0.02, 0.25), rng.uniform(0.05, 0.5), rng.uniform(4, 30)
    strands, spread = int(rng.integers(2, 30)), rng.uniform(1, 6) * _FINE
    locks = min(len(points) * np.exp(rng.uniform(-1.3, 1.3)) / strands, 200)
    for place in rng.integers(max(len(points), 1), size=int(locks)):
        heading = outwards[place] + sweep + rng.normal(0, tangle)
        turns = rng.normal(0, curl) + rng.normal(0, curl / 2, (strands, 8))
        angles = heading + rng.normal(0, tangle / 2, (strands, 1)) + turns.cumsum(axis=1)
        steps = np.stack([np.cos(angles), np.sin(angles)], axis=2)
        steps *= length / 8 * rng.lognormal(0, 0.3) * rng.uniform(0.4, 1.3, (strands, 1, 1))
        inwards = -np.array([np.cos(outwards[place]), np.sin(outwards[place])])
        roots = (
            points[place] + inwards * rng.exponential(0.2 * length) + rng.normal(0, spread, (strands, 1, 2))
        )
        lines = (roots + steps.cumsum(axis=1) - 2 * steps[:, :1]).astype(np.int32)
        for part in (lines[::2], lines[1::2]):
            width = int(rng.choice((1, 2, 3), p=(0.7, 0.22, 0.08)))
            cv2.polylines(canvas, list(part), False, (255, rng.normal(132, sheen)), width)


def rough_mask(rng: Generator, alpha: Pixels, accuracy: float) -> Pixels:
    """A rounded and displaced outline, or now and then the ramp across a trimap.

    The greater ``accuracy`` is, the more often the outline is nearly right.
    """
    if rng.random() < 0.12:
        inner, outer = (cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (n, n)) for n in rng.integers(5, 36, 2))
        regions = np.where(cv2.dilate(alpha, outer) > 12, np.uint8(UNKNOWN), np.uint8(0))
        regions[cv2.erode(alpha, inner) > 242] = 255
        return ramp(regions)
    # As with a segmenter, the further the outline is off, the softer it is.
    error = rng.uniform(0.1, 1) ** accuracy
    rounded = cv2.GaussianBlur(alpha.astype(np.float32) / 255, (0, 0), 1 + error * rng.uniform(4, 12))
    across, down = np.meshgrid(*[np.arange(SIDE, dtype=np.float32)] * 2)
    across, down = (
        axis + (0.3 + 2 * error) * _noise(rng, int(rng.integers(4, 14))) for axis in (across, down)
    )
    moved = cv2.remap(rounded, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    level = np.clip(0.5 + error * (rng.normal(0, 0.1) + 0.08 * _noise(rng, 7)), 0.2, 0.8)
    logits = (moved - level) * rng.uniform(7, 12 + 10 * error)
    if accuracy < 2 and rng.random() < 0.3:  # It may cut a tuft off, or fill a notch, and be sure of that.
        logits = (moved - np.clip(level + 0.15 * error * _noise(rng, 6), 0.12, 0.88)) * rng.uniform(18, 35)
    if rng.random() < 0.25:  # A segmenter may also doubt a whole part, though it leans the right way.
        logits *= np.clip(0.6 + 0.4 * _noise(rng, 5), 0.15, 1)
    return as_probability(logits, Size(SIDE, SIDE))
