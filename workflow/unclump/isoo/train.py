"""Training an `isoo` model, and choosing its thresholds."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from unclump.evaluation.counts import Tally, steadiest_best
from unclump.evaluation.masks import good_cells, overlaps, tally_masks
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
from unclump.objects import Objects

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
    """The thresholds at which objects are best matched one to one, with an unbiased count.

    FNo has a say too, but on its own it would reward a flood of masks.
    """
    evidence = [model.evidence(example.image) for example in validation]
    options = []
    for level, handicap in MASK_THRESHOLDS.items():
        lenient = Thresholds(score=SCORE_THRESHOLDS[0], mask=level, duplicate=DUPLICATE_DICE)
        images = [
            (example.truth, back_transform(seen, model.plan, lenient).inside(example.region))
            for example, seen in zip(validation, evidence, strict=True)
        ]
        merits, f1s = _merits(images)
        index = steadiest_best(merits)
        chosen = lenient.model_copy(update={"score": float(SCORE_THRESHOLDS[index])})
        options.append((merits[index] - handicap, f1s[index], chosen))
    _, f1, best = max(options, key=lambda option: option[0])
    log.info("The thresholds %s give an object F1 of %.3f on validation images", best, f1)
    return best


def _merits(images: list[tuple[Objects, Objects]]) -> tuple[list[float], list[float]]:
    """For each of SCORE_THRESHOLDS, the sum of F1, balance and 1 - FNo; and the F1 alone."""
    pairs = [
        (len(truth), overlaps(truth.outlines, found.outlines), found.scores)
        for truth, found in images
    ]
    merits, f1s = [], []
    for least in SCORE_THRESHOLDS:
        kept = [
            (true, every.among(scores > least), (scores > least).sum())
            for true, every, scores in pairs
        ]
        tally = Tally.pooled(tally_masks(some, true, found) for true, some, found in kept)
        good = sum(len(good_cells(some)) for _, some, _ in kept)
        merits.append(tally.f1 + tally.balance + good / max(tally.true, 1))
        f1s.append(tally.f1)
    return merits, f1s
