"""From "a man riding a horse" to (person, ride, horse)."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple, TypeAlias

from lookalike_core import limits
from lookalike_core.errors import InvalidInputError
from lookalike_vision.relations.vocabulary import ObjectClass, Predicate, Vocabulary

MOST_CHARACTERS = 200

_Words: TypeAlias = tuple[str, ...]
_Lexicon: TypeAlias = Mapping[_Words, str | None]

_ANY = ("*",)
_ANYTHING = (_ANY, ("something",), ("anything",))
_STOP_WORDS = {"a", "an", "the", "some", "two", "his", "her", "its", "their", "is", "are", "who", "that"}
_POSTURES = ("stand", "sit", "lie", "lay", "sleep", "walk", "park", "rest", "place")


class Pattern(NamedTuple):
    """A triple in the vocabulary's own names. None stands for any."""

    subject: str | None
    predicate: str | None
    object: str | None


def parse_relation(text: str, vocabulary: Vocabulary) -> Pattern:
    """Read three parts, of which any may be ``*``, or two: "riding a horse", "person skiing", "cat bed"."""
    limits.require_between("the length of the relation", len(text), 0, MOST_CHARACTERS)
    words = _words(text)
    things, predicates = lexicons = _lexicons(vocabulary)
    if len(words) < 2 or (words in things and words not in predicates):
        raise InvalidInputError(
            f"{text!r} is not a relation: give a subject, a predicate and an object, with * for any, "
            "as in 'person ride horse' or '* * horse'"
        )
    readings = list(_readings(words))
    for subject, predicate, target in readings:
        if subject in things and predicate in predicates and target in things:
            return Pattern(things[subject], predicates[predicate], things[target])
    raise InvalidInputError(_error_message(readings, *lexicons))


def _words(text: str) -> _Words:
    """Stop words are dropped, unless there is nothing else: a class may be called "a"."""
    words = re.findall(r"\*|[^\W_]+", text.casefold())
    return tuple([word for word in words if word not in _STOP_WORDS] or words)


def _readings(words: _Words) -> Iterator[tuple[_Words, _Words, _Words]]:
    for first, second in combinations(range(1, len(words)), 2):
        yield words[:first], words[first:second], words[second:]
    for cut in range(1, len(words)):
        yield words[:cut], words[cut:], _ANY
        yield _ANY, words[:cut], words[cut:]
    for cut in range(1, len(words)):
        yield words[:cut], _ANY, words[cut:]


def _error_message(readings: Sequence[tuple[_Words, ...]], things: _Lexicon, predicates: _Lexicon) -> str:
    """Name the unknown parts of the reading that explains the most words."""
    roles = (("subject", things), ("predicate", predicates), ("object", things))
    unknown = (
        [(role, part, known) for part, (role, known) in zip(parts, roles, strict=True) if part not in known]
        for parts in readings
    )
    return "; ".join(
        f"there is no {role} {' '.join(part)!r}: the nearest are {', '.join(_nearest(part, known))}"
        for role, part, known in min(unknown, key=lambda parts: sum(len(part) for _, part, _ in parts))
    )


def _nearest(part: _Words, lexicon: _Lexicon) -> list[str]:
    def similarity(form: _Words) -> float:
        return SequenceMatcher(None, " ".join(form), " ".join(part)).ratio() + (form == part[-len(form) :])

    names = (lexicon[form] for form in sorted(lexicon, key=similarity, reverse=True))
    return list(dict.fromkeys(name for name in names if name))[:3]


@lru_cache(maxsize=16)
def _lexicons(vocabulary: Vocabulary) -> tuple[_Lexicon, _Lexicon]:
    predicates = _lexicon(vocabulary.predicates, _conjugated)
    places = {
        _words(word): p.name for p in vocabulary.predicates if p.trivial for word in (p.name, *p.synonyms)
    }
    posed = {
        form: name
        for place, name in places.items()
        for verb in _POSTURES
        for form in _conjugated((verb, *place))
    }
    return _lexicon(vocabulary.objects, _plurals), {**posed, **predicates}


def _lexicon(entries: Sequence[ObjectClass | Predicate], forms: Callable[[_Words], list[_Words]]) -> _Lexicon:
    """Where two spellings clash, a name beats a synonym, which beats a derived form."""
    synonyms = {_words(word): entry.name for entry in entries for word in entry.synonyms}
    given = synonyms | {_words(entry.name): entry.name for entry in entries}
    derived = {form: name for words, name in given.items() if words for form in forms(words)}
    return {**derived, **given, **dict.fromkeys(_ANYTHING)}


def _with_s(word: str) -> list[str]:
    """Every regular spelling. The wrong ones do no harm, since they are only ever looked up."""
    return [word + "s", word + "es", word[:-1] + "ies"]


def _plurals(words: _Words) -> list[_Words]:
    return [("".join(words),), *((*words[:-1], plural) for plural in _with_s(words[-1]))]


def _conjugated(words: _Words) -> list[_Words]:
    verb = words[0]
    stems = (verb, verb.removesuffix("e"), verb + verb[-1], re.sub("ie$", "y", verb))
    forms = (verb, *_with_s(verb), *(stem + ending for stem in stems for ending in ("ing", "ed")))
    return [(form, *words[1:]) for form in forms]
