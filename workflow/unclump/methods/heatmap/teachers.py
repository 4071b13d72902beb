"""Outlines to learn from: those that were drawn, and a teacher's pseudo-labels for other cells.

A teacher is the pretrained base, extremal regions, or SAM 2.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, starmap
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from unclump.core.arrays import Array, Shape, spacing, values_at
from unclump.core.card import OutlineSource
from unclump.core.examples import Example
from unclump.core.outlines import Outline, dilated_outline, inner_centre
from unclump.core.runs import TrainingRun
from unclump.core.settings import TrainingSettings
from unclump.imaging.cell_size import Appearance, measure_dotted, outline_diameter, packed_diameter
from unclump.imaging.normalise import Normaliser
from unclump.imaging.windows import Window
from unclump.methods.heatmap.base import base_for
from unclump.methods.heatmap.plan import OutlinedExamples
from unclump.methods.heatmap.sizing import diameter_at_dots, diameter_in
from unclump.regions.outlining import SMOOTHING, Outliner, local_contrasts, outline_in_volume

Outlines = Sequence[Outline | None]

# By the number of axes. The 2D base draws better a little enlarged, which only costs time.
MAGNIFICATION = {2: 1.3, 3: 1.0}
OTHER_LEVELS = (0.3, 0.55, 0.2, 0.7, 0.1, 0.85)  # at which its masks may be cut
STABLE = 0.25  # of the base's masks that are less stable than this, most are wrong
CLEAR = 0.08  # a region with less local contrast than this is a part of a cell, or has leaked
LEAST_SURE_SHARE = 0.5  # a teacher that outlines fewer of the cells has failed
HALF_WALL = 0.08  # in diameters
FEWEST_DRAWN = 5  # fewer say too little of the cells' size, or of how well a teacher does
AGREEING_DICE, MOST_AREA_BIAS = 0.75, 0.15


class PseudoLabels(NamedTuple):
    """For each image, an outline or None for each dot. The teacher is `sure` of this share."""

    outlines: list[Outlines]
    diameter: float
    sure: float


def training_outlines(
    examples: Sequence[Example], settings: TrainingSettings, run: TrainingRun
) -> OutlinedExamples:
    """A teacher's outlines join the drawn ones only if the two agree, or they would dilute them."""
    examples = list(map(_with_inner_points, examples))
    drawn: list[Outlines] = [example.objects.outlines for example in examples]
    name, diameter = _teacher(settings), settings.diameter
    count = len(_outlines(examples))
    if has_drawn := count >= FEWEST_DRAWN:
        diameter = diameter or outline_diameter(_outlines(examples), examples[0].objects.z_step)
        outlining = OutlineSource(source="drawn", outlines=count)
        if name == "sam2" or all(map(all, drawn)):
            return OutlinedExamples(examples, diameter, outlining)
    teacher = {"base": by_base, "regions": by_regions, "sam2": by_sam2}[name]
    taught = teacher(examples, diameter, run)
    filled = list(map(_first_of, drawn, taught.outlines))
    pairs = [(a, b) for a, b in zip(chain(*drawn), chain(*taught.outlines), strict=True) if a]
    if taught.sure >= LEAST_SURE_SHARE and (not has_drawn or _agree(pairs)):
        kept = filled
        if has_drawn:  # the median of a few outlines can be a fifth off
            diameter = settings.diameter or _measured(filled, examples[0].objects.z_step)
    else:
        kept = drawn if has_drawn else [[None] * len(cells) for cells in drawn]
    examples = list(map(_with_outlines, examples, kept))
    if not has_drawn:
        outlining = OutlineSource(source=name, outlines=len(_outlines(examples)), sure=taught.sure)
    return OutlinedExamples(examples, diameter or taught.diameter, outlining)


def by_base(examples: Sequence[Example], diameter: float | None, _run: TrainingRun) -> PseudoLabels:
    """Its masks are cut at a level that matches any outlines that were drawn."""
    usual, z_step = diameter or diameter_at_dots(examples), examples[0].objects.z_step
    windows = [_stable_masks(example, diameter_in(example, usual)) for example in examples]
    drawn = [
        (outline, window, example.objects.shape)
        for example, masks in zip(examples, windows, strict=True)
        for outline, window in zip(example.objects.outlines, masks, strict=True)
        if outline and window
    ]
    level = _teachers_level(drawn, base_for(usual, z_step).level)
    outlines = [
        _one_dot_each([w and w.outline(e.objects.shape, level) for w in masks], e.objects.points)
        for e, masks in zip(examples, windows, strict=True)
    ]
    diameter = diameter or _measured(outlines, z_step) or usual
    return PseudoLabels(outlines, diameter, _share_outlined(examples, outlines))


def by_regions(
    examples: Sequence[Example], diameter: float | None, _run: TrainingRun
) -> PseudoLabels:
    regions = Regions.at_dots(examples, diameter)
    outlines = regions.clear_outlines
    if regions.z_step:  # the dots had measured only a plane
        diameter = diameter or _measured(outlines, regions.z_step)
    return PseudoLabels(outlines, diameter or regions.diameter, _share_outlined(examples, outlines))


def by_sam2(examples: Sequence[Example], diameter: float | None, run: TrainingRun) -> PseudoLabels:
    from unclump.methods.heatmap.sam2 import outlines_at_dots  # which takes seconds to import

    regions = Regions.at_dots(examples, diameter)
    outlines, sure = outlines_at_dots(examples, regions.diameter, regions.appearance, run)
    if regions.are_walled:  # it stops at a wall's near side, and such cells meet in its middle
        half_wall = max(HALF_WALL * regions.diameter, 1.0)  # less than a pixel grows nothing
        pairs = zip(outlines, examples, strict=True)
        outlines = [
            [o and dilated_outline(o, half_wall, e.objects.shape) for o in cells]
            for cells, e in pairs
        ]
    return PseudoLabels(outlines, diameter or _measured(outlines) or regions.diameter, sure)


def dice(drawn: Outline, taught: Outline | None) -> float:
    return 2 * drawn.intersection(taught) / (drawn.area + taught.area) if taught else 0.0


def _teachers_level(drawn: list[tuple[Outline, Window, Shape]], usual: float) -> float:
    """The `usual` one if it will do, since a few outlines favour some other level by chance."""

    def pairs(level: float) -> list[tuple[Outline, Outline | None]]:
        return [(outline, window.outline(shape, level)) for outline, window, shape in drawn]

    if not drawn or _agree(pairs(usual)):
        return usual
    return max((usual, *OTHER_LEVELS), key=lambda level: sum(starmap(dice, pairs(level))))


def _teacher(settings: TrainingSettings) -> Literal["base", "regions", "sam2"]:
    """The base has no part in a training from scratch, unless it is asked for."""
    if settings.teacher in (None, "base"):
        return "regions" if settings.starts_from_scratch and not settings.teacher else "base"
    return "regions" if settings.teacher == "regions" else "sam2"


def _agree(pairs: list[tuple[Outline, Outline | None]]) -> bool:
    """Of each drawn outline, and the teacher's for the same cell."""
    bias = np.median([b.area / a.area if b else 0 for a, b in pairs]) - 1
    return bool(abs(bias) < MOST_AREA_BIAS and np.median([dice(*p) for p in pairs]) > AGREEING_DICE)


def _with_inner_points(example: Example) -> Example:
    objects = example.objects
    points = [inner_centre(o.outline, objects.z_step) if o.outline else o.point for o in objects]
    return replace(
        example, objects=replace(objects, points=np.array(points).reshape(objects.points.shape))
    )


def _with_outlines(example: Example, outlines: Outlines) -> Example:
    return replace(example, objects=replace(example.objects, outlines=tuple(outlines)))


def _outlines(examples: Sequence[Example]) -> list[Outline]:
    return [outline for example in examples for outline in example.truth.outlined]


def _first_of(preferred: Outlines, others: Outlines) -> Outlines:
    return [one or other for one, other in zip(preferred, others, strict=True)]


def _stable_masks(example: Example, diameter: float) -> list[Window | None]:
    base = base_for(diameter / MAGNIFICATION[len(example.objects.shape)], example.objects.z_step)
    windows = base.windows_at(base.plan.normalise(example.image), example.objects.points)
    return [window if window and window.stability > STABLE else None for window in windows]


def _measured(outlines: list[Outlines], z_step: float | None = None) -> float | None:
    found = list(filter(None, chain(*outlines)))
    return outline_diameter(found, z_step) if found else None


def _one_dot_each(outlines: Outlines, dots: Array) -> Outlines:
    """A mask that took in other cells gives up the pixels that are nearer to their dots."""
    result = list(outlines)
    tree = KDTree(dots)
    for k, outline in enumerate(outlines):
        if not outline:
            continue
        near = np.array(tree.query_ball_point(dots[k], sum(outline.mask.shape)))
        others = near[outline.holds(dots[near]) & (near != k)]
        if len(others):
            nearest = KDTree(dots[[k, *others]]).query(outline.pixels)[1]
            kept = outline.mask.copy()
            kept[outline.mask] = nearest == 0
            result[k] = Outline.around(kept, outline.origin)
    return result


def _share_outlined(examples: Sequence[Example], outlines: list[Outlines]) -> float:
    """Of the dots in the annotated parts, outside which cells may have no dot."""
    training_outlines = [
        np.array(list(map(bool, cells)), bool)[
            slice(None) if e.region is None else values_at(e.region, e.objects.points)
        ]
        for e, cells in zip(examples, outlines, strict=True)
    ]
    return float(np.concatenate(training_outlines).mean())


@dataclass(frozen=True)
class Regions:
    """The extremal region at each dot of each image."""

    diameter: float
    appearance: Appearance
    examples: Sequence[Example]
    images: list[Array]
    outlines: list[Outlines]

    @classmethod
    def at_dots(cls, examples: Sequence[Example], diameter: float | None) -> Self:
        diameter, appearance = measure_dotted(examples, diameter)
        normaliser = Normaliser.fit(examples, diameter)
        z_step = examples[0].objects.z_step
        images = [np.asarray(normaliser(e.image, diameter, z_step)) for e in examples]
        dots = [example.objects.points for example in examples]
        outliner: Callable[..., Outlines] = (
            partial(outline_in_volume, z_step=z_step)
            if z_step
            else Outliner.fit(images, dots, diameter, appearance)
        )
        pairs = zip(images, dots, strict=True)
        outlines: list[Outlines] = [outliner(*pair, diameter, appearance) for pair in pairs]
        return cls(diameter, appearance, examples, images, outlines)

    @property
    def z_step(self) -> float | None:
        return self.examples[0].objects.z_step

    @cached_property
    def clear_outlines(self) -> list[Outlines]:
        sign = 1 if self.appearance.bright else -1
        sigma = SMOOTHING * self.diameter / spacing(self.images[0].ndim - 1, self.z_step)[::-1]
        result: list[Outlines] = []
        for image, outlines in zip(self.images, self.outlines, strict=True):
            plane = ndimage.gaussian_filter(sign * self.appearance.plane(image), sigma)
            is_clear = local_contrasts(plane, outlines, self.diameter, self.z_step) > CLEAR
            result.append(
                [o if clear else None for o, clear in zip(outlines, is_clear, strict=True)]
            )
        return result

    @property
    def are_walled(self) -> bool:
        """Whether the cells fill the field, and each is no brighter or darker than the next."""
        is_packed = packed_diameter([example.truth.points for example in self.examples])
        clear = _share_outlined(self.examples, self.clear_outlines)
        return bool(is_packed) and clear < LEAST_SURE_SHARE
