"""Checks a call's arguments against its annotations, so that a wrong type is refused with the right ones."""

import functools
import inspect
import numbers
import operator
import os
import types
import typing
from collections.abc import Callable, Collection, Mapping
from itertools import chain, repeat
from typing import Any, Literal, ParamSpec, TypeAlias, TypeVar

from lookalike_core.errors import InvalidInputError, WrongTypeError

_P = ParamSpec("_P")
_Result = TypeVar("_Result")
_Test: TypeAlias = Callable[[Any], bool]

# NumPy's scalars are not ``int`` or ``float``, and serve as well.
_WIDER: dict[type, type] = {int: numbers.Integral, float: numbers.Real}
_NAMES: dict[object, str] = {type(None): "None", os.PathLike: "a path"}
_Kind = TypeVar("_Kind", bound=type)


def known_as(name: str) -> Callable[[_Kind], _Kind]:
    """Set what error messages call a class."""

    def register(kind: _Kind) -> _Kind:
        _NAMES[kind] = name
        return kind

    return register


def require_type(name: str, value: object, hint: object) -> None:
    if not _test_for(hint)(value):
        raise _wrong_type(name, value, hint)


def checked(call: Callable[_P, _Result]) -> Callable[_P, _Result]:
    """Check a function's arguments at each call. A ``ValueError`` from it, as protobuf raises for a
    negative size, becomes an ``InvalidInputError``.
    """
    spec = inspect.getfullargspec(call)
    hints = spec.annotations

    @functools.cache
    def tests() -> dict[str | None, _Test]:
        return {name: _test_for(hint) for name, hint in hints.items() if name != "return"}

    @functools.wraps(call)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> _Result:
        by_name, names = tests(), chain(spec.args, repeat(spec.varargs))
        for name, value in chain(zip(names, args, strict=False), kwargs.items()):
            if name in by_name and not by_name[name](value):
                raise _wrong_type(str(name), value, hints[str(name)])
        try:
            return call(*args, **kwargs)
        except InvalidInputError:
            raise
        except ValueError as error:
            raise InvalidInputError(str(error)) from error

    return run


def _wrong_type(name: str, value: object, hint: object) -> WrongTypeError:
    shown = repr(value)
    found = shown if len(shown) <= 40 and shown.isprintable() else f"this {type(value).__name__}"
    return WrongTypeError(f"{name} must be {_named(hint)}, not {found}")


@functools.cache
def _test_for(hint: Any) -> _Test:
    """Tells whether a value fits an annotation. The annotation is taken apart once, not at every call."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        return lambda value: isinstance(value, str) and value in parts
    if origin in (None, typing.Union, types.UnionType):
        options = parts or (hint,)
        is_plain = _is_one_of([one for one in options if typing.get_origin(one) is None])
        others = [_test_for(one) for one in options if typing.get_origin(one) is not None]

        def fits_one(value: Any) -> bool:
            if is_plain(type(value)):
                return True
            for fits in others:  # noqa: SIM110 - a generator takes twice as long
                if fits(value):
                    return True
            return False

        return fits_one
    is_kind = _is_one_of([origin])
    if origin in (os.PathLike, Callable):
        return lambda value: is_kind(type(value))
    inner = [_test_for(part) for part in parts]
    if origin is tuple:
        return lambda value: (
            isinstance(value, tuple | list)
            and len(value) == len(inner)
            and all(map(operator.call, inner, value))
        )
    if origin is Mapping:
        return lambda value: (
            is_kind(type(value)) and all(map(inner[0], value)) and all(map(inner[1], value.values()))
        )
    # Text is a sequence of letters too, which is never what the caller means.
    return lambda value: (
        is_kind(type(value))
        and (
            not isinstance(value, Collection)
            or (not isinstance(value, str | bytes) and all(map(inner[0], value)))
        )
    )


def _is_one_of(hints: list[Any]) -> Callable[[Any], bool]:
    """A test of classes. It is cached, since one check against a protocol takes as long as half a search."""

    @functools.lru_cache(maxsize=64)
    def is_one(kind: type) -> bool:
        return any(
            hint is Any
            or (issubclass(kind, _WIDER.get(hint, hint)) and not (hint in _WIDER and kind is bool))
            for hint in hints
        )

    return is_one


def _named(hint: Any) -> str:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType, Literal):
        *others, last = dict.fromkeys(map(repr if origin is Literal else _named, parts))
        return f"{', '.join(others)} or {last}" if others else last
    if origin is tuple:
        return f"({', '.join(map(_named, parts))})"
    if origin is Mapping:
        return f"a dict of {_named(parts[0])} to {_named(parts[1])}"
    if origin in (None, os.PathLike, Callable):
        return _NAMES.get(kind := origin or hint) or kind.__name__
    return f"a list of [{_named(parts[0])}]"
