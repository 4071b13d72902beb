"""An annotated image, as the methods learn from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unclump.core.arrays import Array, Box, Shape
from unclump.core.objects import Objects
from unclump.core.samples import SIDES, VALIDATION_SHARE, HeldOut

DOTS_TO_CALIBRATE_ON = 3000
# Of an image's annotated part, in diameters. A smaller one might be normalised unlike the whole.
MARGIN, LEAST_SIDE = 4, 80
SYNTHETIC_SHARE = 0.05
MOST_PLANES = 60


@dataclass(frozen=True, eq=False)
class Example:
    """One annotated image. In a volume, all its arrays have planes before their rows.

    Attributes:
        image: (h, w, channels) raw intensities.
        objects: everything annotated, inside `region` or not.
        region: (h, w) where to learn or score; None for everywhere.
        landmarks: (m, 2) x, y reference points, not yet paired with objects.
        semantic: (h, w) class numbers, 0 for none.
        uncertain: (n,) True for objects annotated with low confidence.
        cut_from: if this is a crop, the whole image's shape and the crop's corner.
    """

    image: Array
    objects: Objects
    region: Array | None = None
    landmarks: Array | None = None
    semantic: Array | None = None
    uncertain: Array | None = None
    pixel_size_um: float | None = None
    cut_from: tuple[Shape, tuple[int, ...]] | None = None
    z_step_um: float | None = None

    @property
    def truth(self) -> Objects:
        """The objects inside the annotated region."""
        return self.objects.inside(self.region)


@dataclass(frozen=True)
class TrainingSet:
    """What a method learns from, and what it chooses its thresholds on, at one pixel size."""

    training: list[Example]
    validation: list[Example]
    pixel_size_um: float | None = None
    z_step_um: float | None = None

    @property
    def examples(self) -> list[Example]:
        return [*self.training, *self.validation]

    def for_calibration(self, diameter: float) -> list[Example]:
        """The validation images, and then training images until there are enough dots."""
        chosen = [annotated_part(example, diameter) for example in self.validation]
        for example in self.training:
            if (wanted := DOTS_TO_CALIBRATE_ON - sum(len(one.truth) for one in chosen)) > 0:
                chosen.append(annotated_part(example, diameter, wanted))
        return chosen


def annotated_part(example: Example, diameter: float, dots: int = DOTS_TO_CALIBRATE_ON) -> Example:
    """The part of a large image that holds its region or, if that has more `dots`, so many of them.

    An image of ordinary size comes back whole, and a volume keeps all its planes.
    """
    first, last = _annotated_bounds(example, dots)
    size, margin = np.array(example.objects.shape[-2:]), round(MARGIN * diameter)
    sides = np.maximum(last - first + 1 + 2 * margin, LEAST_SIDE * diameter)
    if ((sides := np.minimum(sides, size).astype(int)) == size).all():
        return example
    start = ((first + last + 1 - sides) / 2).astype(int).clip(0, size - sides)
    return cut_out(example, start, start + sides, margin)


def cut_out(example: Example, start: Array, stop: Array, margin: int) -> Example:
    """The part between two y, x corners, in which nothing is annotated within `margin` of a cut.

    Along a cut, there are pieces of cells whose dots were left outside. To take those for
    background would teach a network to miss the cells at an image's edge.
    """
    planes = [slice(0, depth) for depth in example.objects.shape[:-2]]
    window = (*planes, *map(slice, start.tolist(), stop.tolist()))
    part = crop_annotations(replace(example, image=example.image[window]), window)
    first, last = margin * (start > 0), stop - start - margin * (stop < example.objects.shape[-2:])
    inner = np.zeros(part.objects.shape, bool)
    inner[*planes, *map(slice, first, last)] = True
    return replace(part, region=inner if part.region is None else inner & part.region)


def _annotated_bounds(example: Example, dots: int) -> tuple[Array, Array]:
    """The first and the last y, x of the region, or of so many dots in the middle of it."""
    if len(points := np.rint(example.truth.points[:, 1::-1])) > dots:
        distances = np.abs(points - np.median(points, axis=0)).max(axis=1)
        points = points[distances.argsort(kind="stable")[:dots]]
        return points.min(axis=0), points.max(axis=0)
    if example.region is None or not example.region.any():
        return np.zeros(2), np.subtract(example.objects.shape[-2:], 1)
    flat: Any = example.region.reshape(-1, *example.region.shape[-2:]).any(axis=0)
    return tuple(np.transpose([np.flatnonzero(flat.any(axis))[[0, -1]] for axis in (1, 0)]))


def crop_annotations(example: Example, window: Box) -> Example:
    """Move the annotations of a whole image into a window, whose pixels `example` already has."""
    whole = example.objects
    corner = tuple(span.start for span in window)
    moved = whole.points - corner[::-1]
    last = np.subtract(example.image.shape[-2::-1], 1)
    inside = np.flatnonzero(((moved >= 0) & (moved <= last)).all(axis=1))
    return replace(
        example,
        objects=whole[inside].seen_in(window),
        region=None if example.region is None else example.region[window].copy(),
        landmarks=None if example.landmarks is None else example.landmarks - corner[::-1],
        semantic=None if example.semantic is None else example.semantic[window].copy(),
        uncertain=None if example.uncertain is None else example.uncertain[inside],
        cut_from=(whole.shape, corner),
    )


def annotated_planes(examples: Sequence[Example]) -> list[Example]:
    """2D examples as they are, or else the volumes' planes that hold the most dots."""
    if not any(example.objects.is_volume for example in examples):
        return list(examples)
    planes = []
    for example in examples:
        points = example.truth.points
        for z in np.unique(depths := np.rint(points[:, 2]).astype(int)).tolist():
            dots = Objects.of(example.objects.shape[1:], points[depths == z, :2])
            planes.append(Example(example.image[z], dots))
    return sorted(planes, key=lambda plane: -len(plane.objects))[:MOST_PLANES]


def split_example(example: Example, held_out: HeldOut) -> tuple[Example | None, Example | None]:
    """The part to train on, and the part to validate on."""
    if held_out == "none":
        return example, None
    if held_out == "all":
        return None, example
    return split_off_strip(example, SIDES.index(held_out))


def split_off_strip(example: Example, side: int) -> tuple[Example, Example]:
    """Split into a part to train on and a strip that holds about a fifth of the objects.

    `side` is an index into SIDES. The cut follows the objects and not the frame, since a colony
    in the middle would leave a fixed strip empty.
    """
    axis = side % 2
    sign = 1 if side < 2 else -1
    positions = sign * np.arange(example.objects.shape[-1 - axis])
    along = np.sort(sign * np.rint(example.truth.points[:, axis]))
    held = round(VALIDATION_SHARE * len(along))
    cut = (along[-held - 1] + along[-held]) / 2 if held else positions.max()
    beyond = np.broadcast_to(np.expand_dims(positions > cut, axis), example.objects.shape)
    region = True if example.region is None else example.region
    return replace(example, region=region & ~beyond), replace(example, region=region & beyond)


def sampling_probabilities(examples: Sequence[Example], synthetic: int = 0) -> Array:
    """The probability of sampling each image, and then each of the `synthetic` empty fields.

    It grows with the number of objects, but is never 0, since an empty image teaches too.
    """
    counts = np.array([len(example.truth) for example in examples], float)
    counts += counts.mean() / 4
    weights = np.append((1 - SYNTHETIC_SHARE) * counts / counts.sum(), np.ones(synthetic))
    weights[len(counts) :] *= SYNTHETIC_SHARE / max(synthetic, 1)
    return weights / weights.sum()
