"""Stores a tuned feature and saved weights, while the index goes on serving."""

from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_core.threads import stop_if_abandoned
from lookalike_indexer.ann.ranking import Ranking
from lookalike_indexer.schema.learned_map import LearnedMap, fingerprint_of
from lookalike_indexer.schema.settings import Column, FeatureSpec, Settings
from lookalike_indexer.schema.training_set import REPLACED, TRAINING_SET, Replaced, TrainingSet
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store
from lookalike_indexer.storage.writer import DERIVED_AT_ONCE, Writer

TUNED = "tuned"
"""The name of the feature that is learned."""
FEATURES_CHANGED = "the index's features changed while it was being tuned: tune it again"

_UNDO_STEPS = 10
_ROWS_PER_COMMIT = 20 * DERIVED_AT_ONCE


def save_weights(writer: Writer, weights: Mapping[str, float]) -> None:
    """Make them the default ranking. Raises ``InvalidInputError`` as ``Ranking.of`` does."""
    shares, saved = Ranking.of(writer.settings, weights).influences, writer.settings.saved
    # The ranking has the features' own spelling, and leaves out those of weight 0.
    checked = {name: float(f"{share * sum(weights.values()):.6g}") for name, share in shares.items()}
    if saved[-1:] != (checked,):
        restore(writer, (*saved, checked)[-_UNDO_STEPS:])


def restore(writer: Writer, saved: Sequence[dict[str, float]]) -> None:
    """Set ``Settings.saved``. A tuned feature goes once none of those weights names it."""
    settings = replace(writer.settings, saved=tuple(saved))
    writer.switch_to(settings.without(settings.derived.keys() - {name for one in saved for name in one}))
    if TUNED not in (*writer.settings.derived, *writer.settings.awaited):
        writer.put_meta(TRAINING_SET, b"")
        put_replaced(writer, [])


def save_tuned(writer: Writer, ranking: dict[str, float]) -> None:
    """Make a newly learned ranking the default, and note the tuning that it replaces for an undo."""
    if earlier := TrainingSet.unpack(writer.meta(TRAINING_SET)):
        replaced = Replaced.unpack_all(writer.meta(REPLACED))
        put_replaced(writer, [*replaced, Replaced(earlier, writer.settings.saved)])
    restore(writer, [*writer.settings.untuned.saved, ranking])


def put_replaced(writer: Writer, replaced: Sequence[Replaced]) -> None:
    writer.put_meta(REPLACED, msgspec.msgpack.encode(replaced[-_UNDO_STEPS:]))


def add_tuned(store: Store, learned: LearnedMap, learned_with: Settings) -> None:
    """Give every record the tuned feature, and then add it to the index or replace the one there is.

    Raises:
        UnavailableError: A rebuild has changed one of its inputs meanwhile.
    """
    packed = learned.pack()
    learned = LearnedMap.unpack(packed)  # As later records and queries will find it.
    spec = FeatureSpec(
        name=TUNED,
        length=learned.length,
        distance="cosine",
        code="int8",
        spread=1.0,
        weight=0,
        source="derived",
        inputs=tuple(learned.matrices),
    )
    held = learned_with.columns.get(TUNED)
    column = Column(fingerprint_of(packed), held.slot ^ 1 if held else 0)
    if held and held.fingerprint == column.fingerprint:
        return

    def derived(reader: Reader, rows: list[int]) -> list[tuple[int, bytes]]:
        require_unchanged(reader.settings, learned_with, spec)
        parts = (rows[at : at + DERIVED_AT_ONCE] for at in range(0, len(rows), DERIVED_AT_ONCE))
        return [pair for part in parts for pair in reader.derive(spec, learned, part)]

    def put(writer: Writer, codes: list[tuple[int, bytes]]) -> None:
        require_unchanged(writer.settings, learned_with, spec)
        for row, code in codes:
            if writer.has(row):
                writer.put_value(TUNED, column, row, code)

    with store.write() as writer:
        require_unchanged(writer.settings, learned_with, spec)
        writer.clear(TUNED, column)
    start = 0
    for rows in store.row_chunks(size=_ROWS_PER_COMMIT):
        stop_if_abandoned()
        with store.read() as reader:
            codes = derived(reader, rows)
        with store.write() as writer:
            put(writer, codes)
        start = rows[-1] + 1
        if len(rows) < _ROWS_PER_COMMIT:  # Or steady writes would keep it going.
            break
    with store.write() as writer:
        put(writer, derived(writer, writer.rows_from(start, writer.count())))
        writer.save_map(TUNED, column, packed)
        now = writer.settings
        writer.switch_to(replace(now, specs=now.specs | {TUNED: spec}, columns=now.columns | {TUNED: column}))
        writer.measure_features()


def require_free_name(settings: Settings) -> None:
    if TUNED in settings.untuned.specs:
        raise InvalidInputError(f"the index has a feature of your own named {TUNED}, which tuning needs")


def require_unchanged(now: Settings, learned_with: Settings, spec: FeatureSpec) -> None:
    require_free_name(now)
    if any(now.columns.get(name) != learned_with.columns.get(name) for name in (TUNED, *spec.inputs)):
        raise UnavailableError(FEATURES_CHANGED)
