"""Thinning the extremal regions to the maximally stable ones (Matas et al. 2004)."""

import numpy as np
from numba import njit

from unclump.core.arrays import Array
from unclump.regions.tree import Forest, extremal_regions

# So lax that nearly every cell keeps a region. The classifier does the choosing.
MOST_VARIATION = 2.0
LEAST_DIVERSITY = 0.2


def stable_regions(levels: Array, least_area: int, most_area: int, most_side: int) -> Forest:
    """The maximally stable dark regions within the size limits.

    Whether a region is kept depends only on regions whose boxes fit `most_side`, so a tile with
    that margin gives the same regions as the whole image.
    """
    tree = extremal_regions(levels)
    side = (tree.box[:, 2:] - tree.box[:, :2]).max(axis=1) + 1
    small = (tree.area <= most_area) & (side <= most_side) & (tree.parent >= 0)
    stable = _locally_stable(tree.area, tree.level, tree.parent, small)
    return tree.keeping(_diverse(tree.area, tree.parent, stable & (tree.area >= least_area)))


@njit(cache=True)
def _locally_stable(area: Array, level: Array, parent: Array, small: Array) -> Array:
    """Regions whose relative growth over the next level is no more than their neighbours'."""
    variation = np.zeros(len(area))
    for node, up in enumerate(parent):
        if not small[node]:
            variation[node] = np.inf
        elif level[up] == level[node] + 1:
            variation[node] = area[up] / area[node] - 1 if small[up] else np.inf
    stable = variation <= MOST_VARIATION
    for node, up in enumerate(parent):
        # Only a region's main child continues it; a speck that joins it does not.
        if small[node] and level[up] == level[node] + 1 and 2 * area[node] > area[up]:
            stable[node if variation[up] < variation[node] else up] = False
    return stable


@njit(cache=True)
def _diverse(area: Array, parent: Array, stable: Array) -> Array:
    """From the top down, drop each region that is nearly as large as the kept one above it."""
    kept, above = stable.copy(), np.full(len(area), np.inf)
    for node in range(len(area) - 2, -1, -1):
        up = parent[node]
        above[node] = area[up] if kept[up] else above[up]
        kept[node] &= area[node] <= (1 - LEAST_DIVERSITY) * above[node]
    return kept
