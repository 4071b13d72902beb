"""The whole cell around each nucleus, from a stain of the cytoplasm or of the membrane.

First the image is shared out among the nuclei, much as by a seeded watershed: each pixel goes to
the nucleus with the cheapest path to it, where crossing a ridge, a valley or a step costs most.
Then each cell is cut from its territory at a share of its brightness, so that a dim cell comes out
as large as a bright one.
"""

import heapq
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import ndimage
from skimage.morphology import disk, isotropic_closing

from unclump.core.arrays import Array
from unclump.core.objects import Objects
from unclump.core.outlines import Outline
from unclump.imaging.intensity import pixel_noise
from unclump.imaging.scaling import (
    gaussian_blur,
    nearest_pixels,
    outline_above,
    resize,
    scaled_shape,
)
from unclump.imaging.tiles import tiles
from unclump.measuring.intensities import bodies_of

WORKING_DIAMETER = 20  # pixels; an image with wider nuclei is shrunk to this
LARGEST_TILE = 4096  # pixels
TILE = 60  # this and the rest of this group are in nuclear diameters
SMOOTHING = 0.06
BLUR = 0.12  # how far smoothing and optics spread a sharp edge
HALO = 0.1  # around a nucleus, where its light still shows
VALLEY, SEAM = 0.5, 0.3  # half the widest gap between cells that is closed, and half its dark floor
REACH = 3.0  # from a nucleus to the farthest part of its cell
BACKGROUND_WIDTH = 8.0  # wider than a cell, and narrower than uneven light

EDGE_LEVEL = 0.2  # a cell ends at this share of its brightness above the background
STEP_LEVEL, RIDGE_LEVEL = 0.5, 0.9  # a blurred step lies at half its height, and a line at its top
LEAST_CONTRAST = 6.0  # of a stain, in σ of the smoothed noise
CLIMB_COST, EDGE_COST = 6.0, 0.5  # of a rise in log brightness, and of the square of its slope
SECTORS = 24
FILLED = 0.8  # the share of a nucleus's surroundings that a stained cytoplasm covers
LEAST_ENCLOSED = 0.75  # the share of directions in which a membrane must show


class _Cell(NamedTuple):
    """`edge` is the signal at which the mask was cut."""

    mask: Array
    edge: float
    is_membrane: bool


def whole_cells(nuclei: Objects, stain: Array, diameter: float) -> Objects:
    """The same objects, each with its cell's outline, or with None where the stain shows no cell.

    `stain` is (h, w) raw pixels, and `diameter` is a typical nucleus's width in pixels. A cell
    holds its nucleus, and overlaps another cell only where their nuclei overlap.
    """
    bodies = replace(nuclei, outlines=tuple(bodies_of(nuclei, diameter)))
    cells: list[Outline | None] = [None] * len(nuclei)
    margin = math.ceil(BACKGROUND_WIDTH * diameter)
    for tile in tiles(nuclei.shape, min(math.ceil(TILE * diameter), LARGEST_TILE), margin):
        points = nuclei.points.clip(0, np.subtract(nuclei.shape[::-1], 1)) - tile.origin
        seen, is_owned = np.flatnonzero(tile.sees(points)), tile.owns(points)
        if is_owned.any():
            found = _cells_in_tile(bodies[seen].seen_in(tile.view), stain[tile.view], diameter)
            for index, cell in zip(seen, found, strict=True):
                if cell and is_owned[index]:
                    cells[index] = cell.moved(tile.origin[::-1].tolist())
    return replace(nuclei, outlines=tuple(cells))


def with_finite_values(image: Array) -> Array:
    """Pixels that hold no number become as dark as the darkest."""
    is_finite = np.isfinite(image)
    return np.where(is_finite, image, image[is_finite].min() if is_finite.any() else 0)


def _cells_in_tile(nuclei: Objects, stain: Array, diameter: float) -> list[Outline | None]:
    scale = min(WORKING_DIAMETER / diameter, 1)
    shape, diameter = scaled_shape(stain.shape, scale), diameter * scale
    signal, noise = _above_background(resize(np.asarray(stain), shape), diameter)
    labels = np.zeros(nuclei.shape, np.int32)
    for label, nucleus in enumerate(nuclei.outlines, 1):
        if nucleus:
            labels[nucleus.slices][nucleus.mask] = label
    seeds = labels[nearest_pixels(nuclei.shape, shape)]
    gaps = ndimage.distance_transform_edt(seeds == 0) / diameter
    heights = np.log(signal.clip(0) + LEAST_CONTRAST * noise)
    territories = _cheapest_seeds(seeds, heights, gaps > HALO, diameter)
    territories[gaps > REACH] = 0
    is_cell, is_lit, is_in_wall = np.zeros((3, *shape), bool)
    for label, box in enumerate(ndimage.find_objects(territories), 1):
        if box:
            territory, seed = territories[box] == label, seeds[box] == label
            if part := _cell_in_territory(signal[box], noise, territory, seed, gaps[box]):
                is_cell[box] |= part.mask
                is_lit[box] |= territory & (signal[box] > part.edge / 2)
                is_in_wall[box] |= territory & part.is_membrane
    is_glass = ~_with_seams(is_cell, is_lit, diameter)
    levels = np.where(is_in_wall, RIDGE_LEVEL, STEP_LEVEL)
    is_glass |= _blurred_rim(signal, is_glass, levels, BLUR * diameter) & (gaps > HALO)
    territories[is_glass | ~np.isin(territories, seeds[is_cell])] = 0
    cells: list[Outline | None] = [None] * len(nuclei)
    for index, box in enumerate(ndimage.find_objects(territories)):
        if box and (nucleus := nuclei.outlines[index]):
            mask = ndimage.binary_propagation(
                seeds[box] == index + 1, mask=territories[box] == index + 1
            )
            corner = [span.start for span in box]
            cell = outline_above(0.5, mask.astype(np.float32), corner, shape, nuclei.shape)
            cells[index] = _with_only_nucleus(cell or nucleus, nucleus, labels)
    return cells


def _with_seams(is_cell: Array, is_lit: Array, diameter: float) -> Array:
    """Cells are thinnest where they meet, so a narrow valley between two is no bare glass.

    In a sheet of cells the valleys' floors pass for the background, which makes them look wider.
    But they are dark only along a line, where glass is dark all over.
    """
    valleys = isotropic_closing(is_cell, VALLEY * diameter)
    return valleys & isotropic_closing(is_cell | is_lit, SEAM * diameter)


def _blurred_rim(signal: Array, is_glass: Array, levels: Array, blur: float) -> Array:
    """The pixels beside the glass that are lit only by the blur of a sharp edge further in.

    They would enlarge a lone cell, and not one in a sheet. Such an edge lies where the signal
    reaches its share, in `levels`, of the brightest nearby. A gently fading edge loses nothing.
    """
    nearby = disk(max(round(blur), 2))
    is_dim = signal < levels * ndimage.maximum_filter(signal, footprint=nearby)
    return is_dim & ndimage.binary_dilation(is_glass, nearby)


def _above_background(stain: Array, diameter: float) -> tuple[Array, float]:
    """The smoothed stain less its lower envelope, and the σ of the noise that is left in it."""
    stain = with_finite_values(stain)
    sigma, width = max(SMOOTHING * diameter, 0.7), round(BACKGROUND_WIDTH * diameter)
    pad = width // 4  # lets the envelope follow light that rises toward the image's edge
    envelope = ndimage.grey_opening(np.pad(gaussian_blur(stain, 3 * sigma), pad, "edge"), width)
    signal = gaussian_blur(stain, sigma) - ndimage.uniform_filter(envelope, pad)[pad:-pad, pad:-pad]
    noise = pixel_noise(stain) / (2 * math.sqrt(math.pi) * sigma)
    return signal, max(noise, 1e-4 * float(np.abs(stain).max()), 1e-30)


@njit(cache=True)
def _cheapest_seeds(seeds: Array, heights: Array, is_charged: Array, diameter: float) -> Array:
    """For each pixel, the label of the seed with the cheapest path to it, by Dijkstra's method.

    A path costs its length in diameters and, where `is_charged`, its climbs and its steep slopes.
    A gentle descent is nearly free, since a cell thins toward its edge.
    """
    labels, costs = seeds.copy(), np.where(seeds > 0, 0.0, np.inf)
    queue = [(0.0, y, x) for y, x in zip(*np.nonzero(seeds))]  # noqa: B905
    while queue:
        cost, y, x = heapq.heappop(queue)
        if cost > costs[y, x]:
            continue
        for row in range(max(y - 1, 0), min(y + 2, seeds.shape[0])):
            for column in range(max(x - 1, 0), min(x + 2, seeds.shape[1])):
                rise = (heights[row, column] - heights[y, x]) * is_charged[y, x]
                length = (math.sqrt(2) if row != y and column != x else 1) / diameter
                total = cost + length + CLIMB_COST * max(rise, 0) + EDGE_COST * rise**2 / length
                if total < costs[row, column]:
                    costs[row, column], labels[row, column] = total, labels[y, x]
                    heapq.heappush(queue, (total, row, column))
    return labels


def _cell_in_territory(
    signal: Array, noise: float, territory: Array, nucleus: Array, gaps: Array
) -> _Cell | None:
    """None if the stain shows no cell. All arrays are of one box.

    The cell's brightness is the median, over all directions, of the brightest pixel beyond the
    nucleus. That is next to the nucleus in a stained cytoplasm, and on the wall in a membrane.
    """
    offsets = np.moveaxis(np.indices(signal.shape), 0, -1) - ndimage.center_of_mass(nucleus)
    turns = np.arctan2(offsets[..., 0], offsets[..., 1]) / (2 * np.pi) % 1
    sectors, radii = (turns * SECTORS).astype(int) % SECTORS, np.linalg.norm(offsets, axis=-1)
    around = territory & (gaps > HALO)
    if not around.any():
        return _Cell(territory, np.inf, False)
    order = np.argsort(-signal[around])
    present, first = np.unique(sectors[around][order], return_index=True)
    peaks, peak_radii = signal[around][order[first]], radii[around][order[first]]
    if (brightness := np.median(peaks)) < LEAST_CONTRAST * noise:
        return None
    edge = max(EDGE_LEVEL * brightness, LEAST_CONTRAST * noise * 2 / 3)
    mask, is_membrane = signal > edge, False
    if (stained := mask[around & (gaps <= gaps[around].min() + HALO)].mean()) < FILLED:
        # A membrane. Where it is missing, the cell is as wide as it is anywhere.
        is_wall, extents = peaks > edge, ndimage.maximum(radii[around], sectors[around], present)
        widest = peak_radii[is_wall].max()
        if np.mean(is_wall | (extents <= widest)) >= LEAST_ENCLOSED:
            walls = ndimage.median_filter(np.where(is_wall, peak_radii, widest), 3, mode="wrap")
            mask |= radii <= np.interp(turns * SECTORS - 0.5, present, walls, period=SECTORS)
            is_membrane = True
        elif stained < 0.5:
            return None
    mask = territory & (mask | (gaps <= HALO))
    filled = ndimage.binary_fill_holes(ndimage.binary_propagation(nucleus, mask=mask))
    return _Cell(filled & territory, edge, is_membrane)


def _with_only_nucleus(cell: Outline, nucleus: Outline, labels: Array) -> Outline | None:
    """The cell with all of its nucleus, and no other part of the nuclei in `labels`."""
    origin = np.minimum(cell.origin, nucleus.origin)
    mask = np.zeros(np.maximum(cell.end, nucleus.end) - origin, bool)
    shift = (-origin).tolist()
    mask[cell.moved(shift).slices] = cell.mask & (labels[cell.slices] == 0)
    mask[nucleus.moved(shift).slices] |= nucleus.mask
    return Outline.around(mask, origin.tolist())
