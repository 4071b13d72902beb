"""Scores for outlines: the ISBI challenge's, and the one-to-one object F1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from unclump.core.arrays import Array
from unclump.core.objects import Objects
from unclump.core.outlines import Outline
from unclump.evaluation.counts import Scores, Tally, count_scores, matched, mean_and_sd
from unclump.imaging.shapes import diagonal

GOOD_DICE = 0.7
WITHIN = 0.85  # of its area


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


def without_duplicates(found: Objects, dice: float) -> Objects:
    """Drop each object whose mask nearly repeats a surer one's, as a long cell's second peak does.

    Cells that share a peak are equally sure, and so all stay.
    """
    if dice >= 1:
        return found
    found = found[np.argsort(-found.scores, kind="stable")]
    pairs = overlaps(found.outlines, found.outlines)
    is_surer = found.scores[pairs.true_index] > found.scores[pairs.found_index]
    repeats = (pairs.dice > dice) & is_surer
    kept = np.ones(len(found), bool)
    for surer, other in zip(pairs.true_index[repeats], pairs.found_index[repeats], strict=True):
        kept[other] &= not kept[surer]
    return found[kept]


def without_parts_of_giants(found: Objects, largest: float) -> Objects:
    """Drop each outline that lies in a larger one, if both boxes' diagonals exceed the `largest`.

    A giant has several peaks, and one of them may have seen only its own end.
    """
    giants = [o if o and diagonal(o, found.z_step) > largest else None for o in found.outlines]
    if sum(map(bool, giants)) < 2:
        return found
    pairs = overlaps(giants, giants)
    is_part = (pairs.found_area < pairs.true_area / 2) & (pairs.shared > WITHIN * pairs.found_area)
    return found[np.setdiff1d(np.arange(len(found)), pairs.found_index[is_part])]


def tally_masks(pairs: Overlaps, true: int, found: int, good_dice: float = GOOD_DICE) -> Tally:
    good = pairs.dice > good_dice
    return Tally(true, found, matched(pairs.true_index[good], pairs.found_index[good]))


def good_cells(pairs: Overlaps, good_dice: float = GOOD_DICE) -> Array:
    """Indices into `pairs` of the good matches, by the challenge's rule.

    Each true cell in turn takes its best unused prediction, however poor. The challenge ranks
    by IoU, which orders pairs exactly as Dice does.
    """
    chosen, served, used = [], set(), set()
    for k in np.lexsort((pairs.found_index, -pairs.dice, pairs.true_index)):
        if pairs.true_index[k] not in served and pairs.found_index[k] not in used:
            chosen.append(k)
            served.add(pairs.true_index[k])
            used.add(pairs.found_index[k])
    return np.array(chosen, int)[pairs.dice[chosen] > good_dice]


def mask_scores(images: Sequence[tuple[Objects, Objects]], good_dice: float = GOOD_DICE) -> Scores:
    """Scores over (truth, found) pairs, one pair per image.

    DC, TPp and FPp are means over the good cells. FNo is the share of true cells that are not
    good, and its standard deviation is over images.
    """
    tallies, missed, per_cell = [], [], [np.zeros((3, 0))]
    for truth, found in images:
        pairs = overlaps(truth.outlines, found.outlines)
        tallies.append(tally_masks(pairs, len(truth), len(found), good_dice))
        good = good_cells(pairs, good_dice)
        background = np.maximum(np.prod(truth.shape) - pairs.true_area, 1)
        rates = [pairs.shared / pairs.true_area, (pairs.found_area - pairs.shared) / background]
        per_cell.append(np.array([pairs.dice, *rates])[:, good])
        missed.extend([1 - len(good) / len(truth)] if len(truth) else [])
    dice, tpp, fpp = np.hstack(per_cell)
    total = sum(tally.true for tally in tallies)
    return {
        **count_scores(tallies, "object_F1"),
        **mean_and_sd("DC", dice),
        **mean_and_sd("FNo", missed),
        "FNo": 1 - len(dice) / total if total else np.nan,
        **mean_and_sd("TPp", tpp),
        **mean_and_sd("FPp", fpp),
    }
