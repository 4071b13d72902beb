"""Estimating the diameter of a dataset's cells, by trying the base at a range of sizes.

Whatever is given a `z_step` works on volumes, whose planes are that many pixels apart.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from unclump.core.arrays import Array, Box, Shape, spacing
from unclump.core.examples import Example, crop_annotations
from unclump.core.objects import Objects
from unclump.core.outlines import Outline, equivalent_diameter
from unclump.evaluation.points import point_scores
from unclump.methods.heatmap.base import base_for
from unclump.nets.devices import predicting

DIAMETERS = np.geomspace(7, 190, 9)  # in pixels; the base copes with the step between two
MOST_IMAGES, MOST_VOLUMES = 6, 3
PATCH_SIDE = {2: 13, 3: 5}  # in diameters, by the number of axes: what is tried of each image
REFINEMENTS = 2
FEWEST_PLANES = 2.5  # per cell, as in pretraining. Thinner ones cannot be told from noise
SIZE_STEP, FEWEST_DOTS, CLEAR_GAIN = 1.4, 20, 0.15  # the gain is in F1
SURE_SCORE, RIVAL_SHARE = 0.7, 0.6
# By the number of axes. On 2D training sets with a lower median peak, the base's F1 was under 0.8.
SURE_MEDIAN = {2: 0.8, 3: SURE_SCORE}
LEAST_COVER = 5e-4  # about that of one doubtful cell in each patch


class CellSize(NamedTuple):
    """A typical cell's `diameter`, in pixels.

    Attributes:
        is_sure: no very different size fits nearly as well.
        cells_are_sure: at this size, most cells are found with a high score.
    """

    diameter: float
    is_sure: bool
    cells_are_sure: bool


def find_size(
    images: Sequence[Array], diameter: float | None = None, z_step: float | None = None
) -> CellSize:
    """From (..., channels) images with no annotation. A given `diameter` is only checked."""
    images = images[:: math.ceil(len(images) / (MOST_VOLUMES if z_step else MOST_IMAGES))]

    def found(size: float) -> list[Objects]:
        base = base_for(size, z_step)
        return [base.predict(image[_busiest_patch(image, size, z_step)]) for image in images]

    is_sure = True
    if not diameter:
        sizes = np.unique(DIAMETERS.clip(least := FEWEST_PLANES * (z_step or 0)))
        covers = np.array([_confident_cover(found(size), size) for size in sizes])
        diameter = float(sizes[best := covers.argmax()])
        rivals = np.delete(covers, np.s_[max(best - 2, 0) : best + 3])
        is_sure = bool(rivals.max(initial=LEAST_COVER) < RIVAL_SHARE * covers[best])
        for _ in range(REFINEMENTS):
            diameter = max(_median_width(found(diameter)) or diameter, least)
    scores = np.concatenate([objects.scores for objects in found(diameter)])
    sure = SURE_MEDIAN[3 if z_step else 2]
    return CellSize(diameter, is_sure, bool(len(scores) and np.median(scores) > sure))


def diameter_at_dots(examples: Sequence[Example]) -> float:
    """The size at which the base's peaks fit the dots best, refined by its outlines at them."""
    examples = _most_dotted(examples)
    side = max(max(example.objects.shape[-2:]) for example in examples)
    sizes = [size for size in DIAMETERS if size <= side / 2] or [DIAMETERS[0]]
    diameter = float(max(sizes, key=lambda size: base_f1(examples, size)))
    for _ in range(REFINEMENTS):
        base, outlined = base_for(diameter, examples[0].objects.z_step), []
        for patch in (_dotted_patch(example, diameter) for example in examples):
            windows = base.windows_at(base.plan.normalise(patch.image), patch.truth.points)
            outlines = tuple(window and window.outline(patch.truth.shape) for window in windows)
            outlined.append(replace(patch.truth, outlines=outlines))
        diameter = _median_width(outlined) or diameter
    return diameter


def diameter_in(example: Example, usual: float) -> float:
    """The dataset's `usual` size, unless this image's dots fit another one clearly better."""
    if len(example.truth) < FEWEST_DOTS or (fit := base_f1([example], usual)) > 1 - CLEAR_GAIN:
        return usual
    fits = {usual: fit + CLEAR_GAIN}
    for step in SIZE_STEP, 1 / SIZE_STEP:
        near = usual * step
        fits[near] = base_f1([example], near)
        if fits[near] > fit:
            fits[near * step] = base_f1([example], near * step)
    return max(fits, key=fits.__getitem__)


@predicting()
def base_f1(examples: Sequence[Example], diameter: float) -> float:
    """Of the base's peaks against the dots, in a patch of each of a few images."""
    base, pairs = base_for(diameter, examples[0].objects.z_step), []
    for patch in (_dotted_patch(example, diameter) for example in _most_dotted(examples)):
        found = base.points_in(
            base.predict_tiles(base.plan.normalise(patch.image)), patch.objects.shape
        )
        pairs.append((patch.truth, found.inside(patch.region)))
    return point_scores(pairs, diameter / 3)["F1"]


def _most_dotted(examples: Sequence[Example]) -> list[Example]:
    most = MOST_VOLUMES if examples[0].objects.is_volume else MOST_IMAGES
    dotted = (example for example in examples if len(example.truth))
    return sorted(dotted, key=lambda example: -len(example.truth))[:most]


def _confident_cover(found: Sequence[Objects], diameter: float) -> float:
    """The share of the images that is covered by confident detections of about this size.

    Smaller sizes are favoured, since a few glands or fat drops can cover as much as many cells.
    """
    areas, scores = _areas_and_scores(found)
    fit = np.exp(-np.square(np.log2(equivalent_diameter(areas, found[0].z_step) / diameter)) / 0.5)
    cover = (areas * scores**4 * fit).sum() / sum(math.prod(objects.shape) for objects in found)
    return float(cover * (DIAMETERS[0] / diameter) ** 0.3)


def _median_width(found: Sequence[Objects]) -> float | None:
    areas, scores = _areas_and_scores(found)
    if not len(areas):
        return None
    median = np.quantile(areas, 0.5, weights=scores**2, method="inverted_cdf")
    return float(
        np.clip(equivalent_diameter(median, found[0].z_step), DIAMETERS[0] * 0.6, DIAMETERS[-1] * 2)
    )


def _areas_and_scores(found: Sequence[Objects]) -> Array:
    """Of whole cells. In a much shrunken image, the image's edge looks like a cell's."""
    rows = [
        (outline.area, cell.score)
        for objects in found
        for cell in objects
        if (outline := cell.outline) and _is_inside(outline, objects.shape)
    ]
    return np.reshape(rows, (-1, 2)).T


def _is_inside(outline: Outline, shape: Shape) -> bool:
    """Clear of the sides. A thin stack may cut every cell along z."""
    margin = min(outline.mask.shape[-2:]) / 8
    return min(*outline.origin[-2:], *np.subtract(shape, outline.end)[-2:]) > margin


def _patch_shape(diameter: float, z_step: float | None) -> Array:
    axes = 3 if z_step else 2
    return np.rint(PATCH_SIDE[axes] * diameter / spacing(axes, z_step)[::-1]).astype(int)


def _busiest_patch(image: Array, diameter: float, z_step: float | None) -> Box:
    """Of a few patches across the image, the one whose values vary most."""
    sides = _patch_shape(diameter, z_step)
    step = max(sides[-1] // (16 if z_step else 64), 1)
    spans = [
        [slice(start, start + side) for start in np.unique(np.linspace(0, room, 5, dtype=int))]
        for side, room in zip(sides, (image.shape[:-1] - sides).clip(0), strict=True)
    ]

    def spread(box: Box) -> float:
        some = image[box][..., ::step, ::step, :]
        return np.nanstd(some.reshape(-1, image.shape[-1]), axis=0).sum()

    return max(product(*spans), key=spread)


def _dotted_patch(example: Example, diameter: float) -> Example:
    """The patch around the dot that is nearest to the middle of them all."""
    sides, shape = _patch_shape(diameter, example.objects.z_step), example.objects.shape
    dots = example.truth.points
    middle = dots[np.linalg.norm(dots - np.median(dots, axis=0), axis=1).argmin()][::-1]
    corner = (middle - sides / 2).astype(int).clip(max=shape - sides).clip(0)
    box = tuple(map(slice, corner.tolist(), np.minimum(corner + sides, shape).tolist()))
    return crop_annotations(replace(example, image=example.image[box]), box)
