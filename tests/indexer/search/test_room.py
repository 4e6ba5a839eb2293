import sys

import pytest

from lookalike_indexer.storage.environment import open_environment


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have fewer addresses to reserve")
def test_an_open_index_can_grow_far_beyond_the_machine_s_memory(tmp_path):
    (path := tmp_path / "records.lmdb").touch()
    with open_environment(path, read_only=False) as environment:
        assert environment.info()["map_size"] >= 2**38
