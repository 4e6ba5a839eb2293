"""How much work a search is. That decides its lane, and the threads that it runs on."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from lookalike.v1.search_pb2 import SearchRequest
from lookalike_indexer.queries import Query

Enrichment: TypeAlias = Mapping[str, Any]
"""Whichever additions of a ``SearchRequest`` are set, such as crop, collage and each_object, by name."""

_FEW_EXAMPLES = 10
_FEW_HITS_OR_CROPS = 1_000
_FEW_TILES = 20


class ParsedSearch(NamedTuple):
    """A search that never was a message, as one from the HTTP API."""

    query: Query
    enrichment: Enrichment


Search: TypeAlias = SearchRequest | ParsedSearch


def reads_files(enrichment: Enrichment, *, has_scenes: bool) -> bool:
    """Whether it needs the hits' files. With ``has_scenes``, the index can crop and lay out hits alone."""
    return any(
        name not in ("crop", "collage") or options.format or not has_scenes
        for name, options in enrichment.items()
    )


def is_large(search: Query | SearchRequest, enrichment: Enrichment) -> bool:
    """Whether it scans every record, compares pixels, or has many examples, hits, crops or tiles."""
    hits = search.k or 10
    crops = hits * (len(enrichment["crop"].shapes) if "crop" in enrichment else 1)
    if "collage" in enrichment:
        collage = enrichment["collage"]
        if hits > _FEW_TILES or collage.layout == collage.LAYOUT_SCATTER:
            return True
    return (
        search.exact
        or search.collapse_duplicates
        or len(search.examples) > _FEW_EXAMPLES
        or hits > _FEW_HITS_OR_CROPS
        or crops > _FEW_HITS_OR_CROPS
    )
