"""Training a `heatmap` model, and choosing its threshold."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from unclump.core.examples import Example, TrainingSet, drawing_odds
from unclump.core.objects import Array, Shape, values_at
from unclump.core.runs import Run
from unclump.core.settings import TrainingSettings
from unclump.evaluation.thresholds import threshold_for_points
from unclump.imaging.scaling import rescale_points, resize, scaled_shape
from unclump.methods.heatmap.detector import HeatmapDetector, make_network
from unclump.methods.heatmap.plan import HeatmapPlan, make_plan
from unclump.nets.augment import (
    Warp,
    change_intensity,
    random_centre,
    sample,
    sample_input,
)
from unclump.nets.devices import device_of
from unclump.nets.loop import fit
from unclump.nets.peaks import gaussians, peak_targets
from unclump.nets.tiling import network_input

log = logging.getLogger(__name__)

THRESHOLDS = np.linspace(0.06, 0.8, 38).round(2)
# The best threshold for a few validation dots is partly luck, so it is pulled toward the usual one.
USUAL_THRESHOLD, PULL = 0.4, 10.0
LOSS_WEIGHT = 20.0
NARROWEST_PEAK, WIDEST_PEAK = 0.8, 2.0  # as multiples of a typical cell's


@dataclass(frozen=True)
class DottedImage:
    """A training image at the working scale. `learned` are the points inside its region."""

    shape: Shape
    image: Tensor
    known: Tensor
    points: Tensor
    sigmas: Tensor
    labels: Tensor
    learned: Array

    @classmethod
    def of(cls, example: Example, plan: HeatmapPlan) -> Self:
        objects = example.objects
        full = objects.shape
        shape = scaled_shape(full, plan.scale)
        region = np.ones(full, bool) if example.region is None else example.region
        points = rescale_points(objects.points, full, shape)
        normalised = plan.normaliser(example.image)
        return cls(
            shape=shape,
            image=network_input(normalised, shape, plan.architecture).contiguous(),
            known=torch.from_numpy(resize(region, shape))[None, None],
            points=torch.tensor(points).float(),
            sigmas=torch.tensor(peak_widths(normalised, objects.points, plan)).float(),
            labels=torch.tensor(objects.labels(plan.classes)),
            learned=points[values_at(region, objects.points)],
        )

    def random_crop(
        self, plan: HeatmapPlan, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor, Tensor]:
        """An input, its class probabilities, and where those are known."""
        centre = random_centre(self.learned, self.shape, plan.crop, rng)
        warp = Warp.random(plan.crop, centre, plan.stretch, rng)
        grid = warp.grid()
        near = (self.points - warp.centre).norm(dim=1) < plan.crop
        peaks = gaussians(warp.to_crop(self.points[near]), self.sigmas[near], plan.crop)
        return (
            change_intensity(sample_input(self.image, grid, self.shape, plan.architecture), rng),
            peak_targets(peaks, self.labels[near], len(plan.classes)),
            sample(self.known, grid[None], self.shape)[0, 0],
        )


def peak_widths(normalised: Array, dots: Array, plan: HeatmapPlan) -> Array:
    """Each dot's σ in working pixels, which is wider for a cell with a larger outline.

    The middle of a large cell is less certain. Asked for it exactly, a network answers with a
    low peak, or with two.
    """
    areas = np.array([o.area if o else 0 for o in plan.outline(normalised, dots)])
    sizes = 2 * np.sqrt(areas / np.pi) / plan.diameter
    return plan.sigma * sizes.clip(NARROWEST_PEAK, WIDEST_PEAK)


def train(training_set: TrainingSet, settings: TrainingSettings, run: Run) -> HeatmapDetector:
    plan = make_plan(training_set.training, settings)
    look = plan.appearance.describe(plan.normaliser.channels)
    log.info("The cells' cores are about %.0f pixels wide, and %s", plan.diameter, look)
    return learn(training_set, plan, run)


def learn(training_set: TrainingSet, plan: HeatmapPlan, run: Run) -> HeatmapDetector:
    images = [DottedImage.of(example, plan) for example in training_set.training]
    odds = drawing_odds(training_set.training)
    torch.manual_seed(run.seed)
    network = make_network(plan)

    def draw(_step: int, rng: np.random.Generator) -> list[Tensor]:
        crops = [
            images[k].random_crop(plan, rng) for k in rng.choice(len(odds), plan.batch, p=odds)
        ]
        return [torch.stack(parts) for parts in zip(*crops, strict=True)]

    def loss_of(batch: list[Tensor], _rng: np.random.Generator) -> Tensor:
        inputs, targets, known = (part.to(device_of(network)) for part in batch)
        logits = network(inputs.contiguous(memory_format=torch.channels_last))
        return LOSS_WEIGHT * (F.cross_entropy(logits, targets, reduction="none") * known).mean()

    fit(network, draw, loss_of, plan.schedule, run)
    lenient = HeatmapDetector(plan, THRESHOLDS[0], network)
    return HeatmapDetector(plan, choose_threshold(lenient, training_set.for_thresholds), network)


def choose_threshold(detector: HeatmapDetector, validation: Sequence[Example]) -> float:
    pairs = [
        (
            example.truth,
            detector.detect(detector.plan.normaliser(example.image)).inside(example.region),
        )
        for example in validation
    ]
    dots = sum(len(truth) for truth, _ in pairs)
    handicaps = PULL * np.square(THRESHOLDS - USUAL_THRESHOLD) / np.sqrt(max(dots, 1))
    _, threshold, f1 = threshold_for_points(
        pairs, THRESHOLDS, detector.plan.diameter / 2, handicaps
    )
    log.info("The threshold %.2f gives an F1 of %.3f on validation images", threshold, f1)
    return threshold
