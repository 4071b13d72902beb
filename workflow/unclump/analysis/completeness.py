"""Noticing an image of which only a part was annotated.

A quick classifier learns what the surroundings of an annotated object look like. Far from every
annotation, it then fires on a grid of points. Its rate per annotated object turns those hits into
a number of objects that seem to have been left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from sklearn.ensemble import RandomForestClassifier

from unclump.core.examples import Example
from unclump.core.objects import Array, Objects, values_at
from unclump.imaging.cell_size import annotated_diameter
from unclump.imaging.normalise import Normaliser
from unclump.imaging.scaling import rescale_points, resize, scaled_shape

RADII = np.array([0, 0.25, 0.5, 0.75, 1, 1.5])  # in object diameters
ANGLES = np.linspace(0, 2 * np.pi, 12, endpoint=False)
WORKING_DIAMETER = 8
MOST_PROBES = 6000
FAR = 2.0  # in spacings between objects
# To stop a run, the objects left out must be this many, and this share of those annotated.
FEWEST_MISSING, LEAST_SHARE = 8, 0.4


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
    to_centre: Array
    to_object: Array
    area: float


def find_gaps(examples: Sequence[Example]) -> dict[int, Gap]:
    """The examples, by index, in which a large area holds unannotated objects."""
    centres = [_centres(example.truth) for example in examples]
    if sum(map(len, centres)) < 3:
        return {}
    normaliser = Normaliser.fit(examples)
    rng = np.random.default_rng(0)
    images = [normaliser(example.image) for example in examples]
    diameter = annotated_diameter(examples, images)
    gaps = [KDTree(xy).query(xy, k=2)[0][:, 1] for xy in centres if len(xy) > 1]
    far = FAR * np.clip(np.median(np.concatenate([[diameter], *gaps])), diameter, 2 * diameter)
    probes, positives = [], []
    for example, image, xy in zip(examples, images, centres, strict=True):
        probes.append(_probe(example, image, xy, diameter, rng))
        shaken = np.repeat(xy[:200], 4, axis=0)
        positives.append(
            _look(image, shaken + rng.normal(0, diameter / 12, shaken.shape), diameter)
        )
    forest = _learn(np.concatenate(positives), probes, diameter, far, rng)
    hits = [forest.predict_proba(p.features)[:, 1] > 0.6 for p in probes]
    on_objects = sum(
        p.area * (h & (p.to_object < diameter / 2)).sum() for p, h in zip(probes, hits, strict=True)
    )
    per_object = max(on_objects / sum(map(len, centres)), diameter**2 / 30)
    found = {}
    for index, (p, hit) in enumerate(zip(probes, hits, strict=True)):
        strays = p.points[hit & (p.to_object > far)]
        missing = len(strays) * p.area / per_object
        if len(strays) > 3 and missing >= max(FEWEST_MISSING, LEAST_SHARE * len(centres[index])):
            found[index] = Gap(round(missing), strays)
    return found


def _centres(objects: Objects) -> Array:
    """Each object's dot or, for an outline, its innermost pixel."""
    points = objects.points.copy()
    for point, outline in zip(points, objects.outlines, strict=True):
        if outline:
            depth = ndimage.distance_transform_edt(np.pad(outline.mask, 1))[1:-1, 1:-1]
            point[:] = outline.pixels[depth[outline.mask].argmax()]
    return points


def _probe(
    example: Example, image: Array, centres: Array, diameter: float, rng: np.random.Generator
) -> _Probes:
    shape = example.objects.shape
    inside = np.ones(shape, bool) if example.region is None else example.region
    rows, columns = (np.flatnonzero(inside.any(axis=axis)) for axis in (1, 0))
    area = len(rows) * len(columns)
    count = int(np.clip(40 * area / diameter**2, 100, MOST_PROBES))
    points = np.stack([rng.choice(columns, count), rng.choice(rows, count)], axis=1)
    points = points[values_at(inside, points)]
    marked = [
        example.objects.points,
        *(o.pixels[:: o.area // 50 + 1] for o in example.objects.outlined),
    ]
    to_centre, to_object = (KDTree(xy).query(points)[0] for xy in (centres, np.concatenate(marked)))
    return _Probes(points, _look(image, points, diameter), to_centre, to_object, area / count)


def _look(image: Array, points: Array, diameter: float) -> Array:
    """The darkest, middle and brightest value on each ring around each point, per channel."""
    shape = scaled_shape(image.shape, min(WORKING_DIAMETER / diameter, 1))
    rings = diameter * RADII[:, None, None] * np.stack([np.cos(ANGLES), np.sin(ANGLES)], axis=1)
    places = rescale_points((points[:, None, None] + rings).reshape(-1, 2), image.shape[:2], shape)
    values = values_at(resize(image, shape), places)
    values = np.sort(values.reshape(len(points), len(RADII), len(ANGLES), image.shape[2]), axis=2)
    values = values[:, :, [0, len(ANGLES) // 2, -1]]
    relative = np.concatenate([values, values[:, 1:] - values[:, :1]], axis=1)
    return relative.reshape(len(points), np.prod(relative.shape[1:]))


def _learn(
    positives: Array, probes: list[_Probes], diameter: float, far: float, rng: np.random.Generator
) -> RandomForestClassifier:
    """Negatives come from among the annotations, and a few from anywhere, as mere background."""
    among = np.concatenate(
        [p.features[(p.to_centre > diameter / 2) & (p.to_object < far)] for p in probes]
    )
    anywhere = np.concatenate([p.features[p.to_centre > diameter / 2] for p in probes])
    positives = rng.permutation(positives)[:2000]
    negatives = [rng.permutation(f)[: k * len(positives)] for f, k in ((among, 3), (anywhere, 1))]
    blank = np.zeros_like(positives[:1])  # so that there is a negative, however full the image
    features = np.concatenate([positives, *negatives, blank])
    forest = RandomForestClassifier(30, min_samples_leaf=3, random_state=0)
    return forest.fit(features, np.arange(len(features)) < len(positives))
