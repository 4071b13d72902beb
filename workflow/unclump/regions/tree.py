"""The tree of all extremal regions of an 8-bit image, and the maximally stable ones (MSER).

The tree takes linear time. Water rises from one pixel, always into the lowest pixel that it can
reach (the flooding order of Nistér and Stewénius). Each pool then fills without interruption, so
every region is one unbroken run of that order, and is finished before the region that holds it.
That also lets all regions be measured at once.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import njit, uint32

from unclump.core.arrays import Array
from unclump.core.outlines import Outline

LEVELS = 256
# So lax that nearly every cell keeps a region. The classifier does the choosing.
MOST_VARIATION = 2.0
LEAST_DIVERSITY = 0.2


class Forest(NamedTuple):
    """Nested regions of one image. Children come before their parents.

    Attributes:
        levels: (h, w) the image. A region is a 4-connected part of {levels <= its level}.
        order: (h * w,) flat pixel indices. Region i is order[start[i] : stop[i]].
        start, stop, level: (n,).
        parent: (n,) the index of the next larger region, or -1.
        box: (n, 4) top, left, bottom and right, all inclusive.
    """

    levels: Array
    order: Array
    start: Array
    stop: Array
    level: Array
    parent: Array
    box: Array

    @property
    def area(self) -> Array:
        return self.stop - self.start

    def keeping(self, kept: Array) -> "Forest":
        start, stop = self.start[kept], self.stop[kept]
        parent = parents_of(start)
        return Forest(
            self.levels, self.order, start, stop, self.level[kept], parent, self.box[kept]
        )


def to_levels(normalised: Array, bright: bool) -> Array:
    """Normalised intensities -> 8 bits in which the objects are dark."""
    squashed = np.tanh(normalised)
    squashed *= -127.9 if bright else 127.9
    squashed += 128
    return squashed.astype(np.uint8, order="C")


def extremal_regions(levels: Array) -> Forest:
    height, width = levels.shape
    # A frame of pixels that count as reached (-1) saves every bounds check.
    dry = np.full((height + 2, width + 2), -1, np.int16)
    dry[1:-1, 1:-1] = levels
    order, start, stop, level, box = _flood(dry.ravel(), width, levels.size)
    return Forest(levels, order, start, stop, level, parents_of(start), box)


@njit(cache=True)
def place_of(pixel: int, width: int) -> tuple[Any, Any]:
    """The y and x of a flat index: `divmod`, without the cost of its care for signs."""
    return np.int64(uint32(pixel) // uint32(width)), np.int64(uint32(pixel) % uint32(width))


@njit(cache=True)
def parents_of(start: Array) -> Array:
    """Each run adopts the earlier, still parentless runs that start inside it."""
    parent = np.full(len(start), -1, np.int32)
    orphans, count = np.empty(len(start), np.int32), 0
    for node in range(len(start)):
        while count and start[orphans[count - 1]] >= start[node]:
            count -= 1
            parent[orphans[count]] = node
        orphans[count] = node
        count += 1
    return parent


@njit(cache=True)
def _flood(dry: Array, width: int, size: int) -> tuple[Array, ...]:
    """`dry` is the framed image, flat. Indices are unsigned, which spares a test of their sign."""
    neighbours = (1, width + 2, -1, -width - 2)
    # The shore is a stack of pixels for each level. Each pixel links to the one `below` it.
    top, below = np.zeros(LEVELS + 1, np.int32), np.empty(len(dry), np.int32)
    order, start = np.empty(size, np.int32), np.empty(size, np.int32)
    stop, level = np.empty(size, np.int32), np.empty(size, np.int32)
    pool_level, pool_start = np.zeros(LEVELS + 2, np.int32), np.zeros(LEVELS + 2, np.int32)
    # The first pool holds the pixel 0, 0, and so starts with its box.
    box, pool_box = np.empty((size, 4), np.int32), np.zeros((LEVELS + 2, 4), np.int32)
    pools, flooded, found = np.int64(1), np.int64(0), np.int64(0)
    pixel, water = width + 3, np.int64(dry[width + 3])
    dry[pixel], pool_level[0], pool_level[1], top[LEVELS] = -1, LEVELS, water, 1
    while water < LEVELS:
        for step in neighbours:
            other = uint32(pixel + step)
            height = dry[other]
            if height < 0:
                continue
            dry[other] = -1
            if height < water:  # spill into the lower pixel, as a new pool
                below[uint32(pixel)], top[uint32(water)] = top[uint32(water)], pixel
                pixel, water, pools = pixel + step, height, pools + 1
                pool_level[pools], pool_start[pools] = water, flooded
                _put(pool_box, pools, (size, size, -1, -1))
                break
            below[other], top[uint32(height)] = top[uint32(height)], other
        else:
            y, x = place_of(pixel - width - 3, width + 2)
            order[uint32(flooded)] = y * width + x
            extent = _widen(pool_box, pools, (y, x, y, x))
            flooded += 1
            while not top[uint32(water)]:
                water += 1
            if water > pool_level[uint32(pools)]:  # it is full: record it, then raise or merge it
                start[found], stop[found] = pool_start[pools], flooded
                level[found], pool_level[pools] = pool_level[pools], water
                _put(box, found, extent)
                found += 1
                pools -= water == pool_level[pools - 1]
                _widen(pool_box, pools, extent)
            pixel = top[uint32(water)]
            top[uint32(water)] = below[uint32(pixel)]
    return order, start[:found], stop[:found], level[:found], box[:found]


@njit(cache=True, inline="always")
def _put(boxes: Array, index: int, box: tuple) -> None:
    row = uint32(index)
    boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3] = box


@njit(cache=True, inline="always")
def _widen(boxes: Array, index: int, box: tuple) -> tuple:
    """Widen one of the `boxes` to hold another `box`, and return it."""
    row = uint32(index)
    top, left = min(boxes[row, 0], box[0]), min(boxes[row, 1], box[1])
    both = top, left, max(boxes[row, 2], box[2]), max(boxes[row, 3], box[3])
    _put(boxes, index, both)
    return both


def stable_regions(levels: Array, least_area: int, most_area: int, most_side: int) -> Forest:
    """The maximally stable dark regions (Matas et al. 2004) within the size limits.

    Whether a region is kept depends only on regions whose boxes fit `most_side`, so a tile with
    that margin gives the same regions as the whole image.
    """
    tree = extremal_regions(levels)
    area, (top, left, bottom, right) = tree.area, tree.box.T
    side = np.maximum(bottom - top, right - left) + 1
    small = (area <= most_area) & (side <= most_side) & (tree.parent >= 0)
    stable = _locally_stable(area, tree.level, tree.parent, small)
    return tree.keeping(np.flatnonzero(_diverse(area, tree.parent, stable & (area >= least_area))))


@njit(cache=True)
def _locally_stable(area: Array, level: Array, parent: Array, small: Array) -> Array:
    """Regions whose relative growth over the next level is no more than their neighbours'."""
    variation, stable = np.zeros(len(area)), small.copy()
    for node, up in enumerate(parent):
        if not small[node]:
            variation[node] = np.inf
        elif level[up] == level[node] + 1:
            variation[node] = area[up] / area[node] - 1 if small[up] else np.inf
        stable[node] = variation[node] <= MOST_VARIATION
    for node, up in enumerate(parent):
        # Only a region's main child continues it; a speck that joins it does not.
        if small[node] and level[up] == level[node] + 1 and 2 * area[node] > area[up]:
            stable[node if variation[up] < variation[node] else up] = False
    return stable


@njit(cache=True)
def _diverse(area: Array, parent: Array, stable: Array) -> Array:
    """From the top down, drop each region that is nearly as large as the kept one above it."""
    kept, above = stable.copy(), np.full(len(area), np.inf)
    for node in range(len(area) - 2, -1, -1):
        up = parent[node]
        above[node] = area[up] if kept[up] else above[up]
        kept[node] &= area[node] <= (1 - LEAST_DIVERSITY) * above[node]
    return kept


def ranks(forest: Forest) -> Array:
    """(h, w): each pixel's place in the flooding order."""
    return _inverse(forest.order).reshape(forest.levels.shape)


@njit(cache=True)
def _inverse(order: Array) -> Array:
    places = np.empty(len(order), np.int32)
    for place, pixel in enumerate(order):
        places[uint32(pixel)] = place
    return places


def node_sums(forest: Forest, values: Array) -> Array:
    """(n,) totals over each region, of values given in the flooding order."""
    running = np.zeros(len(values) + 1, np.float64 if values.dtype.kind == "f" else np.int64)
    np.cumsum(values, out=running[1:])
    return running[forest.stop] - running[forest.start]


def centroids(forest: Forest) -> Array:
    """(n, 2) x, y."""
    return _centroids(forest.order, forest.start, forest.stop, forest.levels.shape[1])


@njit(cache=True)
def _centroids(order: Array, start: Array, stop: Array, width: int) -> Array:
    centres = np.empty((len(start), 2))
    for node in range(len(start)):
        total_x = total_y = 0
        for pixel in order[start[node] : stop[node]]:
            y, x = place_of(pixel, width)
            total_x, total_y = total_x + x, total_y + y
        area = stop[node] - start[node]
        centres[node] = total_x / area, total_y / area
    return centres


def dots_inside(forest: Forest, dots: Array) -> tuple[Array, Array]:
    """How many of the (m, 2) x, y dots each region holds, and the index of one (-1 for none)."""
    pixels = np.floor(dots + 0.5).astype(int)
    seen = np.flatnonzero(((pixels >= 0) & (pixels < forest.levels.shape[::-1])).all(axis=1))
    rank = ranks(forest)[pixels[seen, 1], pixels[seen, 0]]
    by_rank = np.argsort(rank)
    first, last = np.searchsorted(rank[by_rank], [forest.start, forest.stop])
    return last - first, np.where(last > first, np.append(seen[by_rank], -1)[first], -1)


def node_outlines(forest: Forest, corner: Sequence[int] = (0, 0)) -> list[Outline]:
    """Each region's outline, where the forest's image starts at the y, x `corner`."""
    sides = forest.box[:, 2:] - forest.box[:, :2] + 1
    ends = sides.prod(axis=1).cumsum()
    masks = np.zeros(ends[-1] if len(ends) else 0, bool)
    _paint(masks, forest.order, forest.start, forest.stop, forest.box, forest.levels.shape[1])
    starts = map(tuple, (forest.box[:, :2] + corner).tolist())
    boxes = zip(starts, sides.tolist(), ends.tolist(), strict=True)
    return [Outline(start, masks[end - h * w : end].reshape(h, w)) for start, (h, w), end in boxes]


@njit(cache=True)
def _paint(masks: Array, order: Array, start: Array, stop: Array, box: Array, width: int) -> None:
    """Set each region's pixels in its box. The boxes follow one another in the flat `masks`."""
    first = 0
    for node in range(len(start)):
        top, left, columns = box[node, 0], box[node, 1], box[node, 3] - box[node, 1] + 1
        for pixel in order[start[node] : stop[node]]:
            y, x = place_of(pixel, width)
            masks[first + (y - top) * columns + x - left] = True
        first += (box[node, 2] - top + 1) * columns


def edge_contrasts(forest: Forest, plane: Array) -> tuple[Array, Array]:
    """For each region, the mean outward rise of `plane` across its edge, and that edge's length.

    Summed over a region, the steps between its own pixels cancel, and leave those across its
    edge. Their signs, summed likewise, leave the edge's length.
    """
    rise, length = np.zeros(plane.shape, np.float32), np.zeros(plane.shape, np.int8)
    levels = forest.levels.astype(np.int16)
    for near, far in (np.s_[:-1, :], np.s_[1:, :]), (np.s_[:, :-1], np.s_[:, 1:]):
        for total, step in (
            (rise, plane[far] - plane[near]),
            (length, np.sign(levels[far] - levels[near])),
        ):
            total[near] += step
            total[far] -= step
    rises, lengths = (node_sums(forest, total.ravel()[forest.order]) for total in (rise, length))
    lengths = np.maximum(lengths, 1)
    return rises / lengths, lengths
