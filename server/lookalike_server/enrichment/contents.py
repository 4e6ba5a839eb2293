"""What is in a picture: its colours, the labels that fit it, its text and its relationships."""

from collections.abc import Sequence

from lookalike.v1 import ocr_pb2, palette_pb2, relations_pb2, tag_pb2
from lookalike_core.limits import LABELS, require_between
from lookalike_indexer import limits
from lookalike_indexer.schema.columns import OCR, RECIPES, RELATIONS
from lookalike_server import memory
from lookalike_server.enrichment import drawing
from lookalike_server.enrichment.pictures import SourcePicture
from lookalike_server.messages import parsing, replies
from lookalike_vision import decoding, ocr, palette, relations
from lookalike_vision.features import TEXT_FEATURE, Bins, ImageContext
from lookalike_vision.geometry import Size


def colors(picture: SourcePicture, count: int) -> palette_pb2.Palette:
    found = palette.dominant_colors(decoding.preview(picture.data()), count or 5)
    return palette_pb2.Palette(
        swatches=[palette_pb2.Swatch(color=f"#{bytes(rgb).hex()}", share=share) for rgb, share in found]
    )


def tags(picture: SourcePicture, labels: Sequence[str]) -> tag_pb2.TagResponse:
    require_between("the number of labels", len(labels), 1, LABELS)
    models = picture.models.including(TEXT_FEATURE.models)
    if (vector := picture.vector(TEXT_FEATURE.name)) is None:
        vector = TEXT_FEATURE.describe(ImageContext.of(picture.data(), Bins(), models))
    reply = tag_pb2.TagResponse()
    assert TEXT_FEATURE.text
    for one in TEXT_FEATURE.text.score_labels(models, vector, list(labels)):
        reply.labels.add(label=one.label, score=one.score, probability=one.probability)
    return reply


def text(picture: SourcePicture) -> ocr_pb2.PictureText:
    if stored := picture.stored(OCR):
        found = ocr.Text.from_bytes(stored)
    else:
        data, models = picture.data(), picture.models.including(ocr.MODELS)
        with drawing.reserve_memory(data, picture.size.within(ocr.long_side(picture.size))):
            found = ocr.read(models, data)
    reply = ocr_pb2.PictureText(lines=map(replies.text_line, found.lines), truncated=found.truncated)
    memory.add_to_reply(reply.ByteSize())
    return reply


class Relater:
    def __init__(self, options: relations_pb2.RelationsOptions) -> None:
        self._k = options.k or 10
        require_between("the number of relationships", self._k, 1, limits.HITS)
        self._box = parsing.box(options.subject) if options.HasField("subject") else None
        self._format = parsing.image_format(options.format)
        self._long_side = options.long_side or None

    def describe(self, picture: SourcePicture) -> relations_pb2.Relations:
        found, size = self._found(picture), picture.size
        reply = relations_pb2.Relations(objects=[_thing(thing, size) for thing in found.objects])
        for one in found.triples[: self._k]:
            first, second = _thing(one.subject, size), _thing(one.object, size)
            reply.relations.add(predicate=one.predicate, score=one.score, subject=first, object=second)
        if self._format:
            with drawing.reserve_memory(data := picture.data(), size.within(self._long_side or max(size))):
                drawn = relations.draw(decoding.decode(data, self._long_side).pixels, found, self._k)
                reply.image.CopyFrom(replies.encoded(drawn, self._format))
        memory.add_to_reply(reply.ByteSize())
        return reply

    def _found(self, picture: SourcePicture) -> relations.Relations:
        if self._box is None and (stored := picture.stored(RELATIONS)):
            return relations.Relations.from_bytes(stored)
        preview = decoding.preview(picture.data(), None, relations.RELATIONS_SIDE)
        subject_box = self._box and self._box.to_relative(preview.size)
        return relations.detect(
            picture.models.including(RECIPES[RELATIONS].models), preview.pixels, subject_box
        )


def _thing(thing: relations.Thing, size: Size) -> relations_pb2.Relations.Thing:
    return relations_pb2.Relations.Thing(
        label=thing.label, box=replies.box(thing.box_in(size)), score=thing.score
    )
