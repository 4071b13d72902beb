"""scipy's Gaussian filter, but faster, since it adds whole rows and skips unwanted ones."""

import numpy as np
from numba import njit

from unclump.core.arrays import Array


def blurred_by(plane: Array, sigma: float, step: int = 1, truncate: float = 3) -> Array:
    """(h, w) -> float32 at every `step`-th pixel. The kernel ends at `truncate` sigmas."""
    radius = int(truncate * sigma + 0.5)
    weights = np.exp(-0.5 * np.square(np.arange(-radius, radius + 1) / sigma))
    weights = (weights / weights.sum()).astype(np.float32)
    for _ in range(2):
        plane = _down_columns(np.ascontiguousarray(plane, np.float32), weights, step).T
    return plane


@njit(cache=True)
def _down_columns(plane: Array, weights: Array, step: int) -> Array:
    height, width = plane.shape
    radius = len(weights) // 2
    mirrored = np.arange(-radius, height + radius) % (2 * height)
    mirrored = np.minimum(mirrored, 2 * height - 1 - mirrored)
    result = np.empty((-(-height // step), width), np.float32)
    for y in range(len(result)):
        for x in range(width):
            result[y, x] = weights[radius] * plane[y * step, x]
        for k in range(radius):
            weight, above, below = (
                weights[k],
                mirrored[y * step + k],
                mirrored[y * step + 2 * radius - k],
            )
            for x in range(width):
                result[y, x] += weight * (plane[above, x] + plane[below, x])
    return result
