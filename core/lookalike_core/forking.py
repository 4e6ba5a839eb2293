"""Support for ``os.fork``, as in Gunicorn or ``multiprocessing``. A child inherits no threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar
from weakref import WeakSet

_Result = TypeVar("_Result")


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


def run_openmp(work: Callable[[], _Result]) -> _Result:
    """Call a library that uses OpenMP. In a child that takes a new thread, which gets a new OpenMP team.

    The thread that forked would wait for ever for the team that it had in the parent.
    """
    if not _is_child:
        return work()
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()


def _after_fork() -> None:
    global _is_child
    _is_child = True
    for one in list(_objects):
        one.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
