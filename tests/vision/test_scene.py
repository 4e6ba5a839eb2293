import numpy as np
import pytest

from lookalike_vision.scene import MOST_FACES, Scene


@pytest.mark.parametrize("faces", [0, 1, MOST_FACES])
def test_a_stored_scene_is_small_and_close(faces):
    chance = np.random.default_rng(0)
    attention, subject = chance.integers(0, 256, (2, 20, 28), np.uint8)
    attention[0, :2] = 0, 255
    scene = Scene(attention, subject, chance.random((faces, 4)), chance.random((faces, 5, 2)))
    stored = scene.to_bytes()
    loaded = Scene.from_bytes(stored)
    assert len(stored) <= 1024
    assert loaded.attention[0, :2].tolist() == [0, 255]
    np.testing.assert_allclose(loaded.attention.astype(int), attention, atol=8)
    np.testing.assert_allclose(loaded.subject.astype(int), subject, atol=18)
    np.testing.assert_allclose(loaded.faces, scene.faces, atol=2**-12)
    np.testing.assert_allclose(loaded.landmarks, scene.landmarks, atol=2**-12)
    assert loaded.to_bytes() == stored
    np.testing.assert_equal(vars(scene.rounded()), vars(loaded))
