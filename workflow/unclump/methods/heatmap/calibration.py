"""Choosing a trained network's thresholds: on peaks, on density, on duplicates and on masks."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from unclump.core.arrays import Array
from unclump.core.examples import Example, TrainingSet, annotated_part
from unclump.core.objects import Objects
from unclump.imaging.overlaps import non_max_suppression
from unclump.methods.heatmap.detector import HeatmapDetector, TileOutputs
from unclump.methods.heatmap.network import Network
from unclump.methods.heatmap.plan import HeatmapPlan
from unclump.methods.thresholds import (
    BIAS_WEIGHT,
    ThresholdChoice,
    smoothed_argmax,
    threshold_for_points,
)
from unclump.nets.devices import predicting

log = logging.getLogger(__name__)

THRESHOLDS = np.linspace(0.06, 0.8, 38).round(2)
CELL_MASSES = (0.7, 0.76, 0.82, 0.88, 0.94, 1.0, 1.1, 1.25, 1.5)
LEVELS = (0.5, 0.44, 0.56, 0.38, 0.62, 0.32, 0.25)
LEVEL_IMAGES, LEVEL_CELLS = 12, 40  # the cells are of each image
# The Dice above which two peaks' outlines are one cell, and what each must gain to be chosen.
DUPLICATES = {0.7: 0.0, 0.5: 0.002, 1.0: 0.002}


def calibrated(network: Network, plan: HeatmapPlan, training_set: TrainingSet) -> HeatmapDetector:
    """With the mass of one cell and the thresholds that suit the annotated images.

    Training images help to choose them. The network is small and never sees a crop twice, so it
    errs on them much as on others, and a few validation dots alone would choose by luck.
    """
    examples = training_set.for_calibration(plan.diameter)
    lenient = HeatmapDetector(plan, THRESHOLDS[0], network, cell_mass=np.inf)
    maps, found = zip(*(_predicted(lenient, e.image) for e in examples), strict=True)
    kept = {
        dice: [non_max_suppression(objects, dice) for objects in found]
        for dice in (DUPLICATES if plan.window else [1.0])
    }
    dice = max(
        kept, key=lambda d: _best_threshold(kept[d], examples, plan).objective - DUPLICATES[d]
    )
    mass, choice = _best_mass(lenient, list(map(_with_only, maps, kept[dice])), examples)
    log.info("The threshold %.2f gives an F1 of %.3f on the annotated images", *choice[1:])
    return replace(lenient, threshold=choice.threshold, cell_mass=mass, duplicate=dice)


def with_best_level(detector: HeatmapDetector, taught: Sequence[Example]) -> HeatmapDetector:
    """With the level at which its masks have the mean area of the outlines that it learned from."""
    if not (detector.plan.window and detector.plan.embedding):
        return detector
    excess = np.zeros(len(LEVELS))  # of area, at each level
    for example in sorted(taught, key=lambda e: -len(e.truth.outlined))[:LEVEL_IMAGES]:
        outlined = example.truth[[k for k, cell in enumerate(example.truth) if cell.outline]]
        part = replace(example, objects=outlined, uncertain=None)
        part = annotated_part(part, detector.plan.diameter, LEVEL_CELLS)
        cells = part.truth[:: len(part.truth) // LEVEL_CELLS + 1]
        windows = detector.windows_at(detector.plan.normalise(part.image), cells.points)
        for outline, window in zip(cells.outlined, windows, strict=True):
            if window:
                drawn = (window.outline(cells.shape, level) for level in LEVELS)
                excess += [(mask.area if mask else 0) - outline.area for mask in drawn]
    return replace(detector, level=LEVELS[np.abs(excess).argmin()])


@predicting()
def _predicted(detector: HeatmapDetector, image: Array) -> tuple[list[TileOutputs], Objects]:
    """The network's maps, less the large ones that masks are drawn from, and the objects."""
    normalised, maps = detector.plan.normalise(image), []

    def tiles() -> Iterator[TileOutputs]:
        for tile in detector.predict_tiles(normalised):
            maps.append(tile._replace(mask_features=None))
            yield tile

    return maps, detector.objects_in(tiles(), normalised)


def _with_only(maps: list[TileOutputs], kept: Objects) -> list[TileOutputs]:
    """Every peak but those of the `kept` objects gets a height of 0."""
    return [tile._replace(scores=tile.scores * np.isin(tile.scores, kept.scores)) for tile in maps]


def _best_mass(
    lenient: HeatmapDetector, maps: list[list[TileOutputs]], examples: list[Example]
) -> tuple[float, ThresholdChoice]:
    choices = []
    for mass in CELL_MASSES:
        detector = replace(lenient, cell_mass=mass)
        found = [
            detector.points_in(m, e.objects.shape) for m, e in zip(maps, examples, strict=True)
        ]
        choices.append(_best_threshold(found, examples, lenient.plan))
    best = smoothed_argmax([choice.objective for choice in choices], width=0.6)
    return CELL_MASSES[best], choices[best]


def _best_threshold(
    found: list[Objects], examples: list[Example], plan: HeatmapPlan
) -> ThresholdChoice:
    pairs = [
        (e.truth, objects.inside(e.region)) for e, objects in zip(examples, found, strict=True)
    ]
    # A point may lie well along a long cell, and still be on it.
    lengths = [max(outline.mask.shape[-2:]) for truth, _ in pairs for outline in truth.outlined]
    radius = max(plan.diameter / 2, float(np.median(lengths or [0])) / 3)
    # Deep in a volume, some dotted cells cannot be found. Noise would make up for their number.
    return threshold_for_points(pairs, THRESHOLDS, radius, 0.0 if plan.z_step else BIAS_WEIGHT)
