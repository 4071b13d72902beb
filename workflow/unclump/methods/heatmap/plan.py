"""What `heatmap` works out from the training images before it learns."""

from collections.abc import Sequence

import numpy as np

from unclump.core.examples import Example
from unclump.core.objects import Array, Outline, class_names
from unclump.core.settings import TrainingSettings
from unclump.imaging.cell_size import Appearance, measure_dotted, nearest_gaps, packed_diameter
from unclump.imaging.normalise import Normaliser
from unclump.methods.heatmap import HEATMAP
from unclump.methods.plan import Plan
from unclump.nets.architecture import Architecture, Schedule
from unclump.regions.outlining import Outliner

WORKING_DIAMETER = 8.0  # in the output; the network's input is twice as fine
# Among packed cells, the scale grows until the closest tenth are this far apart, within a limit.
WORKING_GAP, MOST_WORKING_DIAMETER = 4.5, 13.0
STRETCH_PER_SPREAD, LEAST_STRETCH, MOST_STRETCH = 0.6, 0.06, 0.25


class HeatmapPlan(Plan, frozen=True):
    """`sigma` is the width of a typical cell's peak, and `stretch` the largest in augmentation.

    A network that `counts_crowds` has a last output for the density of cells. Format 1 had none.
    """

    appearance: Appearance
    outliner: Outliner
    schedule: Schedule
    architecture: Architecture = Architecture(widths=(24, 40, 64), oversample=2)
    decoder_widths: tuple[int, ...] = (16, 32)
    counts_crowds: bool = False
    sigma: float = 1.3
    crop: int = 48
    batch: int = 8
    stretch: float = 0.2

    def outline(self, normalised: Array, points: Array) -> tuple[Outline | None, ...]:
        return self.outliner(normalised, points, self.diameter, self.appearance)


def make_plan(examples: Sequence[Example], settings: TrainingSettings) -> HeatmapPlan:
    diameter, appearance = measure_dotted(examples, settings.diameter)
    normaliser = Normaliser.fit(examples, diameter)
    images = [normaliser(example.image, diameter) for example in examples]
    dots = [example.truth.points for example in examples]
    outliner = Outliner.fit(images, dots, diameter, appearance)
    outlines = (outliner(*pair, diameter, appearance) for pair in zip(images, dots, strict=True))
    return HeatmapPlan(
        normaliser=normaliser,
        classes=class_names(example.truth for example in examples),
        diameter=diameter,
        scale=_scale(diameter, dots),
        appearance=appearance,
        counts_crowds=True,
        outliner=outliner,
        stretch=_stretch([one.area for own in outlines for one in own if one]),
        schedule=Schedule(steps=HEATMAP.steps_for(settings), learning_rate=5e-3, weight_decay=0.05),
    )


def _scale(diameter: float, dots: Sequence[Array]) -> float:
    """Packed cells that are close are small. Others overlap, and no scale would part them."""
    working = WORKING_DIAMETER
    if packed_diameter(dots):
        for_smallest = WORKING_GAP * diameter / max(np.quantile(nearest_gaps(dots), 0.1), 1)
        working = np.clip(for_smallest, WORKING_DIAMETER, MOST_WORKING_DIAMETER)
    return min(working / diameter, 1.0)


def _stretch(areas: Sequence[int]) -> float:
    """Where cells are all of one size, size is how two are told from one, and must be kept."""
    low, high = np.quantile(np.log(areas or [1]) / 2, [0.16, 0.84])
    return float(np.clip(STRETCH_PER_SPREAD * (high - low) / 2, LEAST_STRETCH, MOST_STRETCH))
