"""Embeddings such as users bring: MobileNetV3 on seeded crops of the labelled photos, as 768 numbers."""

from pathlib import Path

import numpy as np

from lookalike_vision.decoding import decode, resize
from lookalike_vision.features.metrics import unit
from lookalike_vision.geometry import Size
from tests.fixtures.data import data_folder

DIMENSIONS = 768
QUERIES = 500
_MODEL = "mobilenetv3_large_100.ra_in1k"
_CROPS_A_PHOTO = 7
_SIDE = 96
_PHOTOS_A_BATCH = 8


def embeddings(work: Path) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors to store, in random order, and queries from other photos. They are made once."""
    cache = work / "embeddings.npy"
    if not cache.exists():
        patterns = ("holidays/*.jpg", "scenes/*.webp", "[cpsr]*/**/images/*.webp")
        files = sorted(file for pattern in patterns for file in data_folder().glob(pattern))
        random = np.random.default_rng(0)
        by_photo = _described([files[place] for place in random.permutation(len(files))[:16_000]])
        stored = random.permutation(by_photo[QUERIES:].reshape(-1, by_photo.shape[2]))
        np.save(cache, _reduced(np.concatenate([by_photo[:QUERIES, 0], stored])))
    vectors = np.load(cache)
    return vectors[QUERIES:], vectors[:QUERIES]


def grown_embeddings(work: Path, size: int) -> tuple[np.ndarray, np.ndarray]:
    """As ``embeddings``, but each stored one is ``a + 0.3 * (b - c)`` of three. They lie in a file."""
    real, queries = embeddings(work)
    if not (cache := work / f"embeddings-{size}.npy").exists():
        unfinished, random = cache.with_suffix(".part"), np.random.default_rng(0)
        stored = np.lib.format.open_memmap(unfinished, "w+", np.float32, (size, DIMENSIONS))
        for part in np.array_split(stored, size // 2_000):
            own, one, other = real[random.integers(len(real), size=(3, len(part)))]
            part[:] = unit(own + 0.3 * (one - other))
        unfinished.rename(cache)
    return np.load(cache, mmap_mode="r"), queries


def _described(files: list[Path]) -> np.ndarray:
    """(photos, crops, 1,280): the numbers before the network's classifier."""
    import timm
    import torch

    torch.set_num_threads(1)
    model = timm.create_model(_MODEL, pretrained=True, num_classes=0).eval()
    model = model.to(memory_format=torch.channels_last)
    mean, deviation = (np.float32(one) * 255 for one in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))
    random, parts = np.random.default_rng(1), []
    for start in range(0, len(files), _PHOTOS_A_BATCH):
        crops = [crop for file in files[start : start + _PHOTOS_A_BATCH] for crop in _crops(file, random)]
        batch = torch.from_numpy((np.array(crops) - mean) / deviation).permute(0, 3, 1, 2)
        with torch.inference_mode():
            parts.append(model(batch))
    return torch.cat(parts).numpy().reshape(len(files), _CROPS_A_PHOTO, -1)


def _crops(file: Path, random: np.random.Generator) -> list[np.ndarray]:
    pixels, crops = decode(file, 256).pixels, []
    for _ in range(_CROPS_A_PHOTO):
        height, width = np.ceil(random.uniform(0.4, 1, 2) * pixels.shape[:2]).astype(int)
        top, left = random.integers(np.subtract(pixels.shape[:2], (height, width)) + 1)
        crops.append(resize(pixels[top : top + height, left : left + width], Size(_SIDE, _SIDE)))
    return crops


def _reduced(vectors: np.ndarray) -> np.ndarray:
    vectors -= vectors.mean(axis=0)
    sample = vectors[-20_000:]
    short = vectors @ np.linalg.eigh(sample.T @ sample)[1][:, ::-1][:, :DIMENSIONS]
    return short / np.linalg.norm(short, axis=1, keepdims=True)
