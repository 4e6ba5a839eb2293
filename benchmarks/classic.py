"""The classic method, transcribed plainly: the baseline for distances, ranking and indexing speed."""

from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

import cv2
import numpy as np


def describe(bgr: np.ndarray, bins: tuple[int, int, int] = (8, 12, 3)) -> np.ndarray:
    hsv = cv2.cvtColor(bgr, cv2.COLOR_BGR2HSV)
    height, width = hsv.shape[:2]
    x, y = width // 2, height // 2
    centre = np.zeros((height, width), np.uint8)
    cv2.ellipse(centre, (x, y), (int(0.375 * width), int(0.375 * height)), 0, 0, 360, 255, -1)
    masks = []
    for rows, columns in (np.s_[:y, :x], np.s_[:y, x:], np.s_[y:, x:], np.s_[y:, :x]):
        corner = np.zeros_like(centre)
        corner[rows, columns] = 255
        masks.append(cv2.subtract(corner, centre))
    histograms = [
        cv2.calcHist([hsv], [0, 1, 2], mask, bins, [0, 180, 0, 256, 0, 256]) for mask in (*masks, centre)
    ]
    return np.concatenate([cv2.normalize(histogram.ravel(), None).ravel() for histogram in histograms])


def distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return 0.5 * ((first - second) ** 2 / (first + second + 1e-10)).sum(axis=-1)


def index(files: Iterable[Path], table: TextIO) -> None:
    """The classic loop."""
    for file in files:
        table.write(f"{file.name},{','.join(map(str, describe(cv2.imread(str(file)))))}\n")
