"""Filters as Milvus's expressions.

A user's text enters an expression only as a hash or as hexadecimal digits, so no quote in it can matter.

Milvus can't decide every condition, such as a circle, or a range that lies between a list's items.
So a filter becomes two expressions, between which the truth lies. ``Filter.evaluate`` decides the rest.
"""

from collections.abc import Iterable
from typing import NamedTuple

from lookalike_core.errors import UnavailableError
from lookalike_indexer.filters import Circle, Filter, Joined
from lookalike_indexer.filters.terms import PAST
from lookalike_indexer.milvus.entities import field_keys, key_of, split_term
from lookalike_indexer.records import metadata

_ALWAYS, _NEVER = "row >= 0", "row < 0"
_NUMBER_BYTES = 8


class Expressions(NamedTuple):
    sure: str
    """Passes only records that pass the filter."""
    possible: str
    """Passes all of those, and perhaps others."""


def expressions_of(where: Filter) -> Expressions:
    sure, possible = _translated(where)
    return Expressions(f"overflows == false and ({sure})", f"overflows == true or ({possible})")


def all_of(parts: Iterable[str]) -> str:
    return _joined("and", list(parts)) or _ALWAYS


def any_of(parts: Iterable[str]) -> str:
    return _joined("or", list(parts)) or _NEVER


def has_token(token: int) -> str:
    return f"array_contains(tokens, {token})"


def _joined(word: str, parts: list[str]) -> str:
    """As a balanced tree, since parsers limit how deep an expression goes."""
    if len(parts) <= 1:
        return "".join(parts)
    half = len(parts) // 2
    return f"({_joined(word, parts[:half])}) {word} ({_joined(word, parts[half:])})"


def _translated(where: Filter) -> Expressions:
    if isinstance(where, Circle):
        return Expressions(_NEVER, _translated(where.latitudes & where.longitudes).possible)
    if not isinstance(where, Joined):
        return _of_ranges(where.term_ranges())
    parts = [_translated(part) for part in where.parts]
    join = all_of if where.how == "all" else any_of
    sure, possible = join(part.sure for part in parts), join(part.possible for part in parts)
    if where.how == "none":
        return Expressions(f"not ({possible})", f"not ({sure})")
    return Expressions(sure, possible)


def _of_ranges(ranges: Iterable[tuple[bytes, bytes]]) -> Expressions:
    equal, parts = [], []
    for start, stop in ranges:
        if start.startswith(b"\0"):
            raise UnavailableError("a published index can be filtered only by metadata")
        prefix, value = split_term(start)
        is_whole = value.endswith(b"\0") if prefix.endswith(metadata.TEXT) else len(value) == _NUMBER_BYTES
        if is_whole and stop == start + PAST:
            equal.append(key_of(start))
        elif start < stop:
            parts.append(_of_range(prefix, value.hex(), split_term(stop)[1].hex()))
    if equal:
        parts.append(Expressions(*[f"array_contains_any(tokens, {equal})"] * 2))
    return Expressions(any_of(part.sure for part in parts), any_of(part.possible for part in parts))


def _of_range(prefix: bytes, start: str, stop: str) -> Expressions:
    """Each comparison comes after a token, since versions of Milvus disagree about missing JSON keys."""
    keys = field_keys(prefix)
    least, greatest = f'bounds["{keys.least}"]', f'bounds["{keys.greatest}"]'
    sure = f'{has_token(keys.present)} and {least} >= "{start}" and {least} < "{stop}"'
    spanned = f'{has_token(keys.several)} and {greatest} >= "{start}" and {least} < "{stop}"'
    return Expressions(sure, any_of([sure, spanned]))
