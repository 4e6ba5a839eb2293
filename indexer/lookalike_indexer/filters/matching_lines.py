"""Tells which line of a picture's text a search's keywords are in."""

import re
from collections.abc import Sequence

from lookalike_indexer.filters import misreadings, words

_OTHER_FORM = 0.5
"""How closely a plural, or a word with the same stem, matches."""
_FRAGMENT = 3


class LineMatcher:
    def __init__(self, wanted: Sequence[str]) -> None:
        """``wanted`` is a result of ``keywords.sought``."""
        self._forms = {word: _forms(word) for word in wanted}
        self._stems = {word: words.stem(word) for word in wanted}
        self._known: dict[str, dict[str, float]] = {}
        # Every form of a word keeps its first or its last letters, which rules out most lines quickly.
        fragments = {
            misreadings.as_letters(fragment)
            for word in (word.rstrip("*") for word in wanted)
            for form in (
                words.without_zeros(word),
                words.stem_prefix(word),
                *words.singulars_and_plurals(word),
            )
            for fragment in (form[:_FRAGMENT], word[-_FRAGMENT:])
        }
        self._may_match = re.compile("|".join([*map(re.escape, fragments), "[^ -~]", "'"])).search

    def best(self, lines: Sequence[str]) -> int | None:
        """The place of the first line with most of the words, where long ones count for more."""
        scores = {
            place: self._score(line)
            for place, line in enumerate(lines)
            if self._may_match(misreadings.as_letters(line.lower()))
        }
        return max(scores, key=scores.__getitem__) if any(scores.values()) else None

    def _score(self, line: str) -> float:
        closest: dict[str, float] = {}
        for indexed in words.indexed(line)[0] | misreadings.extra_words(line):
            if (matched := self._known.get(indexed)) is None:
                matched = self._known[indexed] = self._matched_by(indexed)
            for word, closeness in matched.items():
                closest[word] = max(closeness, closest.get(word, 0))
        return sum(len(word) * closeness for word, closeness in closest.items())

    def _matched_by(self, indexed: str) -> dict[str, float]:
        """The wanted words that an indexed word matches, with how closely."""
        whole, stem, matched = indexed + "\0", words.stem(indexed), {}
        starts = [whole[:end] for end in range(1, len(whole) + 1)]
        for word, forms in self._forms.items():
            found = [forms[start] for start in starts if start in forms]
            if closeness := max([_OTHER_FORM * (stem == self._stems[word]), *found]):
                matched[word] = closeness
        return matched


def _forms(word: str) -> dict[str, float]:
    if word.endswith("*"):
        return {word[:-1]: 1}
    others = {words.without_zeros(word), *words.singulars_and_plurals(word)}
    return misreadings.forms(word) | {one + "\0": _OTHER_FORM for one in others} | {word + "\0": 1}
