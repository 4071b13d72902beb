"""Finding the padding of an (h, w) plane: borders, turned corners, missing tiles, a well's mask.

Padding is flat, in the plane's darkest or brightest value. So is a background that was zeroed or
clipped, and a saturated cell. They differ at the edge: theirs follows the cells or the noise,
while that of padding is straight or gently curved, and the field starts there abruptly.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from unclump.core.arrays import Array

MARGIN = 2  # pixels beside padding that resizing or JPEG may have tinted
LEVEL_WITHIN = 8  # pixels of the edge
LEAST_AREA = 5  # in squared diameters, unless it spans the whole image
SHORTEST_REACH, MOST_EDGE_POINTS = 8, 200
# An edge may stray so far from a line, as a share of the reach: a circle four times as wide does.
MOST_BEND = 0.04


def padding_of(raw: Array, diameter: float) -> Array | None:
    """True where a plane shows no field, or None if all of it does. `diameter` is a cell's."""
    padding = np.zeros(raw.shape, bool)
    for value in {np.fmin.reduce(raw, axis=None), np.fmax.reduce(raw, axis=None)}:
        flat = raw == value
        spanning = flat.all(axis=1, keepdims=True) | flat.all(axis=0)
        if not spanning.any() and np.count_nonzero(flat) < LEAST_AREA * diameter**2:
            continue
        labels, _ = ndimage.label(spanning | grown(ndimage.minimum_filter(flat, 5), 2))
        for label, tight in enumerate(ndimage.find_objects(labels), 1):
            box = tuple(slice(max(s.start - LEVEL_WITHIN, 0), s.stop + LEVEL_WITHIN) for s in tight)
            area = labels[box] == label
            is_large = area.sum() >= LEAST_AREA * diameter**2 or spanning[box][area].any()
            reach = max(min(0.7 * diameter, min(raw.shape) / 8), SHORTEST_REACH)
            if is_large and _ends_abruptly(raw[box], area) and _has_smooth_edge(area, reach):
                padding[box] |= area
    return padding if padding.any() else None


def grown(mask: Array, pixels: int = MARGIN) -> Array:
    return ndimage.maximum_filter(mask, 2 * pixels + 1)


def _ends_abruptly(raw: Array, area: Array) -> bool:
    """Whether the field is at its level right beside a flat area, as a glow around cells is not."""
    first = grown(area) & ~grown(area, MARGIN - 1)
    beyond = grown(area, LEVEL_WITHIN) & ~grown(area, LEVEL_WITHIN // 2)
    if not beyond.any():
        return False
    near, far = (abs(np.nanmedian(raw[ring]) - float(raw[area][0])) for ring in (first, beyond))
    return bool(near > 0.75 * far > 0)


def _has_smooth_edge(area: Array, reach: float) -> bool:
    """Whether most of the edge keeps to a line, for `reach` pixels on either side."""
    edge = np.argwhere(ndimage.binary_dilation(area) & ~area)
    points = edge[np.random.default_rng(0).permutation(len(edge))[:MOST_EDGE_POINTS]]
    stretches = (edge[near] for near in KDTree(edge).query_ball_point(points, reach))
    variances = np.array([np.linalg.eigvalsh(np.cov(s.T, bias=True)) for s in stretches])
    across, along = np.sqrt(variances.clip(0)).T
    # Whole pixels stray by up to half of one from the straightest line.
    return bool(np.mean((across < max(MOST_BEND * reach, 0.5)) & (along > reach / 4)) > 0.5)
