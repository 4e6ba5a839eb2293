"""What holds for every layout, for pictures of any shape."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lookalike_core.errors import InvalidInputError
from lookalike_vision.collage import CollageOptions, Item, arrange, rank_weights
from lookalike_vision.geometry import Box, Size

KINDS = [("mosaic", True), ("rows", True), ("rows", False), ("scatter", True)]
every_kind = pytest.mark.parametrize(("layout", "with_height"), KINDS)


@st.composite
def requests(draw, scene, layout, with_height):
    count = draw(st.one_of(st.integers(1, 12), st.integers(1, 200)))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    # From ordinary photos, through panoramas, to strips of a single pixel.
    low, high = draw(st.sampled_from([(600, 1000), (300, 6000), (1, 20_000)]))
    sizes = np.exp(rng.uniform(np.log(low), np.log(high), (count, 2))).astype(int).tolist()
    weights = rng.lognormal(0, draw(st.sampled_from([0, 0.5, 20])), count)
    options = CollageOptions(
        layout=layout,
        width=draw(st.integers(400, 3000)),
        height=draw(st.integers(400, 3000)) if with_height else None,
        gap=draw(st.sampled_from([0, 0, 1, 4, 15])),
        margin=draw(st.integers(0, 20)),
        seed=draw(st.integers(0, 2**64 - 1)),
    )
    return [Item(Size(*size), scene, weight) for size, weight in zip(sizes, weights, strict=True)], options


def assert_sound(collage, items, options):
    assert len(collage.tiles) == len(items)
    assert collage.size == (options.width, options.height or collage.size.height)
    boxes, crops = np.array(collage.tiles).swapaxes(0, 1)
    sizes = np.array([item.size for item in items])
    starts, ends = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    assert (boxes[:, 2:] >= 1).all() and (crops[:, 2:] >= 1).all()
    assert (starts >= options.margin).all() and (ends <= np.subtract(collage.size, options.margin)).all()
    assert (crops[:, :2] >= 0).all() and (crops[:, :2] + crops[:, 2:] <= sizes).all()

    clear = (starts[:, None] >= ends + options.gap).any(axis=2)
    assert (clear | clear.T | np.eye(len(items), dtype=bool)).all()

    # One scale takes the crop to the box, give or take a pixel on each side of either.
    slack = 0.5 if options.crops else 0
    least = ((boxes[:, 2:] - 1) / (crops[:, 2:] + slack)).max(axis=1)
    most = ((boxes[:, 2:] + 1) / np.where(crops[:, 2:] > slack + 0.5, crops[:, 2:] - slack, 1e-9)).min(axis=1)
    assert (least <= most).all()

    if not options.crops:
        assert (crops[:, 2:] == sizes).all()
    if options.layout != "scatter":  # With its gap, each tile ends where the next begins: no seams.
        filled = np.subtract(collage.size, 2 * options.margin) + options.gap
        assert (boxes[:, 2:] + options.gap).prod(axis=1).sum() == filled.prod()


@every_kind
@settings(max_examples=40)
@given(choice=st.data())
def test_tiles_are_inside_apart_unstretched_and_seamless(scene_of, layout, with_height, choice):
    items, options = choice.draw(requests(scene_of(), layout, with_height))
    assert_sound(arrange(items, options), items, options)


@pytest.mark.parametrize("layout", ["mosaic", "rows", "scatter"])
@pytest.mark.parametrize(
    ("width", "height", "gap"), [(40, 20, 0), (400, 200, 40), (2000, 5, 3), (5, 2000, 3)]
)
@pytest.mark.parametrize("size", [Size(640, 480), Size(9000, 300), Size(300, 9000)])
def test_the_stated_room_is_met_and_one_more_is_refused(scene_of, layout, width, height, gap, size):
    options = CollageOptions(layout=layout, width=width, height=height, gap=gap)
    items = [Item(size, scene_of())] * int(np.prod(options.densest_grid))
    assert_sound(arrange(items, options), items, options)
    with pytest.raises(InvalidInputError, match="too many tiles"):
        arrange([*items, items[0]], options)


@every_kind
def test_the_same_request_gives_the_same_collage(scene_of, layout, with_height):
    items = [Item(Size(400 + 50 * index, 600), scene_of()) for index in range(9)]
    options = CollageOptions(layout=layout, width=900, height=700 if with_height else None)
    assert arrange(items, options) == arrange(items, options)
    if layout != "rows":
        assert arrange(items, options) != arrange(items, replace(options, seed=1))


@pytest.mark.parametrize("layout", ["mosaic", "rows"])
def test_cropping_needs_scenes(layout):
    with pytest.raises(InvalidInputError, match="needs its scene"):
        arrange([Item(Size(4, 3))], CollageOptions(layout=layout, width=90, height=70))


def test_rank_weights_fall_except_in_rows():
    assert (np.diff(rank_weights(50)) < 0).all()
    assert rank_weights(3, "rows") == [1, 1, 1]


@pytest.mark.parametrize("layout", ["mosaic", "rows"])
def test_crops_follow_the_subject(scene_of, layout):
    item = Item(Size(1600, 400), scene_of((0.75, 0, 1, 1)))
    (tile,) = arrange([item], CollageOptions(layout=layout, width=200, height=200)).tiles
    assert tile.crop == Box(1200, 0, 400, 400)
