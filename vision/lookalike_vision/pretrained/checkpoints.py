"""Published checkpoints: where they are, on Hugging Face or in a package, and reading their files."""

import json
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np

from lookalike_core.arrays import Floats
from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_core.extras import require_extra

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
TOKENIZER = "tokenizer.model"


@dataclass(frozen=True)
class Checkpoint:
    """One model on Hugging Face, at a commit that never changes."""

    folder_name: str
    """The folder, inside the user's models folder, that can hold a checkpoint in its place."""
    repository: str
    revision: str
    files: tuple[str, ...] = (_CONFIG, _WEIGHTS)

    def download(self) -> Path:
        """Fetch the files that Hugging Face's cache lacks, with a progress bar, and return their folder.

        Raises:
            UnavailableError: The hub can't be reached, or the files can't be saved.
        """
        from huggingface_hub import hf_hub_download

        try:
            paths = [hf_hub_download(self.repository, name, revision=self.revision) for name in self.files]
        except Exception as error:  # The hub's errors and those of its HTTP clients share no other base.
            reason = str(error).strip().partition("\n")[0]
            raise UnavailableError(
                f"{self.repository} can't be downloaded: {reason} "
                f"Offline, put its {', '.join(self.files)} in DIR/{self.folder_name} and use --models DIR"
            ) from error
        return Path(paths[0]).parent

    def open(self, folder: Path) -> Any:
        """What its builders take, from the folder that holds its files."""
        return Weights(folder)


@dataclass(frozen=True)
class PackagedCheckpoint(Checkpoint):
    """ONNX files in the folder ``models`` of a Python package, which the extra ``folder_name`` installs.

    ``repository`` is the package, and ``revision`` its version. Its builders take the folder.
    """

    def download(self) -> Path:
        """Nothing is fetched, and the package is not imported."""
        require_extra(self.folder_name, self.repository, f"the feature {self.folder_name}")
        folder = Path(str(distribution(self.repository).locate_file(f"{self.repository}/models")))
        if not all((folder / name).is_file() for name in self.files):
            raise UnavailableError(
                f"this version of {self.repository} has other models:"
                f" pip install {self.repository}=={self.revision}"
            )
        return folder

    def open(self, folder: Path) -> Any:
        return folder


DINOV2 = Checkpoint("semantic", "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")
DETR = Checkpoint("detector", "facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b")
SIGLIP2 = Checkpoint(
    "description",
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    (_CONFIG, TOKENIZER, _WEIGHTS),
)
PPOCR = PackagedCheckpoint(
    "ocr", "rapidocr", "3.10.0", ("PP-OCRv6_det_small.onnx", "PP-OCRv6_rec_small.onnx")
)


class Weights:
    """The configuration and tensors in a checkpoint's folder. A tensor is read only when asked for."""

    def __init__(self, folder: Path) -> None:
        """Raises InvalidInputError if the folder's files are damaged."""
        import onnx  # noqa: F401  It teaches NumPy bfloat16, in which fine-tuned models are often saved.
        from safetensors import SafetensorError, safe_open

        self.folder = folder
        try:
            self.config: dict[str, Any] = json.loads((folder / _CONFIG).read_bytes())
            file: Any = safe_open(folder / _WEIGHTS, "np")
        except (OSError, ValueError, SafetensorError) as error:
            raise InvalidInputError(f"the checkpoint in {folder} can't be read: {error}") from error
        self._file, self._names = file, set(file.keys())

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> Floats:
        """A whole tensor, as float32."""
        return np.asarray(self._file.get_tensor(self._known(name)), np.float32)

    def rows(self, name: str, start: int, stop: int) -> Floats:
        """Part of a tensor that is too large to hold as float32."""
        return np.asarray(self._file.get_slice(self._known(name))[start:stop], np.float32)

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(self._file.get_slice(self._known(name)).get_shape())

    def layer(self, name: str) -> tuple[Floats, Floats]:
        """The weight and the bias of a linear, convolution or normalisation layer."""
        return self[f"{name}.weight"], self[f"{name}.bias"]

    def require_shape(self, name: str, shape: tuple[int, ...], model: str) -> None:
        """Refuse, with InvalidInputError, a checkpoint of another size than ``model``."""
        if self.shape(name) != shape:
            raise InvalidInputError(
                f"the checkpoint in {self.folder} is not a {model}: "
                f"its {name} has the shape {self.shape(name)}, not {shape}"
            )

    def _known(self, name: str) -> str:
        if name not in self._names:
            raise InvalidInputError(f"the checkpoint in {self.folder} is of another model: it has no {name}")
        return name
