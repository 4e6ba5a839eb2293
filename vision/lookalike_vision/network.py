"""The owner of ONNX Runtime."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from lookalike_vision.errors import UnavailableError

SHIPPED_WEIGHTS = Path(__file__).parent / "weights"
ON_GPU = "on_gpu"
"""An optional input. Networks that have it run on CUDA where there is one."""

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class Network:
    """One ONNX file, loaded on first use. It may be called from many threads at once."""

    def __init__(self, path: Path, *, threads: int = 1) -> None:
        self.path = path
        self._threads = threads

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the file."""
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()  # type: ignore[arg-type]

    @cached_property
    def metadata(self) -> dict[str, str]:
        """The text properties that the exporter stored in the file."""
        return dict(self._session.get_modelmeta().custom_metadata_map)

    def run(self, **inputs: NDArray[Any]) -> list[NDArray[Any]]:
        """The network's outputs, in the order of export."""
        if _CUDA in self._session.get_providers():
            inputs[ON_GPU] = np.array(True)
        return list(self._session.run(None, inputs))

    @cached_property
    def _session(self) -> Any:
        try:
            return open_session(self.path, self._threads)
        except Exception as error:  # ONNX Runtime's errors share no other base.
            raise UnavailableError(f"the model {self.path.name} can't be loaded: {error}") from error


def open_session(model: Path | bytes, threads: int = 1) -> Any:
    """ONNX Runtime's session for a file or its bytes: on CUDA if there is one and it takes ``ON_GPU``."""
    import onnxruntime  # Commands that run no network start sooner without it.

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=[_CPU])
    optional = [one.name for one in session.get_overridable_initializers()]
    if ON_GPU in optional and _CUDA in onnxruntime.get_available_providers():
        session.set_providers([_CUDA, _CPU])
    return session
