"""The photos that features are scored on, and the altered copies that are made of them."""

import math
import pickle
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from lookalike_indexer.collection import Collection
from lookalike_indexer.describing import Describer
from lookalike_indexer.records import Record
from lookalike_vision.features import Bins
from lookalike_vision.models import Models
from tests.fixtures.data import data_folder
from tests.fixtures.near_copies import saved

_LEARNT_FROM = ("saliency/train/images/*", "portraits/train/images/*")
_OTHERS = ("holidays/*.jpg", "scenes/*.webp", "crops/images/*", "*/val/images/*", "relations/**/*.webp")


@cache
def holidays() -> list[Path]:
    return sorted(data_folder("holidays").glob("*.jpg"))


def photos(*, with_training: bool) -> list[Path]:
    patterns = _OTHERS + _LEARNT_FROM * with_training
    return [path for pattern in patterns for path in sorted(data_folder().glob(pattern))]


def codes_of(name: str, paths: list[Path], models: Models, work: Path) -> list[bytes]:
    """A feature's stored codes, computed once for each version and model."""
    describer = Describer(Bins(), (name,), models)
    file = work / f"{name}-{describer.fingerprint(name)}.pickle"
    codes = pickle.loads(file.read_bytes()) if file.exists() else {}
    if missing := [path for path in paths if path not in codes]:
        codes |= {path: describer.describe(path.read_bytes()).columns[name] for path in missing}
        work.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pickle.dumps(codes))
    return [codes[path] for path in paths]


def fill_index(collection: Collection, ids: Sequence[str], codes: Mapping[str, Sequence[bytes]]) -> None:
    """Store codes that were computed before. No public call takes them, so this writes to the store."""
    with collection.store.write() as writer:
        empty = dict.fromkeys(writer.settings.columns, b"")
        for row, id in enumerate(ids):
            record = Record(id, row.to_bytes(16), 1, 1, 1, None, {})
            writer.put(None, record, empty | {name: codes[name][row] for name in codes})


def _recoloured(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    hue, *rest = image.convert("HSV").split()
    turn = int(rng.integers(43, 214))  # 60 to 300 degrees.
    return Image.merge("HSV", (hue.point(lambda level: (level + turn) % 256), *rest)).convert("RGB")


def _rotated(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    return image.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, expand=rng.random() < 0.5)


def _cropped(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    width, height = (round(side * math.sqrt(0.5)) for side in image.size)
    x, y = rng.integers(image.width - width + 1), rng.integers(image.height - height + 1)
    return image.crop((x, y, x + width, y + height))


ALTERATIONS: dict[str, Callable[[Image.Image, np.random.Generator], Image.Image]] = {
    "greyed": lambda image, rng: image.convert("L"),
    "recoloured": _recoloured,
    "rotated": _rotated,
    "cropped": _cropped,
}


def altered(count: int, seed: int) -> dict[str, list[tuple[Path, bytes]]]:
    """For each alteration, some originals and their copies. No vocabulary was learnt from these."""
    rng, paths = np.random.default_rng(seed), photos(with_training=False)
    small = [path for path in paths if path.parent.name == "scenes"]
    large = [path for path in paths if path.parent.name != "scenes"]
    chosen = [part[place] for part in (small, large) for place in rng.choice(len(part), count // 2, False)]
    return {
        name: [(path, saved(alter(Image.open(path).convert("RGB"), rng), quality=85)) for path in chosen]
        for name, alter in ALTERATIONS.items()
    }
