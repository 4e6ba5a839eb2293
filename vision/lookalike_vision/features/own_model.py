"""A user's own ONNX model as a feature: how a picture is given to it."""

from dataclasses import dataclass
from typing import Literal, cast

import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_core.errors import InvalidInputError
from lookalike_core.limits import require_between
from lookalike_vision.decoding import PREVIEW_SIDE, resize, resize_to_cover
from lookalike_vision.features.context import ImageContext
from lookalike_vision.geometry import Size
from lookalike_vision.network import Network

_LONGEST_SIDE = 4096
_DTYPES = {"tensor(float)": "float32", "tensor(float16)": "float16", "tensor(uint8)": "uint8"}


@dataclass(frozen=True, kw_only=True)
class ModelInput:
    """The tensor is RGB with a batch axis of 1. Float pixels are ``(value / 255 - mean) / std``."""

    name: str
    """The name of the model's input."""
    output: int
    """The position of the output that is the vector."""
    width: int
    height: int
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    fit: Literal["stretch", "crop"]
    """Whether a picture of another shape is stretched, or cut to its middle."""
    channels_first: bool
    dtype: str

    @classmethod
    def of(
        cls,
        network: Network,
        *,
        size: tuple[int, int] | None,
        mean: tuple[float, float, float],
        std: tuple[float, float, float],
        fit: Literal["stretch", "crop"],
        output: str | None,
    ) -> "ModelInput":
        """What the model's file says about its input, with what only the user knows.

        Raises:
            InvalidInputError: The model does not take one RGB picture, or an argument does not suit it.
        """
        port = network.inputs[0] if len(network.inputs) == 1 else None
        if port is None or len(port.shape) != 4 or 3 not in (port.shape[1], port.shape[3]):
            shapes = ", ".join(f"{one.name} {list(one.shape)}" for one in network.inputs)
            raise InvalidInputError(
                f"it must take one picture, as (1, 3, H, W) or (1, H, W, 3), not {shapes}"
            )
        if port.type not in _DTYPES:
            raise InvalidInputError(f"its input is a {port.type}, but must be float32, float16 or uint8")
        channels_first = port.shape[1] == 3
        fixed = (port.shape[2:] if channels_first else port.shape[1:3])[::-1]
        width, height = size or fixed
        if width is None or height is None:
            raise InvalidInputError("it leaves the size of its input open: give a width and a height")
        if any(own not in (None, side) for own, side in zip(fixed, (width, height), strict=True)):
            raise InvalidInputError(f"its input is {fixed[0]}x{fixed[1]}, not {width}x{height}")
        for side in (width, height):
            require_between("a side of its input", side, 1, _LONGEST_SIDE)
        mean, std = _channels("mean", mean), _channels("std", std)
        if min(std) <= 0 or max(mean) > 1:
            raise InvalidInputError("mean and std are for values from 0 to 1, and std must be above 0")
        if _DTYPES[port.type] == "uint8" and (mean, std) != ((0, 0, 0), (1, 1, 1)):
            raise InvalidInputError("it takes bytes, so it scales them itself: give no mean or std")
        if fit not in ("stretch", "crop"):
            raise InvalidInputError(f"fit is {fit!r}, but must be stretch or crop")
        outputs = [one.name for one in network.outputs]
        if output not in outputs and (output or len(outputs) > 1):
            raise InvalidInputError(f"name the output that is the vector: one of {', '.join(outputs)}")
        return cls(
            name=port.name,
            output=outputs.index(output) if output else 0,
            width=int(width),
            height=int(height),
            mean=mean,
            std=std,
            fit=fit,
            channels_first=channels_first,
            dtype=_DTYPES[port.type],
        )

    def embed(self, context: ImageContext, model: str) -> Floats:
        """The float32 output of ``context.models[model]`` for the picture, flattened."""
        outputs = context.models[model].run(**{self.name: self._tensor(self._pixels(context))})
        vector = np.asarray(outputs[self.output], np.float32).ravel()
        if not np.isfinite(vector).all():
            raise InvalidInputError(f"the model {model} gives a NaN or an infinity for this picture")
        return vector

    def _pixels(self, context: ImageContext) -> Pixels:
        """Decoded large enough that neither side has to be enlarged, if the picture allows that."""
        side, picture = PREVIEW_SIDE, context.picture
        while side < min(max(picture.size), _LONGEST_SIDE) and (
            picture.pixels.shape[0] < self.height or picture.pixels.shape[1] < self.width
        ):
            picture = context.within(side := 2 * side)
        return picture.pixels

    def _tensor(self, pixels: Pixels) -> Floats:
        tensor = (resize_to_cover if self.fit == "crop" else resize)(pixels, Size(self.width, self.height))
        if self.dtype != "uint8":
            mean, std = np.array([self.mean, self.std], np.float32)
            tensor = (tensor / np.float32(255) - mean) / std
        return np.ascontiguousarray(
            (tensor.transpose(2, 0, 1) if self.channels_first else tensor)[None], self.dtype
        )


def _channels(name: str, given: tuple[float, float, float]) -> tuple[float, float, float]:
    values = np.asarray(given, np.float64).ravel()
    if len(values) not in (1, 3) or not np.isfinite(values).all():
        raise InvalidInputError(f"{name} must be one finite number, or three for red, green and blue")
    return cast(tuple[float, float, float], tuple(np.broadcast_to(values, 3).tolist()))
