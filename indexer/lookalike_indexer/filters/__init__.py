"""Conditions on metadata. Each comes down to spans of terms, so that no record has to be read."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Literal

import numpy as np

from lookalike_indexer import limits
from lookalike_indexer.records import metadata
from lookalike_indexer.records.metadata import Scalar
from lookalike_vision.arrays import Flags, Ints
from lookalike_vision.errors import InvalidInputError
from lookalike_vision.limits import require_between
from lookalike_vision.threads import stop_if_abandoned

_PAST = b"\xff" * 9
"""Sorts after whatever can follow a term's start: UTF-8, or a number, and then a block of rows."""


class Filter(ABC):
    """Make one with the functions of this module, and join them with ``&``, ``|`` and ``~``."""

    def __and__(self, other: "Filter") -> "Filter":
        return all_of(self, other)

    def __or__(self, other: "Filter") -> "Filter":
        return any_of(self, other)

    def __invert__(self) -> "Filter":
        return none_of(self)

    @property
    @abstractmethod
    def size(self) -> int:
        """How many values and ranges it looks up."""

    @abstractmethod
    def holds(self, rows_in: Callable[[bytes, bytes], Ints], row_count: int) -> Flags:
        """For each row number, whether it passes. That of a deleted record may pass too."""


@dataclass(frozen=True)
class _Spans(Filter):
    spans: tuple[tuple[bytes, bytes], ...]

    @property
    def size(self) -> int:
        return len(self.spans)

    def holds(self, rows_in: Callable[[bytes, bytes], Ints], row_count: int) -> Flags:
        passing = np.zeros(row_count, np.bool_)
        reached = b""
        for start, stop in sorted(self.spans):  # Where spans overlap, the terms are read once.
            stop_if_abandoned()
            if stop > reached:
                passing[rows_in(max(start, reached), stop)] = True
                reached = stop
        return passing


@dataclass(frozen=True)
class _Joined(Filter):
    how: Literal["all", "any", "none"]
    parts: tuple[Filter, ...]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def holds(self, rows_in: Callable[[bytes, bytes], Ints], row_count: int) -> Flags:
        passing = np.full(row_count, self.how == "all")
        join = np.logical_and if self.how == "all" else np.logical_or
        for part in self.parts:
            join(passing, part.holds(rows_in, row_count), out=passing)
        return ~passing if self.how == "none" else passing


def all_of(*parts: Filter) -> Filter:
    return _Joined("all", parts)


def any_of(*parts: Filter) -> Filter:
    spans = [part.spans for part in parts if isinstance(part, _Spans)]
    if len(spans) == len(parts):  # One pass over the rows' flags, not one for each part.
        return _Spans(tuple(dict.fromkeys(chain.from_iterable(spans))))
    return _Joined("any", parts)


def none_of(*parts: Filter) -> Filter:
    return _Joined("none", parts)


def equals(field: str, *values: Scalar) -> Filter:
    """The field, or one of its tags, equals any of the values."""
    metadata.check_field(field)
    found = (metadata.term(field, metadata.scalar(field, value)) for value in values)
    return _Spans(tuple((term, term + _PAST) for term in found))


def between(
    field: str,
    *,
    above: Scalar | None = None,
    at_least: Scalar | None = None,
    below: Scalar | None = None,
    at_most: Scalar | None = None,
) -> Filter:
    """The field lies within every bound that is given."""
    kinds = {_ordered(field, bound)[0] for bound in (above, at_least, below, at_most) if bound is not None}
    if len(kinds) != 1:
        raise InvalidInputError(f"a range on {field!r} needs a bound, and its bounds must be of one kind")
    kind = kinds.pop()

    def edges(*bounds: tuple[Scalar | None, bytes]) -> list[bytes]:
        return [_ordered(field, bound)[1] + past for bound, past in bounds if bound is not None]

    start = max([kind, *edges((above, _PAST), (at_least, b""))])
    stop = min([kind + _PAST, *edges((below, b""), (at_most, _PAST))])
    return _Spans(((start, stop),))


def starts_with(field: str, prefix: str) -> Filter:
    return with_terms(_ordered(field, prefix)[1].removesuffix(b"\0"))


def with_terms(start: bytes) -> Filter:
    """Records with a term that starts so."""
    return _Spans(((start, start + _PAST),))


def _ordered(field: str, bound: Scalar) -> tuple[bytes, bytes]:
    """The start of the terms of a bound's kind, and its own term."""
    metadata.check_field(field)
    bound = metadata.scalar(field, bound)
    if isinstance(bound, str):
        name = f"the length in bytes of a prefix or bound on {field!r}"
        require_between(name, len(bound.encode()), 0, limits.COMPARED_TEXT_BYTES)
    return metadata.kind_prefix(field, bound), metadata.term(field, bound)
