"""Cancelling a task of ``AsyncDatabase`` stops the work behind it."""

import asyncio
import threading
import time

import pytest

import lookalike
from lookalike_core.threads import is_wanted
from lookalike_server.service import Service
from tests.fixtures.pictures import picture


def cancel_once_started(call, started, cancelled=lambda: None):
    """``asyncio.run`` waits for the call's thread."""

    async def main():
        task = asyncio.create_task(call)
        assert await asyncio.to_thread(started.wait, 20)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        cancelled()

    asyncio.run(main())


@pytest.mark.parametrize("method", ["count", "duplicates"])
def test_the_service_learns_that_nobody_waits(db, monkeypatch, method):
    started, abandoned, real = threading.Event(), threading.Event(), getattr(Service, method)

    def slow(service, request):
        started.set()
        deadline = time.monotonic() + 5
        while is_wanted.get()() and time.monotonic() < deadline:
            time.sleep(0.01)
        if not is_wanted.get()():
            abandoned.set()
        return real(service, request)

    monkeypatch.setattr(Service, method, slow)
    cancel_once_started(getattr(lookalike.AsyncDatabase(db), method)(), started)
    assert abandoned.wait(5)
    assert db.info().count == 6


def test_a_build_stops_and_can_be_resumed(db, tmp_path):
    (folder := tmp_path / "more").mkdir()
    for seed in range(300):
        (folder / f"{seed}.jpg").write_bytes(picture(seed))
    started, cancelled = threading.Event(), threading.Event()

    def progress(*_):
        started.set()
        cancelled.wait(20)

    build = lookalike.AsyncDatabase(db).index(folder, workers=1, progress=progress)
    cancel_once_started(build, started, cancelled.set)
    assert db.count() < 306
    assert db.index(folder, workers=1).ok
    assert db.count() == 306
