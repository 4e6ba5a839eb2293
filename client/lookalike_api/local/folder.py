"""An index's folder, and the calls that only it can answer."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from lookalike_api.calls.upkeep import Progress
from lookalike_api.local.errors import as_call_errors
from lookalike_api.local.reports import build_report, write_report
from lookalike_api.results.reports import BuildReport, WriteReport
from lookalike_indexer.collection import Collection
from lookalike_vision.features import DEFAULT_FEATURES, Bins
from lookalike_vision.models import Models

_Result = TypeVar("_Result")


class Folder:
    """It is opened on first use, so that a build can check its arguments before it makes the index."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._collection: Collection | None = None

    @property
    def collection(self) -> Collection:
        self._collection = self._collection or Collection(self.path)
        return self._collection

    def create(
        self, features: Sequence[str] | None, bins: tuple[int, int, int] | None, models: Path | None
    ) -> Collection:
        """Make the index with these settings, unless it is there."""
        with as_call_errors:
            self._collection = self._collection or Collection.create(
                self.path,
                features=DEFAULT_FEATURES if features is None else features,
                bins=bins and Bins(*bins),
                models=Models.find(models),
            )
        return self._collection

    def close(self) -> None:
        if self._collection:
            self._collection.close()

    def call(self, work: Callable[[Collection], _Result]) -> _Result:
        with as_call_errors:
            return work(self.collection)

    def add_model(self, name: str, file: Path, **settings: Any) -> BuildReport:
        return build_report(None, self.call(lambda collection: collection.add_model(name, file, **settings)))

    def import_parquet(self, file: Path, progress: Progress | None) -> WriteReport:
        folder = self._collection.folder if self._collection else self.path
        with as_call_errors:
            done = Collection.import_parquet(
                folder, file, lambda rows: progress and progress("Importing", rows, None)
            )
        return write_report(done)
