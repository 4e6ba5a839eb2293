"""The errors that Lookalike raises on purpose. Their messages are written for the caller."""


class LookalikeError(Exception):
    """Base of every expected failure."""


class InvalidInputError(LookalikeError, ValueError):
    """The request is wrong or past a limit, whatever the state of the index."""


class UnreadablePictureError(InvalidInputError):
    """The bytes are not a whole picture in a supported format."""


class NotFoundError(LookalikeError, LookupError):
    """No such record, file or index."""


class UnavailableError(LookalikeError):
    """The request is sound, but a model, an extra or the index is not in a state to serve it."""


class UnreachableError(UnavailableError):
    """A service that the index lives in is down or too slow. The same call may work later."""


class ExhaustedError(LookalikeError):
    """There is too much work in flight, or a reply would be too large."""


class AbandonedError(LookalikeError):
    """Nobody is waiting for the result any more."""
