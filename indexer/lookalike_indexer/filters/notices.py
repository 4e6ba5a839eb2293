"""Notices about a filter or a ``group_by`` that is valid, but is probably not what its author meant."""

import difflib
import threading
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Protocol

from cachetools import LRUCache

from lookalike_indexer import limits
from lookalike_indexer.filters import LATITUDE, LONGITUDE, Filter
from lookalike_indexer.filters.terms import PAST, Postings, distinct_terms, has_term
from lookalike_indexer.filters.where import parse_where
from lookalike_indexer.records import metadata

_CHECKED_RANGES = 200
"""A longer filter is a program's list, whose start shows any fault that it has."""
_MOST_NOTICES = 10
_MOST_SPELLINGS = 4
_MOST_FIELDS = 1_000
_KIND_NAMES = {metadata.TEXT: "text", metadata.NUMBER: "a number", metadata.DATE: "a date"}


class _Snapshot(Postings, Protocol):
    @property
    def generation(self) -> int:
        """Grows with every commit."""


class Notices:
    """Finds notices, and keeps those of recent requests until the next commit. Safe between threads."""

    def __init__(self) -> None:
        self._recent = LRUCache[tuple[int, Filter | str | None, str | None], tuple[str, ...]](16)
        self._lock = threading.Lock()

    def of(self, reader: _Snapshot, where: Filter | str | None, group_by: str | None = "") -> tuple[str, ...]:
        """A sentence for each unknown field, value of the wrong type, and value stored in another case."""
        if where is None and not group_by:
            return ()
        key = reader.generation, where, group_by
        with self._lock:
            notices = self._recent.get(key)
        if notices is None:
            parsed = parse_where(where) if isinstance(where, str) else where
            notices = tuple(dict.fromkeys(_notices(reader, parsed, group_by)))[:_MOST_NOTICES]
            with self._lock:
                self._recent[key] = notices
        return notices


def _notices(postings: Postings, where: Filter | None, group_by: str | None) -> Iterator[str]:
    if not has_term(postings, metadata.TYPE_TERMS):  # An empty index knows no field at all.
        return
    kinds: defaultdict[str, set[bytes]] = defaultdict(set)
    texts: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for start, stop in islice(where.term_ranges(), _CHECKED_RANGES) if where else ():
        name, _, rest = start.partition(b"\0")
        if field := name.decode():
            kinds[field].add(kind := b"\0" + rest[:1])
            is_whole_text = kind == metadata.TEXT and len(rest) <= limits.COMPARED_TEXT_BYTES
            if is_whole_text and stop == start + PAST:  # An equality, which ends in NUL, or a prefix.
                texts[field][rest[1:].decode()] = None
    if group_by:
        metadata.check_field(group_by)
        kinds.setdefault(metadata.field_key(group_by), set())
    for field, asked in islice(kinds.items(), _MOST_NOTICES * 2):
        types = _types(postings, field)
        if not types:
            yield _unknown_field(postings, field)
        elif asked and asked.isdisjoint(metadata.KINDS[one] for one in types):
            compared = " or ".join(name for kind, name in _KIND_NAMES.items() if kind in asked)
            yield f"{field!r} is of the type {' or '.join(types)}, so it never matches {compared}"
        else:
            yield from _other_cases(postings, field, list(texts[field]))


def _types(postings: Postings, field: str) -> list[str]:
    prefix = metadata.type_prefix(field)
    return [term[len(prefix) : -1].decode() for term in distinct_terms(postings, prefix)]


def _unknown_field(postings: Postings, field: str) -> str:
    if field in (LATITUDE, LONGITUDE):
        return f"no record has both {LATITUDE!r} and {LONGITUDE!r}: index with --gps to read them"
    notice = f"no record has the field {field!r}"
    terms = islice(distinct_terms(postings, metadata.TYPE_TERMS), _MOST_FIELDS)
    known = sorted({term.removeprefix(metadata.TYPE_TERMS).partition(b"\0")[0].decode() for term in terms})
    if nearest := difflib.get_close_matches(field, known, n=1):
        return f"{notice}: did you mean {nearest[0]!r}?"
    return f"{notice}: the fields are {', '.join(known[:20])}{' and more' * (len(known) > 20)}"


def _other_cases(postings: Postings, field: str, texts: list[str]) -> Iterator[str]:
    prefix = metadata.kind_prefix(field, metadata.TEXT)
    for text in texts:
        stored = _stored_spellings(postings, prefix, text)
        if others := [repr(one.rstrip("\0")) for one in stored if one not in texts]:
            asked = text.rstrip("\0")
            yield f"letter case counts, so {asked!r} does not match {' or '.join(others)} in {field!r}"


def _stored_spellings(postings: Postings, prefix: bytes, text: str) -> list[str]:
    """The text in each letter case in which it follows the prefix in a term.

    It descends the sorted terms like a trie, so the cost follows the text's length and not the field's size.
    """
    spellings = [""]
    for letter in text:
        cases = dict.fromkeys((letter, letter.lower(), letter.upper()))
        spellings = [start + case for start in spellings for case in cases]
        if len(cases) > 1:
            spellings = [one for one in spellings if has_term(postings, prefix + one.encode())]
    return [one for one in spellings if has_term(postings, prefix + one.encode())][:_MOST_SPELLINGS]
