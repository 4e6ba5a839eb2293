"""How much work a search is. Its lane and its thread both follow from this."""

from enum import IntEnum

from lookalike.v1.search_pb2 import SearchRequest

_FEW_EXAMPLES = 10
FEW_HITS_OR_CROPS = 1_000
_FEW_TILES = 20


class Cost(IntEnum):
    LOOKUP = 0
    """It runs no network and touches no pixels, so it is mostly Python."""
    EXAMPLES = 1
    """It also describes a few examples."""
    LARGE = 2
    """It is large, scans every record, or lays out a large collage."""
    HIT_FILES = 3
    """It reads the files of its hits."""


def cost_of(search: SearchRequest, *, has_scenes: bool) -> Cost:
    """``has_scenes`` tells whether the index can crop and lay out its hits without their files."""
    hits, has = search.k or 10, search.HasField
    crops, collage = has("crop"), has("collage")
    if (
        search.palette
        or has("mask")
        or has("relations")
        or search.collapse_duplicates
        or ((crops or collage) and (search.crop.format or search.collage.format or not has_scenes))
    ):
        return Cost.HIT_FILES
    if (
        search.exact
        or len(search.examples) > _FEW_EXAMPLES
        or hits * (len(search.crop.shapes) if crops and search.crop.shapes else 1) > FEW_HITS_OR_CROPS
        or (collage and (hits > _FEW_TILES or search.collage.layout == search.collage.LAYOUT_SCATTER))
    ):
        return Cost.LARGE
    for example in search.examples:
        if example.WhichOneof("example") in ("image", "description") or example.HasField("region"):
            return Cost.EXAMPLES
    return Cost.LOOKUP
