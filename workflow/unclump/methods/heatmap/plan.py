"""What `heatmap` works out from the training images before it learns."""

from collections.abc import Sequence

import numpy as np

from unclump.core.objects import Array, class_names
from unclump.core.settings import TrainingSettings
from unclump.imaging.cell_size import Appearance, nearest_gaps, packed_diameter
from unclump.imaging.normalise import Normaliser
from unclump.imaging.shapes import reach, thickness
from unclump.imaging.tiles import round_up
from unclump.methods.heatmap import HEATMAP
from unclump.methods.heatmap.teaching import Outlined
from unclump.methods.plan import Plan
from unclump.nets.architecture import Architecture, Schedule
from unclump.regions.outlining import Outliner

WORKING_DIAMETER = 8.0  # in the output; the network's input is twice as fine
# Among packed cells, the scale grows until the closest tenth are this far apart, within a limit.
WORKING_GAP, MOST_WORKING_DIAMETER = 4.5, 13.0
WORKING_THICKNESS = 3.5  # it also grows until long cells are this thick
STRETCH_PER_SPREAD, LEAST_STRETCH, MOST_STRETCH = 0.6, 0.06, 0.25
NARROWEST_WINDOW, WIDEST_WINDOW = 20, 64
USUAL_CROP, PIXELS_PER_STEP = 48, 8 * 48**2


class HeatmapPlan(Plan, frozen=True):
    """Lengths are in working pixels.

    Attributes:
        counts_crowds: the network has a last output for the density of cells. Format 1 had none.
        window: the side of the square that the head draws a mask in; None if it has no head.
        largest: the longest diagonal of an outline's box in training, but for a few.
        outliner, appearance: format 1 outlines each cell with these, in place of a head.
        sigma: the width of a typical cell's peak.
        stretch: the largest log stretch in augmentation.
    """

    schedule: Schedule
    architecture: Architecture = Architecture(widths=(24, 40, 64), oversample=2)
    decoder_widths: tuple[int, ...] = (16, 32)
    counts_crowds: bool = False
    window: int | None = None
    largest: float = 0.0
    head: Architecture = Architecture(widths=(16, 24, 32))
    outliner: Outliner | None = None
    appearance: Appearance | None = None
    sigma: float = 1.3
    crop: int = USUAL_CROP
    batch: int = 8
    stretch: float = 0.2


def make_plan(outlined: Outlined, settings: TrainingSettings) -> HeatmapPlan:
    examples, areas, diameter, outlining = outlined
    cells = [(c.outline, np.array([c.x, c.y])) for e in examples for c in e.truth if c.outline]
    scale = _scale(diameter, [example.truth.points for example in examples])
    window, largest = None, 0.0
    if cells:
        thick = float(np.median([thickness(outline) for outline, _ in cells]))
        scale = min(max(scale, WORKING_THICKNESS / thick), 1.0)
        farthest = scale * float(np.quantile([reach(*cell) for cell in cells], 0.95))
        window = int(np.clip(round_up(2 * farthest + 6, 4), NARROWEST_WINDOW, WIDEST_WINDOW))
        largest = scale * float(np.quantile([np.hypot(*o.mask.shape) for o, _ in cells], 0.99))
    crop = max(USUAL_CROP, window or 0)
    return HeatmapPlan(
        normaliser=Normaliser.fit(examples, diameter),
        classes=class_names(example.truth for example in examples),
        diameter=diameter,
        scale=scale,
        outlining=outlining,
        counts_crowds=True,
        window=window,
        largest=largest,
        crop=crop,
        batch=round(PIXELS_PER_STEP / crop**2),
        stretch=_stretch(np.concatenate(areas)),
        schedule=Schedule(steps=HEATMAP.steps_for(settings), learning_rate=5e-3, weight_decay=0.05),
    )


def _scale(diameter: float, dots: Sequence[Array]) -> float:
    """Packed cells that are close are small. Others overlap, and no scale would part them."""
    working = WORKING_DIAMETER
    if packed_diameter(dots):
        for_smallest = WORKING_GAP * diameter / max(np.quantile(nearest_gaps(dots), 0.1), 1)
        working = np.clip(for_smallest, WORKING_DIAMETER, MOST_WORKING_DIAMETER)
    return min(working / diameter, 1.0)


def _stretch(areas: Array) -> float:
    """Where cells are all of one size, size is how two are told from one, and must be kept."""
    known = areas[np.isfinite(areas)]
    low, high = np.quantile(np.log(known) / 2, [0.16, 0.84]) if len(known) else (0, 0)
    return float(np.clip(STRETCH_PER_SPREAD * (high - low) / 2, LEAST_STRETCH, MOST_STRETCH))
