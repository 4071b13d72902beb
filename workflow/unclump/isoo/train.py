"""Training an `isoo` model, and choosing its thresholds."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from unclump.evaluation.thresholds import threshold_for_masks
from unclump.examples import Example, drawing_odds, for_thresholds
from unclump.isoo.crops import Crop, Scene
from unclump.isoo.decode import Thresholds, back_transform
from unclump.isoo.loss import training_loss
from unclump.isoo.model import Model
from unclump.isoo.network import Network
from unclump.isoo.plan import Plan
from unclump.nets.devices import device_of
from unclump.nets.loop import Run, fit
from unclump.normalise import Normaliser

log = logging.getLogger(__name__)

SCORE_THRESHOLDS = np.linspace(0.04, 0.8, 39).round(2)
# One half is right for true probabilities, so another level must beat it by a margin.
MASK_THRESHOLDS = {0.5: 0.0, 0.35: 0.06, 0.65: 0.06}
DUPLICATE_DICE = 0.8


def train(
    training: Sequence[Example], validation: Sequence[Example], plan: Plan, run: Run
) -> Model:
    normaliser = Normaliser.fit(training)
    scenes = [Scene.of(example, normaliser, plan) for example in training]
    torch.manual_seed(run.seed)
    network = Network(normaliser.channels, plan)
    odds = drawing_odds(training)

    def crop_at(step: int, rng: np.random.Generator) -> Crop:
        scene = scenes[rng.choice(len(scenes), p=odds)]
        return scene.random_crop(plan, step < plan.certain_only_steps, rng)

    def draw(step: int, rng: np.random.Generator) -> list[Crop]:
        crops = [crop_at(step, rng) for _ in range(plan.batch)]
        return [c.over(crop_at(step, rng)) if rng.random() < plan.stacking else c for c in crops]

    def loss_of(crops: list[Crop], rng: np.random.Generator) -> Tensor:
        return training_loss(network, [crop.to(device_of(network)) for crop in crops], plan, rng)

    fit(network, draw, loss_of, plan.schedule, run)
    model = Model(normaliser, plan, Thresholds(), network)
    if plan.thresholds == "otsu":
        return model
    return replace(model, thresholds=choose_thresholds(model, for_thresholds(training, validation)))


def choose_thresholds(model: Model, validation: Sequence[Example]) -> Thresholds:
    evidence = [model.evidence(example.image) for example in validation]
    options = []
    for level, handicap in MASK_THRESHOLDS.items():
        lenient = Thresholds(score=SCORE_THRESHOLDS[0], mask=level, duplicate=DUPLICATE_DICE)
        pairs = [
            (example.truth, back_transform(seen, model.plan, lenient).inside(example.region))
            for example, seen in zip(validation, evidence, strict=True)
        ]
        merit, score, f1 = threshold_for_masks(pairs, SCORE_THRESHOLDS)
        options.append((merit - handicap, f1, lenient.model_copy(update={"score": score})))
    _, f1, best = max(options, key=lambda option: option[0])
    log.info("The thresholds %s give an object F1 of %.3f on validation images", best, f1)
    return best
