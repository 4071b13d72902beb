"""Whether dots fall on cells, judged with no model of what a cell looks like.

Dots on cells agree with each other: at some size and in some channel, all are brighter than their
surroundings, or all darker. Misplaced dots are like any other spot nearby.
"""

import numpy as np
from scipy.special import ndtri

from unclump.core.arrays import Array, values_at

MOST_DOTS = 200
RADII = (0.7, 1.5, 3, 6, 12, 24, 48)
SAMPLES_PER_RING = 12
NEARBY_SPOTS = 100


def evidence_of_cells(image: Array, points: Array) -> float:
    """By how many standard errors the (n, 2) dots stand out in an (h, w, channels) image.

    Misplaced dots give about 2, since the best of several sizes and channels is taken.
    """
    points = points[:: -(-len(points) // MOST_DOTS)]
    shifts = np.random.default_rng(0).uniform(-1, 1, (NEARBY_SPOTS, *points.shape)) * RADII[-1]
    last = np.subtract(image.shape[1::-1], 1)
    mirrored = last - np.abs(last - np.abs(points + shifts))
    own, nearby = _contrasts(image, points), _contrasts(image, mirrored)
    below = (nearby < own).sum(axis=0) + (nearby == own).sum(axis=0) / 2
    normal_scores = ndtri((below + 0.5) / (NEARBY_SPOTS + 1))
    return float(np.abs(normal_scores.sum(axis=0)).max() / np.sqrt(len(points)))


def _contrasts(image: Array, points: Array) -> Array:
    """(..., sizes, channels) how much brighter each point's centre is than the rings around it."""
    angles = np.linspace(0, 2 * np.pi, SAMPLES_PER_RING, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    rings = []
    for radius in RADII:
        spots = points[..., None, :] + radius * circle
        values = values_at(image, spots.reshape(-1, 2)).reshape(*spots.shape[:-1], -1)
        rings.append(values.mean(axis=-2, dtype=float))
    sizes = range(1, len(RADII) - 1)
    return np.stack([np.mean(rings[:k], 0) - np.mean(rings[k : k + 2], 0) for k in sizes], axis=-2)
