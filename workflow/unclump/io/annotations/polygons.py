"""Between masks and polygons. Vertices are x, y from the image's top-left corner.

A pixel belongs to a polygon if its centre does, and masks are traced along pixel edges. So a
round trip gives back the same pixels.
"""

from collections.abc import Sequence

import numpy as np
import shapely

from unclump.core.arrays import Array
from unclump.core.errors import InputError
from unclump.core.outlines import Outline
from unclump.io.images.decoding import MOST_PIXELS


def fill(rings: Sequence[Array]) -> Outline | tuple[float, float]:
    """The pixels inside an odd number of rings. A shape too small to hold one becomes a dot."""
    starts = np.concatenate(rings).astype(float)
    ends = np.concatenate([np.roll(ring, -1, axis=0) for ring in rings]).astype(float)
    corner = np.floor(starts.min(axis=0))
    size = np.ceil(starts.max(axis=0)) - corner + 1
    if not size.prod() <= MOST_PIXELS:
        raise InputError("an outline is larger than any image that can be read")
    (x0, y0), (x1, y1) = (starts - corner).T, (ends - corner).T
    # Each edge crosses the centre lines of these rows, and flips all pixels to its right.
    first, last = (np.floor(y + 0.5).astype(int) for y in (np.minimum(y0, y1), np.maximum(y0, y1)))
    edge = np.repeat(np.arange(len(first)), last - first)
    row = np.arange(len(edge)) + (last - np.cumsum(last - first))[edge]
    x = x0[edge] + (row + 0.5 - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    flips = np.zeros(size[::-1].astype(int), bool)
    np.logical_xor.at(flips, (row, np.floor(x + 0.5).astype(int)), True)
    mask = np.logical_xor.accumulate(flips, axis=1)
    middle_x, middle_y = starts.mean(axis=0) - 0.5
    return Outline.around(mask, (int(corner[1]), int(corner[0]))) or (middle_x, middle_y)


def box(corner: Array, size: Array) -> Array:
    return corner + size * np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


def ellipse(centre: Array, one_radius: Array, other_radius: Array) -> Array:
    """A ring close enough to an ellipse to hold the same pixels. The radii are vectors."""
    angles = np.linspace(0, 2 * np.pi, 1440, endpoint=False)[:, None]
    return centre + np.cos(angles) * one_radius + np.sin(angles) * other_radius


def trace(outline: Outline) -> shapely.Polygon | shapely.MultiPolygon:
    """A valid polygon, with any holes and separate pieces, from the runs in each row."""
    rows, columns = np.nonzero(np.diff(outline.mask, axis=1, prepend=False, append=False))
    top, ends = rows[::2] + outline.top, columns + outline.left
    runs = shapely.box(ends[::2], top, ends[1::2], top + 1)
    return shapely.union_all(runs).simplify(0)


def rings_of(outline: Outline) -> list[Array]:
    """The traced polygon's outer and inner rings, without their closing vertex."""
    rings = shapely.get_rings(shapely.get_parts(trace(outline)))
    return [shapely.get_coordinates(ring)[:-1] for ring in rings]
