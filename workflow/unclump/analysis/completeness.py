"""Noticing an image of which only a part was annotated.

A quick classifier learns what an annotated object looks like, and is shown random points. People
stop part of the way across an image, so the hits that matter lie beyond all its annotations. They
are weighed against the hits among those, which allows for a tissue that fools the classifier.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from sklearn.ensemble import RandomForestClassifier

from unclump.core.examples import Example
from unclump.core.objects import Array, values_at
from unclump.imaging.cell_size import annotated_diameter
from unclump.imaging.normalise import Normaliser
from unclump.imaging.scaling import rescale_points, resize, scaled_shape

RADII = np.array([0, 0.25, 0.5, 0.75, 1, 1.5])  # in object diameters
ANGLES = np.linspace(0, 2 * np.pi, 12, endpoint=False)
DIRECTIONS = np.stack([np.cos(ANGLES), np.sin(ANGLES)])
WORKING_DIAMETER = 8
MOST_PROBES = 6000
# To stop a run, the objects left out must be this many, and this share of those annotated.
FEWEST_MISSING, LEAST_SHARE = 6, 0.25


@dataclass(frozen=True)
class Gap:
    """About how many objects are not annotated, and (m, 2) x, y points on them."""

    missing: int
    points: Array


@dataclass(frozen=True)
class _Probes:
    """Random points of one image, each standing for `area` pixels."""

    points: Array
    features: Array
    is_beyond: Array
    is_clear: Array
    area: float


def find_gaps(examples: Sequence[Example]) -> dict[int, Gap]:
    """The examples, by index, that hold many objects beyond their annotations."""
    centres = [example.truth.inner_points for example in examples]
    if sum(map(len, centres)) < 3:
        return {}
    diameter = annotated_diameter(examples)
    normaliser = Normaliser.fit(examples, diameter)
    rng = np.random.default_rng(0)
    probes, positives = [], []
    for example, xy in zip(examples, centres, strict=True):
        image = normaliser(example.image, diameter)
        probes.append(_probe(example, image, xy, diameter, rng))
        some = np.repeat(rng.permutation(xy)[:200], 4, axis=0)
        positives.append(_look(image, some + rng.normal(0, diameter / 12, some.shape), diameter))
    forest = _learn(np.concatenate(positives), probes, rng)
    hits = [forest.predict_proba(p.features)[:, 1] > 0.5 for p in probes]
    among = [p.area * (hit & ~p.is_beyond).sum() for p, hit in zip(probes, hits, strict=True)]
    usual = max(sum(among) / sum(map(len, centres)), diameter**2 / 30)  # hits' area per object
    gaps = {}
    for index, (p, hit, xy) in enumerate(zip(probes, hits, centres, strict=True)):
        strays = p.points[hit & p.is_beyond]
        own = (among[index] + FEWEST_MISSING * usual) / (len(xy) + FEWEST_MISSING)
        missing = len(strays) * p.area / own
        if len(strays) > 3 and missing >= max(FEWEST_MISSING, LEAST_SHARE * len(xy)):
            gaps[index] = Gap(round(missing), strays)
    return gaps


def _probe(
    example: Example, image: Array, centres: Array, diameter: float, rng: np.random.Generator
) -> _Probes:
    inside = np.ones(example.objects.shape, bool) if example.region is None else example.region
    rows, columns = (np.flatnonzero(inside.any(axis=axis)) for axis in (1, 0))
    area = len(rows) * len(columns)
    count = int(np.clip(40 * area / diameter**2, 100, MOST_PROBES))
    points = np.stack([rng.choice(columns, count), rng.choice(rows, count)], axis=1)
    points = points[values_at(inside, points)]
    outlined = (o.pixels[:: o.area // 50 + 1] for o in example.truth.outlined)
    reach = (np.concatenate([centres, *outlined]) @ DIRECTIONS).max(axis=0, initial=-np.inf)
    is_beyond = (points @ DIRECTIONS > reach + diameter / 2).any(axis=1)
    is_clear = KDTree(centres).query(points)[0] > diameter / 2
    return _Probes(points, _look(image, points, diameter), is_beyond, is_clear, area / count)


def _look(image: Array, points: Array, diameter: float) -> Array:
    """The darkest, middle and brightest value on each ring around each point, per channel."""
    shape = scaled_shape(image.shape, min(WORKING_DIAMETER / diameter, 1))
    rings = diameter * RADII[:, None, None] * DIRECTIONS.T
    places = rescale_points((points[:, None, None] + rings).reshape(-1, 2), image.shape[:2], shape)
    values = values_at(resize(image, shape), places)
    values = np.sort(values.reshape(len(points), len(RADII), len(ANGLES), image.shape[2]), axis=2)
    values = values[:, :, [0, len(ANGLES) // 2, -1]]
    relative = np.concatenate([values, values[:, 1:] - values[:, :1]], axis=1)
    return relative.reshape(len(points), np.prod(relative.shape[1:]))


def _learn(
    positives: Array, probes: list[_Probes], rng: np.random.Generator
) -> RandomForestClassifier:
    """Negatives come from among the annotations, and a few from anywhere, as mere background."""
    among = np.concatenate([p.features[p.is_clear & ~p.is_beyond] for p in probes])
    anywhere = np.concatenate([p.features[p.is_clear] for p in probes])
    positives = rng.permutation(positives)[:2000]
    negatives = [rng.permutation(f)[: k * len(positives)] for f, k in ((among, 3), (anywhere, 1))]
    blank = np.zeros_like(positives[:1])  # so that there is a negative, however full the image
    features = np.concatenate([positives, *negatives, blank])
    forest = RandomForestClassifier(30, min_samples_leaf=3, random_state=0)
    return forest.fit(features, np.arange(len(features)) < len(positives))
