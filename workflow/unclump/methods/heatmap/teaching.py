"""Getting outlines to learn from: those that were drawn, or else a teacher's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

from unclump.core.arrays import Array, spacing, values_at
from unclump.core.card import Outlining
from unclump.core.examples import Example
from unclump.core.outlines import Outline
from unclump.core.runs import Run
from unclump.core.settings import TrainingSettings
from unclump.imaging.cell_size import Appearance, measure_dotted, outline_diameter, packed_diameter
from unclump.imaging.normalise import Normaliser
from unclump.imaging.shapes import grown, inner_centre
from unclump.regions.clarity import clarities
from unclump.regions.outlining import SMOOTHING, Outliner
from unclump.regions.solids import solids_at

Outlines = Sequence[Outline | None]

FEWEST_DRAWN = 5  # fewer would teach less than a teacher does
CLEAR, CLEAR_SHARE = 0.3, 0.75  # regions suit images where so many cells are this clear
SURE = 0.08  # a part of a cell is as clear as 0, give or take the noise
LEAST_SURE_SHARE = 0.55  # a teacher that is sure of fewer of its outlines has failed
AGREEING_DICE, MOST_AREA_BIAS = 0.85, 0.15
FAR_WIDER = 1.5
HALF_WALL = 0.08  # in diameters


class Outlined(NamedTuple):
    """Training images with the outlines to learn from, which many cells may lack.

    `areas` has for each image a guess at each cell's, in pixels, or NaN.
    """

    examples: list[Example]
    areas: list[Array]
    diameter: float
    outlining: Outlining


@dataclass(frozen=True)
class Regions:
    """The extremal region at each dot of each image. It takes seconds, and no download."""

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
            partial(solids_at, z_step=z_step)
            if z_step
            else Outliner.fit(images, dots, diameter, appearance)
        )
        pairs = zip(images, dots, strict=True)
        outlines: list[Outlines] = [outliner(*pair, diameter, appearance) for pair in pairs]
        return cls(diameter, appearance, examples, images, outlines)

    @cached_property
    def clarities(self) -> list[Array]:
        sign = 1 if self.appearance.bright else -1
        sigma = SMOOTHING * self.diameter / spacing(self.images[0].ndim - 1, self.z_step)[::-1]
        planes = (
            ndimage.gaussian_filter(sign * self.appearance.plane(i), sigma) for i in self.images
        )
        pairs = zip(planes, self.outlines, strict=True)
        return [clarities(plane, own, self.diameter, self.z_step) for plane, own in pairs]

    @property
    def z_step(self) -> float | None:
        return self.examples[0].objects.z_step

    def share_clearer_than(self, least: float) -> float:
        """Of the dots in the annotated parts, outside which cells may have no dot."""
        pairs = zip(self.clarities, self.examples, strict=True)
        return float(np.mean(np.concatenate([own[_counts(e)] for own, e in pairs]) > least))

    @property
    def are_clear(self) -> bool:
        return self.share_clearer_than(CLEAR) >= CLEAR_SHARE

    @property
    def are_walled(self) -> bool:
        """Whether the cells fill the field, and each is no brighter or darker than the next."""
        is_packed = packed_diameter([example.truth.points for example in self.examples])
        return bool(is_packed) and self.share_clearer_than(SURE) < LEAST_SURE_SHARE

    @property
    def sure_outlines(self) -> list[Outlines]:
        return [
            [outline if clarity > SURE else None for outline, clarity in zip(*pair, strict=True)]
            for pair in zip(self.outlines, self.clarities, strict=True)
        ]


def needs_sam2(examples: Sequence[Example], settings: TrainingSettings) -> bool:
    if len(_drawn(examples)) >= FEWEST_DRAWN or examples[0].objects.is_volume:
        return False
    examples = list(map(_with_inner_points, examples))
    return _prefers_sam2(Regions.at_dots(examples, settings.diameter), settings)


def outlined(examples: Sequence[Example], settings: TrainingSettings, run: Run) -> Outlined:
    examples = list(map(_with_inner_points, examples))
    if len(drawn := _drawn(examples)) >= FEWEST_DRAWN:
        return _as_drawn(
            examples, settings.diameter or outline_diameter(drawn, examples[0].objects.z_step)
        )
    regions = Regions.at_dots(examples, settings.diameter)
    if _prefers_sam2(regions, settings):
        from unclump.methods.heatmap.sam2 import outlines_at_dots  # which takes seconds to import

        taught, sure = outlines_at_dots(examples, regions.diameter, regions.appearance, run)
        if regions.are_walled:  # it stops at a wall's near side, and such cells meet in its middle
            half_wall = max(HALF_WALL * regions.diameter, 1.0)  # less than a pixel grows nothing
            pairs = zip(taught, examples, strict=True)
            taught = [[o and grown(o, half_wall, e.objects.shape) for o in own] for own, e in pairs]
        return _as_taught(regions, taught, Outlining(source="sam2", sure=sure), settings)
    outlining = Outlining(source="regions", sure=regions.share_clearer_than(SURE))
    return _as_taught(regions, regions.sure_outlines, outlining, settings)


def _prefers_sam2(regions: Regions, settings: TrainingSettings) -> bool:
    """Regions are the better teacher for cells on a plain background, and SAM 2 elsewhere."""
    if regions.z_step:  # SAM 2 outlines no volumes
        return False
    return settings.teacher != "regions" if settings.teacher else not regions.are_clear


def _as_drawn(examples: list[Example], diameter: float) -> Outlined:
    """Clear regions tell the size of a cell with only a dot.

    They add their shapes too if they agree with the drawn ones, which they would otherwise dilute.
    """
    outlining = Outlining(source="drawn", outlines=len(_drawn(examples)))
    drawn: list[Outlines] = [example.objects.outlines for example in examples]
    sized = drawn
    if not all(map(all, drawn)) and (regions := Regions.at_dots(examples, diameter)).are_clear:
        sized = list(map(_first_of, drawn, regions.outlines))
        if _agree(drawn, regions.outlines):
            filled = map(_first_of, drawn, regions.sure_outlines)
            examples = list(map(_with_outlines, examples, filled))
    return Outlined(examples, list(map(_areas, sized)), diameter, outlining)


def _agree(drawn: list[Outlines], taught: list[Outlines]) -> bool:
    pairs = zip(chain(*drawn), chain(*taught), strict=True)
    sizes = [(a.area, b.area, a.intersection(b)) if b else (a.area, 0, 0) for a, b in pairs if a]
    own, theirs, shared = np.transpose(sizes)
    is_unbiased = abs(np.median(theirs / own) - 1) < MOST_AREA_BIAS
    return bool(is_unbiased and np.median(2 * shared / (own + theirs)) > AGREEING_DICE)


def _as_taught(
    regions: Regions, taught: list[Outlines], outlining: Outlining, settings: TrainingSettings
) -> Outlined:
    has_failed = outlining.sure < LEAST_SURE_SHARE
    examples = [
        _with_outlines(e, [None] * len(own) if has_failed else _first_of(e.objects.outlines, own))
        for e, own in zip(regions.examples, taught, strict=True)
    ]
    outlining = outlining.model_copy(update={"outlines": len(_drawn(examples))})
    if outlining.outlines and not settings.diameter:
        whole = outline_diameter(_drawn(examples), regions.z_step)
        if regions.z_step:  # the dots had measured only a plane
            return Outlined(examples, list(map(_areas, taught)), whole, outlining)
        if whole > FAR_WIDER * regions.diameter and outlining.source == "sam2":
            # The dots had measured only a core.
            return _as_drawn(examples, whole)._replace(outlining=outlining)
    areas = list(map(_areas, regions.outlines))
    return Outlined(examples, areas, regions.diameter, outlining)


def _with_inner_points(example: Example) -> Example:
    objects = example.objects
    points = [inner_centre(o.outline, objects.z_step) if o.outline else o.point for o in objects]
    return replace(
        example, objects=replace(objects, points=np.array(points).reshape(objects.points.shape))
    )


def _with_outlines(example: Example, outlines: Outlines) -> Example:
    return replace(example, objects=replace(example.objects, outlines=tuple(outlines)))


def _drawn(examples: Sequence[Example]) -> list[Outline]:
    return [outline for example in examples for outline in example.truth.outlined]


def _counts(example: Example) -> Array | slice:
    region = example.region
    return slice(None) if region is None else values_at(region, example.objects.points)


def _first_of(preferred: Outlines, others: Outlines) -> Outlines:
    return [one or other for one, other in zip(preferred, others, strict=True)]


def _areas(outlines: Outlines) -> Array:
    return np.array([outline.area if outline else np.nan for outline in outlines], float)
