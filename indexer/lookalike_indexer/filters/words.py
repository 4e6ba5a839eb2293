"""Splits text into words, and tells which words are forms of one another."""

import re
import threading
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import Stemmer  # type: ignore[import-not-found]

_LETTERS = 64
_HEBREW_POINTS = "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"
_ARABIC_MARKS = "\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed"
"""Vowel marks, the hamza on a letter, and the stroke that stretches a word."""
_ACCENTS = re.compile(f"[\u0300-\u036f{_HEBREW_POINTS}{_ARABIC_MARKS}]")
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i", "'": "", "\u2019": ""}
    # Forms of alef, yeh, heh and kaf that writers and keyboards use for one another.
    | dict(zip("\u0671\u0649\u06cc\u0629\u06a9", "\u0627\u064a\u064a\u0647\u0643", strict=True))
)
_ARABIC_ARTICLE = "\u0627\u0644"
# Chinese, Japanese and Thai have no spaces, so each of their characters is a word. Marks belong to letters.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_HANGUL = "\uac00-\ud7a3"
_WORD = re.compile(
    rf"(?:[{_UNSPACED}]|[{_HANGUL}]+|\d+|(?:[^\W\d_{_UNSPACED}{_HANGUL}]|[\u0900-\u0dff])+)\*?"
)
_KOREAN_PARTICLE = re.compile("(?<=..)(?:에서|에게|으로|이랑|하고|까지|부터|[은는이가을를의에와과로랑])$")
_ASCII_WORD = re.compile(r"(?:[0-9]+|[a-z]+)\*?")
_CAMEL_HUMP = re.compile(r"(?=[A-Z][a-z])(?<=[a-z]{2})")
_PLURAL_ENDINGS = (
    *((end, end + "es") for end in ("s", "x", "ch", "sh", "o")),
    *(("", "s"), ("y", "ies"), ("f", "ves"), ("ife", "ives"), ("man", "men"), ("child", "children")),
)
"""Singular and plural. The stemmer misses some, as in "menus", "lenses" and "scarves"."""
_NOT_PLURALS = {"news"}

_stemmer = Stemmer.Stemmer("english", 0)
_stemming = threading.Lock()


def split(text: str) -> list[str]:
    """The words in lower case and without accents. Digits are words of their own, and a final ``*`` stays."""
    words: list[str]
    if text.isascii():  # The same result, more quickly.
        words = _ASCII_WORD.findall(text.lower().replace("'", ""))
    else:
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
        words = _WORD.findall(text := text.casefold().translate(_PLAIN_LETTERS))
    return words if len(text) <= _LETTERS else [word[:_LETTERS] for word in words]


def indexed(text: str) -> tuple[set[str], int]:
    """The words that find a text, and its length in words.

    Besides its own words these are the parts of ``WeddingAnna``, numbers without their leading zeros, and
    every tail of a Korean word. Korean joins nouns and particles, and a noun starts one of those tails.
    """
    own = split(text := text.replace("*", " "))
    words = set(own)
    for word in own:
        if word[0] == "0":
            words.add(without_zeros(word))
        elif word >= _HANGUL[0] and is_korean(word):
            words.update(word[start:] for start in range(1, len(word)))
    if not text.islower() and _CAMEL_HUMP.search(text):
        words.update(split(_CAMEL_HUMP.sub(" ", text)))
    return words, len(own)


def has_phrase(text: str, phrase: Sequence[str]) -> bool:
    """Whether a text has these results of ``split``, one after the other."""
    pattern, text = _phrase_pattern(tuple(phrase)), text.replace("*", " ")
    return any(pattern.search(" ".join(split(one))) for one in {text, _CAMEL_HUMP.sub(" ", text)})


@lru_cache(maxsize=256)
def _phrase_pattern(phrase: tuple[str, ...]) -> re.Pattern[str]:
    wildcards = " ".join(f"*{word.rstrip('*')}*" if is_korean(word) else word for word in phrase)
    return re.compile(r"(?<!\S)" + wildcards.replace("*", r"\S*") + r"(?!\S)")


def is_korean(word: str) -> bool:
    return _HANGUL[0] <= word[0] <= _HANGUL[-1]


def without_particle(word: str) -> str:
    """A Korean noun without an ending that means "at", "with" or the like."""
    return _KOREAN_PARTICLE.sub("", word)


def with_other_article(word: str) -> set[str]:
    """An Arabic word with the article that is joined to it, or without. Nothing for other scripts."""
    if not "\u0621" <= word[0] <= "\u064a":
        return set()
    return {_ARABIC_ARTICLE + word, word.removeprefix(_ARABIC_ARTICLE) if len(word) > 3 else word} - {word}


def without_zeros(word: str) -> str:
    return word.lstrip("0") or "0"


def stem(word: str) -> str:
    """The Snowball stem of an English word."""
    with _stemming:
        return str(_stemmer.stemWord(word))


def stem_prefix(word: str) -> str:
    """What words with the same stem start with. Stemming can change the last letter: "city" is "citi"."""
    root = stem(word)
    return root[:-1] if root[-1] in "eiy" else root


def singulars_and_plurals(word: str) -> set[str]:
    """What the word would be in the other number, whether or not those are words."""
    forms: set[str] = set()
    for singular, plural in _PLURAL_ENDINGS:
        for one, many in (
            (word, word.removesuffix(singular) + plural),
            (word.removesuffix(plural) + singular, word),
        ):
            fits = many == one.removesuffix(singular) + plural and one.endswith(singular)
            if fits and len(one) > 1 and not many.endswith("ss") and many not in _NOT_PLURALS:
                forms.update((one, many))
    return forms - {word}
