"""The changes that the operating system reports below folders."""

import os
from collections.abc import Generator, Sequence

import watchfiles

from lookalike_indexer.sources import remote

_TICK_MILLISECONDS = 100


def changed_paths(roots: Sequence[bytes]) -> Generator[set[bytes], None, None]:
    """About ten times a second, the paths that were written, added or removed. It starts at the first.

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
                root + path.removeprefix(real)
                for real, root in named.items()
                for path in paths
                if path.startswith(os.path.join(real, b""))
            }
    except (RuntimeError, UnicodeError) as error:  # Such as for a name that is not UTF-8.
        raise OSError(str(error)) from error
