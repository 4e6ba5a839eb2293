import numpy as np
import pytest

from lookalike_indexer.evaluation.scores import average_precision, score_distances


def test_average_precision_is_the_mean_precision_at_the_right_answers():
    assert average_precision([True, False, True, False]) == pytest.approx((1 + 2 / 3) / 2)
    assert average_precision([False, True], answers=4) == pytest.approx(0.5 / 4)


def test_a_query_is_not_its_own_answer_and_one_without_an_answer_has_no_score():
    points, labels = np.array([0.0, 3, 1, 9]), np.array([0, 0, 1, 2])
    scores = score_distances(abs(points[:, None] - points), labels[:, None] == labels, np.eye(4, dtype=bool))
    assert scores.average_precision.tolist() == [0.5, 0.5]
    assert not scores.first_is_right.any()
