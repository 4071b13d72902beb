"""The size, shape and brightness of objects."""

import math

import numpy as np
from numba import njit

from unclump.analysis.intensities import intensities
from unclump.core.objects import Array, Objects

# Each geometric measurement, and the power of the pixel size that turns it into µm.
GEOMETRY = {"area": 2, "perimeter": 1, "major_axis": 1, "minor_axis": 1}


def measure(
    objects: Objects,
    pixels: Array,
    channels: list[str],
    pixel_size_um: float | None,
    diameter: float,
    padding: Array | None = None,
) -> dict[str, Array]:
    """A column of n values per measurement. Those of shape are NaN where there is no outline.

    `pixels` are the (h, w, c) raw intensities, and `diameter` is a typical object's. Axes are those
    of the ellipse with the same second moments, and the perimeter is Crofton's estimate from four
    directions.
    """
    table = np.full((len(objects), len(GEOMETRY)), np.nan)
    for row, outline in zip(table, objects.outlines, strict=True):
        if outline:
            row[:] = _shape_of(np.array(outline.mask, order="C"))
    columns = dict(zip(GEOMETRY, table.T, strict=True))
    columns["overlap_share"] = overlap_shares(objects)
    columns["touches_border"] = _touch_border(objects, diameter)
    columns |= intensities(objects, pixels, channels, diameter, padding)
    if pixel_size_um:
        columns |= {"x_um": objects.points[:, 0] * pixel_size_um}
        columns |= {"y_um": objects.points[:, 1] * pixel_size_um}
        for name, power in GEOMETRY.items():
            columns[f"{name}_um{'2' * (power - 1)}"] = columns[name] * pixel_size_um**power
    return columns


def overlap_shares(objects: Objects) -> Array:
    """(n,) the share of each outline that another covers too; NaN where there is none."""
    depth = np.zeros(objects.shape, np.uint8)
    for outline in objects.outlined:
        depth[outline.slices] += outline.mask & (depth[outline.slices] < 2)
    return np.array(
        [
            np.count_nonzero(depth[o.slices][o.mask] > 1) / o.area if o else np.nan
            for o in objects.outlines
        ]
    )


def _touch_border(objects: Objects, diameter: float) -> Array:
    """(n,) 1 or 0. An object with no outline does if one of the usual size would."""
    height, width = objects.shape
    return np.array(
        [
            min(o.top, o.left, height - o.bottom, width - o.right) == 0
            if (o := cell.outline)
            else min(cell.x, cell.y, width - 1 - cell.x, height - 1 - cell.y) <= diameter / 2
            for cell in objects
        ],
        float,
    )


@njit(cache=True)
def _shape_of(mask: Array) -> tuple[float, float, float, float]:
    y, x = np.nonzero(mask)
    area, dx, dy = len(x), x - x.mean(), y - y.mean()
    xx, yy, xy = (dx * dx).mean(), (dy * dy).mean(), (dx * dy).mean()
    middle, half_gap = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
    straight = _exits(mask, y, x, 0, 1) + _exits(mask, y, x, 1, 0)
    diagonal = _exits(mask, y, x, 1, 1) + _exits(mask, y, x, 1, -1)
    perimeter = math.pi / 4 * (straight + diagonal / math.sqrt(2))
    major, minor = 4 * math.sqrt(middle + half_gap), 4 * math.sqrt(max(middle - half_gap, 0))
    return float(area), perimeter, major, minor


@njit(cache=True)
def _exits(mask: Array, y: Array, x: Array, down: int, right: int) -> int:
    """How often a step in one direction leaves the mask."""
    count = 0
    for k in range(len(x)):
        row, column = y[k] + down, x[k] + right
        count += not (row < mask.shape[0] and 0 <= column < mask.shape[1] and mask[row, column])
    return count
