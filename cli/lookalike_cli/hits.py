"""A search's replies as files, JSON and a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import lookalike
from lookalike_cli import outputs
from lookalike_cli.contents import palette_text, relation_text, show_text
from lookalike_cli.inputs import NO_PICTURE, Input
from lookalike_cli.reporting import box_text, say, table, warn

_NAME_LENGTH = 40


@dataclass(frozen=True)
class Results:
    folder: outputs.OutputFolder
    shapes: Sequence[str]
    masked: str
    """What the masks are of."""

    def fields(self, stem: str, found: "lookalike.SearchResult") -> dict[str, Any]:
        """Writes the files too."""
        result = self._listed(stem, found)
        if found.objects:
            result["objects"] = [
                {"box": one.box._asdict(), "kind": one.kind} | self._listed(f"{stem}-object{number}", one)
                for number, one in enumerate(found.objects, 1)
            ]
        return result | ({"notices": found.notices} if found.notices else {})

    def _listed(self, stem: str, found: "lookalike.SearchResult | lookalike.ObjectHits") -> dict[str, Any]:
        names = outputs.stems_of(Input(hit.id, "id") for hit in found)
        hits = [
            self._hit(f"{stem}-{rank:02}-{names[Input(hit.id, 'id')]}", hit)
            for rank, hit in enumerate(found, 1)
        ]
        result: dict[str, Any] = {"hits": hits}
        if found.collage:
            file = self.folder.write(stem, "collage", found.collage, "jpeg")
            result["collage"] = outputs.collage_fields(found.collage, (hit.id for hit in found), file)
        return result

    def show(self, name: str, result: dict[str, Any]) -> None:
        if objects := result.get("objects"):
            for one in objects:
                part = "whole" if one["kind"] == "whole" else f"{one['kind']} at {box_text(one['box'])}"
                self.show(f"the {part} of {name}", one)
            return
        about = "" if name == NO_PICTURE.name else f" for {name}"
        say(f"Hits{about}:" if result["hits"] else f"No hits{about}.")
        rows = [{"#": rank, **self._cells(hit)} for rank, hit in enumerate(result["hits"], 1)]
        if rows:
            header = [*dict.fromkeys(column for row in rows for column in row if column != "id"), "id"]
            table(header, ([row.get(column, "-") for column in header] for row in rows))
        for hit in result["hits"]:
            if hit.get("ocr", {}).get("lines"):
                show_text(hit["id"], hit["ocr"])
        parts = [*result["hits"], *result.get("collage", {}).get("tiles", ())]
        for error in dict.fromkeys(part["error"] for part in parts if "error" in part):
            warn(error)

    def _hit(self, stem: str, hit: "lookalike.Hit") -> dict[str, Any]:
        fields = hit.to_dict() | {"crops": self.folder.crops(stem, self.shapes, hit.crops, "jpeg")}
        if hit.mask:
            drawn = ["alpha"] if hit.mask.output("alpha").is_drawn else []
            fields["mask"] = self.folder.mask(stem, drawn, hit.mask, "png")
        if hit.palette is not None:
            fields["palette"] = outputs.palette_fields(hit.palette)
        if hit.relations:
            fields |= self.folder.relations(stem, hit.relations)
        return fields

    def _cells(self, hit: dict[str, Any]) -> dict[str, str]:
        size = f"{hit['width']}x{hit['height']}" if hit["width"] else "no picture"
        cells = {"distance": f"{hit['distance']:.4f}", "size": size}
        if "box" in hit:
            cells["box"] = box_text(hit["box"])
        cells |= {
            shape: box_text(crop["box"]) for shape, crop in zip(self.shapes, hit["crops"], strict=False)
        }
        if "mask" in hit:
            cells[self.masked] = "yes" if hit["mask"]["found"] else "no"
        if "palette" in hit:
            cells["palette"] = palette_text(hit["palette"])
        if "relations" in hit:
            cells["relationships"] = ", ".join(map(relation_text, hit["relations"][:2]))
        if name := hit["metadata"].get("name") or hit["metadata"].get("title"):  # An id may say little.
            cells["name"] = str(name)[:_NAME_LENGTH]
        if line := hit.get("line"):
            cells["line"] = f"{line['text']} at {box_text(line['box'])}"
        return cells | {"id": f"{hit['id']} (by {hit['photo']})" if "photo" in hit else hit["id"]}
