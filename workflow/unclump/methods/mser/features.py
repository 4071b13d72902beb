"""The paper's feature vector: 92 values for a grey image, and 10 more per further channel.

In order: each channel's intensities inside the region (10), the intensity step from its border
to two dilations of it (2 × 6), its border's shape on a polar grid (60), and its area (10).
"""

import math

import numpy as np
from numba import njit, uint32

from unclump.core.arrays import Array
from unclump.regions.tree import Forest, place_of, ranks

INTENSITY_BINS, STEP_BINS, RINGS, SECTORS, AREA_BINS = 10, 6, 5, 12, 10
DILATIONS = (2, 4)
DIAGONAL_DILATIONS = tuple(round(radius / math.sqrt(2)) for radius in DILATIONS)
# Edges in normalised intensity, and in levels. Both are finest where faint cells differ from noise.
INTENSITY_EDGES = tuple(np.array([-0.7, -0.4, -0.2, -0.07, 0.07, 0.2, 0.4, 0.7, 1.1], np.float32))
STEP_EDGES = (0, 6, 15, 32, 64)


def candidate_features(forest: Forest, image: Array, least_area: int, most_area: int) -> Array:
    """(n, features) float32 for the regions of a normalised (h, w, c) image.

    Histograms are square roots of shares, so each has unit length whatever the region's size.
    """
    framed_rank = np.full(np.add(forest.levels.shape, 2), -1, np.int32)
    framed_rank[1:-1, 1:-1] = ranks(forest)
    intensities = [
        _intensity_histograms(image[..., c].ravel(), forest.order, forest.start, forest.stop)
        for c in range(image.shape[2])
    ]
    steps, shape = _border_histograms(forest.levels, framed_rank, *forest[1:4])
    histograms = [*intensities, steps[:, 0], steps[:, 1], shape]
    shares = [h / np.maximum(h.sum(axis=1, keepdims=True), 1) for h in histograms]
    size = np.log(forest.area / least_area) / math.log(most_area / least_area)
    area_bin = np.minimum(size * AREA_BINS, AREA_BINS - 1).astype(int)
    area = np.eye(AREA_BINS, dtype=np.float32)[area_bin]
    return np.sqrt(np.concatenate([*shares, area], axis=1))


@njit(cache=True)
def _intensity_histograms(values: Array, order: Array, start: Array, stop: Array) -> Array:
    histograms = np.zeros((len(start), INTENSITY_BINS), np.int32)
    for node in range(len(start)):
        for pixel in order[start[node] : stop[node]]:
            histograms[node, _bin(values[uint32(pixel)], INTENSITY_EDGES)] += 1
    return histograms.astype(np.float32)


@njit(cache=True)
def _border_histograms(
    levels: Array, framed_rank: Array, order: Array, start: Array, stop: Array
) -> tuple[Array, Array]:
    """Steps (n, dilations, 6) and shapes (n, 60), from each region's border pixels."""
    height, width = levels.shape
    steps = np.zeros((len(start), len(DILATIONS), STEP_BINS), np.float32)
    shapes = np.zeros((len(start), RINGS * SECTORS), np.float32)
    border = np.empty((len(order), 4), np.int32)
    for node in range(len(start)):
        count = _trace_border(framed_rank, order, start[node], stop[node], border)
        for k in range(count):
            x, y, out_x, out_y = border[k, 0], border[k, 1], border[k, 2], border[k, 3]
            for d in range(len(DILATIONS)):
                reach = DIAGONAL_DILATIONS[d] if out_x and out_y else DILATIONS[d]
                far_x, far_y = x + reach * out_x, y + reach * out_y
                if (out_x or out_y) and 0 <= far_x < width and 0 <= far_y < height:
                    step = np.int32(levels[far_y, far_x]) - np.int32(levels[y, x])
                    steps[node, d, _bin(step, STEP_EDGES)] += 1
        _polar_histogram(border[:count, :2], shapes[node])
    return steps, shapes


@njit(cache=True)
def _trace_border(framed_rank: Array, order: Array, start: int, stop: int, border: Array) -> int:
    """Fill `border` with x, y and the outward direction of each border pixel. Returns how many."""
    count, width, area = 0, framed_rank.shape[1] - 2, uint32(stop - start)
    for pixel in order[start:stop]:
        y, x = place_of(pixel, width)
        # Unsigned, a rank before `start` wraps around, so that one comparison does for two.
        up = uint32(framed_rank[y, x + 1] - start) >= area
        down = uint32(framed_rank[y + 2, x + 1] - start) >= area
        left = uint32(framed_rank[y + 1, x] - start) >= area
        right = uint32(framed_rank[y + 1, x + 2] - start) >= area
        border[count, 0], border[count, 1] = x, y
        border[count, 2], border[count, 3] = int(right) - int(left), int(down) - int(up)
        count += up | down | left | right
    return count


@njit(cache=True)
def _polar_histogram(points: Array, histogram: Array) -> None:
    """Count points on a polar grid that is turned to their major axis and scaled to hold them.

    Offsets are kept as whole numbers, n times too large, so that a shift changes no rounding.
    """
    n = len(points)
    total_x = total_y = xx = yy = xy = farthest = 0
    for k in range(n):
        total_x, total_y = total_x + points[k, 0], total_y + points[k, 1]
    for k in range(n):
        x, y = n * points[k, 0] - total_x, n * points[k, 1] - total_y
        xx, yy, xy, farthest = xx + x * x, yy + y * y, xy + x * y, max(farthest, x * x + y * y)
    angle = math.atan2(2 * xy, xx - yy) / 2
    cos, sin = math.cos(angle), math.sin(angle)
    for k in range(n):
        x, y = n * points[k, 0] - total_x, n * points[k, 1] - total_y
        ring = int(RINGS * math.sqrt((x * x + y * y) / (farthest + 1)))
        histogram[ring * SECTORS + _sector(x * cos + y * sin, y * cos - x * sin)] += 1


@njit(cache=True)
def _sector(u: float, v: float) -> int:
    """Which 30° sector holds the direction (u, v), without the cost of an arctangent."""
    within = int(3 * v * v > u * u) + int(v * v > 3 * u * u)
    upper = within if u >= 0 else 5 - within
    return upper if v >= 0 else 11 - upper


@njit(cache=True)
def _bin(value: float, edges: tuple) -> int:
    index = 0
    for k in range(len(edges)):
        index += value > edges[k]
    return index
