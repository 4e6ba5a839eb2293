"""A short, seeded form of each fuzz target. ``python -m tests.fuzzing`` runs the long one."""

from datetime import UTC, datetime
from random import Random

import pytest

from lookalike_vision.decoding.tags import Tags
from tests.fuzzing.mutations import damaged
from tests.fuzzing.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.filterwarnings("ignore")
def test_a_parser_takes_or_refuses_damaged_input(name):
    target, make_seeds = TARGETS[name]
    seeds, random = make_seeds(), Random(0)
    for data in [*seeds, *(damaged(random.choice(seeds), seeds, random) for _ in range(400))]:
        target(data)


@pytest.mark.parametrize("end", [b"\xbe = 1", b" =", b" < 1, 2"])
def test_the_error_about_a_long_field_name_is_short(end):
    TARGETS["filters"][0](b"in stock " * 300 + end)


def test_a_jpeg_that_claims_thousands_of_channels_takes_linear_work():
    data = b"\xff\xd8" + b"\xff\xc2" * 500_000  # The square of its channels would take minutes.
    TARGETS["jpeg"][0](data)


def test_of_many_iptc_days_and_times_only_the_first_are_read():
    def entries(number, first, other):
        return b"".join(b"\x1c\x02%c\0%c%s" % (number, len(one), one) for one in [first, *[other] * 2_000])

    tags = Tags(iptc=entries(55, b"20240630", b"20200101") + entries(60, b"120000+0000", b"010101+0000"))
    assert tags.taken() == datetime(2024, 6, 30, 12, tzinfo=UTC)
