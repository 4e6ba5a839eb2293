"""The ways in: an index's folder, a server, or no index at all."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from lookalike import inputs
from lookalike.calls.collections import CollectionCalls
from lookalike.calls.copies import CopyCalls
from lookalike.calls.evaluation import EvaluationCalls
from lookalike.calls.pictures import PictureCalls
from lookalike.calls.records import RecordCalls
from lookalike.calls.searches import SearchCalls
from lookalike.calls.tuning import TuningCalls
from lookalike.inputs import FilePath, Quality
from lookalike.session import Session, require_full_package
from lookalike.upkeep import UpkeepCalls
from lookalike_client import Client, Tls
from lookalike_core.checking import checked
from lookalike_core.errors import InvalidInputError


class Database(
    SearchCalls,
    CopyCalls,
    EvaluationCalls,
    PictureCalls,
    RecordCalls,
    CollectionCalls,
    TuningCalls,
    UpkeepCalls,
):
    """An index, from ``open`` or ``connect``. Threads can share one, and a ``with`` block closes it.

    Any call raises ``InvalidRequestError`` for an argument that is wrong or past a limit,
    ``UnreadablePictureError`` for a file that is not a whole picture, ``NotFoundError`` for an unknown id or
    a stored picture whose file is gone or has changed, and ``UnreachableError`` if its server is down.
    """

    def _labelled_files(
        self, folder: Path, field: str, table: Path | None, encoding: str | None
    ) -> tuple[Sequence[tuple[Path, Any]], list[str]]:
        require_full_package("reading a folder of queries")
        from lookalike.local.labelled_files import labelled_files

        return labelled_files(folder, field, table, encoding)


class Toolkit(PictureCalls):
    """The calls on pictures, with no index. ``lookalike.crop`` and its peers are those of a default one."""

    def __init__(self, models: FilePath | None = None) -> None:
        """``models`` is a folder with your own models, in the place of the shipped ones."""
        self._models = models

    @cached_property
    def _session(self) -> Session:  # type: ignore[override]
        require_full_package("working on pictures without a server")
        from lookalike.local.session import LocalSession

        return LocalSession(None, inputs.path_of(self._models) if self._models else None)


@checked
def open(
    folder: FilePath,
    *,
    create: bool | Literal["on_first_build"] = False,
    quality: Quality | None = None,
    features: str | Sequence[str] | None = None,
    bins: tuple[int, int, int] | None = None,
    models: FilePath | None = None,
) -> Database:
    """Open an index in this process. Other processes can read and write it at the same time.

    Args:
        folder: Where the index is, or ``milvus://HOST:PORT/NAME`` to read one that ``publish`` sent there.
        create: Make it if it is not there. "on_first_build" leaves that to the first ``index`` or
            ``import_parquet``, which then chooses its features.
        quality: That of a new index: see ``Database.index``.
        features: What a new index holds, if not the default features. ``[]`` makes one for your own vectors.
        bins: A new index's histogram bins for hue, saturation and value.
        models: A folder with your own models, for a new index. For a published one, its models if they are
            not the shipped ones. ``LOOKALIKE_MODELS`` can name that folder too.

    Raises:
        NotFoundError: There is no index, and ``create`` is False.
        InvalidRequestError: The folder holds something else, or a feature is unknown.
    """
    require_full_package("opening a folder")
    from lookalike.local.folder import Folder
    from lookalike.local.session import LocalSession

    if quality:
        from lookalike.local.building import features_of

        features = features_of(quality, inputs.feature_names(features or ())) or None
    place = Folder(inputs.path_of(folder), _published_models(models))
    if place.is_published and not create and features is None and not bins:
        place.backend  # noqa: B018 - opening it checks the address
    elif create is True:
        names = None if features is None else inputs.feature_names(features)
        place.create(names, bins, inputs.path_of(models) if models else None)
    elif features is not None or bins or models:
        raise InvalidInputError(
            "quality, features, bins and models are for create=True: change an index's own with `index`"
        )
    elif not create:
        place.collection  # noqa: B018 - opening it checks that it is there
    return Database(LocalSession(place))


@checked
def connect(
    address: str = "127.0.0.1:50051",
    *,
    collection: str | None = None,
    api_key: str | None = None,
    tls: Tls | bool = False,
    timeout: float | None = 60.0,
) -> Database:
    """Use a server's index. No connection is made until the first call.

    Args:
        address: ``HOST:PORT``, or ``tls://HOST:PORT``.
        collection: Which of the server's collections. By default the first that the key may use.
        api_key: For a server that has keys.
        tls: True trusts the system's authorities, and ``Tls(ca, certificate, key)`` names your own files.
        timeout: The seconds that each call may take. Reads are tried again while the server is unreachable.

    Raises:
        InvalidRequestError: The key or the collection's name holds a character that it can't.
    """
    files = tls if isinstance(tls, Tls) else Tls() if tls or address.startswith("tls://") else None
    address = address.removeprefix("tls://")
    client = Client(address, timeout=timeout, api_key=api_key, tls=files, collection=collection)
    return Database(Session(client))


@checked
def serve(
    *indexes: FilePath,
    collections: FilePath | None = None,
    models: FilePath | None = None,
    listen: str = "127.0.0.1:50051",
    http: str | None = None,
    http_names: Sequence[str] = (),
    http_origins: Sequence[str] = (),
    http_url: str | None = None,
    metrics: str | None = None,
    workers: int = 1,
    memory: str | None = None,
    keys: FilePath | None = None,
    allow_open: bool = False,
    tls_cert: FilePath | None = None,
    tls_key: FilePath | None = None,
    tls_client_ca: FilePath | None = None,
    log_level: Literal["debug", "info", "warning"] = "info",
    watch: Sequence[FilePath] = (),
    watch_options: Mapping[str, Any] | None = None,
    ready: Callable[[dict[str, Any]], object] = lambda addresses: None,
) -> None:
    """Serve indexes until the process gets SIGINT or SIGTERM. Call it from the main thread.

    Args:
        indexes: Folders or Milvus addresses, each alone or after ``NAME=``. A call that names no collection
            gets the first.
        collections: A folder in which callers with a write key can create and drop collections.
        models: As for ``open``, for published indexes.
        listen: Where gRPC is served. Port 0 picks a free one.
        http: Where the HTTP API, the web page and thumbnails are served.
        http_names: Further host names that those answer to.
        http_origins: Other sites whose pages may call, such as "https://shop.example".
        http_url: Where browsers reach ``http``, if through a proxy. Thumbnail URLs start with it.
        metrics: Where Prometheus metrics are served.
        workers: Processes that share the port.
        memory: What they stay under together, such as "2GB". By default the container's limit.
        keys: A file with lines of ``read KEY`` and ``write KEY``, each followed by any collections.
        allow_open: Serve other machines without a key.
        tls_cert: The server's certificate chain, as PEM.
        tls_key: Its private key.
        tls_client_ca: Require client certificates that this one signed.
        log_level: "debug" logs every call.
        watch: Folders to keep the first index up to date with. It is made if it is not there.
        watch_options: Further arguments of ``Database.index`` for that, such as ``{"prune": True}``.
        ready: Is told the addresses and the count of records, once the addresses answer.

    Raises:
        InvalidRequestError: An address is open to other machines without a key, or an option is wrong.
        NotFoundError: There is no such index.
    """
    require_full_package("serving")
    from lookalike_server import running
    from lookalike_server.hosting import access, registry, rpc
    from lookalike_server.memory import parse_size

    files = [inputs.path_of(file) for file in (tls_cert, tls_key, tls_client_ca) if file]
    if files and not (tls_cert and tls_key):
        raise InvalidInputError("TLS needs both --tls-cert and --tls-key")
    options = running.ServeOptions(
        indexes=registry.named_indexes(indexes),
        collections=inputs.path_of(collections).absolute() if collections else None,
        models=_published_models(models),
        memory=parse_size(memory) if memory else None,
        listen=listen,
        http=http,
        http_names=(*http_names, *([_host_of(http_url)] if http_url else [])),
        http_origins=tuple(http_origins),
        metrics=metrics,
        workers=inputs.positive("workers", workers),
        keys=access.Keys.load(inputs.path_of(keys) if keys else None),
        allow_open=allow_open,
        tls=rpc.ServerTls(*files) if files else None,
        log_level=log_level,
    )

    def http_routes(gate: Any) -> list[Any]:
        from lookalike.http.routes import routes

        return routes(Database, http_url, gate)

    with ExitStack() as watching:
        if watch:
            from lookalike.local.background import BackgroundWatch

            if not options.indexes:
                raise InvalidInputError("--watch needs an index to keep up to date: add --index")
            db = watching.enter_context(open(next(iter(options.indexes.values())), create="on_first_build"))
            watching.enter_context(BackgroundWatch(partial(db.index, *watch, **watch_options or {})))
        elif watch_options:
            raise InvalidInputError(f"{', '.join(watch_options)} can be given only with folders to --watch")
        running.run(options, ready, http_routes)


def _host_of(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.fragment:
        raise InvalidInputError(f"{url!r} should be written like https://shop.example/pictures")
    return parts.hostname


def _published_models(given: FilePath | None) -> Path | None:
    folder = given or os.environ.get("LOOKALIKE_MODELS")
    return inputs.path_of(folder).absolute() if folder else None
