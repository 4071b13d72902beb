"""How well found outlines agree with however few true ones there are."""

from collections.abc import Sequence

import numpy as np

from unclump.core.objects import Objects
from unclump.evaluation.counts import Scores
from unclump.evaluation.masks import overlaps

LEAST_SHARED = 0.5  # of the smaller outline, so that a mere core still counts against the area


def size_scores(images: Sequence[tuple[Objects, Objects]]) -> Scores:
    """Over (truth, found) pairs. Each true outline takes the found one that fits it best.

    A cell that was missed has no say, since the scores for dots count it already.
    """
    rows = []
    for truth, found in images:
        pairs = overlaps(truth.outlines, found.outlines)
        is_same = pairs.shared >= LEAST_SHARED * np.minimum(pairs.true_area, pairs.found_area)
        dice = pairs.dice
        best = {pairs.true_index[k]: k for k in np.argsort(dice) if is_same[k]}
        rows += [(dice[k], pairs.true_area[k], pairs.found_area[k]) for k in best.values()]
    dices, true_areas, found_areas = np.reshape(rows, (-1, 3)).T
    return {
        "outlines": sum(len(truth.outlined) for truth, _ in images),
        "outlines_found": len(rows),
        "outline_dice": dices.mean() if rows else np.nan,
        "area_error": found_areas.sum() / true_areas.sum() - 1 if rows else np.nan,
    }
