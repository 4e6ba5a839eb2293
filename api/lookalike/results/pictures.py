"""The results of the calls on single pictures, and collages."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, TypeAlias, TypeVar

from google.protobuf.message import Message

from lookalike.inputs import enum
from lookalike.results.base import Box, Draw, Drawable, box_of, strip
from lookalike.session import Session
from lookalike.v1 import collage_pb2, crop_pb2, mask_pb2, palette_pb2, picture_pb2, relations_pb2
from lookalike_core.checking import checked

if TYPE_CHECKING:
    import PIL.Image

MaskOutput: TypeAlias = Literal[
    "alpha", "mask", "trimap", "cutout", "blur", "grey", "color", "picture", "packshot"
]
_Message = TypeVar("_Message", bound=Message)


def replaced(message: _Message, **fields: Any) -> _Message:
    """A copy of a message in which the fields that are not None are replaced."""
    copy = type(message)()
    copy.CopyFrom(message)
    given = {name: value for name, value in fields.items() if value is not None}
    for name in given:
        copy.ClearField(name)
    copy.MergeFrom(type(message)(**given))
    return copy


class Crop(Drawable):
    """``box`` is the part that is shown, and ``retained`` the share of attention inside it.

    ``frame`` is the box with its padding, or None where there is none.
    """

    _FIELDS: ClassVar[tuple[str, ...]] = ("box", "retained", "frame")

    def __init__(
        self,
        session: Session,
        source: picture_pb2.Source,
        options: crop_pb2.CropOptions,
        place: int,
        message: crop_pb2.Crop,
    ) -> None:
        def draw(format: str | None, long_side: int | None) -> picture_pb2.Image:
            shapes = [replaced(shape) for shape in options.shapes[place : place + 1]]
            for shape in shapes if long_side else ():
                shape.width, shape.height = shape.width or shape.size.width, shape.height or shape.size.height
                shape.ClearField("size")
            asked = replaced(options, shapes=shapes, format=session.format(format), long_side=long_side)
            return session.client.crop(source, asked).crops[0].image

        super().__init__(draw, message.image)
        self.box = box_of(message.box)
        self.retained = message.retained
        self.frame = box_of(message.frame) if message.HasField("frame") else None


class Crops(Crop):
    """A picture's crops, one for each shape. It also acts as the first of them, for a call with one shape."""

    _FIELDS = ("width", "height", "crops")

    def __init__(
        self,
        session: Session,
        source: picture_pb2.Source,
        options: crop_pb2.CropOptions,
        reply: crop_pb2.CropResponse,
    ) -> None:
        super().__init__(session, source, options, 0, reply.crops[0])
        self.crops = [Crop(session, source, options, *one) for one in enumerate(reply.crops)]
        self.width, self.height = reply.width, reply.height

    def __getitem__(self, place: int) -> Crop:
        return self.crops[place]

    def __iter__(self) -> Iterator[Crop]:
        return iter(self.crops)

    def __len__(self) -> int:
        return len(self.crops)

    def _repr_html_(self) -> str:
        return strip((crop, f"{crop.box.width} x {crop.box.height}") for crop in self)


class Mask(Drawable):
    """Whether anything was ``found``, and the ``box`` around it or None.

    ``image`` is the picture on its new background, or the packshot. Without either it is the cut-out.
    """

    _FIELDS = ("found", "box")

    def __init__(
        self,
        session: Session,
        source: picture_pb2.Source,
        options: mask_pb2.MaskOptions,
        message: mask_pb2.Mask,
        main: MaskOutput = "cutout",
    ) -> None:
        self._session, self._source, self._options = session, source, options
        self._images = dict(zip(options.outputs, message.images, strict=False))
        self._outputs: dict[str, Drawable] = {}
        shown = self.output(main)
        super().__init__(shown._draw, shown._received)
        self.found = message.found
        self.box = box_of(message.box) if message.found else None

    @checked
    def output(self, name: MaskOutput) -> Drawable:
        """One of its pictures, to ``save`` or ``encode``."""
        session, source, options = self._session, self._source, self._options
        number: Any = mask_pb2.MaskOptions.Output.Value(enum("output", name))

        def draw(format: str | None, long_side: int | None) -> picture_pb2.Image:
            asked = replaced(options, outputs=[number], format=session.format(format), long_side=long_side)
            return session.client.mask(source, asked).images[0]

        return self._outputs.setdefault(name, Drawable(draw, self._images.get(number)))

    @property
    def cutout(self) -> "PIL.Image.Image":
        """RGBA, with a transparent background."""
        return self.output("cutout").image

    @property
    def alpha(self) -> "PIL.Image.Image":
        """Grey: how much of each pixel belongs to what was found."""
        return self.output("alpha").image

    @property
    def mask(self) -> "PIL.Image.Image":
        """The alpha, cut at a half."""
        return self.output("mask").image

    @property
    def trimap(self) -> "PIL.Image.Image":
        """The mask, with 128 near its outline."""
        return self.output("trimap").image


class Tile(NamedTuple):
    id: str
    """Empty for a picture that was sent."""
    box: Box
    """On the canvas."""
    crop: Box
    """The part of the picture that fills the box."""
    error: str | None
    """Why a stored picture is missing from the canvas."""


class Collage(Drawable):
    """A canvas of ``width`` by ``height``, with one of its ``tiles`` for each picture, in order."""

    _FIELDS = ("width", "height", "tiles")
    _PREVIEW_SIDE = 1_000

    def __init__(
        self, session: Session, request: collage_pb2.CollageRequest, message: collage_pb2.Collage
    ) -> None:
        def draw(format: str | None, _: int | None) -> picture_pb2.Image:
            asked = replaced(request, options=replaced(request.options, format=session.format(format)))
            image: picture_pb2.Image = session.client.call("Collage", asked).image
            return image

        super().__init__(draw, message.image)
        self.width, self.height = message.width, message.height
        self.tiles = [
            Tile(tile.id, box_of(tile.box), box_of(tile.crop), tile.error.message or None)
            for tile in message.tiles
        ]


class Saliency(Drawable):
    """Where people look in a picture of ``width`` by ``height``, and its ``faces``, the largest first."""

    _FIELDS = ("width", "height", "faces")

    def __init__(
        self, session: Session, request: crop_pb2.SaliencyRequest, reply: crop_pb2.SaliencyResponse
    ) -> None:
        def draw(format: str | None, long_side: int | None) -> picture_pb2.Image:
            asked = replaced(request, format=session.format(format), long_side=long_side)
            image: picture_pb2.Image = session.client.call("Saliency", asked).image
            return image

        super().__init__(draw, reply.image)
        self.width, self.height = reply.width, reply.height
        self.faces = [box_of(face) for face in reply.faces]


class Swatch(NamedTuple):
    color: str
    """Such as "#c0392b"."""
    share: float


class Palette(list[Swatch]):
    """Dominant colours, the commonest first."""

    @classmethod
    def of(cls, message: palette_pb2.Palette) -> "Palette":
        return cls(Swatch(one.color, one.share) for one in message.swatches)

    def _repr_html_(self) -> str:
        cells = (
            f'<div style="flex:{share:f};background:#{int(color[1:], 16):06x}"></div>'
            for color, share in self
        )
        return f'<div style="display:flex;width:320px;height:48px">{"".join(cells)}</div>'


class Label(NamedTuple):
    label: str
    score: float
    """Its share among the labels, which add up to 1 even where none fits."""
    probability: float
    """The model's chance that it fits, whatever the other labels are."""


class Thing(NamedTuple):
    label: str
    box: Box
    score: float


class Relation(NamedTuple):
    subject: Thing
    predicate: str
    object: Thing
    score: float


class Relations(Drawable):
    """The ``objects`` in a picture and the ``relations`` between them. ``image`` draws them over it."""

    _FIELDS = ("relations", "objects")

    def __init__(
        self, session: Session, request: relations_pb2.RelationsRequest, message: relations_pb2.Relations
    ) -> None:
        def draw(format: str | None, long_side: int | None) -> picture_pb2.Image:
            asked = replaced(request.options, format=session.format(format), long_side=long_side)
            return session.client.relations(request.source, asked).image

        super().__init__(draw, message.image)
        self.objects = [_thing(one) for one in message.objects]
        self.relations = [
            Relation(_thing(one.subject), one.predicate, _thing(one.object), one.score)
            for one in message.relations
        ]


def whole_picture(session: Session, id: str, width: int, height: int) -> Draw:
    """Draws a stored picture as the centre crop of its own shape, which leaves nothing out."""

    def draw(format: str | None, long_side: int | None) -> picture_pb2.Image:
        options = crop_pb2.CropOptions(
            shapes=[crop_pb2.CropOptions.Shape(width=width, height=height)],
            method=crop_pb2.CropOptions.METHOD_CENTER,
            format=session.format(format),
            long_side=long_side or 0,
        )
        return session.client.crop(picture_pb2.Source(id=id), options).crops[0].image

    return draw


def _thing(message: relations_pb2.Relations.Thing) -> Thing:
    return Thing(message.label, box_of(message.box), message.score)
