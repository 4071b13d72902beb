"""The count's signed bias, with an interval over the held-out images."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from unclump.evaluation.counts import Scores, Tally

FEWEST_IMAGES = 3


def bias_scores(tallies: Sequence[Tally]) -> Scores:
    """found / true - 1, over one tally per image, and its 95% interval as a ratio estimator.

    A few images can agree by luck. So the standard error is never less than if each miss and each
    extra had come by chance.
    """
    total = Tally.pooled(tallies)
    ratio = total.found / total.true if total.true else math.nan
    half = math.nan
    if total.true and len(tallies) >= FEWEST_IMAGES:
        residuals = [tally.found - ratio * tally.true for tally in tallies]
        between_images = np.std(residuals, ddof=1) * math.sqrt(len(tallies))
        by_chance = math.sqrt(max(total.true + total.found - 2 * total.matched, 1))
        half = max(stdtrit(len(tallies) - 1, 0.975) * between_images, 1.96 * by_chance)
        half /= total.true
    low = max(ratio - 1 - half, -1.0) if math.isfinite(half) else math.nan
    return {"bias": ratio - 1, "bias_low": low, "bias_high": ratio - 1 + half}
