"""An index's folder, and the calls that only it can answer."""

from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

from lookalike.inputs import Progress
from lookalike.local.reports import build_report, write_report
from lookalike.results.publishing import PublishReport
from lookalike.results.reports import BuildReport, WriteReport
from lookalike_core.errors import UnavailableError
from lookalike_indexer.backend import Backend
from lookalike_indexer.collection import Collection
from lookalike_indexer.configuring.declaring import OwnModel
from lookalike_indexer.milvus.address import is_address
from lookalike_indexer.milvus.options import ClusterOptions
from lookalike_indexer.opening import open_backend
from lookalike_vision.features import DEFAULT_FEATURES, Bins
from lookalike_vision.models import Models


class Folder:
    """It is opened on first use, so that a build can check its arguments before it makes the index.

    A Milvus address can stand for it, and then it has only a ``backend``.
    """

    def __init__(self, path: Path, published_models: Path | None = None) -> None:
        self.is_published = is_address(path)
        self._path = path if self.is_published else path.absolute()
        self._collection: Collection | None = None
        self._published: Backend | None = None
        self._published_models = published_models

    @property
    def path(self) -> Path:
        if self.is_published:
            raise UnavailableError(
                "a published index is only searched and read: do this on the index's folder"
            )
        return self._path

    @property
    def backend(self) -> Backend:
        if not self.is_published:
            return self.collection
        self._published = self._published or open_backend(str(self._path), self._published_models)
        return self._published

    @property
    def collection(self) -> Collection:
        self._collection = self._collection or Collection(self.path)
        return self._collection

    def create(
        self, features: Sequence[str] | None, bins: tuple[int, int, int] | None, models: Path | None
    ) -> Collection:
        """Make the index with these settings, unless it is there."""
        self._collection = self._collection or Collection.create(
            self.path,
            features=DEFAULT_FEATURES if features is None else features,
            bins=bins and Bins(*bins),
            models=Models.find(models),
        )
        return self._collection

    def close(self) -> None:
        if opened := self._collection or self._published:
            opened.close()

    def add_model(self, name: str, file: Path, **settings: Any) -> BuildReport:
        return build_report(None, self.collection.add_model(name, OwnModel(file, **settings)))

    def import_parquet(self, file: Path, progress: Progress | None) -> WriteReport:
        folder = self._collection.folder if self._collection else self.path
        done = Collection.import_parquet(
            folder, file, lambda rows: progress and progress("Importing", rows, None)
        )
        return write_report(done)

    def publish(
        self,
        to: str,
        *,
        uploads: str | None,
        replace: bool,
        faiss: bool | None,
        index_type: str | None,
        mmap: bool | None,
        replicas: int | None,
        follow: bool,
        progress: Progress | None,
    ) -> Generator[PublishReport, None, None]:
        options = ClusterOptions(index_type and index_type.upper(), mmap, replicas)
        with self.collection.publisher(to, options, uploads=uploads, replace=replace) as publisher:
            if faiss is not None:
                self.collection.keep_faiss(faiss)
            for run in publisher.runs(
                lambda done, total: progress and progress("Publishing", done, total), follow=follow
            ):
                yield PublishReport(**vars(run))
