"""The small networks, by name: the shipped ones, or a user's own in their place."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from lookalike_vision import portraits, scene_network
from lookalike_vision.arrays import Pixels
from lookalike_vision.errors import InvalidInputError
from lookalike_vision.network import SHIPPED_WEIGHTS, Network
from lookalike_vision.scene import Scene

MODELS = ("scene", "portrait")


@dataclass(frozen=True)
class Models:
    """Light to make and to send to another process, which loads each file once."""

    paths: Mapping[str, Path]

    @classmethod
    def find(cls, folder: Path | None = None) -> "Models":
        """The shipped models, replaced by any that ``folder`` holds."""
        own = {} if folder is None else {name: (folder / f"{name}.onnx").absolute() for name in MODELS}
        own = {name: path for name, path in own.items() if path.is_file()}
        if folder is not None and not own:
            raise InvalidInputError(f"{folder} holds none of {', '.join(f'{name}.onnx' for name in MODELS)}")
        return cls({name: own.get(name, SHIPPED_WEIGHTS / f"{name}.onnx") for name in MODELS})

    def __getitem__(self, name: str) -> Network:
        return _network(self.paths[name])

    def check(self) -> None:
        """Run a user's own models once, so that a wrong file is refused before an index depends on it."""
        if any(path.parent != SHIPPED_WEIGHTS for path in self.paths.values()):
            pixels = np.zeros((64, 64, 3), np.uint8)
            portraits.segment(self["portrait"], pixels, self.see(pixels))

    def see(self, pixels: Pixels) -> Scene:
        return scene_network.see(self["scene"], pixels)


_network = lru_cache(maxsize=8)(Network)
