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
    result = np.zeros((-(-height // step), width), np.float32)
    for y in range(len(result)):
        for k, weight in enumerate(weights):
            around = (y * step + k - len(weights) // 2) % (2 * height)
            source, target = plane[min(around, 2 * height - 1 - around)], result[y]
            for x in range(width):
                target[x] += weight * source[x]
    return result
