import os
import sys

import pytest

from lookalike_indexer.storage.environment import open_environment, windows_map_size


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
