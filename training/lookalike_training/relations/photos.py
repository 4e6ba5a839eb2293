"""The detector's view of the training photos, computed once and kept on disk."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

from lookalike_vision.decoding import preview
from lookalike_vision.network import Network
from lookalike_vision.relations import RELATIONS_SIDE, Vocabulary
from lookalike_vision.relations.detection import Detections, classes_of, run_detector, select


@dataclass(frozen=True)
class CachedDetector:
    network: Network
    folder: Path

    def find(self, photo: Path, vocabulary: Vocabulary) -> Detections:
        content = photo.read_bytes()
        path = (
            self.folder
            / f"{self.network.fingerprint}-{RELATIONS_SIDE}"
            / f"{xxhash.xxh3_64_hexdigest(content)}.npz"
        )
        if not path.exists():
            picture = preview(content, long_side=RELATIONS_SIDE)
            outputs = [output.astype(np.float16) for output in run_detector(self.network, picture.pixels)]
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(".partial.npz")
            np.savez(partial, picture.size.width / picture.size.height, *outputs)
            partial.replace(path)
        with np.load(path) as stored:
            aspect, *outputs = (values.astype(np.float32) for values in stored.values())
        return select(outputs, classes_of(self.network), vocabulary, float(aspect))
