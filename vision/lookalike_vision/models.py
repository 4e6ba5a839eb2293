"""The networks, by name: the shipped ones, pretrained ones, or a user's own in their place."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_core.errors import InvalidInputError
from lookalike_vision import portraits, pretrained, scene_network
from lookalike_vision.network import SHIPPED_WEIGHTS, DelegatedNetwork, GpuRunner, Network
from lookalike_vision.scene import Scene

EVERYDAY = ("scene", "portrait")
"""Every index has these. It gets the others with the features that need them."""


@dataclass(frozen=True)
class Models:
    """The files of some networks. It is cheap to make and to pickle, since a file loads on first use."""

    paths: Mapping[str, Path]
    folder: Path | None = None
    """Where the user's own models are: ``NAME.onnx``, or a pretrained checkpoint in the folder ``NAME``."""
    on_gpu: Mapping[str, GpuRunner] = field(default_factory=dict)
    """During a build, the networks that a GPU runs."""

    @classmethod
    def find(cls, folder: Path | None = None) -> "Models":
        """The everyday models: the user's own where ``folder`` has them, and the shipped ones otherwise.

        Raises:
            InvalidInputError: The folder holds no model or checkpoint with a known name.
        """
        if folder is None:
            return cls({}).including(EVERYDAY)
        files = [*(path.name for path in sorted(SHIPPED_WEIGHTS.glob("*.onnx"))), *pretrained.MODELS]
        if not any((folder / name).exists() or (folder / f"{name}.onnx").exists() for name in files):
            raise InvalidInputError(f"{folder} holds none of {', '.join(files)}")
        # No feature asks for these networks, so an index keeps the user's own only if they are named here.
        on_demand = ("subject", "portrait_context", "object_finder", "matting")
        own = [name for name in on_demand if (folder / f"{name}.onnx").is_file()]
        return cls({}, folder.absolute()).including([*EVERYDAY, *own])

    def including(self, names: Iterable[str]) -> "Models":
        """These models and also ``names``. A pretrained one is downloaded and built the first time.

        Raises:
            InvalidInputError: The user's checkpoint for one is incomplete, damaged or of another model.
            UnavailableError: A checkpoint can't be downloaded.
        """
        added = {name: self._locate(name) for name in names if name not in self.paths}
        return Models({**self.paths, **added}, self.folder) if added else self

    def __getitem__(self, name: str) -> Network:
        if name in self.on_gpu:
            return DelegatedNetwork(self.paths[name], self.on_gpu[name])
        return _network(self.paths[name])

    def see(self, pixels: Pixels) -> Scene:
        """Run the scene network on uint8 RGB pixels."""
        return scene_network.see(self["scene"], pixels)

    def check(self) -> None:
        """Run a user's own models once, so that a wrong file is refused before an index depends on it."""
        if self.folder:
            pixels = np.zeros((64, 64, 3), np.uint8)
            portraits.segment(self["portrait"], pixels, self.see(pixels))

    def _locate(self, name: str) -> Path:
        if self.folder and (own := self.folder / f"{name}.onnx").is_file():
            return own
        if name in pretrained.MODELS:
            return pretrained.model_file(name, self.folder)
        return SHIPPED_WEIGHTS / f"{name}.onnx"


_network = lru_cache(maxsize=4096)(Network)
"""Remembers each file's fingerprint. The loaded networks are kept apart, and far fewer."""
