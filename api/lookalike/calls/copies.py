"""The calls that find copies."""

from lookalike.calls.base import Calls
from lookalike.inputs import positive
from lookalike.results.copies import DuplicateGroups, Duplicates, Match, Matches
from lookalike_client.pictures import Picture
from lookalike_core.checking import checked


class CopyCalls(Calls):
    @checked
    def match(self, picture: Picture, k: int = 10, *, where: str | None = None) -> Matches:
        """Tell whether a picture is an edited copy of a stored one: cropped, captioned, mirrored and so on.

        Args:
            picture: A path, bytes, an open file, a Pillow image, an RGB array or a stored picture.
            k: The most matches.
            where: Look only among the records that pass this filter.

        Returns:
            The true matches, the best first, with the box that both pictures show. Empty if there is none.

        Raises:
            UnreadablePictureError, NotFoundError, InvalidRequestError: See ``lookalike.CallError``.
        """
        reply = self._session.client.match(self._session.source(picture), k=positive("k", k), where=where)
        self._session.warn(reply.notices)
        return Matches(Match(self._session, one) for one in reply.matches)

    @checked
    def duplicates(self, *, where: str | None = None, exact: bool = False) -> DuplicateGroups:
        """Group the stored pictures that are copies of each other. It deletes nothing.

        Args:
            where: Look only among the records that pass this filter.
            exact: List only identical files, not resized, recompressed, mirrored or turned ones.

        Returns:
            Groups, each with the picture to ``keep`` and its ``copies``.

        Raises:
            InvalidRequestError: The filter is wrong.
        """
        if where:
            self._session.warn(self._session.client.count(where=where).notices)
        groups = self._session.client.duplicates(where=where, exact=exact)
        return DuplicateGroups(Duplicates(self._session, group) for group in groups)
