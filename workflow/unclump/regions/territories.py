"""Sharing an image out among points, so that no extremal region spans two of them."""

import numpy as np
from numba import njit

from unclump.core.arrays import Array, Shape
from unclump.regions.tree import LEVELS

WALL = LEVELS - 1


def territories(points: Array, shape: Shape, reach: float) -> Array:
    """For each pixel or voxel, the index of the nearest point, or -1 if none is within `reach`."""
    lacking = 3 - len(shape)
    places = np.pad(points.astype(float), [(0, 0), (0, lacking)])
    return _territories(places, (1,) * lacking + shape, float(reach)).reshape(shape)


@njit(cache=True)
def _territories(points: Array, shape: Shape, reach: float) -> Array:
    owner, least = np.full(shape, -1, np.int32), np.full(shape, reach**2)
    for k, (px, py, pz) in enumerate(points):
        for z in range(max(int(pz - reach), 0), min(int(pz + reach) + 1, shape[0])):
            for y in range(max(int(py - reach), 0), min(int(py + reach) + 1, shape[1])):
                for x in range(max(int(px - reach), 0), min(int(px + reach) + 1, shape[2])):
                    squared = (x - px) ** 2 + (y - py) ** 2 + (z - pz) ** 2
                    if squared < least[z, y, x]:
                        owner[z, y, x], least[z, y, x] = k, squared
    return owner


def walled(levels: Array, owner: Array) -> Array:
    """The levels, raised to WALL wherever two territories meet."""
    wall = np.zeros(owner.shape, bool)
    for near, far in (np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1]):
        wall[near] |= (owner[near] != owner[far]) & (owner[near] >= 0) & (owner[far] >= 0)
    return np.where(wall, np.uint8(WALL), levels)


def lowest_nearby(points: Array, levels: Array, owner: Array, reach: float) -> Array:
    """(n, 2) x, y: the lowest of each point's own pixels within `reach`, or -1 if it has none."""
    steps = np.argwhere(np.ones((2 * round(reach) + 1,) * 2)) - round(reach)
    near = np.floor(points + 0.5).astype(int)[:, None] + steps[np.hypot(*steps.T) <= reach]
    near = near.clip(0, np.subtract(levels.shape[::-1], 1))
    each, (x, y) = np.arange(len(points)), np.moveaxis(near, -1, 0)
    own = np.where(owner[y, x] == each[:, None], levels[y, x], WALL)
    return np.where(own.min(axis=1)[:, None] < WALL, near[each, own.argmin(axis=1)], -1)
