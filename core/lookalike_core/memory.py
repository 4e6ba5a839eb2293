"""Lets a server count the memory that a call takes in the layers below it. Elsewhere nothing is counted."""

from contextvars import ContextVar
from typing import Protocol


class Accountant(Protocol):
    def hold(self, size: int) -> None: ...
    def hold_record(self, size: int) -> None: ...


accountant: ContextVar[Accountant | None] = ContextVar("accountant", default=None)
"""That of the call which this thread works for."""


def hold(size: int) -> None:
    """Count bytes that the call holds, or with a negative size has freed. Raises ``ExhaustedError``."""
    if account := accountant.get():
        account.hold(size)


def hold_record(size: int) -> None:
    """Count a record that is loaded for the reply. Raises ``ExhaustedError`` once that can't hold them."""
    if account := accountant.get():
        account.hold_record(size)
