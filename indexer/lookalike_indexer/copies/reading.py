"""Reads a record's file as it is now, and reports the records for which that fails."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from lookalike_core.errors import InvalidInputError, NotFoundError
from lookalike_indexer.describing import pixel_hash
from lookalike_indexer.records import Record
from lookalike_indexer.sources import files
from lookalike_vision import decoding, signature

Unchecked: TypeAlias = dict[str, str]
"""The ids of records that look like copies but whose files could not be checked, each with the reason."""

_REASONS_SHOWN = 3


def read_current(folder: Path, record: Record, stored_signature: bytes) -> bytes:
    """The record's file, also if it was retagged since it was indexed.

    Raises:
        NotFoundError: It can't be read, or now shows another picture.
    """
    try:
        return files.read_picture(folder, record)
    except NotFoundError:
        with suppress(OSError, InvalidInputError):
            data = files.read_file(files.location(folder, record))
            picture = decoding.preview(data).legible()
            if record.pixel_hash:
                is_same = pixel_hash(picture) == record.pixel_hash
            else:  # A record of format 2 has only its signature, which a small edit may leave as it is.
                is_same = signature.of_pixels(picture.pixels, picture.alpha) == stored_signature
            if is_same and picture.size == record.size:
                return data
        raise


def unchecked_notices(unchecked: Mapping[str, str]) -> list[str]:
    """A sentence that says how many records could not be checked and why, if there are any."""
    if not unchecked:
        return []
    reasons = list(islice(unchecked.values(), _REASONS_SHOWN))
    reasons += [f"and {more:,} more"] if (more := len(unchecked) - len(reasons)) else []
    count = "1 similar picture" if len(unchecked) == 1 else f"{len(unchecked):,} similar pictures"
    return [f"{count} could not be checked: {'; '.join(reasons)}"]
