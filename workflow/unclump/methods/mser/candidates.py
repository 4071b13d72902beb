"""From an image to its candidate regions and their features, tile by tile."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from unclump.core.arrays import Array, Shape, values_at
from unclump.core.examples import Example
from unclump.imaging.scaling import gaussian_blur, rescale_points, resize_part
from unclump.imaging.tiles import tiles
from unclump.methods.mser.features import DILATIONS, candidate_features
from unclump.methods.mser.plan import MserPlan
from unclump.regions.select import join_forests, roots_of
from unclump.regions.tree import Forest, centroids, dots_inside, stable_regions, to_levels


class TileCandidates(NamedTuple):
    """A tile's normalised (h, w, c) pixels, its x, y origin, and the trees rooted in its core."""

    image: Array
    origin: Array
    forest: Forest

    def features(self, plan: MserPlan) -> Array:
        return candidate_features(self.forest, self.image, plan.least_area, plan.most_area)

    def points(self, shape: Shape, plan: MserPlan) -> Array:
        """The regions' centroids, in the pixels of the whole image, whose size is `shape`."""
        working = centroids(self.forest) + self.origin
        return rescale_points(working, plan.working(shape), shape)


class Candidates(NamedTuple):
    """All of an annotated image's n regions, as learning and scoring need them.

    Attributes:
        parent: (n,) the forest.
        features: (n, features).
        points: (n, 2) centroids, in image pixels.
        dots, dot: (n,) how many dots each region holds, and the index of one.
        counted: (n,) whether the centroid lies in the annotated region.
    """

    parent: Array
    features: Array
    points: Array
    dots: Array
    dot: Array
    counted: Array


def extract_candidates(normalised: Array, plan: MserPlan) -> Iterator[TileCandidates]:
    shape = plan.working(normalised.shape)
    margin = plan.most_side + max(DILATIONS) + math.ceil(4 * plan.smoothing) + 1
    for tile in tiles(shape, plan.tile, margin):
        part = resize_part(normalised, shape, tile.view)
        # Unsmoothed, noise riddles every region with holes.
        plane = gaussian_blur(plan.appearance.plane(part), plan.smoothing, truncate=4)
        levels = to_levels(plane, plan.appearance.bright)
        forest = stable_regions(levels, plan.least_area, plan.most_area, plan.most_side)
        corners = forest.box[roots_of(forest.parent), 1::-1]
        yield TileCandidates(part, tile.origin, forest.keeping(tile.owns(corners)))


def describe_candidates(
    parts: Iterable[TileCandidates], example: Example, plan: MserPlan
) -> Candidates:
    annotated = example.objects
    shape = annotated.shape
    working_dots = rescale_points(annotated.points, shape, plan.working(shape))
    columns = [
        (
            part.forest.parent,
            part.features(plan),
            part.points(shape, plan),
            *dots_inside(part.forest, working_dots - part.origin),
        )
        for part in parts
    ]
    parents, *others = zip(*columns, strict=True)
    features, points, dots, dot = map(np.concatenate, others)
    # A region that has leaked far from its one dot would score as a miss, so it is taught as one.
    alone = np.flatnonzero(dots == 1)
    gaps = np.linalg.norm(points[alone] - annotated.points[dot[alone]], axis=1)
    dots[alone[gaps > plan.diameter / 2]] = 0
    known = example.region
    counted = np.ones(len(points), bool) if known is None else values_at(known, points)
    return Candidates(join_forests(list(parents)), features, points, dots, dot, counted)


def candidates_of(example: Example, plan: MserPlan) -> Candidates:
    parts = extract_candidates(plan.normalise(example.image), plan)
    return describe_candidates(parts, example, plan)
