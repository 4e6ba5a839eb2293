"""Limits on pictures, each set above real use. Input past one is refused before any work is done."""

from lookalike_core.errors import InvalidInputError

PICTURE_PIXELS = 260_000_000
FILE_BYTES = 2 * 2**30
OUTPUT_SIDE = 16_000
OUTPUT_PIXELS = 100_000_000
COLLAGE_PICTURES = 1_000
SHAPES = 1_000
KEPT_REGIONS = 64
COLORS = 32
LABELS = 1_000
DESCRIPTION_CHARACTERS = 10_000
TEXT_LINES = 2_000
TEXT_CHARACTERS = 50_000
"""Of the text that is read from one picture. Past either, its smallest print is left out."""


HISTOGRAM_BINS = 4_096


def require_between(name: str, value: float, low: float, high: float) -> None:
    """Refuse a value outside ``low..high``, NaN included."""
    if not low <= value <= high:
        raise InvalidInputError(f"{name} is {value:,}, but must be from {low:,} to {high:,}")


def require_output_size(name: str, width: int, height: int) -> None:
    """Refuse a picture to be drawn that is empty or too large."""
    require_between(f"the width of {name}", width, 1, OUTPUT_SIDE)
    require_between(f"the height of {name}", height, 1, OUTPUT_SIDE)
    require_between(f"the pixel count of {name}", width * height, 1, OUTPUT_PIXELS)
