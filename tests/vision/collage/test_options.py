import math

import pytest

from lookalike_core.errors import InvalidInputError
from lookalike_vision.collage import CollageOptions, Item, arrange
from lookalike_vision.geometry import Box, Size


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layout": "heap"}, "one of mosaic, rows, scatter"),
        ({"height": None}, "needs a height"),
        ({"width": 0}, "width"),
        ({"height": 0}, "height"),
        ({"width": 16_000, "height": 16_000}, "pixel count"),
        ({"gap": -1}, "gap"),
        ({"margin": 50}, "margin is 50, but must be from 0 to 49"),
        ({"seed": -1}, "seed"),
        ({"background": (0, 0, 256)}, "background"),
        ({"layout": "rows", "row_height": 50}, "without a height"),
        ({"layout": "rows", "height": None, "row_height": 0}, "row height is 0"),
        ({"layout": "rows", "template": (Box(0, 0, 9, 9),)}, "only for the layout mosaic"),
        ({"template": ()}, "number of cells"),
        ({"template": (Box(0, 0, 0, 9),)}, "empty"),
        ({"template": (Box(-1, 0, 9, 9),)}, "leaves"),
        ({"template": (Box(0, 92, 9, 9),)}, "leaves"),
        ({"template": (Box(0, 0, 9, 9), Box(8, 8, 9, 9))}, "overlap"),
    ],
)
def test_wrong_options_are_refused(change, message):
    with pytest.raises(InvalidInputError, match=message):
        CollageOptions(**{"width": 200, "height": 100} | change)


@pytest.mark.parametrize("weight", [0, -1, math.nan, math.inf])
def test_wrong_weights_are_refused(weight):
    with pytest.raises(InvalidInputError, match="weight"):
        Item(Size(4, 3), weight=weight)


def test_an_empty_picture_is_refused():
    with pytest.raises(InvalidInputError, match="0x3"):
        Item(Size(0, 3))


@pytest.mark.parametrize("count", [0, 1001])
def test_the_number_of_pictures_is_limited(count):
    with pytest.raises(InvalidInputError, match="from 1 to 1,000"):
        arrange([Item(Size(4, 3))] * count, CollageOptions(layout="rows", width=4000))
