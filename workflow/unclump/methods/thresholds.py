"""Choosing the score threshold, from what was found in validation images."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d

from unclump.core.arrays import Array
from unclump.core.objects import Objects
from unclump.evaluation.counts import MatchCounts, matched
from unclump.evaluation.masks import good_cells, match_masks
from unclump.evaluation.points import near_pairs, positions_of
from unclump.imaging.overlaps import overlaps

Pairs = Sequence[tuple[Objects, Objects]]
BIAS_WEIGHT = 0.5  # a count that is 2% off is as bad as 0.01 of F1
OFF_HALF_WEIGHT = 0.8  # a threshold of 0.25 is as bad as a count that is 5% off


class ThresholdChoice(NamedTuple):
    """A threshold, with the `objective` that it was chosen to maximise, and its F1."""

    objective: float
    threshold: float
    f1: float


def threshold_for_points(
    pairs: Pairs, thresholds: Array, radius: float, bias_weight: float = BIAS_WEIGHT
) -> ThresholdChoice:
    """The threshold at which (truth, found) points match best, with an unbiased count.

    The scores are probabilities, so thresholds near a half are preferred. One far below it could
    make up for missed cells by letting in false ones, which a dirty field has many more of.
    """
    true_index, found_index = _near_pairs_of_all(pairs, radius)
    true = sum(len(truth) for truth, _ in pairs)
    scores = np.concatenate([found.scores for _, found in pairs])
    choices = []
    for least in thresholds.tolist():
        kept = scores[found_index] > least
        total = MatchCounts(
            true, int((scores > least).sum()), matched(true_index[kept], found_index[kept])
        )
        bias = abs(total.found - total.true) / max(total.true, 1)
        cost = bias_weight * (bias + OFF_HALF_WEIGHT * (least - 0.5) ** 2)
        choices.append(ThresholdChoice(total.f1 - cost, least, total.f1))
    return choices[smoothed_argmax([choice.objective for choice in choices])]


def _near_pairs_of_all(pairs: Pairs, radius: float) -> Array:
    """(2, n) indices that run on from image to image, so that one matching serves them all."""
    starts = np.cumsum([(0, 0), *((len(truth), len(found)) for truth, found in pairs)], axis=0)
    each = [np.array(near_pairs(*positions_of(*pair), radius)) for pair in pairs]
    return np.hstack([near + start[:, None] for near, start in zip(each, starts, strict=False)])


def threshold_for_masks(pairs: Pairs, thresholds: Array) -> ThresholdChoice:
    """The same for outlines, by the sum of F1, the lower of precision and recall, and 1 - FNo.

    The last alone would reward a flood of masks.
    """
    overlapping = [overlaps(truth.outlines, found.outlines) for truth, found in pairs]
    choices = []
    for least in thresholds.tolist():
        counts, good = [], 0
        for (truth, found), every in zip(pairs, overlapping, strict=True):
            kept = found.scores > least
            counts.append(match_masks(every.among(kept), len(truth), kept.sum()))
            good += len(good_cells(every.among(kept)))
        total = MatchCounts.pooled(counts)
        choices.append(
            ThresholdChoice(total.f1 + total.balance + good / max(total.true, 1), least, total.f1)
        )
    return choices[smoothed_argmax([choice.objective for choice in choices])]


def smoothed_argmax(objectives: ArrayLike, width: float = 2.0) -> int:
    """The index of the best of evenly spaced thresholds, after smoothing over `width` of them.

    With few objects the raw curve is jagged or flat on top, and its first peak is luck.
    """
    smooth = gaussian_filter1d(np.nan_to_num(np.asarray(objectives, float)), width, mode="nearest")
    best = np.flatnonzero(smooth >= smooth.max() - 1e-6)
    return int(best[len(best) // 2])
