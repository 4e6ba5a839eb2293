import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookalike_vision.geometry import Box, Size
from lookalike_vision.relations import Relations, Thing, Triple, draw

RIDER, HORSE = Thing("person", 0.99, (0.3, 0.1, 0.5, 0.6)), Thing("cheval é", 0.9, (0.2, 0.35, 0.8, 0.9))
RIDING = Relations(
    (RIDER, HORSE), (Triple(RIDER, "ride", HORSE, 0.8, True), Triple(HORSE, "under", RIDER, 0.05, False))
)


def test_bytes_hold_everything_without_a_model():
    stored = RIDING.to_bytes()
    back = Relations.from_bytes(stored)
    assert len(stored) < 80
    assert back.findable() == {("person", "ride", "cheval é"): pytest.approx(0.8, abs=1e-4)}
    assert [triple.labels for triple in back.triples] == [triple.labels for triple in RIDING.triples]
    assert back.triples[1].subject.box == pytest.approx(HORSE.box, abs=1e-4)
    assert Relations.from_bytes(Relations().to_bytes()) == Relations()


@given(st.lists(st.floats(0, 1), min_size=4, max_size=4), st.integers(1, 9000), st.integers(1, 9000))
def test_pixel_boxes_lie_in_the_picture_and_are_never_empty(edges, width, height):
    (left, right), (top, bottom) = sorted(edges[:2]), sorted(edges[2:])
    size = Size(width, height)
    box = Thing("cat", 1, (left, top, right, bottom)).box_in(size)
    assert box.inside(size) == box
    assert Thing("cat", 1, box.to_relative(size)).box_in(size) == box


def test_a_pixel_box_is_clipped():
    assert Box(-10, 25, 60, 500).to_relative(Size(200, 100)) == (0, 0.25, 0.25, 1)


def test_drawing_outlines_the_objects_on_a_copy():
    pixels = np.zeros((300, 400, 3), np.uint8)
    drawn = draw(pixels, RIDING, 1)
    assert drawn[269, 80:320].any(1).all() and not drawn[280:].any()
    assert (draw(pixels, RIDING, 2) != drawn).any()
    assert not pixels.any() and not draw(pixels, RIDING, 0).any()
    assert draw(pixels[:1, :1], RIDING, 5).shape == (1, 1, 3)
