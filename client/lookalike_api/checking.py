"""Checks a call's arguments against its annotations, so that a wrong type is refused with the right ones."""

import functools
import inspect
import numbers
import os
import types
import typing
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, ParamSpec, TypeVar

import grpc

from lookalike_client.errors import InvalidRequestError

_P = ParamSpec("_P")
_Result = TypeVar("_Result")

# NumPy's scalars are not ``int`` or ``float``, and serve as well.
_WIDER: dict[type, type] = {int: numbers.Integral, float: numbers.Real}
_NAMES: dict[object, str] = {type(None): "None", os.PathLike: "a path"}
_Kind = TypeVar("_Kind", bound=type)


class WrongTypeError(InvalidRequestError, TypeError):
    """An argument is of a type that the call does not take."""


def known_as(name: str) -> Callable[[_Kind], _Kind]:
    """Give a class the name that refusals call it by."""

    def register(kind: _Kind) -> _Kind:
        _NAMES[kind] = name
        return kind

    return register


def invalid(message: str) -> InvalidRequestError:
    return InvalidRequestError(grpc.StatusCode.INVALID_ARGUMENT, message)


def require_type(name: str, value: object, hint: object) -> None:
    if not _fits(value, hint):
        found = repr(value) if len(repr(value)) <= 40 else f"this {type(value).__name__}"
        raise WrongTypeError(grpc.StatusCode.INVALID_ARGUMENT, f"{name} must be {_named(hint)}, not {found}")


def checked(call: Callable[_P, _Result]) -> Callable[_P, _Result]:
    """Also reports a value that protobuf refuses, such as a negative size, as ``InvalidRequestError``."""
    spec = inspect.getfullargspec(call)
    hints = spec.annotations

    @functools.wraps(call)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> _Result:
        extra = [(spec.varargs, value) for value in args[len(spec.args) :]]
        for name, value in (*zip(spec.args, args, strict=False), *extra, *kwargs.items()):
            if name in hints:
                require_type(name, value, hints[name])
        try:
            return call(*args, **kwargs)
        except InvalidRequestError:
            raise
        except ValueError as error:
            raise invalid(str(error)) from error

    return run


def _fits(value: Any, hint: Any) -> bool:
    origin, parts = _parts_of(hint)
    kind: Any = type(value)
    if origin is None:
        return _is_a(kind, hint)
    if origin in (typing.Union, types.UnionType):
        return kind in parts or any(_fits(value, part) for part in parts)
    if origin is Literal:
        return isinstance(value, str) and value in parts
    if origin is tuple:
        return isinstance(value, tuple | list) and len(value) == len(parts) and all(map(_fits, value, parts))
    if not _is_a(kind, origin):
        return False
    if origin is Mapping:
        return all(_fits(key, parts[0]) and _fits(one, parts[1]) for key, one in value.items())
    if isinstance(value, Collection) and origin is not os.PathLike:
        # Text is a sequence of letters too, which is never what the caller means.
        return not isinstance(value, str | bytes) and all(_fits(one, parts[0]) for one in value)
    return True


@functools.cache
def _parts_of(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    return typing.get_origin(hint), typing.get_args(hint)


@functools.lru_cache(maxsize=1_024)
def _is_a(kind: type, hint: Any) -> bool:
    """Cached, since one check against a protocol takes a tenth as long as a whole search."""
    is_number = hint in _WIDER
    return hint is Any or (issubclass(kind, _WIDER.get(hint, hint)) and not (is_number and kind is bool))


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
