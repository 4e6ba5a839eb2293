import numpy as np
import pytest

from lookalike_vision.relations.boxes import GEOMETRY, attention_maps, geometry, iou


def test_a_map_is_the_share_of_each_cell_under_the_box():
    fine = np.zeros((300, 400))
    fine[30:170, 120:390] = 1
    [cells] = attention_maps(np.array([[120 / 400, 30 / 300, 390 / 400, 170 / 300]]), 3, 4)
    assert cells == pytest.approx(fine.reshape(3, 100, 4, 100).mean((1, 3)), abs=1e-6)


def test_overlap():
    others = np.array([[0.25, 0, 0.75, 0.5], [0.6, 0.6, 1, 1]])
    assert iou(np.array([0, 0, 0.5, 0.5]), others) == pytest.approx([1 / 3, 0])


def test_boxes_without_area_have_a_finite_geometry():
    boxes = np.array([[0.5, 0.5, 0.5, 0.5], [0, 0, 1, 1], [1, 0, 1, 1]])
    described = geometry(boxes[:, None], boxes, 1.5)
    assert described.shape == (3, 3, GEOMETRY) and np.isfinite(described).all()
