import json
import subprocess

from PIL import Image

import lookalike
from lookalike_indexer.collection import Collection
from tests.fixtures.pictures import picture
from tests.fixtures.servers import LOOKALIKE, running
from tests.fixtures.tags import exif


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
    served = serve("--index", tmp_path / "idx", "--watch", photos, "--id-from", "stem", "--gps")
    place = {1: "N", 2: (48.0, 30.0, 0.0), 3: "W", 4: (2.0, 15.0, 0.0)}
    Image.new("RGB", (64, 48), "navy").save(photos / "a.jpg", exif=exif(gps=place))
    with lookalike.connect(served.address) as db:
        wait_until(db.count)
        assert db.get("a").metadata["latitude"] == 48.5
    served.process.terminate()
    assert served.process.wait(60) == 0
