from itertools import combinations, pairwise

import numpy as np
import pytest

from lookalike_vision.collage import CollageOptions, Item, arrange
from lookalike_vision.geometry import Size


def random_items(seed, count, scene=None):
    widths = np.random.default_rng(seed).choice([400, 450, 600, 800, 900, 1800], count)
    return [Item(Size(int(width), 600), scene) for width in widths]


def every_choice_of_heights(items, width):
    aspects = [item.size.width / item.size.height for item in items]
    for cuts in range(len(items)):
        for breaks in combinations(range(1, len(items)), cuts):
            yield np.array([width / sum(aspects[a:b]) for a, b in pairwise((0, *breaks, len(items)))])


def row_heights(collage):
    return np.array(list({tile.box.y: tile.box.height for tile in collage.tiles}.values()))


@pytest.mark.parametrize("seed", range(5))
def test_breaks_are_the_best_of_all_and_keep_the_order(seed):
    items = random_items(seed, 10)
    collage = arrange(items, CollageOptions(layout="rows", width=1200, gap=0, row_height=250))

    def unevenness(heights):
        return np.log(heights).var() + 0.1 * np.log(heights / 250).mean() ** 2

    near = [each for each in every_choice_of_heights(items, 1200) if abs(np.log(each / 250).mean()) < 0.2]
    assert unevenness(row_heights(collage)) < min(map(unevenness, near)) + 0.002
    corners = [(tile.box.y, tile.box.x) for tile in collage.tiles]
    assert corners == sorted(corners)


@pytest.mark.parametrize("seed", range(10))
def test_a_height_is_filled_with_nearly_the_least_cropping(scene_of, seed):
    items = random_items(seed, 4 + seed % 7, scene_of())
    tiles = arrange(items, CollageOptions(layout="rows", width=1200, height=900, gap=0)).tiles
    shown = [np.prod(tile.crop.size) / np.prod(item.size) for tile, item in zip(tiles, items, strict=True)]
    even = [each for each in every_choice_of_heights(items, 1200) if each.max() < 1.5 * each.min()]
    most = max(min(each.sum() / 900, 900 / each.sum()) for each in even) if even else 0.6
    assert np.mean(shown) > most - 0.05


def test_heavier_pictures_get_taller_rows():
    items = [Item(Size(800, 600), weight=4 if index < 6 else 1) for index in range(24)]
    heights = row_heights(arrange(items, CollageOptions(layout="rows", width=1200)))
    assert heights[0] == pytest.approx(2 * heights[-1], rel=0.2)


@pytest.mark.parametrize("count", range(4, 26))
def test_no_row_dwarfs_another_to_save_cropping(scene_of, count):
    items = [Item(Size(800, 600), scene_of())] * count
    heights = row_heights(arrange(items, CollageOptions(layout="rows", width=640, height=460)))
    assert heights.max() <= 1.5 * heights.min() + 2


@pytest.mark.parametrize("place", range(9))
@pytest.mark.parametrize("canvas", [Size(1600, 900), Size(1200, 1200), Size(1600, 600)])
def test_a_panorama_makes_no_row_a_strip(scene_of, place, canvas):
    sizes = [Size(800, 600), Size(600, 800)] * 4
    sizes.insert(place, Size(4000, 800))
    options = CollageOptions(layout="rows", width=canvas.width, height=canvas.height)
    heights = row_heights(arrange([Item(size, scene_of()) for size in sizes], options))
    assert heights.max() <= 1.5 * heights.min() + 2
