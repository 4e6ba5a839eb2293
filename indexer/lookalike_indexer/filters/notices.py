"""Notices about a filter or a ``group_by`` that is valid, but is probably not what its author meant."""

import difflib
import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Protocol

from cachetools import LRUCache

from lookalike_indexer import limits
from lookalike_indexer.filters import BOOLEAN_WORDS, LATITUDE, LONGITUDE, Filter, all_of
from lookalike_indexer.filters.terms import PAST, Postings, distinct_terms, has_term
from lookalike_indexer.filters.where import parse_where
from lookalike_indexer.records import metadata

_CHECKED_RANGES = 200
"""A longer filter is a program's list, whose start shows any fault that it has."""
_MOST_NOTICES = 10
_MOST_SPELLINGS = 4
_MOST_FIELDS = 1_000
_CHECKED_WORDS, _COMPARED_VALUES = 3, 200
_LEAST_LIKENESS = 0.75
"""Of a misspelt value to a stored one: one wrong letter in four."""
_KIND_NAMES = {metadata.TEXT: "text", metadata.NUMBER: "a number", metadata.DATE: "a date"}
_OTHER_SYNTAX = {
    r"(?i:null|none)": "FIELD ^= '' finds the records that have any text there",
    r".*[^\d ][*%]": "FIELD ^= START finds a prefix",
    r"\[.+": "write a list without brackets, as in brand = acme, zeta",
}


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
        """A sentence for each unknown field, value of the wrong type, and near miss of a stored value."""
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


def mistaken_exception(postings: Postings, where: Filter, *, matches_all: bool) -> str | None:
    """The notice for a condition under ``not`` or ``!=`` that fails to spare the records it was meant to.

    A field that merely no record has yet, such as ``pinned``, counts only if the filter ``matches_all``.
    """
    exceptions = all_of(*where.exceptions())
    return next(_notices(postings, exceptions, None, unused_fields=matches_all), None)


def _notices(
    postings: Postings, where: Filter | None, group_by: str | None, *, unused_fields: bool = True
) -> Iterator[str]:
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
            if unused_fields or _nearest_field(postings, field):
                yield _unknown_field(postings, field)
        elif asked and asked.isdisjoint(metadata.KINDS[one] for one in types):
            compared = " or ".join(name for kind, name in _KIND_NAMES.items() if kind in asked)
            yield f"{field!r} is of the type {' or '.join(types)}, so it never matches {compared}"
        elif types == ["boolean"] and texts[field] and not any(map(_is_boolean, texts[field])):
            yield f"{field!r} is of the type boolean, so it only matches true or false"
        elif "boolean" not in types and (word := _instead_of_booleans(postings, field, list(texts[field]))):
            yield f"{field!r} holds neither true and false nor yes and no, but text such as {word!r}"
        else:
            if field == "folder":
                yield from _relative_folders(postings, list(texts[field]))
            else:
                yield from _misspellings(postings, field, list(texts[field]))
            yield from _other_cases(postings, field, list(texts[field]))
            yield from _other_syntax(postings, field, list(texts[field]))


def _types(postings: Postings, field: str) -> list[str]:
    prefix = metadata.type_prefix(field)
    return [term[len(prefix) : -1].decode() for term in distinct_terms(postings, prefix)]


def _unknown_field(postings: Postings, field: str) -> str:
    if field in (LATITUDE, LONGITUDE):
        return f"no record has both {LATITUDE!r} and {LONGITUDE!r}: index with --gps to read them"
    notice = f"no record has the field {field!r}"
    if field == "id":
        return f"{notice}: a filter reads metadata, so name ids with --id or --exclude instead"
    if nearest := _nearest_field(postings, field):
        return f"{notice}: did you mean {nearest!r}?"
    known = _fields(postings)
    return f"{notice}: the fields are {', '.join(known[:20])}{' and more' * (len(known) > 20)}"


def _fields(postings: Postings) -> list[str]:
    terms = islice(distinct_terms(postings, metadata.TYPE_TERMS), _MOST_FIELDS)
    return sorted({term.removeprefix(metadata.TYPE_TERMS).partition(b"\0")[0].decode() for term in terms})


def _nearest_field(postings: Postings, field: str) -> str | None:
    return next(iter(difflib.get_close_matches(field, _fields(postings), n=1)), None)


def _is_boolean(text: str) -> bool:
    """An equality's text ends in NUL, and any other is a prefix."""
    return any(word.startswith(text.lower()) for word in ("true\0", "false\0"))


def _instead_of_booleans(postings: Postings, field: str, texts: list[str]) -> str | None:
    """One of a field's texts, if it was compared with a boolean but has none of the words for one."""
    prefix = metadata.kind_prefix(field, metadata.TEXT)
    words = [word + "\0" for words in BOOLEAN_WORDS.values() for word in words]
    if not any(text in words for text in texts) or any(
        has_term(postings, prefix + word.encode()) for word in words
    ):
        return None
    term = next(distinct_terms(postings, prefix), prefix)
    return term[len(prefix) : -1].decode(errors="ignore")[:40]


def _relative_folders(postings: Postings, texts: list[str]) -> Iterator[str]:
    prefix = metadata.kind_prefix("folder", metadata.TEXT)
    for text in texts if has_term(postings, prefix + b"/") else ():
        if not text.startswith("/") and not has_term(postings, prefix + text.encode()):
            name = text.rstrip("\0")
            yield f"'folder' is a whole path, from /: write that, or search for the keyword {name!r}"


def _other_syntax(postings: Postings, field: str, texts: list[str]) -> Iterator[str]:
    """Values that no record has, and that other query languages would not read as text."""
    prefix = metadata.kind_prefix(field, metadata.TEXT)
    for text in texts:
        for pattern, remedy in _OTHER_SYNTAX.items():
            if re.fullmatch(pattern + "\0", text) and not has_term(postings, prefix + text.encode()):
                yield f"{text[:-1]!r} is read as plain text, which no record has in {field!r}: {remedy}"


def _other_cases(postings: Postings, field: str, texts: list[str]) -> Iterator[str]:
    prefix = metadata.kind_prefix(field, metadata.TEXT)
    for text in texts:
        stored = _stored_spellings(postings, prefix, text)
        if others := [repr(one.rstrip("\0")) for one in stored if one not in texts]:
            asked = text.rstrip("\0")
            yield f"letter case counts, so {asked!r} does not match {' or '.join(others)} in {field!r}"


def _misspellings(postings: Postings, field: str, texts: list[str]) -> Iterator[str]:
    """Words that no record has in any letter case, and that are near one that some record has.

    Values with digits are passed over, since an article number is always near another. Of a field with many
    values, only the first are compared, and the first of those that start like the word.
    """
    prefix = metadata.kind_prefix(field, metadata.TEXT)
    words = (text for text in texts if re.fullmatch(r"[^\d*%[\]]+\0", text))
    unknown = (text[:-1] for text in words if not _stored_spellings(postings, prefix, text))
    for word in islice(unknown, _CHECKED_WORDS):
        stored = {
            (value := term[len(prefix) : -1].decode(errors="ignore")).lower(): value
            for start in dict.fromkeys(("", word[:2].lower(), word[:2].capitalize()))
            for term in islice(distinct_terms(postings, prefix + start.encode()), _COMPARED_VALUES)
        }
        for near in difflib.get_close_matches(word.lower(), stored, n=1, cutoff=_LEAST_LIKENESS):
            if stored[near] + "\0" not in texts:
                yield f"no record has {word!r} in {field!r}: did you mean {stored[near]!r}?"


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
