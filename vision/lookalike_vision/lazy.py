"""Attributes that are computed on first use."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")


class LazyProperty(Generic[_Value]):
    """``functools.cached_property`` without its lock, which in Python 3.11 all instances share."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type | None = None) -> _Value:
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
