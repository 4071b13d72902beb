"""Training a `heatmap` model, and choosing its threshold."""

import logging
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from unclump.core.examples import Example, TrainingSet, drawing_odds
from unclump.core.objects import Array, Shape, values_at
from unclump.core.runs import Run
from unclump.core.settings import TrainingSettings
from unclump.evaluation.thresholds import steadiest_best, threshold_for_points
from unclump.imaging.scaling import rescale_points, resize, scaled_shape
from unclump.methods.heatmap.detector import HeatmapDetector, make_network
from unclump.methods.heatmap.plan import HeatmapPlan, make_plan
from unclump.nets.augment import (
    Warp,
    change_gain,
    change_intensity,
    random_centre,
    sample,
    sample_input,
)
from unclump.nets.devices import device_of, predicting
from unclump.nets.loop import fit
from unclump.nets.peaks import gaussians, peak_targets
from unclump.nets.tiling import network_input

log = logging.getLogger(__name__)

THRESHOLDS = np.linspace(0.06, 0.8, 38).round(2)
CELL_MASSES = (0.7, 0.76, 0.82, 0.88, 0.94, 1.0, 1.1, 1.25, 1.5)
LOSS_WEIGHT, DENSITY_WEIGHT = 20.0, 10.0
EMPTY_FIELDS = 24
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
        normalised = plan.normalise(example.image)
        return cls(
            shape=shape,
            image=network_input(normalised, shape, plan.architecture).contiguous(),
            known=torch.from_numpy(resize(region, shape))[None, None],
            points=torch.tensor(points).float(),
            sigmas=torch.tensor(peak_widths(normalised, objects.points, plan)).float(),
            labels=torch.tensor(objects.labels(plan.classes)),
            learned=points[values_at(region, objects.points)],
        )

    def random_crop(self, plan: HeatmapPlan, rng: np.random.Generator) -> tuple[Tensor, ...]:
        """An input, its class probabilities, its density, and where those are known."""
        centre = random_centre(self.learned, self.shape, plan.crop, rng)
        warp = Warp.random(plan.crop, centre, plan.stretch, rng)
        grid = warp.grid()
        near = (self.points - warp.centre).norm(dim=1) < plan.crop
        points = warp.to_crop(self.points[near])
        peaks = gaussians(points, self.sigmas[near], plan.crop)
        image = sample_input(self.image, grid, self.shape, plan.architecture)
        return (
            change_intensity(change_gain(image, rng), rng),
            peak_targets(peaks, self.labels[near], len(plan.classes)),
            gaussians(points, plan.sigma, plan.crop).sum(dim=0),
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
    empty = plan.empty_fields(EMPTY_FIELDS, 2 * plan.crop)
    images = [DottedImage.of(example, plan) for example in (*training_set.training, *empty)]
    odds = drawing_odds(training_set.training, len(empty))
    torch.manual_seed(run.seed)
    network = make_network(plan)

    def draw(_step: int, rng: np.random.Generator) -> list[Tensor]:
        crops = [
            images[k].random_crop(plan, rng) for k in rng.choice(len(odds), plan.batch, p=odds)
        ]
        return [torch.stack(parts) for parts in zip(*crops, strict=True)]

    def loss_of(batch: list[Tensor], _rng: np.random.Generator) -> Tensor:
        inputs, targets, density, known = (part.to(device_of(network)) for part in batch)
        logits = network(inputs.contiguous(memory_format=torch.channels_last))
        peaks = (F.cross_entropy(logits[:, :-1], targets, reduction="none") * known).mean()
        return LOSS_WEIGHT * peaks + DENSITY_WEIGHT * _density_loss(logits[:, -1], density, known)

    fit(network, draw, loss_of, plan.schedule, run)
    return calibrated(HeatmapDetector(plan, THRESHOLDS[0], network), training_set)


def _density_loss(logits: Tensor, density: Tensor, known: Tensor) -> Tensor:
    """Poisson's loss, which is least at the mean, and the error in the mass of each cell's area."""
    predicted = F.softplus(logits)
    poisson = (predicted - density * torch.log(predicted + 1e-6)) * known
    return poisson.mean() + F.avg_pool2d((predicted - density) * known, 8).abs().mean()


def calibrated(lenient: HeatmapDetector, training_set: TrainingSet) -> HeatmapDetector:
    """With the mass of one cell and the threshold that suit the annotated images.

    Training images help to choose them. The network is small and never sees a crop twice, so it
    errs on them much as on others, and a few validation dots alone would choose by luck.
    """
    plan = lenient.plan
    examples = training_set.for_calibration
    with predicting():
        maps = [list(lenient.maps_of(plan.normalise(example.image))) for example in examples]
    choices = []
    for mass in CELL_MASSES:
        detector = replace(lenient, cell_mass=mass)
        pairs = [
            (example.truth, detector.cells_in(own, example.objects.shape).inside(example.region))
            for example, own in zip(examples, maps, strict=True)
        ]
        choices.append(threshold_for_points(pairs, THRESHOLDS, plan.diameter / 2))
    best = steadiest_best([choice.merit for choice in choices], width=0.6)
    _, threshold, f1 = choices[best]
    log.info("The threshold %.2f gives an F1 of %.3f on the annotated images", threshold, f1)
    return replace(lenient, threshold=threshold, cell_mass=CELL_MASSES[best])
