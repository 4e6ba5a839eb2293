"""The indexer's summaries as the reports that callers get."""

from collections.abc import Mapping

from lookalike.results.reports import BuildReport, Refusal, WriteReport
from lookalike_indexer.building import Summary
from lookalike_indexer.configuring.reconfiguring import Reconfigured
from lookalike_indexer.writing.upserts import Upserted

_OTHER_QUALITY = (
    "This index is fast. `--quality best` finds far more, also by sentences and inside pictures:"
    " it downloads 1.5 GB once, and takes about 20 times as long"
)


def write_report(done: Upserted) -> WriteReport:
    return WriteReport(
        done.added, done.updated + done.unchanged, [Refusal(*one) for one in done.failed], done.notices
    )


def build_report(
    summary: Summary | None,
    changed: Reconfigured | None,
    *,
    suggests_best: bool = False,
    devices: Mapping[str, str] | None = None,
) -> BuildReport:
    """``summary`` is None where no files were named, and ``changed`` where no feature was to change.

    ``devices`` tells where each large network runs.
    """
    lines = [str(summary)] if summary else []
    summary = summary or Summary()
    if devices and (summary.added or summary.updated or (changed and changed.described)):
        summary.devices = dict(devices)
        lines.append(f"Networks: {', '.join(f'{name} on {device}' for name, device in devices.items())}")
    if suggests_best and summary.added:
        lines.append(_OTHER_QUALITY)
    if changed is None:
        return BuildReport(summary.as_dict(), lines, summary.warnings())
    summary.failed += changed.failed
    warnings = [*summary.warnings(), *(f"{one[0].upper()}{one[1:]}." for one in changed.notices)]
    if changed.is_withheld:
        warnings.append(
            "The features stay as they were, since most pictures can't be read. The work so far is kept."
        )
    elif changed.failed:
        warnings.append(
            "The pictures that can't be read are found only by the features that have not changed."
            " They get the others when they are indexed or uploaded again."
        )
    for verb, names in (("Added", changed.added), ("Recomputed", changed.recomputed)):
        lines += [f"{verb} {', '.join(names)} for {changed.described:,} pictures"] if names else []
    if changed.failed:
        lines.append(f"{len(changed.failed):,} stored pictures could not be read")
    if changed.ranking:
        weights = ", ".join(f"{name}={weight:g}" for name, weight in changed.ranking.items())
        lines.append(f"The default ranking is now {weights}")
    features = {key: getattr(changed, key) for key in ("added", "recomputed", "described", "ranking")}
    details = summary.as_dict() | ({"features": features} if any(features.values()) else {})
    return BuildReport(details, lines or ["The features are up to date"], warnings)
