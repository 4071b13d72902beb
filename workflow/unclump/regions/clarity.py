"""Whether outlines that follow brightness have found whole cells, judged without any truth."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from unclump.core.objects import Array, Outline

NEAREST, FARTHEST = 0.1, 1.0  # the surroundings' distance from an outline, in diameters
BRIGHTEST = 0.97
UNCLEAR = -1.0


def clarities(plane: Array, outlines: Sequence[Outline | None], diameter: float) -> Array:
    """How far each cell stands above all around it that is no other cell, against its contrast.

    The cells are bright in the (h, w) `plane`. It is 1 for a cell on a flat background. It is 0
    or less where as bright a thing lies just outside, because the outline has leaked into tissue
    or holds only a part of its cell.
    """
    free = np.ones(plane.shape, bool)
    for outline in filter(None, outlines):
        free[outline.slices] &= ~outline.mask
    return np.array([_clarity(plane, free, o, diameter) if o else UNCLEAR for o in outlines])


def _clarity(plane: Array, free: Array, outline: Outline, diameter: float) -> float:
    margin = round(FARTHEST * diameter)
    top, left = max(outline.top - margin, 0), max(outline.left - margin, 0)
    box = np.s_[top : outline.bottom + margin, left : outline.right + margin]
    own = np.zeros(plane[box].shape, bool)
    own[outline.top - top : outline.bottom - top, outline.left - left : outline.right - left] = (
        outline.mask
    )
    distance = ndimage.distance_transform_edt(~own) / diameter
    around = plane[box][(distance > NEAREST) & (distance < FARTHEST) & free[box]]
    if not len(around):
        return UNCLEAR
    level = np.median(plane[box][own])
    usual, highest = np.quantile(around, [0.5, BRIGHTEST])
    return float((level - highest) / (abs(level - usual) + 1e-6))
