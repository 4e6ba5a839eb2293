"""The other forms that a typed word also finds, and how closely each matches."""

from collections.abc import Callable, Iterable

from lookalike_indexer.filters import misreadings, words

OTHER_NUMBER, _SAME_STEM = 0.9, 0.4
"""Against 1 for the typed word: what "dress" and "dressing" count for "dresses"."""
_SHORTEST_STEMMED = 3


def forms(word: str, starting_with: Callable[[str], Iterable[str]], *, printed: bool) -> dict[str, float]:
    """The starts of the indexed words that match, with how closely. A whole word ends in NUL.

    Args:
        starting_with: Gives the indexed words that begin so.
        printed: Whether those were read from pictures, and so may be misread.
    """
    misread = misreadings.forms(word) if printed else {}
    if word.endswith("*") or words.is_korean(word):
        start = word.rstrip("*")
        return misread | {words.without_particle(start): _SAME_STEM} | {start: OTHER_NUMBER, start + "\0": 1}
    if word.isdigit():
        return {words.without_zeros(word) + "\0": OTHER_NUMBER, word + "\0": 1}
    whole = dict.fromkeys(words.with_other_article(word), OTHER_NUMBER)
    if len(word) >= _SHORTEST_STEMMED:
        stem, related = words.stem(word), starting_with(words.stem_prefix(word))
        whole |= dict.fromkeys((one for one in related if words.stem(one) == stem), _SAME_STEM)
        whole |= dict.fromkeys(words.singulars_and_plurals(word), OTHER_NUMBER)
    return misread | {form + "\0": closeness for form, closeness in (whole | {word: 1}).items()}
