"""The base class of each group of calls."""

from typing import Self

from lookalike.session import Session


class Calls:
    def __init__(self, session: Session) -> None:
        self._session = session

    def close(self) -> None:
        """Let go of the connection or the folder. Results keep their fields and their drawn pixels."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
