"""What `heatmap` works out from the training images before it learns."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from unclump.core.arrays import Array
from unclump.core.card import OutlineSource
from unclump.core.examples import Example
from unclump.core.objects import class_names
from unclump.core.outlines import diagonal, max_radius, thickness
from unclump.core.settings import TrainingSettings
from unclump.imaging.cell_size import Appearance, nearest_neighbour_distances
from unclump.imaging.channels import distinct_channels
from unclump.imaging.normalise import Normaliser
from unclump.imaging.tiles import round_up
from unclump.methods.heatmap import HEATMAP
from unclump.methods.plan import Plan
from unclump.nets.architecture import Architecture, Schedule
from unclump.regions.outlining import Outliner

# The scale grows until the closest tenth of the dots are this far apart, within a limit.
WORKING_GAP, MOST_WORKING_DIAMETER = 4.5, 13.0
WIDEST_WINDOW = 64
WINDOW_TRIES = {2: 3, 3: 2}  # by the number of axes, since a wide cube is costly
BASE_FLOOR = 3.0  # the least contrast, in units of the noise
STEPS_PER_ERROR = 2000  # of fine-tuning, where the error is 1 - the base's F1
STRETCH_PER_SPREAD, LEAST_STRETCH, MOST_STRETCH = 0.6, 0.06, 0.25


class OutlinedExamples(NamedTuple):
    """Training images with the outlines to learn from, which many cells may lack."""

    examples: list[Example]
    diameter: float
    outlining: OutlineSource


class NetworkSizes(NamedTuple):
    """The sizes that a laptop can afford, in working pixels. The network's input is twice as fine.

    Images are enlarged until three in four cells have the `thickness`, while a window can hold
    them with so many pixels to `spare`. `pixels` are those of a step, and `steps` is a share of
    the method's number from scratch. `fine_tuning` takes at least and at most so many steps.
    """

    diameter: float
    thickness: float
    sigma: float
    windows: tuple[int, int]
    spare: int
    crop: int
    pixels: int
    tile: int
    steps: float
    fine_tuning: tuple[int, int]
    network: Architecture
    decoder: tuple[int, ...]
    head: Architecture = Architecture(widths=(16, 24, 32))
    embedding: int = 0
    degradation: float = 0.3


# The pretrained bases, by their number of axes.
BASES = {
    2: NetworkSizes(
        diameter=9.0,
        thickness=6.0,
        sigma=1.4,
        windows=(20, 48),
        spare=6,
        crop=48,
        pixels=8 * 48**2,
        tile=768,
        steps=1.0,
        fine_tuning=(150, 500),
        network=Architecture(
            widths=(32, 48, 80, 128),
            oversample=2,
            border_padding=8,
            contrast_blocks=9,
            least_contrast=0.03,
        ),
        decoder=(32, 48, 80),
        embedding=16,
        degradation=0.4,
    ),
    3: NetworkSizes(
        diameter=6.0,
        thickness=3.0,
        sigma=1.1,
        windows=(12, 16),
        spare=3,
        crop=20,
        pixels=4 * 20**3,
        tile=128,
        steps=0.6,
        fine_tuning=(80, 200),
        network=Architecture(
            axes=3,
            widths=(16, 32, 64),
            oversample=2,
            border_padding=4,
            contrast_blocks=5,
            least_contrast=0.03,
        ),
        decoder=(24, 32),
        head=Architecture(axes=3, widths=(16, 32)),
        embedding=16,
    ),
}
# The networks of format 2, for going on from such a model.
FORMAT_2 = {
    2: BASES[2]._replace(
        diameter=8.0,
        sigma=1.3,
        windows=(20, 64),
        tile=512,
        network=Architecture(widths=(24, 40, 64), oversample=2, border_padding=8),
        decoder=(16, 32),
        embedding=0,
        degradation=0.3,
    ),
    3: BASES[3]._replace(
        network=Architecture(axes=3, widths=(16, 32, 48), oversample=2),
        decoder=(16, 32),
        embedding=0,
    ),
}


class HeatmapPlan(Plan, frozen=True):
    """Lengths are in working pixels.

    Attributes:
        counts_crowds: the network has a last output for the density of cells. Format 1 had none.
        window: the side of the square that the head draws a mask in; None if it has no head.
        largest: the longest diagonal of an outline's box in training, but for a few.
        embedding: the channels of each pixel's embedding, from which masks are drawn; 0 if a
            U-Net of the shape `head` draws them.
        outliner, appearance: format 1 outlines each cell with these, in place of a head.
        sigma: the width of a typical cell's peak.
        stretch: the largest log stretch in augmentation.
        degradation: how often training crops are degraded, against the base's.
    """

    schedule: Schedule
    architecture: Architecture = FORMAT_2[2].network
    decoder_widths: tuple[int, ...] = FORMAT_2[2].decoder
    counts_crowds: bool = False
    window: int | None = None
    largest: float = 0.0
    head: Architecture = FORMAT_2[2].head
    embedding: int = 0
    outliner: Outliner | None = None
    appearance: Appearance | None = None
    sigma: float = FORMAT_2[2].sigma
    crop: int = FORMAT_2[2].crop
    batch: int = 8
    stretch: float = 0.2
    degradation: float = 1.0

    @property
    def colours(self) -> int:
        """The network's input channels. The 2D base sees grey as three equal ones."""
        channels = self.normaliser.channels
        return 3 if self.embedding and channels == 1 and self.axes == 2 else channels

    @property
    def windows(self) -> tuple[int, ...]:
        """The sides that are tried in turn, until a mask fits. A U-Net head has one."""
        window = self.window or 0
        sides = window, 2 * window, max(3 * window, WIDEST_WINDOW)
        return sides[: WINDOW_TRIES[self.axes] if self.embedding else 1]


def make_plan(
    outlined: OutlinedExamples,
    settings: TrainingSettings,
    start: Mapping[str, Array],
    base_f1: Callable[[], float] = lambda: 0.0,
) -> HeatmapPlan:
    """`start` holds the weights of an earlier model to go on from, if there is one.

    `base_f1` scores the base on the images, and is called only if the number of steps needs it.
    """
    examples, diameter, outlining = outlined
    z_step = examples[0].objects.z_step
    axes = 3 if z_step else 2
    budget = BASES[axes] if not start or _fits(start, BASES[axes]) else FORMAT_2[axes]
    cells = [(c.outline, np.array(c.point)) for e in examples for c in e.truth if c.outline]
    scale = _scale(diameter, [example.truth.positions for example in examples], budget)
    window, largest = None, 0.0
    if cells:
        thin = float(np.quantile([thickness(outline, z_step) for outline, _ in cells], 0.25))
        length = 2 * float(np.quantile([max_radius(*cell, z_step) for cell in cells], 0.95))
        widest = budget.windows[1] * (WINDOW_TRIES[axes] - 1 if budget.embedding else 1)
        for_thin = min(budget.thickness / thin, (widest - budget.spare) / length, 1.0)
        scale = max(scale, for_thin)
        wanted = round_up(scale * length + budget.spare, budget.head.stride)
        window = int(np.clip(wanted, *budget.windows))
        largest = scale * float(np.quantile([diagonal(o, z_step) for o, _ in cells], 0.99))
    crop = max(budget.crop, window or 0)
    classes = class_names(example.truth for example in examples)
    return HeatmapPlan(
        normaliser=_normaliser(examples, diameter, budget),
        classes=classes,
        diameter=diameter,
        scale=scale,
        z_step=z_step,
        tile=budget.tile,
        outlining=outlining,
        architecture=budget.network,
        decoder_widths=budget.decoder,
        head=budget.head,
        embedding=budget.embedding,
        counts_crowds=True,
        window=window,
        largest=largest,
        sigma=budget.sigma,
        crop=crop,
        batch=round(budget.pixels / crop**axes),
        stretch=MOST_STRETCH if z_step else _stretch([outline.area for outline, _ in cells]),
        degradation=budget.degradation,
        schedule=_schedule(settings, budget, base_f1 if len(classes) == 1 else lambda: 0.0),
    )


def _fits(weights: Mapping[str, Array], budget: NetworkSizes) -> bool:
    """Whether they are those of the budget's network, by its deepest level."""
    *upper, deepest = budget.network.widths
    return len(weights.get(f"0.levels.{len(upper)}.1.0.weight", ())) == deepest


def _normaliser(examples: Sequence[Example], diameter: float, budget: NetworkSizes) -> Normaliser:
    """The base has learned to tell noise from cells, and a sheet of cells from shading."""
    if not budget.embedding:
        return Normaliser.fit(examples, diameter)
    return Normaliser(floors=(BASE_FLOOR,) * max(distinct_channels(e.image) for e in examples))


def _schedule(
    settings: TrainingSettings, budget: NetworkSizes, base_f1: Callable[[], float]
) -> Schedule:
    """The worse the base does, the longer it is fine-tuned. It scores 0 on classes."""
    if budget.embedding and not settings.starts_from_scratch:
        steps = settings.steps or int(
            np.clip(round(STEPS_PER_ERROR * (1 - base_f1()), -1), *budget.fine_tuning)
        )
        return Schedule(steps=steps, learning_rate=7e-3, weight_decay=0.0, frozen_share=1.0)
    steps = settings.steps or round(budget.steps * HEATMAP.steps_for(settings))
    return Schedule(steps=steps, learning_rate=5e-3, weight_decay=0.05)


def _scale(diameter: float, dots: Sequence[Array], budget: NetworkSizes) -> float:
    """Cells whose dots are close need more pixels, to make a peak each."""
    working = budget.diameter
    if budget.network.axes == 2 and len(gaps := nearest_neighbour_distances(dots)):
        for_smallest = WORKING_GAP * diameter / max(np.quantile(gaps, 0.1), 1)
        working = np.clip(for_smallest, budget.diameter, MOST_WORKING_DIAMETER)
    return min(working / diameter, 1.0)


def _stretch(areas: Sequence[int]) -> float:
    """Where cells are all of one size, size is how two are told from one, and must be kept.

    In a volume cells do not overlap, and a narrow range would pull every size towards the usual.
    """
    low, high = np.quantile(np.log(areas) / 2, [0.16, 0.84]) if areas else (0, 0)  # of the widths
    return float(np.clip(STRETCH_PER_SPREAD * (high - low) / 2, LEAST_STRETCH, MOST_STRETCH))
