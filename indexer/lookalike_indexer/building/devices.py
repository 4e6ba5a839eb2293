"""Which of a build's networks run on a GPU."""

from dataclasses import replace
from typing import Literal, TypeAlias

from lookalike_core.errors import UnavailableError
from lookalike_indexer.describing import Describer
from lookalike_vision.network import GpuRunner, has_gpu

Device: TypeAlias = Literal["cpu", "cuda"]

_LARGE_NETWORKS = ("description", "semantic")
"""The networks that are worth a GPU. The others are too quick to gain, or have no float form."""


def require_gpu() -> None:
    if not has_gpu():
        raise UnavailableError(
            "there is no GPU that ONNX Runtime can use: install onnxruntime-gpu in the place of onnxruntime,"
            " with its CUDA libraries, or leave out --device cuda"
        )


def networks_for_gpu(describer: Describer) -> tuple[str, ...]:
    """The describer's large networks that can run on a GPU."""
    import onnx

    from lookalike_vision.gpu.batching import has_float_form

    paths = describer.models.paths
    return tuple(name for name in large_networks(describer) if has_float_form(onnx.load(paths[name])))


def large_networks(describer: Describer) -> list[str]:
    return [name for name in describer.model_names if name in _LARGE_NETWORKS]


def delegating(describer: Describer, names: tuple[str, ...], runner: GpuRunner) -> Describer:
    """The describer that hands these networks' work to ``runner``."""
    return replace(describer, models=replace(describer.models, on_gpu=dict.fromkeys(names, runner)))
