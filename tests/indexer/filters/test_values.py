"""The library and the client's messages store and refuse the same values."""

from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import PurePosixPath

import numpy as np
import pytest

from lookalike.v1 import values
from lookalike.v1.records_pb2 import Record
from lookalike_core.errors import InvalidInputError
from lookalike_indexer.records import metadata


def through_a_message(fields):
    message = Record()
    values.fill(message.metadata, fields)
    return values.plain_metadata(Record.FromString(message.SerializeToString()).metadata)


@pytest.mark.parametrize("store", [metadata.checked, through_a_message])
@pytest.mark.parametrize(
    ("given", "stored"),
    [
        (False, False),
        (np.True_, True),
        (np.int64(7), 7),
        (np.float32(0.1), 0.1),
        (np.float64(0.1), 0.1),
        (np.str_("a"), "a"),
        (Decimal("19.99"), 19.99),
        (date(2024, 6, 1), datetime(2024, 6, 1, tzinfo=UTC)),
        (np.datetime64("2024-06-01T10:00", "ns"), datetime(2024, 6, 1, 10, tzinfo=UTC)),
        (PurePosixPath("a/b"), "a/b"),
        ([], []),
        ({"b", "a"}, ["a", "b"]),
        ((38, 40.5), [38, 40.5]),
        (range(2), [0, 1]),
        (np.array([0.1, 2.5], np.float32), [0.1, 2.5]),
        (np.array(["a"]), ["a"]),
        (np.array(3), 3),
    ],
)
def test_what_has_one_meaning_is_stored(store, given, stored):
    assert repr(store({"a": given})) == repr({"a": stored})


@pytest.mark.parametrize("store", [metadata.checked, through_a_message])
@pytest.mark.parametrize(
    "given",
    [
        *(None, {"iso": 100}, {}, b"raw", 1j, float("nan"), 2**60, "\ud800", range(10**9)),
        *([1, "a"], [True], [None], [[1]], [date(2024, 1, 1)], [float("inf")], np.zeros((2, 2))),
        *(np.datetime64("NaT", "s"), np.timedelta64(1, "ns"), np.float32("nan")),
    ],
    ids=ascii,
)
def test_the_rest_is_refused_by_name(store, given):
    with pytest.raises((InvalidInputError, ValueError), match="'exif'"):
        store({"exif": given})


@pytest.mark.parametrize("fields", [{"": 1}, {1: 1}, {"a": "\0"}, {"a": "x" * 70_000}], ids=range(4))
def test_bad_names_and_sizes_are_refused(fields):
    with pytest.raises(InvalidInputError):
        metadata.checked(fields)


def test_types_survive_a_server(client):
    fields = {"stock": False, "sizes": [38, 40.5]}
    client.update_metadata("coffee", fields)
    got = values.plain_metadata(client.get("coffee").record.metadata)
    assert (got["stock"], got["sizes"]) == (False, [38, 40.5])
    assert client.count(where="stock = false and sizes > 40").count == 1
