"""Whether outlines that follow brightness have found whole cells, judged without any truth."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from unclump.core.arrays import Array, spacing
from unclump.core.outlines import Outline

NEAREST, FARTHEST = 0.1, 1.0  # the surroundings' distance from an outline, in diameters
BRIGHTEST = 0.97
UNCLEAR = -1.0


def clarities(
    plane: Array, outlines: Sequence[Outline | None], diameter: float, z_step: float | None = None
) -> Array:
    """How far each cell stands above all around it that is no other cell, against its contrast.

    The cells are bright in the `plane`, which may be a volume. It is 1 for a cell on a flat
    background. It is 0 or less where as bright a thing lies just outside, because the outline has
    leaked into tissue or holds only a part of its cell.
    """
    free = np.ones(plane.shape, bool)
    for outline in filter(None, outlines):
        free[outline.slices] &= ~outline.mask
    steps = spacing(plane.ndim, z_step)[::-1] / diameter
    return np.array([_clarity(plane, free, o, steps) if o else UNCLEAR for o in outlines])


def _clarity(plane: Array, free: Array, outline: Outline, steps: Array) -> float:
    """`steps` are the pixels' sides, in diameters."""
    margins = np.rint(FARTHEST / steps).astype(int)
    corner = (outline.origin - margins).clip(0)
    box = tuple(map(slice, corner, outline.end + margins))
    own = np.zeros(plane[box].shape, bool)
    own[outline.moved((-corner).tolist()).slices] = outline.mask
    distance = ndimage.distance_transform_edt(~own, steps)
    around = plane[box][(distance > NEAREST) & (distance < FARTHEST) & free[box]]
    if not len(around):
        return UNCLEAR
    level = np.median(plane[box][own])
    usual, highest = np.quantile(around, [0.5, BRIGHTEST])
    return float((level - highest) / (abs(level - usual) + 1e-6))
