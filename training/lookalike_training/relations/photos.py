"""The detector's view of the training photos, computed once and kept on disk."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

from lookalike_training.files import written_whole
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
        folder = self.folder / f"{self.network.fingerprint}-{RELATIONS_SIDE}"
        path = folder / f"{xxhash.xxh3_64_hexdigest(content)}.npz"
        if not path.exists():
            picture = preview(content, long_side=RELATIONS_SIDE)
            outputs = [output.astype(np.float16) for output in run_detector(self.network, picture.pixels)]
            with written_whole(path) as file:
                np.savez(file, picture.size.width / picture.size.height, *outputs)
        with np.load(path) as stored:
            aspect, *outputs = (values.astype(np.float32) for values in stored.values())
        return select(outputs, classes_of(self.network), vocabulary, float(aspect))
