"""Parses the short form of a filter: ``(brand = acme, zeta or price < 20) and not folder ^= /old``."""

import re
from collections import deque
from collections.abc import Callable
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from lookalike_core.errors import InvalidInputError
from lookalike_core.limits import require_between
from lookalike_indexer import filters, limits
from lookalike_indexer.filters import Filter, literals

# Keyboards and word processors turn quotes into these, and each language pairs them in its own way.
_DOUBLE, _SINGLE = "\u201c\u201d\u201e\xab\xbb", "\u2018\u2019\u201a"
_SIGN_LETTERS = "=<>(),\u2260\u2264\u2265"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<sign>[<>!^=]=|<>|[{_SIGN_LETTERS}])"""
    rf"""|(?P<quoted>"(?:[^"]|"")*"|'(?:[^']|'')*')"""
    # With curly quotes an apostrophe looks like the closing one, which only the end of a value follows.
    rf"""|(?P<curly>["{_DOUBLE}].*?["{_DOUBLE}]|['{_SINGLE}].*?['{_SINGLE}])(?![^\s{_SIGN_LETTERS}!^])"""
    rf"""|(?P<word>(?!["'{_DOUBLE}{_SINGLE}])(?:[^\s{_SIGN_LETTERS}!^]|[!^](?!=))+)|(?P<unclosed>.+))""",
    re.DOTALL,
)
_SIGNS = {sign: sign for sign in ("=", "!=", "<", "<=", ">", ">=", "^=")}
_SIGNS |= {"==": "=", "<>": "!=", "\u2260": "!=", "\u2264": "<=", "\u2265": ">="}
_CALLS = {"near": "near(48.86, 2.35, 5km)", "within": "within(south, west, north, east), in degrees"}


class _Token(NamedTuple):
    kind: str
    text: str
    spaced: bool
    """Whether a space stands before it."""


@lru_cache(maxsize=64)
def parse_where(text: str) -> Filter:
    """Parse a filter. A bare word is read in every way that it can be: ``2024`` is a number, year and text.

    Raises:
        InvalidInputError: The text is no filter, or is past a limit. The message says what to write.
    """
    require_between("the length of the filter", len(text), 0, limits.FILTER_CHARACTERS)
    return _Parser(text).parse()


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = deque(
            _Token(kind := str(match.lastgroup), match[kind], match[0][0].isspace())
            for match in _TOKEN.finditer(text.rstrip())
        )
        self._values = 0

    def parse(self) -> Filter:
        parsed = self._alternatives(depth=0)
        if self._peek() == ")":
            raise InvalidInputError("the filter has a ')' with no '(' before it")
        if self._tokens:
            raise self._expected(
                "'and' or 'or'", "join conditions so, and put quotes around a value with spaces"
            )
        return parsed

    def _alternatives(self, depth: int) -> Filter:
        def conjunction() -> Filter:
            return self._joined("and", lambda: self._operand(depth), filters.all_of)

        return self._joined("or", conjunction, filters.any_of)

    def _joined(self, word: str, part: Callable[[], Filter], join: Callable[..., Filter]) -> Filter:
        parts = [part()]
        while self._take(word):
            parts.append(part())
        return parts[0] if len(parts) == 1 else join(*parts)

    def _operand(self, depth: int) -> Filter:
        require_between("the depth of the filter", depth, 0, limits.FILTER_DEPTH)
        if self._take("not"):
            return ~self._operand(depth + 1)
        if self._take("("):
            inner = self._alternatives(depth + 1)
            if not self._take(")"):
                raise self._expected("')'", "close the bracket, and put quotes around a value with spaces")
            return inner
        field = self._literal("a field name", "write a condition such as brand = acme").text
        if field.lower() in _CALLS and self._take("("):
            return self._place(field.lower())
        field = " ".join([field, *self._rest_of_name()])
        if (sign := _SIGNS.get(self._peek())) is None:
            raise self._no_sign(field)
        self._tokens.popleft()
        matching = literals.condition(field, "=" if sign == "!=" else sign, self._list(field, sign))
        return ~matching if sign == "!=" else matching

    def _rest_of_name(self) -> list[str]:
        """The further words of a field's name, as in ``in stock = true``, if a sign follows them."""
        words = [token.text for token in takewhile(_may_continue_name, self._tokens)]
        following = self._tokens[len(words)] if len(words) < len(self._tokens) else None
        if following is None or following.kind != "sign" or following.text not in _SIGNS:
            return []
        return [self._tokens.popleft().text for _ in words]

    def _list(self, field: str, sign: str) -> list[literals.Literal]:
        """Values between commas. Digits around a comma with no space stay one, as they may be a number."""
        runs: list[list[_Token]] = []
        joins = False
        while True:
            self._count_value()
            token = self._literal(f"a value after '{field[:40]} {sign}'", "write one, or '' for empty text")
            if joins and not token.spaced and token.kind == "word" and token.text[0].isdigit():
                runs[-1].append(token)
            else:
                runs.append([token])
            if self._peek() != ",":
                return [
                    literals.Literal(",".join(one.text for one in run), run[0].kind != "word") for run in runs
                ]
            joins = not self._tokens.popleft().spaced and token.kind == "word" and token.text[-1].isdigit()

    def _place(self, name: str) -> Filter:
        self._count_value()
        words = []
        while self._tokens and self._peek() != ")":
            words.append(self._tokens.popleft().text)
        found = literals.place(name, " ".join(words).split(",")) if self._take(")") else None
        if found is None:
            raise InvalidInputError(f"write {name} as {_CALLS[name]}, with a point as the decimal mark")
        return found

    def _literal(self, what: str, remedy: str) -> _Token:
        kind = self._tokens[0].kind if self._tokens else "end"
        if kind == "unclosed":
            raise InvalidInputError(f"the filter needs a closing quote for {self._tokens[0].text[:40]}")
        if kind in ("sign", "end"):
            raise self._expected(what, remedy)
        token = self._tokens.popleft()
        if kind == "word":
            return token
        quote, text = token.text[0], token.text[1:-1]
        return token._replace(text=text.replace(quote * 2, quote) if kind == "quoted" else text)

    def _no_sign(self, field: str) -> InvalidInputError:
        following = self._tokens[0].text if self._tokens else ""
        name, colon, value = (field + following if following.startswith(":") else field).partition(":")
        if colon and name:
            value = value or (following if field.endswith(":") else "") or "VALUE"
            return InvalidInputError(f"a filter compares with '=', not ':': write {name[:40]} = {value[:40]}")
        return self._expected(
            f"one of = != < <= > >= ^= after {field[:40]!r}",
            "write conditions such as brand = acme, zeta or price < 20, or search by keywords instead",
        )

    def _expected(self, what: str, remedy: str) -> InvalidInputError:
        place = f"has {self._tokens[0].text[:40]!r}" if self._tokens else "ends"
        return InvalidInputError(f"the filter {place} where it needs {what}: {remedy}")

    def _count_value(self) -> None:
        self._values += 1
        require_between("the number of values in the filter", self._values, 0, limits.FILTER_VALUES)

    def _peek(self) -> str:
        return self._tokens[0].text.lower() if self._tokens else ""

    def _take(self, text: str) -> bool:
        if found := self._peek() == text:
            self._tokens.popleft()
        return found


def _may_continue_name(token: _Token) -> bool:
    return token.kind == "word" and token.text.lower() not in ("and", "or", "not") and ":" not in token.text


def checked_filter(where: Filter | str) -> Filter:
    """A filter in either form, parsed, and refused if it has too many values."""
    parsed = parse_where(where) if isinstance(where, str) else where
    require_between("the number of values in the filter", parsed.size, 0, limits.FILTER_VALUES)
    return parsed
