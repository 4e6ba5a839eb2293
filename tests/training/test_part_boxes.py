import numpy as np
from scipy.special import expit

from lookalike_training.detector.labelling import unlabelled
from lookalike_training.part_boxes import fit, matched_parts
from lookalike_vision.decoding import decode, resize
from lookalike_vision.features.objects import best_boxes
from lookalike_vision.geometry import Box, Size
from lookalike_vision.relations.boxes import iou


def test_the_fitted_regression_boxes_the_things_that_it_was_shown(photos):
    size, place, views = Size(448, 448), Box(32, 256, 192, 160), []
    for thing, scene in [("chelsea", "rocket"), ("astronaut", "coffee"), ("coffee", "rocket")]:
        pixels = resize(decode(photos / f"{scene}.jpg").pixels, size).copy()
        pixels[place.slices] = resize(decode(photos / f"{thing}.jpg").pixels, place.size)
        views.append(unlabelled(pixels).under(np.array(place.to_relative(size)), 0))
    terms, boxes = matched_parts(views)
    weights, threshold = fit(terms, boxes)
    assert iou(best_boxes(expit(terms @ weights) - threshold), boxes).mean() > 0.5
