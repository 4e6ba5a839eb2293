"""The library's errors as a server's caller would get them."""

from contextlib import AbstractContextManager

from lookalike_client.errors import CallError, error_for
from lookalike_core.errors import LookalikeError
from lookalike_server.messages import status


def call_error(error: LookalikeError) -> CallError:
    return error_for(status.code_of(error), str(error), status.trailers_of(error))


class _AsCallErrors(AbstractContextManager[None]):
    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, LookalikeError) and not isinstance(error, CallError):
            raise call_error(error) from None


as_call_errors = _AsCallErrors()
