"""Where a build's changes go."""

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.storage.store import Store
from lookalike_indexer.writing.commit import Decide, Outcome, commit


class NotSentError(InvalidInputError):
    """The outcome of changes that a sync's mirror has taken, but its server has not."""


class Destination:
    """An index folder. ``syncing`` has the same for a server.

    Attributes:
        store: Holds the records that the build compares its files with.
        is_stale: Whether those are no longer the real ones, so that it must be opened again.
    """

    def __init__(self, store: Store) -> None:
        self.store, self.is_stale = store, False

    def commit(self, decide: Decide, described_with: Settings | None = None) -> list[Outcome]:
        return commit(self.store, decide, described_with)
