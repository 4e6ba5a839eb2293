"""An evaluation's queries: a sample of the stored records, or the caller's own with their labels."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lookalike_core.arrays import Floats
from lookalike_core.errors import InvalidInputError
from lookalike_indexer.ann.ranking import Ranking
from lookalike_indexer.evaluation.judging import Case
from lookalike_indexer.evaluation.labels import Labels, label_name
from lookalike_indexer.queries import Example
from lookalike_indexer.records import metadata
from lookalike_indexer.records.metadata import Scalar, Value
from lookalike_indexer.search import examples
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store


class LabelledQuery(NamedTuple):
    example: Example
    label: Value


def stored_cases(reader: Reader, labels: Labels, sample: int) -> list[Case]:
    """Records that share a label, in a seeded random order."""
    rows = np.unique(labels.rows[labels.sizes[labels.numbers] > 1])
    cases = []
    for row, record in reader.records_of(np.random.default_rng(0).permutation(rows)[:sample].tolist()):
        numbers = tuple(labels.of_row(row))
        cases.append(Case(Example(id=record.id), numbers, ", ".join(map(labels.name, numbers)), row, record))
    return cases


def given_cases(store: Store, labels: Labels, field: str, queries: Sequence[LabelledQuery]) -> list[Case]:
    """In a seeded random order. Labels match by name, so the folder "42" finds the number 42.

    Raises:
        InvalidInputError: No record has the label of any query.
    """
    by_name: dict[str, list[int]] = {}
    for number, name in enumerate(map(label_name, labels.terms)):
        by_name.setdefault(name, []).append(number)
        if metadata.field_key(field) == "folder":  # Its values are whole paths.
            by_name.setdefault(os.path.basename(name), []).append(number)
    cases = []
    for position in np.random.default_rng(0).permutation(len(queries)).tolist():
        example, label = queries[position]
        if example.image is not None:
            example = Example(vectors=embed(store, example) | dict(example.vectors or {}))
        names = [_name(field, item) for item in (label if isinstance(label, list) else [label])]
        numbers = tuple(number for name in names for number in by_name.get(name, ()))
        cases.append(Case(example, numbers, ", ".join(names), position=position))
    if not any(case.labels for case in cases):
        raise InvalidInputError(
            f"no record's {field!r} is the label of a query: one query has {cases[0].label!r},"
            f" and one record {labels.name(0)!r}"
        )
    return cases


def embed(store: Store, picture: Example) -> dict[str, Floats]:
    """A picture's vector for each feature, so that many searches can share one pass of the networks."""
    with store.read() as reader:
        ranking = Ranking.of(reader.settings, dict.fromkeys(reader.settings.untuned.features, 1))
        found = examples.vectors_of(picture, ranking, reader, store.folder)
    return {name: vector[0] for name, vector in found.items()}


def _name(field: str, value: Scalar) -> str:
    return label_name(metadata.term(field, metadata.scalar(field, value)))
