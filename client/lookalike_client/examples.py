"""The examples of a search: pictures, vectors and sentences, each with a weight."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from google.protobuf.internal.containers import MessageMap
from google.protobuf.wrappers_pb2 import BytesValue

from lookalike.v1.picture_pb2 import Box
from lookalike.v1.records_pb2 import Vector
from lookalike.v1.search_pb2 import SearchRequest
from lookalike_client.pictures import Array, Picture, Rectangle, box_message, id_or_image
from lookalike_core.checking import checked, known_as
from lookalike_core.errors import InvalidInputError

Vectors: TypeAlias = Mapping[str, Array | Sequence[float] | Vector]
"""By feature."""
RecordVectors: TypeAlias = Mapping[str, Array | Sequence[Any] | Vector]
"""By feature. One with parts takes several vectors, as rows."""
Boxes: TypeAlias = Mapping[str, Sequence[Rectangle | None]]
"""By feature: where in the picture each of its vectors is."""
ExampleFields: TypeAlias = dict[str, Any]
"""Some of ``image``, ``id``, ``vectors``, ``description``, ``weight`` and ``region``, as plain values."""


@known_as("example(...)")
class WeightedExample(NamedTuple):
    """What ``example`` returns. Its file is read only when it is searched with."""

    picture: Any
    weight: float
    region: Rectangle | None


@known_as("described(...)")
class Sentence(NamedTuple):
    text: str


Like: TypeAlias = Picture | Vectors | Sentence | WeightedExample


@checked
def example(
    picture: Picture | Vectors | Sentence, *, weight: float = 1.0, region: Rectangle | Box | None = None
) -> WeightedExample:
    """One of a search's examples.

    Args:
        picture: A path, bytes, an open file, a Pillow image, an RGB array, ``stored(id)``, a hit, or a dict
            of vectors by feature.
        weight: How much it counts beside the other examples. Negative means "less like this".
        region: Use only this ``(x, y, width, height)`` of the picture.
    """
    part = (region.x, region.y, region.width, region.height) if isinstance(region, Box) else region
    return WeightedExample(picture, float(weight), part)


def described(sentence: str) -> Sentence:
    """A sentence as an example. The index needs the feature "description"."""
    return Sentence(sentence)


def example_fields(like: Like, *, compress: bool = True, region: Rectangle | None = None) -> ExampleFields:
    """Read an example's file and check its vectors. ``region`` is for an example without one of its own."""
    given, weight, own_region = like if isinstance(like, WeightedExample) else (like, 1.0, None)
    if isinstance(given, Sentence):
        fields: ExampleFields = {"description": given.text}
    elif isinstance(given, dict | Mapping):
        fields = {"vectors": vector_rows(given)}
    else:
        fields = id_or_image(given, compress=compress)
    if part := own_region or region:
        fields["region"] = tuple(map(int, part))
    if weight != 1:
        fields["weight"] = weight
    return fields


def add_example(request: SearchRequest, fields: ExampleFields) -> None:
    """It takes the vectors and the region out of ``fields``."""
    vectors, region = fields.pop("vectors", None), fields.pop("region", None)
    added = request.examples.add(region=region and box_message(region), **fields)
    if vectors is not None:
        fill_vectors(added.own_vectors if "image" in fields else added.vectors.features, vectors)


def vector_rows(vectors: Mapping[str, Any]) -> dict[str, Any]:
    """Each vector as a sequence of numbers, or as a NumPy array that is known to be one row of them."""
    rows = {}
    for name, vector in vectors.items():
        if not hasattr(vector, "__array__"):
            rows[name] = vector.values if isinstance(vector, Vector) else vector
            continue
        rows[name] = array = vector.__array__()
        if array.dtype.kind not in "fiub" or array.shape not in ((array.size,), (1, array.size)):
            raise InvalidInputError(
                f"the vector for {name} must be one row of numbers, not {array.dtype} shaped {array.shape}"
            )
    return rows


def fill_vectors(target: "MessageMap[str, Vector]", vectors: Mapping[str, Any]) -> None:
    for name, row in vector_rows(vectors).items():
        _fill(target[name], name, row)


def fill_record_vectors(target: "MessageMap[str, Vector]", vectors: Mapping[str, Any], boxes: Boxes) -> None:
    """As ``fill_vectors``, but a feature may have several vectors, and boxes."""
    if stray := boxes.keys() - vectors.keys():
        raise InvalidInputError(f"there are boxes for {stray.pop()}, but no vectors")
    for name, given in vectors.items():
        if isinstance(given, Vector):
            target[name].CopyFrom(given)
            continue
        given = given.__array__() if hasattr(given, "__array__") else given
        if not (isinstance(given, Sequence) or hasattr(given, "ndim")):
            raise _not_numbers(name)
        is_table = getattr(given, "ndim", 1) and len(given) and hasattr(given[0], "__len__")
        rows = given if is_table else [given]
        if len(rows) == 1 and not boxes.get(name):
            fill_vectors(target, {name: rows[0]})
            continue
        if len(places := boxes.get(name, [None] * len(rows))) != len(rows):
            raise InvalidInputError(f"{name} has {len(rows)} vectors, but {len(places)} boxes")
        for row, box in zip(rows, places, strict=True):
            part = target[name].parts.add(box=None if box is None else box_message(box))
            _fill(part, name, vector_rows({name: row})[name])


def _fill(message: Vector | Vector.Part, name: str, row: Any) -> None:
    if hasattr(row, "astype"):
        # Packed floats are laid out as bytes are, and protobuf takes those far more quickly than numbers.
        message.MergeFromString(BytesValue(value=row.astype("<f4").tobytes()).SerializeToString())
        return
    try:
        message.values.extend(row)
    except (TypeError, OverflowError) as error:
        raise _not_numbers(name) from error


def _not_numbers(name: str) -> InvalidInputError:
    return InvalidInputError(f"the vector for {name} must be a list of numbers")
