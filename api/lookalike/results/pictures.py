"""The results of the calls on single pictures, and collages."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, TypeAlias

from lookalike.inputs import enum
from lookalike.results.base import Box, Drawable, box_of, strip
from lookalike.session import Session
from lookalike.v1 import collage_pb2, crop_pb2, mask_pb2, palette_pb2, picture_pb2, relations_pb2
from lookalike_core.checking import checked

if TYPE_CHECKING:
    import PIL.Image

MaskOutput: TypeAlias = Literal[
    "alpha", "mask", "trimap", "cutout", "blur", "grey", "color", "picture", "packshot"
]
_Images: TypeAlias = dict[Any, picture_pb2.Image]


class Crop(Drawable):
    """``box`` is the part that is shown, and ``retained`` the share of attention inside it.

    ``frame`` is the box with its padding, or None where there is none.
    """

    _FIELDS: ClassVar[tuple[str, ...]] = ("box", "retained", "frame")

    box: Box
    retained: float
    frame: Box | None

    def __init__(
        self, session: Session, request: crop_pb2.CropRequest, place: int, message: crop_pb2.Crop
    ) -> None:
        super().__init__(session, request, message.image)
        self._place = place
        self.box = box_of(message.box)
        self.retained = message.retained
        self.frame = box_of(message.frame) if message.HasField("frame") else None

    def _drawing_request(self, long_side: int | None) -> Any:
        request = super()._drawing_request(long_side)
        shapes = request.options.shapes
        del shapes[self._place + 1 :], shapes[: self._place]
        for shape in shapes if long_side else ():  # An exact size would override the long side.
            shape.width, shape.height = shape.width or shape.size.width, shape.height or shape.size.height
            shape.ClearField("size")
        return request


class Crops(Crop):
    """A picture's crops, one for each shape. It also acts as the first of them, for a call with one shape."""

    _FIELDS = ("width", "height", "crops")

    width: int
    height: int
    crops: list[Crop]

    def __init__(self, session: Session, request: crop_pb2.CropRequest, reply: crop_pb2.CropResponse) -> None:
        super().__init__(session, request, 0, reply.crops[0])
        self.crops = [Crop(session, request, *one) for one in enumerate(reply.crops)]
        self.width, self.height = reply.width, reply.height

    def __getitem__(self, place: int) -> Crop:
        return self.crops[place]

    def __iter__(self) -> Iterator[Crop]:
        return iter(self.crops)

    def __len__(self) -> int:
        return len(self.crops)

    def _repr_html_(self) -> str:
        return strip((crop, f"{crop.box.width} x {crop.box.height}") for crop in self)


class _MaskPicture(Drawable):
    """One of a mask's outputs."""

    def __init__(
        self, session: Session, request: mask_pb2.MaskRequest, images: _Images, name: MaskOutput
    ) -> None:
        self._output = mask_pb2.MaskOptions.Output.Value(enum("output", name))
        super().__init__(session, request, images.get(self._output))

    def _drawing_request(self, long_side: int | None) -> Any:
        request = super()._drawing_request(long_side)
        request.options.outputs[:] = [self._output]
        return request

    def _image_in(self, reply: Any) -> picture_pb2.Image:
        image: picture_pb2.Image = reply.images[0]
        return image


class Mask(_MaskPicture):
    """Whether anything was ``found``, the ``box`` around it or None, and the mask's ``confidence``.

    ``confidence`` runs from 0 to 1, and is 0 if nothing was found. A mask under 0.5 is worth a review.
    ``image`` is the picture on its new background, or the packshot. Without either it is the cut-out.
    """

    _FIELDS = ("found", "box", "confidence")

    found: bool
    box: Box | None
    confidence: float

    def __init__(
        self,
        session: Session,
        request: mask_pb2.MaskRequest,
        message: mask_pb2.Mask,
        main: MaskOutput = "cutout",
    ) -> None:
        self._images = dict(zip(request.options.outputs, message.images, strict=False))
        self._outputs: dict[str, Drawable] = {}
        super().__init__(session, request, self._images, main)
        self.found, self.confidence = message.found, message.confidence
        self.box = box_of(message.box) if message.found else None

    @property
    def received(self) -> dict[str, bytes]:
        """The files of the ``outputs`` that came with the reply, by name."""
        names = mask_pb2.MaskOptions.Output.Name
        return {names(one).removeprefix("OUTPUT_").lower(): image.data for one, image in self._images.items()}

    @checked
    def output(self, name: MaskOutput) -> Drawable:
        """One of its pictures, to ``save`` or ``encode``."""
        return self._outputs.setdefault(name, _MaskPicture(self._session, self._request, self._images, name))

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

    width: int
    height: int
    tiles: list[Tile]

    def __init__(
        self, session: Session, request: collage_pb2.CollageRequest, message: collage_pb2.Collage
    ) -> None:
        super().__init__(session, request, message.image)
        self.width, self.height = message.width, message.height
        self.tiles = [
            Tile(tile.id, box_of(tile.box), box_of(tile.crop), tile.error.message or None)
            for tile in message.tiles
        ]


class Saliency(Drawable):
    """Where people look in a picture of ``width`` by ``height``, and its ``faces``, the largest first."""

    _FIELDS = ("width", "height", "faces")

    width: int
    height: int
    faces: list[Box]

    def __init__(
        self, session: Session, request: crop_pb2.SaliencyRequest, reply: crop_pb2.SaliencyResponse
    ) -> None:
        super().__init__(session, request, reply.image)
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

    relations: list[Relation]
    objects: list[Thing]

    def __init__(
        self, session: Session, request: relations_pb2.RelationsRequest, message: relations_pb2.Relations
    ) -> None:
        super().__init__(session, request, message.image)
        self.objects = [_thing(one) for one in message.objects]
        self.relations = [
            Relation(_thing(one.subject), one.predicate, _thing(one.object), one.score)
            for one in message.relations
        ]


def _thing(message: relations_pb2.Relations.Thing) -> Thing:
    return Thing(message.label, box_of(message.box), message.score)
