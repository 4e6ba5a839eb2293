"""The changes that the operating system reports below folders."""

import os
from collections.abc import Generator, Sequence

import watchfiles

from lookalike_indexer.sources import remote

_TICK_MILLISECONDS = 100


def changed_paths(roots: Sequence[bytes]) -> Generator[set[bytes], None, None]:
    """Yields the written, added and removed paths ten times a second, from the first ``next`` on.

    Events can be lost, and named files, URLs and most network shares have none.

    Raises:
        OSError: The folders can't be watched, or no longer.
    """
    # Some systems report real paths, so those are watched, and then named as the roots are.
    named = {
        os.path.realpath(root): root for root in roots if not remote.is_url(root) and os.path.isdir(root)
    }
    try:
        for changes in watchfiles.watch(
            *map(os.fsdecode, named),
            watch_filter=None,
            debounce=2 * _TICK_MILLISECONDS,
            rust_timeout=_TICK_MILLISECONDS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        ):
            # A folder counts as modified with each of its files, and that must not bring in all the others.
            paths = [
                os.fsencode(path)
                for change, path in changes
                if not (change == watchfiles.Change.modified and os.path.isdir(path))
            ]
            yield {
                one for path in paths for one in _as_named(_unlinked(path), named) or _as_named(path, named)
            }
    except (RuntimeError, UnicodeError) as error:  # Such as for a name that is not UTF-8.
        raise OSError(str(error)) from error


def _unlinked(path: bytes) -> bytes:
    """The real path, which a walk uses. Events in a linked folder may come under either path."""
    folder, name = os.path.split(path)
    return os.path.realpath(path) if os.path.isdir(path) else os.path.join(os.path.realpath(folder), name)


def _as_named(path: bytes, named: dict[bytes, bytes]) -> list[bytes]:
    """The path below each root that holds it. ``named`` has the roots by their real paths."""
    return [
        root + path.removeprefix(real)
        for real, root in named.items()
        if path.startswith(os.path.join(real, b""))
    ]
