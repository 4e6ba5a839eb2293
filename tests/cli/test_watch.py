import json
import subprocess

import lookalike
from lookalike_indexer.collection import Collection
from tests.fixtures.pictures import picture
from tests.fixtures.servers import LOOKALIKE, running


def test_index_reports_each_change(tmp_path):
    (photos := tmp_path / "photos").mkdir()
    command = [
        *LOOKALIKE,
        "index",
        photos,
        "--index",
        tmp_path / "idx",
        "--features",
        "color",
        "--watch",
        "--json",
    ]
    with running(command, stdout=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["added"] == 0
        (photos / "a.jpg").write_bytes(picture(1))
        assert json.loads(process.stdout.readline())["added"] == 1


def test_a_server_keeps_its_index_up_to_date(tmp_path, serve, wait_until):
    (photos := tmp_path / "photos").mkdir()
    Collection.create(tmp_path / "idx", features=["color"])
    served = serve("--index", tmp_path / "idx", "--watch", photos, "--id-from", "stem")
    (photos / "a.jpg").write_bytes(picture(1))
    with lookalike.connect(served.address) as db:
        wait_until(db.count)
        assert db.get("a")
    served.process.terminate()
    assert served.process.wait(60) == 0
