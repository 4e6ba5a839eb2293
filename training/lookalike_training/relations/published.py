"""VRD and V-COCO as they are published. Their photos may lie anywhere below the labels' folder."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from lookalike_core.errors import InvalidInputError
from lookalike_training.relations.records import Labelled, Line, Record, record_of
from lookalike_training.relations.words import COCO
from lookalike_vision.decoding import measure

_TOOLS = {"hit instr": "hit with", "eat instr": "eat with", "cut instr": "cut with"}


def read_published(path: Path) -> list[Record]:
    """The labels give no sizes, so those without their photo are left out."""
    photos = {
        name: Path(folder, name)
        for folder, _, names in os.walk(path.parent, followlinks=True)
        for name in names
    }
    try:
        content = msgspec.json.decode(path.read_bytes())
        labelled = list(_vcoco(content) if "action_to_object" in content else _vrd(content, path.parent))
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InvalidInputError(
            f"{path} is neither VRD's annotations_train.json nor instances_vcoco_trainval.json: {error!r}"
        ) from error
    records = [
        record_of(Line(*measure(photos[name]), triples, name), photos[name].parent)
        for name, triples in labelled
        if triples and name in photos
    ]
    if not records:
        raise InvalidInputError(f"none of the photos that {path} names is below {path.parent}")
    return records


def _vrd(content: Any, folder: Path) -> Iterator[tuple[str, list[Labelled]]]:
    objects, predicates = (
        msgspec.json.decode((folder / f"{name}.json").read_bytes()) for name in ("objects", "predicates")
    )

    def labelled(triple: Any) -> Labelled:
        ends = triple["subject"], triple["object"]
        subject, target = (objects[end["category"]] for end in ends)
        first, second = (
            (left, top, right, bottom) for top, bottom, left, right in (end["bbox"] for end in ends)
        )
        return Labelled(subject, predicates[triple["predicate"]], target, first, second)

    return ((name, list(map(labelled, triples))) for name, triples in content.items())


def _vcoco(content: Any) -> Iterator[tuple[str, list[Labelled]]]:
    """Frederic Zhang's conversion, which counts COCO's 80 classes from 1."""
    objects = msgspec.json.decode(COCO.read_bytes())["objects"]
    verbs = [_TOOLS.get(name, name.split()[0].replace("_", " ")) for name in content["classes"]]
    for entry in content["annotations"]:
        rows = zip(entry["actions"], entry["objects"], entry["boxes_h"], entry["boxes_o"], strict=True)
        yield (
            entry["file_name"],
            [
                Labelled("person", verbs[verb], objects[int(label) - 1]["name"], tuple(person), tuple(box))
                for verb, label, person, box in rows
            ],
        )
