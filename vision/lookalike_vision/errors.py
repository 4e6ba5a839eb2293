"""The errors that the algorithms raise. They are the same classes as in ``lookalike_core.errors``."""

from lookalike_core.errors import (
    AbandonedError,
    ExhaustedError,
    InvalidInputError,
    LookalikeError,
    NotFoundError,
    UnavailableError,
    UnreachableError,
    UnreadablePictureError,
)

__all__ = [
    "AbandonedError",
    "ExhaustedError",
    "InvalidInputError",
    "LookalikeError",
    "NotFoundError",
    "UnavailableError",
    "UnreachableError",
    "UnreadablePictureError",
]
