"""Every size limit, each set above real use. Input past one is refused before any work is done."""

from lookalike_vision.errors import InvalidInputError

PICTURE_PIXELS = 260_000_000
FILE_BYTES = 2 * 2**30
UPLOAD_BYTES = 64 * 2**20
OUTPUT_SIDE = 16_000
OUTPUT_PIXELS = 100_000_000
COLLAGE_PICTURES = 1_000
SHAPES = 1_000
KEPT_REGIONS = 64
COLORS = 32

RENDERED_PIXELS = 400_000_000
REPLY_BYTES = 256 * 2**20
QUICK_CALLS = 96
SLOW_CALLS = 32

HITS = 10_000
BATCH_HITS = 100_000
EXAMPLES = 100
VECTOR_BYTES = 2**20
DELETED_IDS = 100_000
EXCLUDED_IDS = 10_000
BATCH_SEARCHES = 1_000
PAGE_RECORDS = 10_000
HISTOGRAM_BINS = 4_096

ID_CHARACTERS = 8_192
FIELD_BYTES = 100
METADATA_BYTES = 64 * 2**10
COMPARED_TEXT_BYTES = 384
KEYWORD_CHARACTERS = 1_000
FILTER_DEPTH = 32
FILTER_VALUES = 10_000
FILTER_CHARACTERS = 1_000_000


def require_between(name: str, value: float, low: float, high: float) -> None:
    """Refuse a value outside ``low..high``, NaN included."""
    if not low <= value <= high:
        raise InvalidInputError(f"{name} is {value:,}, but must be from {low:,} to {high:,}")


def require_output_size(name: str, width: int, height: int) -> None:
    """Refuse a picture to be drawn that is empty or too large."""
    require_between(f"the width of {name}", width, 1, OUTPUT_SIDE)
    require_between(f"the height of {name}", height, 1, OUTPUT_SIDE)
    require_between(f"the pixel count of {name}", width * height, 1, OUTPUT_PIXELS)
