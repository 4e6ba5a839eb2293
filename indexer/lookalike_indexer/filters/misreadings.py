"""Finds long words in text that was read from a picture, despite a misread letter or a lost space."""

import re
from string import ascii_lowercase

from lookalike_indexer.filters import words

TAIL = "~"
"""Starts an indexed word that is the end of a longer one. No typed word starts so."""
_SHORTEST = 6
"""Of a word that is found inside another. Shorter ones are there by chance, as "press" is in "expression"."""
_SHORTEST_MISREAD = 7
"""Shorter words have too many real neighbours, as "better" has "butter" and "letter"."""
_LONGEST_MISREAD = 24
_INSIDE, _MISREAD = 0.3, 0.2
"""How closely they match, against 1 for the typed word."""
_DIGIT_AMONG_LETTERS = re.compile(
    r"(?<=[a-z]{2})[0158|](?![\d|])|(?<![\d|])[0158|](?=[a-z]{2})", re.IGNORECASE
)
_MISTAKEN_FOR = str.maketrans("0158|", "olsbl")
_LOOK_ALIKE = (("m", "rn"), ("rn", "m"), ("w", "vv"), ("d", "cl"), ("cl", "d"))


def extra_words(line: str) -> set[str]:
    """More words to index for a line: "invoice" for "inv0ice", and the tails of "quarterlyreport"."""
    mended = _DIGIT_AMONG_LETTERS.sub(lambda digit: as_letters(digit[0]), line)
    found = {word for word in words.split(mended.replace("*", " ")) if len(word) >= _SHORTEST}
    tails = {TAIL + word[start:] for word in found for start in range(1, len(word) - _SHORTEST + 1)}
    return tails if mended == line else tails | found


def as_letters(text: str) -> str:
    """With each digit that looks like a letter as that letter."""
    return text.translate(_MISTAKEN_FOR)


def forms(word: str) -> dict[str, float]:
    """The starts of the indexed words that a typed word may have been read as, with how closely they match.

    A whole word ends in NUL.
    """
    if len(word) < _SHORTEST or word.isdigit() or word.endswith("*"):
        return {}
    misread = _one_letter_off(word) if _SHORTEST_MISREAD <= len(word) <= _LONGEST_MISREAD else ()
    return {one + "\0": _MISREAD for one in misread} | {word: _INSIDE, TAIL + word: _INSIDE}


def _one_letter_off(word: str) -> set[str]:
    """With one letter dropped, changed, doubled or split in two, or with a stray stroke read as one more."""
    found: set[str] = set()
    for at, own in enumerate(word):
        head, rest = word[:at], word[at:]
        found.update(head + letter + rest[1:] for letter in ("", *ascii_lowercase))
        found.update(head + letter + rest for letter in {own, *"ilrt"})
        found.update(head + read + rest[len(true) :] for true, read in _LOOK_ALIKE if rest.startswith(true))
    return found - {word}
