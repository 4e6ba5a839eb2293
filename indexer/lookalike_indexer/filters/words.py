"""Splits text into words, and tells which words are forms of one another."""

import re
import threading
import unicodedata

import Stemmer  # type: ignore[import-not-found]

_LETTERS = 64
_ACCENTS = re.compile("[\u0300-\u036f]")
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i", "'": "", "\u2019": ""}
)
# Chinese, Japanese and Thai have no spaces, so each of their characters is a word. Marks belong to letters.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"(?:[{_UNSPACED}]|\d+|(?:[^\W\d_{_UNSPACED}]|[\u0900-\u0dff])+)\*?")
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

    Besides its own words these are the parts of ``WeddingAnna``, and numbers without their leading zeros.
    """
    own = split(text := text.replace("*", " "))
    words = set(own)
    for word in own:
        if word[0] == "0":
            words.add(without_zeros(word))
    if not text.islower() and _CAMEL_HUMP.search(text):
        words.update(split(_CAMEL_HUMP.sub(" ", text)))
    return words, len(own)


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
