"""Estimates which colours lie behind the bins of a stored HSV histogram.

A bin is coarse: by default red and orange share one. So each bin of a picture gets a *profile*, which says
where in the bin its hues lie. There are two kinds:

- A slope, for photos. It is estimated from the bins on either side, into which reds spill one way and
  oranges the other.
- A span of hues, which ``hues`` finds from the picture's mean colour. It serves where it is narrow, and for
  the flat areas of graphics, which spill nowhere.
"""

import math
from functools import lru_cache
from itertools import chain, combinations_with_replacement
from typing import NamedTuple

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_vision.features import Bins
from lookalike_vision.palette.hues import possible_hues
from lookalike_vision.palette.names import Shades

_GRID_STEPS = (48, 24, 18)
"""The least numbers of hues, saturations and values at which the bins are sampled."""
_SLOPES = np.linspace(-8, 8, 33)
"""The steps of a hue bin's slope: the logarithm of the next bin's pixels over those of the bin before."""
_MOST_PARTS = 6
"""A span is a run of these equal parts of a hue bin."""
_NARROW = 0.5
"""A span of at most this share of its bin says more than a slope."""
_TILT = 1.2
"""Across a bin, the logarithm of the pixels' density rises by this times the slope. Fitted on COCO photos."""
_NEIGHBOUR_RANGE = (0.001, 3)
"""Clips the ratio of a neighbouring bin's pixels to a bin's own. Far more of them are another object."""
_FLAT_SHARE = 0.25
"""A hue with empty neighbours and pixels in at most this share of its bins is a flat area, not a photo's."""
_POOLED_SATURATION = 0.15
"""Slopes are taken among pixels of about the same saturation, so a red berry is not judged by the sand."""
_HUE_PRIOR = {10: 0.8, 35: 1.5, 48: 0.9, 85: 1.5, 120: 0.8, 185: 0.5, 215: 2.5, 260: 0.7, 300: 0.6, 350: 1.3}
"""Roughly how common each hue is in photos, by degrees: skin and wood, foliage, and sky stand out."""


class BinGrid(NamedTuple):
    """Colours that sample every bin evenly, and the tables that depend only on the bins."""

    bins: Bins
    shades: Shades
    shape: tuple[int, ...]
    """Of the shades: for hue, saturation and value in turn, the bins and the samples in each."""
    hue_density: Floats
    """(profile, hue bin, sample): how a bin's pixels are spread over its hues. The slopes come first."""
    spans: Ints
    """(span, 2): the first and the last part of each."""
    pooling: Floats
    """(saturation * value, saturation): adds up one hue's colourful bins around each saturation."""

    def by_bin(self, values: Floats, own_bins: Ints) -> Floats:
        """(profile, bin, colour) means of (colour, shade) values, from 0 to 1."""
        by_hue = values.reshape(-1, *self.shape).mean(axis=(4, 6))
        means = np.einsum("khj,chjsv->khsvc", self.hue_density, by_hue)
        sloped, spanned = np.split(means.reshape(len(means), -1, len(values)).clip(1e-9), [len(_SLOPES)])
        # Scaling by the maximum at any slope undercounts, and by that at slope 0 mixes up hues: go between.
        full = np.sqrt(sloped.max(axis=(0, 1)) * sloped[len(_SLOPES) // 2].max(axis=0))
        # Among the spans of each width, the one that suits a colour best in its own bin counts in full.
        own, widths = spanned[:, own_bins, np.arange(len(values))], np.diff(self.spans)
        best = ((widths == widths.T)[..., None] * own).max(axis=1, keepdims=True)
        scaled: Floats = np.concatenate([sloped / full, spanned / np.minimum(best, full)], dtype=np.float32)
        return scaled.clip(max=1)

    def profiles(self, shares: Floats, chromas: Floats) -> Ints:
        """(pictures, hue * saturation) rows of ``by_bin``. The arguments are those of ``possible_hues``."""
        bins, parts = self.bins, int(self.spans.max()) + 1
        own = shares.reshape(len(shares) * bins.hue, -1) @ self.pooling
        own = own.reshape(-1, bins.hue, bins.saturation)
        below, above = ((np.roll(own, by, axis=1) / (own + 1e-12)).clip(*_NEIGHBOUR_RANGE) for by in (1, -1))
        slopes = np.log(above / below) / (_SLOPES[1] - _SLOPES[0])
        steps = (slopes + len(_SLOPES) / 2).astype(np.intp).clip(0, len(_SLOPES) - 1)
        spread = (shares.reshape(len(shares), bins.hue, 1, -1) > 0).mean(axis=3)
        is_flat = (below + above < 3 * _NEIGHBOUR_RANGE[0]) & (spread <= _FLAT_SHARE)
        possible = possible_hues(shares, chromas, bins, parts)
        first, last = (one.argmax(axis=2, keepdims=True) for one in (possible, possible[..., ::-1]))
        last = parts - 1 - last
        spans = ((first == self.spans[:, 0]) & (last == self.spans[:, 1])).argmax(axis=2, keepdims=True)
        is_narrow = last - first + 1 <= _NARROW * parts
        profiles: Ints = np.where(is_flat | is_narrow, len(_SLOPES) + spans, steps)
        return profiles.reshape(len(shares), -1)


@lru_cache(maxsize=4)
def grid_of(bins: Bins) -> BinGrid:
    samples = [math.ceil(least / count) for least, count in zip(_GRID_STEPS, bins, strict=True)]
    hue, saturation, value = (_centres(count * each) for count, each in zip(bins, samples, strict=True))
    hsv = np.stack(np.meshgrid(360 * hue, saturation, value, indexing="ij"), axis=-1, dtype=np.float32)
    shades = Shades(255 * cv2.cvtColor(hsv.reshape(1, -1, 3), cv2.COLOR_HSV2RGB)[0])
    prior = np.interp(360 * hue, list(_HUE_PRIOR), list(_HUE_PRIOR.values()), period=360)
    parts, places = min(samples[0], _MOST_PARTS), _centres(samples[0])
    spans = np.array(list(combinations_with_replacement(range(parts), 2)))
    in_span = (spans[:, :1] <= places * parts) & (places * parts < spans[:, 1:] + 1)
    tilted = np.exp(_TILT * _SLOPES[:, None] * (places - 0.5))
    density = prior.reshape(bins.hue, -1) * np.concatenate([tilted, in_span])[:, None]
    saturation, value = _centres(bins.saturation), _centres(bins.value)
    around = np.exp(np.square(saturation[:, None] - saturation) / (-2 * _POOLED_SATURATION**2))
    pooling = np.outer(saturation, value**2)[..., None] * around[:, None]
    return BinGrid(
        bins,
        shades,
        tuple(chain.from_iterable(zip(bins, samples, strict=True))),
        density / density.sum(axis=2, keepdims=True),
        spans,
        pooling.reshape(-1, bins.saturation).astype(np.float32),
    )


def _centres(count: int) -> Floats:
    """The middles of so many equal parts of 0 to 1."""
    return (np.arange(count) + 0.5) / count
