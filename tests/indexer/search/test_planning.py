"""The plan is a pure function, so these need no index on disk."""

import pytest
from msgspec.structs import replace

from lookalike_indexer.ann.ranking import Ranking, indexed_rankings
from lookalike_indexer.schema.settings import FeatureSpec, Settings
from lookalike_indexer.search.planning import Demand, plan
from lookalike_indexer.storage.index_files import IndexFile, Needs
from lookalike_vision.features import Bins

ROWS = 1_000_000
SPECS = {
    name: FeatureSpec(
        name=name, length=512, distance="cosine", code="int8", spread=0.1, weight=weight, source=source
    )
    for name, weight, source in [
        ("big", 10, "built_in"),
        ("mid", 3, "built_in"),
        ("small", 1, "built_in"),
        ("own", 0, "caller"),
    ]
}
SETTINGS = Settings(Bins(), {}, {}, SPECS, ())
FILES = tuple(
    IndexFile(
        name=one.key,
        checksum="",
        refined=one.refined,
        shares=one.shares,
        columns=(),
        size=ROWS,
        trained_size=ROWS,
        lists=16_000,
        needs=Needs(150, 40, 200),
        dimensions=one.short_dimensions,
        retrain_at_row=2 * ROWS,
    )
    for one in indexed_rankings(SETTINGS)
)


def planned(weights=None, kind="example", files=FILES, **changes):
    return plan(Ranking.of(SETTINGS, weights), kind, files, replace(Demand(10, 0, 1, None, ROWS), **changes))


@pytest.mark.parametrize(
    ("weights", "indexes"),
    [
        (None, ["big+mid+small"]),
        ({"BIG": 1}, ["big"]),
        ({"big": 1, "mid": 1}, ["big+mid+small"]),
        ({"big": 1, "mid": 1, "small": 9}, ["big+mid+small", "small"]),
        ({"mid": 1, "small": 1}, ["mid", "small"]),
        ({"big": 10, "mid": 3, "small": 1, "own": 14}, ["big+mid+small", "own"]),
    ],
)
def test_the_indexes_that_a_ranking_asks(weights, indexes):
    assert [lookup.file.name for lookup in planned(weights)] == indexes


@pytest.mark.parametrize("changes", [{"hits": 50}, {"effort": 4}, {"widening": 4}, {"kind": "examples"}])
def test_a_harder_search_reaches_further(changes):
    [usual], [harder] = planned(), planned(**changes)
    assert harder.length > usual.length
    assert harder.params.probes > usual.params.probes


def test_a_filter_probes_more_until_a_scan_is_cheaper():
    [usual], [quarter] = planned(), planned(passing=ROWS // 4)
    assert quarter.params.probes == pytest.approx(1.59 * usual.params.probes, abs=1)
    assert planned(passing=1_000) == ()


def test_a_feature_without_an_index_is_scanned():
    assert planned({"big": 1, "own": 1}, files=FILES[:-1]) == ()


@pytest.mark.parametrize("changes", [{"widening": 64}, {"effort": 3, "widening": 4}, {"effort": 50}])
def test_the_margin_stops_growing_so_that_a_wider_shortlist_can_hold_it(changes):
    [usual], [wider], [widest] = planned(), planned(widening=4), planned(**changes)
    assert usual.params.margin < wider.params.margin == widest.params.margin


def test_raising_a_slight_feature_reaches_further_into_the_blend():
    [usual], [raised, _] = planned(), planned({"big": 1, "mid": 1, "small": 9})
    assert raised.length > 5 * usual.length
    assert raised.params.probes > 3 * usual.params.probes


def test_a_feature_among_others_gets_more_candidates_than_alone():
    [alone], [among_others, *_] = planned({"mid": 1}), planned({"mid": 1, "small": 0.2})
    assert among_others.length > 2.5 * alone.length
