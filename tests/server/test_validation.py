"""Whatever a request holds, it is answered or refused on purpose: never an internal error."""

import math
from collections.abc import Iterator
from contextlib import suppress

import grpc
import pytest
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.json_format import ParseDict
from google.protobuf.message_factory import GetMessageClass
from hypothesis import given, settings
from hypothesis import strategies as st

from lookalike_core.errors import InvalidInputError, NotFoundError, UnavailableError
from lookalike_indexer.collection import Collection
from lookalike_server.hosting.rpc import API
from lookalike_server.service import Service
from tests.fixtures.pictures import picture

SOURCE = {"source": {"id": "0"}}
CROP = {"shapes": [{"width": 1, "height": 2}], "format": "FORMAT_PNG", "long_side": 20}
CANVAS = {"width": 90, "height": 60, "format": "FORMAT_JPEG"}
SEARCH = {"examples": [{"id": "0"}], "k": 2}
SOUND = [
    ("Search", SEARCH),
    ("Search", {"colors": [{"color": "red"}], "filter": {"range": {"field": "n", "above": {"number": 0}}}}),
    ("SearchStream", SEARCH | {"crop": CROP, "collage": CANVAS}),
    ("BatchSearch", {"searches": [SEARCH]}),
    ("Crop", SOURCE | {"options": CROP}),
    ("Saliency", SOURCE | {"format": "FORMAT_PNG", "overlay": True}),
    ("Mask", SOURCE | {"options": {"outputs": ["OUTPUT_BLUR"]}}),
    ("Collage", {"sources": [{"id": "0"}, {"id": "1"}], "options": CANVAS}),
    ("Palette", SOURCE),
    ("Upsert", {"id": "new", "metadata": {"n": {"number": 1}}}),
    ("UpdateMetadata", {"id": "2", "set": {"day": {"date": "2024-01-01T00:00:00Z"}}}),
    ("Delete", {"ids": ["new"]}),
    ("Get", {"id": "0"}),
    ("List", {}),
    ("Count", {"filter": {"equals": {"field": "n", "value": {"number": 1}}}}),
    ("Duplicates", {}),
]
LEFT_ALONE = {"relations"}
"""It downloads a model."""

NATURAL = [0, 1, 2, 3, 7, 64, 16_001, 2**31 - 1]
REAL = [0, -0.0, 0.5, 1, -1, 3, 1e-320, 1e-9, 1e6, 3e38, 1e308, math.inf, -math.inf, math.nan]
WORDS = [
    "",
    "0",
    "1",
    "n",
    "color",
    "histogram",
    "red",
    "#12",
    "n > 0",
    "*",
    "\0",
    "²",
    "٣",
    "AAAAAA==",
    "é" * 300,
]
VALUES = {
    FieldDescriptor.CPPTYPE_BOOL: [False, True],
    FieldDescriptor.CPPTYPE_ENUM: [0, 1, 2, 3, 4, 8, 99, -1],
    FieldDescriptor.CPPTYPE_UINT32: [*NATURAL, 2**32 - 1],
    FieldDescriptor.CPPTYPE_UINT64: [*NATURAL, 2**64 - 1],
    FieldDescriptor.CPPTYPE_INT32: [*NATURAL, -1, -(2**31)],
    FieldDescriptor.CPPTYPE_INT64: [*NATURAL, -62_135_596_800, 253_402_300_799, 2**63 - 1, -(2**63)],
    FieldDescriptor.CPPTYPE_FLOAT: REAL,
    FieldDescriptor.CPPTYPE_DOUBLE: REAL,
    FieldDescriptor.CPPTYPE_STRING: WORDS,
}


def disturb(message, random, depth=0):
    """Set a field, at any depth, to a value from the edge of its type."""
    field = random.choice([one for one in message.DESCRIPTOR.fields if one.name not in LEFT_ALONE])
    held = getattr(message, field.name)
    if field.message_type is None:
        files = [b"", picture(0), picture(0)[:700]]
        value = random.choice(files if field.type == field.TYPE_BYTES else VALUES[field.cpp_type])
        held.append(value) if field.is_repeated else setattr(message, field.name, value)
    elif field.message_type.GetOptions().map_entry:
        if field.message_type.fields_by_name["value"].message_type:
            disturb(held[random.choice(WORDS)], random, depth + 1)
        else:
            held[random.choice(WORDS)] = random.choice(REAL)
    elif depth < 8:
        if field.is_repeated:
            held = held[0] if held and random.random() < 0.7 else held.add()
        held.SetInParent()
        for _ in range(random.choice([0, 1, 1, 2, 5])):
            disturb(held, random, depth + 1)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    collection = Collection.create(tmp_path_factory.mktemp("validation") / "index")
    for seed in range(3):
        collection.add(picture(seed), id=str(seed), metadata={"n": seed})
    yield Service(collection)
    assert collection.verify() == []


@pytest.mark.parametrize(("method", "fields"), SOUND, ids=[method for method, _ in SOUND])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_request_is_answered_or_refused(service, method, fields):
    def answer(request):
        reply = service.method(method)(request)
        for message in reply if isinstance(reply, Iterator) else [reply]:
            assert ": nan" not in str(message), request

    sound = ParseDict(fields, GetMessageClass(API.methods_by_name[method].input_type)())
    if method == "Upsert":
        sound.image = picture(5)
    for seed in range(3):  # Other cases may have replaced or deleted them.
        service.collection.add(picture(seed), id=str(seed), metadata={"n": seed})
    answer(sound)

    @given(st.randoms(use_true_random=True), st.integers(1, 3))
    @settings(max_examples=100)
    def check(random, changes):
        request = type(sound).FromString(sound.SerializeToString())
        for _ in range(changes):
            disturb(request, random)
        with suppress(InvalidInputError, NotFoundError, UnavailableError):
            answer(request)

    check()


@pytest.mark.parametrize("method", ["Search", "UpsertStream"])
def test_bytes_that_are_no_message_are_refused(address, method):
    with grpc.insecure_channel(address) as channel, pytest.raises(grpc.RpcError) as failure:
        list(channel.stream_stream(f"/{API.full_name}/{method}")(iter([b"\xff\xff\xff"])))
    assert failure.value.code() == grpc.StatusCode.INVALID_ARGUMENT
