"""A typed client for a Lookalike server. Replies are the messages of ``lookalike.v1``."""

from lookalike.v1.collage_pb2 import CollageOptions
from lookalike.v1.crop_pb2 import CropOptions
from lookalike.v1.mask_pb2 import MaskOptions
from lookalike.v1.picture_pb2 import Box, Size
from lookalike.v1.relations_pb2 import RelationsOptions
from lookalike.v1.values import plain_metadata
from lookalike_client.aio import AsyncClient
from lookalike_client.channels import Tls
from lookalike_client.client import Client
from lookalike_client.examples import described, example
from lookalike_client.pictures import stored
from lookalike_client.requests import search_request, upsert_request
from lookalike_core.errors import (
    CallError,
    InvalidRequestError,
    NotFoundError,
    UnreachableError,
    UnreadablePictureError,
)

__all__ = [
    "AsyncClient",
    "Box",
    "CallError",
    "Client",
    "CollageOptions",
    "CropOptions",
    "InvalidRequestError",
    "MaskOptions",
    "NotFoundError",
    "RelationsOptions",
    "Size",
    "Tls",
    "UnreachableError",
    "UnreadablePictureError",
    "described",
    "example",
    "plain_metadata",
    "search_request",
    "stored",
    "upsert_request",
]
