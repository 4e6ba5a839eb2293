"""The short form of a filter: ``(brand = acme, zeta or price < 20) and not folder ^= /old``."""

import re
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from lookalike_indexer import filters, limits
from lookalike_indexer.filters import Filter
from lookalike_indexer.records.metadata import Scalar
from lookalike_vision.errors import InvalidInputError
from lookalike_vision.limits import require_between

_TOKEN = re.compile(
    r"""\s*(?:(?P<sign>[<>!^=]=|[=<>(),])|(?P<quoted>"(?:[^"]|"")*"|'(?:[^']|'')*')"""
    r"""|(?P<word>(?!["'])(?:[^\s=<>(),!^]|[!^](?!=))+)|(?P<quote>\S))"""
)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")
_PERIOD = re.compile(r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?))?)?")
_SIGNS = ("=", "==", "!=", "<", "<=", ">", ">=", "^=")


class _Token(NamedTuple):
    kind: str
    text: str


@lru_cache(maxsize=64)
def parse_where(text: str) -> Filter:
    """A bare word is read in every way that it can be: ``2024`` is that number, that year and that text."""
    require_between("the length of the filter", len(text), 0, limits.FILTER_CHARACTERS)
    parser = _Parser(text)
    parsed = parser.alternatives(depth=0)
    if parser.tokens:
        raise parser.expected("'and' or 'or' (put quotes around a value with spaces)")
    return parsed


class _Parser:
    def __init__(self, text: str) -> None:
        found = _TOKEN.finditer(text.rstrip())
        self.tokens = deque(_Token(str(match.lastgroup), match[0].strip()) for match in found)
        self._values = 0

    def alternatives(self, depth: int) -> Filter:
        def conjunction() -> Filter:
            return self._joined("and", lambda: self._operand(depth), filters.all_of)

        return self._joined("or", conjunction, filters.any_of)

    def expected(self, what: str) -> InvalidInputError:
        place = repr(self.tokens[0].text[:40]) if self.tokens else "its end"
        return InvalidInputError(f"the filter needs {what} at {place}")

    def _joined(self, word: str, part: Callable[[], Filter], join: Callable[..., Filter]) -> Filter:
        parts = [part()]
        while self._take(word):
            parts.append(part())
        return parts[0] if len(parts) == 1 else join(*parts)

    def _operand(self, depth: int) -> Filter:
        require_between("the depth of the filter", depth, 0, limits.FILTER_DEPTH)
        if self._take("not"):
            return ~self._operand(depth + 1)
        if self._take("("):
            inner = self.alternatives(depth + 1)
            if not self._take(")"):
                raise self.expected("')'")
            return inner
        field = self._literal("a field name").text
        sign = next(filter(self._take, _SIGNS), None)
        if sign is None:
            raise self.expected(f"one of {' '.join(_SIGNS)} after {field!r}")
        matching = self._joined(",", lambda: self._condition(field, sign), filters.any_of)
        return ~matching if sign == "!=" else matching

    def _condition(self, field: str, sign: str) -> Filter:
        self._values += 1
        require_between("the number of values in the filter", self._values, 0, limits.FILTER_VALUES)
        kind, text = self._literal("a value")
        if sign == "^=":
            return filters.starts_with(field, text)
        readings = [*_periods(text), *(_numbers(text) if kind == "word" else [])]
        if sign.endswith("=") and sign[0] not in "<>":
            parts = [filters.equals(field, text)]
            parts += [filters.between(field, at_least=first, at_most=last) for first, last in readings]
            return filters.any_of(*parts)
        if kind == "word" and not readings and text[0].isdigit():
            raise InvalidInputError(f"{text!r} is no number or date: write 1234.5, 2024-12-31 or quoted text")
        if kind == "quoted" or not readings:
            readings.append((text, text))
        bound, end = {"<": ("below", 0), ">=": ("at_least", 0), "<=": ("at_most", 1), ">": ("above", 1)}[sign]
        return filters.any_of(*(filters.between(field, **{bound: reading[end]}) for reading in readings))

    def _literal(self, what: str) -> _Token:
        if not self.tokens or self.tokens[0].kind not in ("word", "quoted"):
            raise self.expected("a closing quote" if self.tokens and self.tokens[0].kind == "quote" else what)
        kind, text = self.tokens.popleft()
        return _Token(kind, text if kind == "word" else text[1:-1].replace(text[0] * 2, text[0]))

    def _take(self, text: str) -> bool:
        if found := bool(self.tokens) and self.tokens[0].text.lower() == text:
            self.tokens.popleft()
        return found


def _numbers(text: str) -> list[tuple[Scalar, Scalar]]:
    return [(float(text), float(text))] if len(text) < 100 and _NUMBER.fullmatch(text) else []


def _periods(text: str) -> list[tuple[Scalar, Scalar]]:
    """The first and last moment of the year, month, day or instant that the text names, if it does."""
    try:
        if not (period := _PERIOD.fullmatch(text)):
            moment = datetime.fromisoformat(text)
            return [(moment, moment)]
        year, month, day = (int(part or 1) for part in period.groups())
        first = datetime(year, month, day, tzinfo=UTC)
        if period[3]:
            following = first + timedelta(days=1)
        else:
            following = (first + timedelta(days=31 if period[2] else 366)).replace(day=1)
        return [(first, following - timedelta(microseconds=1))]
    except (ValueError, OverflowError):
        return []
