"""What can be computed from a picture's pixels and stored with its row."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from lookalike_vision.errors import InvalidInputError
from lookalike_vision.features import FEATURES, Feature, Sight
from lookalike_vision.signature import signature

SCENE = "scene"
SIGNATURE = "signature"


@dataclass(frozen=True, kw_only=True)
class Recipe:
    version: int
    make: Callable[[Sight], bytes]
    models: tuple[str, ...] = ()
    uses_bins: bool = False
    brings: tuple[str, ...] = ()
    """Columns that are built with it."""


def _of_feature(feature: Feature) -> Recipe:
    return Recipe(
        version=feature.version,
        make=lambda sight: feature.metric.pack(feature.describe(sight)),
        models=feature.models,
        uses_bins=feature.uses_bins,
        brings=feature.brings,
    )


RECIPES = {
    **{name: _of_feature(feature) for name, feature in FEATURES.items()},
    SCENE: Recipe(version=1, make=lambda sight: sight.scene.to_bytes(), models=("scene",)),
    SIGNATURE: Recipe(version=1, make=signature),
}
CHOICES = tuple(FEATURES)
"""Those that users ask for by name."""


def columns_for(features: Iterable[str]) -> list[str]:
    names = []
    for name in features:
        if name not in CHOICES:
            raise InvalidInputError(f"there is no feature {name!r}: choose from {', '.join(CHOICES)}")
        names += [name, *RECIPES[name].brings]
    return [*names, SIGNATURE]
