"""A progress bar, where there is a terminal to show it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer


class Bar:
    def __init__(self, stage: str) -> None:
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        self.shown = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._task = self.shown.add_task(stage, total=None)

    def __call__(self, stage: str, done: int, total: int | None) -> None:
        self.shown.update(self._task, description=stage, completed=done, total=total)


@contextmanager
def progress_bar(stage: str = "Starting") -> Iterator[Bar | None]:
    if not sys.stderr.isatty():
        yield None
        return
    with (bar := Bar(stage)).shown:
        yield bar


def asking(bar: Bar | None) -> Callable[[str], bool]:
    """Puts a question to the user, if there is one. The bar would draw over it."""

    def ask(question: str) -> bool:
        if not sys.stdin.isatty():
            return False
        if bar:
            bar.shown.stop()
        return typer.confirm(question, err=True)

    return ask
