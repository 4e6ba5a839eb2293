"""What a picture shows: an embedding from the pass that the scene network makes anyway."""

from lookalike_core.arrays import Floats
from lookalike_core.errors import UnavailableError
from lookalike_vision.features.context import ImageContext
from lookalike_vision.features.feature import Feature
from lookalike_vision.features.metrics import Cosine, unit
from lookalike_vision.scene_network import CONTENT_LENGTH, has_content


def _describe(context: ImageContext) -> Floats:
    if (embedding := context.analysis.content) is None:
        raise UnavailableError(
            "this scene.onnx has no output 'content': train it again, or use the shipped one"
        )
    return unit(embedding)


CONTENT = Feature(
    name="content",
    version=1,
    describe=_describe,
    dimensions=lambda bins: CONTENT_LENGTH,
    metric=Cosine("int8"),
    spread=0.115,
    weight=9,
    short_dimensions=192,
    models=("scene",),
    brings=("scene",),
    runs_on=lambda models: has_content(models["scene"]),
)
