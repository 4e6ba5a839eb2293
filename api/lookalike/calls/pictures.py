"""The calls on pictures that are sent or stored."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

from lookalike import inputs
from lookalike.calls.base import Calls
from lookalike.inputs import Canvas, Format, Layout, Shape, Text, enum, positive
from lookalike.results.pictures import Collage, Crops, Label, Mask, MaskOutput, Palette, Relations, Saliency
from lookalike.results.text import PictureText
from lookalike.v1 import collage_pb2, crop_pb2, mask_pb2, picture_pb2, relations_pb2
from lookalike_client.pictures import Picture, Rectangle, box_message
from lookalike_core.checking import checked
from lookalike_core.errors import InvalidInputError


class PictureCalls(Calls):
    @checked
    def crop(
        self,
        picture: Picture,
        shape: Shape | Sequence[Shape] | None = None,
        *,
        method: Literal["largest", "zoom", "center"] = "largest",
        threshold: float | None = None,
        min_size: int | None = None,
        keep: Sequence[Rectangle] = (),
        pad: bool = False,
        background: str = "white",
        long_side: int | None = None,
        format: Format | None = None,
    ) -> Crops:
        """Crop a picture around its subject and faces.

        Args:
            picture: A path, bytes, an open file, a Pillow image, an RGB array or a stored picture.
            shape: ``"16:9"``, an exact size such as ``"320x180"`` or ``(320, 180)``, or a list of these.
                With none, the crop is the box around what is salient.
            method: The largest box of the shape, the smallest that holds what is salient, or the middle.
            threshold: What counts as salient, as a share of the attention map's peak. By default 0.3.
            min_size: The least side of a zoom in pixels. By default 200.
            keep: Regions to hold whole, each ``(x, y, width, height)``.
            pad: Pad rather than cut a subject that does not fit.
            background: The padding's CSS colour.
            long_side: Shrink crops without an exact size to this many pixels.
            format: Get the pixels at once, in this format.

        Returns:
            The crops, which also act as the first of them: ``.box``, ``.image``, ``.save(path)``.
        """
        source = self._session.source(picture)
        options = crop_pb2.CropOptions(
            shapes=inputs.shapes(shape),
            method=enum("method", method),
            threshold=threshold,
            min_size=min_size,
            keep=map(box_message, keep),
            pad=pad,
            background=background,
            long_side=positive("long_side", long_side),
            format=enum("format", format),
        )
        request = crop_pb2.CropRequest(source=source, options=options)
        return Crops(self._session, request, self._session.client.call("Crop", request))

    @checked
    def mask(
        self,
        picture: Picture,
        *,
        of: Literal["people", "subject"] | None = None,
        box: Rectangle | None = None,
        point: tuple[int, int] | None = None,
        trimap: Picture | None = None,
        background: Picture | Text | None = None,
        blur: float | None = None,
        packshot: tuple[int, int] | str | bool = False,
        margin: float | None = None,
        long_side: int | None = None,
        outputs: Sequence[MaskOutput] = (),
        format: Format = "png",
    ) -> Mask:
        """Cut out the people in a picture, or whatever it is of.

        ``confidence`` is the overlap of the network's masks at a strict and at a lenient threshold. It is 1
        for a cut-out, a logo or a cartoon, and 0 if nothing was found. A picture of which 8% or more is
        transparent counts as a cut-out, and keeps its own alpha. A hit's box picks the thing that it lies on.

        Args:
            picture: A path, bytes, an open file, a Pillow image, an RGB array or a stored picture.
            of: What to mask. By default the people, and for a packshot the subject.
            box: Pick the one of several that fills this ``(x, y, width, height)``.
            point: Or pick the connected piece at this ``(x, y)``.
            trimap: Or outline it yourself: black is background, white is foreground, and the alpha is solved
                where it is grey. It may have any size with the picture's proportions.
            background: A new background for ``image``: "blur", "grey", a CSS colour or a picture.
            blur: For "blur": sigma as a share of the long side. By default 0.015.
            packshot: Make ``image`` a packshot: centred, and padded on the background's colour to this
                ``(width, height)`` or ``"WxH"``, or with True to a square.
            margin: The room around a packshot's subject, as a share of the canvas. By default 0.05.
            long_side: Shrink the pictures to this many pixels.
            outputs: Get these pictures at once, rather than when they are first asked for.
            format: The format of those.

        Returns:
            ``.found``, ``.box``, ``.confidence`` from 0 to 1, and as images ``.cutout``, ``.alpha``,
            ``.mask``, ``.trimap`` and ``.image``.
        """
        main = main_output(background, bool(packshot))
        if box and point:
            raise InvalidInputError("pick a subject by a box or by a point, not by both")
        behind: Any = background
        kind = background_kind(behind)
        options = mask_pb2.MaskOptions(
            of=enum("of", of or masked_by_default(bool(packshot))),
            box=box and box_message(box),
            point=point and mask_pb2.Point(x=point[0], y=point[1]),
            trimap=None if trimap is None else self._session.source(trimap),
            blur=blur,
            color=behind if kind == "color" else "",
            backdrop=self._session.source(behind) if kind == "picture" else None,
            packshot_size=None if isinstance(packshot, bool) else picture_pb2.Size(**inputs.sides(packshot)),
            packshot_margin=margin,
            long_side=positive("long_side", long_side),
            outputs=[enum("output", name) for name in dict.fromkeys(outputs)],
            format=enum("format", format),
        )
        request = mask_pb2.MaskRequest(source=self._session.source(picture), options=options)
        return Mask(self._session, request, self._session.client.call("Mask", request), main)

    @checked
    def collage(
        self,
        pictures: Iterable[Picture],
        size: Canvas = (1600, 900),
        *,
        layout: Layout = "mosaic",
        weights: Sequence[float] = (),
        gap: int = 4,
        margin: int = 0,
        background: str = "white",
        seed: int = 0,
        cells: Sequence[Rectangle] = (),
        row_height: int | None = None,
        format: Format | None = None,
    ) -> Collage:
        """Lay pictures out on one canvas.

        The canvas needs room for a tile of 4 x 4 pixels and its gap for each picture. At equal weights no
        tile of a mosaic is under a quarter of the mean, and no row is over 1.5 times as tall as another. A
        weight under a thousandth of the largest counts as a thousandth.

        Args:
            pictures: 1 to 1,000 of them. A search's result will do.
            size: The canvas, as ``(width, height)``. For "rows" a width alone will do.
            layout: "mosaic" fills the canvas, "rows" keeps the order, and "scatter" crops nothing.
            weights: Each picture's share of the room. By default they are equal.
            gap: Pixels between tiles.
            margin: Pixels around the tiles.
            background: A CSS colour.
            seed: Another seed gives another layout.
            cells: Your own mosaic: an ``(x, y, width, height)`` for each picture, with no overlaps.
            row_height: For "rows" without a height: the height to aim at.
            format: Get the pixels at once, in this format.

        Returns:
            ``.tiles`` with each picture's box and crop, ``.image`` and ``.save(path)``.
        """
        options = collage_pb2.CollageOptions(
            layout=enum("layout", layout),
            gap=gap,
            margin=margin,
            background=background,
            seed=seed,
            template=map(box_message, cells),
            row_height=row_height,
            format=enum("format", format),
            **inputs.sides(size),
        )
        sources = [self._session.source(picture) for picture in pictures]
        request = collage_pb2.CollageRequest(sources=sources, weights=weights, options=options)
        return Collage(self._session, request, self._session.client.call("Collage", request))

    @checked
    def saliency(
        self,
        picture: Picture,
        *,
        overlay: bool = False,
        crops: Shape | Sequence[Shape] | None = None,
        long_side: int | None = None,
        format: Format | None = None,
    ) -> Saliency:
        """Map where people look in a picture.

        Args:
            picture: A path, bytes, an open file, a Pillow image, an RGB array or a stored picture.
            overlay: Draw the map in colour over the picture, with its faces, rather than alone in grey.
            crops: Shapes whose crops the overlay shows too.
            long_side: Shrink the map to this many pixels.
            format: Get the pixels at once, in this format.

        Returns:
            ``.image`` and ``.faces``.
        """
        if crops and not overlay:
            raise InvalidInputError("crops are only drawn on an overlay")
        request = crop_pb2.SaliencyRequest(
            source=self._session.source(picture),
            overlay=overlay,
            crop=crop_pb2.CropOptions(shapes=inputs.shapes(crops)) if crops else None,
            long_side=positive("long_side", long_side),
            format=enum("format", format),
        )
        return Saliency(self._session, request, self._session.client.call("Saliency", request))

    @checked
    def palette(self, picture: Picture, k: int = 5) -> Palette:
        """Find a picture's dominant colours.

        Args:
            picture: A path, bytes, an open file, a Pillow image, an RGB array or a stored picture.
            k: The most colours, up to 32.

        Returns:
            A list of ``(color, share)``, the commonest first.
        """
        return Palette.of(self._session.client.palette(self._session.source(picture), positive("k", k)))

    @checked
    def relations(
        self,
        picture: Picture,
        k: int = 10,
        *,
        subject: Rectangle | None = None,
        long_side: int | None = None,
        format: Format | None = None,
    ) -> Relations:
        """Find the objects in a picture, and who does what to what. The first call downloads a model.

        Args:
            picture: A path, bytes, an open file, a Pillow image, an RGB array or a stored picture.
            k: How many relationships.
            subject: Only those of the object that fits this ``(x, y, width, height)`` best.
            long_side: Shrink the drawing to this many pixels.
            format: Get the drawing at once, in this format.

        Returns:
            ``.relations``, ``.objects``, and an ``.image`` that shows them.
        """
        options = relations_pb2.RelationsOptions(
            k=positive("k", k),
            subject=subject and box_message(subject),
            long_side=positive("long_side", long_side),
            format=enum("format", format),
        )
        request = relations_pb2.RelationsRequest(source=self._session.source(picture), options=options)
        return Relations(self._session, request, self._session.client.call("Relations", request))

    @checked
    def ocr(self, picture: Picture) -> PictureText:
        """Read the words that a picture shows. It needs the extra "ocr".

        Args:
            picture: A path, bytes, an open file, a Pillow image, an RGB array or a stored picture.

        Returns:
            ``.text``, and its ``.lines`` in reading order, each a ``(text, box, score)``.
        """
        return PictureText(self._session.client.ocr(self._session.source(picture)))

    @checked
    def tag(self, picture: Picture, labels: Sequence[str]) -> list[Label]:
        """Score a picture against your own labels. The first call downloads a model.

        A label is read as "a photo of LABEL.". Its ``score`` is its share among the given labels, so use that
        to choose one. ``probability`` is the model's own estimate that this is the picture's caption,
        whatever the other labels are. It is often under 0.1 for a label that is right but says little.

        Args:
            picture: A path, bytes, an open file, a Pillow image, an RGB array or a stored picture.
            labels: Up to 1,000 words or phrases, in any language that the model knows.

        Returns:
            A ``(label, score, probability)`` for each, the best first.
        """
        reply = self._session.client.tag(self._session.source(picture), labels)
        return [Label(one.label, one.score, one.probability) for one in reply.labels]


def background_kind(background: Any) -> MaskOutput | None:
    """The output that puts a mask on this background. Text is a file's name if it has an extension."""
    if not isinstance(background, str):
        return None if background is None else "picture"
    if background.lower() in ("blur", "grey", "gray"):
        return "blur" if background.lower() == "blur" else "grey"
    if isinstance(background, Text):
        return "color"
    if os.path.isfile(background):  # noqa: PTH113 - Path raises for a name that is too long
        return "picture"
    if Path(background).suffix[1:].isalpha():
        raise InvalidInputError(f"there is no file {background}")
    return "color"


def masked_by_default(packshot: bool) -> Literal["people", "subject"]:
    """A packshot shows a product, in which the search for people would find nothing."""
    return "subject" if packshot else "people"


def main_output(background: object, packshot: bool) -> MaskOutput:
    """The output that a mask's ``image`` is."""
    kind = background_kind(background)
    if packshot and kind not in (None, "color"):
        raise InvalidInputError("a packshot's background must be a colour: for grey, write #808080")
    return "packshot" if packshot else kind or "cutout"
