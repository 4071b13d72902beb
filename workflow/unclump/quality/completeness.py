"""Noticing an image of which only a part was annotated.

A random forest learns what an annotated object looks like, and classifies random points. People
stop part of the way across an image, so the hits that matter lie outside the annotations' convex
hull. They are compared with the hits inside it, which allows for a tissue that fools the forest.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from unclump.core.arrays import Array, spacing, values_at
from unclump.core.examples import Example
from unclump.imaging.cell_size import annotated_diameter
from unclump.imaging.normalise import Normaliser
from unclump.imaging.scaling import rescale_points, resize, scaled_shape

RADII = np.array([0, 0.25, 0.5, 0.75, 1, 1.5])  # in object diameters
ANGLES = np.linspace(0, 2 * np.pi, 12, endpoint=False)
NEIGHBOURS = np.array([step for step in product((-1, 0, 1), repeat=3) if any(step)])
# (axes, n) unit vectors, by the number of axes.
DIRECTIONS = {
    2: np.stack([np.cos(ANGLES), np.sin(ANGLES)]),
    3: NEIGHBOURS.T / np.linalg.norm(NEIGHBOURS, axis=1),
}
WORKING_DIAMETER = 8
MOST_PROBES = 6000
# A run stops when at least this many objects seem left out, and this share of those annotated.
FEWEST_MISSING, LEAST_SHARE = 6, 0.25


@dataclass(frozen=True)
class Gap:
    """About how many objects are not annotated, and (m, axes) points on them."""

    missing: int
    points: Array


@dataclass(frozen=True)
class _Probes:
    """Random points of one image, each standing for `area` pixels.

    A point `is_outside` the annotations' convex hull, or `is_clear` of every annotated object.
    """

    points: Array
    features: Array
    is_outside: Array
    is_clear: Array
    area: float


def find_gaps(examples: Sequence[Example]) -> dict[int, Gap]:
    """The examples, by index, that hold many objects outside their annotated part."""
    centres = [example.truth.inner_points for example in examples]
    if sum(map(len, centres)) < 3:
        return {}
    diameter = annotated_diameter(examples)
    normaliser = Normaliser.fit(examples, diameter)
    axes, z_step = len(examples[0].objects.shape), examples[0].objects.z_step
    steps = spacing(axes, z_step)
    rng = np.random.default_rng(0)
    probes, positives = [], []
    for example, xy in zip(examples, centres, strict=True):
        image = normaliser(example.image, diameter, z_step)
        probes.append(_random_probes(example, image, xy, diameter, rng))
        some = np.repeat(rng.permutation(xy)[:200], 4, axis=0)
        some += rng.normal(0, diameter / 12, some.shape) / steps
        positives.append(_ring_features(image, some, diameter, z_step))
    forest = _fit_forest(np.concatenate(positives), probes, rng)
    hits = [forest.predict_proba(p.features)[:, 1] > 0.5 for p in probes]
    among = [p.area * (hit & ~p.is_outside).sum() for p, hit in zip(probes, hits, strict=True)]
    # The area of hits that one object makes.
    usual = max(sum(among) / sum(map(len, centres)), diameter**axes / 30 / (axes - 1))
    gaps = {}
    for index, (p, hit, xy) in enumerate(zip(probes, hits, centres, strict=True)):
        outside = p.points[hit & p.is_outside]
        per_object = (among[index] + FEWEST_MISSING * usual) / (len(xy) + FEWEST_MISSING)
        missing = len(outside) * p.area / per_object
        if len(outside) > 3 and missing >= max(FEWEST_MISSING, LEAST_SHARE * len(xy)):
            gaps[index] = Gap(round(missing), outside)
    return gaps


def _random_probes(
    example: Example, image: Array, centres: Array, diameter: float, rng: np.random.Generator
) -> _Probes:
    inside = np.ones(example.objects.shape, bool) if example.region is None else example.region
    axes, z_step = inside.ndim, example.objects.z_step
    steps, directions = spacing(axes, z_step), DIRECTIONS[axes]
    spans = [np.flatnonzero(inside.any(tuple(set(range(axes)) - {k}))) for k in range(axes)]
    area = math.prod(map(len, spans)) * (z_step or 1)
    count = int(np.clip(40 * area / diameter**axes, 100, MOST_PROBES * (axes - 1) ** 2))
    points = np.stack([rng.choice(span, count) for span in spans[::-1]], axis=1)
    points = points[values_at(inside, points)]
    outlined = (o.pixels[:: o.area // 50 + 1] for o in example.truth.outlined)
    annotated = np.concatenate([centres, *outlined]) * steps
    reach = (annotated @ directions).max(axis=0, initial=-np.inf)
    is_outside = (points * steps @ directions > reach + diameter / 2).any(axis=1)
    is_clear = KDTree(centres * steps).query(points * steps)[0] > diameter / 2
    features = _ring_features(image, points, diameter, z_step)
    return _Probes(points, features, is_outside, is_clear, area / count)


def _ring_features(image: Array, points: Array, diameter: float, z_step: float | None) -> Array:
    """The darkest, middle and brightest value on each ring around each point, per channel."""
    *full, channels = image.shape
    directions = DIRECTIONS[len(full)].T / spacing(len(full), z_step)
    shape = scaled_shape(image.shape, min(WORKING_DIAMETER / diameter, 1), z_step)
    rings = points[:, None, None] + diameter * RADII[:, None, None] * directions
    places = rescale_points(rings.reshape(-1, len(full)), tuple(full), shape)
    values = values_at(resize(image, shape), places)
    values = np.sort(values.reshape(*rings.shape[:-1], channels), axis=2)
    values = values[:, :, [0, len(directions) // 2, -1]]
    relative = np.concatenate([values, values[:, 1:] - values[:, :1]], axis=1)
    return relative.reshape(len(points), np.prod(relative.shape[1:]))


def _fit_forest(positives: Array, probes: list[_Probes], rng: np.random.Generator) -> Any:
    """Negatives come from among the annotations, and a few from anywhere, as mere background."""
    from sklearn.ensemble import RandomForestClassifier  # which takes a second to import

    among = np.concatenate([p.features[p.is_clear & ~p.is_outside] for p in probes])
    anywhere = np.concatenate([p.features[p.is_clear] for p in probes])
    positives = rng.permutation(positives)[:2000]
    negatives = [rng.permutation(f)[: k * len(positives)] for f, k in ((among, 3), (anywhere, 1))]
    blank = np.zeros_like(positives[:1])  # so that there is a negative, however full the image
    features = np.concatenate([positives, *negatives, blank])
    forest = RandomForestClassifier(30, min_samples_leaf=3, random_state=0)
    return forest.fit(features, np.arange(len(features)) < len(positives))
