"""The public names of ``import lookalike``, which loads them from here on first use."""

from lookalike.asynchronous import AsyncDatabase
from lookalike.database import Database, Toolkit, connect, open, serve
from lookalike.results.base import Box
from lookalike.results.copies import Duplicates, Leak, Match
from lookalike.results.evaluation import Evaluation
from lookalike.results.hits import Hit, ObjectHits, SearchResult
from lookalike.results.pictures import Collage, Crop, Crops, Mask, Palette, Relations, Saliency
from lookalike.results.publishing import PublishReport
from lookalike.results.records import Part, Record
from lookalike.results.reports import BuildReport, Facet, Info, WriteReport
from lookalike.results.text import PictureText, TextLine
from lookalike.results.tuning import Tuning
from lookalike.session import Notice
from lookalike_client import Tls, example, stored
from lookalike_core.errors import (
    CallError,
    InvalidRequestError,
    LookalikeError,
    NotFoundError,
    UnreachableError,
    UnreadablePictureError,
    WrongTypeError,
)

_toolkit = Toolkit()
collage = _toolkit.collage
crop = _toolkit.crop
mask = _toolkit.mask
ocr = _toolkit.ocr
palette = _toolkit.palette
relations = _toolkit.relations
saliency = _toolkit.saliency
tag = _toolkit.tag

__all__ = [
    "AsyncDatabase",
    "Box",
    "BuildReport",
    "CallError",
    "Collage",
    "Crop",
    "Crops",
    "Database",
    "Duplicates",
    "Evaluation",
    "Facet",
    "Hit",
    "Info",
    "InvalidRequestError",
    "Leak",
    "LookalikeError",
    "Mask",
    "Match",
    "NotFoundError",
    "Notice",
    "ObjectHits",
    "Palette",
    "Part",
    "PictureText",
    "PublishReport",
    "Record",
    "Relations",
    "Saliency",
    "SearchResult",
    "TextLine",
    "Tls",
    "Toolkit",
    "Tuning",
    "UnreachableError",
    "UnreadablePictureError",
    "WriteReport",
    "WrongTypeError",
    "collage",
    "connect",
    "crop",
    "example",
    "mask",
    "ocr",
    "open",
    "palette",
    "relations",
    "saliency",
    "serve",
    "stored",
    "tag",
]
