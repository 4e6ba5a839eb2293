"""On a drawn figure whose true alpha and colours are known."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookalike_core.errors import InvalidInputError
from lookalike_vision.decoding import Picture
from lookalike_vision.geometry import Size
from lookalike_vision.masks import Output, PortraitOptions, Segmentation, render
from lookalike_vision.masks.trimap import trimap

PERSON, WALL = np.array([200, 60, 40]), np.array([20, 220, 60])
ROWS, COLUMNS = np.mgrid[:800, :600]
RADIUS = np.hypot(ROWS - 400, COLUMNS - 300)
TRUE = np.clip((200 + 3 * np.sin(40 * np.arctan2(ROWS - 400, COLUMNS - 300)) - RADIUS) / 3 + 0.5, 0, 1)
"""A disc with a soft, wavy outline, finer than the segmentation's cells."""
PIXELS = np.rint(WALL + TRUE[..., None] * (PERSON - WALL)).astype(np.uint8)
DISC = Segmentation(cv2.resize(np.uint8(255) * (RADIUS < 200), (192, 256), interpolation=cv2.INTER_AREA))
NOBODY = Segmentation(np.zeros((1, 1), np.uint8))


def draw(output, pixels=PIXELS, alpha=None, segmentation=DISC, **options):
    picture = Picture(pixels, alpha, Size(*pixels.shape[1::-1]))
    return render(segmentation, picture, PortraitOptions(output, **options))


def error(alpha):
    return np.abs(alpha / 255 - TRUE).sum()


def test_the_alpha_follows_edges_that_the_segmentation_lacks():
    alpha = draw(Output.ALPHA)
    assert error(alpha) < 0.35 * error(cv2.resize(DISC.probability, (600, 800)))
    assert (alpha[RADIUS < 190] == 255).all() and not alpha[RADIUS > 210].any()


def test_without_an_edge_in_the_picture_the_alpha_is_the_segmentation():
    mask = draw(Output.MASK, np.full_like(PIXELS, 90))
    assert set(np.unique(mask)) == {0, 255}
    assert mask[RADIUS < 197].all() and not mask[RADIUS > 203].any()


def test_a_limb_two_cells_wide_stays_solid():
    probability = np.zeros((256, 192), np.uint8)
    probability[50:200, 100:102] = 255
    pixels = np.where(
        cv2.resize(probability, (576, 768), interpolation=cv2.INTER_NEAREST)[..., None], PERSON, WALL
    )
    alpha = draw(Output.ALPHA, pixels.astype(np.uint8), segmentation=Segmentation(probability))
    assert alpha[200:550, 301:305].min() > 230


@pytest.mark.parametrize(("height", "reach"), [(800, 10), (2400, 30)])
def test_the_unknown_band_is_ten_pixels_for_each_800(height, reach):
    mask = np.zeros((height, 200), np.uint8)
    mask[:, 100:] = 255
    assert trimap(mask)[7].tolist() == [0] * (100 - reach) + [128] * 2 * reach + [255] * (100 - reach)


def test_the_cut_out_has_no_fringe_and_hides_no_background():
    cut = draw(Output.CUTOUT)
    soft = (cut[..., 3] > 0) & (cut[..., 3] < 255)
    assert np.abs(PIXELS[soft] - PERSON).mean() > 30
    assert np.abs(cut[soft][:, :3] - PERSON).mean() < 8
    assert not cut[cut[..., 3] == 0].any()
    np.testing.assert_array_equal(cut[RADIUS < 190][:, :3], PIXELS[RADIUS < 190])


def test_a_colour_replaces_the_background():
    drawn = draw(Output.COLOR, color=(0, 0, 255))
    assert np.abs(drawn - ((0, 0, 255) + TRUE[..., None] * (PERSON - (0, 0, 255)))).max(axis=2).mean() < 0.5
    assert drawn[..., 1].max() < 70


def test_grey_spares_the_person():
    drawn = draw(Output.GREY)
    assert drawn[0, 0].tolist() == [142] * 3 and drawn[400, 300].tolist() == PERSON.tolist()


def test_the_blur_smooths_the_background_without_a_halo():
    striped = PIXELS.copy()
    striped[(RADIUS > 210) & (COLUMNS % 8 < 4), 2] = 160
    drawn = draw(Output.BLUR, striped)
    assert drawn[RADIUS > 260][:, 2].std() < 8
    assert drawn[RADIUS > 208][:, 0].max() <= WALL[0] + 6
    np.testing.assert_array_equal(drawn[RADIUS < 190], striped[RADIUS < 190])


def test_a_backdrop_is_cropped_to_cover_and_left_unchanged():
    backdrop = np.zeros((800, 1800, 3), np.uint8)
    backdrop[:, 600:1200] = 77
    drawn = draw(Output.PICTURE, backdrop=backdrop)
    assert (drawn[RADIUS > 210] == 77).all() and backdrop.max() == 77


@pytest.mark.parametrize("output", [Output.ALPHA, Output.MASK, Output.TRIMAP, Output.CUTOUT])
def test_transparent_parts_are_never_person(output):
    drawn = draw(output, alpha=np.uint8(255) * (ROWS < 400))
    assert drawn[:400].any() and not drawn[400:].any()


def test_a_half_transparent_person_keeps_their_colour():
    over_white = np.rint(255 + (PIXELS - 255.0) * 0.6).astype(np.uint8)
    cut = draw(Output.CUTOUT, over_white, np.full((800, 600), 153, np.uint8))
    np.testing.assert_allclose(cut[400, 300], [*PERSON, 153], atol=1)


def test_with_nobody_all_is_background():
    for output in (Output.ALPHA, Output.MASK, Output.TRIMAP, Output.CUTOUT):
        assert not draw(output, segmentation=NOBODY).any()
    assert (draw(Output.COLOR, segmentation=NOBODY, color=(1, 2, 3)) == (1, 2, 3)).all()


@given(st.sampled_from(Output), *[st.sampled_from([1, 2, 3, 17, 300])] * 2, st.booleans())
def test_any_size_is_drawn(output, width, height, windowed):
    segmentation = Segmentation(DISC.probability, (0.7, 0.9, 1.0, 1.0)) if windowed else DISC
    pixels = cv2.resize(PIXELS, (width, height))
    drawn = draw(output, pixels, segmentation=segmentation, backdrop=PIXELS[:5, :90])
    assert drawn.dtype == np.uint8
    assert drawn.shape[:2] == (height, width) or output == Output.PACKSHOT


def test_a_panorama_longer_than_opencv_s_maps_is_drawn():
    assert draw(Output.CUTOUT, cv2.resize(PIXELS, (40_000, 30)))[15, 20_000].tolist() == [*PERSON, 255]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "sepia"}, "must be one of alpha"),
        ({"blur": float("nan")}, "the blur is nan"),
        ({"color": (0, 300, 0)}, "300"),
        ({"output": Output.PICTURE}, "needs a picture"),
        ({"packshot_margin": 0.5}, "margin is 0.5"),
        ({"packshot_size": Size(0, 10)}, "width of the packshot is 0"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(InvalidInputError, match=message):
        PortraitOptions(**options)


def drawn_box(pixels, color):
    return cv2.boundingRect((np.abs(pixels - np.array(color)).max(axis=2) > 30).view(np.uint8))


@pytest.mark.parametrize(
    ("size", "box"), [(Size(300, 200), (70, 20, 160, 160)), (Size(1000, 1400), (100, 300, 800, 800))]
)
def test_a_packshot_is_scaled_centred_and_padded(size, box):
    drawn = draw(Output.PACKSHOT, packshot_size=size, packshot_margin=0.1, color=(0, 0, 255))
    assert drawn.shape == (size.height, size.width, 3)
    np.testing.assert_allclose(drawn_box(drawn, (0, 0, 255)), box, atol=2)
    assert drawn[size.height // 2, size.width // 2].tolist() == PERSON.tolist()
    assert drawn[..., 1].max() < 80, "none of the green wall stays"


def test_a_packshot_without_a_size_is_a_square_at_the_subject_s_own_scale():
    drawn = draw(Output.PACKSHOT)
    assert drawn.shape[0] == drawn.shape[1] == pytest.approx(408 / 0.9, abs=4)


def test_a_packshot_of_nothing_is_the_colour():
    drawn = draw(Output.PACKSHOT, segmentation=NOBODY, packshot_size=Size(5, 4), color=(1, 2, 3))
    assert drawn.tolist() == [[[1, 2, 3]] * 5] * 4
