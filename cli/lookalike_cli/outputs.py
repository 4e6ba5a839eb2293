"""Replies as files and as the fields of JSON lines."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from lookalike.v1.collage_pb2 import Collage
from lookalike.v1.crop_pb2 import Crop
from lookalike.v1.mask_pb2 import Mask, MaskOptions
from lookalike.v1.palette_pb2 import Palette
from lookalike.v1.picture_pb2 import FORMAT_JPEG, FORMAT_PNG, FORMAT_WEBP, Image
from lookalike.v1.relations_pb2 import Relations
from lookalike_cli.inputs import Input
from lookalike_cli.reporting import box_fields
from lookalike_vision.errors import InvalidInputError

SUFFIXES = {FORMAT_JPEG: ".jpg", FORMAT_PNG: ".png", FORMAT_WEBP: ".webp"}
_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^[.-]')
_NAME_BYTES = 200


class OutputFolder:
    """Never writes over an input or one of this run's files. Those of an earlier run are replaced."""

    def __init__(self, folder: Path | None, inputs: Iterable[Input]) -> None:
        if folder and folder.exists() and not folder.is_dir():
            raise InvalidInputError(f"--out must be a folder, but {folder} is a file")
        self._folder = folder
        self._taken = {_identity(Path(one.name)) for one in inputs} - {None}
        self._numbers: dict[str, int] = {}

    def holds_input(self, path: Path) -> bool:
        return _identity(path) in self._taken

    def write(self, stem: str, label: str, image: Image) -> str | None:
        """The file's path, or None if there is no folder or no picture."""
        if self._folder is None or not image.data:
            return None
        self._folder.mkdir(parents=True, exist_ok=True)
        stem = _UNSAFE.sub("_", stem).encode(errors="replace")[:_NAME_BYTES].decode(errors="ignore")
        name = "-".join(filter(None, (stem, label)))
        while True:
            number = self._numbers[name] = self._numbers.get(name, 0) + 1
            path = self._folder / f"{name}{f'-{number}' if number > 1 else ''}{SUFFIXES[image.format]}"
            if not self.holds_input(path):
                break
        path.unlink(missing_ok=True)  # It may be a link to some other file.
        path.write_bytes(image.data)
        self._taken.add(_identity(path))
        return str(path)

    def crops(self, stem: str, shapes: Sequence[str], crops: Sequence[Crop]) -> list[dict[str, Any]]:
        labels = [shape.replace(":", "x") for shape in shapes] or ["crop"]
        return [
            {"box": box_fields(crop.box), "retained": round(crop.retained, 4)}
            | ({"frame": box_fields(crop.frame)} if crop.HasField("frame") else {})
            | {"file": self.write(stem, label, crop.image)}
            for crop, label in zip(crops, labels, strict=False)
        ]

    def mask(self, stem: str, options: MaskOptions, mask: Mask) -> dict[str, Any]:
        names = [
            MaskOptions.Output.Name(output).removeprefix("OUTPUT_").lower() for output in options.outputs
        ]
        files = {name: self.write(stem, name, image) for name, image in zip(names, mask.images, strict=False)}
        box = box_fields(mask.box) if mask.found else None
        return {"found": mask.found, "box": box, "file": next(iter(files.values()), None), "files": files}

    def relations(self, stem: str, found: Relations) -> dict[str, Any]:
        triples = [
            {"subject": _thing(one.subject), "predicate": one.predicate, "object": _thing(one.object)}
            | {"score": round(one.score, 4)}
            for one in found.relations
        ]
        objects = [_thing(thing) for thing in found.objects]
        return {
            "relations": triples,
            "objects": objects,
            "relations_file": self.write(stem, "relations", found.image),
        }


def palette_fields(palette: Palette) -> list[dict[str, Any]]:
    return [{"color": swatch.color, "share": round(swatch.share, 4)} for swatch in palette.swatches]


def collage_fields(collage: Collage, ids: Iterable[str], file: str | None) -> dict[str, Any]:
    tiles = [
        {"id": id, "box": box_fields(tile.box), "crop": box_fields(tile.crop)}
        | ({"error": tile.error.message} if tile.HasField("error") else {})
        for id, tile in zip(ids, collage.tiles, strict=True)
    ]
    return {"width": collage.width, "height": collage.height, "tiles": tiles, "file": file}


def _thing(thing: Relations.Thing) -> dict[str, Any]:
    return {"label": thing.label, "box": box_fields(thing.box), "score": round(thing.score, 4)}


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every spelling of a file's name, and every link to it."""
    if not os.path.exists(path):  # noqa: PTH110 - an id can be too long for a name, and Path raises for that
        return None
    status = path.stat()
    return status.st_dev, status.st_ino
