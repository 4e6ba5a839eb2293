"""A short, seeded form of each fuzz target. ``python -m tests.fuzzing`` runs the long one."""

from random import Random

import pytest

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
