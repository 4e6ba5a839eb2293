"""A call's parameters as JSON: the type that each has on the wire, and the way back to Python's values.

Only the types named here have a wire type. So a path, which Python callers may give, can never arrive.
"""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import reduce
from operator import or_
from pathlib import Path
from types import GenericAlias, NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, Union, get_args, get_origin

import msgspec
import numpy as np

from lookalike.inputs import Text
from lookalike.v1.picture_pb2 import Source
from lookalike_client.examples import Sentence, Vectors, WeightedExample
from lookalike_client.pictures import Array, Rectangle, box_message
from lookalike_core.limits import require_between
from lookalike_server import quotas

_Integer = Annotated[int, msgspec.Meta(ge=-(2**31), le=2**31 - 1)]
_MOST_ITEMS = quotas.DELETED_IDS
"""The longest list that any call takes. Longer ones are refused before Python looks at their items."""
_FEW = msgspec.Meta(max_length=1_000)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d.*)?")


class Metadata(dict[str, Any]):
    """Fields to store. JSON has no dates, so text in the form of ISO 8601 is one."""


CUSTOM_SCHEMAS: dict[type, dict[str, Any]] = {
    Metadata: {"type": "object", "additionalProperties": True},
    np.ndarray: {"type": "array", "items": {"type": "number"}},
}
"""The JSON Schema of each type that ``decode_custom`` makes."""


class _Sent(msgspec.Struct, forbid_unknown_fields=True):
    def argument(self) -> Any:
        """What the Python call takes for it."""
        raise NotImplementedError


class Region(_Sent):
    """Pixels of the upright picture, from its top left. The box of any reply will do."""

    x: _Integer
    y: _Integer
    width: _Integer
    height: _Integer

    def argument(self) -> Any:
        return msgspec.structs.astuple(self)


class Upload(_Sent):
    """A picture file in base64."""

    image: bytes

    def argument(self) -> Any:
        return _file(self.image)


class Picture(_Sent):
    """Either the `id` of a stored picture, or as `image` a picture file in base64.

    With an `id`, `focus` is a thing that crops, tiles and cut-outs keep, such as a hit's `box`.
    """

    id: str | None = None
    image: bytes | None = None
    focus: Region | None = None

    _CHOICES: ClassVar[tuple[str, ...]] = ("id", "image")

    def __post_init__(self) -> None:
        if sum(getattr(self, name) is not None for name in self._CHOICES) != 1:
            raise ValueError(f"give exactly one of {', '.join(self._CHOICES)}")
        if self.focus and self.id is None:
            raise ValueError("a focus goes with an id")

    def argument(self) -> Any:
        if self.image is not None:
            return _file(self.image)
        return Source(id=self.id or "", focus=box_message(self.focus.argument()) if self.focus else None)


class PictureOrVectors(Picture):
    """A stored picture's `id`, an `image` in base64, or `vectors` by feature."""

    vectors: Annotated[dict[str, np.ndarray], _FEW] | None = None

    _CHOICES = (*Picture._CHOICES, "vectors")

    def argument(self) -> Any:
        return super().argument() if self.vectors is None else self.vectors


class Example(PictureOrVectors):
    """A stored picture's `id`, an `image` in base64, `vectors` by feature, or a sentence to `describe`.

    A negative `weight` means "less like this", and `region` is the part of the picture to use.
    """

    describe: str | None = None
    weight: float = 1.0
    region: Region | None = None

    _CHOICES = (*PictureOrVectors._CHOICES, "describe")

    def argument(self) -> Any:
        like = super().argument() if self.describe is None else Sentence(self.describe)
        return WeightedExample(like, self.weight, argument(self.region))


PICTURES: dict[Any, type[_Sent]] = {
    WeightedExample: Example,
    Vectors: PictureOrVectors,
    Source: Picture,
    bytes: Upload,
}
"""A parameter that takes pictures has the wire type of the first of these that it takes."""


def alternatives(hint: Any) -> tuple[Any, ...]:
    """The members of a union, or else the type alone."""
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def wire_type(hint: Any) -> Any:
    """The type in which JSON carries a parameter with this annotation, or None if JSON can't."""
    union = alternatives(hint)
    kinds = [kind for one in union if (kind := _wire_type_in(union, one))]
    return reduce(or_, kinds) if set(kinds) - {NoneType} else None


def _wire_type_in(union: tuple[Any, ...], hint: Any) -> Any:
    """The same for one member of a union. A union may hold only one kind of array, and one of object."""
    origin, parts = get_origin(hint), get_args(hint)
    if hint is str:
        is_path = any((get_origin(one) or one) in (os.PathLike, Path) for one in union)
        return None if is_path else str
    if hint is bytes:
        return next(kind for taken, kind in PICTURES.items() if taken in union)
    if origin is Literal or hint in (bool, float, Any, NoneType):
        return hint
    if origin is tuple and parts[-1] is not ...:
        if any(_is_list(one) for one in union):
            return None
        if len(set(parts)) > 1:
            return GenericAlias(tuple, tuple(map(wire_type, parts)))
        array = _list_of(parts[0], len(parts), len(parts))
        return array | Region if hint == Rectangle else array
    if origin in (Mapping, dict):
        if bytes in union or not (values := wire_type(parts[1])):
            return None
        return Metadata if values is Any else Annotated[GenericAlias(dict, (str, values)), _FEW]
    if _is_list(hint) or origin is tuple:
        return np.ndarray if Array in union and parts[0] is float else _list_of(parts[0])
    return {int: _Integer, Text: str}.get(hint)


def _is_list(hint: Any) -> bool:
    origin = get_origin(hint)
    return isinstance(origin, type) and issubclass(list, origin) and issubclass(origin, Iterable)


def _list_of(hint: Any, fewest: int | None = None, most: int = _MOST_ITEMS) -> Any:
    """The wire type of a list of items with this annotation, or None if they have none."""
    length = msgspec.Meta(min_length=fewest, max_length=most)
    return (items := wire_type(hint)) and Annotated[GenericAlias(list, items), length]


def decode_custom(kind: type, value: Any) -> Any:
    """msgspec's hook for the types of ``CUSTOM_SCHEMAS``."""
    if kind is Metadata:
        return Metadata(
            {
                name: _dated(one)
                for name, one in _as(
                    Annotated[dict[str, Any], msgspec.Meta(max_length=_MOST_ITEMS)], value
                ).items()
            }
        )
    numbers = _as(list[float], value)
    require_between("the size in bytes of a vector", 4 * len(numbers), 0, quotas.VECTOR_BYTES)
    with np.errstate(over="ignore"):  # What becomes infinite is refused with its feature's name.
        return np.fromiter(numbers, np.float32, len(numbers))


def argument(value: Any) -> Any:
    """What the Python call takes for a decoded value."""
    if isinstance(value, list) and value and isinstance(value[0], int | float):
        return value  # A vector, whose numbers are too many to look at one by one.
    if isinstance(value, list | tuple):
        return [argument(one) for one in value]
    if isinstance(value, dict) and not isinstance(value, Metadata):
        return {name: argument(one) for name, one in value.items()}
    return value.argument() if isinstance(value, _Sent) else value


def _as(kind: Any, value: Any) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:  # To any other error, msgspec adds its place in the request.
        raise TypeError(str(error).partition(" - at ")[0]) from None


def _dated(value: Any) -> Any:
    if isinstance(value, str) and _ISO_DATE.fullmatch(value):
        with suppress(ValueError):  # Such as the part number 1234-56-78.
            return datetime.fromisoformat(value)
    return value


def _file(data: bytes) -> bytes:
    require_between("the size in bytes of a picture", len(data), 0, quotas.UPLOAD_BYTES)
    return data
