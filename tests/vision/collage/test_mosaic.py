import numpy as np
import pytest

from lookalike_core.errors import InvalidInputError
from lookalike_vision.collage import CollageOptions, Item, arrange, random_template, rank_weights
from lookalike_vision.geometry import Box, Size

PHOTOS = [Size(640, 480), Size(480, 640), Size(900, 600), Size(500, 500), Size(800, 450)]


def areas(collage):
    return np.array([tile.box.width * tile.box.height for tile in collage.tiles])


@pytest.mark.parametrize(("count", "least"), [(5, 0.84), (10, 0.92), (30, 0.94)])
def test_ordinary_photos_lose_little(scene_of, count, least):
    items = [Item(PHOTOS[index % 5], scene_of((0, 0, 1, 1))) for index in range(count)]
    tiles = arrange(items, CollageOptions(width=1600, height=1200)).tiles
    shown = [np.prod(tile.crop.size) / np.prod(item.size) for tile, item in zip(tiles, items, strict=True)]
    assert np.mean(shown) > least


@pytest.mark.parametrize("seed", range(30))
def test_no_tile_is_under_a_quarter_of_the_mean_even_among_panoramas(scene_of, seed):
    sizes = np.random.default_rng(seed).choice([300, 400, 6000], (2 + seed, 2)).tolist()
    items = [Item(Size(*size), scene_of((0, 0, 1, 1))) for size in sizes]
    got = areas(arrange(items, CollageOptions(width=1200, height=800, gap=12, seed=seed)))
    assert got.min() >= got.mean() / 4


@pytest.mark.parametrize("seed", range(10))
def test_better_hits_get_larger_cells(scene_of, seed):
    items = [
        Item(PHOTOS[(rank + seed) % 5], scene_of(), weight) for rank, weight in enumerate(rank_weights(12))
    ]
    got = areas(arrange(items, CollageOptions(width=1600, height=1200, seed=seed)))
    assert got.argmax() == 0
    assert got[1:4].min() > got[-4:].max()


def test_a_given_template_is_kept_and_matched_by_shape(scene_of):
    cells = (Box(0, 0, 100, 300), Box(100, 0, 300, 100), Box(150, 120, 170, 170))
    items = [Item(size, scene_of()) for size in (Size(50, 50), Size(20, 70), Size(90, 30))]
    tiles = arrange(items, CollageOptions(width=400, height=300, template=cells)).tiles
    assert [tile.box for tile in tiles] == [cells[2], cells[0], cells[1]]
    with pytest.raises(InvalidInputError, match="3 cells for 2 pictures"):
        arrange(items[:2], CollageOptions(width=400, height=300, template=cells))


def test_a_row_of_faces_gets_the_cell_that_holds_them(scene_of):
    group = Item(Size(600, 300), scene_of(faces=[(0.05, 0.4, 0.15, 0.6), (0.85, 0.4, 0.95, 0.6)]))
    view = Item(Size(660, 300), scene_of())
    cells = (Box(0, 0, 100, 100), Box(100, 0, 200, 100))
    tiles = arrange([group, view], CollageOptions(width=300, height=100, template=cells)).tiles
    assert tiles[0] == (cells[1], Box(0, 0, 600, 300))


@pytest.mark.parametrize("count", [1, 2, 7, 200])
def test_a_random_template_tiles_the_canvas(count):
    options = CollageOptions(width=500, height=300, gap=0, margin=10, seed=count)
    cells = random_template(count, options)
    covered = np.zeros((300, 500), int)
    for cell in cells:
        covered[cell.y : cell.bottom, cell.x : cell.right] += 1
    assert len(cells) == count
    assert (covered == np.pad(np.ones((280, 480)), 10)).all()
    assert cells == random_template(count, options)
