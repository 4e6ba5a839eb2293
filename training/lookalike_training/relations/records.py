"""Labelled triples: one JSON line for each picture."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from lookalike_core.arrays import Floats
from lookalike_core.errors import InvalidInputError

Corners = tuple[float, float, float, float]


class Labelled(msgspec.Struct):
    subject: str
    predicate: str
    object: str
    subject_box: Corners
    object_box: Corners


class Line(msgspec.Struct):
    width: int
    height: int
    triples: list[Labelled]
    file: str | None = None


@dataclass(frozen=True, eq=False)
class Record:
    labels: list[str]
    boxes: Floats
    """(objects, 4) left, top, right and bottom in fractions."""
    triples: list[tuple[int, str, int]]
    """The subject's place, the predicate and the object's place, with the set's own repeats."""
    aspect: float
    photo: Path | None


def read_records(path: Path) -> list[Record]:
    """Those with at least one triple."""
    records = []
    for number, text in enumerate(path.read_bytes().splitlines(), 1):
        try:
            if text.strip() and (line := msgspec.json.decode(text, type=Line)).triples:
                records.append(record_of(line, path.parent))
        except (msgspec.DecodeError, InvalidInputError) as error:
            raise InvalidInputError(f"line {number} of {path} is not a record: {error}") from error
    if not records:
        raise InvalidInputError(f"{path} holds no triples")
    return records


def record_of(line: Line, folder: Path) -> Record:
    if min(line.width, line.height) < 1:
        raise InvalidInputError(f"its size is {line.width}x{line.height}")
    places: dict[tuple[str, Corners], int] = {}
    triples = [
        (
            places.setdefault((triple.subject, triple.subject_box), len(places)),
            triple.predicate,
            places.setdefault((triple.object, triple.object_box), len(places)),
        )
        for triple in line.triples
    ]
    boxes = np.array([box for _, box in places]) / ((line.width, line.height) * 2)
    photo = folder / line.file if line.file else None
    return Record(
        [label for label, _ in places], boxes.astype(np.float32), triples, line.width / line.height, photo
    )
