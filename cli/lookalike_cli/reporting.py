"""What commands print, and the status that they end with."""

import functools
import json
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ParamSpec

import typer

from lookalike_core.errors import InvalidInputError, LookalikeError, UnreadablePictureError

_P = ParamSpec("_P")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")

SOME_FAILED = 1
WRONG_CALL = 2


class Report:
    """Prints one result at a time, for scripts or for people, and remembers whether any failed."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self._failed = False

    def result(self, fields: Mapping[str, Any], for_people: str | Callable[[], object]) -> None:
        """``for_people`` is a line, or a function that prints."""
        if self.as_json:
            print(json.dumps(fields), flush=True)
        elif isinstance(for_people, str):
            say(for_people)
        else:
            for_people()

    def failure(self, fields: Mapping[str, Any], subject: str, reason: str) -> None:
        self._failed = True
        self.result({**fields, "error": reason}, lambda: warn(f"{subject}: {reason}"))

    def finish(self, *, failed: bool = False) -> None:
        if self._failed or failed:
            raise typer.Exit(SOME_FAILED)


def say(line: str) -> None:
    print(_printable(line), flush=True)


def warn(line: str) -> None:
    print(_printable(line), file=sys.stderr, flush=True)


def note(*notices: object) -> None:
    for notice in notices:
        warn(f"Note: {notice}")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = (Column(_printable(name), overflow="fold") for name in header)
    shown = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        shown.add_row(*(_printable(str(cell)) for cell in row))
    width = None if sys.stdout.isatty() else 10_000
    Console(markup=False, emoji=False, highlight=False, width=width).print(shown)


def box_text(box: Mapping[str, int]) -> str:
    return "{width}x{height}+{x}+{y}".format(**box)


def with_exit_status(command: Callable[_P, None]) -> Callable[_P, None]:
    """End an expected failure with its message, not with a traceback."""

    @functools.wraps(command)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> None:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", module=r"PIL\.")  # They are about damaged tags.
                warnings.showwarning = lambda message, *_: note(message)
                command(*args, **kwargs)
        except (typer.Exit, BrokenPipeError):
            raise
        except (LookalikeError, OSError) as error:
            if kwargs.get("as_json"):
                print(json.dumps({"error": str(error)}))
            warn(f"Error: {error}")
            wrong = isinstance(error, InvalidInputError) and not isinstance(error, UnreadablePictureError)
            raise typer.Exit(WRONG_CALL if wrong else SOME_FAILED) from None

    return run


def _printable(text: str) -> str:
    """Names come from anywhere, and must not drive the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
