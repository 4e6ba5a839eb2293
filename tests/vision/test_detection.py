import numpy as np
import pytest

from lookalike_vision.decoding import decode
from lookalike_vision.detection import KINDS, detect, detections_in, patch_centres
from lookalike_vision.geometry import Size
from tests.fixtures.data import data_folder

GRID = Size(20, 20)


def found_among(*things):
    """The detections where the network is so sure of each (kind, score, box), at the box's centre alone."""
    logits, reach = np.full((*GRID, len(KINDS)), -9.0), np.ones((*GRID, 4))
    for kind, score, box in things:
        column, row = (np.reshape(box, (2, 2)).mean(axis=0) * GRID).astype(int)
        logits[row, column, KINDS.index(kind)] = np.log(score / (1 - score))
        reach[row, column] = np.abs(np.tile(patch_centres(GRID)[row, column], 2) - box) * 20
    return [(one.kind, pytest.approx(one.box, abs=1e-3)) for one in detections_in(logits, reach)]


def test_a_person_gives_one_pair_of_shoes_and_a_bystander_nothing():
    top, bottom, bag = (0.3, 0.1, 0.6, 0.5), (0.35, 0.5, 0.6, 0.85), (0.5, 0.3, 0.65, 0.5)
    assert found_among(
        ("top", 0.9, top),
        ("top", 0.6, (0.4, 0.1, 0.5, 0.25)),  # The shirt under it.
        ("bottom", 0.8, bottom),
        ("bag", 0.7, bag),
        ("shoes", 0.6, (0.35, 0.9, 0.44, 0.95)),
        ("shoes", 0.6, (0.5, 0.9, 0.58, 0.95)),
        ("top", 0.9, (0.8, 0.2, 0.9, 0.35)),
        ("shoes", 0.9, (0.3, 0.6, 0.36, 0.63)),
    ) == [("top", top), ("bottom", bottom), ("bag", bag), ("shoes", (0.35, 0.9, 0.58, 0.95))]


def test_a_thing_before_another_stays_but_a_doubtful_piece_of_it_does_not():
    sofa, parcel, piece = (0.1, 0.1, 0.9, 0.9), (0.6, 0.6, 0.8, 0.8), (0.2, 0.2, 0.4, 0.4)
    found = found_among(("object", 0.9, sofa), ("object", 0.8, parcel), ("object", 0.45, piece))
    assert found == [("object", sofa), ("object", parcel)]


def test_the_shipped_detector_finds_the_motorcycle_and_nothing_in_a_blank(samples):
    first = detect(decode(samples / "motorcycle_left.png").pixels)[0]
    assert first.box == pytest.approx((0.16, 0.16, 0.93, 0.9), abs=0.12)
    assert detect(np.full((1, 900, 3), 200, np.uint8)) == []


def test_street_fashion_is_split_from_head_to_foot():
    in_order = bottoms = 0
    for photo in sorted(data_folder("portraits/val/images").glob("ccp_*"))[:10]:
        tops = {one.kind: one.box[1] for one in reversed(detect(decode(photo).pixels))}
        heights = [
            tops.get("top", tops.get("dress", 1)),
            *filter(None, [tops.get("bottom")]),
            tops.get("shoes", 0),
        ]
        in_order += heights == sorted(heights)
        bottoms += "bottom" in tops
    assert in_order >= 9 and bottoms >= 5
