"""Tells which line of a picture's text a search's keywords are in."""

import re
from collections.abc import Sequence

from lookalike_indexer.filters import misreadings, words
from lookalike_indexer.filters.word_forms import forms

_FRAGMENT = 3


class LineMatcher:
    def __init__(self, wanted: Sequence[str]) -> None:
        """``wanted`` is a result of ``keywords.sought``."""
        self._forms = {word: forms(word, lambda _: (), printed=True) for word in wanted}
        self._stem_prefixes = {word: words.stem_prefix(word) for word in wanted}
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
        whole, matched = indexed + "\0", {}
        starts = [whole[:end] for end in range(1, len(whole) + 1)]
        for word, known in self._forms.items():
            if indexed.startswith(self._stem_prefixes[word]):  # It may be a form that has the same stem.
                known = known | forms(word, lambda _: [indexed], printed=False)
            if found := [known[start] for start in starts if start in known]:
                matched[word] = max(found)
        return matched
