"""Training a `heatmap` model, and choosing its threshold."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from unclump.evaluation.thresholds import threshold_for_points
from unclump.examples import Example, drawing_odds, for_thresholds
from unclump.heatmap.model import Model, make_network
from unclump.heatmap.plan import Plan
from unclump.nets.augment import (
    Warp,
    change_intensity,
    random_centre,
    sample,
    sample_input,
)
from unclump.nets.devices import device_of
from unclump.nets.loop import Run, fit
from unclump.nets.peaks import gaussians, peak_targets
from unclump.nets.tiling import network_input
from unclump.objects import Array, Shape, values_at
from unclump.scaling import rescale_points, resize, scaled_shape

log = logging.getLogger(__name__)

THRESHOLDS = np.linspace(0.06, 0.8, 38).round(2)
# The best threshold for a few validation dots is partly luck, so it is pulled toward the usual one.
USUAL_THRESHOLD, PULL = 0.4, 10.0
LOSS_WEIGHT = 20.0
NARROWEST_PEAK, WIDEST_PEAK = 0.8, 2.0  # as multiples of a typical cell's


@dataclass(frozen=True)
class Scene:
    """A training image at the working scale. `learned` are the points inside its region."""

    shape: Shape
    image: Tensor
    known: Tensor
    points: Tensor
    sigmas: Tensor
    labels: Tensor
    learned: Array

    @classmethod
    def of(cls, example: Example, plan: Plan) -> Self:
        objects, full = example.objects, example.objects.shape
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

    def random_crop(self, plan: Plan, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """An input, its class probabilities, and where those are known."""
        centre = random_centre(self.learned, self.shape, plan.crop, rng)
        warp = Warp.random(plan.crop, centre, plan.zoom, rng)
        grid = warp.grid()
        near = (self.points - warp.centre).norm(dim=1) < plan.crop
        peaks = gaussians(warp.to_crop(self.points[near]), self.sigmas[near], plan.crop)
        return (
            change_intensity(sample_input(self.image, grid, self.shape, plan.architecture), rng),
            peak_targets(peaks, self.labels[near], len(plan.classes)),
            sample(self.known, grid[None], self.shape)[0, 0],
        )


def peak_widths(normalised: Array, dots: Array, plan: Plan) -> Array:
    """Each dot's σ in working pixels, which is wider for a cell with a larger outline.

    The middle of a large cell is less certain. Asked for it exactly, a network answers with a
    low peak, or with two.
    """
    areas = np.array([o.area if o else 0 for o in plan.outliner(normalised, dots)])
    sizes = 2 * np.sqrt(areas / np.pi) / plan.diameter
    return plan.sigma * sizes.clip(NARROWEST_PEAK, WIDEST_PEAK)


def train(
    training: Sequence[Example], validation: Sequence[Example], plan: Plan, run: Run
) -> Model:
    scenes, odds = [Scene.of(example, plan) for example in training], drawing_odds(training)
    torch.manual_seed(run.seed)
    network = make_network(plan)

    def draw(_step: int, rng: np.random.Generator) -> list[Tensor]:
        crops = [
            scenes[k].random_crop(plan, rng) for k in rng.choice(len(odds), plan.batch, p=odds)
        ]
        return [torch.stack(parts) for parts in zip(*crops, strict=True)]

    def loss_of(batch: list[Tensor], _rng: np.random.Generator) -> Tensor:
        images, targets, known = (part.to(device_of(network)) for part in batch)
        logits = network(images.contiguous(memory_format=torch.channels_last))
        return LOSS_WEIGHT * (F.cross_entropy(logits, targets, reduction="none") * known).mean()

    fit(network, draw, loss_of, plan.schedule, run)
    lenient = Model(plan, THRESHOLDS[0], network)
    return Model(plan, choose_threshold(lenient, for_thresholds(training, validation)), network)


def choose_threshold(model: Model, validation: Sequence[Example]) -> float:
    pairs = [
        (example.truth, model.detect(model.plan.normaliser(example.image)).inside(example.region))
        for example in validation
    ]
    dots = sum(len(truth) for truth, _ in pairs)
    handicaps = PULL * np.square(THRESHOLDS - USUAL_THRESHOLD) / np.sqrt(max(dots, 1))
    _, threshold, f1 = threshold_for_points(pairs, THRESHOLDS, model.plan.diameter / 2, handicaps)
    log.info("The threshold %.2f gives an F1 of %.3f on validation images", threshold, f1)
    return threshold
