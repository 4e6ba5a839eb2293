"""Turns what someone typed into a search box into the parts of a query that the index can answer."""

from msgspec.structs import replace

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.filters.keyword_syntax import clauses
from lookalike_indexer.queries import Example, Query
from lookalike_indexer.schema.settings import Settings

_UNWANTED_WEIGHT = -0.5


def spelled_out(query: Query, settings: Settings) -> Query:
    """The same search, with ``typed`` added to its examples, ``text`` and ``boost``.

    Its words boost the records that have them. What stands in quotes or after a minus filters too. Where the
    index has descriptions, the words are also a sentence, and those after a minus an unwanted one.
    """
    typed, examples = clauses(query.typed or ""), list(query.examples)
    if not typed and not settings.text_feature:
        raise InvalidInputError(f"{query.typed!r} holds no word to search for")
    wanted = [one for one in typed if not one.is_unwanted]
    if settings.text_feature and (wanted or not typed):  # A sentence may be all emoji.
        sentence = " ".join(one.text for one in wanted) or query.typed or ""
        examples.append(Example(description=sentence.replace("*", "")))
        if unwanted := ", ".join(one.text for one in typed if one.is_unwanted):
            examples.append(Example(description=unwanted, weight=_UNWANTED_WEIGHT))
    required = [one for one in typed if one.is_quoted or one.is_unwanted]
    return replace(
        query,
        examples=examples,
        text=" ".join(map(str, [*clauses(query.text or ""), *required])),
        boost=" ".join(map(str, [*clauses(query.boost or ""), *wanted])),
    )
