"""The words that a relations head knows. They are stored in its ONNX file."""

from functools import lru_cache

import msgspec

from lookalike_core.errors import UnavailableError
from lookalike_vision.network import Network


class ObjectClass(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    synonyms: tuple[str, ...] = ()
    """Other names for it, in training data and in queries."""
    like: str | None = None
    """The class whose relationships it borrows from a training set that never labels it."""


class Predicate(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    synonyms: tuple[str, ...] = ()
    trivial: bool = False
    """It may hold between any two things, as "next to" does, so it says little and ranks low."""
    implies: tuple[str, ...] = ()
    """Predicates that hold whenever it does: a rider is also "on" the horse."""
    sure_from: float = 0.5
    """The probability from which a search finds it. Training sets this."""


class Vocabulary(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    predicates: tuple[Predicate, ...]
    objects: tuple[ObjectClass, ...] = ()


@lru_cache(maxsize=16)
def vocabulary_of(network: Network) -> Vocabulary:
    """The vocabulary that is stored in a relations head."""
    if "vocabulary" not in network.metadata:
        raise UnavailableError(
            f"{network.path} is not a relations head: make one with python -m lookalike_training.relations"
        )
    return msgspec.json.decode(network.metadata["vocabulary"], type=Vocabulary)
