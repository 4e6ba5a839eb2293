import numpy as np
import pytest

from lookalike_core.errors import UnavailableError
from lookalike_vision.crops import choose_crops
from lookalike_vision.decoding import decode
from lookalike_vision.geometry import Size
from lookalike_vision.network import SHIPPED_WEIGHTS, Network
from lookalike_vision.scene import MOST_FACES
from lookalike_vision.scene_network import attention_map, see

NETWORK = Network(SHIPPED_WEIGHTS / "scene.onnx")
FACE = np.array([178, 62, 272, 178])
EYES_AND_NOSE = np.array([[204, 101], [247, 103], [224, 127]])


@pytest.fixture(scope="module")
def astronaut(samples):
    return decode(samples / "astronaut.png").pixels


def test_the_astronaut_has_one_face_that_draws_the_eye(astronaut):
    scene = see(NETWORK, astronaut)
    assert scene.faces * 512 == pytest.approx(FACE[None], abs=14)
    assert scene.landmarks[0, :3] * 512 == pytest.approx(EYES_AND_NOSE, abs=9)
    attention = attention_map(scene, Size(512, 512))
    assert attention[70:170, 180:270].max() >= 250
    rows, columns = scene.subject.shape
    assert scene.subject[rows * 2 // 3, columns // 3] > 127 > scene.subject[1, -2]


@pytest.mark.parametrize("name", ["coffee.png", "rocket.jpg", "chelsea.png"])
def test_things_and_cats_have_no_face(samples, name):
    assert see(NETWORK, decode(samples / name).pixels).faces.shape == (0, 4)


@pytest.mark.parametrize("side", [0, 1])
def test_a_face_at_either_end_of_a_wide_picture_is_kept(samples, astronaut, side):
    parts = [astronaut[:400], decode(samples / "coffee.png").pixels]
    pixels = np.hstack(parts[::-1] if side else parts)
    box = choose_crops(see(NETWORK, pixels), Size(1112, 400), [(1, 2)])[0].box
    assert box.x <= FACE[0] + 600 * side and box.right >= FACE[2] + 600 * side


def test_a_wide_crop_keeps_the_models_head_and_not_a_passer_bys(data):
    picture = decode(next(data.glob("portraits/*/images/ccp_0256.webp")))
    box = choose_crops(see(NETWORK, picture.pixels), picture.size, [(3, 1)])[0].box
    assert box.y <= 20 and box.bottom >= 75


def test_a_crowd_keeps_the_largest_faces_first(astronaut):
    scene = see(NETWORK, np.tile(astronaut[20:220, 125:325], (4, 6, 1)))
    areas = (scene.faces[:, 2:] - scene.faces[:, :2]).prod(axis=1)
    assert len(areas) == MOST_FACES and (np.diff(areas) < 1e-3).all()
    assert len({(int(x * 6), int(y * 4)) for x, y in scene.landmarks[:, 2]}) == MOST_FACES


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 3), (100, 2000), (333, 334), (1500, 2000)])
@pytest.mark.parametrize("level", [0, 255])
def test_a_blank_picture_of_any_size_gives_a_small_scene(shape, level):
    scene = see(NETWORK, np.full((*shape, 3), level, np.uint8))
    assert scene.attention.max() == 255 and not len(scene.faces)
    assert len(scene.to_bytes()) + 28 * MOST_FACES <= 1030
    assert attention_map(scene, Size(*shape[::-1])).shape == shape


def test_another_kind_of_model_is_refused(astronaut):
    with pytest.raises(UnavailableError, match="not a scene model"):
        see(Network(SHIPPED_WEIGHTS / "portrait.onnx"), astronaut)


def test_attention_follows_people_on_held_out_photos(data):
    correlations = []
    for path in sorted((data / "saliency/val/images").iterdir())[::3]:
        truth = decode(data / "saliency/val/maps" / f"{path.stem}.png")
        ours = attention_map(see(NETWORK, decode(path).pixels), truth.size)
        correlations.append(np.corrcoef(ours.ravel(), truth.pixels[..., 0].ravel())[0, 1])
    assert np.mean(correlations) > 0.78
