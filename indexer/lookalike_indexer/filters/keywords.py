"""Words of file names, tags and captions, as terms."""

import re
import unicodedata
from collections.abc import Iterator

from lookalike_indexer import filters, limits
from lookalike_indexer.filters import Filter
from lookalike_indexer.records import Record
from lookalike_vision.errors import InvalidInputError
from lookalike_vision.limits import require_between

_PREFIX = b"\0word"
_LETTERS = 64
_ACCENTS = re.compile("[\u0300-\u036f]")
_STRUCK = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i", "'": "", "\u2019": ""}
)
# Chinese, Japanese and Thai have no spaces, so each of their characters is a word. Marks belong to letters.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"([{_UNSPACED}]|\d+|(?:[^\W\d_{_UNSPACED}]|[\u0900-\u0dff])+)(\*?)")


def terms(record: Record) -> set[bytes]:
    """From the file's name, or an upload's id, and from all text and tags that the user gave."""
    if record.path:
        texts = [record.path.rpartition(b"/")[2].rsplit(b".", 1)[0].decode(errors="replace")]
    else:
        texts = [] if record.id == record.content_hash.hex() else [record.id]
    for value in record.given.values():
        texts += [value] if isinstance(value, str) else value if isinstance(value, list) else []
    return {_PREFIX + _singular(word).encode() + b"\0" for word, _ in _words(" ".join(texts))}


def having(text: str) -> Filter:
    """Records with every word of the text. A word that ends in ``*`` is the start of one."""
    require_between("the length of the keywords", len(text), 0, limits.KEYWORD_CHARACTERS)
    starts = [_PREFIX + _singular(word).encode() + (b"" if star else b"\0") for word, star in _words(text)]
    if not starts:
        raise InvalidInputError(f"{text!r} holds no word to search for")
    return filters.all_of(*map(filters.with_terms, dict.fromkeys(starts)))


def _words(text: str) -> Iterator[tuple[str, str]]:
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold().translate(_STRUCK)
    return ((word[:_LETTERS], star) for word, star in _WORD.findall(unicodedata.normalize("NFC", plain)))


def _singular(word: str) -> str:
    return word[:-1] if len(word) > 3 and word.endswith("s") and not word.endswith("ss") else word
