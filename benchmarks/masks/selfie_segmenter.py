"""MediaPipe's selfie segmenter. Its needs clash with ours, so it runs as a script under another Python."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

_PYTHON = "build/mediapipe/bin/python"


def segment_all(pictures: Sequence[Any]) -> tuple[list[Any], float]:
    """A uint8 alpha for each RGB picture, and the median milliseconds that one took."""
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder) / "pictures.npz"
        np.savez(exchange, *pictures)
        subprocess.run([_PYTHON, __file__, exchange], check=True, capture_output=True)
        with np.load(exchange) as answer:
            return [answer[f"arr_{number}"] for number in range(len(pictures))], float(answer["milliseconds"])


def _serve(exchange: str) -> None:
    import mediapipe

    segmenter = mediapipe.solutions.selfie_segmentation.SelfieSegmentation(model_selection=0)
    alphas, times = [], []
    for pixels in np.load(exchange).values():
        start = time.perf_counter()
        alpha = segmenter.process(pixels).segmentation_mask
        times.append(time.perf_counter() - start)
        alphas.append(np.rint(255 * alpha).astype(np.uint8))
    np.savez(exchange, *alphas, milliseconds=1000 * np.median(times))


if __name__ == "__main__":
    _serve(sys.argv[1])
