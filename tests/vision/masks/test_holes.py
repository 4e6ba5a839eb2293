import numpy as np

from lookalike_vision.masks.holes import without_false_holes

GAP, PRINT, BODY = np.s_[30:50, 35:45], np.s_[60:80, 50:60], np.s_[10:90, 30:70]
PIXELS = np.full((100, 100, 3), (20, 200, 60), np.uint8)
PIXELS[BODY], PIXELS[GAP], PIXELS[PRINT] = (200, 40, 40), PIXELS[0, 0], (250, 250, 0)


def test_a_print_is_filled_and_a_true_gap_is_not():
    probability = np.zeros((100, 100), np.uint8)
    probability[BODY], probability[GAP], probability[PRINT] = 255, 0, 0
    expected = probability.copy()
    expected[PRINT] = 255
    np.testing.assert_array_equal(without_false_holes(probability, PIXELS), expected)
