"""Checks the caller's own vectors, and packs them into the codes that an index stores."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from lookalike_core.arrays import Floats
from lookalike_core.errors import InvalidInputError
from lookalike_core.limits import require_between
from lookalike_indexer.schema.settings import FeatureSpec, Settings
from lookalike_vision.features.metrics import LARGEST_NUMBER
from lookalike_vision.features.parts import MOST_PARTS, BestPart, Parts

NUMBERS_IN_A_COMMIT = 2**24
RECORDS_IN_A_COMMIT = 20_000
_USUAL_PARTS = 16


def commit_size(specs: Iterable[FeatureSpec]) -> int:
    """How many records with these features are held in memory, and committed, at once."""
    numbers = sum(spec.length * (_USUAL_PARTS if spec.parts else 1) for spec in specs)
    return max(1, min(RECORDS_IN_A_COMMIT, NUMBERS_IN_A_COMMIT // max(1, numbers)))


def spec_of(settings: Settings, name: str) -> FeatureSpec:
    if name not in settings.specs:
        held = ", ".join(settings.features) or "none"
        raise InvalidInputError(f"the index has no feature {name!r}: declare it first. It has {held}")
    if inputs := settings.specs[name].inputs:
        raise InvalidInputError(f"{name} is made from {', '.join(inputs)}, so it can't be given")
    return settings.specs[name]


def pack(spec: FeatureSpec, given: ArrayLike | Parts | None) -> bytes:
    """The code of one vector or, for a feature with parts, of several.

    Raises:
        InvalidInputError: It is missing, or has the wrong length or a number that can't be stored.
    """
    if isinstance(spec.metric, BestPart):
        return spec.metric.pack_parts(_checked_parts(spec, given))
    return spec.metric.pack(_checked(spec, given))


def pack_rows(
    spec: FeatureSpec, rows: Sequence[ArrayLike | Parts | None] | Floats
) -> list[bytes | InvalidInputError]:
    """For each vector its code, or what is wrong with it."""
    if spec.parts:
        return [_code_or_error(spec, row) for row in rows]
    if isinstance(rows, np.ndarray) and rows.shape[1:] == (spec.length,) and rows.dtype.kind in "fiu":
        with np.errstate(over="ignore"):
            table = rows.astype(np.float32, copy=False)
        largest = np.maximum(table.max(axis=1), -table.min(axis=1))
        plain = (largest > 0) & (largest <= LARGEST_NUMBER) & (spec.distance != "chi_squared")
        if plain.all():
            return list(spec.metric.pack_many(table))
        table = table.copy()
    else:
        table, plain = np.empty((len(rows), spec.length), np.float32), np.zeros(len(rows), np.bool_)
    errors = {}
    for place in np.flatnonzero(~plain).tolist():
        try:
            table[place] = _checked(spec, rows[place])
        except InvalidInputError as error:
            table[place], errors[place] = 1, InvalidInputError(str(error))  # Without the traceback's frames.
    return [errors.get(place, code) for place, code in enumerate(spec.metric.pack_many(table))]


def codes_at(codes: Mapping[str, Sequence[bytes | InvalidInputError]], place: int) -> dict[str, bytes]:
    """One record's codes, from the results of ``pack_rows``. It raises the first error among them."""
    found = {}
    for name, each in codes.items():
        if isinstance(code := each[place], InvalidInputError):
            raise code
        found[name] = code
    return found


def _code_or_error(spec: FeatureSpec, given: ArrayLike | Parts | None) -> bytes | InvalidInputError:
    try:
        return pack(spec, given)
    except InvalidInputError as error:
        return InvalidInputError(str(error))  # Without the traceback's frames.


def _checked_parts(spec: FeatureSpec, given: ArrayLike | Parts | None) -> Parts:
    vectors = np.atleast_2d(_numbers(spec, given.vectors if isinstance(given, Parts) else given))
    boxes = given.boxes if isinstance(given, Parts) else [None] * len(vectors)
    require_between(f"the number of parts for {spec.name}", len(vectors), 1, MOST_PARTS)
    if len(boxes) != len(vectors):
        raise InvalidInputError(f"{spec.name} has {len(vectors)} vectors, but {len(boxes)} boxes")
    for box in filter(None, boxes):
        if min(box.x, box.y, box.width - 1, box.height - 1) < 0 or max(box) >= 2**30:
            raise InvalidInputError(
                f"the box {tuple(box)} for {spec.name} must be x and y from 0, and a width and a height"
                " from 1, in pixels"
            )
    return Parts(np.stack([_checked(spec, vector) for vector in vectors]), boxes)


def _numbers(spec: FeatureSpec, given: ArrayLike | None) -> Floats:
    if given is None:
        raise InvalidInputError(f"the vector for {spec.name} is missing")
    try:
        with np.errstate(over="ignore"):
            return np.asarray(given, np.float32)
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidInputError(f"the vector for {spec.name} must be a list of numbers") from error


def _checked(spec: FeatureSpec, given: ArrayLike | Parts | None) -> Floats:
    if isinstance(given, Parts):
        raise InvalidInputError(
            f"{spec.name} takes one row of numbers and no boxes: for several, declare a feature with parts"
        )
    vector = _numbers(spec, given)
    if vector.shape not in ((spec.length,), (1, spec.length)):
        shape = " x ".join(f"{side:,}" for side in vector.shape or (1,))
        raise InvalidInputError(f"the vector for {spec.name} has {shape} numbers, but needs {spec.length:,}")
    if np.isnan(vector).any():
        raise InvalidInputError(f"the vector for {spec.name} holds a NaN or a null")
    try:
        spec.metric.accept(vector := vector.ravel())  # The code scales it, as it does those of an array.
    except InvalidInputError as error:
        raise InvalidInputError(f"the vector for {spec.name} can't be stored: {error}") from error
    return vector
