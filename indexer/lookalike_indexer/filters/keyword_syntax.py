"""Reads keywords as people type them: ``cat -dog "new york" hol*``."""

import re
from typing import NamedTuple

from lookalike_core.limits import require_between
from lookalike_indexer import limits
from lookalike_indexer.filters import words

_QUOTES = '"\u201c\u201d\u201e\u00ab\u00bb\u300c\u300d\uff02'
_MINUSES = "-\u2212\u2013\uff0d"
# A minus or a quote counts only at the start of a word, so `t-shirt` and `24" screen` hold neither.
_CLAUSE = re.compile(rf"([{_MINUSES}](?=[\w{_QUOTES}]))?(?:[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]?|(\S+))")


class Clause(NamedTuple):
    """What stands between quotes, or between spaces."""

    text: str
    """As it was typed, without its quotes and its minus."""
    words: tuple[str, ...]
    is_quoted: bool
    is_unwanted: bool

    @property
    def is_phrase(self) -> bool:
        """Whether its words must follow one another. ``-t-shirt`` leaves out only whole T-shirts."""
        return len(self.words) > 1 and (self.is_quoted or self.is_unwanted)

    def __str__(self) -> str:
        return "-" * self.is_unwanted + (f'"{self.text}"' if self.is_quoted else self.text)


def clauses(text: str) -> list[Clause]:
    """Those that hold a word. A quote that is never closed runs to the end."""
    require_between("the length of the keywords", len(text), 0, limits.KEYWORD_CHARACTERS)
    return [
        Clause(quoted or bare, found, is_quoted=bool(quoted), is_unwanted=bool(minus))
        for minus, quoted, bare in _CLAUSE.findall(text)
        if (found := tuple(words.split(quoted or bare)))
    ]
