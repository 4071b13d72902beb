"""The size, shape and brightness of outlined objects."""

import math

import numpy as np
from numba import njit

from unclump.core.objects import Array, Objects

# Each geometric measurement, and the power of the pixel size that turns it into µm.
GEOMETRY = {"area": 2, "perimeter": 1, "major_axis": 1, "minor_axis": 1}


def measure(
    objects: Objects, pixels: Array, channels: list[str], pixel_size_um: float | None
) -> dict[str, Array]:
    """A column of n values per measurement, NaN where there is no outline.

    `pixels` are the (h, w, c) raw intensities. Axes are those of the ellipse with the same
    second moments, and the perimeter is Crofton's estimate from four directions.
    """
    names = [*GEOMETRY, "overlap_share", "touches_border", *(f"mean_{name}" for name in channels)]
    table = np.full((len(objects), len(names)), np.nan)
    height, width = objects.shape
    for row, one in zip(table, objects.outlines, strict=True):
        if one:
            values = pixels[one.slices].astype(np.float64, order="C")
            _measure(np.array(one.mask, order="C"), values, row)
            row[5] = min(one.top, one.left, height - one.bottom, width - one.right) == 0
    table[:, 4] = overlap_shares(objects)
    columns = dict(zip(names, table.T, strict=True))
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


@njit(cache=True)
def _measure(mask: Array, values: Array, row: Array) -> None:
    y, x = np.nonzero(mask)
    area, dx, dy = len(x), x - x.mean(), y - y.mean()
    xx, yy, xy = (dx * dx).mean(), (dy * dy).mean(), (dx * dy).mean()
    middle, half_gap = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
    straight = _exits(mask, y, x, 0, 1) + _exits(mask, y, x, 1, 0)
    diagonal = _exits(mask, y, x, 1, 1) + _exits(mask, y, x, 1, -1)
    row[0], row[1] = area, math.pi / 4 * (straight + diagonal / math.sqrt(2))
    row[2], row[3] = 4 * math.sqrt(middle + half_gap), 4 * math.sqrt(max(middle - half_gap, 0))
    for channel in range(values.shape[2]):
        row[6 + channel] = np.nanmean(np.where(mask, values[:, :, channel], np.nan))


@njit(cache=True)
def _exits(mask: Array, y: Array, x: Array, down: int, right: int) -> int:
    """How often a step in one direction leaves the mask."""
    count = 0
    for k in range(len(x)):
        row, column = y[k] + down, x[k] + right
        count += not (row < mask.shape[0] and 0 <= column < mask.shape[1] and mask[row, column])
    return count
