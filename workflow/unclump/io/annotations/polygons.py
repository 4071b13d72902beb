"""Between masks and polygons. Vertices are x, y from the image's top-left corner.

A pixel belongs to a polygon if its centre does, and masks are traced along pixel edges. So a
round trip gives back the same pixels.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from unclump.core.arrays import Array, Box
from unclump.core.errors import InputError
from unclump.core.outlines import Outline
from unclump.io.images import MAX_PIXELS


class Area(NamedTuple):
    """A drawn outline that is kept as rings, since its mask could be as large as a slide."""

    names: list[str]
    rings: list[Array]

    def reaches(self, window: Box) -> bool:
        x, y = np.concatenate(self.rings).T
        pairs = zip((y, x), window, strict=True)
        return all(at.max() > span.start and at.min() < span.stop for at, span in pairs)


def rasterize(rings: Sequence[Array]) -> Outline | tuple[float, float]:
    """The pixels inside an odd number of rings, as ImageJ fills them.

    A shape too small to hold a pixel's centre becomes a dot.
    """
    vertices = np.concatenate(rings).astype(float)
    low, high = np.floor(vertices.min(axis=0)), np.ceil(vertices.max(axis=0)) + 1
    if not (high - low).prod() <= MAX_PIXELS:
        raise InputError("an outline is larger than any image that can be read")
    (left, top), (right, bottom) = low.astype(int).tolist(), high.astype(int).tolist()
    mask = mask_of_rings(rings, np.s_[top:bottom, left:right])
    middle_x, middle_y = vertices.mean(axis=0) - 0.5
    return Outline.around(mask, (top, left)) or (middle_x, middle_y)


def mask_of_rings(rings: Sequence[Array], window: Box) -> Array:
    """Likewise as a mask of a window, however far the rings reach beyond it."""
    height, width = (span.stop - span.start for span in window)
    corner = np.array([window[1].start, window[0].start], float)
    x0, y0 = (np.concatenate(rings) - corner).T
    x1, y1 = (np.concatenate([np.roll(ring, -1, axis=0) for ring in rings]) - corner).T
    # Each edge crosses the centre lines of these rows, and flips all pixels to its right.
    first, last = np.floor(np.sort([y0, y1], axis=0) + 0.5).clip(0, height).astype(int)
    edge = np.repeat(np.arange(len(first)), last - first)
    row = np.arange(len(edge)) + (last - np.cumsum(last - first))[edge]
    x = x0[edge] + (row + 0.5 - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    flips = np.zeros((height, width + 1), bool)
    np.logical_xor.at(flips, (row, np.floor(x + 0.5).clip(0, width).astype(int)), True)
    return np.logical_xor.accumulate(flips[:, :-1], axis=1)


def outline_of_pixels(x: Array, y: Array) -> Outline:
    mask = np.zeros((np.ptp(y) + 1, np.ptp(x) + 1), bool)
    mask[y - y.min(), x - x.min()] = True
    return Outline((int(y.min()), int(x.min())), mask)


def box(corner: Array, size: Array) -> Array:
    return corner + size * np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


def ellipse(centre: Array, one_radius: Array, other_radius: Array) -> Array:
    """A ring close enough to an ellipse to hold the same pixels. The radii are vectors."""
    angles = np.linspace(0, 2 * np.pi, 1440, endpoint=False)[:, None]
    return centre + np.cos(angles) * one_radius + np.sin(angles) * other_radius


def to_polygon(outline: Outline) -> shapely.Polygon | shapely.MultiPolygon:
    """A valid polygon, with any holes and separate pieces, from the runs in each row."""
    # np.pad, np.diff and np.r_ would double the time, which counts for a slide's million cells.
    padded = np.zeros(np.add(outline.mask.shape, (0, 2)), bool)
    padded[:, 1:-1] = outline.mask
    rows, columns = np.nonzero(padded[:, 1:] != padded[:, :-1])
    top, ends = rows[::2] + outline.top, columns + outline.left
    left, right = ends[::2], ends[1::2]
    if ((top[1:] == top[:-1] + 1) & (left[1:] < right[:-1]) & (left[:-1] < right[1:])).all():
        # Most cells are one stack of runs, whose outline needs no union: down the left, and back.
        x, y = np.concatenate([left, right[::-1]]), np.add.outer(top, (0, 1)).ravel()
        corners = np.array([x.repeat(2), np.concatenate([y, y[::-1]])], float).T
        is_turn = np.ones(len(corners), bool)
        is_turn[1:-1] = (x[1:] != x[:-1]).repeat(2)
        return shapely.polygons(corners[is_turn])
    return shapely.union_all(shapely.box(left, top, right, top + 1)).simplify(0)


def rings_of(outline: Outline) -> list[Array]:
    """The traced polygon's outer and inner rings, without their closing vertex."""
    rings = shapely.get_rings(shapely.get_parts(to_polygon(outline)))
    return [shapely.get_coordinates(ring)[:-1] for ring in rings]
