"""Outlining cells at given points by thresholding, with a threshold for each cell.

Every pixel belongs to its nearest point, and a wall between those Voronoi cells keeps regions from
joining. So a dim cell beside a bright one gets a lower threshold. Of the nested extremal regions
that hold a point, it takes the one that is large and round and has the most contrast at its edge.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from numba import njit
from pydantic import BaseModel
from scipy import ndimage

from unclump.core.arrays import Array, Shape, spacing
from unclump.core.outlines import Outline
from unclump.imaging.cell_size import Appearance
from unclump.imaging.scaling import outline_above, rescale_points, resize, resize_part, scaled_shape
from unclump.imaging.tiles import tiles
from unclump.regions.select import best_selection
from unclump.regions.tree import (
    LEVELS,
    Forest,
    dots_inside,
    edge_contrasts,
    extremal_regions,
    node_sums,
    to_levels,
)

WORKING_DIAMETER = 20
LEAST_AREA, MOST_AREA = 0.04, 6.0  # as shares of a typical cell's
REACH = 2.5  # of an outline from its point, in diameters
FAINTEST = 0.08  # as a share of the training cells' median contrast
# The steepest line of a blurred edge lies inside where people draw it. This leans outwards.
AREA_POWER = 0.9
SMOOTHING, ANCHOR_REACH = 1 / 14, 0.25  # in diameters
VOLUME_DIAMETER = 12
VOLUME_REACH, CORE, VOLUME_SMOOTHING = 1.5, 0.3, 0.14  # in diameters
# A blurred ball's edge lies a little under half its height. The later levels are for leaks.
VOLUME_LEVELS = (0.42, 0.55, 0.7)
MOST_AT_REACH = 0.02  # a region has leaked if more of it than this lies at the limit of its reach
WALL = LEVELS - 1
NEAREST, FARTHEST = 0.1, 1.0  # the surroundings' distance from an outline, in diameters
BRIGHTEST = 0.97  # the quantile of the surroundings that a cell is compared with
NO_CONTRAST = -1.0


class Outliner(BaseModel, frozen=True):
    """Its methods take the cells' `diameter` in image pixels, and normalised (h, w, c) images.

    Attributes:
        working_diameter: images are resized until a cell is this wide.
        least_contrast: the mean step, in normalised intensity, across a credible edge.
    """

    working_diameter: float
    least_contrast: float = 0.0
    tile: int = 1536

    @classmethod
    def fit(
        cls, images: Sequence[Array], dots: Sequence[Array], diameter: float, appearance: Appearance
    ) -> Self:
        lenient = cls(working_diameter=min(diameter, WORKING_DIAMETER))
        contrasts = [
            contrast
            for image, points in zip(images, dots, strict=True)
            for _, _, contrast in lenient._outlined(image, points, diameter, appearance)
        ]
        least = float(FAINTEST * np.median(contrasts or [0.0]))
        return lenient.model_copy(update={"least_contrast": least})

    def __call__(
        self, image: Array, points: Array, diameter: float, appearance: Appearance
    ) -> tuple[Outline | None, ...]:
        """An outline for each of the (n, 2) x, y points, or None where no region supports one."""
        found = self._outlined(image, points, diameter, appearance)
        outlines = {index: outline for index, outline, _ in found}
        return tuple(outlines.get(index) for index in range(len(points)))

    def _outlined(
        self, image: Array, points: Array, diameter: float, appearance: Appearance
    ) -> Iterator[tuple[int, Outline | None, float]]:
        full = image.shape[:2]
        shape = scaled_shape(full, self.working_diameter / diameter)
        points = rescale_points(points, full, shape).clip(0, np.subtract(shape[::-1], 1))
        margin = math.ceil((2 * REACH + 1) * self.working_diameter)
        for tile in tiles(shape, self.tile, margin):
            seen = np.flatnonzero(tile.sees(points - tile.origin))
            local = points[seen] - tile.origin
            owned = tile.owns(local)
            if not owned.any():
                continue
            plane = appearance.plane(resize_part(image, shape, tile.view))
            smooth = ndimage.gaussian_filter(plane, SMOOTHING * self.working_diameter)
            for k, outline, contrast in self._in_tile(smooth, local, appearance.bright):
                if owned[k]:
                    origin = outline.moved(tile.origin[::-1].tolist()).origin
                    yield seen[k], outline_above(0.5, outline.mask, origin, shape, full), contrast

    def _in_tile(
        self, plane: Array, points: Array, bright: bool
    ) -> Iterator[tuple[int, Outline, float]]:
        diameter = self.working_diameter
        levels = to_levels(plane, bright)
        owner = voronoi_labels(points, plane.shape, REACH * diameter)
        forest = extremal_regions(with_walls(levels, owner))
        # A nucleus may be pale in the middle, and its dark rim is then the region to find.
        anchors = lowest_nearby(points, forest.levels, owner, ANCHOR_REACH * diameter)
        contrast, length = edge_contrasts(forest, -plane if bright else plane)
        held, point = dots_inside(forest, anchors)
        strays = node_sums(forest, owner.ravel()[forest.order] < 0)
        credible = (held == 1) & (strays == 0) & (contrast > self.least_contrast)
        worth = credible * contrast * _likeness(forest, length, diameter)
        for node in np.flatnonzero(best_selection(forest.parent, worth)).tolist():
            k = point[node]
            top, left, bottom, right = forest.box[node].tolist()
            # One pixel further, and in the plain levels, to win back its part of the walls.
            top, left = max(top - 1, 0), max(left - 1, 0)
            box = np.s_[top : bottom + 2, left : right + 2]
            candidate = (owner[box] == k) & (levels[box] <= forest.level[node])
            mask = _filled_piece(candidate, anchors[k] - (left, top))
            yield k, Outline((top, left), mask), contrast[node]


def _likeness(forest: Forest, length: Array, diameter: float) -> Array:
    """How like one cell each region is, in size and shape."""
    share = forest.area / (math.pi * diameter**2 / 4)
    plausible = (share >= LEAST_AREA) & (share <= MOST_AREA) & (forest.level < WALL)
    # 1 for a disk, whose pixel edges are 8 radii long; low for a region that has leaked.
    roundness = np.minimum(64 / math.pi * forest.area / length**2, 1)
    return share**AREA_POWER * roundness * plausible


def _filled_piece(mask: Array, pixel: Array) -> Array:
    """The connected piece of `mask` that holds an x, y pixel, with its holes filled."""
    x, y = pixel
    pieces, _ = ndimage.label(mask)
    return ndimage.binary_fill_holes(pieces == pieces[y, x])


def outline_in_volume(
    image: Array, points: Array, diameter: float, appearance: Appearance, z_step: float
) -> list[Outline | None]:
    """An outline or None for each x, y, z point of a normalised (depth, h, w, c) image.

    A volume's edges are too blurred along z for their contrast to choose among nested regions. So
    the threshold lies at a fixed share of the way from the cell's background to its core.
    """
    full, width = image.shape[:3], min(diameter, VOLUME_DIAMETER)
    shape = scaled_shape(full, width / diameter, z_step)
    values = resize(appearance.plane(image), shape) * (1 if appearance.bright else -1)
    values = ndimage.gaussian_filter(values, VOLUME_SMOOTHING * width)
    points = rescale_points(points, full, shape)
    owner = voronoi_labels(points, shape, VOLUME_REACH * width)
    outlines: list[Outline | None] = []
    for index, (point, box) in enumerate(
        zip(points, ndimage.find_objects(owner + 1, len(points)), strict=False)
    ):
        mask = box and _thresholded(
            values[box], owner[box] == index, _distances(box, point) / width
        )
        if mask is None:
            outlines.append(None)
        else:
            outlines.append(outline_above(0.5, mask, [span.start for span in box], shape, full))
    return outlines


def _distances(box: tuple[slice, ...], point: Array) -> Array:
    return np.sqrt(
        sum(np.square(axis - x) for axis, x in zip(np.ogrid[box], point[::-1], strict=True))
    )


def _thresholded(values: Array, is_nearest: Array, distances: Array) -> Array | None:
    is_core = is_nearest & (distances < CORE)
    if not is_core.any():
        return None
    ground, top = np.quantile(values, 0.3), np.quantile(values[is_core], 0.6)
    for level in VOLUME_LEVELS if top > ground else ():
        pieces, _ = ndimage.label(is_nearest & (values > ground + level * (top - ground)))
        mask = ndimage.binary_fill_holes(pieces == 1 + np.bincount(pieces[is_core])[1:].argmax())
        if np.mean(distances[mask] > 0.9 * VOLUME_REACH) < MOST_AT_REACH:
            return mask
    return None


def voronoi_labels(points: Array, shape: Shape, reach: float) -> Array:
    """For each pixel or voxel, the index of the nearest point, or -1 if none is within `reach`."""
    lacking = 3 - len(shape)
    places = np.pad(points.astype(float), [(0, 0), (0, lacking)])
    return _voronoi_labels(places, (1,) * lacking + shape, float(reach)).reshape(shape)


@njit(cache=True)
def _voronoi_labels(points: Array, shape: Shape, reach: float) -> Array:
    owner, least = np.full(shape, -1, np.int32), np.full(shape, reach**2)
    for k, (px, py, pz) in enumerate(points):
        for z in range(max(int(pz - reach), 0), min(int(pz + reach) + 1, shape[0])):
            for y in range(max(int(py - reach), 0), min(int(py + reach) + 1, shape[1])):
                for x in range(max(int(px - reach), 0), min(int(px + reach) + 1, shape[2])):
                    squared = (x - px) ** 2 + (y - py) ** 2 + (z - pz) ** 2
                    if squared < least[z, y, x]:
                        owner[z, y, x], least[z, y, x] = k, squared
    return owner


def with_walls(levels: Array, owner: Array) -> Array:
    """The levels, raised to WALL wherever two Voronoi cells meet."""
    wall = np.zeros(owner.shape, bool)
    for near, far in (np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1]):
        wall[near] |= (owner[near] != owner[far]) & (owner[near] >= 0) & (owner[far] >= 0)
    return np.where(wall, np.uint8(WALL), levels)


def lowest_nearby(points: Array, levels: Array, owner: Array, reach: float) -> Array:
    """(n, 2) x, y: the lowest pixel within `reach` in each point's Voronoi cell, or -1 for none."""
    steps = np.argwhere(np.ones((2 * round(reach) + 1,) * 2)) - round(reach)
    near = np.floor(points + 0.5).astype(int)[:, None] + steps[np.hypot(*steps.T) <= reach]
    near = near.clip(0, np.subtract(levels.shape[::-1], 1))
    each, (x, y) = np.arange(len(points)), np.moveaxis(near, -1, 0)
    values = np.where(owner[y, x] == each[:, None], levels[y, x], WALL)
    return np.where(values.min(axis=1)[:, None] < WALL, near[each, values.argmin(axis=1)], -1)


def local_contrasts(
    plane: Array, outlines: Sequence[Outline | None], diameter: float, z_step: float | None = None
) -> Array:
    """How far each cell stands above the brightest of its surroundings, relative to their median.

    This judges outlines without any annotation. It is 1 for a cell on a flat background, and 0 or
    less where something as bright lies just outside, because the outline has leaked into tissue or
    holds only a part of its cell. The surroundings leave out other cells. The cells are bright in
    the `plane`, which may be a volume.
    """
    free = np.ones(plane.shape, bool)
    for outline in filter(None, outlines):
        free[outline.slices] &= ~outline.mask
    steps = spacing(plane.ndim, z_step)[::-1] / diameter
    return np.array(
        [_local_contrast(plane, free, o, steps) if o else NO_CONTRAST for o in outlines]
    )


def _local_contrast(plane: Array, free: Array, outline: Outline, steps: Array) -> float:
    """`steps` are the pixels' sides, in diameters."""
    margins = np.rint(FARTHEST / steps).astype(int)
    corner = (outline.origin - margins).clip(0)
    box = tuple(map(slice, corner, outline.end + margins))
    inside = np.zeros(plane[box].shape, bool)
    inside[outline.moved((-corner).tolist()).slices] = outline.mask
    distance = ndimage.distance_transform_edt(~inside, steps)
    around = plane[box][(distance > NEAREST) & (distance < FARTHEST) & free[box]]
    if not len(around):
        return NO_CONTRAST
    level = np.median(plane[box][inside])
    usual, highest = np.quantile(around, [0.5, BRIGHTEST])
    return float((level - highest) / (abs(level - usual) + 1e-6))
