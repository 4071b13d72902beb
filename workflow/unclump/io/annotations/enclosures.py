"""Telling the outline of an annotated region from the outline of a cell."""

from collections.abc import Sequence

import numpy as np

from unclump.core.arrays import Array
from unclump.core.outlines import Outline

MANY = 4
FAR_LARGER = 8
# In pixels. What is smaller needs cells inside it to be a region.
LARGE = 40**2


def find_regions(points: Array, outlines: Sequence[Outline | None], is_cell: Array) -> Array:
    """(n,) True for each region among marks that are centred at `points`.

    `is_cell` is False for marks that are known to be none. Any outline is a region if it holds
    many far smaller marks. It takes less if it is large, or a rectangle, as cells are not.
    """
    areas = np.array([outline.area if outline else 0 for outline in outlines], float)
    if not areas.any():
        return np.zeros(len(areas), bool)
    is_box = np.array([bool(outline and outline.mask.all()) for outline in outlines])
    held = _smaller_marks_in(outlines, points[is_cell], areas[is_cell])
    is_region = (held >= MANY) & (areas > FAR_LARGER * np.median(areas))
    is_region |= is_box & (held >= 2) & (areas > FAR_LARGER * np.median(areas[held == 0]))
    is_suspect = (areas >= LARGE) & (is_box | (held >= 2))
    outlined_cells = areas[is_cell & (areas > 0) & ~is_region & ~is_suspect]
    if len(outlined_cells):
        return is_region | (is_suspect & (areas > FAR_LARGER * np.median(outlined_cells)))
    # Many rectangles and few dots are a box around each cell.
    suspects, dots = np.sum(is_suspect & ~is_region), np.sum(is_cell & (areas == 0))
    if suspects < MANY or dots > suspects:
        return is_region | is_suspect
    return is_region | (is_suspect & (areas > FAR_LARGER * np.median(areas[is_suspect])))


def _smaller_marks_in(outlines: Sequence[Outline | None], points: Array, areas: Array) -> Array:
    """How many far smaller marks each outline holds. `points` and `areas` are those marks'."""
    order = np.argsort(points[:, 0])
    points, areas = points[order], areas[order]
    columns = np.ascontiguousarray(points[:, 0])
    counts = np.zeros(len(outlines), int)
    for index, outline in enumerate(outlines):
        if outline:
            near = slice(*np.searchsorted(columns, (outline.left - 1, outline.right)))
            smaller = points[near][areas[near] * FAR_LARGER < outline.area]
            counts[index] = outline.holds(smaller).sum()
    return counts
