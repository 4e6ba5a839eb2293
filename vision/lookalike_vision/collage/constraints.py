"""Which rectangle must stay left of which, or above it. Any placement that obeys this has no overlap."""

import numpy as np

from lookalike_core.arrays import Floats, Ints


class ConstraintGraph:
    """The constraints that a placement implies: each pair stays apart on the axis where its gap is wider.

    Sizes and corners are (n, 2), and each size includes one gap.
    """

    def __init__(self, corners: Floats | Ints, sizes: Floats | Ints) -> None:
        clearance = corners - (corners + sizes)[:, None]
        apart = np.maximum(clearance, clearance.swapaxes(0, 1)).argmax(axis=2)
        centres = corners + sizes / 2
        pairs = []
        for axis, centre in enumerate(centres.T):
            precedes = ((apart == axis) & (centre[:, None] < centre)).astype(np.float32)
            direct = np.argwhere((precedes > 0) & (precedes @ precedes == 0))
            pairs.append(2 * direct[centre[direct[:, 0]].argsort(kind="stable")] + axis)
        self.pairs: Ints = np.concatenate(pairs)
        """(pairs, 2) indexes into flattened corners, of the one before and the one after. They are the
        graph's transitive reduction, in topological order."""
        self._pairs: list[list[int]] = self.pairs.tolist()

    def pushed(self, corners: Ints, sizes: Ints) -> Ints:
        """``corners``, each moved right and down as little as meets the constraints."""
        at, lengths = corners.ravel().tolist(), sizes.ravel().tolist()
        for before, after in self._pairs:
            at[after] = max(at[after], at[before] + lengths[before])
        return np.array(at).reshape(-1, 2)

    def last_corners(self, sizes: Ints, canvas: Ints) -> Ints:
        """The furthest right and down that each can be. They fit in ``canvas`` if none is negative."""
        at, lengths = (canvas - sizes).ravel().tolist(), sizes.ravel().tolist()
        for before, after in reversed(self._pairs):
            at[before] = min(at[before], at[after] - lengths[before])
        return np.array(at).reshape(-1, 2)
