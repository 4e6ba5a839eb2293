"""What a build reports."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lookalike_indexer.metadata_files.catalog import BadRow
from lookalike_indexer.sources.walking import Failure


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
    """Pruned, dropped from the metadata file, or overwritten by another indexed picture."""
    failed: list[Failure] = field(default_factory=list)

    # Apart from the fields above, because the command line prints all of ``vars(summary)`` as numbers.
    __slots__ = (
        "__dict__",
        "bad_rows",
        "excluded",
        "moved",
        "skipped",
        "unlisted",
        "unreachable",
        "unused_rows",
    )

    def __post_init__(self) -> None:
        self.moved = self.excluded = self.unlisted = 0
        self.skipped: dict[str, int] = {}
        self.unreachable: list[Unreachable] = []
        self.unused_rows: list[int] = []
        self.bad_rows: list[BadRow] = []

    def as_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        listed: dict[str, list[Any]] = {
            "failed": self.failed,
            "unreachable": self.unreachable,
            "bad_rows": self.bad_rows,
        }
        return (
            vars(self)
            | {name: getattr(self, name) for name in self.__slots__[1:]}
            | {name: [one._asdict() for one in items] for name, items in listed.items()}
        )

    def warnings(self) -> list[str]:
        """A sentence for each thing that the user may want to put right."""
        lines = [f"{path}: {reason}" for path, reason in self.failed]
        lines += [f"line {line} of the metadata is left out: {reason}" for line, reason in self.bad_rows]
        if rows := self.unused_rows:
            lines.append(f"{len(rows):,} rows of the metadata fit no picture, the first on line {rows[0]}")
        for path, records, reason in self.unreachable:
            lines.append(f"{records:,} records below {path} are kept, since it may only be offline: {reason}")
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
