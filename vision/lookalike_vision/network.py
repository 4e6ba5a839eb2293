"""The owner of ONNX Runtime."""

import hashlib
import threading
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import xxhash
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from lookalike_core.arrays import Floats, Pixels
from lookalike_core.errors import ExhaustedError, UnavailableError
from lookalike_core.memory import MEGABYTE, residents

SHIPPED_WEIGHTS = Path(__file__).parent / "weights"
ON_GPU = "on_gpu"
"""An optional input of the networks that have a float form, from which ``gpu.batching`` makes a GPU's."""
GpuRunner: TypeAlias = Callable[[Path, Pixels], list[Floats]]
"""From such a network's file and its ``pixels`` to its outputs."""

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_LOADED_NETWORKS = 32
_WEIGHT_COPIES, _ARENA_BYTES = 2, 16 * MEGABYTE
"""A session holds the file's weights, up to as much again repacked for its kernels, and activations."""
_ARENAS_FROM = 4_096 * MEGABYTE
"""A server with less memory keeps no activations between runs. After large masks they take 400 MB."""


class Port(NamedTuple):
    """An input or an output of a network."""

    name: str
    shape: tuple[int | None, ...]
    """None stands for an axis of any length."""
    type: str
    """In ONNX Runtime's words, such as ``tensor(float)``."""


class Network:
    """One ONNX file, loaded on first use. It may be called from many threads at once.

    Files with the same bytes, such as the copies that several indexes hold, are loaded only once.
    """

    def __init__(self, path: Path, *, threads: int = 1) -> None:
        self.path = path
        self.threads = threads

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the file."""
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()

    @cached_property
    def metadata(self) -> dict[str, str]:
        """The text properties that are stored in the file."""
        return dict(self._session().get_modelmeta().custom_metadata_map)

    @property
    def inputs(self) -> list[Port]:
        """The inputs that ``run`` must be given."""
        return _ports(self._session().get_inputs())

    @property
    def outputs(self) -> list[Port]:
        return _ports(self._session().get_outputs())

    def run(self, /, **inputs: NDArray[Any]) -> list[NDArray[Any]]:
        """The network's outputs, in the order of ``outputs``.

        Raises:
            UnavailableError: The file can't be loaded, or does not run on these inputs.
        """
        session = self._session()
        try:
            return list(session.run(None, inputs))
        except MemoryError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no other base.
            raise UnavailableError(f"the model {self.path.name} can't be run: {error}") from error

    def _session(self) -> Any:
        try:
            return _shared_session(self)
        except ExhaustedError:
            raise
        except Exception as error:
            raise UnavailableError(f"the model {self.path.name} can't be loaded: {error}") from error


class DelegatedNetwork(Network):
    """One whose work is done on a GPU, perhaps by another process."""

    def __init__(self, path: Path, runner: GpuRunner) -> None:
        super().__init__(path)
        self._runner = runner

    def run(self, /, **inputs: NDArray[Any]) -> list[NDArray[Any]]:
        return self._runner(self.path, inputs["pixels"])


@cache
def has_gpu() -> bool:
    """Whether a network loads on one. That ONNX Runtime was built for CUDA does not show it."""
    import onnxruntime

    if _CUDA not in onnxruntime.get_available_providers():
        return False
    try:
        open_session(SHIPPED_WEIGHTS / "pooling.onnx", on_gpu=True)
    except Exception:
        return False
    return True


def open_session(model: Path | bytes, threads: int = 1, *, on_gpu: bool = False) -> Any:
    """ONNX Runtime's session for a file or its bytes."""
    import onnxruntime  # Commands that run no network start sooner without it.

    onnxruntime.disable_telemetry_events()  # For a host program that imported it before this package.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_cpu_mem_arena = options.enable_mem_pattern = residents.limit >= _ARENAS_FROM
    options.log_severity_level = 4  # Its errors are raised, and need not be printed too.
    session = onnxruntime.InferenceSession(model, options, providers=[_CUDA if on_gpu else _CPU])
    session.disable_fallback()
    if on_gpu and _CUDA not in session.get_providers():  # It would go on with the CPU, and only log that.
        raise UnavailableError("CUDA did not start")
    return session


_sessions, _loading = LRUCache[object, Any](_LOADED_NETWORKS), threading.Condition()


@cached(_sessions, key=lambda network: (network.fingerprint, network.threads), condition=_loading)
def _shared_session(network: Network) -> Any:
    """In a server that is short of memory, the networks that were used longest ago make room for it."""
    size = _WEIGHT_COPIES * network.path.stat().st_size + _ARENA_BYTES
    with _loading:
        while _sessions and size <= residents.limit < residents.size + size:
            _sessions.popitem()
        lease = residents.lease(size, f"the model {network.path.name}")
    session = open_session(network.path, network.threads)
    session.lease = lease
    return session


def _ports(arguments: list[Any]) -> list[Port]:
    return [
        Port(one.name, tuple(length if isinstance(length, int) else None for length in one.shape), one.type)
        for one in arguments
    ]
