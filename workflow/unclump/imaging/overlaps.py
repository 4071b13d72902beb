"""Which outlines overlap, and dropping detections that repeat one another."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from unclump.core.arrays import Array
from unclump.core.objects import Objects
from unclump.core.outlines import Outline, diagonal

CONTAINED_SHARE = 0.85  # an outline lies in another if this much of its area does


@dataclass(frozen=True)
class Overlaps:
    """Every pair of a true and a found outline that share pixels, as arrays of one length."""

    true_index: Array
    found_index: Array
    shared: Array
    true_area: Array
    found_area: Array

    @property
    def dice(self) -> Array:
        return 2 * self.shared / (self.true_area + self.found_area)

    def among(self, kept: Array) -> "Overlaps":
        """The pairs of those found outlines for which `kept` is True."""
        return Overlaps(*(values[kept[self.found_index]] for values in vars(self).values()))


def overlaps(truth: Sequence[Outline | None], found: Sequence[Outline | None]) -> Overlaps:
    rows = []
    for i, j in shapely.STRtree(_boxes(found)).query(_boxes(truth)).T.tolist():
        if (one := truth[i]) and (other := found[j]) and (shared := one.intersection(other)):
            rows.append((i, j, shared, one.area, other.area))
    return Overlaps(*np.array(sorted(rows), int).reshape(-1, 5).T)


def _boxes(outlines: Sequence[Outline | None]) -> Array:
    sides = [(o.left, o.top, o.right, o.bottom) if o else (np.nan,) * 4 for o in outlines]
    return shapely.box(*np.reshape(sides, (-1, 4)).T)


def non_max_suppression(found: Objects, dice: float) -> Objects:
    """Drop each object whose mask overlaps a higher-scoring one's by more than `dice`.

    A long cell's second peak makes such a mask. Objects with equal scores, such as cells that
    share a peak, all stay.
    """
    if dice >= 1:
        return found
    found = found[np.argsort(-found.scores, kind="stable")]
    boxes = _boxes(found.outlines)
    pairs = shapely.STRtree(boxes).query(boxes)
    pairs = pairs[:, found.scores[pairs[0]] > found.scores[pairs[1]]]
    kept = np.ones(len(found), bool)
    for higher, lower in sorted(pairs.T.tolist()):
        one, other = found.outlines[higher], found.outlines[lower]
        if one and other and kept[higher] and kept[lower]:
            kept[lower] = 2 * one.intersection(other) / (one.area + other.area) <= dice
    return found[kept]


def suppress_fragments(found: Objects, largest: float) -> Objects:
    """Drop each outline that lies in one of over twice its area, if both are oversized.

    Oversized means that the box's diagonal exceeds `largest`, in pixels. Such a cell has several
    peaks, and the mask of one may cover only the end that it lies in.
    """
    large = [o if o and diagonal(o, found.z_step) > largest else None for o in found.outlines]
    if sum(map(bool, large)) < 2:
        return found
    pairs = overlaps(large, large)
    is_inside = pairs.shared > CONTAINED_SHARE * pairs.found_area
    is_part = is_inside & (pairs.found_area < pairs.true_area / 2)
    return found[np.setdiff1d(np.arange(len(found)), pairs.found_index[is_part])]
