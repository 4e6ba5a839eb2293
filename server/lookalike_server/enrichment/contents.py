"""What is in a picture: its colours and its relationships."""

from lookalike.v1 import palette_pb2, relations_pb2
from lookalike_indexer import limits
from lookalike_indexer.schema.columns import RECIPES, RELATIONS
from lookalike_server.enrichment.subjects import Subject
from lookalike_server.messages import parsing, replies
from lookalike_vision import decoding, palette, relations
from lookalike_vision.geometry import Size
from lookalike_vision.limits import require_between


def colors(subject: Subject, count: int) -> palette_pb2.Palette:
    found = palette.dominant_colors(decoding.preview(subject.data()), count or 5)
    return palette_pb2.Palette(
        swatches=[palette_pb2.Swatch(color=f"#{bytes(rgb).hex()}", share=share) for rgb, share in found]
    )


class Relater:
    def __init__(self, options: relations_pb2.RelationsOptions) -> None:
        self._k = options.k or 10
        require_between("the number of relationships", self._k, 1, limits.HITS)
        self._box = parsing.box(options.subject) if options.HasField("subject") else None
        self._format = parsing.image_format(options.format)
        self._long_side = options.long_side or None

    def describe(self, subject: Subject) -> relations_pb2.Relations:
        found, size = self._found(subject), subject.size
        reply = relations_pb2.Relations(objects=[_thing(thing, size) for thing in found.objects])
        for one in found.triples[: self._k]:
            first, second = _thing(one.subject, size), _thing(one.object, size)
            reply.relations.add(predicate=one.predicate, score=one.score, subject=first, object=second)
        if self._format:
            drawn = relations.draw(decoding.decode(subject.data(), self._long_side).pixels, found, self._k)
            reply.image.CopyFrom(replies.encoded(drawn, self._format))
        return reply

    def _found(self, subject: Subject) -> relations.Relations:
        if self._box is None and (stored := subject.stored(RELATIONS)):
            return relations.Relations.from_bytes(stored)
        picture = decoding.preview(subject.data(), None, relations.RELATIONS_SIDE)
        edges = self._box and relations.edges_of(self._box, picture.size)
        return relations.detect(subject.models.including(RECIPES[RELATIONS].models), picture.pixels, edges)


def _thing(thing: relations.Thing, size: Size) -> relations_pb2.Relations.Thing:
    return relations_pb2.Relations.Thing(
        label=thing.label, box=replies.box(thing.box_in(size)), score=thing.score
    )
