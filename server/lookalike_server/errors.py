"""The errors that only a server raises."""

from lookalike_core.errors import LookalikeError


class UnauthenticatedError(LookalikeError):
    """The caller sent no known key."""


class ForbiddenError(LookalikeError):
    """The caller's key may not do this."""


class AlreadyExistsError(LookalikeError):
    """A collection has the name already."""


class StoppingError(LookalikeError):
    """The server takes no new calls, since it is about to stop."""
