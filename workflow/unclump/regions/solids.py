"""Outlining given points in a volume, each by the region above a level of its own.

A volume's edges are too blurred along z for their contrast to choose among nested regions, as it
does in a plane. So the level lies at a fixed share of the way from the cell's ground to its core.
"""

import numpy as np
from scipy import ndimage

from unclump.core.arrays import Array
from unclump.core.outlines import Outline
from unclump.imaging.cell_size import Appearance
from unclump.imaging.scaling import outline_above, rescale_points, resize, scaled_shape
from unclump.regions.territories import territories

WORKING_DIAMETER = 12
REACH, CORE, SMOOTHING = 1.5, 0.3, 0.14  # in diameters
LEVELS = (0.27, 0.4, 0.55, 0.7)  # the first is tried first, and the others if its region has leaked
MOST_AT_REACH = 0.02  # of a region that has not


def solids_at(
    image: Array, points: Array, diameter: float, appearance: Appearance, z_step: float
) -> list[Outline | None]:
    """For each x, y, z point of a normalised (depth, h, w, c) image."""
    full, width = image.shape[:3], min(diameter, WORKING_DIAMETER)
    shape = scaled_shape(full, width / diameter, z_step)
    values = resize(appearance.plane(image), shape) * (1 if appearance.bright else -1)
    values = ndimage.gaussian_filter(values, SMOOTHING * width)
    points = rescale_points(points, full, shape)
    owner = territories(points, shape, REACH * width)
    outlines: list[Outline | None] = []
    for index, (point, box) in enumerate(
        zip(points, ndimage.find_objects(owner + 1, len(points)), strict=False)
    ):
        solid = box and _solid(values[box], owner[box] == index, _distances(box, point) / width)
        if solid is None:
            outlines.append(None)
        else:
            outlines.append(outline_above(0.5, solid, [span.start for span in box], shape, full))
    return outlines


def _distances(box: tuple[slice, ...], point: Array) -> Array:
    return np.sqrt(
        sum(np.square(axis - x) for axis, x in zip(np.ogrid[box], point[::-1], strict=True))
    )


def _solid(values: Array, is_own: Array, distances: Array) -> Array | None:
    is_core = is_own & (distances < CORE)
    if not is_core.any():
        return None
    ground, top = np.quantile(values, 0.3), np.quantile(values[is_core], 0.6)
    for level in LEVELS if top > ground else ():
        pieces, _ = ndimage.label(is_own & (values > ground + level * (top - ground)))
        solid = ndimage.binary_fill_holes(pieces == 1 + np.bincount(pieces[is_core])[1:].argmax())
        if np.mean(distances[solid] > 0.9 * REACH) < MOST_AT_REACH:
            return solid
    return None
