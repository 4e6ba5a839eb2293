"""The scan step: compares listed files with their records, without reading any file or writing anything."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import islice

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.building.labels import Held, Labeller
from lookalike_indexer.records import Record
from lookalike_indexer.sources.walking import Failure, File
from lookalike_indexer.storage.reader import Reader


class Need(Enum):
    """The work that a file needs."""

    NOTHING = auto()
    LEAVING_OUT = auto()
    """The metadata file decides what is indexed, and does not list it."""
    LABELLING = auto()
    """It is unchanged, but its records are not what they should be."""
    READING = auto()
    """It is new, or may have changed."""


def split_unchanged(reader: Reader, files: list[File]) -> tuple[list[tuple[int, Record]], list[File]]:
    """The records of most of the unchanged files, and the other files. It is a short cut for second runs.

    A build stores files in the order of its walk, so their records can be read in one sweep, at a third of
    the cost of looking each one up. That would miss further records of a file, so it needs one to a file.
    """
    if reader.count("files") != reader.count() or not (first := reader.find_files(files[0].path)):
        return [], files
    swept = {held[1].path: held for held in islice(reader.records(first[0][0]), len(files))}
    unchanged, others = [], []
    for file in files:
        held = swept.get(file.path)
        if held and held[1].stamp == file.stamp != 0 and held[1].depth >= file.depth:
            unchanged.append(held)
        else:
            others.append(file)
    return unchanged, others


def scan(
    reader: Reader, files: Sequence[File], labeller: Labeller, gps: bool | None
) -> Iterator[tuple[File, Held, Need | Failure]]:
    """Each file with the records at its path, and what it needs."""
    records = reader.records_at([file.path for file in files])
    can_relabel = labeller.can_relabel
    for file in files:
        held = records.get(file.path, ())
        need = _need(file, held, gps)
        try:
            if labeller.only_listed or (can_relabel and need is Need.NOTHING):
                if not (labels := labeller.labels(reader, file, held)):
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
