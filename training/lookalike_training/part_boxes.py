"""Fit the regression that gives each part of the feature ``objects`` its box, and print its constants.

It learns from the photos, close-ups and composites that the detector does. A thing that is cut from one of
them is a query, and the picture's part that is nearest to it should have the thing's box.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from scipy.special import expit

from lookalike_core.arrays import Floats, Pixels
from lookalike_training.commands import parsed, parser_for
from lookalike_training.detector.labelling import Labelled, label_photos
from lookalike_training.detector.recipe import views_of
from lookalike_vision.detection import patch_centres
from lookalike_vision.encoding import encode
from lookalike_vision.features import Bins, ImageContext
from lookalike_vision.features.metrics import unit
from lookalike_vision.features.objects import BOX_MODEL, GRID, OBJECTS, best_boxes, groups_of
from lookalike_vision.geometry import Box, Size
from lookalike_vision.models import Models
from lookalike_vision.relations.boxes import iou
from lookalike_vision.shrinking import size_of

_SURE = 0.9
_THRESHOLDS = np.arange(0.05, 0.6, 0.025)
_NEWTON_STEPS = 12


def matched_parts(views: Iterable[Labelled]) -> tuple[Floats, Floats]:
    """For the largest sure thing of each view: its nearest part's (patches, terms), and its true box."""
    parts, terms, queries, boxes = map(np.array, zip(*_described(views), strict=True))
    centre = parts[:, 0].mean(axis=0)
    nearest = np.vecdot(unit(parts[:, 1:] - centre), (queries - centre)[:, None]).argmax(axis=1)
    return terms[np.arange(len(terms)), nearest], boxes


def fit(terms: Floats, boxes: Floats) -> tuple[Floats, float]:
    """The weights of the terms, and the threshold that gives the boxes their highest mean IoU."""
    centres = patch_centres(Size(GRID, GRID)).reshape(-1, 2)
    inside = ((boxes[:, None, :2] <= centres) & (centres <= boxes[:, None, 2:])).all(axis=2).ravel()
    inputs, weights = terms.reshape(len(inside), -1).astype(float), np.zeros(terms.shape[2])
    for _ in range(_NEWTON_STEPS):
        predicted = expit(inputs @ weights)
        curvature = (inputs.T * predicted * (1 - predicted)) @ inputs + np.eye(len(weights))
        weights += np.linalg.solve(curvature, (inside - predicted) @ inputs - weights)
    overlaps = [iou(best_boxes(expit(terms @ weights) - one), boxes).mean() for one in _THRESHOLDS]
    return weights, float(_THRESHOLDS[np.argmax(overlaps)])


def _described(views: Iterable[Labelled]) -> Iterator[tuple[Floats, Floats, Floats, Floats]]:
    models = Models({}).including(OBJECTS.models)

    def groups(pixels: Pixels) -> tuple[Floats, Floats]:
        return groups_of(ImageContext.of(encode(pixels, "png"), Bins(), models))

    for view in views:
        if len(boxes := view.boxes[view.certainties > _SURE]):
            box = boxes[np.prod(boxes[:, 2:] - boxes[:, :2], axis=1).argmax()]
            thing = view.pixels[Box.from_relative(tuple(box.tolist()), size_of(view.pixels)).slices]
            yield *groups(view.pixels), groups(thing)[0][0], box


def main() -> None:
    parser = parser_for("part_boxes", __doc__)
    parser.add_argument("photos", type=Path, nargs="+", help="picture files, each with a name of its own")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the teacher's boxes")
    with parsed(parser) as arguments:
        weights, threshold = fit(*matched_parts(views_of(label_photos(arguments.photos, arguments.work))))
    print("BOX_MODEL =", dict(zip(BOX_MODEL, weights.round(2).tolist(), strict=True)))
    print(f"_BOX_THRESHOLD = {threshold:.3f}")


if __name__ == "__main__":
    main()
