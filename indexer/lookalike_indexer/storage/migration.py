"""Moves a database from format 1 to format 2, in one transaction: a kill leaves it wholly in one of them."""

import math

import msgspec

from lookalike_indexer.schema.settings import Column, FeatureSpec, Settings
from lookalike_indexer.storage.writer import Writer
from lookalike_vision.features import Bins

RETIRED_TABLE = "postings"
"""Format 1's postings. The migration deletes this table, and that stops a process of the older version which
still has the index open: each of its writes, and each look-up before it removes an upload, then fails."""


class _Format1Settings(msgspec.Struct):
    bins: Bins
    columns: dict[str, Column]
    models: dict[str, str]


def migrate(writer: Writer) -> None:
    """Records, ids, files, codes, models and uploads stay as they are."""
    if settings := writer.meta(b"settings"):
        writer.save_settings(_described(settings))
        writer.derive_postings()
    if unfinished := writer.meta(b"next_settings"):
        writer.save_next_settings(_described(unfinished))
    # The older version would set an index up anew if these keys were absent.
    writer.put_meta(b"settings", b"")
    writer.put_meta(b"next_settings", b"")


def _described(document: bytes) -> Settings:
    """Format 1's settings, with what its version's code said about each feature."""
    old = msgspec.json.decode(document, type=_Format1Settings)
    hue, saturation, value = old.bins
    cells = hue * saturation * value
    salient = 5 * hue * math.ceil(saturation / 2) * value + 3 * cells
    features = {  # Length, distance, code, spread, weight, dimensions in FAISS, clustered.
        "histogram": (5 * cells, "chi_squared", "root8", 2.9, 0.0, 128, True),
        "color": (5 * cells, "cosine", "skewed4", 0.15, 1.0, 128, True),
        "salient": (salient, "cosine", "skewed4", 0.19, 3.0, 128, True),
        "words": (3968, "cosine", "skewed4", 0.027, 1.5, 256, False),
        "semantic": (1024, "cosine", "skewed4", 0.09, 8.0, 256, True),
    }
    specs = {
        name: FeatureSpec(
            name=name,
            length=length,
            distance=distance,
            code=code,
            spread=spread,
            weight=weight,
            source="built_in",
            short_dimensions=short,
            clustered=clustered,
        )
        for name, (length, distance, code, spread, weight, short, clustered) in features.items()
        if name in old.columns
    }
    return Settings(old.bins, old.columns, old.models, specs, defaults=("color", "salient"))
