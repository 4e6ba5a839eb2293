"""Turns what someone typed, as a sentence or into a search box, into the parts of a query."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from lookalike_core.errors import InvalidInputError
from lookalike_indexer import limits
from lookalike_indexer.filters.keyword_syntax import clauses
from lookalike_indexer.queries import Example, Query
from lookalike_indexer.schema.settings import Settings

_UNWANTED_WEIGHT = -0.5
_WITHOUT = re.compile(
    r"(?<=\w)(?:,? (?:(?:and|but) )?(?:without|w/o|with no)|,? (?:and|but) no|, no) (?:any )?(?![\d.])"
    r"([^,;]+?)(?=[,;]|\.?$"
    r"| (?:in|on|at|near|by|under|during|with|without|but|and no|and without)\b(?! (?:it|them)\b))",
    re.IGNORECASE,
)
"""What a sentence excludes, up to the next comma or preposition. A bare "no" may name a "no parking" sign."""


def spelled_out(query: Query, settings: Settings) -> Query:
    """The same search, with ``typed`` spelled out, and what its sentences exclude as unwanted examples."""
    for example in query.examples:
        if example.description:
            query = replace(query, examples=[one for each in query.examples for one in _split(each)])
            break
    return _with_typed(query, settings) if query.typed else query


def _split(example: Example) -> Iterator[Example]:
    """The model reads "a dog without a ball" as a dog with one."""
    sentence, excluded = _without(example.description or "") if example.weight > 0 else ("", [])
    yield replace(example, description=sentence) if excluded else example
    if excluded:
        yield Example(description=", ".join(excluded), weight=_UNWANTED_WEIGHT * example.weight)


def _without(sentence: str) -> tuple[str, list[str]]:
    """The rest of a sentence, and what it excludes. One that quotes something stays as it is."""
    if len(sentence) > limits.KEYWORD_CHARACTERS or not (excluded := _WITHOUT.findall(sentence)):
        return sentence, []
    if any(clause.is_quoted for clause in clauses(sentence)):
        return sentence, []
    return _WITHOUT.sub("", sentence), excluded


def _with_typed(query: Query, settings: Settings) -> Query:
    """The same search, with ``typed`` added to its examples, ``text`` and ``boost``.

    Its words boost the records that have them. What stands in quotes or after a minus filters too. Where the
    index has descriptions, the words are also a sentence, and those after a minus or "without" an unwanted
    one.
    """
    typed, examples = clauses(query.typed or ""), list(query.examples)
    if not typed and not settings.text_feature:
        raise InvalidInputError(f"{query.typed!r} holds no word to search for")
    wanted = [one for one in typed if not one.is_unwanted]
    if settings.text_feature and (wanted or not typed):  # A sentence may be all emoji.
        rest, excluded = _without(" ".join(map(str, wanted)))
        wanted = clauses(rest)
        sentence = " ".join(one.text for one in wanted) or query.typed or ""
        examples.append(Example(description=sentence.replace("*", "")))
        if unwanted := ", ".join([*excluded, *(one.text for one in typed if one.is_unwanted)]):
            examples.append(Example(description=unwanted, weight=_UNWANTED_WEIGHT))
    required = [one for one in typed if one.is_quoted or one.is_unwanted]
    return replace(
        query,
        examples=examples,
        text=" ".join(map(str, [*clauses(query.text or ""), *required])),
        boost=" ".join(map(str, [*clauses(query.boost or ""), *wanted])),
    )
