"""Support for ``os.fork``, as in Gunicorn or ``multiprocessing``. A child inherits no threads."""

import os
from typing import Protocol
from weakref import WeakSet


class Forkable(Protocol):
    def after_fork(self) -> None:
        """Replace what a child can't use. It runs before any other code in the child, and must not block."""


_objects: WeakSet[Forkable] = WeakSet()
_is_child = False


def register(one: Forkable) -> None:
    """Have ``one.after_fork`` called in every forked child, for as long as ``one`` lives."""
    _objects.add(one)


def is_child() -> bool:
    """Whether this process is a fork of one that had imported Lookalike."""
    return _is_child


def _after_fork() -> None:
    global _is_child
    _is_child = True
    for one in list(_objects):
        one.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
