"""The rules that say which of two copies to keep, and whether the other can go without loss."""

import math
from collections.abc import Iterator
from typing import Any

from lookalike_indexer.copies.candidates import Candidate, has_file
from lookalike_indexer.sources import remote
from lookalike_vision.copies.comparing import Verdict

IDENTICAL = Verdict(how=(), excess=0)
"""The verdict on files that are byte for byte the same."""


def merits(file: Candidate, verdict: Verdict) -> Iterator[tuple[Any, str]]:
    """Its value under each rule in turn, with the rule's reason. The higher value is better."""
    record, header, how = file.record, file.header, verdict.how
    has_time = record.path and not remote.is_url(record.path)
    age = (1, -record.modified_ns) if has_time else (0, 0)
    yield has_file(record), "the index holds its file"
    yield verdict.enlarged and -math.prod(record.size), "the larger picture was enlarged from it"
    yield (max(record.size), record.width != record.height, min(record.size)), "it has the most pixels"
    yield not header.is_cut_off, "it is whole, and another is cut off"
    yield "profile" in how and header.has_profile, "it has its colour profile"
    if not {"recompressed", "resized", "mirrored", "turned"} & set(how):
        yield len(file.extras), "it has the most tags, fields and companion files"
        yield not header.lossless, "the others were made from it"
        yield (age, -len(record.path or b"")), "it came first"
        return
    yield header.has_camera, "it has the camera's tags"
    yield header.has_camera and header.format == "heif", "it is the camera's original"
    yield verdict.inflated and -record.file_bytes, "the larger file was saved from it"
    if "recompressed" not in how:
        yield age, "it came first"
    yield header.lossless, "it is stored without loss"
    yield record.file_bytes, "it is the largest file"


def reason_to_prefer(file: Candidate, other: Candidate, verdict: Verdict) -> str | None:
    """The first rule that tells them apart, if it is in favour of ``file``."""
    for (own, reason), (others, _) in zip(merits(file, verdict), merits(other, verdict), strict=True):
        if own != others:
            return reason if own > others else None
    return None


def losses(file: Candidate, kept: Candidate, verdict: Verdict) -> list[str]:
    """What it has that the kept file lacks, as phrases for people."""
    lost = sorted({extra.name for extra in file.extras - kept.extras})
    if "profile" in verdict.how and file.header.has_profile:
        lost.append("a colour profile")
    is_smaller = math.prod(file.record.size) < math.prod(kept.record.size)
    if verdict.illegible and is_smaller:
        lost.append("print too small to tell which page it shows")
    if verdict.enlarged and is_smaller:
        lost.append("the picture as it was before it was enlarged")
    (short, long), (kept_short, kept_long) = sorted(file.record.size), sorted(kept.record.size)
    # An enlargement stays too: a soft original can pass for one, and must not be lost.
    # Of a square and an oblong, the square is taken for the squashed one, as the inputs of models are.
    if kept_short == kept_long and long - short > 1:
        lost.append("proportions that are not squashed to a square")
    elif long > kept_long or short > kept_short * (2 if short == long else 1):
        lost.append("more pixels along one side")
    return lost
