"""The shipped subject network, and the rules round it."""

import cv2
import numpy as np
import pytest

from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_vision.decoding import Picture, decode
from lookalike_vision.encoding import encode
from lookalike_vision.geometry import Box, Size
from lookalike_vision.masks import (
    SUBJECT_MODELS,
    Output,
    Point,
    PortraitOptions,
    Segmentation,
    render,
    segment_around,
    segment_subject,
)
from lookalike_vision.masks.affinity import votes_of_similar_patches
from lookalike_vision.models import Models
from tests.fixtures import mask_sets as sets
from tests.fixtures.mask_scores import mean_iou, subject_alpha


@pytest.fixture(scope="module")
def models():
    return Models.find().including(SUBJECT_MODELS)


@pytest.fixture(scope="module")
def motorcycle(samples):
    return decode(samples / "motorcycle_left.png").pixels


@pytest.fixture(scope="module")
def two_discs(samples):
    """RGBA: two patches of a cat with soft edges, on nothing."""
    alpha = np.zeros((300, 451), np.uint8)
    for x in (110, 340):
        cv2.circle(alpha, (x, 150), 90, 255, -1)
    return np.dstack([decode(samples / "chelsea.png").pixels, cv2.GaussianBlur(alpha, (0, 0), 2)])


def segmented(models, picture, pick=None):
    return segment_subject(models["subject_backbone"], models["subject"], picture, pick)


def test_a_motorcycle_is_told_from_the_garage(models, motorcycle):
    alpha = subject_alpha(models, motorcycle)
    assert alpha[190:215, 380:430].min() == 255
    assert not alpha[:60, :200].any() and not alpha[470:, :100].any()


@pytest.mark.parametrize(
    ("pick", "kept", "dropped"),
    [(Point(180, 330), 180, 843), (Point(843, 330), 843, 180), (Box(650, 10, 374, 502), 843, 180)],
)
def test_a_box_or_a_point_picks_one_of_two(models, samples, pick, kept, dropped):
    astronaut = decode(samples / "astronaut.png").pixels
    alpha = subject_alpha(models, np.hstack([astronaut, astronaut[:, ::-1]]), pick)
    assert alpha[330, kept] == 255 and alpha[330, dropped] == 0


def test_a_stray_patch_is_outvoted_by_those_like_it():
    tokens = np.zeros((9, 1152), np.float32)
    tokens[1:5, -1] = tokens[5:, -2] = 1
    logits = np.array([[5, 5, 5, -1], [-3, -3, -3, -3]], np.float32)
    votes = votes_of_similar_patches(logits, tokens, Size(4, 2))
    np.testing.assert_allclose(votes, [[3, 3, 3, 5], [-3] * 4], atol=0.01)


def test_a_pick_is_in_pixels_of_the_full_picture(models, two_discs):
    picture = decode(encode(two_discs, "png"), 150)
    box = segmented(models, picture, Point(340, 150)).box(picture.size)
    np.testing.assert_allclose(box, (245, 55, 190, 190), atol=10)


@pytest.mark.parametrize("pick", [Point(-1, 5), Point(5, 500), Box(741, 0, 5, 5), Box(5, 5, 0, 9)])
def test_a_pick_that_misses_is_refused(models, motorcycle, pick):
    with pytest.raises(InvalidInputError, match="misses the 741x500 picture"):
        subject_alpha(models, motorcycle, pick)


def test_a_cut_out_keeps_its_own_alpha_and_colours(models, two_discs):
    picture = decode(encode(two_discs, "png"))
    cut = render(segmented(models, picture), picture, PortraitOptions(Output.CUTOUT))
    np.testing.assert_array_equal(cut[..., 3], two_discs[..., 3])
    solid = cut[..., 3] > 127
    np.testing.assert_allclose(cut[solid], two_discs[solid], atol=2)


def test_a_few_clear_pixels_do_not_make_a_photo_a_cut_out(models, motorcycle):
    rgba = cv2.cvtColor(motorcycle, cv2.COLOR_RGB2RGBA)
    rgba[:20, :20, 3] = rgba[200:210, 400:410, 3] = 0
    picture = decode(encode(rgba, "png"))
    alpha = render(segmented(models, picture), picture, PortraitOptions())
    assert alpha[220, 400] == 255 and alpha[205, 405] == alpha[40, 100] == 0


@pytest.mark.parametrize("backdrop", [(255, 255, 255), (40, 90, 200)])
def test_a_studio_backdrop_gives_the_true_outline(models, samples, backdrop):
    true = np.zeros((600, 800), np.uint8)
    cv2.rectangle(true, (220, 150), (480, 450), 255, -1)
    cv2.circle(true, (500, 300), 85, 255, 9)  # A thin handle.
    wood = cv2.resize(decode(samples / "coffee.png").pixels[:150, 460:], (800, 600))
    alpha = subject_alpha(models, np.where(true[..., None], wood, np.uint8(backdrop)))
    wrong = (alpha > 127) != (true > 127)
    if backdrop == (255, 255, 255):  # The white inside the handle could be a label: the network decides.
        wrong[215:385, 480:582] = False
    assert wrong.sum() < 0.005 * (true > 127).sum() and alpha[300, 585] > 200


def test_a_white_carton_on_white_keeps_its_straight_edge(models):
    pixels = np.full((240, 240, 3), 255, np.uint8)
    pixels[20:220, 70:170] = 249
    pixels[20:60, 70:170] = pixels[195:220, 70:170] = (20, 40, 150)
    for row in range(75, 190, 20):  # Print that ends just short of the edge.
        pixels[row : row + 8, 90:168] = (row, 30, 30)
    alpha = subject_alpha(models, decode(encode(pixels, "jpeg")).pixels)
    assert (alpha[25:215, 72:169] > 127).all() and not alpha[:, 174:].any()


def test_a_point_on_a_studio_shot_picks_only_the_part_under_it(models, two_discs):
    pixels = decode(encode(two_discs, "png")).pixels
    alpha = subject_alpha(models, pixels, Point(110, 150))
    assert alpha[150, 110] == 255 and not alpha[:, 230:].any()
    assert not subject_alpha(models, pixels, Point(3, 3)).any()
    assert not segmented(models, decode(encode(two_discs, "png")), Point(3, 3)).found


def test_a_logo_keeps_no_backdrop(models):
    ink = cv2.putText(np.zeros((300, 600), np.uint8), "Shop", (230, 180), 0, 3, 255, 9)
    cv2.circle(ink, (120, 150), 70, 255, 14)
    alpha = subject_alpha(models, np.where(ink[..., None] > 127, np.uint8((200, 0, 40)), np.uint8(255)))
    assert ((alpha > 127) != (ink > 127)).sum() < 0.03 * (ink > 127).sum()


def test_clear_side_bars_do_not_make_a_photo_a_cut_out(models, motorcycle):
    barred = np.pad(cv2.cvtColor(motorcycle, cv2.COLOR_RGB2RGBA), ((0, 0), (100, 100), (0, 0)))
    picture = decode(encode(barred, "png"))
    alpha = render(segmented(models, picture), picture, PortraitOptions())
    assert alpha[205, 505] == 255 and alpha[480, 200] == 0


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (300, 400)])
def test_a_blank_picture_has_no_subject(models, shape):
    assert not subject_alpha(models, np.full((*shape, 3), 200, np.uint8)).any()


@pytest.mark.parametrize("shape", [(2, 2), (1, 3000), (3000, 3)])
def test_any_shape_is_answered(models, shape):
    noise = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    assert subject_alpha(models, noise).shape == shape


def test_another_model_is_refused(models, motorcycle):
    with pytest.raises(UnavailableError, match="not a subject model"):
        segment_subject(
            models["subject_backbone"], models["scene"], Picture(motorcycle, None, Size(741, 500))
        )


def test_a_segmentation_survives_as_bytes():
    before = Segmentation(np.arange(6, dtype=np.uint8).reshape(2, 3), (0.1, 0.2, 0.7, 1.0), keeps_alpha=True)
    after = Segmentation.from_bytes(before.to_bytes())
    assert (after.probability.tolist(), after.window, after.keeps_alpha) == (
        [[0, 1, 2], [3, 4, 5]],
        before.window,
        True,
    )


def test_a_clear_subject_has_more_confidence_than_a_texture(models, samples):
    brick, motorcycle = (
        segmented(models, decode(samples / name)) for name in ("brick.png", "motorcycle_left.png")
    )
    assert brick.confidence < 0.5 < motorcycle.confidence


@pytest.mark.usefixtures("data")
def test_labelled_subjects(models):
    examples = sets.salient_objects("ecssd")[::8]
    assert mean_iou([subject_alpha(models, example.pixels) for example in examples], examples) >= 83


@pytest.mark.parametrize("rough", [Box(90, 150, 50, 40), Box(40, 60, 130, 150)])
def test_a_rough_box_gives_its_whole_thing_and_no_other(models, photos, rough):
    pixels = np.full((400, 600, 3), 255, np.uint8)
    for name, place in {"coffee": Box(50, 80, 200, 240), "chelsea": Box(340, 80, 200, 240)}.items():
        pixels[place.slices] = cv2.resize(decode(photos / f"{name}.jpg").pixels, place.size)
    size = Size(600, 400)
    found = segment_around(*(models[name] for name in SUBJECT_MODELS), Picture(pixels, None, size), rough)
    assert found.box(size) == pytest.approx((50, 80, 200, 240), abs=8)
