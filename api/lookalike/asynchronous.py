"""The same calls for asyncio. Each runs in a thread, so the loop never waits for a file or a network."""

import asyncio
import functools
import inspect
from collections.abc import AsyncIterator, Callable, Coroutine
from itertools import islice
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from lookalike.database import Database
from lookalike.results.records import Record
from lookalike_client import cancelling

_P = ParamSpec("_P")
_Result = TypeVar("_Result")
_RECORDS_AT_ONCE = 1_000


def _awaitable(
    call: Callable[Concatenate[Database, _P], _Result],
) -> Callable[Concatenate["AsyncDatabase", _P], Coroutine[Any, Any, _Result]]:
    reports_progress = "progress" in inspect.signature(call).parameters

    async def method(self: "AsyncDatabase", /, *args: _P.args, **kwargs: _P.kwargs) -> _Result:
        cancellation = cancelling.Cancellation()
        if reports_progress:
            kwargs["progress"] = _stopping(kwargs.get("progress"), cancellation)

        def run() -> _Result:  # In a copy of the task's context.
            self.blocking._session.obey(cancellation)
            return call(self.blocking, *args, **kwargs)

        try:
            return await asyncio.to_thread(run)
        except asyncio.CancelledError:
            cancellation.cancel()
            raise

    functools.update_wrapper(method, call)
    return method


def _stopping(progress: Any, cancellation: cancelling.Cancellation) -> Callable[..., None]:
    """A build or an import stops when its progress callback raises."""

    def report(*state: object) -> None:
        cancellation.raise_if_cancelled()
        if progress:
            progress(*state)

    return report


class AsyncDatabase:
    """Wraps ``open(...)`` or ``connect(...)``. The results are those of ``Database``.

    Pixels that are drawn on demand block, so pass a ``format`` to have them come with the reply.

    Cancelling a task cancels its RPC, or stops the work on a folder at its next picture or batch. What has
    been committed by then stays.
    """

    def __init__(self, database: Database) -> None:
        self.blocking = database

    search = _awaitable(Database.search)
    search_many = _awaitable(Database.search_many)
    match = _awaitable(Database.match)
    duplicates = _awaitable(Database.duplicates)
    leaks = _awaitable(Database.leaks)
    evaluate = _awaitable(Database.evaluate)
    crop = _awaitable(Database.crop)
    mask = _awaitable(Database.mask)
    collage = _awaitable(Database.collage)
    saliency = _awaitable(Database.saliency)
    palette = _awaitable(Database.palette)
    ocr = _awaitable(Database.ocr)
    relations = _awaitable(Database.relations)
    tag = _awaitable(Database.tag)
    upsert = _awaitable(Database.upsert)
    upsert_many = _awaitable(Database.upsert_many)
    add_feature = _awaitable(Database.add_feature)
    tune = _awaitable(Database.tune)
    update_metadata = _awaitable(Database.update_metadata)
    update = _awaitable(Database.update)
    delete = _awaitable(Database.delete)
    get = _awaitable(Database.get)
    vectors = _awaitable(Database.vectors)
    parts = _awaitable(Database.parts)
    count = _awaitable(Database.count)
    facets = _awaitable(Database.facets)
    info = _awaitable(Database.info)
    index = _awaitable(Database.index)
    add_model = _awaitable(Database.add_model)
    import_parquet = _awaitable(Database.import_parquet)
    export = _awaitable(Database.export)
    publish = _awaitable(Database.publish)
    verify = _awaitable(Database.verify)
    snapshot = _awaitable(Database.snapshot)
    repoint = _awaitable(Database.repoint)
    collections = _awaitable(Database.collections)
    create_collection = _awaitable(Database.create_collection)
    drop_collection = _awaitable(Database.drop_collection)
    close = _awaitable(Database.close)

    async def records(self, where: str | None = None) -> AsyncIterator[Record]:
        """Every record, or those that pass a filter, in the order in which they were added."""
        records = self.blocking.records(where)
        while some := await asyncio.to_thread(list, islice(records, _RECORDS_AT_ONCE)):
            for record in some:
                yield record

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
