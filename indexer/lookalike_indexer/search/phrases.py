"""Checks phrases against a record's texts, since terms hold no positions."""

from lookalike_core.threads import stop_if_abandoned
from lookalike_indexer.filters.keywords import Keywords
from lookalike_indexer.records import Record
from lookalike_indexer.schema.columns import RECIPES
from lookalike_indexer.storage.layout import text_prefixes
from lookalike_indexer.storage.rows import RowReader


def admits(phrases: Keywords, reader: RowReader, row: int, record: Record) -> bool:
    """Whether a row has the wanted phrases and none of the others. One may run over a picture's lines."""
    stop_if_abandoned()
    shown = [
        text
        for name in text_prefixes(reader.settings).values()
        if (texts_of := RECIPES[name].texts) and (value := reader.code(name, row))
        for text in texts_of(value)
    ]
    return phrases.admits(record, shown)
