import numpy as np
import pytest

from lookalike_vision.decoding import decode, resize
from lookalike_vision.encoding import encode
from lookalike_vision.features import FEATURES, Bins, ImageContext
from lookalike_vision.features.metrics import unit
from lookalike_vision.geometry import Size
from lookalike_vision.models import Models
from lookalike_vision.network import ON_GPU
from lookalike_vision.pretrained import DINOV2

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

SEMANTIC = FEATURES["semantic"]


@pytest.fixture(scope="module")
def models():
    return Models.find().including(SEMANTIC.models)


@pytest.fixture(scope="module")
def pixels(samples):
    return resize(decode(samples / "coffee.png").pixels, Size(14 * 15, 14 * 10))[None]


def describe(source, models):
    return SEMANTIC.describe(ImageContext.of(source, Bins(), models))


@pytest.mark.parametrize("on_gpu", [False, True])
def test_both_kinds_of_product_match_the_checkpoint(models, pixels, on_gpu):
    scaled = torch.tensor((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float()
    with torch.inference_mode():
        model = transformers.AutoModel.from_pretrained(DINOV2.repository, revision=DINOV2.revision)
        states = model(scaled.permute(0, 3, 1, 2), output_hidden_states=True).hidden_states
        expected = [model.layernorm(states[depth])[0].numpy() for depth in (6, 9, 12)]
    found = models["semantic"].run(pixels=pixels, **{ON_GPU: np.array(on_gpu)})
    for tokens, true in zip(found, expected, strict=True):
        cosines = np.vecdot(unit(tokens), unit(true))
        assert min(cosines[0], cosines.mean()) > 0.98


def test_the_same_thing_in_other_colours_is_nearer_than_other_things(models, samples):
    cat = decode(samples / "chelsea.png").pixels
    query = describe(encode(cat[40:, :60:-1, ::-1].copy(), "jpeg"), models)
    same, *others = (
        query @ describe(samples / name, models) for name in ("chelsea.png", "coffee.png", "rocket.jpg")
    )
    assert same > 0.6 > 0.3 > max(others)


@pytest.mark.parametrize("shape", [(1, 1), (1, 3_000), (3_000, 2), (200, 200)])
def test_any_shape_gives_a_unit_vector(models, shape):
    vector = describe(encode(np.zeros((*shape, 3), np.uint8), "png"), models)
    assert vector.shape == (SEMANTIC.dimensions(Bins()),)
    assert vector @ vector == pytest.approx(1, abs=1e-4)
