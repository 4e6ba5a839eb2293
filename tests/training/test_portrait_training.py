from dataclasses import replace

import cv2
import numpy as np
import pytest

torch = pytest.importorskip("torch")

from lookalike_core.errors import InvalidInputError  # noqa: E402
from lookalike_training.backbone import NormedConvolution  # noqa: E402
from lookalike_training.loop import Run  # noqa: E402
from lookalike_training.portrait.composites import paste  # noqa: E402
from lookalike_training.portrait.context import ContextNetwork, fit_context  # noqa: E402
from lookalike_training.portrait.depthwise import freeze_depthwise  # noqa: E402
from lookalike_training.portrait.losses import portrait_losses  # noqa: E402
from lookalike_training.portrait.model import PortraitNetwork  # noqa: E402
from lookalike_training.portrait.photos import Photo, Photos, without_people  # noqa: E402
from lookalike_training.portrait.recipe import fit  # noqa: E402
from lookalike_training.portrait.views import frame, frame_people  # noqa: E402
from lookalike_training.portrait.warm_start import load_exported  # noqa: E402
from lookalike_vision.decoding import decode  # noqa: E402
from lookalike_vision.geometry import Size  # noqa: E402
from lookalike_vision.masks.segmentation import WHOLE  # noqa: E402
from lookalike_vision.models import Models  # noqa: E402
from lookalike_vision.network import SHIPPED_WEIGHTS, Network  # noqa: E402
from lookalike_vision.portraits.canonical_face import LANDMARKS, mean_mask_from_text  # noqa: E402
from lookalike_vision.portraits.person_maps import context_map  # noqa: E402

MASK = cv2.ellipse(np.zeros((200, 150), np.uint8), (60, 110), (35, 70), 0, 0, 360, 255, -1)
FIGURE = Photo(
    "figure", cv2.merge([MASK] * 3), MASK, np.full_like(MASK, 255), 12 * LANDMARKS[None] + (60, 80)
)
"""White on black, so that its pixels show where its mask should be."""
NIGHT = without_people(replace(FIGURE, pixels=np.zeros_like(FIGURE.pixels), landmarks=np.zeros((0, 5, 2))))


@pytest.mark.parametrize("seed", range(8))
def test_labels_move_with_the_pixels(seed):
    rng = np.random.default_rng(seed)
    for view in (
        frame(rng, FIGURE, Size(64, 80), (0.9, 1.2)),
        frame_people(rng, FIGURE, Size(160, 128)),
        paste(rng, NIGHT, FIGURE, 0.6, (0.5, 0.9), person=True),
    ):
        assert ((view.pixels.mean(axis=2) > 110) != (view.mask > 127)).mean() < 0.005
        (face,) = view.landmarks
        columns, rows = face.astype(int).T
        assert view.mask[rows, columns].all()
        assert face[0, 0] < face[1, 0], "the picture's left eye comes first, mirrored or not"


def test_a_thing_in_front_hides_the_person_and_their_face():
    thing = replace(FIGURE, mask=np.full_like(MASK, 255), landmarks=np.zeros((0, 5, 2)))
    scene = paste(np.random.default_rng(0), FIGURE, thing, 0.6, (0.4, 0.6), person=False)
    assert scene.mask[80, 60] == 0 and scene.mask[160, 60] == 255 and not len(scene.landmarks)


def test_untrusted_pixels_teach_nothing():
    fine = torch.zeros(1, 1, 16, 16, requires_grad=True)
    trust = torch.ones(1, 1, 16, 16)
    trust[..., 8:] = 0
    outputs = (fine, torch.zeros(1, 1), torch.zeros(1, 1, 4, 4))
    sum(portrait_losses(outputs, torch.ones_like(trust), trust, 0 * trust).values()).backward()
    assert (fine.grad[..., :8] < 0).all() and not fine.grad[..., 8:].any()


def test_a_short_run_trains_the_face_channels_and_exports_for_any_shape(tmp_path):
    torch.manual_seed(0)
    model = PortraitNetwork(pretrained=False)
    photos = Photos(*[[FIGURE]] * 5, empty=[NIGHT])
    fit(model, photos, Run(1, tmp_path / "run.pt"), tmp_path / "portrait.onnx")
    assert model.guide.weight.any()

    network = Network(tmp_path / "portrait.onnx")
    assert mean_mask_from_text(network.metadata["mean_mask"])[24, 48] == 255
    pixels, guide = torch.randint(256, (1, 64, 160, 3), dtype=torch.uint8), torch.rand(1, 3, 8, 20)
    exported = network.run(pixels=pixels.numpy(), guide=guide.numpy())
    for ours, theirs in zip(model(pixels, guide), exported, strict=True):
        np.testing.assert_allclose(ours.detach(), theirs, atol=0.01)


def test_training_can_go_on_from_the_shipped_file(samples):
    shipped, model = Models.find()["portrait"], PortraitNetwork(pretrained=False).eval()
    load_exported(model, shipped.path)
    pixels = cv2.resize(decode(samples / "astronaut.png").pixels, (96, 96))[None]
    guide = np.full((1, 3, 12, 12), 0.5, np.float32)
    loaded = model(torch.from_numpy(pixels), torch.from_numpy(guide))
    for ours, theirs in zip(loaded, shipped.run(pixels=pixels, guide=guide), strict=True):
        np.testing.assert_allclose(ours.detach(), theirs, atol=0.01)


@pytest.mark.parametrize("content", [b"text", (SHIPPED_WEIGHTS / "subject.onnx").read_bytes()], ids=len)
def test_training_does_not_start_from_another_file(tmp_path, content):
    (tmp_path / "start.onnx").write_bytes(content)
    with pytest.raises(InvalidInputError, match="not a portrait model"):
        load_exported(PortraitNetwork(pretrained=False), tmp_path / "start.onnx")


def test_the_context_decoder_learns_a_figure_and_exports_for_any_shape(tmp_path):
    torch.manual_seed(0)
    out = tmp_path / "portrait_context.onnx"
    fit_context(ContextNetwork(), Photos([FIGURE], empty=[NIGHT]), Run(25, tmp_path / "run.pt"), out)
    figure, night = (context_map(Network(out), photo.pixels[20:], WHOLE) for photo in (FIGURE, NIGHT))
    assert ((figure.logits > 0) != (cv2.resize(MASK[20:], figure.logits.shape[::-1]) > 127)).mean() < 0.06
    assert figure.presence > 0 > night.presence


@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (5, 2)])
def test_the_quick_depthwise_gradient_is_the_true_one(kernel, stride):
    torch.manual_seed(0)
    convolution = torch.nn.Conv2d(4, 4, kernel, stride, kernel // 2, groups=4, bias=False)
    layer = NormedConvolution(convolution, torch.nn.BatchNorm2d(4))
    freeze_depthwise(layer)
    exact = torch.randn(2, 4, 8, 6, requires_grad=True)
    quick = exact.detach().bfloat16().requires_grad_()
    for features in (exact, quick):
        layer(features).square().sum().backward()
    np.testing.assert_allclose(quick.grad.float(), exact.grad, atol=0.05)
