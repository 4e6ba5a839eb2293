"""What an index holds and how it was made. Stored as JSON in LMDB."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeAlias

import msgspec
import numpy as np
from msgspec.structs import replace

from lookalike_core.arrays import Floats
from lookalike_indexer.schema.memo import Memo
from lookalike_vision.features import FEATURES, Bins
from lookalike_vision.features.feature import TextEncoder
from lookalike_vision.features.metrics import CentredCosine, Metric, metric_for
from lookalike_vision.features.own_model import ModelInput
from lookalike_vision.features.parts import BestPart
from lookalike_vision.models import EVERYDAY
from lookalike_vision.network import SHIPPED_WEIGHTS

Source: TypeAlias = Literal["built_in", "model", "caller", "derived"]

_SHIPPED = {model: SHIPPED_WEIGHTS / f"{model}.onnx" for model in EVERYDAY}


class FeatureSpec(msgspec.Struct, frozen=True, kw_only=True, dict=True):
    """One feature of an index: all that storage, FAISS and fusion know about it."""

    name: str
    length: int
    distance: str
    """``cosine``, ``dot``, ``euclidean`` or ``chi_squared``."""
    code: str
    """How a vector is stored."""
    spread: float
    """The standard deviation of its distances. Fusion divides by it, so that weights compare."""
    weight: float
    """Its weight in the default ranking."""
    source: Source
    """Where its vectors come from: Lookalike, the user's ONNX model, an upsert's caller, or ``inputs``."""
    short_dimensions: int = 128
    """How many dimensions its FAISS index keeps."""
    clustered: bool = True
    """Whether near vectors lie in groups. If not, its FAISS index scans every code."""
    spread_rows: int = 0
    """How many vectors there were when ``spread`` was measured. Built-in spreads are not measured."""
    required: bool = False
    """Whether an upsert must bring a vector for it."""
    model_input: ModelInput | None = None
    """How a picture is given to the user's model."""
    inputs: tuple[str, ...] = ()
    """The features that it is derived from, by a ``LearnedMap`` that is stored with its column."""
    parts: bool = False
    """Whether a record has several vectors, each with a box. Its metric is then a ``BestPart``."""
    centred: bool = False
    """Whether pictures are compared as seen from ``centre``."""
    centre: bytes = b""
    """About the mean of its vectors, as float32s. Empty until that is measured."""
    centre_row: int = 0
    """The index's next row when the mean was last measured."""

    @cached_property
    def metric(self) -> Metric:
        """It compares pictures. Sentences lie elsewhere, and are compared by that of ``uncentred``."""
        metric = metric_for(self.distance, self.code)
        if self.centre:
            metric = CentredCosine(self.code, self.centre_vector)
        return BestPart(metric, self.length) if self.parts else metric

    @property
    def centre_vector(self) -> Floats:
        """``centre`` as (length,), or empty."""
        return np.frombuffer(self.centre, "<f4")

    @cached_property
    def uncentred(self) -> "FeatureSpec":
        """As it is before its mean has been measured."""
        return replace(self, centre=b"", centre_row=0)

    @property
    def text(self) -> TextEncoder | None:
        """How sentences become its vectors, if they can."""
        return FEATURES[self.name].text if self.source == "built_in" and self.name in FEATURES else None


class Column(msgspec.Struct, frozen=True):
    """Where one kind of value is stored for each row: a feature's codes, the scene or the signature."""

    fingerprint: str
    """Names the version, bins and models that made the values."""
    slot: int
    """Each column has two tables, so that one can be rebuilt while the other is served."""


class Settings(msgspec.Struct, frozen=True, dict=True):
    bins: Bins
    columns: dict[str, Column]
    models: dict[str, str]
    """File names in the index's ``models`` folder, by model."""
    specs: dict[str, FeatureSpec]
    """The columns that hold vectors, by name."""
    defaults: tuple[str, ...]
    """The default features of the version that made the index, or last rebuilt it."""
    saved: tuple[dict[str, float], ...] = ()
    """The weights that were saved or tuned, oldest first. The last ones replace the features' own."""

    @cached_property
    def features(self) -> list[str]:
        return list(self.specs)

    @cached_property
    def default_weights(self) -> dict[str, float]:
        for weights in reversed(self.saved):
            if weights.keys() <= self.specs.keys():
                return weights
        weights = {name: spec.weight for name, spec in self.specs.items() if spec.weight}
        return weights or {name: 1.0 for name in self.specs if name not in self.derived}

    @cached_property
    def derived(self) -> dict[str, FeatureSpec]:
        """The features that are made from other features."""
        return {name: spec for name, spec in self.specs.items() if spec.inputs}

    @cached_property
    def awaited(self) -> set[str]:
        """The derived features that a rebuild has dropped. Saved weights wait for them to be relearned."""
        return {name for weights in self.saved for name in weights} - self.specs.keys()

    @cached_property
    def untuned(self) -> "Settings":
        """Without the derived features."""
        return self.without(names) if (names := {*self.derived, *self.awaited}) else self

    def without(self, features: Collection[str]) -> "Settings":
        """Without some features, and without the saved weights that name one of them."""
        return replace(
            self,
            columns={name: column for name, column in self.columns.items() if name not in features},
            specs={name: spec for name, spec in self.specs.items() if name not in features},
            saved=tuple(weights for weights in self.saved if weights.keys().isdisjoint(features)),
        )

    @cached_property
    def rankings(self) -> Memo[object, Any]:
        """The rankings that searches have made of these settings."""
        return Memo()

    @cached_property
    def caller_features(self) -> list[str]:
        """The features whose vectors the caller gives."""
        return [name for name, spec in self.specs.items() if spec.source == "caller"]

    @cached_property
    def with_parts(self) -> dict[str, BestPart]:
        """The metrics of the features that hold parts."""
        return {name: one.metric for name, one in self.specs.items() if isinstance(one.metric, BestPart)}

    @cached_property
    def text_feature(self) -> FeatureSpec | None:
        """The feature that sentences are compared by, if the index has one."""
        return next((spec for spec in self.specs.values() if spec.text), None)

    @cached_property
    def picture_columns(self) -> dict[str, Column]:
        """The columns that are computed from pixels."""
        return self.without([*self.caller_features, *self.derived]).columns

    def model_paths(self, folder: Path) -> dict[str, Path]:
        """The index's own copies, over the shipped models for crops and masks, which it need not hold."""
        return _SHIPPED | self.held_models(folder)

    def held_models(self, folder: Path) -> dict[str, Path]:
        return {model: folder / "models" / file for model, file in self.models.items()}
