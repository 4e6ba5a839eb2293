"""The errors that Lookalike raises on purpose, in every layer and on both sides of a call."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import grpc


class LookalikeError(Exception):
    """Base of every expected failure. Its message names the cause and the remedy."""

    status = "INTERNAL"
    """The name of its gRPC status."""
    cause = ""
    """Tells a client which of the errors with that status it is."""

    @property
    def code(self) -> "grpc.StatusCode":
        """Its gRPC status."""
        import grpc  # The algorithms raise these errors too, and would otherwise wait for gRPC to load.

        return grpc.StatusCode[self.status]


class InvalidInputError(LookalikeError, ValueError):
    """The request is wrong or past a limit, whatever the state of the index."""

    status = "INVALID_ARGUMENT"


class WrongTypeError(InvalidInputError, TypeError):
    """An argument is of a type that the call does not take."""


class UnreadablePictureError(InvalidInputError):
    """The bytes are not a whole picture in a supported format."""

    cause = "picture"


class NotFoundError(LookalikeError, LookupError):
    """There is no such record, file or index."""

    status = "NOT_FOUND"


class AlreadyExistsError(LookalikeError):
    """A collection has the name already."""

    status = "ALREADY_EXISTS"


class UnavailableError(LookalikeError):
    """The request is sound, but a model, an extra or the index is not in a state to serve it."""

    status = "FAILED_PRECONDITION"


class UnreachableError(UnavailableError):
    """The server, or a service that holds the index, is down or too slow. The same call may work later."""

    status = "UNAVAILABLE"
    cause = "backend"


class StoppingError(LookalikeError):
    """The server takes no new calls, since it is about to stop. Its clients get ``UnreachableError``."""

    status = "UNAVAILABLE"


class ExhaustedError(LookalikeError):
    """There is too much work in flight, or a reply would be too large."""

    status = "RESOURCE_EXHAUSTED"


class AbandonedError(LookalikeError):
    """The call was cancelled, so nobody is waiting for its result."""

    status = "CANCELLED"


class UnauthenticatedError(LookalikeError):
    """The caller sent no known key."""

    status = "UNAUTHENTICATED"


class ForbiddenError(LookalikeError):
    """The caller's key may not do this."""

    status = "PERMISSION_DENIED"


# What ``lookalike`` and ``lookalike_client`` call two of them.
CallError = LookalikeError
InvalidRequestError = InvalidInputError
