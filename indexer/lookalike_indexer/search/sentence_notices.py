"""Tells when the hits for a sentence are unlikely to be what was asked for."""

import re
from collections.abc import Iterator, Sequence
from statistics import fmean

from lookalike_indexer.queries import Hit, Query
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.search.boosting import KEYWORDS
from lookalike_indexer.search.scorers import SENTENCE
from lookalike_indexer.search.typed import spelled_out

_NEGATION = re.compile(
    r"\b(no(?![.\s]*\d)|not|none|nobody|nothing|without|w/o|except|excluding|\w+n['\u2019]t"
    r"|ohne|kein\w*|nicht|sans|sin|senza|sem|zonder|geen|bez|utan|без)\b|没有|沒有|不含|なし|のない|없는",
    re.IGNORECASE,
)


def sentence_notices(query: Query, hits: Sequence[Hit], settings: Settings) -> Iterator[str]:
    """For the first page of a search. There are none for a search without a sentence."""
    if query.after_rows or not ((spec := settings.text_feature) and spec.text):
        return
    examples = spelled_out(query, settings).examples
    for example in examples:
        if negation := _NEGATION.search(example.description or ""):
            how = "after a minus" if query.typed else "with `--unlike-text`, or with a negative weight"
            yield (
                f"a sentence finds what it names, even after {negation[0]!r}: give what you don't want {how}"
            )
    # Only a lone sentence's distances are on the model's own scale. Keywords vouch for their hits.
    if len(examples) == 1 and (sentence := examples[0].description):
        distances = [hit.feature_distances for hit in hits if SENTENCE in hit.feature_distances]
        each = (fmean(own[name] for name in own if name.startswith(SENTENCE)) for own in distances)
        if min(each, default=0) > spec.text.fits_within and not any(KEYWORDS in own for own in distances):
            yield f"no picture fits {sentence!r} well: these hits are only the least far from it"
