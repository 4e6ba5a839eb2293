"""What ``import lookalike`` offers. Import that: it loads this on first use."""

from lookalike.errors import LookalikeError
from lookalike_api.asynchronous import AsyncDatabase
from lookalike_api.checking import WrongTypeError
from lookalike_api.database import Database, Toolkit, connect, open, serve
from lookalike_api.inputs import example, stored
from lookalike_api.results.base import Box
from lookalike_api.results.pictures import Collage, Crop, Crops, Mask, Palette, Relations, Saliency
from lookalike_api.results.publishing import PublishReport
from lookalike_api.results.records import Duplicates, Hit, Match, Record, SearchResult
from lookalike_api.results.reports import BuildReport, Facet, Info, WriteReport
from lookalike_api.session import Notice
from lookalike_client import (
    CallError,
    InvalidRequestError,
    NotFoundError,
    Tls,
    UnreachableError,
    UnreadablePictureError,
)

_toolkit = Toolkit()
collage = _toolkit.collage
crop = _toolkit.crop
mask = _toolkit.mask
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
    "Facet",
    "Hit",
    "Info",
    "InvalidRequestError",
    "LookalikeError",
    "Mask",
    "Match",
    "NotFoundError",
    "Notice",
    "Palette",
    "PublishReport",
    "Record",
    "Relations",
    "Saliency",
    "SearchResult",
    "Tls",
    "Toolkit",
    "UnreachableError",
    "UnreadablePictureError",
    "WriteReport",
    "WrongTypeError",
    "collage",
    "connect",
    "crop",
    "example",
    "mask",
    "open",
    "palette",
    "relations",
    "saliency",
    "serve",
    "stored",
    "tag",
]
