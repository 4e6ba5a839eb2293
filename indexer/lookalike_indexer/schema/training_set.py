"""What the tuned feature was learned from. It is kept so that it can be learned again, and judged fairly."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

TRAINING_SET = b"training set"
"""Its key in ``meta``. An export leaves it behind."""
REPLACED = b"replaced tunings"
"""The key of a list of ``Replaced``, oldest first."""


class Setting(NamedTuple):
    """How strong each step of learning is. Cross-validation chooses it.

    The first three are the arguments of ``Axes.of``, ``Axes.matrix`` and ``prototypes_of``.
    """

    shrinkage: float
    floor: float
    pull: float
    parts: float
    """What the weights of the features with parts are multiplied by."""


class TrainingSet(msgspec.Struct, frozen=True, kw_only=True):
    ids: list[str]
    """Not rows, since a record gets a new row with each new vector."""
    labels: list[int]
    chosen: Sequence[str]
    """The features that the user chose, if any."""
    known: list[str]
    """All the features that the index had."""
    setting: Setting
    ranking: dict[str, float]
    """The weights that were saved with it."""

    def pack(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def unpack(cls, stored: bytes | None) -> "TrainingSet | None":
        return msgspec.msgpack.decode(stored, type=cls) if stored else None


class Replaced(msgspec.Struct, frozen=True):
    """A tuning whose place a later one took. An undo learns it again from this."""

    taught: TrainingSet
    saved: tuple[dict[str, float], ...]
    """``Settings.saved`` just before it was replaced."""

    @classmethod
    def unpack_all(cls, stored: bytes | None) -> "list[Replaced]":
        return msgspec.msgpack.decode(stored, type=list[Replaced]) if stored else []
