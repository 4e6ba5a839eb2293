"""Lets a server count the memory that a call takes in the layers below it. Elsewhere nothing is counted."""

from collections.abc import Callable
from contextvars import ContextVar

accountant: ContextVar[Callable[[int], None]] = ContextVar("accountant", default=lambda size: None)
"""Is told of the bytes that this thread's call holds until it ends."""


def hold(size: int) -> None:
    """Count bytes that the call will hold until it ends. Raises ``ExhaustedError`` if there is no room."""
    accountant.get()(size)
