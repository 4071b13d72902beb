"""Outlining given points with the image's own extremal regions.

Every pixel belongs to its nearest point, and a wall between those territories keeps regions from
joining. So a dim cell beside a bright one gets a level of its own. Of the nested regions that
hold a point, it takes the one that is large and round and has the most contrast across its edge.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy import ndimage

from unclump.core.arrays import Array
from unclump.core.outlines import Outline
from unclump.imaging.cell_size import Appearance
from unclump.imaging.scaling import outline_above, rescale_points, resize_part, scaled_shape
from unclump.imaging.tiles import tiles
from unclump.regions.measure import dots_inside, edges, node_sums
from unclump.regions.select import best_selection
from unclump.regions.territories import WALL, lowest_nearby, territories, walled
from unclump.regions.tree import Forest, extremal_regions, to_levels

WORKING_DIAMETER = 20
LEAST_AREA, MOST_AREA = 0.04, 6.0  # as shares of a typical cell's
REACH = 2.5  # of an outline from its point, in diameters
FAINTEST = 0.08  # as a share of the training cells' median contrast
# The steepest line of a blurred edge lies inside where people draw it. This leans outwards.
AREA_POWER = 0.9
SMOOTHING, ANCHOR_REACH = 1 / 14, 0.25  # in diameters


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
            for k, own, contrast in self._in_tile(smooth, local, appearance.bright):
                if owned[k]:
                    origin = own.moved(tile.origin[::-1].tolist()).origin
                    yield seen[k], outline_above(0.5, own.mask, origin, shape, full), contrast

    def _in_tile(
        self, plane: Array, points: Array, bright: bool
    ) -> Iterator[tuple[int, Outline, float]]:
        diameter = self.working_diameter
        levels = to_levels(plane, bright)
        owner = territories(points, plane.shape, REACH * diameter)
        forest = extremal_regions(walled(levels, owner))
        # A nucleus may be pale in the middle, and its dark rim is then the region to find.
        anchors = lowest_nearby(points, forest.levels, owner, ANCHOR_REACH * diameter)
        contrast, length = edges(forest, -plane if bright else plane)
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
            mask = _solid_piece(candidate, anchors[k] - (left, top))
            yield k, Outline((top, left), mask), contrast[node]


def _likeness(forest: Forest, length: Array, diameter: float) -> Array:
    """How like one cell each region is, in size and shape."""
    share = forest.area / (math.pi * diameter**2 / 4)
    plausible = (share >= LEAST_AREA) & (share <= MOST_AREA) & (forest.level < WALL)
    # 1 for a disk, whose pixel edges are 8 radii long; low for a region that has leaked.
    roundness = np.minimum(64 / math.pi * forest.area / length**2, 1)
    return share**AREA_POWER * roundness * plausible


def _solid_piece(mask: Array, pixel: Array) -> Array:
    """The connected piece of `mask` that holds an x, y pixel, with its holes filled."""
    x, y = pixel
    pieces, _ = ndimage.label(mask)
    return ndimage.binary_fill_holes(pieces == pieces[y, x])
