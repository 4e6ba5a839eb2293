"""Writes the sample index of today's format, and what it answers: ``python -m tests.formats.make``.

Run it once, when a format is new. A released format's sample never changes.
"""

import json
import tarfile
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import torch
from torch.nn import functional

from benchmarks.soak import picture
from lookalike_indexer.ann.merge_policy import SCANNED_BELOW
from lookalike_indexer.collection import Collection
from lookalike_indexer.storage.store import FORMAT_VERSION
from lookalike_training.export import export
from lookalike_vision.features import Bins
from lookalike_vision.models import Models
from tests.formats.test_stored_indexes import answers


class BrightScene(torch.nn.Module):
    """Attends to what is bright. The sample keeps its own models, and real ones would make it large."""

    def forward(self, pixels):
        bright = functional.avg_pool2d(pixels.float().mean(3)[:, None], 8)[:, 0] / 255
        return bright, bright.square(), 0 * bright, 0 * bright[..., None, None].repeat(1, 1, 1, 7, 2)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder, scene = Path(scratch), Path(scratch) / "scene.onnx"
        pixels, outputs = (
            torch.zeros(1, 32, 32, 3, dtype=torch.uint8),
            ["attention", "subject", "face", "points"],
        )
        free = {"pixels": {1: "rows", 2: "columns"}}
        export(BrightScene(), {"pixels": pixels}, outputs, scene, metadata={"area": "2048"}, free_axes=free)
        collection = Collection.create(folder / "made", bins=Bins(3, 2, 2), models=Models({"scene": scene}))
        (file := folder / "café.jpg").write_bytes(picture(5000))
        collection.index(file)
        fields = {"price": 4.5, "tags": ["red", "sale"], "sold": datetime(2024, 6, 30, tzinfo=UTC)}
        collection.upsert(
            [
                collection.describe(
                    picture(seed), id=str(seed), metadata=fields if seed < 3 else {}, keep_image=seed < 3
                )
                for seed in range(SCANNED_BELOW + 10)
            ]
        )
        collection.merge()
        collection.delete("7")
        collection.add(picture(1), id="newer than the merge")
        collection.snapshot(folder / "index")
        sample = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
        sample.with_suffix(".json").write_text(json.dumps(answers(collection), ensure_ascii=False) + "\n")
        with tarfile.open(sample.with_suffix(".tar.xz"), "w:xz") as archive:
            archive.add(folder / "index", "index")


if __name__ == "__main__":
    main()
