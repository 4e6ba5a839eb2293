import pytest

from lookalike_core.errors import InvalidInputError
from lookalike_vision.colors import parse_color, parse_search_color


@pytest.mark.parametrize("text", ["darkred", " Dark Red", "#8B0000", "8b0000", "rgb(139, 0, 0)"])
def test_every_spelling_is_the_same_colour(text):
    assert parse_color(text) == (139, 0, 0)


@pytest.mark.parametrize("text", ["", "reddish", "8b000"])
def test_what_is_no_colour_is_refused(text):
    with pytest.raises(InvalidInputError, match="not a colour"):
        parse_color(text)


def test_in_a_search_brown_is_not_the_red_that_css_calls_so():
    assert (parse_color("brown"), parse_search_color(" Brown")) == ((165, 42, 42), (120, 72, 32))
    assert parse_search_color("#a52a2a") == (165, 42, 42)
