"""The scan step: compares listed files with their records, without reading any file or writing anything."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto

from lookalike_indexer.building.labels import Held, Labeller
from lookalike_indexer.sources.walking import Failure, File
from lookalike_indexer.storage.store import Reader
from lookalike_vision.errors import InvalidInputError


class Need(Enum):
    """The work that a file needs."""

    NOTHING = auto()
    LEAVING_OUT = auto()
    """The metadata file decides what is indexed, and does not list it."""
    LABELLING = auto()
    """It is unchanged, but its records are not what they should be."""
    READING = auto()
    """It is new, or may have changed."""


def scan(
    reader: Reader, files: Sequence[File], labeller: Labeller, gps: bool | None
) -> Iterator[tuple[File, Held, Need | Failure]]:
    """Each file with the records at its path, and what it needs."""
    records = reader.records_at([file.path for file in files])
    can_relabel = labeller.can_relabel
    nothing, is_plain = Need.NOTHING, not can_relabel and gps is None
    for file in files:
        held = records.get(file.path, ())
        if is_plain and len(held) == 1:  # A short cut for nearly every file of a second run.
            record = held[0][1]
            if record.stamp == file.stamp != 0 and record.depth >= file.depth:
                yield file, held, nothing
                continue
        need = _need(file, held, gps)
        try:
            if labeller.only_listed or (can_relabel and need is Need.NOTHING):
                if not (labels := labeller.labels(file, held)):
                    need = Need.LEAVING_OUT
                elif need is Need.NOTHING and not all(label.is_current for label in labels):
                    need = Need.LABELLING
        except InvalidInputError as error:
            yield file, held, Failure.of(file.path, error)
        else:
            yield file, held, need


def _need(file: File, held: Held, gps: bool | None) -> Need:
    need = Need.NOTHING if held else Need.READING
    for _, record in held:
        if record.stamp != file.stamp or not file.stamp or (gps and not record.gps):
            return Need.READING
        if record.depth < file.depth or (gps is False and record.gps):
            need = Need.LABELLING
    return need
