"""The calls that read files on this machine, or work on an index's folder."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Literal

from lookalike import inputs
from lookalike.calls.base import Calls
from lookalike.inputs import FilePath, Progress, Quality
from lookalike.results.publishing import PublishReport
from lookalike.results.reports import BuildReport, WriteReport
from lookalike.session import require_full_package
from lookalike_core.checking import checked
from lookalike_core.errors import InvalidInputError

if TYPE_CHECKING:
    from lookalike.local.folder import Folder


class UpkeepCalls(Calls):
    @checked
    def index(
        self,
        *paths: FilePath,
        id_from: Literal["path", "relative", "stem"] | None = None,
        metadata: FilePath | None = None,
        encoding: str | None = None,
        only_listed: bool = False,
        exclude: str | Sequence[str] = (),
        gps: bool | None = None,
        prune: bool = False,
        confirm: bool | Callable[[str], bool] = False,
        quality: Quality | None = None,
        features: str | Sequence[str] = (),
        bins: tuple[int, int, int] | None = None,
        models: FilePath | None = None,
        rebuild: bool = False,
        workers: int | None = None,
        scheduler: str | None = None,
        device: Literal["cpu", "cuda"] | None = None,
        watch: Callable[[BuildReport], object] | None = None,
        poll: float | None = None,
        progress: Progress | None = None,
    ) -> BuildReport:
        """Add folders of pictures, or bring the index up to date with them. A server is sent what changed.

        Args:
            paths: Folders, files and URLs.
            id_from: What a file's id is. By default a new file gets its path, and a known one keeps its id.
            metadata: A CSV or JSON Lines file with metadata and ids.
            encoding: That file's, such as "windows-1250". By default it is guessed.
            only_listed: Let that file decide what the index holds: what it does not list is removed.
            exclude: Globs of files and folders to leave out, as in ``.gitignore``.
            gps: Read where pictures were taken, which every reader of the index can then see. By default
                each record stays as it is, and a new one has no position.
            prune: Remove the records of files that are gone.
            confirm: Allow the removal of most records, or of those that may only be unreachable. A function
                is asked the question.
            quality: A new index is "fast" by default. "best" finds far more, also by sentences and inside
                pictures, and upgrades an existing index while that serves. It downloads a model, and takes
                about 20 times as long. This and the rest need an index's folder.
            features: Features to add, such as "ocr".
            bins: Histogram bins for hue, saturation and value. Changing them needs ``rebuild``.
            models: A folder with your own models.
            rebuild: Move the index to this version's models, features and weights.
            workers: Local processes. By default one for each core.
            scheduler: The address of a Dask scheduler, whose workers take their place.
            device: Where the large networks of "best" and "semantic" run. By default on a GPU if ONNX Runtime
                has one. A cluster uses its GPUs only with "cuda".
            watch: Go on indexing each change in the paths and in the metadata file. This is called with
                each report, until it returns True. Cancelling, or raising in ``progress``, ends it too.
            poll: With ``watch``, the least seconds between listings of the folders, which find the changes
                that had no event. By default 4, or 60 with a URL.
            progress: Is called with the stage, the pictures done and their total, or None until it is known.

        Returns:
            The counts, the files that failed, which stop no others, and ``warnings``.

        Raises:
            InvalidRequestError: An argument is wrong, or a removal needs ``confirm``.
        """
        require_full_package("index")
        from lookalike.local import building

        build = building.Build(
            paths=[inputs.expanded(path) for path in paths],
            id_from=id_from,
            metadata=inputs.path_of(metadata) if metadata else None,
            encoding=encoding,
            only_listed=only_listed,
            exclude=inputs.one_or_many(exclude),
            gps=gps,
            prune=prune,
            confirm=confirm if callable(confirm) else lambda question: confirm,
            quality=quality,
            features=building.features_of(quality, inputs.feature_names(features)),
            bins=bins,
            models=inputs.path_of(models) if models else None,
            rebuild=rebuild,
            workers=inputs.positive("workers", workers) or None,
            scheduler=scheduler,
            device=device,
            watch=watch,
            poll=poll,
            progress=progress,
        )
        return building.run(build, self._session)

    @checked
    def add_model(
        self,
        name: str,
        file: FilePath,
        *,
        size: tuple[int, int] | None = None,
        mean: tuple[float, float, float] = (0, 0, 0),
        std: tuple[float, float, float] = (1, 1, 1),
        fit: Literal["stretch", "crop"] = "stretch",
        output: str | None = None,
        distance: Literal["cosine", "dot", "euclidean"] = "cosine",
        weight: float = 0,
    ) -> BuildReport:
        """Add a feature that your own ONNX model computes, and describe every picture with it.

        The model takes (1, 3, H, W) or (1, H, W, 3) in float32, float16 or uint8, and has its weights in the
        one file. Its output is flattened. Builds, uploads and queries then run it too. Adding another file,
        size, scaling or fit under the same name computes the feature again.

        Args:
            name: What ``by`` calls the feature.
            file: A model that takes one RGB picture. The index keeps a copy.
            size: The ``(width, height)`` of its input, where the file leaves that open.
            mean: Taken from red, green and blue, after they are scaled to the range from 0 to 1.
            std: What they are then divided by.
            fit: Whether a picture of another shape is stretched, or cut to its middle.
            output: The output that is the vector, where there are several.
            distance: How two vectors are compared.
            weight: Its weight in the default ranking. With 0 it counts only where a search asks for it.

        Returns:
            What was done. Pictures that can't be read are listed, and go without the feature.

        Raises:
            InvalidRequestError: The model can't be run like that, or the name is taken.
        """
        return self._folder("add_model").add_model(
            name,
            inputs.path_of(file),
            size=size,
            mean=mean,
            std=std,
            fit=fit,
            output=output,
            distance=distance,
            weight=weight,
        )

    @checked
    def import_parquet(self, file: FilePath, *, progress: Progress | None = None) -> WriteReport:
        """Upsert records from a Parquet file, such as one that ``export`` wrote.

        Of two rows with one id, the later counts. The column ``metadata`` can hold a JSON object or a struct,
        and every other column is a field. A null removes that field, and a file without vectors only changes
        the fields of existing records. A row with a null vector is refused. Beside an embedding, an
        undeclared list of under 16 floats becomes a field. In ``metadata``, ISO 8601 text is a date if the
        index holds that field as dates. A list of lists of floats is a feature with parts, whose boxes are
        the column ``NAME_boxes``. If the import declares a feature in an index of pictures, later uploads
        need not bring a vector for it.

        An export restores its features, weights, tuned ranking, paths and all that was computed from its
        pictures. It goes into an existing index only if both have the same features, bins and models. A
        record that is still there takes only what you edited in the file, so delete it first to have it as it
        was. A missing record, or a copy that has had fewer writes, takes the whole row but keeps its uploaded
        file. Another record with the same id takes the fields and vectors, and the picture if it has none.

        If this version lacks a model of the export, searches by id or vector work, but new pictures can't be
        described until you add the model again or rebuild.

        Args:
            file: It has a text column ``id``, and a column of float lists for each feature. One that the
                index does not know declares a feature under cosine distance.
            progress: As for ``index``.

        Returns:
            The counts, and the rows that failed, each with its reason. They stop no others.

        Raises:
            InvalidRequestError: The file is not Parquet, or does not suit the index.
        """
        return self._folder("import").import_parquet(inputs.path_of(file), progress)

    @checked
    def export(self, file: FilePath) -> int:
        """Write ids, metadata and vectors to a ``.parquet`` file, and return how many records it holds.

        The columns are ``id``, ``width``, ``height``, ``metadata`` as JSON text, and each feature as float32.
        ``histogram`` is compared by chi-squared, and the other built-in features by cosine. ``vector`` holds
        the default ranking: one minus the dot product of two is their distance. A feature with parts is a
        list of vectors with ``NAME_boxes`` beside it, and only its first part counts in ``vector``.

        You may edit the ids, the metadata and your own vectors before you import the file. Leave the columns
        whose names start with ``stored``. Uploaded files and models are not included: see ``snapshot``.
        """
        if inputs.path_of(file).suffix.lower() != ".parquet":
            raise InvalidInputError(f"{file} must end in .parquet")
        count, notices = self._folder("export").collection.export(inputs.path_of(file))
        self._session.warn(notices)
        return count

    def verify(self) -> list[str]:
        """Check the whole index, and return what is wrong with it. It changes nothing."""
        return self._folder("verify").collection.verify()

    @checked
    def snapshot(self, folder: FilePath) -> None:
        """Copy one moment of the index to a new folder, while it stays in use."""
        self._folder("snapshot").collection.snapshot(inputs.path_of(folder))

    @checked
    def repoint(self, old: FilePath, new: FilePath) -> int:
        """Follow a photo folder that has moved from ``old`` to ``new``. Returns how many records did."""
        return self._folder("repoint").collection.repoint(inputs.expanded(old), inputs.expanded(new))

    @checked
    def publish(
        self,
        to: str,
        *,
        uploads: FilePath | None = None,
        replace: bool = False,
        faiss: bool | None = None,
        index_type: str | None = None,
        mmap: bool | None = None,
        replicas: int | None = None,
        follow: Callable[[PublishReport], object] | None = None,
        progress: Progress | None = None,
    ) -> PublishReport:
        """Send the index, or what has changed in it, to Milvus. It needs the extra ``milvus``.

        Args:
            to: ``milvus://HOST:PORT/NAME``, which ``open`` and ``serve`` then take in the place of a folder.
            uploads: A folder or URL that readers reach, to copy uploaded files to. Later runs remember it.
            replace: Replace another index that is published under this name.
            faiss: False drops the folder's own FAISS files for good, and True brings them back.
            index_type: Milvus's index: IVF_SQ8 at first, or IVF_FLAT, HNSW, HNSW_SQ, DISKANN or AUTOINDEX.
                Like the next two, it stays until it is given again. A change sends all records anew.
            mmap: Whether Milvus maps the records and indexes from disk. A change sends all records anew.
            replicas: How many copies Milvus keeps loaded.
            follow: Keep publishing each change, and call this with each report, until it returns True.
            progress: As for ``index``.

        Raises:
            InvalidRequestError: The address is wrong, or holds another index.
            UnreachableError: Milvus is down. What was sent is kept, and the next run goes on from there.
        """
        runs = self._folder("publish").publish(
            to,
            uploads=None if uploads is None else inputs.expanded(uploads),
            replace=replace,
            faiss=faiss,
            index_type=index_type,
            mmap=mmap,
            replicas=replicas,
            follow=follow is not None,
            progress=progress,
        )
        with closing(runs):
            return next(report for report in runs if follow is None or follow(report) is True)

    def _folder(self, purpose: str) -> "Folder":
        folder: Folder | None = getattr(self._session, "folder", None)  # Only a ``LocalSession`` has one.
        if folder is None:
            raise InvalidInputError(f"{purpose} works on an index's folder, not through a server: open that")
        return folder
