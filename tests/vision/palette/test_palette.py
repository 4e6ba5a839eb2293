import math

import cv2
import numpy as np
import pytest

from lookalike_core.errors import InvalidInputError
from lookalike_vision.colors import parse_color, parse_search_color
from lookalike_vision.decoding import Picture, decode
from lookalike_vision.encoding import encode
from lookalike_vision.features import FEATURES, Bins, ImageContext
from lookalike_vision.geometry import Size
from lookalike_vision.models import Models
from lookalike_vision.palette import Palette, dominant_colors
from lookalike_vision.signature import of_pixels

RED, NAVY, GREEN, WHITE, BLACK = (192, 57, 43), (0, 0, 128), (34, 139, 34), (255, 255, 255), (0, 0, 0)


def stripes(*colors, alpha=None):
    """As many columns for each mention of a colour."""
    pixels = np.tile(np.repeat(np.array(colors, np.uint8), 80 // len(colors), axis=0), (60, 1, 1))
    return Picture(pixels, alpha, Size(80, 60))


def codes(name, pictures, bins):
    feature = FEATURES[name]
    return [
        feature.metric.pack(feature.describe(ImageContext(lambda _, p=one: p, bins, Models({}))))
        for one in pictures
    ]


def stored(pictures, bins):
    signatures = [of_pixels(one.pixels, one.alpha) for one in pictures]
    return list(zip(codes("histogram", pictures, bins), signatures, strict=True))


def test_flat_colours_come_back_exactly_with_their_shares():
    swatches = dominant_colors(stripes(*[RED] * 6, *[NAVY] * 3, WHITE), 8)
    assert [rgb for rgb, _ in swatches] == [RED, NAVY, WHITE]
    assert [share for _, share in swatches] == pytest.approx([0.6, 0.3, 0.1])


def test_transparent_parts_have_no_colour():
    alpha = np.tile(np.repeat(np.array([255, 0], np.uint8), 40), (60, 1))
    assert dominant_colors(stripes(RED, WHITE, alpha=alpha)) == [(RED, pytest.approx(1))]
    assert len(dominant_colors(stripes(WHITE, alpha=0 * alpha))) == 1


@pytest.mark.parametrize("count", [1, 5, 12])
def test_a_photos_palette_averages_to_its_mean_colour(samples, count):
    picture = decode(samples / "astronaut.png", 200)
    colors, shares = map(np.array, zip(*dominant_colors(picture, count), strict=True))
    assert len(shares) == count
    assert shares @ colors == pytest.approx(picture.pixels.mean(axis=(0, 1)), abs=2)


@pytest.mark.parametrize("bins", [Bins(), Bins(12, 4, 4), Bins(30, 3, 3)])
def test_each_palette_finds_its_own_picture(bins):
    mixes = [[RED], [NAVY], [GREEN], [WHITE], [BLACK], [RED] * 7 + [NAVY] * 3, [RED] * 3 + [NAVY] * 7]
    held = stored([stripes(*mix) for mix in mixes], bins)
    for place, mix in enumerate(mixes):
        distances = Palette([(rgb, mix.count(rgb) / len(mix)) for rgb in set(mix)], bins).distances(held)
        assert distances.argmin() == place
        assert distances[place] < 0.3


@pytest.mark.parametrize("parse", [parse_color, parse_search_color])
@pytest.mark.parametrize("shares", [(None, None), (0.9, 0.1), (0.1, 0.9), (0.2, 0.2)])
def test_a_picture_with_all_the_colours_outranks_one_that_lacks_any(parse, shares):
    sandstone, sky, orange, cyan = (215, 135, 70), (70, 125, 215), (255, 150, 0), (0, 190, 220)
    having = [stripes(sandstone, sky), stripes(*[orange] * 9, sky), stripes(orange, sky, *[GREEN] * 6)]
    lacking = [stripes(orange), stripes(sky), stripes(cyan), stripes((0, 0, 255), WHITE), stripes(GREEN)]
    palette = Palette(list(zip(map(parse, ("orange", "blue")), shares, strict=True)), Bins())
    distances = palette.distances(stored(having + lacking, Bins()))
    assert distances[: len(having)].max() < distances[len(having) :].min()


def test_red_and_orange_are_told_apart_though_they_share_a_bin():
    reds = stripes(*[(220, 30, 20)] * 9, (220, 20, 35))
    oranges = stripes(*[(240, 130, 20)] * 9, (240, 200, 20))
    held = stored([reds, oranges], Bins())
    for place, name in enumerate(("red", "orange")):
        distances = Palette([(parse_search_color(name), None)], Bins()).distances(held)
        assert distances[place] + 0.3 < distances[1 - place]


def disc(color, ground, radius=40):
    return cv2.circle(
        np.full((96, 128, len(ground)), ground, np.uint8), (64, 48), radius, color, -1, cv2.LINE_AA
    )


NOISE = np.random.default_rng(0).normal(0, 6, (96, 128, 3))
SIMPLE = {
    "plain": lambda rgb: encode(disc(rgb, rgb), "png"),
    "noisy": lambda rgb: encode((disc(rgb, rgb) + NOISE).clip(0, 255).astype(np.uint8), "png"),
    "shaded": lambda rgb: encode(np.uint8(disc(rgb, rgb) * np.linspace(0.7, 1, 128)[:, None]), "png"),
    "on white": lambda rgb: encode(disc(rgb, WHITE), "png"),
    "small on grey": lambda rgb: encode(disc(rgb, (128, 128, 128), 24), "png"),
    "on nothing": lambda rgb: encode(disc((*rgb, 255), (*rgb, 0)), "png"),
    "a JPEG on white": lambda rgb: encode(disc(rgb, WHITE), "jpeg"),
    "a JPEG on black": lambda rgb: encode(disc(rgb, BLACK), "jpeg"),
}
SHADES = {
    "red": "#ff0000 #d81820 #dc1e14 #c0392b crimson firebrick",
    "orange": "#ffa500 #ff8000 #f08020 #e67e22",
    "yellow": "#ffff00 gold",
    "#9acd32": "#9acd32 #a0e020",
    "purple": "#8020c0 #803ca8",
    "#e020b0": "#e020b0 #ff20c0",
}


@pytest.mark.parametrize("kind", SIMPLE)
def test_simple_pictures_of_a_hue_come_before_those_of_others_in_its_bin(kind):
    names, shades = zip(*((name, one) for name, some in SHADES.items() for one in some.split()), strict=True)
    held = stored([decode(SIMPLE[kind](parse_color(shade))) for shade in shades], Bins())
    for name in SHADES:
        distances = Palette([(parse_search_color(name), None)], Bins()).distances(held)
        fits = np.array(names) == name
        assert distances[fits].max() + 0.1 < distances[~fits].min(), name


def test_without_a_signature_a_flat_colour_may_have_any_hue_of_its_bin():
    [histogram] = codes("histogram", [stripes((255, 0, 0))], Bins())
    for rgb in (255, 0, 0), (255, 165, 0):
        assert Palette([(rgb, None)], Bins()).distances([(histogram, b"")]) < 0.01


@pytest.mark.parametrize("bins", [Bins(1, 1, 2), Bins(2, 1, 1), Bins(180, 4, 4), Bins(1, 64, 64)])
def test_any_bins_give_distances(bins):
    palette = Palette([(RED, None), (WHITE, None)], bins)
    [distance] = palette.distances(stored([stripes(RED, WHITE)], bins))
    assert 0 <= distance < 1


def test_a_small_share_leaves_the_rest_open():
    pictures = [stripes(GREEN), stripes(RED), stripes(RED, GREEN, GREEN, WHITE, WHITE)]
    distances = Palette([(RED, 0.2)], Bins()).distances(stored(pictures, Bins()))
    assert distances.argsort().tolist() == [2, 1, 0]


def test_the_vector_is_near_pictures_of_its_colours():
    colors = [RED, NAVY, GREEN, WHITE, BLACK]
    stored = codes("color", map(stripes, colors), Bins())
    queries = np.array([Palette([(rgb, None)], Bins()).vectors()["color"] for rgb in colors])
    assert FEATURES["color"].metric.distances(stored, queries).argmin(axis=0).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("shares", [(0.7, None), (70, 30)])
def test_shares_are_filled_in_and_scaled(shares):
    held = stored([stripes(RED), stripes(NAVY, RED)], Bins())
    expected = Palette([(RED, 0.7), (NAVY, 0.3)], Bins()).distances(held)
    found = Palette(list(zip((RED, NAVY), shares, strict=True)), Bins()).distances(held)
    assert found == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    "colors",
    [[], [(RED, 0)], [(RED, math.nan)], [(RED, 1), (NAVY, None)], [((256, 0, 0), 1)], [(RED, 0.01)] * 33],
)
def test_bad_palettes_are_refused(colors):
    with pytest.raises(InvalidInputError):
        Palette(colors, Bins())
