"""A user's own ONNX model as a feature: how a picture is given to it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lookalike_vision.arrays import Floats, Pixels
from lookalike_vision.decoding import PREVIEW_SIDE, resize
from lookalike_vision.errors import InvalidInputError
from lookalike_vision.features.context import ImageContext
from lookalike_vision.geometry import Size

_LONGEST_DECODE = 4096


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
    dtype: Literal["float32", "float16", "uint8"]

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
        while side < min(max(picture.size), _LONGEST_DECODE) and (
            picture.pixels.shape[0] < self.height or picture.pixels.shape[1] < self.width
        ):
            picture = context.within(side := 2 * side)
        return picture.pixels

    def _tensor(self, pixels: Pixels) -> Floats:
        if self.fit == "crop":
            height, width = pixels.shape[:2]
            scale = min(width / self.width, height / self.height)
            kept = max(1, round(self.width * scale)), max(1, round(self.height * scale))
            left, top = (width - kept[0]) // 2, (height - kept[1]) // 2
            pixels = pixels[top : top + kept[1], left : left + kept[0]]
        tensor = resize(pixels, Size(self.width, self.height))
        if self.dtype != "uint8":
            tensor = (tensor / np.float32(255) - np.float32(self.mean)) / np.float32(self.std)
        return np.ascontiguousarray(
            (tensor.transpose(2, 0, 1) if self.channels_first else tensor)[None], self.dtype
        )
