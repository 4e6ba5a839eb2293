"""What this version can compute from a picture's pixels and store with its row."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial

import xxhash

from lookalike_core.arrays import Floats
from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_indexer.filters import keywords, triples
from lookalike_indexer.schema.settings import FeatureSpec
from lookalike_vision import ocr, relations
from lookalike_vision.features import FEATURES, TEXT_FEATURE, Bins, Feature, ImageContext
from lookalike_vision.features.parts import BestPart
from lookalike_vision.signature import signature

SCENE = "scene"
RELATIONS = "relations"
OCR = "ocr"
SIGNATURE = "signature"

_BESIDE_TEXT = 1 / 6
"""What the other features' weights are multiplied by beside SigLIP 2, which sees most things better."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How a column's value is made."""

    version: int
    make: Callable[[ImageContext], bytes]
    models: tuple[str, ...] = ()
    uses_bins: bool = False
    brings: tuple[str, ...] = ()
    """Columns that are built with it."""
    terms: Callable[[bytes], Iterable[bytes]] | None = None
    """The terms under which a stored value is looked up."""
    texts: Callable[[bytes], Iterable[str]] | None = None
    """The texts of a stored value in which phrases are looked for. Its ``terms`` are then their keywords."""


def built_in_spec(name: str, bins: Bins, beside: Collection[str] = ()) -> FeatureSpec:
    """A built-in feature as a new index of this version stores and weighs it, ``beside`` other columns."""
    feature = FEATURES[name]
    is_minor = TEXT_FEATURE.name in beside and not feature.text
    return FeatureSpec(
        name=name,
        length=feature.dimensions(bins),
        distance=feature.metric.distance,
        code=feature.metric.code,
        spread=feature.spread,
        weight=round(feature.weight * (_BESIDE_TEXT if is_minor else 1), 2),
        source="built_in",
        short_dimensions=feature.short_dimensions,
        clustered=feature.clustered,
        parts=bool(feature.parts),
        centred=feature.centred,
    )


def feature_code(spec: FeatureSpec, context: ImageContext) -> bytes:
    """A picture's vector for a built-in feature or the user's model, in the code that ``spec`` names."""
    if spec.model_input:
        vector = spec.model_input.embed(context, model_of(spec.name))
        return spec.metric.pack(spec.metric.accept(_of_length(spec, vector)))
    feature = FEATURES[spec.name]
    if feature.parts and isinstance(spec.metric, BestPart):
        return spec.metric.pack_parts(feature.parts(context))
    return spec.metric.pack(_of_length(spec, feature.describe(context)))


def model_of(feature: str) -> str:
    """The name under which an index keeps the user's model for a feature."""
    return f"feature-{feature}"


def _of_length(spec: FeatureSpec, vector: Floats) -> Floats:
    if vector.shape != (spec.length,):
        raise UnavailableError(
            f"the model for {spec.name} gives {vector.size:,} numbers, but the feature has {spec.length:,}:"
            " declare a model of another length as a feature of its own"
        )
    return vector


def _of_feature(feature: Feature) -> Recipe:
    return Recipe(
        version=feature.version,
        make=lambda context: feature_code(built_in_spec(feature.name, context.bins), context),
        models=feature.models,
        uses_bins=feature.uses_bins,
        brings=feature.brings,
    )


def _relations(context: ImageContext) -> bytes:
    return relations.detect(context.models, context.within(relations.RELATIONS_SIDE).pixels).to_bytes()


RECIPES = {
    **{name: _of_feature(feature) for name, feature in FEATURES.items()},
    SCENE: Recipe(version=1, make=lambda context: context.scene.to_bytes(), models=("scene",)),
    SIGNATURE: Recipe(version=1, make=signature, terms=lambda code: [xxhash.xxh3_64_digest(code)]),
    RELATIONS: Recipe(
        version=1,
        make=_relations,
        models=("detector", RELATIONS),
        brings=("color", "histogram"),
        terms=triples.terms,
    ),
    OCR: Recipe(
        version=1,
        make=lambda context: ocr.read(context.models, context.source).to_bytes(),
        models=ocr.MODELS,
        terms=lambda stored: keywords.column_terms(ocr.Text.from_bytes(stored).searchable()),
        texts=lambda stored: ocr.Text.from_bytes(stored).running(),
    ),
}
CHOICES = (*FEATURES, RELATIONS, OCR)
"""The columns that users ask for by name."""


def recipe_of(name: str, spec: FeatureSpec | None) -> Recipe:
    """The recipe of a column, given the index's description of it if it is a feature."""
    if spec and spec.model_input:
        return Recipe(version=1, make=partial(feature_code, spec), models=(model_of(name),))
    if name not in RECIPES:
        raise UnavailableError(f"this version of Lookalike can't compute {name!r} from a picture")
    return RECIPES[name]


def columns_for(features: Iterable[str]) -> list[str]:
    """The columns that an index with these built-in features has."""
    names = []
    for name in features:
        if name not in CHOICES:
            raise InvalidInputError(f"there is no feature {name!r}: choose from {', '.join(CHOICES)}")
        names += [name, *RECIPES[name].brings]
    return [*names, SIGNATURE]
