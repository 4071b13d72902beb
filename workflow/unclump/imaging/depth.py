"""The contrast of each plane of a volume, whose signal may fade with depth."""

import numpy as np
from scipy import ndimage

from unclump.core.arrays import Array


def contrasts_by_depth(
    measured: Array, planes_per_cell: float, fastest_fade: float, deepest_fade: float, most: float
) -> Array:
    """The contrast that a typical cell would have in each plane, whether one lies there or not.

    It may fall to `fastest_fade` of itself over a cell's diameter of depth, and to `deepest_fade`
    in all. The haze beyond a cell falls faster. So that a speck dims no cells, no plane counts
    for over `most` times the brighter planes.
    """
    if not measured.any():
        return measured
    measured = measured.clip(max=most * np.quantile(measured[measured > 0], 0.8))
    depths = np.arange(len(measured)) / planes_per_cell
    envelope = np.array([np.max(measured * fastest_fade ** np.abs(depths - z)) for z in depths])
    logs = np.log(envelope.clip(deepest_fade * measured.max()))
    return np.exp(ndimage.gaussian_filter1d(logs, planes_per_cell / 2, mode="nearest"))
