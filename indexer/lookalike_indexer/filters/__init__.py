"""Conditions on metadata. Each is a set of ranges of terms in the inverted index, so no record is read."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Literal

import numpy as np

from lookalike_core.arrays import Flags, Floats
from lookalike_core.errors import InvalidInputError
from lookalike_core.limits import require_between
from lookalike_core.threads import stop_if_abandoned
from lookalike_indexer import limits
from lookalike_indexer.filters.terms import PAST, Postings
from lookalike_indexer.records import metadata
from lookalike_indexer.records.metadata import Scalar

LATITUDE, LONGITUDE = "latitude", "longitude"
"""The number fields that ``near`` and ``within`` read, in degrees north and east."""

BOOLEAN_WORDS = {True: ("true", "yes", "Yes", "YES"), False: ("false", "no", "No", "NO")}
"""The texts that equal each boolean, since spreadsheets have columns of yes and no."""

_EARTH_RADIUS = 6_371_009
"""The mean, in metres. Distances on this sphere are within 0.6% of those on the ellipsoid."""


class Filter(ABC):
    """Make one with the functions of this module, and join them with ``&``, ``|`` and ``~``.

    A condition on metadata passes the rows with a term in any of its ``term_ranges``, unless it is a
    ``Joined`` or a ``Circle``. ``milvus.expressions`` relies on that.
    """

    def __and__(self, other: "Filter") -> "Filter":
        return all_of(self, other)

    def __or__(self, other: "Filter") -> "Filter":
        return any_of(self, other)

    def __invert__(self) -> "Filter":
        return none_of(self)

    @property
    def size(self) -> int:
        """How many values and ranges it looks up."""
        return sum(1 for _ in self.term_ranges())

    def exceptions(self, *, negated: bool = False) -> Iterator["Filter"]:
        """The conditions under a ``not``. If one matches too little, the whole filter matches too much."""
        if negated:
            yield self

    @abstractmethod
    def term_ranges(self) -> Iterator[tuple[bytes, bytes]]:
        """The start and stop of each range of terms that it looks up."""

    @abstractmethod
    def evaluate(self, postings: Postings) -> Flags:
        """A new array: for each row number, whether it passes. That of a deleted record may pass too."""


@dataclass(frozen=True)
class _Ranges(Filter):
    """Passes rows with a term in any of the ranges."""

    ranges: tuple[tuple[bytes, bytes], ...]

    def term_ranges(self) -> Iterator[tuple[bytes, bytes]]:
        return iter(self.ranges)

    def evaluate(self, postings: Postings) -> Flags:
        passing = np.zeros(postings.next_row, np.bool_)
        reached = b""
        for start, stop in sorted(self.ranges):  # Where ranges overlap, the terms are read once.
            stop_if_abandoned()
            if stop > reached:
                postings.mark_rows(passing, max(start, reached), stop)
                reached = stop
        return passing


@dataclass(frozen=True)
class Joined(Filter):
    how: Literal["all", "any", "none"]
    parts: tuple[Filter, ...]

    def term_ranges(self) -> Iterator[tuple[bytes, bytes]]:
        return chain.from_iterable(part.term_ranges() for part in self.parts)

    def exceptions(self, *, negated: bool = False) -> Iterator[Filter]:
        for part in self.parts:
            yield from part.exceptions(negated=negated != (self.how == "none"))

    def evaluate(self, postings: Postings) -> Flags:
        passing = np.full(postings.next_row, self.how == "all")
        join = np.logical_and if self.how == "all" else np.logical_or
        for part in self.parts:
            join(passing, part.evaluate(postings), out=passing)
        return ~passing if self.how == "none" else passing


@dataclass(frozen=True)
class Circle(Filter):
    """Reads the coordinates inside its bounding box from their terms, and measures only those."""

    latitude: float
    longitude: float
    angle: float
    """The radius, in radians of a great circle."""
    latitudes: Filter
    longitudes: Filter

    def term_ranges(self) -> Iterator[tuple[bytes, bytes]]:
        return chain(self.latitudes.term_ranges(), self.longitudes.term_ranges())

    def evaluate(self, postings: Postings) -> Flags:
        north, east = (np.radians(_numbers(postings, part)) for part in (self.latitudes, self.longitudes))
        rows = np.flatnonzero(np.isfinite(north + east))
        north, east = north[rows], east[rows] - math.radians(self.longitude)
        centre = math.radians(self.latitude)
        haversine = (
            np.sin((north - centre) / 2) ** 2 + np.cos(north) * math.cos(centre) * np.sin(east / 2) ** 2
        )
        passing = np.zeros(postings.next_row, np.bool_)
        passing[rows] = haversine.clip(max=1) <= math.sin(self.angle / 2) ** 2
        return passing


def all_of(*parts: Filter) -> Filter:
    """Records that pass every one of the filters."""
    return Joined("all", parts)


def any_of(*parts: Filter) -> Filter:
    """Records that pass at least one of the filters."""
    ranges = [part.ranges for part in parts if isinstance(part, _Ranges)]
    if len(ranges) == len(parts):  # One pass over the rows' flags, not one for each part.
        return _Ranges(tuple(dict.fromkeys(chain.from_iterable(ranges))))
    return Joined("any", parts)


def none_of(*parts: Filter) -> Filter:
    """Records that pass none of the filters."""
    return Joined("none", parts)


def equals(field: str, *values: Scalar) -> Filter:
    """Records whose field, or an item of its list, equals any of the values.

    Args:
        field: The field's name, in any case.
        values: Text, numbers, booleans or dates. A boolean also equals its words, such as "true" and "Yes".

    Raises:
        InvalidInputError: A value is not one that a record could hold.
    """
    metadata.check_field(field)
    scalars = [metadata.scalar(field, value) for value in values]
    words = [word for value in scalars if isinstance(value, bool) for word in BOOLEAN_WORDS[value]]
    found = dict.fromkeys(metadata.term(field, value) for value in (*scalars, *words))
    return _Ranges(tuple((term, term + PAST) for term in found))


def between(
    field: str,
    *,
    above: Scalar | None = None,
    at_least: Scalar | None = None,
    below: Scalar | None = None,
    at_most: Scalar | None = None,
) -> Filter:
    """Records whose field, or an item of its list, lies within every bound that is given.

    Raises:
        InvalidInputError: There is no bound, or the bounds mix text, numbers and dates.
    """
    kinds = {_bound(field, bound)[0] for bound in (above, at_least, below, at_most) if bound is not None}
    if len(kinds) != 1:
        raise InvalidInputError(f"a range on {field!r} needs a bound, and its bounds must be of one kind")
    kind = kinds.pop()

    def edges(*bounds: tuple[Scalar | None, bytes]) -> list[bytes]:
        return [_bound(field, bound)[1] + past for bound, past in bounds if bound is not None]

    start = max([kind, *edges((above, PAST), (at_least, b""))])
    stop = min([kind + PAST, *edges((below, b""), (at_most, PAST))])
    return _Ranges(((start, stop),))


def starts_with(field: str, prefix: str) -> Filter:
    """Records whose field's text, or one of its tags, starts with the prefix."""
    return with_terms(_bound(field, prefix)[1].removesuffix(b"\0"))


def within(south: float, west: float, north: float, east: float) -> Filter:
    """Records whose ``latitude`` and ``longitude`` lie in a box, edges included.

    Args:
        south, west, north, east: Degrees. With ``west`` above ``east`` the box crosses the 180th meridian.

    Raises:
        InvalidInputError: A coordinate is out of range, or ``south`` is above ``north``.
    """
    _check_place(south, west)
    _check_place(north, east)
    if south > north:
        raise InvalidInputError(f"a box is south, west, north, east, but {south:g} is north of {north:g}")
    return between(LATITUDE, at_least=south, at_most=north) & _longitudes(west, east)


def near(latitude: float, longitude: float, meters: float) -> Filter:
    """Records whose ``latitude`` and ``longitude`` lie within a distance of a place.

    Args:
        latitude, longitude: Degrees north and east.
        meters: The distance along the Earth's surface.

    Raises:
        InvalidInputError: A coordinate is out of range, or the distance is negative.
    """
    _check_place(latitude, longitude)
    require_between("the distance in metres", meters, 0, math.inf)
    angle = min(meters / _EARTH_RADIUS, math.pi)
    south, north = latitude - math.degrees(angle), latitude + math.degrees(angle)
    west, east = -180.0, 180.0
    if south > -90 and north < 90:  # A circle around a pole has every longitude.
        reach = math.degrees(math.asin(min(1, math.sin(angle) / math.cos(math.radians(latitude)))))
        west, east = math.remainder(longitude - reach, 360), math.remainder(longitude + reach, 360)
    latitudes = between(LATITUDE, at_least=max(south, -90), at_most=min(north, 90))
    return Circle(latitude, longitude, angle, latitudes, _longitudes(west, east))


def with_terms(start: bytes) -> Filter:
    """Records with a term that starts so."""
    return _Ranges(((start, start + PAST),))


def _bound(field: str, bound: Scalar) -> tuple[bytes, bytes]:
    """The start of the terms of a bound's kind, and its own term."""
    metadata.check_field(field)
    bound = metadata.scalar(field, bound)
    if isinstance(bound, str):
        name = f"the length in bytes of a prefix or bound on {field!r}"
        require_between(name, len(metadata.comparable(bound).encode()), 0, limits.COMPARED_TEXT_BYTES)
    return metadata.kind_prefix(field, metadata.KINDS[metadata.type_of(bound)]), metadata.term(field, bound)


def _check_place(latitude: float, longitude: float) -> None:
    require_between("a latitude", latitude, -90, 90)
    require_between("a longitude", longitude, -180, 180)


def _longitudes(west: float, east: float) -> Filter:
    spans = [(west, east)] if west <= east else [(west, 180), (-180, east)]
    return any_of(*(between(LONGITUDE, at_least=first, at_most=last) for first, last in spans))


def _numbers(postings: Postings, ranges: Filter) -> Floats:
    """For each row number its value within ranges of one number field, or else NaN."""
    numbers = np.full(postings.next_row, np.nan)
    for start, stop in ranges.term_ranges():
        stop_if_abandoned()
        if found := list(postings.postings_in(start, stop)):
            terms, rows = zip(*found, strict=True)
            numbers[np.concatenate(rows)] = np.repeat([*map(metadata.number_in, terms)], [*map(len, rows)])
    return numbers
