"""A small cache for the hottest paths, where an LRU cache's own work would show."""

from typing import TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")

_MOST_KEPT = 64


class Memo(dict[_Key, _Value]):
    """Read it as a dict. It starts afresh once it is full. Safe to share between threads."""

    def keep(self, key: _Key, value: _Value) -> _Value:
        if len(self) >= _MOST_KEPT:
            self.clear()
        self[key] = value
        return value
