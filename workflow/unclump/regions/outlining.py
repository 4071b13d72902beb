"""Outlining given points with the image's own extremal regions.

Each region that holds some of the points, and is a plausible size for that many cells, is worth
its edge contrast once per point. Exact selection on the forest then decides between a clump's
outer edge and its members' own. A chosen clump is shared out among its points.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy import ndimage

from unclump.blobs import Blobs
from unclump.objects import Array, Outline
from unclump.regions.measure import edges, ranks, region_mask
from unclump.regions.select import best_selection
from unclump.regions.tree import Forest, extremal_regions, to_levels
from unclump.scaling import outline_above, rescale_points, resize_part, scaled_shape
from unclump.tiles import tiles

WORKING_DIAMETER = 20
LEAST_AREA, MOST_AREA = 0.12, 6.0  # per point, as shares of a typical cell's
MOST_SIDE = 8  # diameters
FAINTEST = 0.08  # as a share of the training cells' median contrast
# The steepest line of a blurred edge lies inside where people draw it. This leans outwards.
AREA_POWER = 0.8


class Outliner(BaseModel, frozen=True):
    """`least_contrast` is the mean step, in normalised intensity, across a credible edge."""

    blobs: Blobs
    scale: float
    least_contrast: float = 0.0
    tile: int = 1024

    @classmethod
    def fit(cls, blobs: Blobs, images: Sequence[Array], dots: Sequence[Array]) -> Self:
        scale = min(WORKING_DIAMETER / blobs.diameter, 1.0)
        contrasts = [
            contrast
            for image, points in zip(images, dots, strict=True)
            for _, _, contrast in cls(blobs=blobs, scale=scale)._outlined(image, points)
        ]
        return cls(
            blobs=blobs, scale=scale, least_contrast=FAINTEST * np.median(contrasts or [0.0])
        )

    def __call__(self, normalised: Array, points: Array) -> tuple[Outline | None, ...]:
        """An outline for each of the (n, 2) x, y points, or None where no region supports one."""
        outlines = {index: outline for index, outline, _ in self._outlined(normalised, points)}
        return tuple(outlines.get(index) for index in range(len(points)))

    def _outlined(self, image: Array, points: Array) -> Iterator[tuple[int, Outline | None, float]]:
        diameter, full = self.blobs.diameter * self.scale, image.shape[:2]
        shape = scaled_shape(full, self.scale)
        points = rescale_points(points, full, shape).clip(0, np.subtract(shape[::-1], 1))
        for tile in tiles(shape, self.tile, margin=math.ceil((MOST_SIDE + 1) * diameter)):
            seen = np.flatnonzero(tile.sees(points - tile.origin))
            local = points[seen] - tile.origin
            owned = tile.owns(local)
            if not owned.any():
                continue
            plane = self.blobs.plane(resize_part(image, shape, *tile.view))
            smooth = ndimage.gaussian_filter(plane, diameter / 14)
            for k, share, contrast in self._in_tile(smooth, local, diameter):
                if owned[k]:
                    left, top = (tile.origin + (share.left, share.top)).tolist()
                    yield seen[k], outline_above(0.5, share.mask, top, left, shape, full), contrast

    def _in_tile(
        self, plane: Array, points: Array, diameter: float
    ) -> Iterator[tuple[int, Outline, float]]:
        forest = extremal_regions(to_levels(plane, self.blobs.bright))
        contrast, length = edges(forest, -plane if self.blobs.bright else plane)
        rank = ranks(forest)
        x, y = np.floor(points + 0.5).astype(int).T
        by_rank = np.argsort(rank[y, x])
        first, last = np.searchsorted(rank[y, x][by_rank], [forest.start, forest.stop])
        credible = contrast * (contrast > self.least_contrast)
        worth = credible * _likeness(forest, last - first, length, diameter)
        for node in np.flatnonzero(best_selection(forest.parent, worth)).tolist():
            held = by_rank[first[node] : last[node]]
            shares = _share_out(region_mask(forest, rank, node), points[held])
            yield from ((k, s, contrast[node]) for k, s in zip(held, shares, strict=True) if s)


def _likeness(forest: Forest, held: Array, length: Array, diameter: float) -> Array:
    """`held`, weighted by how like that many cells each region is in size and shape."""
    share = forest.area / np.maximum(held, 1) / (math.pi * diameter**2 / 4)
    side = (forest.box[:, 2:] - forest.box[:, :2]).max(axis=1) + 1
    plausible = (share >= LEAST_AREA) & (share <= MOST_AREA) & (side <= MOST_SIDE * diameter)
    # 1 for so many disks, whose pixel edges are 8 radii long; low for a region that has leaked.
    roundness = np.minimum(64 / math.pi * forest.area * np.maximum(held, 1) / length**2, 1)
    return held * share**AREA_POWER * roundness * plausible


def _share_out(region: Outline, points: Array) -> list[Outline | None]:
    """Fill the region's holes, and give each pixel to the nearest point."""
    mask = ndimage.binary_fill_holes(region.mask)
    if len(points) == 1:
        return [Outline(region.top, region.left, mask)]
    y, x = np.indices(mask.shape)[..., None]
    px, py = (points - (region.left, region.top)).T
    nearest = np.hypot(x - px, y - py).argmin(axis=2)
    return [
        Outline.around(mask & (nearest == k), region.top, region.left) for k in range(len(points))
    ]
