"""What a build reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lookalike_indexer.metadata_files.catalog import BadRow
from lookalike_indexer.sources.walking import Failure
from lookalike_indexer.writing.commit import Status


class Unreachable(NamedTuple):
    """A folder whose records were not pruned, because its files may only be out of reach."""

    path: str
    records: int
    reason: str


@dataclass
class Summary:
    """The first five numbers count records."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    """Pruned, dropped from the metadata file, or merged into the record of the file that theirs replaced."""
    failed: list[Failure] = field(default_factory=list)
    moved: int = 0
    """Those of the updated records that followed their file to another path."""
    skipped: dict[str, int] = field(default_factory=dict)
    """The files that are no pictures, by extension, such as ``{".mp4": 12}``."""
    excluded: int = 0
    """The files and folders that ``exclude`` left out."""
    unlisted: int = 0
    """The pictures that ``only_listed`` left out."""
    unreachable: list[Unreachable] = field(default_factory=list)
    unused_rows: list[int] = field(default_factory=list)
    """The lines of the metadata file that fitted no picture, or not all that they name."""
    unused_name: str = ""
    """What the first of those names, for the warning."""
    bad_rows: list[BadRow] = field(default_factory=list)
    spared: int = 0
    """The records that ``only_listed`` would have removed, had every row fitted a picture."""
    overwritten: list[str] = field(default_factory=list)
    """The ids of the records that are left without a file, since one picture was moved over another."""
    inherited: dict[str, str] = field(default_factory=dict)
    """For each record that shows an edit of a pruned one's picture, the id whose fields it has gained."""
    encoding: str | None = None
    """That of the metadata file, if it was guessed and is not Unicode."""
    problems: list[str] = field(default_factory=list)
    """What has kept a watch from doing all of its work."""
    devices: dict[str, str] = field(default_factory=dict)
    """For each large network that described pictures, ``cpu`` or ``cuda``."""

    def as_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        optional = "problems", "inherited", "devices"
        plain = {name: value for name, value in vars(self).items() if value or name not in optional}
        del plain["unused_name"]
        for name in ("failed", "unreachable", "bad_rows"):
            plain[name] = [one._asdict() for one in plain[name]]
        return plain

    def warnings(self) -> list[str]:
        """A sentence for each thing that the user may want to put right."""
        lines = [*self.problems, *(f"{path}: {reason}" for path, reason in self.failed)]
        lines += [f"line {line} of the metadata is left out: {reason}" for line, reason in self.bad_rows]
        if rows := self.unused_rows:
            others = f", and so do {len(rows) - 1:,} more" if len(rows) > 1 else ""
            name = f" ({self.unused_name!r})" if self.unused_name else ""
            lines.append(f"line {rows[0]} of the metadata names no picture that was found{name}{others}")
        if self.spared:
            lines.append(
                f"nothing is removed until every row fits a picture, so {self.spared:,} unlisted records stay"
            )
        if self.encoding:
            lines.append(
                f"the metadata is not Unicode, and was read as {self.encoding}: if its letters are wrong,"
                " name its encoding with --encoding, or save it as UTF-8"
            )
        lines += [
            f"one picture was moved over another, which leaves {id!r} without a file until it is pruned"
            for id in self.overwritten
        ]
        lines += [
            f"{heir!r} looks like an edit of {id!r}, which is gone, and has its fields now"
            for heir, id in self.inherited.items()
        ]
        for path, records, reason in self.unreachable:
            lines.append(f"{path} may only be offline, so its records stay ({records:,}): {reason}")
        return lines

    def __str__(self) -> str:
        moved = f" ({self.moved:,} moved)" if self.moved else ""
        parts = [f"{self.added:,} added", f"{self.updated:,} updated{moved}", f"{self.unchanged:,} unchanged"]
        parts += [f"{self.removed:,} removed", f"{len(self.failed):,} failed"]
        if self.skipped:
            kinds = ", ".join(
                f"{count:,} {kind or 'without extension'}" for kind, count in self.skipped.items()
            )
            parts.append(f"{sum(self.skipped.values()):,} skipped ({kinds})")
        left_out = {"excluded": self.excluded, "not listed": self.unlisted}
        return ", ".join(parts + [f"{count:,} {name}" for name, count in left_out.items() if count])


class Tally:
    """Counts each record once in a summary, though a catalogue can have a build meet it at two files."""

    def __init__(self, summary: Summary, *, has_catalog: bool) -> None:
        self._summary = summary
        self._counted: dict[str, Status] | None = {} if has_catalog else None

    def count(self, ids: Sequence[str], status: Status) -> None:
        numbers, counted = vars(self._summary), self._counted
        if counted is None:
            numbers[status] += len(ids)
            return
        for id in ids:
            if (before := counted.get(id, "removed")) != "removed":  # After a removal, its id is another's.
                if before != "unchanged" and status != "removed":
                    continue
                numbers[before] -= 1
            counted[id] = status
            numbers[status] += 1
