"""What an index holds and how it was made. Stored as JSON in LMDB."""

from functools import cached_property
from pathlib import Path

import msgspec

from lookalike_vision.features import FEATURES, Bins


class Column(msgspec.Struct, frozen=True):
    fingerprint: str
    slot: int
    """Each column has two sub-databases, so that one can be rebuilt while the other is served."""


class Settings(msgspec.Struct, frozen=True, dict=True):
    bins: Bins
    columns: dict[str, Column]
    models: dict[str, str]
    """File names in the index's ``models`` folder, by model."""

    @cached_property
    def features(self) -> list[str]:
        return [name for name in FEATURES if name in self.columns]

    @cached_property
    def default_weights(self) -> dict[str, float]:
        weights = {name: FEATURES[name].weight for name in self.features if FEATURES[name].weight}
        return weights or dict.fromkeys(self.features, 1.0)

    def model_paths(self, folder: Path) -> dict[str, Path]:
        return {model: folder / "models" / file for model, file in self.models.items()}
