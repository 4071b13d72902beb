"""Training an `isoo` model, and choosing its thresholds."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from unclump.core.examples import Example, TrainingSet, sampling_probabilities
from unclump.core.runs import TrainingRun
from unclump.core.settings import TrainingSettings
from unclump.methods.isoo.crops import Crop, OutlinedImage
from unclump.methods.isoo.decode import Thresholds, back_transform
from unclump.methods.isoo.detector import IsooDetector
from unclump.methods.isoo.loss import training_loss
from unclump.methods.isoo.network import Network
from unclump.methods.isoo.plan import IsooPlan, make_plan
from unclump.methods.thresholds import threshold_for_masks
from unclump.nets.devices import device_of
from unclump.nets.loop import fit

log = logging.getLogger(__name__)

SCORE_THRESHOLDS = np.linspace(0.04, 0.8, 39).round(2)
# One half is right for true probabilities, so another level must beat it by a margin.
MASK_THRESHOLDS = {0.5: 0.0, 0.35: 0.06, 0.65: 0.06}
DUPLICATE_DICE = 0.8
EMPTY_FIELDS, EMPTY_SHARE = 15, 0.04


def train(training_set: TrainingSet, settings: TrainingSettings, run: TrainingRun) -> IsooDetector:
    plan = make_plan(training_set.training, settings)
    log.info("Objects are about %.0f pixels wide; the scale is %.2f", plan.diameter, plan.scale)
    return learn(training_set, plan, run)


def learn(training_set: TrainingSet, plan: IsooPlan, run: TrainingRun) -> IsooDetector:
    images = [OutlinedImage.of(example, plan) for example in training_set.training]
    fields = plan.empty_fields(EMPTY_FIELDS, plan.crop)
    empty = [OutlinedImage.of(field, plan) for field in fields]
    probabilities = sampling_probabilities(training_set.training)
    torch.manual_seed(run.seed)
    network = Network(plan)

    def crop_at(step: int, rng: np.random.Generator) -> Crop:
        image = images[rng.choice(len(images), p=probabilities)]
        return image.random_crop(plan, step < plan.certain_only_steps, rng)

    def draw(step: int, rng: np.random.Generator) -> list[Crop]:
        crops = [crop_at(step, rng) for _ in range(plan.batch)]
        crops = [c.over(crop_at(step, rng)) if rng.random() < plan.stacking else c for c in crops]
        if rng.random() < EMPTY_SHARE * plan.batch:  # never stacked, which would only add noise
            crops[-1] = empty[rng.integers(EMPTY_FIELDS)].random_crop(plan, False, rng)
        return [crop.augmented(plan, rng) for crop in crops]

    def loss_of(crops: list[Crop], rng: np.random.Generator) -> Tensor:
        return training_loss(network, [crop.to(device_of(network)) for crop in crops], plan, rng)

    fit(network, draw, loss_of, plan.schedule, run)
    detector = IsooDetector(plan, Thresholds(), network)
    if plan.thresholds == "otsu":
        return detector
    examples = [*training_set.for_calibration(plan.diameter), *fields]
    return replace(detector, thresholds=choose_thresholds(detector, examples))


def choose_thresholds(detector: IsooDetector, examples: Sequence[Example]) -> Thresholds:
    """Training images count too, since a few validation strips alone would choose by luck."""
    predictions = [detector.raw_predictions(example.image) for example in examples]
    options = []
    for level, handicap in MASK_THRESHOLDS.items():
        lenient = Thresholds(score=SCORE_THRESHOLDS[0], mask=level, duplicate=DUPLICATE_DICE)
        pairs = [
            (example.truth, back_transform(raw, detector.plan, lenient).inside(example.region))
            for example, raw in zip(examples, predictions, strict=True)
        ]
        objective, score, f1 = threshold_for_masks(pairs, SCORE_THRESHOLDS)
        options.append((objective - handicap, f1, lenient.model_copy(update={"score": score})))
    _, f1, best = max(options, key=lambda option: option[0])
    log.info(
        "The threshold %.2f gives an object F1 of %.3f on the annotated images", best.score, f1
    )
    return best
