"""Quick builds: tiny pictures of one file size, described in the test's own process."""

import io
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from lookalike_indexer.building import BuildOptions, workers
from lookalike_indexer.collection import Collection
from lookalike_indexer.metadata_files.catalog import Catalog


class InlineWorkers:
    size = 1

    def __init__(self, arguments, requests):
        self._arguments, self._requests = arguments, requests

    def submit(self, task):
        self._requests += task
        (done := Future()).set_result(workers.run_task(task, *self._arguments))
        return done

    def crashed(self, future):
        return False

    def close(self):
        pass


class Studio:
    """A folder of pictures and an index of it. Paths are relative to ``root``."""

    def __init__(self, folder):
        self.folder, self.root = folder, folder / "photos"
        self.root.mkdir()
        self.collection = Collection.create(folder / "index", features=["color"])
        self.requests = []
        """What the last build asked its workers for."""

    @staticmethod
    def picture(seed):
        return cv2.imencode(".bmp", np.random.default_rng(seed).integers(0, 256, (16, 16, 3), np.uint8))[
            1
        ].tobytes()

    @staticmethod
    def xmp(rating):
        return (
            '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
            '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
            f'<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="{rating}"/>'
            "</rdf:RDF></x:xmpmeta>"
        ).encode()

    def tagged_jpeg(self):
        """With the caption "lighthouse", a rating of 2, and a position at 48.5 north and 2.25 west."""
        exif, file = Image.Exif(), io.BytesIO()
        exif[ExifTags.Base.ImageDescription] = "lighthouse"
        exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (48.0, 30.0, 0.0), 3: "W", 4: (2.0, 15.0, 0.0)}
        Image.new("RGB", (32, 32), "teal").save(file, "JPEG", exif=exif, xmp=self.xmp(rating=2))
        return file.getvalue()

    def put(self, name, seed):
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(seed if isinstance(seed, bytes) else self.picture(seed))
        return path

    def move(self, old, new):
        (self.root / new).parent.mkdir(parents=True, exist_ok=True)
        (self.root / old).rename(self.root / new)

    def options(self, table=None, **options):
        studio = self

        @dataclass(frozen=True, kw_only=True)
        class Inline(BuildOptions):
            def start_workers(self, describer, twins_in):
                return InlineWorkers((describer, twins_in), studio.requests)

        if table is not None:
            (self.folder / "table").write_text(table)
            options["catalog"] = Catalog(self.folder / "table")
        return Inline(**options)

    def index(self, *names, **options):
        self.requests = []
        paths = [name if "://" in str(name) else self.root / name for name in names or [""]]
        return self.collection.index(*paths, options=self.options(**options))

    def records(self):
        """By id, with the root cut off the ids that are paths."""
        assert self.collection.verify() == []
        return {self.name(one.id): one for one in self.collection.page(size=1000).records}

    def state(self):
        """For each id, the record's file and what the user set."""
        return {
            id: (self.name(one.path.decode()), one.given) for id, one in self.records().items() if one.path
        }

    def name(self, path):
        return str(Path(path).relative_to(self.root)) if path.startswith(f"{self.root}/") else path


@pytest.fixture
def studio(tmp_path):
    return Studio(tmp_path)


@pytest.fixture
def new_studio(tmp_path_factory):
    return lambda: Studio(tmp_path_factory.mktemp("studio"))
