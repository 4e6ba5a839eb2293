"""Results as files and as the fields of JSON lines."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

import lookalike
from lookalike_cli.inputs import Input
from lookalike_cli.options import Format
from lookalike_core.errors import InvalidInputError

if TYPE_CHECKING:
    from lookalike.results.base import Drawable

_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^[.-]')
_EXTENSION = re.compile(r"(?<=.)\.[a-zA-Z][a-zA-Z0-9]{2,3}$")
_NAME_BYTES = 200


class OutputFolder:
    """Never writes over an input or one of this run's files. Those of an earlier run are replaced."""

    def __init__(self, folder: Path | None, inputs: Sequence[Input]) -> None:
        if folder and folder.exists() and not folder.is_dir():
            raise InvalidInputError(f"--out must be a folder, but {folder} is a file")
        self._folder = folder
        self._taken = {_identity(Path(one.name)) for one in inputs} - {None}
        self._numbers: dict[str, int] = {}
        self.stems = stems_of(inputs) if folder else dict.fromkeys(inputs, "")

    @property
    def has_written(self) -> bool:
        return bool(self._numbers)

    def holds_input(self, path: Path) -> bool:
        return _identity(path) in self._taken

    def write(self, stem: str, label: str, picture: "Drawable", format: Format) -> str | None:
        """The file's path, or None if there is no folder or no pixels came with the result."""
        if self._folder is None or not picture.is_drawn:
            return None
        stem = _UNSAFE.sub("_", stem).encode(errors="replace")[:_NAME_BYTES].decode(errors="ignore")
        name, suffix = f"{stem}-{label}", ".jpg" if format == "jpeg" else f".{format}"
        while True:
            number = self._numbers[name] = self._numbers.get(name, 0) + 1
            path = self._folder / f"{name}{f'-{number}' if number > 1 else ''}{suffix}"
            if not self.holds_input(path):
                break
        path.unlink(missing_ok=True)  # It may be a link to some other file.
        picture.save(path)
        self._taken.add(_identity(path))
        return str(path)

    def crops(
        self, stem: str, shapes: Sequence[str], crops: Iterable["lookalike.Crop"], format: Format
    ) -> list[dict[str, Any]]:
        labels = [shape.replace(":", "x") for shape in shapes] or ["crop"]
        return [
            {"box": crop.box._asdict(), "retained": round(crop.retained, 4)}
            | ({"frame": crop.frame._asdict()} if crop.frame else {})
            | {"file": self.write(stem, label, crop, format)}
            for crop, label in zip(crops, labels, strict=False)
        ]

    def mask(
        self, stem: str, outputs: Sequence[Any], mask: "lookalike.Mask", format: Format
    ) -> dict[str, Any]:
        files = {name: self.write(stem, name, mask.output(name), format) for name in outputs}
        return mask.to_dict() | {"file": next(iter(files.values()), None), "files": files}

    def relations(self, stem: str, found: "lookalike.Relations") -> dict[str, Any]:
        return {**_rounded(found.to_dict()), "relations_file": self.write(stem, "relations", found, "jpeg")}


def stems_of(inputs: Iterable[Input]) -> dict[Input, str]:
    """How each input's files start: its name, with as many folders as tell it from the others.

    An id that is no absolute path keeps all its folders, so that it gets the same name in every run.
    """
    parts = {one: PurePath(one.name).parts or (one.name,) for one in inputs}
    whole = {
        one
        for one in parts
        if one.kind != "image" and not (PurePath(one.name).is_absolute() or "://" in one.name)
    }
    stems: dict[Input, str] = {}
    for depth in range(1, max(map(len, parts.values()), default=0) + 1):
        tried = {
            one: _EXTENSION.sub("", "_".join(names if one in whole else names[-depth:]))
            for one, names in parts.items()
        }
        counts = Counter(stem.casefold() for stem in tried.values())
        stems = {one: stem for one, stem in tried.items() if counts[stem.casefold()] == 1} | stems
    # The rest differ only in their extension, or in their case.
    return {
        one: stems.get(one) or "_".join(names if one in whole else names[-1:]) for one, names in parts.items()
    }


def palette_fields(palette: "lookalike.Palette") -> list[dict[str, Any]]:
    return [{"color": color, "share": round(share, 4)} for color, share in palette]


def collage_fields(collage: "lookalike.Collage", ids: Iterable[str], file: str | None) -> dict[str, Any]:
    tiles = [
        {"id": id, "box": tile.box._asdict(), "crop": tile.crop._asdict()}
        | ({"error": tile.error} if tile.error else {})
        for id, tile in zip(ids, collage.tiles, strict=True)
    ]
    return {"width": collage.width, "height": collage.height, "tiles": tiles, "file": file}


def _rounded(fields: Any) -> Any:
    if isinstance(fields, dict):
        return {key: _rounded(value) for key, value in fields.items()}
    if isinstance(fields, list):
        return [_rounded(value) for value in fields]
    return round(fields, 4) if isinstance(fields, float) else fields


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every spelling of a file's name, and every link to it."""
    if not os.path.exists(path):  # noqa: PTH110 - an id can be too long for a name, and Path raises for that
        return None
    status = path.stat()
    return status.st_dev, status.st_ino
