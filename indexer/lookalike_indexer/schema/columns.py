"""What can be computed from a picture's pixels and stored with its row."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from lookalike_indexer.filters import triples
from lookalike_vision import relations
from lookalike_vision.errors import InvalidInputError
from lookalike_vision.features import FEATURES, Feature, ImageContext
from lookalike_vision.signature import signature

SCENE = "scene"
RELATIONS = "relations"
SIGNATURE = "signature"


@dataclass(frozen=True, kw_only=True)
class Recipe:
    version: int
    make: Callable[[ImageContext], bytes]
    models: tuple[str, ...] = ()
    uses_bins: bool = False
    brings: tuple[str, ...] = ()
    """Columns that are built with it."""
    terms: Callable[[bytes], Iterable[bytes]] | None = None
    """What a stored value can be looked up by."""


def _of_feature(feature: Feature) -> Recipe:
    return Recipe(
        version=feature.version,
        make=lambda context: feature.metric.pack(feature.describe(context)),
        models=feature.models,
        uses_bins=feature.uses_bins,
        brings=feature.brings,
    )


def _relations(context: ImageContext) -> bytes:
    return relations.detect(context.models, context.within(relations.RELATIONS_SIDE).pixels).to_bytes()


RECIPES = {
    **{name: _of_feature(feature) for name, feature in FEATURES.items()},
    SCENE: Recipe(version=1, make=lambda context: context.scene.to_bytes(), models=("scene",)),
    SIGNATURE: Recipe(version=1, make=signature),
    RELATIONS: Recipe(
        version=1,
        make=_relations,
        models=("detector", RELATIONS),
        brings=("color", "histogram"),
        terms=triples.terms,
    ),
}
CHOICES = (*FEATURES, RELATIONS)
"""Those that users ask for by name."""


def columns_for(features: Iterable[str]) -> list[str]:
    names = []
    for name in features:
        if name not in CHOICES:
            raise InvalidInputError(f"there is no feature {name!r}: choose from {', '.join(CHOICES)}")
        names += [name, *RECIPES[name].brings]
    return [*names, SIGNATURE]
