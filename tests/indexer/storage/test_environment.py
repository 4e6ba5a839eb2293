import os
import sys
import threading

import pytest

from lookalike_core.errors import UnavailableError
from lookalike_indexer.storage import environment as opening
from lookalike_indexer.storage.environment import ERRORS, open_environment, windows_map_size


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have fewer addresses to reserve")
def test_an_open_index_can_grow_far_beyond_the_machine_s_memory(tmp_path):
    (path := tmp_path / "records.lmdb").touch()
    with open_environment(path, read_only=False) as environment:
        assert environment.info()["map_size"] >= 2**38


def test_on_windows_only_the_first_opening_lengthens_the_file(tmp_path):
    (path := tmp_path / "records.lmdb").touch()
    lengths = []
    for number in range(3):
        with open_environment(path, read_only=False) as environment, environment.begin(write=True) as change:
            change.put(b"%d" % number, bytes(100_000))
        lengths.append(windows_map_size(path))
        os.truncate(path, lengths[-1])  # As LMDB does there.
    assert 2**33 < lengths[0] == lengths[1] == lengths[2] < 2**35


def test_opening_waits_for_a_thread_that_is_closing_the_same_inode(tmp_path):
    (path := tmp_path / "records.lmdb").touch()
    threading.Timer(0.05, open_environment(path, read_only=False).close).start()
    with open_environment(path, read_only=False) as environment:
        assert environment.stat()["entries"] == 0


def test_a_database_that_stays_open_is_refused_with_the_reason(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "_CLOSING_SECONDS", 0)
    (path := tmp_path / "records.lmdb").touch()
    refusal = pytest.raises(UnavailableError, match="already open in this process")
    with open_environment(path, read_only=False), refusal, ERRORS:
        open_environment(path, read_only=False)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems don't reuse an inode at once")
def test_the_deleted_lock_file_of_a_read_only_index_blocks_no_new_index(tmp_path, monkeypatch):
    (path := tmp_path / "old.lmdb").touch()
    open_environment(path, read_only=False).close()
    with monkeypatch.context() as patch:
        patch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
        old = open_environment(path, read_only=True)
    with old:
        inode = (lock := tmp_path / "old.lmdb-lock").stat().st_ino
        lock.unlink()
        (new := tmp_path / "new.lmdb").touch()
        assert new.stat().st_ino != inode
        open_environment(new, read_only=False).close()
