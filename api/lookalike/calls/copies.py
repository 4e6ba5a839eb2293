"""The calls that find copies."""

import os
import re
from functools import partial
from pathlib import Path

from lookalike.calls.base import Calls
from lookalike.inputs import Text, positive
from lookalike.results.copies import DuplicateGroups, Duplicates, Findings, Leak, Match, Matches
from lookalike.v1.metadata_pb2 import Filter, Value
from lookalike_client.pictures import Picture
from lookalike_core.checking import checked
from lookalike_core.errors import InvalidInputError

_CONDITION = re.compile(r"[=<>]|\b(near|within)\s*\(", re.IGNORECASE)


class CopyCalls(Calls):
    @checked
    def match(self, picture: Picture, k: int = 10, *, where: str | None = None) -> Matches:
        """Tell whether a picture is an edited copy of a stored one: cropped, captioned, mirrored and so on.

        A match's ``score`` runs from 0.5 to 1 and needs no threshold. It is the share of the textured area
        that is the same in both, so captions lower it. ``box`` is the part of the stored picture that the
        query shows, and ``query_box`` the upright box around that part in the query. ``differences`` has up
        to 20 places where the two differ. Up to three photos within one query are looked for. A part with
        under 1,600 pixels, or with no texture, matches only an identical file.

        Args:
            picture: A path, bytes, an open file, a Pillow image, an RGB array or a stored picture.
            k: The most matches.
            where: Look only among the records that pass this filter.

        Returns:
            The true matches, the best first, with the box that both pictures show and where they differ. Its
            ``unchecked`` has the ids that look alike but whose files could not be read.
        """
        reply = self._session.client.match(self._session.source(picture), k=positive("k", k), where=where)
        self._session.warn(reply.notices)
        return Matches((Match(self._session, one) for one in reply.matches), reply.unchecked, reply.notices)

    @checked
    def duplicates(self, *, where: str | None = None, exact: bool = False) -> DuplicateGroups:
        """Group the stored pictures that are copies of each other. It deletes nothing.

        Args:
            where: Look only among the records that pass this filter.
            exact: List only identical files, not resized, recompressed, mirrored or turned ones.

        Returns:
            Groups, each with the picture to ``keep``, the ``copies`` that can be removed without loss, and
            those to ``also_keep``. Its ``unchecked`` has the ids whose files could not be checked.

        Raises:
            InvalidRequestError: The filter is wrong.
        """
        if where:
            self._session.warn(self._session.client.count(where=where).notices)
        groups = self._session.client.duplicates(where=where, exact=exact)
        found = DuplicateGroups.streamed(groups, "keep", partial(Duplicates, self._session))
        self._session.warn(found.notices)
        return found

    @checked
    def leaks(
        self, first: str | Path | Text, second: str | Path | Text, *, one_way: bool = False
    ) -> Findings[Leak]:
        """Find the pictures of one set that are copies or edits of pictures in another.

        Args:
            first: A filter. Python also takes an indexed folder, with all below it.
            second: Another.
            one_way: Look only for edits in the first set of pictures in the second. That is quicker if the
                first is small, but can miss a pair whose original is in the first.

        Returns:
            Each pair once. Its ``unchecked`` has the ids whose files could not be checked.

        Raises:
            InvalidRequestError: A filter is wrong, or a set is empty.
        """
        pairs = self._session.client.leaks(_set_of(first), _set_of(second), one_way=one_way)
        found = Findings[Leak].streamed(pairs, "first", partial(Leak, self._session))
        self._session.warn(found.notices)
        return found


def _set_of(folder_or_filter: str | Path) -> Filter:
    """Path would raise on a long filter, and would follow links that a build does not."""
    if isinstance(folder_or_filter, Text):
        return Filter(where=folder_or_filter)
    if isinstance(folder_or_filter, str) and not os.path.isdir(folder_or_filter):  # noqa: PTH112
        if not _CONDITION.search(folder_or_filter):
            raise InvalidInputError(
                f"{folder_or_filter!r:.200} is neither a folder nor a filter such as split = test"
            )
        return Filter(where=folder_or_filter)
    folder = os.path.abspath(folder_or_filter)  # noqa: PTH100
    inside = Filter(equals=Filter.Equals(field="folder", value=Value(text=folder)))
    below = Filter(prefix=Filter.Prefix(field="folder", prefix=folder.rstrip(os.sep) + os.sep))
    return Filter(any=Filter.Filters(filters=[inside, below]))
