"""The errors that only a server raises."""

from lookalike_vision.errors import LookalikeError


class UnauthenticatedError(LookalikeError):
    """The caller sent no known key."""


class ForbiddenError(LookalikeError):
    """The caller's key may only read."""
