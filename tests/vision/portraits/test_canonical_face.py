import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lookalike_vision.geometry import Size
from lookalike_vision.portraits.canonical_face import (
    LANDMARKS,
    average_masks,
    fit_face,
    guide_channels,
    mean_mask_from_text,
    mean_mask_to_text,
)

SIZE = Size(320, 256)


def face(x, y, scale, angle=0.0):
    turn = np.array([(np.cos(angle), -np.sin(angle)), (np.sin(angle), np.cos(angle))])
    return scale * LANDMARKS @ turn.T + (x, y)


def head_mask():
    """The mean of one mask: a disc of two eye distances round the face."""
    disc = cv2.circle(np.zeros((200, 200), np.uint8), (100, 100), 20, 255, -1)
    return average_masks([(disc, face(100, 100, 10))])


@given(st.floats(-500, 500), st.floats(-500, 500), st.floats(0.5, 300), st.floats(-3.1, 3.1))
def test_the_fit_undoes_any_similarity(x, y, scale, angle):
    landmarks = face(x, y, scale, angle)
    fit = fit_face(landmarks)
    np.testing.assert_allclose(landmarks @ fit[:2, :2].T + fit[:2, 2], LANDMARKS, atol=1e-6)


def test_the_fit_of_noisy_points_equals_least_squares():
    seen = face(40, 60, 12, 0.3) + np.random.default_rng(0).normal(0, 1, (5, 2))
    rows = [row for x, y in seen for row in ((x, -y, 1, 0), (y, x, 0, 1))]
    a, b, across, down = np.linalg.lstsq(rows, LANDMARKS.ravel())[0]
    np.testing.assert_allclose(fit_face(seen)[:2], [(a, -b, across), (b, a, down)])


def test_the_channels_are_zero_without_a_usable_face():
    for landmarks in (np.zeros((0, 5, 2)), np.full((1, 5, 2), 30.0)):
        assert not guide_channels(landmarks, SIZE, head_mask()).any()


def test_positions_are_zero_at_the_face_and_turn_with_it():
    x, y, _ = guide_channels(face(100, 60, 16)[None], SIZE, head_mask())
    np.testing.assert_allclose([x[7, 12], y[7, 12], x[7, 14], y[11, 12]], [0, 0, 1 / 8, 2 / 8], atol=1e-6)
    x, y, _ = guide_channels(face(100, 60, 16, np.pi / 2)[None], SIZE, head_mask())
    np.testing.assert_allclose([x[9, 12], y[7, 10]], [1 / 8, 1 / 8], atol=1e-6)


def test_the_mean_mask_is_laid_on_every_face_at_its_scale():
    laid = guide_channels(np.array([face(84, 100, 24), face(244, 100, 12)]), SIZE, head_mask())[2] > 0.5
    np.testing.assert_allclose([laid[:, :20].sum(), laid[:, 20:].sum()], np.pi * np.array([36, 9]), rtol=0.15)
    assert laid[12, 10] and laid[12, 30]


def test_a_cell_of_the_mean_counts_only_the_pictures_that_cover_it():
    short_and_empty, tall_and_full = np.zeros((80, 100), np.uint8), np.full((300, 100), 255, np.uint8)
    mean = average_masks((mask, face(50, 50, 10)) for mask in (short_and_empty, tall_and_full))
    assert (mean[24, 48], mean[80, 48], mean[140, 48]) == (128, 255, 0)
    np.testing.assert_array_equal(mean_mask_from_text(mean_mask_to_text(mean)), mean)
