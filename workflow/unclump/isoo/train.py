"""Training an `isoo` model, and choosing its thresholds."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import torch
from torch import Tensor

from unclump.evaluation.counts import Tally, pooled_curve, steadiest_best
from unclump.evaluation.masks import overlaps, tally_masks
from unclump.examples import Example, for_thresholds
from unclump.isoo.crops import Crop, Scene
from unclump.isoo.decode import Thresholds, back_transform
from unclump.isoo.loss import training_loss
from unclump.isoo.model import Model
from unclump.isoo.network import Network
from unclump.isoo.plan import Plan
from unclump.nets.loop import device_of, fit
from unclump.normalise import Normaliser
from unclump.objects import Objects

log = logging.getLogger(__name__)

SCORE_THRESHOLDS = np.linspace(0.04, 0.8, 39).round(2)
MASK_THRESHOLDS = (0.5, 0.4)
DUPLICATE_THRESHOLDS = (0.8, 0.6)


def train(
    training: Sequence[Example], validation: Sequence[Example], plan: Plan, seed: int
) -> Model:
    normaliser = Normaliser.fit(training)
    scenes = [Scene.of(example, normaliser, plan) for example in training]
    torch.manual_seed(seed)
    network = Network(normaliser.channels, plan)
    # Crowded images are drawn more often, but an empty one still teaches background.
    shares = np.array([len(example.truth) for example in training], float)
    shares += shares.mean() / 4

    def crop_at(step: int, rng: np.random.Generator) -> Crop:
        scene = scenes[rng.choice(len(scenes), p=shares / shares.sum())]
        return scene.random_crop(plan, step < plan.certain_only_steps, rng)

    def loss_at(step: int, rng: np.random.Generator) -> Tensor:
        crops = [crop_at(step, rng) for _ in range(plan.batch)]
        crops = [c.over(crop_at(step, rng)) if rng.random() < plan.stacking else c for c in crops]
        return training_loss(network, [crop.to(device_of(network)) for crop in crops], plan, rng)

    fit(network, loss_at, plan.schedule, seed)
    model = Model(normaliser, plan, Thresholds(), network)
    if plan.thresholds == "otsu":
        return model
    return replace(model, thresholds=choose_thresholds(model, for_thresholds(training, validation)))


def choose_thresholds(model: Model, validation: Sequence[Example]) -> Thresholds:
    """The thresholds with the best object F1. FNo would reward a flood of masks."""
    evidence = [model.evidence(example.image) for example in validation]
    options = []
    for level, dice in product(MASK_THRESHOLDS, DUPLICATE_THRESHOLDS):
        lenient = Thresholds(score=SCORE_THRESHOLDS[0], mask=level, duplicate=dice)
        per_image = [
            _tallies(example, back_transform(seen, model.plan, lenient))
            for example, seen in zip(validation, evidence, strict=True)
        ]
        index, f1 = steadiest_best(pooled_curve(per_image))
        options.append((f1, lenient.model_copy(update={"score": float(SCORE_THRESHOLDS[index])})))
    f1, best = max(options, key=lambda option: option[0])
    log.info("Thresholds %s give an object F1 near %.3f on validation images", best, f1)
    return best


def _tallies(example: Example, found: Objects) -> list[Tally]:
    truth, found = example.truth, found.inside(example.region)
    pairs = overlaps(truth.outlines, found.outlines)
    return [tally_masks(pairs, len(truth), found.scores > least) for least in SCORE_THRESHOLDS]
