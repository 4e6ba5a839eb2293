"""A search's replies as files, JSON and a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lookalike.v1.mask_pb2 import MaskOptions
from lookalike.v1.search_pb2 import Hit, SearchStreamResponse
from lookalike_cli import outputs
from lookalike_cli.contents import palette_text, relation_text
from lookalike_cli.inputs import NO_PICTURE, Input
from lookalike_cli.reporting import box_text, say, table, warn
from lookalike_client import plain_metadata


@dataclass(frozen=True)
class Results:
    folder: outputs.OutputFolder
    shapes: Sequence[str]
    masking: MaskOptions | None

    def fields(self, stem: str, replies: Sequence[SearchStreamResponse]) -> dict[str, Any]:
        """Writes the files too."""
        hits = [reply.hit for reply in replies if reply.HasField("hit")]
        result: dict[str, Any] = {
            "hits": [self._hit(f"{stem}-{rank:02}", hit) for rank, hit in enumerate(hits, 1)]
        }
        if len(replies) > len(hits):
            file = self.folder.write(stem, "collage", replies[-1].collage.image)
            result["collage"] = outputs.collage_fields(replies[-1].collage, (hit.id for hit in hits), file)
        return result

    def show(self, name: str, result: dict[str, Any]) -> None:
        about = "" if name == NO_PICTURE.name else f" for {name}"
        say(f"Hits{about}:" if result["hits"] else f"No hits{about}.")
        rows = [{"#": rank, **self._cells(hit)} for rank, hit in enumerate(result["hits"], 1)]
        if rows:
            header = [*sorted(rows, key=len)[-1]]
            table(header, ([row.get(column, "-") for column in header] for row in rows))
        parts = [*result["hits"], *result.get("collage", {}).get("tiles", ())]
        for error in dict.fromkeys(part["error"] for part in parts if "error" in part):
            warn(error)

    def _hit(self, start: str, hit: Hit) -> dict[str, Any]:
        stem = f"{start}-{Input(hit.id, True).stem}"
        fields = {
            "id": hit.id,
            "distance": hit.distance,
            "feature_distances": dict(sorted(hit.feature_distances.items())),
            "width": hit.width,
            "height": hit.height,
            "metadata": plain_metadata(hit.metadata),
            "crops": self.folder.crops(stem, self.shapes, hit.crops),
        }
        if self.masking and hit.HasField("mask"):
            fields["mask"] = self.folder.mask(stem, self.masking, hit.mask)
        if hit.HasField("palette"):
            fields["palette"] = outputs.palette_fields(hit.palette)
        if hit.HasField("relations"):
            fields |= self.folder.relations(stem, hit.relations)
        if hit.HasField("error"):
            fields["error"] = hit.error.message
        return fields

    def _cells(self, hit: dict[str, Any]) -> dict[str, str]:
        cells = {"distance": f"{hit['distance']:.4f}", "size": f"{hit['width']}x{hit['height']}"}
        cells |= {
            shape: box_text(crop["box"]) for shape, crop in zip(self.shapes, hit["crops"], strict=False)
        }
        if "mask" in hit:
            cells["people"] = "yes" if hit["mask"]["found"] else "no"
        if "palette" in hit:
            cells["palette"] = palette_text(hit["palette"])
        if "relations" in hit:
            cells["relationships"] = ", ".join(map(relation_text, hit["relations"][:2]))
        return cells | {"id": hit["id"]}
