import cv2
import numpy as np
import pytest

from lookalike_core.errors import InvalidInputError
from lookalike_vision.decoding import Picture, decode
from lookalike_vision.encoding import encode
from lookalike_vision.geometry import Size
from lookalike_vision.masks import SUBJECT_MODELS, Output, PortraitOptions, Segmentation, render
from lookalike_vision.masks.trimap import read_trimap, trimap
from lookalike_vision.models import Models
from lookalike_vision.shrinking import size_of
from tests.fixtures.mask_scores import subject_alpha
from tests.fixtures.mattes import edge_error, measured_mattes, trimap_of

FUR, WALL = np.array([150, 90, 40]), np.array([90, 150, 220])


def disc(side, share=0.3):
    return cv2.circle(np.zeros((side, side), np.uint8), (side // 2,) * 2, round(share * side), 255, -1)


def picture_of(pixels, alpha=None):
    return Picture(pixels, alpha, size_of(pixels))


def photo_of(alpha):
    return picture_of(np.rint(WALL + np.arange(256)[:, None] / 255 * (FUR - WALL)).astype(np.uint8)[alpha])


ROUGH = Segmentation(cv2.GaussianBlur(disc(200), (0, 0), 1.5))


def test_hairs_that_the_segmentation_lacks_are_found():
    fine = disc(1800)
    for angle in np.linspace(0, 2 * np.pi, 150, endpoint=False):
        tip = 900 + 590 * np.array([np.cos(angle), np.sin(angle)])
        cv2.line(fine, (900, 900), tip.astype(int).tolist(), 255, 3)
    truth = cv2.resize(fine, (600, 600), interpolation=cv2.INTER_AREA)
    alpha, outside = render(ROUGH, photo_of(truth), PortraitOptions()), disc(600, 0.31) == 0
    assert alpha[outside & (truth > 200)].mean() > 160
    assert alpha[outside & (truth == 0)].mean() < 1


@pytest.mark.parametrize("side", [600, 2400])
def test_a_hard_edge_is_crisp_and_has_no_halo(side):
    truth = disc(side, 0.303)
    alpha = render(ROUGH, photo_of(truth), PortraitOptions())
    off_the_edge = cv2.morphologyEx(truth, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) == 0
    assert cv2.absdiff(alpha, truth)[off_the_edge].max() < 50


@pytest.mark.parametrize("side", [300, 1200])
def test_a_trimap_s_known_parts_are_kept_even_against_the_colours(side):
    truth, regions = disc(side, 0.305), trimap(disc(side))
    regions[:20, :20] = 255
    alpha = render(ROUGH, photo_of(truth), PortraitOptions(trimap=regions))
    np.testing.assert_array_equal(alpha[regions != 128], regions[regions != 128])
    assert cv2.absdiff(alpha, truth)[regions == 128].mean() < 15


def test_a_thin_stroke_in_a_trimap_tells_the_colour_of_its_side():
    truth, regions = disc(600), np.pad(np.full((596, 596), 128, np.uint8), 2)
    regions[299:301, 250:350] = 255
    alpha = render(ROUGH, photo_of(truth), PortraitOptions(trimap=regions))
    assert cv2.absdiff(alpha, truth).mean() < 5


def test_a_spot_of_the_background_s_colour_inside_a_sure_subject_is_no_gap():
    eyed = cv2.ellipse(disc(800), (220, 400), (16, 7), 0, 0, 360, 0, -1)
    assert render(ROUGH, photo_of(eyed), PortraitOptions())[390:410, 200:240].min() > 240


def test_a_wisp_of_the_subject_s_colour_that_hangs_on_nothing_is_dropped():
    twig = cv2.line(disc(800), (650, 380), (652, 420), 255, 3)
    assert not render(ROUGH, photo_of(twig), PortraitOptions())[:, 647:].any()


def test_a_trimap_may_be_a_jpeg_or_have_a_clear_background():
    regions = trimap(disc(800))
    jpeg = decode(encode(regions, "jpeg"))
    assert (read_trimap(jpeg, Size(1600, 1600)) != regions).mean() < 0.001
    clear = decode(encode(np.dstack([regions] * 3 + [np.uint8(255) * (regions > 0)]), "png"))
    np.testing.assert_array_equal(read_trimap(clear, Size(800, 800)), regions)


@pytest.mark.parametrize(
    ("drawn", "message"),
    [
        (picture_of(cv2.merge([disc(100)[:90]] * 3)), "is 100x90, but must have the proportions"),
        (photo_of(disc(100)), "is in colour"),
        (picture_of(cv2.merge([disc(100) // 2] * 3)), "some foreground in white"),
    ],
)
def test_what_is_no_trimap_of_the_picture_is_refused(drawn, message):
    with pytest.raises(InvalidInputError, match=message):
        read_trimap(drawn, Size(200, 200))


def test_the_error_at_real_edges():
    networks, examples = Models.find().including(SUBJECT_MODELS), measured_mattes(step=4)
    found = [edge_error(subject_alpha(networks, pixels), truth) for pixels, truth in examples]
    given = [
        edge_error(render(ROUGH, picture_of(pixels), PortraitOptions(trimap=trimap_of(truth))), truth)
        for pixels, truth in examples
    ]
    assert np.mean(found) < 0.115 and np.mean(given) < 0.11


@pytest.mark.parametrize("output", [Output.CUTOUT, Output.TRIMAP])
def test_with_a_trimap_the_segmentation_s_window_does_not_count(output):
    zoomed = Segmentation(ROUGH.probability, (0, 0, 0.5, 0.5))
    picture, options = photo_of(disc(200)), PortraitOptions(output, trimap=trimap(disc(200)))
    np.testing.assert_array_equal(render(zoomed, picture, options), render(ROUGH, picture, options))
