"""The optional parts of the installation, and the one check for whether a part is there."""

from contextlib import suppress
from importlib.util import find_spec

from lookalike_core.errors import UnavailableError


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Check, without importing it, that an optional dependency is installed.

    Args:
        extra: The extra in pyproject.toml that installs it, such as ``"cluster"``.
        module: The top-level module that the caller is about to import, such as ``"pyarrow"``.
        purpose: What the user asked for, as the subject of the message, such as ``"Parquet"``.

    Raises:
        UnavailableError: The module is missing. The message gives the command that installs it.
    """
    if find_spec(module) is None:
        raise UnavailableError(missing_extra(extra, purpose))


def missing_extra(extra: str, purpose: str) -> str:
    """The message for an extra that is not installed. It names the packages, since a wheel has no folder."""
    from importlib.metadata import PackageNotFoundError, requires  # It is slow to import.

    command = f"pip install '.[{extra}]'"
    with suppress(PackageNotFoundError):
        needs = (one.partition(";") for one in requires("lookalike") or ())
        if packages := [f'"{name.strip()}"' for name, _, marker in needs if f"'{extra}'" in marker]:
            command = f"pip install {' '.join(packages)}, or in a clone {command}"
    return f"{purpose} needs the extra '{extra}': {command}"
