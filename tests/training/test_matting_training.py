import cv2
import numpy as np
import torch

from lookalike_training.loop import Run
from lookalike_training.matting.composites import composite
from lookalike_training.matting.model import MattingNetwork
from lookalike_training.matting.outlined import outlined_view
from lookalike_training.matting.recipe import fit
from lookalike_training.matting.shapes import draw_shape
from lookalike_vision.network import Network

SHAPES = [draw_shape(np.random.default_rng(seed)) for seed in range(8)]
PHOTO = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)
DISC = cv2.circle(np.zeros((120, 160), np.uint8), (80, 60), 40, 255, cv2.FILLED)


def test_a_rough_mask_is_near_its_alpha_but_lacks_the_detail():
    rng = np.random.default_rng(0)
    patches = np.stack([composite(rng, shape, [PHOTO]) for shape in SHAPES]) / 255
    assert 0.03 < np.abs(patches[..., 3] - patches[..., 5]).mean() < 0.2


def test_a_binary_mask_says_nothing_of_the_alpha_on_its_outline():
    view = outlined_view(np.random.default_rng(0), PHOTO, DISC)
    unknown = view.planes[..., 6]
    assert unknown[tuple(view.outline.T)].all() and unknown.mean() < 0.2


def test_the_exported_network_agrees_with_the_trained_one_at_another_size(tmp_path):
    model, views = MattingNetwork(), [outlined_view(np.random.default_rng(0), PHOTO, DISC)]
    fit(model, SHAPES, [PHOTO], views, Run(2, tmp_path / "matting.pt"), tmp_path / "matting.onnx")
    planes = np.random.default_rng(0).random((1, 5, 48, 112), np.float32)
    [alpha] = Network(tmp_path / "matting.onnx").run(planes=planes)
    np.testing.assert_allclose(alpha, model(torch.from_numpy(planes)).detach(), atol=0.01)
